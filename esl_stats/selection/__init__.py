"""Folds, `cross_validate`, and `compare` with its budget and verdict."""
