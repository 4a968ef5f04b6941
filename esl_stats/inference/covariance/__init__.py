"""Covariances of the coefficients, and the degrees of freedom of their tests."""
