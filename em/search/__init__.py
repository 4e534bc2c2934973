"""The search for the highest maximum: starts, acceleration, and the merging of runs."""
