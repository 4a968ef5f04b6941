"""The user's table, and the conversion of its columns to numbers or categories."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from .. import labels
from .._numerics import Floats, Indices, Mask
from .._numerics.array_checks import is_within_magnitude
from . import columns
from .terms import SourceVariable


class DesignOptions(NamedTuple):
    """Options that describe the rows, each a column name or one value per row."""

    weights: Any = None
    groups: Sequence[Any] = ()
    time: Any = None


class DecodedColumn(NamedTuple):
    variable: SourceVariable
    values: Floats | pd.Categorical
    missing_rows: Mask | None


def are_values_valid(values: Floats) -> bool:
    """Return True if no value is missing, infinite or of an unsupported magnitude."""
    return is_within_magnitude(values, columns.MIN_MAGNITUDE, columns.MAX_MAGNITUDE)


def find_missing_rows(
    values: Floats | pd.Categorical, name: str, index: pd.Index | None
) -> Mask | None:
    """Return the mask of a column's missing rows, or None. Reject infinite values."""
    if isinstance(values, pd.Categorical):
        is_missing = values.codes < 0
        return is_missing if is_missing.any() else None
    return (
        None if are_values_valid(values) else columns.find_missing(values, name, index)
    )


class SourceTable:
    """A table with its design options and formula context.

    Every formula on the same table shares its decoded columns.
    """

    def __init__(
        self,
        data: Any,
        options: DesignOptions = DesignOptions(),  # noqa: B008  it is immutable
        context: Mapping[str, Any] | None = None,
    ) -> None:
        self.frame = columns.to_frame(data).copy(deep=False)
        self.names = tuple(map(str, self.frame.columns.tolist()))
        self.context = dict(context or {})
        # Positions of the columns that the options name, which "." excludes.
        self.option_positions: tuple[int, ...] = ()
        self._has_row_labels = isinstance(data, pd.DataFrame)
        self._decoded: dict[tuple[int, bool], DecodedColumn] = {}
        self.options = DesignOptions(
            weights=self._resolve_option(options.weights),
            groups=[self._resolve_option(groups) for groups in options.groups],
            time=self._resolve_option(options.time),
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_decoded": {}}

    def _resolve_option(self, option: Any) -> Any:
        """Return the values of ``option``, which may name a column or index level."""
        if isinstance(option, pd.Series) and not self._has_row_labels:
            return option.array  # pair by position
        if not isinstance(option, str):
            return option
        index = self.frame.index
        if option in index.names and labels.find_column(option, self.names) is None:
            return pd.Series(index.get_level_values(option), index, name=option)
        position = labels.require_column(option, self.names)
        self.option_positions += (position,)
        return columns.get_column(self.frame, position)

    def decode_column(
        self, position: int, *, is_declared: bool, numeric_remedy: str | None = None
    ) -> DecodedColumn:
        """Return a column as numbers or categories, for all rows.

        ``is_declared`` forces categories. If ``numeric_remedy`` is given, a non-numeric
        column raises an InputError whose message ends with it.
        """
        key = position, is_declared
        if key in self._decoded:
            return self._decoded[key]
        name = self.names[position]
        series = columns.get_column(self.frame, position)
        values: Floats | pd.Categorical | None = None
        if numeric_remedy is not None:
            values = columns.require_floats(series, numeric_remedy)
        elif not is_declared:
            values = columns.to_floats(series)
        if values is None:
            values = columns.to_categorical(series, is_declared=is_declared)
            variable = SourceVariable(
                name, position, is_categorical=True, is_declared=is_declared
            )
        else:
            unit = columns.get_time_unit(series)
            variable = SourceVariable(name, position, time_unit=unit)
        missing_rows = find_missing_rows(values, name, series.index)
        column = DecodedColumn(variable, values, missing_rows)
        # Other numeric dtypes convert quickly, and a cached copy would waste memory.
        if variable.is_categorical or variable.time_unit or series.dtype == float:
            self._decoded[key] = column
        return column

    def select_rows(self, positions: Indices) -> SourceTable:
        """Return a table of the rows at ``positions``, without design options."""
        subset = copy.copy(self)  # __getstate__ omits the decoded columns
        subset.frame = self.frame.iloc[positions]
        subset.options = DesignOptions()
        return subset
