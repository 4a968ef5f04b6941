"""Means over replications and their Monte Carlo standard errors (MCSE)."""

import numpy as np
import xarray as xr


def count_replications(values: xr.DataArray, min_count: int = 1) -> xr.DataArray:
    """Count the non-NaN values along ``rep``; counts below ``min_count`` become NaN."""
    counts = values.count("rep")
    return counts.where(counts >= min_count)


def compute_mean_and_mcse(values: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """Compute the mean of the non-NaN values along ``rep``, and its standard error."""
    counts = values.count("rep")
    n = counts.values
    x = values.transpose(..., "rep").values
    with np.errstate(divide="ignore", invalid="ignore"):  # too few values give NaN
        mean = np.nansum(x, axis=-1) / n
        sum_of_squares = np.nansum((x - mean[..., None]) ** 2, axis=-1)
        mcse = np.sqrt(sum_of_squares / (n * (n - 1)))
    return counts.copy(data=mean), counts.copy(data=mcse)
