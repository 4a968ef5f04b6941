"""Predicates and masks on Arrow columns. Reductions ignore nulls."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import ChunkedArray

from ..labels import format_row_label

STRING_TYPE = pa.string()


def is_text(column: ChunkedArray) -> bool:
    return column.type == STRING_TYPE


def is_all_true(mask: ChunkedArray) -> bool:
    return pc.all(mask, min_count=0).as_py()


def is_any_true(mask: ChunkedArray) -> bool:
    return pc.any(mask, min_count=0).as_py()


def match_cells(cells: ChunkedArray, pattern: str) -> ChunkedArray:
    """Return the mask of the ``cells`` that contain a match of the RE2 ``pattern``."""
    return pc.match_substring_regex(cells, pattern)


def has_only_matches(cells: ChunkedArray, pattern: str) -> bool:
    """Return whether every non-null cell contains a match of ``pattern``."""
    return is_all_true(match_cells(cells, pattern))


def has_match_in_sample(cells: ChunkedArray, pattern: str) -> bool:
    """Return whether any of the first 64 non-null cells matches ``pattern``."""
    return is_any_true(match_cells(cells.drop_null()[:64], pattern))


def mark_nonempty_cells(column: ChunkedArray) -> ChunkedArray:
    """Return the mask of the cells that are neither empty strings nor null numbers."""
    if is_text(column):
        return pc.binary_length(column).cast("bool")
    return column.is_valid()


def mark_nonempty_rows(columns: Sequence[ChunkedArray]) -> ChunkedArray:
    """Return the mask of the rows that have at least one non-empty cell."""
    masks = []
    for mask in map(mark_nonempty_cells, columns):
        if is_all_true(mask):
            return mask
        masks.append(mask)
    return reduce(pc.or_, masks)


def format_first_cell(cells: ChunkedArray, mask: ChunkedArray) -> str:
    """Format the value and row label of the first cell that ``mask`` selects."""
    position = pc.index(mask, True).as_py()
    return f"{cells[position].as_py()!r:.80} at {format_row_label(None, position)}"


def replace_with_null(cells: ChunkedArray, tokens: Sequence[str]) -> ChunkedArray:
    """Replace the cells whose lower-case form is in ``tokens`` with null."""
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(tokens)), None, cells)
