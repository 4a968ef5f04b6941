"""The array-level interface that every smoother implements."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._numerics import Floats, Indices
from .._numerics.metrics import CoordinateTransform

_MAX_WEIGHTS_PER_BLOCK = 2**22

# Values of a smoother's flexibility parameter, such as k, a bandwidth or a basis.
type Settings = Sequence[Any]


class Fits(Protocol):
    """A linear smoother of the columns of Y, evaluated for several settings at once.

    The fit at a query x is l(x)'Y, where l(x) has one weight per row of X. The query
    matrix Q has the same columns as X. Undefined values are NaN.
    """

    X: Floats
    Y: Floats

    def predict(self, Q: Floats, settings: Settings) -> Floats:
        """Return l(x)'Y, shaped (settings, responses, queries)."""

    def predict_held_out(
        self, settings: Settings, rows: Indices | None = None
    ) -> Floats:
        """Return leave-one-out predictions, shaped (settings, responses, rows)."""

    def compute_leverage(self, settings: Settings) -> Floats:
        """Return the diagonal of the smoother matrix, shaped (settings, rows)."""

    def compute_variances(
        self, Q: Floats, setting: Any, noise: Floats | None = None
    ) -> Floats:
        """Return the variance of the fit at each query.

        ``noise`` is the variance of each training response, by default 1.
        """

    def compute_weights(self, Q: Floats, setting: Any) -> Floats:
        """Return l(x), shaped (queries, rows)."""

    def get_tie_break_settings(self, setting: Any) -> Settings:
        """Return increasingly local settings with which to break a tied vote."""
        return ()


def iter_query_blocks(query_count: int, row_count: int) -> Iterator[slice]:
    """Yield slices of the queries that bound the size of a (queries, rows) array."""
    block_size = 1 + _MAX_WEIGHTS_PER_BLOCK // row_count
    for start in range(0, max(query_count, 1), block_size):
        yield slice(start, start + block_size)


@dataclass(repr=False, eq=False)
class FitsFromWeights(Fits):
    """`Fits` derived from a function ``row_weights(X, Q)``. Settings are ignored."""

    X: Floats
    Y: Floats
    transform: CoordinateTransform
    row_weights: Callable[[Floats, Floats], Floats]

    def compute_weights(self, Q: Floats, setting: Any) -> Floats:
        return np.asarray(
            self.row_weights(self.transform(self.X), self.transform(Q)), float
        )

    def _iter_weights(self, Q: Floats) -> Iterator[tuple[int, Floats]]:
        """Yield the first query index and the weights of each block of queries."""
        for block in iter_query_blocks(len(Q), len(self.X)):
            yield block.start, self.compute_weights(Q[block], setting=None)

    def predict(self, Q: Floats, settings: Settings) -> Floats:
        blocks = [weights @ self.Y for _, weights in self._iter_weights(Q)]
        return np.vstack(blocks).T[None]

    def predict_held_out(
        self, settings: Settings, rows: Indices | None = None
    ) -> Floats:
        Z = self.transform(self.X)
        predictions = []
        for i in range(len(Z)) if rows is None else rows:
            weights = self.row_weights(np.delete(Z, i, axis=0), Z[i : i + 1])
            predictions.append(weights @ np.delete(self.Y, i, axis=0))
        return np.vstack(predictions).T[None]

    def compute_leverage(self, settings: Settings) -> Floats:
        blocks = self._iter_weights(self.X)
        return np.hstack([weights.diagonal(start) for start, weights in blocks])[None]

    def compute_variances(
        self, Q: Floats, setting: Any, noise: Floats | None = None
    ) -> Floats:
        if noise is None:
            noise = np.ones(len(self.X))
        return np.hstack([weights**2 @ noise for _, weights in self._iter_weights(Q)])


class TwicedFits(FitsFromWeights):
    """Tukey's twicing: add the smoothed residuals to a fit to reduce its bias.

    The weights are 2 l(x) - l(x) L, where L is the smoother matrix of ``fits``. The
    held-out predictions are those of ``fits``, without twicing.
    """

    def __init__(self, fits: Fits, setting: Any) -> None:
        self.X = fits.X
        self.Y = fits.Y
        self._fits = fits
        self._setting = setting

    def compute_weights(self, Q: Floats, setting: Any) -> Floats:
        base_weights = self._fits.compute_weights(Q, self._setting)
        twiced_weights = 2 * base_weights
        for block in iter_query_blocks(len(self.X), len(self.X)):
            L = self._fits.compute_weights(self.X[block], self._setting)
            twiced_weights -= base_weights[:, block] @ L
        return twiced_weights

    def predict_held_out(
        self, settings: Settings, rows: Indices | None = None
    ) -> Floats:
        return self._fits.predict_held_out([self._setting], rows)
