"""Local polynomial regression in any dimension. Degree 0 is the kernel smoother."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .. import Floats, Indices
from ..metrics import CoordinateTransform
from ..rows import invert_permutation
from .dispatch import LocalFitDispatcher, Queries
from .per_query import LocalFitResult

# A fit's squared norm is the sum of its squared smoother weights, which is its variance
# for unit noise. With ``widen``, a window grows until its squared norm is at most this.
_MAX_STABLE_SQUARED_NORM = 4.0
_WIDENING_FACTOR = 1.5
# A fit with a larger squared norm would magnify rounding errors in its moments tenfold.
_MAX_MOMENT_SQUARED_NORM = 100.0
# Widening stops at this span, or bandwidth in diameters, where a fit is nearly global.
_MAX_WIDENED_SETTING = 4.0


class LocalFits:
    """Local regression of the columns of Y on X.

    It implements the protocol in `models.fits`. The settings are spans if ``by_span``,
    else bandwidths. With ``widen``, a window whose fit is undefined or unstable is
    enlarged until the fit is stable or nearly global.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        transform: CoordinateTransform,
        *,
        kernel: int,
        degree: int,
        by_span: bool,
        widen: bool = False,
    ) -> None:
        self.X = X
        self.Y = Y
        self.Z = transform(X)
        self.transform = transform
        self.by_span = by_span
        self.widen = widen
        self.dispatcher = LocalFitDispatcher(
            self.Z, Y, transform, kernel=kernel, degree=degree, by_span=by_span
        )

    def predict(self, Q: Floats, settings: Sequence[float]) -> Floats:
        """Return the fits at the queries Q, shaped (settings, responses, queries)."""
        queries = Queries(Q, self.transform(Q))
        result, original_order = self._fit_unsorted(queries, settings)
        return result.fits[original_order]

    def predict_held_out(
        self, settings: Sequence[float], rows: Indices | None = None
    ) -> Floats:
        """Return the leave-one-out fits at the training ``rows`` (default: all)."""
        if rows is None:
            rows = np.arange(len(self.X))
        X = self.X[rows]
        queries = Queries(X, self.transform(X), rows=rows, leave_out=True)
        result, original_order = self._fit_unsorted(queries, settings)
        return result.fits[original_order]

    def compute_leverage(self, settings: Sequence[float]) -> Floats:
        """Return the diagonal of the smoother matrix, shaped (settings, rows)."""
        queries = Queries(self.X, self.Z, rows=np.arange(len(self.X)))
        result, original_order = self._fit_unsorted(queries, settings)
        return result.leverages[original_order]

    def compute_variances(
        self, Q: Floats, setting: float, noise: Floats | None = None
    ) -> Floats:
        """Return the variance of each fit, given each row's ``noise`` variance."""
        queries = Queries(Q, self.transform(Q), noise=noise)
        return self._fit(queries, [setting], with_weights=True).variances[0]

    def compute_weights(self, Q: Floats, setting: float) -> Floats:
        """Return the smoother weights, shaped (queries, rows)."""
        queries = Queries(Q, self.transform(Q))
        result = self._fit(queries, [setting], with_weights=True, with_matrix=True)
        result.weight_matrix[np.isnan(result.squared_norms[0])] = np.nan
        return result.weight_matrix

    def get_tie_break_settings(self, setting: float) -> Sequence[float]:
        """Return successively smaller settings, to break a tied vote."""
        return [setting * 0.9**step for step in range(1, 40)]

    @cached_property
    def diameter(self) -> float:
        """Twice the largest distance from a row to the mean, or 1 if that is zero."""
        distances = np.linalg.norm(self.Z - self.Z.mean(axis=0), axis=1)
        return 2 * float(distances.max()) or 1.0

    def _fit_unsorted(
        self, queries: Queries, settings: Sequence[float]
    ) -> tuple[LocalFitResult, Indices]:
        """Return the result for descending settings, and the inverse of that order."""
        order = np.argsort(np.negative(settings))
        result = self._fit(queries, [settings[s] for s in order])
        return result, invert_permutation(order)

    def _fit(
        self,
        queries: Queries,
        settings: list[float],
        *,
        with_weights: bool = False,
        with_matrix: bool = False,
    ) -> LocalFitResult:
        """Fit every query for each of the descending ``settings``.

        ``with_weights`` computes the smoother weights, which ``variances`` and exact
        ``squared_norms`` require. ``with_matrix`` also returns them.
        """
        query_count = len(queries.Z)
        shape = (len(settings), query_count)
        result = LocalFitResult(
            fits=np.empty((len(settings), self.Y.shape[1], query_count)),
            leverages=np.empty(shape),
            squared_norms=np.empty(shape),
            variances=np.empty(shape),
            weight_matrix=np.zeros((query_count if with_matrix else 0, len(self.X))),
        )
        if with_weights:
            self.dispatcher.fit_from_weights(queries, settings, result)
        else:
            limit = _MAX_STABLE_SQUARED_NORM if self.widen else _MAX_MOMENT_SQUARED_NORM
            self.dispatcher.fit(queries, settings, result, max_squared_norm=limit)
        if self.widen:
            for s, setting in enumerate(settings):
                self._widen_unstable(queries, setting, result.select_setting(s))
        return result

    def _widen_unstable(
        self, queries: Queries, setting: float, result: LocalFitResult
    ) -> None:
        """Refit the undefined or unstable fits in ``result`` with wider windows."""
        is_unstable = ~(result.squared_norms[0] <= _MAX_STABLE_SQUARED_NORM)
        while is_unstable.any():
            setting *= _WIDENING_FACTOR
            self.dispatcher.fit_from_weights(
                queries, [setting], result, mask=is_unstable
            )
            max_setting: Floats | float = _MAX_WIDENED_SETTING
            if not self.by_span:
                query_distances = np.linalg.norm(queries.Z - self.Z[0], axis=1)
                max_setting *= self.diameter + query_distances
            is_stable = result.squared_norms[0] <= _MAX_STABLE_SQUARED_NORM
            is_unstable &= ~is_stable & (setting < max_setting)
