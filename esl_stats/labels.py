"""Column lookup by name, and formatting of row and cell labels for messages."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import partial
from keyword import iskeyword

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._numerics import Mask
from .errors import InputError, format_list

_MAX_LISTED_ROWS = 5


def format_row_label(index: pd.Index | None, position: int) -> str:
    """Identify the row at ``position`` by its ``index`` label, or its row number."""
    if index is None or index.equals(pd.RangeIndex(len(index))):
        return f"row {position + 1} (index {position})"
    return f"{index.name if isinstance(index.name, str) else 'index'} {index[position]}"


def format_row_labels(index: pd.Index | None, positions: Iterable[int]) -> str:
    """List the labels of the first few rows at ``positions``, and count the others."""
    return format_list(positions, _MAX_LISTED_ROWS, partial(format_row_label, index))


def format_cells(values: ArrayLike, index: pd.Index | None, mask: Mask) -> str:
    """List the first few ``values`` that ``mask`` selects, each with its row label."""
    cells = np.asarray(values, dtype=object)

    def format_cell(position: int) -> str:
        return f"{cells[position]!r:.80} at {format_row_label(index, position)}"

    return format_list(np.flatnonzero(mask), _MAX_LISTED_ROWS, format_cell)


def normalize_name(name: object) -> str:
    """Normalize the case, whitespace and Unicode form of ``name`` for comparison."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def quote_name(name: str) -> str:
    """Quote a column name, if necessary, so that a formula never runs it as code."""
    if name.isidentifier() and not iskeyword(name):
        return name
    return f"Q({name!r})" if "`" in name or "\\" in name else f"`{name}`"


def find_column(name: str, columns: Sequence[object]) -> int | None:
    """Return the position of ``name`` in ``columns``, or None if it is absent.

    An exact match takes precedence over a match of the normalized names.
    """
    for to_key in (str, normalize_name):
        key = to_key(name)
        positions = [j for j, column in enumerate(columns) if to_key(column) == key]
        if len(positions) > 1:
            raise InputError(
                f"{len(positions)} columns match the name {name!r}. "
                "Give each column a unique name."
            )
        if positions:
            return positions[0]
    return None


def require_column(name: str, columns: Sequence[object], hint: str = "") -> int:
    """Return the position of ``name`` in ``columns``, as `find_column` does.

    If it is absent, raise an `InputError` whose message ends with ``hint``.
    """
    position = find_column(name, columns)
    if position is None:
        names = list(map(str, columns))
        similar_names = get_close_matches(str(name), names, n=1)
        suggestion = f" Did you mean {similar_names[0]!r}?" if similar_names else ""
        raise InputError(
            f"There is no column {name!r}.{suggestion} The columns are "
            f"{format_list(names, max_items=12, format_item=repr)}.{hint}"
        )
    return position
