"""Partial effects: the fit along one or two inputs, with the others held fixed."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._numerics import Floats, Indices, Mask
from .._numerics.neighbours.search import NeighbourSearch
from .._numerics.rows import sample_rows, select_evenly_spaced_rows
from ..data import columns, outliers
from ..data.model_data import ModelData
from ..errors import EslStatsWarning, InputError
from ..inference.fitted_model import FittedModel

_CURVE_POINTS = 150
_SURFACE_POINTS_PER_AXIS = 45
_MAX_SAMPLE_ROWS = 2000
_MAX_LEVELS = 30
# A grid point is drawn if a row lies within this fraction of the axis ranges.
_MAX_CURVE_DISTANCE = 0.08
_MAX_SURFACE_DISTANCE = 0.09
_PERCENTILE_BIN_WIDTH = 0.126  # eight bins, of which the last includes the maximum


class Axis(NamedTuple):
    """The evaluation grid and the training values of one input of an effect."""

    label: str
    grid: pd.Series  # the values to predict at, in the table's own type
    grid_coordinates: Floats
    row_coordinates: Floats  # of a sample of the training rows
    levels: list[Any] | None  # if the input is discrete


class PartialEffect(NamedTuple):
    axes: list[Axis]
    response_label: str
    curve: pd.DataFrame  # fit, lower and upper by grid point; NaN far from the data
    # At each sampled row: the curve plus the residual, or a classifier's 0/1 response.
    partial_residuals: Floats | None
    has_other_inputs: bool

    @property
    def size(self) -> float:
        """The standard deviation of one input's effect over the rows."""
        return float(_interpolate_at_rows(self.axes[0], self.curve["fit"]).std())


def _interpolate_at_rows(axis: Axis, fit: pd.Series) -> Floats:
    is_defined = fit.notna().to_numpy()
    if not is_defined.any():
        return np.full(len(axis.row_coordinates), np.nan)
    grid = axis.grid_coordinates[is_defined]
    return np.interp(axis.row_coordinates, grid, fit[is_defined])


def _is_discrete(data: ModelData, name: str, rows: Indices | slice) -> bool:
    """Return whether an input is categorical, or has at most two values at ``rows``."""
    is_categorical = data.spec.variables[name].is_categorical
    return is_categorical or pd.Series(data.get_variable(name)[rows]).nunique() <= 2


def has_partial_effects(model: FittedModel) -> bool:
    return model.spec.class_count <= 2 and not model.spec.is_order_dependent


