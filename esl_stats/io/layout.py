"""Detection of the header and the data rows among the records of a file."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import mode
from typing import NamedTuple

from ..errors import InputError, format_count, format_list
from .conversion import NUMERIC_MISSING_TOKENS
from .numbers import is_number

MAX_SAMPLE_RECORDS = 60  # The layout is detected from this many leading records.
_MAX_COLUMNS = 20_000
_INFINITY_TOKENS = ("inf", "-inf", "infinity", "-infinity")


class Record(NamedTuple):
    """One row of a file, split into trimmed cells."""

    line_number: int  # The line on which the record starts, counted from 1.
    cells: list[str]

    @property
    def cell_count(self) -> int:
        return len(self.cells)

    @property
    def nonempty_count(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def number_count(self) -> int:
        return sum(map(is_number, self.cells))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    @property
    def has_data(self) -> bool:
        """Whether any cell is a number other than a year; headers rarely have one."""
        return any(
            is_number(cell) and not re.fullmatch(r"(19|20)\d\d", cell)
            for cell in self.cells
        )


def find_modal_cell_count(records: Iterable[Record]) -> int:
    """Return the most common number of cells, or 0 if there are no ``records``."""
    return mode([record.cell_count for record in records] or [0])


def find_last_nonblank_line(lines: Iterable[str]) -> int:
    """Return the number of the last non-blank line, counted from 1, or 0 if none."""
    return max(
        (number for number, line in enumerate(lines, start=1) if line.strip()),
        default=0,
    )


def _is_title(sample: list[Record], index: int) -> bool:
    """Return whether ``sample[index]`` is a title or metadata above the header."""
    record = sample[index]
    max_count = max(other.nonempty_count for other in sample)
    if record.nonempty_count == 1 and max_count > 1:
        next_record = sample[index + 1]
        return (
            record.cell_count < find_modal_cell_count(sample)
            or max_count > 2
            or (next_record.nonempty_count > 1 and not next_record.number_count)
        )
    # A sparse record is metadata if the next dense record could be the header.
    dense_records = (
        other for other in sample[index:] if 2 * other.nonempty_count > max_count
    )
    is_sparse = 2 * record.nonempty_count <= max_count
    return is_sparse and not next(dense_records, record).has_data


def _is_data_row(record: Record, *, follows_title: bool) -> bool:
    """Return whether ``record`` has too many numbers to be a header."""
    if 2 * record.number_count < record.nonempty_count:
        return False
    return record.has_data or (follows_title and record.number_count == 1)


def find_header(
    sample: list[Record], names: Sequence[str] | None, missing_tokens: Collection[str]
) -> tuple[list[str], list[Record]]:
    """Return the column names, and the records of ``sample`` that are data rows.

    ``names``, if given, replaces the header or supplies a missing one.
    """
    if len(sample) < 2 and not (names and sample and sample[0].has_data):
        raise InputError(
            "The file is empty or has only a header. It needs a header and at least "
            "one row."
        )
    start = 0
    while start < len(sample) - 1 and _is_title(sample, start):
        start += 1
    first, *data_rows = sample[start:]
    if first.cell_count > _MAX_COLUMNS:
        raise InputError(
            f"The table has {first.cell_count:,} columns; the limit is "
            f"{_MAX_COLUMNS:,}. Store one observation per row."
        )
    is_data = _is_data_row(first, follows_title=start > 0)
    if is_data and names is None:
        raise InputError(
            f"Line {first.line_number} holds numbers, so the file seems to have no "
            "header. Set the option names. If that line is a header, also skip line "
            f"{first.line_number}."
        )
    if is_data or (names is not None and first.has_data):
        data_rows.insert(0, first)
    if not data_rows:
        raise InputError(
            "No header followed by data rows was found. Set the option sep or skip."
        )
    header = list(first.cells)
    while not header[-1] and len(header) > data_rows[0].cell_count:
        header.pop()
    if names is not None and len(names) != len(header):
        raise InputError(
            f"The option names has {format_count(len(names), 'name')} for "
            f"{format_count(len(header), 'column')}. Pass one name per column."
        )
    _check_first_row(data_rows, missing_tokens)
    return list(names or header), data_rows


def _check_first_row(data_rows: list[Record], missing_tokens: Collection[str]) -> None:
    """Reject a row of units, or a second header, above numeric columns."""
    first, *others = data_rows

    def is_numeric_column(j: int) -> bool:
        number_count = sum(
            j < row.cell_count and is_number(row.cells[j]) for row in others
        )
        return 2 * number_count > len(others) > 1

    valid_tokens = {*missing_tokens, *NUMERIC_MISSING_TOKENS, *_INFINITY_TOKENS}
    text_cells = [
        cell
        for j, cell in enumerate(first.cells)
        if not is_number(cell)
        and cell.lower() not in valid_tokens
        and is_numeric_column(j)
    ]
    if len(text_cells) < 2:
        return
    line_number = first.line_number
    finding = (
        f"Line {line_number} holds {format_list(text_cells, format_item=repr)} above "
        "numeric columns"
    )
    if first.number_count:
        raise InputError(
            f"{finding}. If they denote missing values, list them in the option na, as "
            f"in na={sorted(set(text_cells))}; otherwise correct them."
        )
    raise InputError(
        f"{finding}, so it looks like a row of units, or the header under a title. "
        f"Exclude such lines with the option skip, as in skip=[{line_number}] or "
        f"--skip {line_number}. If they denote missing values, use the option na."
    )


def to_columns(
    records: Iterable[Record], column_count: int
) -> Iterator[tuple[str, ...]]:
    """Transpose ``records`` to ``column_count`` columns; drop surplus empty cells."""
    rows = []
    for line_number, cells in records:
        if len(cells) < column_count or any(cells[column_count:]):
            raise InputError(
                f"Line {line_number} has {format_count(len(cells), 'cell')} but the "
                f"header has {column_count}. If it is a note, exclude it with the "
                f"option skip, as in skip=[{line_number}]. If it is data, check for a "
                "missing cell, an unmatched quote, or a separator within an unquoted "
                "value."
            )
        rows.append(cells[:column_count])
    return zip(*rows)
