"""The search of a table's unused columns for clusters with correlated residuals."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from .._numerics import Floats
from .._numerics.lstsq.solver import solve_least_squares
from ..data.model_data import Grouping
from ..data.time_order import find_time_indexes
from ..inference.covariance.small_sample import is_nested
from ..inference.estimates import OLSEstimates

_ALPHA = 0.01
_MIN_CLUSTERS = 5
# An integer column with fewer values is more likely a measurement than a label.
_MIN_NUMERIC_CLUSTERS = 8
_MIN_ROWS_PER_CLUSTER = 1.5
_MIN_INTRACLASS_CORRELATION = 0.02
_MIN_DESIGN_EFFECT = 1.3


class ClusterTest(NamedTuple):
    grouping: Grouping
    p_value: float
    intraclass_correlation: float

    @property
    def is_substantial(self) -> bool:
        """Whether the correlation is large enough to affect a standard error."""
        rho = self.intraclass_correlation
        mean_size = len(self.grouping.codes) / self.grouping.group_count
        design_effect = 1 + (mean_size - 1) * rho
        return (
            rho >= _MIN_INTRACLASS_CORRELATION and design_effect >= _MIN_DESIGN_EFFECT
        )


def is_within_clusters(grouping: Grouping, fit: OLSEstimates) -> bool:
    """Return whether ``grouping`` is nested in a clustering that ``fit`` uses."""
    clusterings = fit.covariance_choice.groupings
    return any(is_nested(grouping.codes, clusters.codes) for clusters in clusterings)


def _may_hold_labels(values: pd.Series) -> bool:
    if values.dtype.kind == "f":
        return not (values.to_numpy(float, na_value=0)[:100] % 1).any()
    return values.dtype.kind not in "bc"


def _test_column(name: str, values: pd.Series, residuals: Floats) -> ClusterTest | None:
    """Run a one-way analysis of variance of the residuals, if ``values`` are labels."""
    if not _may_hold_labels(values):
        return None
    try:
        codes, levels = pd.factorize(values, use_na_sentinel=False)
    except TypeError:  # unhashable values, such as lists
        return None
    row_count = len(codes)
    level_count = len(levels)
    is_numeric = values.dtype.kind in "fiu"
    min_level_count = _MIN_NUMERIC_CLUSTERS if is_numeric else _MIN_CLUSTERS
    if not min_level_count <= level_count <= row_count / _MIN_ROWS_PER_CLUSTER:
        return None
    sizes = np.bincount(codes)
    means = np.bincount(codes, residuals) / sizes
    within_df = row_count - level_count
    within_variance = np.sum((residuals - means[codes]) ** 2) / within_df
    between_ss = sizes @ (means - residuals.mean()) ** 2
    between_df = level_count - 1
    if is_numeric and not values.hasnans:
        # A cubic trend in the numeric levels is an omitted variable, not clustering.
        x = np.asarray(levels, float)
        powers = np.vander((x - x.mean()) / np.ptp(x), 4)[:, :-1]
        trend = solve_least_squares(powers, means[:, None], 1.0 * sizes)
        between_ss = trend.rss[0]
        between_df -= powers.shape[1]
    F = between_ss / between_df / within_variance if within_variance else math.inf
    effective_size = (row_count - sizes @ sizes / row_count) / (level_count - 1)
    return ClusterTest(
        Grouping(name, codes),
        p_value=float(fdtrc(between_df, within_df, F)),
        intraclass_correlation=1 - effective_size / (F + effective_size - 1),
    )


def find_undeclared_clusters(fit: OLSEstimates) -> tuple[ClusterTest | None, float]:
    """Return the significant clustering of highest intraclass correlation, or None.

    Also return the smallest Bonferroni-adjusted p-value, or NaN if no column is tested.
    """
    data = fit.model_data
    if data.source is None:
        return None, math.nan
    table = data.table
    excluded = {*fit.spec.input_names, *fit.spec.response_variables}
    if fit.cov_type == "HAC":  # HAC is robust to correlation within a period
        excluded |= {time.name for time in find_time_indexes(table)}
    candidates = list(table.items())
    for name in filter(None, table.index.names):
        candidates.append((name, table.index.get_level_values(name).to_series()))
    tests = [
        test
        for name, values in candidates
        if name not in excluded
        and (test := _test_column(str(name), values, fit.regression.residuals))
    ]
    min_p_value = min((test.p_value for test in tests), default=math.nan)
    significant = [
        test
        for test in tests
        if len(tests) * test.p_value < _ALPHA
        and test.is_substantial
        and not is_within_clusters(test.grouping, fit)
    ]
    strongest = max(significant, key=lambda t: t.intraclass_correlation, default=None)
    return strongest, min(len(tests) * min_p_value, 1.0)