def rank_numeric_inputs(data: ModelData) -> list[str]:
    """Return the continuous inputs, by decreasing explained response variance."""
    rows = slice(None, None, 1 + len(data) // _MAX_SAMPLE_ROWS)
    response = pd.DataFrame(data.Y[rows])
    explained_variance = {}
    for name in [] if data.spec.is_order_dependent else data.spec.input_names:
        if not _is_discrete(data, name, rows):
            percentiles = pd.Series(data.get_variable(name)[rows]).rank(pct=True)
            response_by_bin = response.groupby(percentiles // _PERCENTILE_BIN_WIDTH)
            explained_variance[name] = response_by_bin.transform("mean").var().sum()
    return sorted(explained_variance, key=lambda name: -explained_variance[name])


def build_typical_rows(data: ModelData, row_count: int) -> pd.DataFrame:
    """Return identical rows with each input at its median or most frequent level."""
    absorbed = [name for effect in data.spec.absorbed for name in effect.variables]
    typical_columns = {}
    for name in (*data.spec.input_names, *absorbed):
        values = data.get_variable(name)
        if isinstance(values, pd.Categorical):
            counts = np.bincount(values.codes[values.codes >= 0])
            row = np.argmax(values.codes == counts.argmax())
        else:
            row = np.argsort(values)[np.isfinite(values).sum() // 2]  # NaN sorts last
        typical_columns[name] = data.table[name].array.take(np.full(row_count, row))
    return pd.DataFrame(typical_columns)


def _build_axis(data: ModelData, name: str, rows: Indices, point_count: int) -> Axis:
    source_values = data.table[name].iloc[rows].reset_index(drop=True)
    if _is_discrete(data, name, rows):
        levels = source_values.value_counts().index[:_MAX_LEVELS].sort_values()
        levels = levels[levels.isin(source_values)]
        codes = levels.get_indexer(pd.Index(source_values))
        return Axis(
            label=name,
            grid=pd.Series(levels),
            grid_coordinates=np.arange(len(levels), dtype=float),
            row_coordinates=np.where(codes < 0, np.nan, codes),
            levels=list(levels),
        )
    values = np.asarray(data.get_variable(name))[rows]
    unit = data.spec.variables[name].time_unit
    # With a transform such as fillna, a training row may have a missing input.
    is_present = ~np.isnan(values)
    present_values = values[is_present]
    if unit is None:
        inliers = present_values[~outliers.find_outliers(present_values)]
        grid = np.linspace(inliers.min(), inliers.max(), point_count)
        return Axis(name, pd.Series(grid), grid, values, levels=None)
    # A grid of times is taken from the rows, so that it keeps their type.
    grid_rows = select_evenly_spaced_rows(point_count, present_values)
    label = name if unit == columns.DATE_UNIT else f"{name} ({unit})"
    times = source_values[is_present].iloc[grid_rows]
    return Axis(label, times, present_values[grid_rows], values, levels=None)


def _find_points_near_data(axes: list[Axis], coordinates: list[Floats]) -> Mask:
    """Return the mask of the grid points near training rows.

    Any continuous axis precedes any discrete one in ``axes``.
    """
    first, last = axes[0], axes[-1]
    if first.levels is not None:
        return np.ones(len(coordinates[0]), bool)
    if last.levels is None:
        ranges = np.array([np.ptp(axis.grid_coordinates) for axis in axes])
        rows = np.column_stack([axis.row_coordinates for axis in axes]) / ranges
        search = NeighbourSearch(rows[~np.isnan(rows).any(axis=1)])
        distances, _ = search.find_nearest(np.column_stack(coordinates) / ranges, 1)
        max_distance = _MAX_CURVE_DISTANCE if len(axes) == 1 else _MAX_SURFACE_DISTANCE
        return distances[:, 0] <= max_distance
    x, level_codes = coordinates
    is_near = np.zeros(len(x), bool)
    for code in last.grid_coordinates:
        observed = first.row_coordinates[last.row_coordinates == code]
        is_in_range = (x >= np.fmin.reduce(observed)) & (x <= np.fmax.reduce(observed))
        is_near |= (level_codes == code) & is_in_range
    return is_near


def _predict_curve(
    model: FittedModel, grid: pd.DataFrame, kind: str | None
) -> pd.DataFrame:
    # An undefined point shows as a gap in the curve, so it needs no warning.
    with warnings.catch_warnings(action="ignore", category=EslStatsWarning):
        if kind is not None and model.has_intervals:
            return model.predict_interval(grid, kind)[["fit", "lower", "upper"]]
        if model.classes is None:
            fit = model.predict(grid)
        else:
            fit = model.predict_proba(grid).iloc[:, -1]
    return pd.DataFrame({"fit": fit, "lower": np.nan, "upper": np.nan})


def compute_partial_effect(
    model: FittedModel, names: Sequence[str], kind: str | None
) -> PartialEffect:
    """Return the effect of one or two inputs, with intervals of ``kind`` if given."""
    data = model.model_data
    if model.spec.class_count > 2:
        raise InputError(
            "An effect requires a numeric or binary response, not "
            f"{model.spec.class_count} classes."
        )
    if model.spec.is_order_dependent:
        raise InputError(
            "An effect cannot be drawn for a formula with lags or cumulative sums."
        )
    if len(names) > 2:
        raise InputError(
            f"{':'.join(names)!r} names {len(names)} inputs. Pass one, or a pair as "
            "'a:b'."
        )
    rows = sample_rows(len(data), _MAX_SAMPLE_ROWS)
    names = sorted(names, key=lambda name: _is_discrete(data, name, rows))
    point_count = _CURVE_POINTS if len(names) == 1 else _SURFACE_POINTS_PER_AXIS
    axes = [_build_axis(data, name, rows, point_count) for name in names]
    mesh = np.meshgrid(*(np.arange(len(axis.grid)) for axis in axes))
    grid = build_typical_rows(data, mesh[0].size)
    coordinates = []
    for name, axis, indices in zip(names, axes, mesh):
        grid[name] = axis.grid.array.take(indices.ravel())
        coordinates.append(axis.grid_coordinates[indices.ravel()])
    is_surface = len(axes) == 2 and axes[1].levels is None
    curve = _predict_curve(model, grid, None if is_surface else kind)
    has_other_inputs = grid.shape[1] > len(names)
    residuals = None
    if len(axes) == 1 and (model.classes is not None or not has_other_inputs):
        residuals = data.y[rows]
    elif len(axes) == 1 and curve["fit"].notna().any():
        residuals = _interpolate_at_rows(axes[0], curve["fit"])
        residuals += model.resid.to_numpy()[rows]
    is_supported = model.find_supported_rows(model.encode_rows(grid))
    curve[~(_find_points_near_data(axes, coordinates) & is_supported)] = np.nan
    label = model.spec.response_name
    if model.classes is not None:
        label = f"P({label} = {model.classes[1]})"
    return PartialEffect(axes, label, curve, residuals, has_other_inputs)
