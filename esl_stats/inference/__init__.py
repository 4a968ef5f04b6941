"""The `FittedModel` contract, covariances, hypothesis tests and singularity."""
