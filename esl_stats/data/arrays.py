"""Conversion of arrays and numeric frames to `ModelData`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .. import labels
from .._numerics import Floats, Indices, Mask
from .._numerics.array_checks import compute_checksum
from ..errors import InputError, format_count, format_list
from . import alignment, columns
from .model_data import Grouping, ModelData, ModelSpec
from .row_selection import drop_incomplete_rows, select_training_rows
from .source_table import DesignOptions, are_values_valid

# A larger X is not copied; a checksum detects later modifications.
_MAX_COPIED_VALUES = 2**20


def make_default_names(column_count: int) -> list[str]:
    return [f"x{j + 1}" for j in range(column_count)]


@lru_cache(maxsize=64)
def _build_array_spec(columns: int | tuple[str, ...], **fields: Any) -> ModelSpec:
    """Return the spec for a column count or column names, cached for small fits."""
    if isinstance(columns, tuple):
        return ModelSpec(list(columns), _encode_array_rows, **fields)
    names = make_default_names(columns)
    return ModelSpec(names, _encode_array_rows, has_feature_names=False, **fields)


def wrap_arrays(
    X: Floats,
    Y: Floats | None = None,
    *,
    names: list[str] | None = None,
    index: pd.Index | None = None,
) -> ModelData:
    """Return float64 arrays as `ModelData`, without validating or copying them."""
    spec = _build_array_spec(X.shape[1] if names is None else tuple(names))
    Y = X[:, :0] if Y is None else Y
    return ModelData(X, Y, spec, source_row_count=len(X), source_index=index)


def convert_inputs(
    X: Any, *, names: Sequence[str] | None = None, allow_1d: bool = False
) -> ModelData:
    """Convert ``X`` to float64. The result may hold NaN, and may share X's memory.

    With ``names``, those columns of a frame are selected and the rest are ignored.
    With ``allow_1d``, a one-dimensional array is one column.
    """
    if type(X) is not np.ndarray:
        if hasattr(X, "toarray"):
            raise InputError(
                "X is sparse, which is not supported. Convert it with X.toarray()."
            )
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        X = alignment.convert_to_pandas(X)
        if isinstance(X, pd.Series):
            X = X.to_frame(X.name or 0)
        if isinstance(X, pd.DataFrame | dict):
            return _convert_frame(columns.to_frame(X), names, index)
    values = alignment.convert_to_floats(X, "X")
    if values.ndim == 1 and allow_1d:
        values = values[:, None]
    if values.ndim != 2:
        raise InputError(
            f"X has shape {values.shape} but needs one row per observation and one "
            "column per input. Reshape your data: X.reshape(-1, 1) for a single input, "
            "X.reshape(1, -1) for a single row."
        )
    return wrap_arrays(values)


def _convert_frame(
    frame: pd.DataFrame, expected_names: Sequence[str] | None, index: pd.Index | None
) -> ModelData:
    frame_labels = list(frame.columns)
    names = None
    if frame_labels != list(range(len(frame_labels))):
        names = list(map(str, frame_labels))
        if expected_names is not None and names != list(expected_names):
            names = list(expected_names)
            positions = [labels.require_column(name, frame_labels) for name in names]
            frame = frame.iloc[:, positions]
        if len(set(names)) < len(names):
            duplicates = Counter(names) - Counter(set(names))
            raise InputError(
                f"X repeats the column name {format_list(map(repr, duplicates))}. Give "
                "each column a unique name."
            )
    dtypes = frame.dtypes.tolist()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return wrap_arrays(frame.to_numpy(np.float64), names=names, index=index)
    remedy = "Encode it as numbers, or use a formula with ols, smooth or compare."
    values = [columns.require_floats(column, remedy) for _, column in frame.items()]
    return wrap_arrays(np.array(values).T, names=names, index=index)


def find_missing_by_column(
    values: Floats, names: Sequence[str], index: pd.Index | None
) -> dict[str, Mask | None]:
    """Return each column's mask of missing rows. Reject infinite values."""
    if are_values_valid(values):
        return {}
    named_columns = zip(names, values.reshape(len(values), -1).T)
    return {name: columns.find_missing(x, name, index) for name, x in named_columns}


def reject_missing_values(
    values: Floats, names: Sequence[str], index: pd.Index | None
) -> None:
    for name, mask in find_missing_by_column(values, names, index).items():
        if mask is not None:
            rows = labels.format_row_labels(index, np.flatnonzero(mask))
            raise InputError(
                f"Column {name!r} is missing (NaN) at {rows}. Drop or fill those rows; "
                "ols, smooth and compare drop and count them for you."
            )


def check_complete(data: ModelData) -> None:
    """Reject missing or infinite values in X."""
    reject_missing_values(data.X, data.spec.column_names, data.source_index)


