"""Conversion of table columns to float64 or categorical values, with validation."""

import re
import unicodedata
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .. import labels
from .._numerics import Floats, Indices, Mask
from ..errors import InputError, format_list

# Sums of squares of values in this range neither overflow nor underflow.
MAX_MAGNITUDE = 1e140
MIN_MAGNITUDE = 1e-140
_MAX_EXACT_INTEGER = 2**53  # in float64

DATE_UNIT = "days since 1970-01-01"
_DURATION_UNIT = "days"
_TIME_OF_DAY_UNIT = "days since midnight"

# The keys, like _NUMERIC_TYPES, are results of pandas.api.types.infer_dtype.
_TIME_UNITS = {
    "date": DATE_UNIT,
    "datetime": DATE_UNIT,
    "datetime64": DATE_UNIT,
    "period": DATE_UNIT,
    "timedelta": _DURATION_UNIT,
    "time": _TIME_OF_DAY_UNIT,
}
_NUMERIC_TYPES = (
    "floating",
    "integer",
    "mixed-integer-float",
    "decimal",
    "boolean",
    "empty",
)

_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(?i:(.*[\W_])?(id|idnum|uuid|index|rowid|row\W?names?)|id[\W_].*|unnamed.*)"
    r"|.*[a-z](Id|ID)"
)
# Names of predictors that may legitimately consist of consecutive integers.
_SEQUENCE_NAME_PATTERN = re.compile(
    r"(?i)t|x\d*|.*(time|year|month|week|day|hour|age|period|step).*"
)
_MIN_IDENTIFIER_ROWS = 8
# Up to this many distinct quantities with a unit, such as doses, count as levels.
_MAX_QUANTITY_LEVELS = 8
# Up to this many distinct integer strings count as category codes.
_MAX_CODE_LEVELS = 20
_CATEGORICAL_REMEDY = (
    "or declare the column categorical, with C(...) in a formula or astype('category')."
)


def to_pandas(data: Any) -> Any:
    """Convert a Polars, Arrow or xarray object to its pandas equivalent."""
    if not type(data).__module__.startswith(("polars", "pyarrow")):
        return data.to_pandas()
    if hasattr(data, "columns"):
        from ..io.tables import convert_to_pandas

        return convert_to_pandas(data)
    return data.to_pandas(integer_object_nulls=True)


