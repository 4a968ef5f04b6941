"""Detection of rows of totals or averages, which would otherwise be read as data."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ..errors import InputError
from .layout import Record

_TOTAL_LABELS = ("total", "totals", "grand total", "subtotal")
_STATISTIC_LABELS = ("sum", "mean", "average", "sd", "std", "stdev", "median")


def _find_summary_labels(column: pd.Series) -> pd.Index:
    """Return the positions in ``column`` of labels such as "Total" or "Mean".

    "Total" is treated as a level if it repeats in more than a fifth of the rows. "Mean"
    is a level if it occurs before the last four rows, or there are at most six rows.
    """
    labels = column.str.lower().str.rstrip(":")
    row_count = len(column)
    total_rows = labels.index[labels.isin(_TOTAL_LABELS)]
    if 0 < len(total_rows) <= max(row_count // 5, 1):
        return total_rows
    statistic_rows = labels.index[labels.isin(_STATISTIC_LABELS)]
    if row_count <= 6 or statistic_rows.min() < row_count - 4:
        return pd.Index([])
    return statistic_rows


def _has_unlabelled_total(frame: pd.DataFrame) -> bool:
    """Return whether the last row has no label and is the sum of the other rows."""
    if len(frame) <= 3 or not pd.isna(frame.iat[-1, 0]):
        return False
    numbers = frame.loc[:, frame.iloc[-1].notna()].select_dtypes("number").astype(float)
    last_row = numbers.iloc[-1]
    column_sums = numbers.iloc[:-1].sum()
    return last_row.any() and np.allclose(column_sums, last_row, rtol=1e-6, atol=0)


def check_summary_rows(
    frame: pd.DataFrame, label_names: Collection[str], records: Iterable[Record]
) -> None:
    """Raise an `InputError` if ``frame`` has a row of totals or averages.

    ``label_names`` are the columns that were inferred to be text. ``records`` yields
    the source of each row, and is consumed only to report line numbers.
    """
    line_numbers = (record.line_number for record in records)
    for name in frame.columns[:2]:
        if name in label_names and len(rows := _find_summary_labels(frame[name])):
            summary_lines = np.fromiter(line_numbers, int)[rows].tolist()
            raise InputError(
                f"Column {name!r} has {frame[name][rows[0]]!r} on line "
                f"{summary_lines[0]}, which looks like a summary row. Exclude it with "
                f"the option skip, as in skip={summary_lines}. If it is data, list the "
                "column in the option text."
            )
    if _has_unlabelled_total(frame):
        raise InputError(
            "The last row equals the sum of the others, so it looks like a total. "
            f"Exclude it with the option skip, as in skip=[{max(line_numbers)}]."
        )
