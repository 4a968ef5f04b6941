"""Penalised additive models with automatic smoothness and interaction selection."""
