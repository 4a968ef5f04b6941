"""Detection of outliers, which must not determine a hyperparameter or a conclusion."""

import numpy as np

from .._numerics import Floats, Mask

_MIN_ROWS = 10
# An outlier is separated from the other values by a gap of more than this multiple of
# their range.
_MIN_GAP_RATIO = 2.0
# The limit applies to each tail. A larger share is treated as a subpopulation.
_MAX_OUTLIER_SHARE = 0.01
_TAIL_SHARE = 0.05
_MIN_SUBSAMPLING_ROWS = 20_000
_SUBSAMPLE_ROWS = 4000


def find_outliers(values: Floats) -> Mask:
    """Return the mask of the extreme values that a gap separates from the rest."""
    row_count = len(values)
    is_outlier = np.zeros(row_count, bool)
    if row_count < _MIN_ROWS or _has_narrow_range(values):
        return is_outlier
    ascending = np.sort(values)
    max_count = max(int(_MAX_OUTLIER_SHARE * row_count), 1)
    for sign in (1, -1):  # the upper tail, then the lower tail by reflection
        ordered = sign * ascending[::sign]
        tail = ordered[-max_count - 1 :]
        inner_ranges = tail[:-1] - ordered[max_count]
        is_gap = (np.diff(tail) > _MIN_GAP_RATIO * inner_ranges) & (inner_ranges > 0)
        if is_gap.any():
            is_outlier |= sign * values >= tail[is_gap.argmax() + 1]
    return is_outlier


def _has_narrow_range(values: Floats) -> bool:
    """Return whether a subsample shows that the range is too narrow for any outlier.

    This avoids sorting a long column. The central range of the subsample lies within
    the range of the values that are not outliers.
    """
    if len(values) < _MIN_SUBSAMPLING_ROWS:
        return False
    subsample = values[:: len(values) // _SUBSAMPLE_ROWS]
    low, high = np.quantile(subsample, [0.02, 0.98])
    return np.ptp(values) <= (1 + _MIN_GAP_RATIO) * (high - low)


def find_outlier_rows(X: Floats) -> Mask:
    """Return the mask of the rows with an outlier in any column of ``X``.

    No row is marked if there are more than two such rows and they exceed 5% of all.
    """
    is_outlier = np.zeros(len(X), bool)
    for column in X.T:
        is_outlier |= find_outliers(column)
    return is_outlier & (is_outlier.mean() <= max(_TAIL_SHARE, 2 / len(X)))


def winsorize_response(Y: Floats) -> Floats:
    """Clip the outliers of ``Y``, if it has one column, to the range of the rest."""
    if Y.shape[1] != 1:
        return Y
    is_outlier = find_outliers(Y[:, 0])
    if not is_outlier.any():
        return Y
    inliers = Y[~is_outlier]
    return Y.clip(inliers.min(), inliers.max())


def find_extreme_rows(X: Floats) -> Mask:
    """Return the mask of the rows, at most 5%, whose prediction is an extrapolation.

    In some column, such a row lies outside the central 90% of the distinct values by
    more than the range of those central values.
    """
    if len(X) < _MIN_ROWS:
        return np.zeros(len(X), bool)
    excess = np.zeros(len(X))
    for column in X.T:
        values = np.unique(column)
        if len(values) < _MIN_ROWS:
            values = np.sort(column)
        tail_count = max(int(_TAIL_SHARE * len(values)), 1)
        low = values[tail_count]
        high = values[-1 - tail_count]
        if high > low:
            distance = np.maximum(column - high, low - column)
            excess = np.maximum(excess, distance / (high - low))
    cutoff_index = -1 - max(int(_TAIL_SHARE * len(X)), 1)
    return excess > max(1.0, np.partition(excess, cutoff_index)[cutoff_index])
