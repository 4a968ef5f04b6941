"""The interval record that smoothers and `ols` share, and its critical values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from ..._numerics import Floats

INTERVAL_KINDS = ("confidence", "prediction", "band")
MAX_BAND_POINTS = 200  # training rows at which a simultaneous band is calibrated
_BAND_DRAW_COUNT = 4000
_MIN_TAIL_DRAWS = 20  # to estimate a tail quantile


class IntervalLimits(NamedTuple):
    """The fit and the interval limits at each query."""

    fit: Floats
    se: Floats  # the standard error of the fit, for every kind of interval
    lower: Floats
    upper: Floats

    @classmethod
    def from_half_width(
        cls, fit: Floats, se: Floats, half_width: Floats
    ) -> IntervalLimits:
        """Return the limits ``fit`` plus or minus ``half_width``."""
        return cls(
            fit, np.where(np.isnan(fit), np.nan, se), fit - half_width, fit + half_width
        )

    def to_frame(self, index: pd.Index | None) -> pd.DataFrame:
        return pd.DataFrame(self._asdict(), index)


def compute_t_critical_value(df: Any, alpha: float) -> Any:
    """Return the two-sided t critical value for each ``df``; NaN unless df > 0."""
    # stdtrit is slow, so call it only once if the df are all equal.
    if np.size(df) > 1 and np.min(df) == np.max(df):
        return np.full(np.shape(df), compute_t_critical_value(np.ravel(df)[0], alpha))
    return stdtrit(np.where(np.greater(df, 0), df, np.nan), 1 - alpha / 2)


def compute_band_alpha(covariance: Floats, alpha: float) -> float:
    """Return the pointwise alpha that gives simultaneous coverage 1 - ``alpha``.

    It is found by simulating the maximum of normal estimates with ``covariance``.
    """
    has_variance = covariance.diagonal() > 0
    if not has_variance.any():
        return alpha
    covariance = covariance[np.ix_(has_variance, has_variance)]
    se = np.sqrt(covariance.diagonal())
    bonferroni_alpha = alpha / len(se)
    # The draws cannot resolve a very small alpha, for which Bonferroni is accurate.
    if alpha * _BAND_DRAW_COUNT < _MIN_TAIL_DRAWS:
        return bonferroni_alpha
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / np.outer(se, se))
    root = (eigenvectors * np.sqrt(eigenvalues.clip(0))) @ eigenvectors.T
    draws = np.random.default_rng(0).standard_normal((_BAND_DRAW_COUNT, len(se))) @ root
    critical_value = np.quantile(np.abs(draws).max(axis=1), 1 - alpha)
    return np.clip(2 * ndtr(-critical_value), bonferroni_alpha, alpha)