def to_frame(data: Any) -> pd.DataFrame:
    """Convert a pandas, Polars or Arrow table, or a mapping of columns, to a DataFrame.

    A mapping whose values are all scalars becomes a single row.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        is_single_row = all(map(types.is_scalar, data.values()))
        try:
            return pd.DataFrame([dict(data)] if is_single_row else dict(data))
        except ValueError as error:
            raise InputError(f"The columns do not form a table: {error}.") from error
    if hasattr(data, "to_pandas"):
        frame = to_pandas(data)
        if isinstance(frame, pd.DataFrame):
            return frame
    raise InputError(
        f"Expected a table, not {type(data).__name__}. Pass a DataFrame, or use "
        "read_table(path)."
    )


def get_column(frame: pd.DataFrame, column_index: int) -> pd.Series:
    """Return the column at ``column_index``, even if column names are duplicated."""
    if frame.columns.is_unique:
        return frame[frame.columns[column_index]]
    return frame.iloc[:, column_index]


def get_time_unit(values: pd.Series | pd.Index) -> str | None:
    """Return the unit in which `to_floats` expresses a temporal column.

    The result is None unless ``values`` holds dates, periods, times or durations.
    """
    dtype = values.dtype
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return DATE_UNIT
    if dtype.kind == "m":
        return _DURATION_UNIT
    if values.dtype == object or isinstance(dtype, pd.ArrowDtype):
        return _TIME_UNITS.get(types.infer_dtype(values))
    return None


def _to_days(values: pd.Series, unit: str) -> Floats:
    """Convert a temporal column to days. ``unit`` comes from `get_time_unit`."""
    if unit == _TIME_OF_DAY_UNIT:
        values = values.astype(object).map(str, na_action="ignore")
    if unit == DATE_UNIT:
        if types.infer_dtype(values) == "period":
            # A period is represented by its first day.
            values = pd.Series(pd.PeriodIndex(values).to_timestamp())
        epoch = pd.Timestamp(0, tz="UTC").as_unit("s")
        durations = pd.to_datetime(values, utc=True) - epoch
    else:
        durations = pd.to_timedelta(values)
    return (durations / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def to_floats(values: pd.Series) -> Floats | None:
    """Convert a numeric or temporal column to float64, with NaN for missing values.

    The result is None for a column of any other type.
    """
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return np.asarray(values.to_numpy(), float)
    if isinstance(dtype, pd.CategoricalDtype):
        return None
    if dtype.kind == "c":
        raise InputError(
            f"Column {values.name!r} is complex. Use its real and imaginary parts as "
            "separate columns."
        )
    if unit := get_time_unit(values):
        return _to_days(values, unit)
    if types.is_numeric_dtype(dtype) or types.infer_dtype(values) in _NUMERIC_TYPES:
        return values.to_numpy(float, na_value=np.nan)
    return None


def _format_cells(values: pd.Series, mask: Mask) -> str:
    """List the first few values that ``mask`` selects, with their row labels."""
    return labels.format_cells(values, values.index, mask)


def require_floats(values: pd.Series, remedy: str) -> Floats:
    """Return `to_floats` of ``values``, or raise an InputError ending in ``remedy``."""
    floats = to_floats(values)
    if floats is not None:
        return floats
    is_present = values.notna().to_numpy()
    parsed = pd.to_numeric(values.astype(object), errors="coerce")
    is_text = parsed.isna().to_numpy() & is_present
    cells = _format_cells(values, is_text if is_text.any() else is_present)
    raise InputError(
        f"Column {values.name!r} must hold numbers but has text or categories: "
        f"{cells}. {remedy}"
    )


def find_missing(values: Floats, name: Hashable, index: pd.Index | None) -> Mask | None:
    """Return the mask of NaN values, or None if there are none.

    Raise an InputError, naming the column ``name`` and the rows by ``index``, if a
    value is infinite or the largest magnitude is outside the supported range.
    """
    # A NaN propagates through max and min, and so fails this fast check.
    if (
        not len(values)
        or MIN_MAGNITUDE <= max(values.max(), -values.min()) <= MAX_MAGNITUDE
    ):
        return None
    is_infinite = np.isinf(values)
    if is_infinite.any():
        raise InputError(
            f"Column {name!r} is infinite: "
            f"{labels.format_cells(values, index, is_infinite)}. "
            "Infinity is not a missing value; correct those rows or remove them."
        )
    magnitude = np.fmax.reduce(np.abs(values))
    if magnitude > MAX_MAGNITUDE or 0 < magnitude < MIN_MAGNITUDE:
        raise InputError(
            f"Column {name!r} has maximum magnitude {magnitude:g}, outside the "
            f"supported range {MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}. Change its units."
        )
    is_missing = np.isnan(values)
    return is_missing if is_missing.any() else None


def factorize_labels(
    values: Any, name: Hashable, *, sort: bool = False
) -> tuple[Indices, Any]:
    """Return the level code of each row (-1 if missing) and the distinct levels."""
    try:
        codes, levels = pd.factorize(values, sort=sort)
    except TypeError as error:
        raise InputError(
            f"Column {name!r} holds values that are neither numbers nor labels. "
            "Convert them to numbers or strings."
        ) from error
    is_float = levels.dtype.kind == "f"
    if is_float and (abs(np.asarray(levels, float)) > _MAX_EXACT_INTEGER).any():
        raise InputError(
            f"Column {name!r} holds floating-point labels above 2**53, where rounding "
            "may have merged distinct labels. Read the column as text or as integers."
        )
    return codes, levels


def to_categorical(values: pd.Series, *, is_declared: bool = False) -> pd.Categorical:
    """Convert a column to a Categorical with sorted levels.

    Unless the column ``is_declared`` categorical, raise an InputError for text
    that is probably numeric or inconsistently spelled.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Categorical(values)
    codes, levels = factorize_labels(values, values.name, sort=True)
    levels = pd.Index(np.asarray(levels, dtype=object), dtype=object)
    if not is_declared and len(levels):
        level_names = list(map(str, levels))
        _reject_numeric_text(values, codes, level_names)
        _reject_spelling_variants(values, codes, level_names)
    return pd.Categorical.from_codes(codes, levels, validate=False)


