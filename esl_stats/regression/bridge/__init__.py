"""Conversion of fits to and from statsmodels."""
