"""Linear smoothers, and a classifier that thresholds their fits."""
