"""Detection of the separator, comment lines and row names of delimited text."""

import re
from dataclasses import replace
from itertools import islice, takewhile

from .delimited import WHITESPACE_SEPARATOR, DelimitedText
from .layout import (
    MAX_SAMPLE_RECORDS,
    Record,
    find_last_nonblank_line,
    find_modal_cell_count,
)

# In order of preference. The comma is last because it is also a decimal mark. The tab
# is first so that, if no separator matches, each line remains a single cell.
_CANDIDATE_SEPARATORS = "\t;|,"


def _compute_consistency(records: list[Record]) -> float:
    """Return the share of ``records`` with the modal cell count; 0 for one column."""
    records = [record for record in records if not record.is_comment]
    modal_count = find_modal_cell_count(records)
    if modal_count <= 1:
        return 0.0
    return sum(record.cell_count == modal_count for record in records) / len(records)


def _detect_separator(text: DelimitedText) -> str:
    """Return the separator that splits the most lines into equally many cells."""
    lines = list(islice(filter(str.strip, text.iter_lines()), MAX_SAMPLE_RECORDS))
    characters = set("".join(lines))

    def split_lines(sep: str) -> list[Record]:
        return list(replace(text, sep=sep).iter_records(lines))

    scores = {
        sep: _compute_consistency(split_lines(sep)) if sep in characters else 0.0
        for sep in _CANDIDATE_SEPARATORS
    }
    best_sep = max(scores, key=scores.__getitem__)
    best_score = scores[best_sep]
    if best_score == 1 or (best_sep != "\t" and best_score > 0.5):
        return best_sep
    # Spaces also separate the words within a cell, so whitespace needs more evidence:
    # mostly numeric records, a higher score, and a header with a matching cell count.
    records = split_lines(WHITESPACE_SEPARATOR)
    cell_counts = [record.cell_count for record in records if not record.number_count]
    is_mostly_numeric = 2 * len(cell_counts) <= len(records)
    has_matching_header = not cell_counts or any(
        records[-1].cell_count - count in (0, 1) for count in cell_counts
    )
    has_higher_score = _compute_consistency(records) > max(best_score, 0.6)
    if is_mostly_numeric and has_higher_score and has_matching_header:
        return WHITESPACE_SEPARATOR
    return best_sep


def detect_dialect(text: DelimitedText, sep: str | None) -> DelimitedText:
    """Return ``text`` with its separator set and its leading "#" lines skipped.

    The separator is detected if ``sep`` is None. The last "#" line is kept if it is the
    header.
    """
    preamble = list(
        takewhile(
            lambda line: line.startswith("#") or not line.strip(), text.iter_lines()
        )
    )
    if preamble:
        preamble_lines = range(1, len(preamble) + 1)
        text = replace(text, skipped_lines={*text.skipped_lines, *preamble_lines})
    text = replace(text, sep=sep or _detect_separator(text))
    last_comment_line = find_last_nonblank_line(preamble)
    if not last_comment_line or not (sample := text.read_sample()):
        return text
    first = sample[0]
    if first.has_data and any(re.match(r"[-+.]?\d", cell) for cell in first.cells):
        text_with_header = replace(
            text,
            skipped_lines=set(text.skipped_lines) - {last_comment_line},
            commented_header_line=last_comment_line,
        )
        if text_with_header.read_sample()[0].cell_count == first.cell_count:
            return text_with_header
    return text


def _has_row_names(text: DelimitedText, sample: list[Record]) -> bool:
    """Return whether the first column has no header cell, as in R's write.table."""
    header, *rows = sample
    if any(row.cell_count != header.cell_count + 1 for row in rows):
        return False
    if header.cell_count == 1 and not rows[0].number_count:
        return False  # This is a title above two columns.
    has_unique_names = len({row.cells[0] for row in rows}) == len(rows)
    has_last_column = any(row.cells[-1] for row in rows)
    first_row_text = next(islice(text.iter_lines(), rows[0].line_number - 1, None))
    # In a comma-separated file, an extra cell is more often due to a decimal comma.
    is_unambiguous = text.sep != "," or first_row_text.startswith('"')
    return has_unique_names and has_last_column and is_unambiguous


def read_clean_sample(text: DelimitedText, *, detect_row_names: bool) -> list[Record]:
    """Return the leading records without comments, naming any column of row names."""
    sample = text.read_sample()
    modal_count = find_modal_cell_count(sample)
    sample[1:] = [
        record
        for record in sample[1:]
        if record.cell_count == modal_count or not record.is_comment
    ]
    if detect_row_names and len(sample) > 1 and _has_row_names(text, sample):
        sample[0].cells.insert(0, "row.names")
    return sample
