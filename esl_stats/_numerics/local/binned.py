"""Binned local regression, which approximates a fit to many rows from their bin means.

The fit is still a linear smoother: the rows of a bin share its weight equally. A
setting is a span or a bandwidth.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .. import Floats, Indices
from ..rows import hash_values, invert_permutation, sum_by_group
from .fits import LocalFits

# Applies only above the default bin count. With fewer rows, binning is not faster.
_MIN_ROWS_PER_BIN = 8


def choose_bin_count(row_count: int, p: int, min_bins: float = 0) -> int | None:
    """Return a bin count that makes bins far smaller than a well-tuned window.

    The count is a power of 2 and at least ``min_bins``, and p is the number of inputs.
    Return None if there are too few rows for binning to save time.
    """
    bin_count = 2**12 if p <= 2 else 2**14
    if min_bins <= bin_count:
        return bin_count if row_count > 2 * bin_count else None
    bin_count = 2 ** math.ceil(math.log2(min_bins))
    return bin_count if row_count >= _MIN_ROWS_PER_BIN * bin_count else None


def _assign_bins(Z: Floats, y: Floats, bin_count: int) -> Indices:
    """Return each row's bin, by median splits along the axis of largest variance."""
    n, p = Z.shape
    # Break ties by a hash, so that bins follow neither the row order nor the rank of y.
    hash_order = np.argsort(hash_values(y))
    ranks = np.array(
        [
            invert_permutation(hash_order[np.argsort(z[hash_order], kind="stable")])
            for z in Z.T
        ]
    )
    if p == 1:
        return ranks[0] * bin_count // n
    centred = np.asfortranarray(Z - Z.mean(axis=0))
    squared_Z = centred**2
    bins = np.zeros(n, np.int64)
    current_bin_count = 1
    while current_bin_count < bin_count:
        mean_corrections = sum_by_group(centred, bins) ** 2 / np.bincount(bins)[:, None]
        split_axes = (sum_by_group(squared_Z, bins) - mean_corrections).argmax(axis=1)
        split_ranks = ranks[split_axes[bins], np.arange(n)]
        positions = invert_permutation(np.argsort(bins * n + split_ranks))
        current_bin_count *= 2
        bins = positions * current_bin_count // n
    return bins


class BinnedFits:
    """A `LocalFits` of the bin means, with results expressed for the original rows.

    Z holds the coordinates in which the rows are binned. ``build_fits(X, Y)`` returns
    the `LocalFits` of the bin means. The methods are those of `LocalFits`.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        Z: Floats,
        bin_count: int,
        build_fits: Callable[[Floats, Floats], LocalFits],
    ) -> None:
        self.X = X
        self.Y = Y
        self._bins = _assign_bins(Z, Y[:, 0], bin_count)
        self._bin_sizes = np.bincount(self._bins)
        self.bin_fits = build_fits(
            self._compute_bin_means(X), self._compute_bin_means(Y)
        )

    def _compute_bin_means(self, values: Floats) -> Floats:
        sums = sum_by_group(values, self._bins)
        return np.ascontiguousarray(sums / self._bin_sizes[:, None])

    def predict(self, Q: Floats, settings: Sequence[float]) -> Floats:
        return self.bin_fits.predict(Q, settings)

    def compute_leverage(self, settings: Sequence[float]) -> Floats:
        return (self.bin_fits.compute_leverage(settings) / self._bin_sizes)[
            :, self._bins
        ]

    def predict_held_out(
        self, settings: Sequence[float], rows: Indices | None = None
    ) -> Floats:
        if rows is None:
            rows = np.arange(len(self.X))
        h = self.compute_leverage(settings)[:, None, rows]
        return (self.predict(self.X[rows], settings) - h * self.Y[rows].T) / (1 - h)

    def compute_variances(
        self, Q: Floats, setting: float, noise: Floats | None = None
    ) -> Floats:
        mean_noise = (
            1.0 if noise is None else sum_by_group(noise, self._bins) / self._bin_sizes
        )
        return self.bin_fits.compute_variances(
            Q, setting, noise=mean_noise / self._bin_sizes
        )

    def compute_weights(self, Q: Floats, setting: float) -> Floats:
        return (self.bin_fits.compute_weights(Q, setting) / self._bin_sizes)[
            :, self._bins
        ]

    def get_tie_break_settings(self, setting: float) -> Sequence[float]:
        return self.bin_fits.get_tie_break_settings(setting)
