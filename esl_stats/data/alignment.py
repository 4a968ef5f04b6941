"""Arguments with one value per row, aligned with the rows by label or by position."""

from typing import Any

import numpy as np
import pandas as pd

from .._numerics import Floats, Labels
from ..errors import InputError, format_count, format_list
from . import columns


def convert_to_pandas(values: Any) -> Any:
    """Convert Polars, Arrow and xarray objects to pandas, and masked entries to NaN."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return columns.to_pandas(values) if hasattr(values, "to_pandas") else values


def convert_to_floats(values: Any, name: str) -> Floats:
    """Return the argument ``name`` as a float64 array, with NaN for missing values."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype.kind in "Mm":
            raise ValueError("pass dates in a DataFrame")
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        return np.asarray(array, np.float64)
    except ValueError as error:
        raise InputError(
            f"{name} must be a rectangular array of numbers: {error}."
        ) from error


def _align_by_label(values: pd.Series, name: str, index: pd.Index) -> pd.Series:
    positions = np.full(len(index), -1)
    if values.index.is_unique:
        positions = values.index.get_indexer(index)
    if (positions < 0).any():
        raise InputError(
            f"{name} cannot be matched to the rows by label: its index lacks or "
            f"repeats {format_list(index[positions < 0])}. Give both the same index, "
            f"or pass {name}.to_numpy() to pair them by position."
        )
    return values.iloc[positions]


def _is_default_index(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def check_unambiguous_alignment(
    y: Any, index: pd.Index | None, *, check_response_index: bool
) -> None:
    """Reject a ``y`` whose labels permute ``index``, if either may be a reset index.

    A default index (0, 1, 2, ...) is often the result of a reset, as after a
    scikit-learn transformer. ``index`` is always tested for it, and ``y.index`` only
    if ``check_response_index`` is set.
    """
    is_labelled = isinstance(y, pd.Series | pd.DataFrame)
    if index is None or not is_labelled or y.index.equals(index):
        return
    was_reset = _is_default_index(index) or (
        check_response_index and _is_default_index(y.index)
    )
    if was_reset and len(y) == len(index) and y.index.isin(index).all():
        raise InputError(
            "X and y have their index labels in a different order, and one index may "
            "have been reset. Pass y.to_numpy() to pair them by position, or "
            "y.loc[X.index] by label."
        )


def align_values(
    values: Any, name: str, row_count: int, index: pd.Index | None
) -> Labels | pd.Series:
    """Return one value per row. A Series is matched to ``index`` by label."""
    if type(values) is not np.ndarray:
        is_labelled = isinstance(values, pd.Series | pd.DataFrame)
        values = convert_to_pandas(values)
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        if isinstance(values, pd.api.extensions.ExtensionArray):
            values = pd.Series(values)
        if not isinstance(values, pd.Series):
            values = np.asarray(values)
        elif is_labelled and index is not None and not values.index.equals(index):
            values = _align_by_label(values, name, index)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (row_count,):
        raise InputError(
            f"{name} has shape {values.shape}, but the data have "
            f"{format_count(row_count, 'row')}. Pass one value for each row."
        )
    return values


def align_numbers(
    values: Any, name: str, row_count: int, index: pd.Index | None
) -> Floats:
    """Return one float64 per row, aligned as by `align_values`."""
    values = align_values(values, name, row_count, index)
    if not isinstance(values, pd.Series):
        return convert_to_floats(values, name)
    remedy = "Correct those cells."
    if name == "y":
        remedy = "For class labels, use Classifier or compare."
    if values.name is None:
        values = values.rename(name)
    return columns.require_floats(values, remedy)


def get_argument_name(values: Any, default: str) -> str:
    """Return the name of a Series, or ``default`` for values without one."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default
