"""Type inference for columns of text: numbers, dates, booleans or labels."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import ChunkedArray

from ..errors import warn
from . import dates, numbers
from .arrow import (
    format_first_cell,
    has_only_matches,
    is_all_true,
    is_any_true,
    is_text,
    match_cells,
    replace_with_null,
)

DEFAULT_MISSING_TOKENS = (
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "nat",
    "<na>",
    "null",
    "#n/a",
    "#na",
    "missing",
    ".",
    "?",
    "\\n",
)
_DASHES = ("-", "--", "\u2013", "\u2014")
# Missing-value codes in a numeric or date column, but possible levels in a text column.
NUMERIC_MISSING_TOKENS = ("none", *_DASHES)
_MAX_DECIMAL_DETECTION_ROWS = 2000


@dataclass(frozen=True)
class ValueFormat:
    """The format of a file's values. The first three fields are inferred if None."""

    decimal: str | None
    thousands: str | None
    dayfirst: bool | None
    missing_tokens: tuple[str, ...]
    sep: str | None = None  # the field separator; None for a spreadsheet

    @property
    def is_plain(self) -> bool:
        """Whether a cell such as 1.234 or -999 can be parsed without further checks."""
        may_be_localized = self.decimal or self.thousands or self.sep == ";"
        return not may_be_localized and self.missing_tokens == DEFAULT_MISSING_TOKENS


def _detect_decimal_mark(
    columns: Iterable[ChunkedArray], value_format: ValueFormat
) -> str | None:
    """Return the decimal mark that the options or ``columns`` imply, or None."""
    if value_format.decimal:
        return value_format.decimal
    if value_format.thousands in numbers.OPPOSITE_MARKS:
        return numbers.OPPOSITE_MARKS[value_format.thousands]
    missing_tokens = value_format.missing_tokens + NUMERIC_MISSING_TOKENS
    marks = set()
    for cells in columns:
        sample = replace_with_null(cells[:_MAX_DECIMAL_DETECTION_ROWS], missing_tokens)
        masks = numbers.match_decimal_marks(numbers.strip_unit(sample))
        allows_point, allows_comma = map(is_all_true, masks.values())
        if allows_point != allows_comma:
            marks.add("." if allows_point else ",")
    if marks == {","} and value_format.sep == ",":
        return None  # In such a file, a quoted "1,2" is as likely a list as a number.
    return marks.pop() if len(marks) == 1 else None


def _parse_numbers_or_dates(
    name: str, cells: ChunkedArray, value_format: ValueFormat, decimal: str | None
) -> pd.Series | None:
    """Parse ``cells`` as numbers, dates or durations, or return None."""
    unitless = numbers.strip_unit(cells)
    if decimal is None and value_format.sep == ";":
        numbers.check_ambiguous_points(name, unitless)
    values = None if decimal == "," else numbers.parse_plain(unitless)
    if values is None:
        values = dates.parse_temporal(name, cells, value_format.dayfirst)
    if values is None:
        return numbers.parse_localized(name, unitless, decimal, value_format.sep)
    return values


def _mask_missing_codes(values: pd.Series, missing_tokens: Iterable[str]) -> pd.Series:
    """Mask numeric missing-value codes by value, so that -999 also matches -999.0."""
    missing_codes = [
        float(token)
        for token in missing_tokens
        if re.fullmatch(r"-?\d+(\.\d*)?", token)
    ]
    if missing_codes and values.dtype.kind in "if":
        return values.mask(values.isin(missing_codes))
    return values


def _convert_column(
    name: str, column: ChunkedArray, value_format: ValueFormat, decimal: str | None
) -> pd.Series:
    """Convert a string column to the first type that represents all of its cells."""
    labels = replace_with_null(column, value_format.missing_tokens)
    cells = replace_with_null(labels, NUMERIC_MISSING_TOKENS)
    if labels.null_count < cells.null_count == len(cells):
        return labels.to_pandas()  # The only levels are "none" and dashes.
    values = _parse_numbers_or_dates(name, cells, value_format, decimal)
    if values is not None:
        return _mask_missing_codes(values, value_format.missing_tokens)
    if has_only_matches(cells, "(?i)^(true|false)$"):
        booleans = match_cells(cells, "(?i)^true$").to_pandas()
        return booleans.astype("boolean") if cells.null_count else booleans
    # If "+" is a level, then a dash is the level "minus" and not a missing value.
    if not is_any_true(pc.equal(labels, "+")):
        labels = replace_with_null(labels, _DASHES)
    if is_all_true(pc.string_is_ascii(labels)):
        return labels.to_pandas()
    # The composed and decomposed forms of an accented letter must be the same level.
    return labels.to_pandas().str.normalize("NFC")


def convert_columns(
    columns: dict[str, ChunkedArray],
    value_format: ValueFormat,
    verbatim_names: Collection[str],
) -> pd.DataFrame:
    """Convert Arrow columns of trimmed strings or of numbers to a DataFrame.

    The type of each string column is inferred, unless it is in ``verbatim_names``.
    """
    inferred_columns = [
        column
        for name, column in columns.items()
        if is_text(column) and name not in verbatim_names
    ]
    decimal = _detect_decimal_mark(inferred_columns, value_format)
    converted = {}
    for name, column in columns.items():
        if not is_text(column):
            converted[name] = numbers.to_array(column)
        elif name in verbatim_names:
            converted[name] = replace_with_null(column, [""]).to_pandas()
        else:
            converted[name] = _convert_column(name, column, value_format, decimal)
    return pd.DataFrame(converted, copy=False)


def warn_if_mostly_numeric(name: str, labels: pd.Series) -> None:
    """Warn if at least half, but not all, of a text column's ``labels`` are numbers."""
    cells = pa.array(labels)
    is_numeric = match_cells(cells, numbers.NUMBER_PATTERN)
    if 0.5 <= (pc.mean(is_numeric).as_py() or 0) < 1:
        warn(
            f"Column {name!r} is mostly numbers but has "
            f"{format_first_cell(cells, pc.invert(is_numeric))}, so it is read as text."
        )
