"""Reading of a worksheet as rows of text, which are then parsed like delimited text."""

from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from pyarrow import ChunkedArray

from ..errors import InputError, format_list
from ..options import validate_choice
from .arrow import STRING_TYPE
from .numbers import is_number

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class _NumericCell(str):
    """The text of a numeric cell, to which no decimal or thousands option applies."""


def _format_cell(cell: object) -> str:
    if type(cell) is float:
        return _NumericCell(repr(cell).removesuffix(".0"))
    # An error cell has its code, such as #REF!, in the attribute value.
    return str(getattr(cell, "value", cell)).strip()


def _to_locale_independent(cell: str) -> str:
    """Rewrite a `_NumericCell` without a decimal point: 1.125 becomes 1125e-3."""
    if not isinstance(cell, _NumericCell) or "." not in cell:
        return cell
    is_negative, digits, exponent = Decimal(cell).as_tuple()
    return f"{'-' if is_negative else ''}{''.join(map(str, digits))}e{exponent}"


def _fill_merged_cells(
    rows: list[list[str]], merged_ranges: Iterable[Sequence[tuple[int, int]]]
) -> None:
    """Copy each merged range's value to all its cells, except in a title row."""
    for (top, left), (bottom, right) in merged_ranges:
        for row in rows[top : bottom + 1]:
            if any(row[:left]) or any(row[right + 1 :]):
                for j in range(left, min(right + 1, len(row))):
                    row[j] = rows[top][left]


def read_rows(source: Path, sheet_name: str | None) -> list[list[str]]:
    """Read the sheet ``sheet_name``, or the only non-empty sheet if that is None."""
    from python_calamine import CalamineError, CalamineWorkbook

    source.stat()  # Reports a missing file as an OSError.
    supports_merging = source.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(source) as workbook:
            validate_choice("sheet", sheet_name, (None, *workbook.sheet_names))
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=supports_merging)
                for name in ([sheet_name] if sheet_name else workbook.sheet_names)
            ]
    except CalamineError as error:
        raise InputError(
            f"'{source.name}' cannot be read as a spreadsheet: {error}"
        ) from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        raise InputError(
            f"The sheets {format_list(repr(sheet.name) for sheet in sheets)} all hold "
            "data. Choose one with the option sheet."
        )
    if not sheets:
        return []
    values = sheets[0].to_python(skip_empty_area=False, preserve_errors=True)
    rows = [list(map(_format_cell, row)) for row in values]
    if supports_merging:
        _fill_merged_cells(rows, sheets[0].merged_cell_ranges or ())
    return rows


def to_arrow_columns(
    columns: Iterable[Sequence[str]], verbatim_indices: Collection[int]
) -> list[ChunkedArray]:
    """Convert ``columns`` to Arrow strings.

    In a mostly numeric column whose index is not in ``verbatim_indices``, the numeric
    cells are rewritten so that they have the same value with either decimal mark.
    """
    arrow_columns = []
    for j, cells in enumerate(columns):
        if (
            j not in verbatim_indices
            and _NumericCell in map(type, cells)
            and 2 * sum(map(is_number, cells)) >= sum(map(bool, cells))
        ):
            cells = list(map(_to_locale_independent, cells))
        arrow_columns.append(pa.chunked_array([cells], STRING_TYPE))
    return arrow_columns
