"""The choice of family, covariance type and number of components."""
