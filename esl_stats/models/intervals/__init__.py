"""Confidence intervals, bands and prediction intervals for linear smoothers."""
