"""Data-generating distributions with a known conditional mean and variance."""
