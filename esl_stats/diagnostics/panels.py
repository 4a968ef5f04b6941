"""Serial correlation within the units of a panel, which unit effects do not remove."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .._numerics import Floats, Indices
from ..data.model_data import Grouping, ModelData
from ..data.time_order import find_time_indexes

_MIN_UNITS = 5
_MIN_TIMES_PER_UNIT = 3


class Panel(NamedTuple):
    units: Grouping
    time_name: str
    rho: float  # the lag-1 autocorrelation of the residuals within units
    p_value: float


def _list_unit_candidates(data: ModelData) -> list[Grouping]:
    """Return the formula's categoricals with enough levels and rows per level."""
    names = [
        term.variables[0]
        for term in data.spec.terms
        if term.categorical_factors and len(term.variables) == 1
    ]
    groupings = [Grouping(x, pd.factorize(data.get_variable(x))[0]) for x in names]
    for effect, codes in zip(data.spec.absorbed, data.absorbed_codes):
        name = effect.variables[0] if len(effect.variables) == 1 else effect.name
        groupings.append(Grouping(name, codes))
    max_units = len(data) / _MIN_TIMES_PER_UNIT
    return [g for g in groupings if _MIN_UNITS <= g.group_count <= max_units]


def find_panel(data: ModelData, residuals: Floats) -> Panel | None:
    """Return the panel if a categorical has at most one row per level and time."""
    candidates = _list_unit_candidates(data)
    if not candidates:
        return None
    times = find_time_indexes(data.table) if data.time is None else [data.time]
    if not times or len(np.unique(times[0].values)) > len(data) / 2:
        return None
    time = times[0]
    for units in candidates:
        order = np.lexsort((time.values, units.codes))
        is_same_unit = np.diff(units.codes[order]) == 0
        if np.diff(time.values[order])[is_same_unit].all():
            rho, p_value = _test_within_correlation(
                residuals[order], units.codes[order]
            )
            return Panel(units, time.name, rho, p_value)
    return None


def _test_within_correlation(residuals: Floats, units: Indices) -> tuple[float, float]:
    """Return rho and its one-sided p-value, for rows sorted by unit and then time."""
    is_same_unit = np.diff(units) == 0
    previous = residuals[:-1][is_same_unit]
    current = residuals[1:][is_same_unit]
    time_counts = np.bincount(units)[units[1:][is_same_unit]]
    # Removing a unit's mean gives its T residuals a correlation of -1 / (T - 1).
    products = previous * current + current**2 / (time_counts - 1)
    rho = products.mean() / np.mean(residuals**2)
    p_value = ndtr(-products.sum() / (np.linalg.norm(products) or 1.0))
    return float(min(rho, 1.0)), float(p_value)
