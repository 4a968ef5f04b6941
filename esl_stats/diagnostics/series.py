"""Serial correlation of residuals, in time order or in the order of the rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._numerics import Floats, Indices
from .._numerics.lstsq.solver import solve_least_squares
from ..data import columns
from ..data.model_data import ModelData
from ..data.time_order import TimeIndex, find_time_indexes
from ..models.bases.splines import Spline

_MIN_ROWS = 12
_ROWS_PER_KNOT = 10
_MAX_KNOTS = 40
_MAX_DETRENDED_ROWS = 20_000
_DETRENDING_ALPHA = 0.1  # a weaker correlation is not worth detrending
_PREFIX_ROWS = 50  # checked first, to reject most unsorted columns cheaply
# About the 5% point of Phillips and Ouliaris's n (1 - rho), for 2 or 3 trending inputs.
_UNIT_ROOT_CRITICAL_VALUE = 30
_MIN_UNIT_ROOT_RHO = 0.6


class ResidualSeries(NamedTuple):
    """The lag-1 autocorrelation of the residuals."""

    order: Indices  # the rows, earliest first
    times: Floats  # the time of each row
    time_name: str | None  # the column that orders the rows; None for the row order
    rho: float
    p_value: float
    detrended_rho: float  # after removing a smooth trend along a sorted column

    @property
    def may_have_unit_root(self) -> bool:
        """Whether the residuals cannot be distinguished from a random walk."""
        statistic = len(self.order) * (1 - self.rho)
        return self.rho > _MIN_UNIT_ROOT_RHO and statistic < _UNIT_ROOT_CRITICAL_VALUE

    @property
    def effective_rho(self) -> float:
        """``rho``, or 1 for a possible random walk, whose rho is underestimated."""
        return 1.0 if self.may_have_unit_root else self.rho

    @property
    def order_description(self) -> str:
        return f"the order of {self.time_name or 'the rows'}"


def compute_autocorrelation(values: Floats) -> float:
    """Return the lag-1 autocorrelation; 0 for constant values."""
    centred = values - values.mean()
    total = centred @ centred
    return float(centred[1:] @ centred[:-1] / total) if total else 0.0


def _is_monotonic(values: Floats) -> bool:
    """Return whether ``values`` are monotonic, not constant, and free of NaN."""
    for part in (values[:_PREFIX_ROWS], values):
        differences = np.diff(part)
        if (differences < 0).any() and (differences > 0).any():
            return False
    return bool(values[0] != values[-1]) and not np.isnan(values).any()


def has_monotonic_runs(values: Floats) -> bool:
    """Return whether a continuous column is a few sorted runs, as on a survey grid."""
    is_increasing = np.diff(values) > 0
    reversal_count = np.count_nonzero(is_increasing[1:] != is_increasing[:-1])
    has_few_reversals = 2 < reversal_count < len(values) / 10
    return bool(has_few_reversals and len(np.unique(values)) > len(values) / 2)


def _find_time_index(data: ModelData) -> TimeIndex | None:
    """Return the declared time, or else a monotonic or unique calendar column."""
    if data.time is not None:
        return data.time
    for time in find_time_indexes(data.table):
        is_ordering = time.is_monotonic or (time.is_calendar and time.is_unique)
        if is_ordering and time.name not in data.spec.response_variables:
            return time
    return None


def _find_sorted_column(
    data: ModelData, order: Indices, time: TimeIndex | None
) -> Floats | None:
    """Return a column along which nonlinearity would resemble serial correlation."""
    candidates = list(data.X.T)
    if time is None and data.source is not None:
        numeric_columns = (x for _, x in data.table.items() if x.dtype.kind in "fiu")
        candidates += [
            x for x in map(columns.to_floats, numeric_columns) if x is not None
        ]
    for x in candidates:
        prefix = x[order[:_PREFIX_ROWS]]
        if _is_monotonic(prefix) or np.ptp(prefix) == 0:
            ordered = x[order]
            if _is_monotonic(ordered) and len(np.unique(ordered)) > 2:
                return ordered
    return None


def _detrend_residuals(residuals: Floats, x: Floats) -> Floats:
    """Remove a spline in ``x``. Return zeros if the residuals are a noiseless curve."""
    residuals = residuals[:_MAX_DETRENDED_ROWS]
    X = x[:_MAX_DETRENDED_ROWS, None]
    spline = Spline(df=int(np.clip(len(X) // _ROWS_PER_KNOT, 3, _MAX_KNOTS)))
    basis = spline.expand(X, ["x"], intercept=True).build(X)
    detrended = solve_least_squares(basis, residuals[:, None]).resid[0]
    is_negligible = detrended @ detrended < 1e-10 * (residuals @ residuals)
    # The remainder of a noiseless curve is smooth, and so are its differences.
    if is_negligible or compute_autocorrelation(np.diff(detrended)) > 0.75:
        return np.zeros(len(detrended))
    return detrended


def _test_autocorrelation(residuals: Floats) -> float:
    """Return the p-value of zero lag-1 correlation, robust to unequal variances."""
    products = residuals[1:] * residuals[:-1]
    if not products.any():
        return 1.0
    return float(2 * ndtr(-abs(products.sum()) / np.linalg.norm(products)))


def analyse_residual_series(
    data: ModelData, response: Floats, residuals: Floats
) -> ResidualSeries | None:
    """Test the residuals for lag-1 autocorrelation.

    Return None if the rows are too few, or have no time and are sorted by ``response``.
    """
    time = _find_time_index(data)
    if len(data) < _MIN_ROWS or (time is None and _is_monotonic(response)):
        return None
    order = np.arange(len(data))
    if time is not None and not time.is_ascending:
        order = np.argsort(time.values, kind="stable")
    ordered = residuals[order] - residuals.mean()
    rho = detrended_rho = compute_autocorrelation(ordered)
    p_value = _test_autocorrelation(ordered)
    x = _find_sorted_column(data, order, time) if p_value < _DETRENDING_ALPHA else None
    if x is not None:
        detrended = _detrend_residuals(ordered, x)
        detrended_rho = compute_autocorrelation(detrended)
        has_same_sign = detrended_rho * rho > 0
        p_value = max(
            p_value, _test_autocorrelation(detrended) if has_same_sign else 1.0
        )
    return ResidualSeries(
        order=order,
        times=1.0 * order if time is None else time.values,
        time_name=None if time is None else time.name,
        rho=rho,
        p_value=p_value,
        detrended_rho=detrended_rho,
    )
