"""`compare`: the split of a formula's error into wrong model and inevitable."""
