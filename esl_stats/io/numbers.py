"""Parsing of Arrow string columns as numbers, in the formats of any locale."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from pyarrow import ChunkedArray

from ..errors import InputError
from .arrow import (
    format_first_cell,
    has_match_in_sample,
    has_only_matches,
    is_all_true,
    is_any_true,
    match_cells,
)

# Of the point and the comma, one is the decimal mark and the other separates thousands.
OPPOSITE_MARKS = {".": ",", ",": "."}
_NO_BREAK_SPACES = "\u00a0\u202f"
_GROUP_SEPARATORS = f" '\u2019{_NO_BREAK_SPACES}"
_UNICODE_MINUS = "\u2212"
_SIGN = f"[-+{_UNICODE_MINUS}]?"
# This pattern is valid in both Python's re and Arrow's RE2.
_NUMBER = rf"{_SIGN}[\d.,{_GROUP_SEPARATORS}]*\d[.,]?(?:[eE][-+]?\d+)?"
NUMBER_PATTERN = f"^{_NUMBER}$"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3} |Rs\.? ?|kr\.? ?"
# A single letter directly after a number is more often part of an identifier than a
# unit, so only the letters in the last alternative count as units.
_UNIT = r" ?\p{Sc}| ?°[CF]?| [\pL/]{1,8}[23²³.]?|[a-zµμ][\pL/]{1,5}|[gmshl円元원]"
_QUANTITY_PATTERN = (
    rf"^(?P<sign>{_SIGN})(?P<currency>{_CURRENCY})?[{_GROUP_SEPARATORS}]?"
    rf"(?P<number>{_NUMBER})(?P<unit>{_UNIT})?$"
)
_MAX_EXACT_FLOAT_INTEGER = 2**53


def is_number(text: str) -> bool:
    """Return whether ``text`` is a number in the format of some locale."""
    return bool(re.match(NUMBER_PATTERN, text.strip()))


def strip_unit(cells: ChunkedArray) -> ChunkedArray:
    """Remove the currency symbol or unit if all ``cells`` have the same one."""
    if not has_match_in_sample(cells, _QUANTITY_PATTERN):
        return cells
    if has_only_matches(cells, NUMBER_PATTERN):
        return cells
    # Accounting notation puts negative amounts in parentheses.
    quantities = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
    quantities = pc.replace_substring_regex(quantities, f"[{_NO_BREAK_SPACES}]", " ")
    groups = pc.extract_regex(quantities, _QUANTITY_PATTERN)
    if groups.null_count > cells.null_count:
        return cells
    sign, currency, number, unit = groups.flatten()
    symbols = pc.utf8_trim_whitespace(pc.binary_join_element_wise(currency, unit, ""))
    if len(symbols.drop_null().unique()) > 1:
        return cells
    return pc.binary_join_element_wise(sign, pc.utf8_trim_whitespace(number), "")


def to_array(column: ChunkedArray) -> ArrayLike:
    """Convert a numeric Arrow column to a writable array.

    Integers with nulls become floats, or nullable integers if floats would round them.
    """
    if pa.types.is_integer(column.type) and column.null_count:
        max_magnitude = pc.max(pc.abs(column)).as_py() or 0
        if max_magnitude > _MAX_EXACT_FLOAT_INTEGER:
            return column.to_pandas(types_mapper=lambda _: pd.Int64Dtype()).array
    return np.concatenate(
        [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
    )


def parse_plain(cells: ChunkedArray) -> pd.Series | None:
    """Parse numbers that have a decimal point and no grouping, or return None.

    Unsigned integers that exceed int64 are identifiers, and are returned as text.
    """
    try:
        sample = cells[:64].cast("float64").to_numpy()  # Fails fast on a text column.
        values = cells.cast("float64")
    except pa.ArrowInvalid:
        return None
    has_fractions = (sample > np.floor(sample)).any()
    if not has_fractions and cells.null_count < len(cells):
        if has_only_matches(cells, r"^-?[1-8]?\d{1,18}$"):
            values = cells.cast("int64")
        elif has_only_matches(cells, r"^\d+$"):
            return cells.to_pandas()
    return pd.Series(to_array(values), copy=False)


def match_decimal_marks(cells: ChunkedArray) -> dict[str, ChunkedArray]:
    """Map each decimal mark, "." and ",", to the mask of the cells valid with it."""
    masks = {}
    for decimal, thousands in OPPOSITE_MARKS.items():
        integer = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GROUP_SEPARATORS}]\d{{3}})+|\d*"
        pattern = rf"^{_SIGN}(?:{integer})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$"
        masks[decimal] = match_cells(cells, pattern)
    return masks


def parse_localized(
    name: str, cells: ChunkedArray, decimal: str | None, sep: str | None
) -> pd.Series | None:
    """Parse numbers that have a decimal comma or thousands separators, or return None.

    ``name`` is the column name and ``sep`` is the file's field separator.
    ``decimal`` is the file's decimal mark, or None if it is undetermined.
    """
    if not has_only_matches(cells, NUMBER_PATTERN):
        return None
    masks = match_decimal_marks(cells)
    valid_marks = [mark for mark, mask in masks.items() if is_all_true(mask)]
    if not valid_marks and pc.mean(pc.or_(*masks.values())).as_py() < 0.5:
        return None  # Probably telephone numbers or version numbers.
    # A column can be unambiguous even if the columns of the file disagree.
    if decimal is None and valid_marks == [","] and sep != ",":
        decimal = ","
    has_comma = match_cells(cells, ",")
    if decimal is None and valid_marks != ["."] and is_any_true(has_comma):
        raise InputError(
            f"Column {name!r} has {format_first_cell(cells, has_comma)}, where the "
            "comma may be a decimal comma or a thousands separator. Set the option "
            "decimal to ',' or the option thousands to ','."
        )
    decimal = decimal or "."
    if decimal not in valid_marks:
        invalid_cell = format_first_cell(cells, pc.invert(masks[decimal]))
        raise InputError(
            f"Column {name!r} has {invalid_cell}, which is not a number with the "
            f"decimal mark {decimal!r}. Correct it, or set the option decimal."
        )
    redundant_characters = f"[{OPPOSITE_MARKS[decimal]}{_GROUP_SEPARATORS}+]"
    cells = pc.replace_substring_regex(cells, redundant_characters, "")
    cells = pc.replace_substring(cells, ",", ".")
    return parse_plain(pc.replace_substring(cells, _UNICODE_MINUS, "-"))


def check_ambiguous_points(name: str, cells: ChunkedArray) -> None:
    """Reject a column such as 987 and 1.234, whose points may separate thousands."""
    is_grouped = match_cells(cells, r"^-?[1-9]\d{0,2}\.\d{3}$")
    is_small_integer = match_cells(cells, r"^-?\d{1,3}$")
    # Among integers, a decimal fraction would rarely keep a trailing zero or be
    # much smaller than the others.
    suggests_grouping = match_cells(cells, r"^-?\d{3}$|\.\d\d0$")
    if is_all_true(pc.or_(is_grouped, is_small_integer)) and all(
        map(is_any_true, (is_grouped, is_small_integer, suggests_grouping))
    ):
        raise InputError(
            f"Column {name!r} has {format_first_cell(cells, is_grouped)}, where the "
            "point may be a thousands separator. Set the option thousands to '.' or "
            "the option decimal to '.'."
        )
