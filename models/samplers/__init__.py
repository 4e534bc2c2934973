"""Samplers of the posterior: NUTS, and independence Metropolis."""
