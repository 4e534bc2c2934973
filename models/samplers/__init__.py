"""Samplers of the posterior: NUTS and Metropolis."""
