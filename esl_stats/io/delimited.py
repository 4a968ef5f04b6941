"""Splitting of delimited text into records and columns.

Arrow's CSV reader is the fast path for regular data. The csv module reads all other
data, and provides the line numbers for error messages.
"""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import Buffer, ChunkedArray, DataType
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ..errors import InputError
from .arrow import (
    STRING_TYPE,
    is_all_true,
    is_any_true,
    is_text,
    mark_nonempty_rows,
    match_cells,
)
from .conversion import ValueFormat
from .layout import MAX_SAMPLE_RECORDS, Record, to_columns

WHITESPACE_SEPARATOR = " "  # Denotes any run of spaces and tabs.
_MAX_CELL_CHARACTERS = 2**30
_ARROW_NULL_TOKENS = ("", "NA")


@dataclass(frozen=True)
class DelimitedText:
    """The bytes of a delimited file, and the dialect with which to split them."""

    content: Buffer
    encoding: str
    # None honours quotes, but rejects a quoted cell that seems to span several rows.
    quotes: bool | None
    skipped_lines: Collection[int] = ()
    sep: str = ","
    # The line number of a header that starts with "# ", or 0.
    commented_header_line: int = 0

    def iter_lines(self, first_line: int = 1) -> Iterator[str]:
        """Yield every line, blanking skipped ones and those before ``first_line``."""
        stream = pa.BufferReader(self.content)
        lines = io.TextIOWrapper(stream, self.encoding, newline="")
        for line_number, line in enumerate(lines, start=1):
            if "\0" in line:
                raise UnicodeError(f"line {line_number} has NUL characters")
            if line_number == self.commented_header_line:
                line = line.removeprefix("# ")
            is_skipped = line_number < first_line or line_number in self.skipped_lines
            yield "\n" if is_skipped else line

    def iter_records(
        self, lines: Iterable[str], column_count: int = 0
    ) -> Iterator[Record]:
        """Split ``lines`` and yield the non-empty records.

        If ``column_count`` is given, also validate multi-line records, and omit the
        lines that start with "#" and have a different number of cells.
        """
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
        record_lines: list[str] = []

        def preprocess_lines() -> Iterator[str]:
            for line in lines:
                if self.sep == WHITESPACE_SEPARATOR:
                    line = line.replace("\t", " ").strip() + "\n"
                if (
                    column_count
                    and not record_lines
                    and line.startswith("#")
                    and self._count_cells(line) != column_count
                ):
                    line = "\n"
                record_lines.append(line)
                yield line

        reader = csv.reader(
            preprocess_lines(),
            delimiter=self.sep,
            skipinitialspace=True,
            quoting=csv.QUOTE_NONE if self.quotes is False else csv.QUOTE_MINIMAL,
        )
        for raw_cells in reader:
            first_line = reader.line_num - len(record_lines) + 1
            if column_count and len(record_lines) > 1:
                self._check_multiline_record(record_lines, first_line, column_count)
            record_lines.clear()
            cells = list(map(str.strip, raw_cells))
            if any(cells):
                yield Record(first_line, cells)

    def read_sample(self) -> list[Record]:
        """Return the leading records, from which the layout is detected."""
        return list(islice(self.iter_records(self.iter_lines()), MAX_SAMPLE_RECORDS))

    def _count_cells(self, line: str) -> int:
        return len(next(csv.reader([line], delimiter=self.sep, skipinitialspace=True)))

    def _check_multiline_record(
        self, lines: list[str], first_line: int, column_count: int
    ) -> None:
        """Reject a record that seems to span ``lines`` because of a literal quote."""
        remedy = "If quotes are literal characters, set the option quotes to False."
        if "".join(lines).count('"') % 2:
            raise InputError(
                f"Line {first_line} opens a quote that is never closed. {remedy}"
            )
        are_complete_rows = all(
            line.count(self.sep) >= column_count - 1 for line in lines if line.strip()
        )
        if are_complete_rows and column_count > 1 and self.quotes is None:
            raise InputError(
                f"A quote joins lines {first_line} to {first_line + len(lines) - 1} "
                f"into one row, but each looks like a complete row. {remedy} If the "
                "quoted text is one cell, set it to True."
            )


def _infer_arrow_type(cells: Iterable[str]) -> DataType:
    """Return int64 or float64 if all non-missing ``cells`` match it, else string."""
    lines = "\n".join(cell for cell in cells if cell not in _ARROW_NULL_TOKENS) + "\n"
    if re.fullmatch(r"(?:-?\d{1,18}\n)+", lines):
        return pa.int64()
    if "." in lines and re.fullmatch(r"(?:-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?\n)+", lines):
        return pa.float64()
    return STRING_TYPE


def _read_with_arrow(
    text: DelimitedText, first_line: int, types: list[DataType]
) -> list[ChunkedArray] | None:
    """Read the columns as ``types``, or return None if they need the csv module."""
    column_types = {str(j): column_type for j, column_type in enumerate(types)}
    try:
        columns = read_csv(
            pa.BufferReader(text.content),
            ReadOptions(
                skip_rows=first_line - 1,
                column_names=list(column_types),
                encoding="utf8" if text.encoding == "utf-8-sig" else text.encoding,
            ),
            ParseOptions(
                delimiter=text.sep, quote_char=False if text.quotes is False else '"'
            ),
            ConvertOptions(column_types=column_types, null_values=_ARROW_NULL_TOKENS),
        ).columns
    except pa.ArrowInvalid:
        return None
    has_numeric_columns = not all(map(is_text, columns))
    irregular_pattern = r'[\r\n\x00]|^ +"'
    if has_numeric_columns:
        # If any number has a comma, the points in the numeric columns are ambiguous.
        irregular_pattern += r"|^\D{0,4}[\d. ]*\d,\d[\d., ]*\D{0,4}$"
    for j, column in enumerate(columns):
        if is_text(column):
            if is_any_true(match_cells(column, irregular_pattern)):
                return None
            columns[j] = pc.utf8_trim_whitespace(column)
    # In numeric columns, a row of NA (kept) looks the same as an empty row (dropped).
    if has_numeric_columns and not is_all_true(mark_nonempty_rows(columns)):
        return None
    return columns


def read_columns(
    text: DelimitedText,
    sample_rows: list[Record],
    column_count: int,
    value_format: ValueFormat,
    verbatim_indices: Collection[int],
) -> list[ChunkedArray]:
    """Read ``column_count`` columns, starting at the first of ``sample_rows``.

    A column holds trimmed strings, or numbers if its cells are unambiguously numeric
    and its index is not in ``verbatim_indices``.
    """
    first_line = sample_rows[0].line_number
    if (
        all(row.cell_count == column_count for row in sample_rows)
        and text.sep != WHITESPACE_SEPARATOR
        and max(text.skipped_lines, default=0) < first_line
    ):
        if value_format.is_plain:
            types = [
                STRING_TYPE if j in verbatim_indices else _infer_arrow_type(cells)
                for j, cells in enumerate(to_columns(sample_rows, column_count))
            ]
            if columns := _read_with_arrow(text, first_line, types):
                return columns
        if columns := _read_with_arrow(text, first_line, [STRING_TYPE] * column_count):
            return columns
    records = text.iter_records(text.iter_lines(first_line), column_count)
    return [
        pa.chunked_array([cells], STRING_TYPE)
        for cells in to_columns(records, column_count)
    ]
