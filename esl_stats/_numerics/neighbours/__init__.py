"""Exact nearest-neighbour search, and k-nearest-neighbour means."""
