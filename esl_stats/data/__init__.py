"""Encoding of frames and formulas as a validated float64 design matrix."""
