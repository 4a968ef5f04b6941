"""A model of the noise variance as a function of the fitted value and the inputs."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ..._numerics import Floats
from ..._numerics.local.fits import LocalFits
from ..._numerics.local.kernels import TRICUBE
from ..._numerics.metrics import CoordinateTransform

MAX_NOISE_MODEL_ROWS = 4000  # enough residuals to estimate the variance function
# The cube root of a squared normal variable is nearly normal, so it smooths well.
_TRANSFORM_POWER = 1 / 3
_CANDIDATE_SPANS = (4.0, 1.0, 0.5, 0.3, 0.2, 0.1, 0.05)
_MIN_WINDOW_ROWS = 25
_MAX_TRENDS = 3
# The significance level is high, because a false negative costs more than a false
# positive.
_TREND_ALPHA = 0.1
_TREND_TEST_BIN_COUNT = 6


class _RankedFeature(NamedTuple):
    """A feature's mid-ranks, scaled to the interval (0, 1)."""

    values: Floats  # distinct and ascending
    value_ranks: Floats
    row_ranks: Floats


def _rank_feature(x: Floats) -> _RankedFeature:
    values, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / len(x)
    return _RankedFeature(values, ranks, ranks[inverse])


def _compute_trend_p_value(ranks: Floats, y: Floats) -> float:
    """Return the p-value for a constant mean of y against binned or linear trends."""
    _, bins = np.unique(
        (ranks * _TREND_TEST_BIN_COUNT).astype(int), return_inverse=True
    )
    if not bins.any() or not y.std() > 0:
        return 1.0
    z = (y - y.mean()) / y.std()
    bin_statistic = np.sum(np.bincount(bins, z) ** 2 / np.bincount(bins))
    slope_statistic = (z @ (ranks - ranks.mean())) ** 2 / (len(z) * ranks.var())
    return 2 * min(chdtrc(bins.max(), bin_statistic), chdtrc(1, slope_statistic))


def _fit_trend(feature: _RankedFeature, y: Floats) -> tuple[Floats, float]:
    """Smooth the transformed squared residuals y against the ranks of a feature.

    Return the variance multiplier at each distinct value, and its degrees of freedom.
    """
    X = feature.row_ranks[:, None]
    Y = y[:, None] / y.mean()
    fits = LocalFits(
        X,
        Y,
        CoordinateTransform.fit_identity(X),
        kernel=TRICUBE,
        degree=1,
        by_span=True,
        widen=True,
    )
    spans = [span for span in _CANDIDATE_SPANS if span * len(X) >= _MIN_WINDOW_ROWS]
    min_trend = max(np.quantile(Y, 0.1), 0.05)
    held_out_trends = np.fmax(fits.predict_held_out(spans)[:, 0], min_trend)
    # This loss is scale-invariant, so low-variance regions count as much as the rest.
    losses = (Y.T / held_out_trends + np.log(held_out_trends)).sum(axis=1)
    span = spans[losses.argmin()]
    trend = np.fmax(fits.predict(feature.value_ranks[:, None], [span])[0, 0], min_trend)
    return trend ** (1 / _TRANSFORM_POWER), min(span, 1.0) * len(X) / 2


class NoiseModel:
    """The variance of a response, estimated from squared residuals.

    The variance is a constant times a smooth trend in each of a few features, which are
    selected stepwise. The first column of ``features`` is the fitted value.
    """

    def __init__(self, features: Floats, squared_residuals: Floats) -> None:
        is_finite = np.isfinite(squared_residuals) & np.isfinite(features).all(axis=1)
        features = features[is_finite]
        squared_residuals = squared_residuals[is_finite]
        # By feature index: its distinct values, and the variance multiplier at each.
        self._trends: dict[int, tuple[Floats, Floats]] = {}
        self.df = max(len(squared_residuals) - 1.0, 0.0)
        ranked = []
        if len(squared_residuals) >= _MIN_WINDOW_ROWS:
            ranked = list(map(_rank_feature, features.T))
        while len(self._trends) < min(_MAX_TRENDS, len(ranked)):
            y = squared_residuals**_TRANSFORM_POWER
            p_values = np.array(
                [_compute_trend_p_value(feature.row_ranks, y) for feature in ranked]
            )
            p_values[list(self._trends)] = 1.0
            # With similar evidence, prefer an input to the fitted value.
            j = int(np.argmin([2 * p_values[0], *p_values[1:]]))
            if p_values[j] * len(ranked) > _TREND_ALPHA:
                break
            multipliers, df = _fit_trend(ranked[j], y)
            self._trends[j] = ranked[j].values, multipliers
            self.df = min(self.df, df)
            squared_residuals = squared_residuals / np.interp(
                features[:, j], *self._trends[j]
            )
        self._base_variance = (
            squared_residuals.mean() if len(squared_residuals) else np.nan
        )

    def __call__(self, features: Floats) -> Floats:
        """Return the variance at each row of ``features``."""
        variance = np.full(len(features), self._base_variance)
        for j, trend in self._trends.items():
            variance *= np.interp(features[:, j], *trend)
        return variance
