"""Intervals on the weights, and on whatever else a mixture is used for."""
