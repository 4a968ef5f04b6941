"""`read_table`, which reads delimited text, spreadsheets and Parquet files."""

import gzip
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from io import Reader
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import Buffer, ChunkedArray

from ..errors import InputError, format_list
from ..labels import require_column
from ..options import validate_choice, validate_integer
from . import conversion, delimited, dialect, layout, spreadsheets
from .arrow import is_all_true, is_any_true, mark_nonempty_cells, mark_nonempty_rows
from .conversion import DEFAULT_MISSING_TOKENS, ValueFormat
from .delimited import DelimitedText
from .files import PathLike
from .layout import MAX_SAMPLE_RECORDS, Record
from .summary_rows import check_summary_rows

_MAX_TEXT_BYTES = 2**30
_READ_CHUNK_BYTES = 2**22


class _ReadOptions(NamedTuple):
    """The options of `read_table` that apply to both text files and spreadsheets."""

    skip: int | Collection[int]
    names: Sequence[str] | None
    verbatim_names: Sequence[str]
    value_format: ValueFormat


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    encoding: str = "utf-8-sig",
    skip: int | Sequence[int] = 0,
    names: Sequence[str] | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    dayfirst: bool | None = None,
    na: Sequence[str] = (),
    text: Sequence[str] = (),
    sheet: str | None = None,
    quotes: bool | None = None,
) -> pd.DataFrame:
    """Read a CSV or TSV file (optionally gzipped), a spreadsheet or a Parquet file.

    The separator, the header and the formats of numbers and dates are detected.
    Ambiguous input raises an `InputError` that names the option to set.

    Parameters
    ----------
    path : str or Path
        The file to read. ``"-"`` reads text from standard input.
    sep : str, optional
        The field separator. By default a comma, semicolon, tab, vertical bar or run of
        spaces is detected.
    encoding : str
        The encoding of a text file.
    skip : int, or list or range of int
        The number of leading lines to skip, or the line numbers to skip, counted from
        1 or backwards from -1. Titles and comments are skipped automatically.
    names : list of str, optional
        Column names that replace the header, or supply a missing one.
    decimal, thousands : str, optional
        The decimal mark and the thousands separator.
    dayfirst : bool, optional
        True reads 01/02/2024 as 1 February, and False as 2 January.
    na : list of str
        Additional strings that denote a missing value.
    text : list of str
        Columns to read as text, without conversion.
    sheet : str, optional
        The name of the worksheet. Required if several sheets hold data.
    quotes : bool, optional
        False treats quotes as literal characters. True also accepts a quoted cell
        whose lines each look like a complete row, which is rejected by default.

    Examples
    --------
    >>> import pathlib, esl_stats as es
    >>> content = "Trial 7\\n\\ndose;y\\n1,5;10\\n2,25;12\\n"
    >>> _ = pathlib.Path("doses.csv").write_text(content)
    >>> es.read_table("doses.csv").to_dict("list")
    {'dose': [1.5, 2.25], 'y': [10, 12]}
    """
    validate_choice("decimal", decimal, (None, ".", ","))
    thousands_marks = [mark for mark in "., '" if mark != decimal]
    validate_choice("thousands", thousands, (None, *thousands_marks))
    validate_choice("dayfirst", dayfirst, (None, True, False))
    validate_choice("quotes", quotes, (None, True, False))
    if sep in ("\\t", "tab"):
        sep = "\t"
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise InputError(
            f"sep={sep!r} is not valid. Use one ASCII character other than a double "
            "quote or a line break, such as ';'."
        )
    missing_tokens = DEFAULT_MISSING_TOKENS + tuple(
        str(token).strip().lower() for token in _wrap_scalar(na)
    )
    value_format = ValueFormat(decimal, thousands, dayfirst, missing_tokens)
    options = _ReadOptions(skip, names, _wrap_scalar(text), value_format)
    source = Path(path).expanduser()
    try:
        if source.suffix.lower() in (".parquet", ".pq"):
            return _read_parquet(source)
        if source.suffix.lower() in spreadsheets.SUFFIXES:
            return _parse_sheet(spreadsheets.read_rows(source, sheet), options)
        content = _read_content(source)
        return _parse_text(DelimitedText(content, encoding, quotes), sep, options)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read '{path}': {reason}. Check the path and the file."
        ) from error
    except KeyError, IndexError:
        raise  # Unlike the LookupError below, these do not mean an unknown encoding.
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"'{source.name}' is not text in the encoding {encoding!r} ({error}). Set "
            "the option encoding, for example to cp1252 or utf-16."
        ) from error


def _wrap_scalar(value: Any) -> Sequence[Any]:
    """Wrap a single string or number in a list, and return a sequence unchanged."""
    return [value] if isinstance(value, str | int | float) else value


def _resolve_skipped_lines(
    skip: int | Collection[int], lines: Iterable[str]
) -> Collection[int]:
    """Convert ``skip`` to positive line numbers, reading ``lines`` only if needed."""
    if not isinstance(skip, Collection):
        return range(1, validate_integer("skip", skip, minimum=0) + 1)
    if not all(isinstance(number, Integral) and number for number in skip):
        raise InputError(
            f"skip={skip!r} is not valid. Use line numbers counted from 1, or "
            "backwards from -1 for the last line."
        )
    if min(skip, default=1) > 0:
        return set(skip)
    last_line = layout.find_last_nonblank_line(lines)
    return {number if number > 0 else last_line + 1 + number for number in skip}


