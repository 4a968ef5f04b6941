"""Searches over the span or the bandwidth of a local smoother."""

import math
from itertools import batched

import numpy as np

from .._numerics import Floats
from .._numerics.local.fits import LocalFits
from .._numerics.local.kernels import GAUSSIAN
from .tuning import TuningPath

_WINDOWS_PER_BATCH = 3
_EARLY_STOP_ERROR_RATIO = 1.03  # stop if the last two errors exceed the minimum by this
_SPAN_STEP_RATIO = 0.75
_MAX_SPAN_STEPS = 24
_NEAR_GLOBAL_SPAN = 4.0  # above 1, the fit tends to a global polynomial


def _score_windows(path: TuningPath, fits: LocalFits, windows: list[float]) -> Floats:
    """Score ascending window sizes, and return the errors of those scored.

    Wide windows on many rows are slow, so that search stops once the error rises.
    """
    if fits.dispatcher.uses_sliding_window or fits.dispatcher.is_small:
        return path.score(windows)
    errors = np.empty(0)
    for batch in batched(windows, _WINDOWS_PER_BATCH, strict=False):
        errors = np.append(errors, path.score(list(batch)))
        if errors[-2:].min() > _EARLY_STOP_ERROR_RATIO * errors.min():
            break
    return errors


def search_spans(path: TuningPath, fits: LocalFits) -> None:
    """Score a geometric grid of spans, rounded to 2 significant digits."""
    row_count = min(path.min_training_rows, len(fits.X))
    min_span = min((2 * fits.dispatcher.term_count + 2) / row_count, 1.0)
    step_count = min(math.ceil(math.log(min_span, _SPAN_STEP_RATIO)), _MAX_SPAN_STEPS)
    spans = {float(f"{span:.2g}") for span in np.geomspace(1, min_span, step_count + 1)}
    _score_windows(path, fits, sorted(spans | {_NEAR_GLOBAL_SPAN}))


def _compute_median_diameter(Z: Floats) -> float:
    """Return the diameter of a central ball that contains half of the rows of Z."""
    radii = np.linalg.norm(Z - Z.mean(axis=0), axis=1)
    # Outliers bias the mean, so use the mean of the inner half as the centre.
    centre = Z[radii <= np.median(radii) * (1 + 1e-9)].mean(axis=0)
    radii = np.linalg.norm(Z - centre, axis=1)
    # Ignore a point mass at the centre, which could make the median 0.
    radii = radii[radii > 1e-9 * radii.max()]
    return 2 * float(np.median(radii)) if len(radii) else 1.0


def search_bandwidths(path: TuningPath, fits: LocalFits) -> None:
    """Score a geometric grid of bandwidths, then refine the best by Brent's method.

    The grid runs from the typical spacing of the rows to their diameter.
    """
    from scipy.optimize import minimize_scalar

    row_count, p = fits.Z.shape
    median_diameter = _compute_median_diameter(fits.Z)
    spacing = median_diameter * row_count ** (-1 / p) / max(2, p)
    # A compact kernel has a rougher error curve and a shorter range than the Gaussian,
    # so its grid is finer and extends further.
    grid_factor = 1 if fits.dispatcher.kernel == GAUSSIAN else 3
    max_bandwidth = grid_factor * min(fits.diameter, 64 * median_diameter)
    doubling_count = int(np.clip(math.log2(max_bandwidth / spacing), 4, 40))
    grid = np.geomspace(
        spacing, max_bandwidth, grid_factor * doubling_count + 1
    ).tolist()
    errors = _score_windows(path, fits, grid)
    best = path.select_best("bandwidth").setting
    i = grid.index(best)
    if 0 < i < len(errors) - 1:
        max_error = 2 * errors[np.isfinite(errors)].max()  # replaces an infinite error
        minimize_scalar(
            lambda log_ratio: min(
                path.score([best * math.exp(log_ratio)])[0], max_error
            ),
            bounds=(math.log(grid[i - 1] / best), math.log(grid[i + 1] / best)),
            method="bounded",
            options={"xatol": 2e-3, "maxiter": 12},
        )