def _is_numeric_text(text: str, *, allow_unit: bool) -> bool:
    """Return whether ``text`` is a number, ignoring currency signs, % and parentheses.

    With ``allow_unit``, a suffix of up to four letters is ignored too.
    """
    if not re.search(r"\d", text):
        return False
    from ..io.numbers import is_number

    # "Sc" is the Unicode category of currency symbols.
    text = "".join("$" if unicodedata.category(char) == "Sc" else char for char in text)
    text = re.sub(r"[A-Z]{0,2}\$|[%()]", "", text)
    if allow_unit:
        text = re.sub(r"[^\W\d]{1,4}\s*$", "", text)
    return is_number(text)


def _reject_numeric_text(values: pd.Series, codes: Indices, levels: list[str]) -> None:
    """Raise an InputError if at least half of the values are numbers stored as text.

    A column of a few repeated integer codes is accepted.
    """
    allow_unit = len(levels) > _MAX_QUANTITY_LEVELS
    is_numeric_level = np.array(
        [_is_numeric_text(level, allow_unit=allow_unit) for level in levels]
    )
    is_present = codes >= 0
    is_text = is_present & ~is_numeric_level[codes]
    half_count = is_present.sum() / 2
    if is_text.sum() > half_count:
        return
    if is_text.any():
        raise InputError(
            f"Column {values.name!r} is mostly numbers but has "
            f"{_format_cells(values, is_text)}. Correct those cells, mark them as "
            f"missing (the na option of read_table), {_CATEGORICAL_REMEDY}"
        )
    has_few_levels = len(levels) <= min(_MAX_CODE_LEVELS, half_count)
    if not (has_few_levels and re.fullmatch(r"[-\d ]*", "".join(levels))):
        raise InputError(
            f"Column {values.name!r} holds numbers stored as text, such as "
            f"{levels[0]!r}. Remove any symbols and convert it to numbers, "
            f"{_CATEGORICAL_REMEDY}"
        )


def _reject_spelling_variants(
    values: pd.Series, codes: Indices, levels: list[str]
) -> None:
    """Raise an InputError if two levels are equal after normalization."""
    code_by_spelling: dict[str, int] = {}
    for code, level in enumerate(levels):
        spelling = labels.normalize_name(level).rstrip(".,;") or level
        first_code = code_by_spelling.setdefault(spelling, code)
        if first_code != code:
            is_example = np.isin(codes, [first_code, code]) & ~values.duplicated()
            raise InputError(
                f"Column {values.name!r} has levels that differ only in letter case, "
                "whitespace, trailing punctuation or Unicode form: "
                f"{_format_cells(values, is_example.to_numpy())}. Use one spelling, "
                f"{_CATEGORICAL_REMEDY}"
            )


def is_identifier_column(name: str, values: Floats | pd.Categorical) -> bool:
    """Return whether a column's name and values suggest that it identifies rows."""
    row_count = len(values)
    if row_count < _MIN_IDENTIFIER_ROWS:
        return False
    has_identifier_name = _IDENTIFIER_NAME_PATTERN.fullmatch(name)
    if isinstance(values, pd.Categorical):
        min_distinct_share = 0.25 if has_identifier_name else 0.9
        return len(values.categories) > min_distinct_share * row_count
    if (values[:64] % 1).any():  # Identifiers are integers.
        return False
    # A column such as "price_index" may be a measurement, so test its values.
    if has_identifier_name and not re.fullmatch(r"(?i).+index", name):
        return len(np.unique(values)) > 2
    if np.ptp(values) != row_count - 1 or _SEQUENCE_NAME_PATTERN.fullmatch(name):
        return False
    return len(np.unique(values)) == row_count


def encode_known_levels(series: pd.Series, levels: pd.Index) -> pd.Categorical:
    """Return ``series`` as categories with ``levels``, rejecting any other value."""
    codes = levels.get_indexer(pd.Index(series.astype(object)))
    is_unknown = (codes < 0) & series.notna().to_numpy()
    if is_unknown.any():
        raise InputError(
            f"Column {series.name!r} has a level absent from the training data: "
            f"{labels.format_cells(series, series.index, is_unknown)}. "
            f"Remove those rows or use one of {format_list(map(repr, levels))}."
        )
    return pd.Categorical.from_codes(codes, levels)
