"""`ols` and `smooth`, and their results."""