def convert_training_inputs(X: Any) -> ModelData:
    """Return a non-empty, C-ordered copy of ``X`` without missing values."""
    data = convert_inputs(X)
    for count, noun in zip(data.X.shape, ("sample", "feature")):
        if not count:  # scikit-learn's estimator checks match this wording
            raise InputError(
                f"X is empty: 0 {noun}(s) (shape={data.X.shape}) while a minimum of 1 "
                "is required."
            )
    check_complete(data)
    return replace(data, X=np.array(data.X, order="C"))


def attach_response(data: ModelData, y: Any) -> ModelData:
    """Return ``data`` with a copy of ``y``, which must be numeric and complete."""
    index = data.source_index
    alignment.check_unambiguous_alignment(y, index, check_response_index=True)
    values = alignment.align_numbers(y, "y", len(data), index)
    reject_missing_values(values, ["y"], index)
    return replace(data, Y=values[:, None].copy())


def encode_groups(groups: Any, name: str, data: ModelData) -> Indices:
    """Return each row's group, numbered from 0, from the argument ``name``."""
    values = alignment.align_values(groups, name, len(data), data.source_index)
    codes, _ = columns.factorize_labels(values, name)
    if codes.min() < 0:
        row = labels.format_row_label(data.source_index, int(np.argmin(codes)))
        raise InputError(f"{name} is missing at {row}. Give every row a label.")
    return codes


def attach_groups(data: ModelData, groups: Any) -> ModelData:
    if groups is None:
        return data
    codes = encode_groups(groups, "groups", data)
    return replace(data, groupings=[Grouping("groups", codes)])


def attach_feature_names(model: Any, X: Floats) -> Floats | pd.DataFrame:
    """Return ``X`` as a frame if the estimator ``model`` was fitted to one."""
    names = getattr(model, "feature_names_in_", None)
    return X if names is None else pd.DataFrame(X, columns=names)


def find_extrapolated_rows(Q: Floats, X: Floats) -> Mask:
    """Return the mask of the query rows ``Q`` outside any column range of ``X``."""
    return np.logical_or(X.min(axis=0) > Q, X.max(axis=0) < Q).any(axis=1)


def _encode_array_rows(spec: ModelSpec, new: Any) -> ModelData:
    column_count = len(spec.column_names)
    rows = convert_inputs(new, names=spec.feature_names, allow_1d=column_count == 1)
    if rows.X.shape[1] != column_count:
        raise InputError(
            f"The new data have {format_count(rows.X.shape[1], 'column')}, but the fit "
            f"has {column_count}. Pass the same inputs, without a column for the "
            "intercept."
        )
    missing = find_missing_by_column(rows.X, spec.column_names, rows.source_index)
    return drop_incomplete_rows(replace(rows, spec=spec), missing)


def _describe_time_units(X: Any) -> list[str]:
    """Return a note for each column of dates or durations in the frame ``X``."""
    frame = X.to_frame() if isinstance(X, pd.Series) else columns.to_frame(X)
    return [
        f"{name} is measured in {unit}."
        for name, dtype in zip(frame.columns, frame.dtypes.tolist())
        if dtype.kind in "MmO" and (unit := columns.get_time_unit(frame[name]))
    ]


def encode_arrays(
    X: Any, y: Any, options: DesignOptions, *, has_intercept: bool = True
) -> ModelData:
    """Encode the arrays of a regression, dropping and counting incomplete rows."""
    inputs = convert_inputs(X, allow_1d=True)
    index = inputs.source_index
    alignment.check_unambiguous_alignment(y, index, check_response_index=False)
    if index is None:  # align the other arguments with the first Series among them
        for argument in (y, options.weights, *options.groups, options.time):
            if isinstance(argument, pd.Series) and len(argument) == len(inputs):
                index = argument.index
                break
    response_name = alignment.get_argument_name(y, "y")
    Y = alignment.align_numbers(y, "y", len(inputs), index)[:, None].copy()
    spec = _build_array_spec(
        tuple(inputs.spec.feature_names or ()) or inputs.X.shape[1],
        response_name=response_name,
        has_intercept=has_intercept,
    )
    values = inputs.X
    if values.size <= _MAX_COPIED_VALUES or not values.flags.forc:
        values = values.copy(order="K")
    data = select_training_rows(
        ModelData(values, Y, spec, source_row_count=len(Y), source_index=index),
        options,
        find_missing_by_column(values, spec.column_names, index),
        find_missing_by_column(Y, [response_name], index),
    )
    if data.X is inputs.X:
        data = replace(data, checksum=compute_checksum(data.X))
    return data.add_notes(*_describe_time_units(X)) if spec.has_feature_names else data
