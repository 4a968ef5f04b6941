"""Local regression: kernel-weighted polynomial least squares."""
