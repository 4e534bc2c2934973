"""NumPyro's side of the check: optima, modes, draws and their masses."""
