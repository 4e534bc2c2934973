"""Observations, and the forms in which passes see them."""