def _read_stream(stream: Reader[bytes]) -> Buffer:
    """Read ``stream`` to its end, or until it exceeds the size limit for text."""
    chunks = iter(lambda: stream.read(_READ_CHUNK_BYTES), b"")
    max_chunk_count = _MAX_TEXT_BYTES // _READ_CHUNK_BYTES + 1
    return pa.py_buffer(b"".join(islice(chunks, max_chunk_count)))


def _read_content(source: Path) -> Buffer:
    """Return the decompressed bytes of ``source``, memory-mapped if possible."""
    if str(source) == "-":
        content = _read_stream(sys.stdin.buffer)
    elif source.suffix.lower() == ".gz":
        with gzip.open(source) as gzip_file:
            content = _read_stream(gzip_file)
    elif source.stat().st_size and source.is_file():
        with pa.memory_map(str(source)) as mapped_file:
            content = mapped_file.read_buffer()
    else:  # A pipe or an empty file cannot be memory-mapped.
        with source.open("rb") as file:
            content = _read_stream(file)
    if len(content) > _MAX_TEXT_BYTES:
        raise InputError(
            f"'{source.name}' exceeds {_MAX_TEXT_BYTES // 2**30} GiB, the limit for "
            "text files. Save it as Parquet."
        )
    return content


def convert_to_pandas(table: Any) -> pd.DataFrame:
    """Convert an Arrow or Polars table, keeping integers with nulls as integers."""
    frame = table.to_pandas(integer_object_nulls=True)
    for j, (_, values) in enumerate(frame.items()):
        if values.dtype == object and pd.api.types.infer_dtype(values) == "integer":
            frame.isetitem(j, pd.array(values.to_numpy()))
    return frame


def _read_parquet(source: Path) -> pd.DataFrame:
    """Read a Parquet file, converting a named index to columns."""
    from pyarrow import parquet

    source.stat()  # Reports a missing file as an OSError.
    try:
        frame = convert_to_pandas(parquet.read_table(source))
    except (pa.ArrowException, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"'{source.name}' cannot be read as Parquet: {reason}"
        ) from error
    if all(frame.index.names) and set(frame.index.names).isdisjoint(frame):
        return frame.reset_index()
    return frame


def _parse_sheet(rows: list[list[str]], options: _ReadOptions) -> pd.DataFrame:
    skipped_lines = _resolve_skipped_lines(options.skip, map("".join, rows))
    records = [
        Record(line_number, row)
        for line_number, row in enumerate(rows, start=1)
        if line_number not in skipped_lines and any(row)
    ]
    header, sample_rows = layout.find_header(
        records[:MAX_SAMPLE_RECORDS], options.names, options.value_format.missing_tokens
    )
    records = records[records.index(sample_rows[0]) :]  # The data rows.
    verbatim_indices = _find_column_indices(options.verbatim_names, header)
    cells = layout.to_columns(records, column_count=len(header))
    columns = spreadsheets.to_arrow_columns(cells, verbatim_indices)
    return _build_frame(
        header, columns, verbatim_indices, options.value_format, records
    )


def _parse_text(
    text: DelimitedText, sep: str | None, options: _ReadOptions
) -> pd.DataFrame:
    skipped_lines = _resolve_skipped_lines(options.skip, text.iter_lines())
    text = dialect.detect_dialect(replace(text, skipped_lines=skipped_lines), sep)
    value_format = replace(options.value_format, sep=text.sep)
    header, sample_rows = layout.find_header(
        dialect.read_clean_sample(text, detect_row_names=options.names is None),
        options.names,
        value_format.missing_tokens,
    )
    verbatim_indices = _find_column_indices(options.verbatim_names, header)
    columns = delimited.read_columns(
        text, sample_rows, len(header), value_format, verbatim_indices
    )
    data_lines = text.iter_lines(first_line=sample_rows[0].line_number)
    records = text.iter_records(data_lines, column_count=len(header))
    return _build_frame(header, columns, verbatim_indices, value_format, records)


def _clean_column_names(header: list[str]) -> list[str]:
    """Collapse the whitespace in each name, and generate names for empty ones."""
    return [" ".join(name.split()) or f"Unnamed: {j}" for j, name in enumerate(header)]


def _find_column_indices(names: Sequence[str], header: list[str]) -> set[int]:
    return {require_column(name, _clean_column_names(header)) for name in names}


def _build_frame(
    header: list[str],
    columns: list[ChunkedArray],
    verbatim_indices: set[int],
    value_format: ValueFormat,
    records: Iterable[Record],
) -> pd.DataFrame:
    """Drop empty rows and unnamed empty columns, then convert and validate the rest.

    ``records`` yields the source of each row, for the line numbers in error messages.
    """
    is_nonempty = mark_nonempty_rows(columns)
    if not is_all_true(is_nonempty):
        columns = [column.filter(is_nonempty) for column in columns]
    names = _clean_column_names(header)
    named_columns = [
        (name, column)
        for name, header_cell, column in zip(names, header, columns)
        if header_cell or is_any_true(mark_nonempty_cells(column))
    ]
    name_counts = Counter(name for name, _ in named_columns)
    if duplicates := [repr(name) for name in name_counts if name_counts[name] > 1]:
        raise InputError(
            f"The header has duplicates of {format_list(duplicates)}. Make the names "
            "unique, or set the option names."
        )
    verbatim_names = {names[j] for j in verbatim_indices}
    frame = conversion.convert_columns(
        dict(named_columns), value_format, verbatim_names
    )
    label_names = [
        name
        for name, dtype in frame.dtypes.items()
        if name not in verbatim_names and pd.api.types.is_string_dtype(dtype)
    ]
    check_summary_rows(frame, label_names, records)
    for name in label_names:
        conversion.warn_if_mostly_numeric(name, frame[name])
    return frame
