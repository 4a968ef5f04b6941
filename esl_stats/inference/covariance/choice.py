"""Resolving the options ``cov`` and ``maxlags`` against a fit's data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import options
from ..._numerics import Indices
from ...data.model_data import Grouping, ModelData
from ...data.time_order import TimeIndex, find_time_indexes
from ...errors import InputError
from .registry import COVARIANCES


class CovarianceChoice(NamedTuple):
    """The name of a covariance estimator, with its clusters, time order and lags."""

    name: str = "classical"
    groupings: Sequence[Grouping] = ()
    time_order: Indices | slice = slice(None)
    lags: int | None = None
    time_name: str | None = None  # None if the rows are taken in the order given
    maxlags: int | None = None  # as requested; None if ``lags`` is the default

    @property
    def description(self) -> str:
        clusters = " and ".join(grouping.name for grouping in self.groupings)
        return f"{self.name}, clustered by {clusters}" if clusters else self.name


def choose_covariance(
    data: ModelData, cov: str, maxlags: int | None = None
) -> CovarianceChoice:
    """Validate ``cov`` and ``maxlags``, and fill in their defaults from ``data``."""
    groupings = data.groupings
    if cov == "cluster" or (groupings and cov in ("classical", "robust")):
        cov = "CR1" if len(groupings) == 2 else "CR2"
    estimator = COVARIANCES[cov]
    required_option = None if estimator is None else estimator.uses
    if (required_option == "cluster") != bool(groupings):
        raise InputError(
            "cluster and a clustered covariance require each other. Pass cluster "
            "with cov='CR2' or 'CR1', or pass neither."
        )
    if len(groupings) == 2 and estimator is not None and estimator.leverage_power:
        raise InputError(f"cov={cov!r} does not support two-way clustering. Use 'CR1'.")
    if required_option == "maxlags":
        return _choose_lags_and_order(data, cov, maxlags)
    if maxlags is not None:
        raise InputError(
            "maxlags applies to cov='HAC' only. Set cov='HAC', or omit maxlags."
        )
    return CovarianceChoice(cov, groupings)


def _choose_lags_and_order(
    data: ModelData, cov: str, maxlags: int | None
) -> CovarianceChoice:
    row_count = len(data)
    if maxlags is None:  # Newey and West's rule
        lags = min(int(4 * (row_count / 100) ** (2 / 9)), row_count - 1)
    else:
        lags = options.validate_integer("maxlags", maxlags, minimum=0)
    if lags >= row_count:
        raise InputError(
            f"maxlags={lags} must be less than the number of rows, {row_count:,}."
        )
    time = _find_sorting_time(data) if data.time is None else data.time
    choice = CovarianceChoice(cov, lags=lags, maxlags=maxlags)
    if time is None:
        return choice
    order = np.argsort(time.values, kind="stable")
    return choice._replace(time_order=order, time_name=time.name)


def _find_sorting_time(data: ModelData) -> TimeIndex | None:
    """Return the column by which to sort the rows, or None to keep their order."""
    candidates = find_time_indexes(data.table)
    times = [time for time in candidates if time.is_calendar]
    if not times or any(time.is_monotonic for time in candidates):
        return None
    if len(times) == 1 and times[0].is_unique:
        return times[0]
    raise InputError(
        "cov='HAC' requires rows in time order, but they are not sorted by "
        f"{times[0].name}. Pass the column that orders them as time. If the "
        "table holds several series, use cluster instead."
    )
