"""Detection of the columns that may give each row's time."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._numerics import Floats
from . import columns

_TIME_COLUMN_PATTERN = re.compile(
    r"(?i)t|year|yr|date|time|timestamp|period|quarter|month|week|day"
)


class TimeIndex(NamedTuple):
    """The time of each row, as numbers."""

    name: str
    values: Floats
    has_dates: bool  # False for numbers and durations

    @property
    def is_calendar(self) -> bool:
        """Whether the column holds dates or is named "year"."""
        return self.has_dates or self.name.lower() == "year"

    @property
    def is_ascending(self) -> bool:
        return not (np.diff(self.values) < 0).any()

    @property
    def is_monotonic(self) -> bool:
        return self.is_ascending or not (np.diff(self.values) > 0).any()

    @property
    def is_unique(self) -> bool:
        return len(np.unique(self.values)) == len(self.values)


def find_time_indexes(frame: pd.DataFrame) -> list[TimeIndex]:
    """Return the index levels and columns that hold dates or are named like a time.

    Date columns come first. Constant and incomplete columns are omitted.
    """
    candidates = [(str(name), column) for name, column in frame.items()]
    for level in range(frame.index.nlevels):
        index = frame.index.get_level_values(level)
        candidates.insert(0, (str(index.name or "the index"), pd.Series(index)))
    time_indexes = []
    for name, column in candidates:
        has_dates = columns.get_time_unit(column) == columns.DATE_UNIT
        if has_dates or _TIME_COLUMN_PATTERN.fullmatch(name):
            values = columns.to_floats(column)
            if values is not None and np.isfinite(values).all() and np.ptp(values) > 0:
                time_indexes.append(TimeIndex(name, values, has_dates))
    return sorted(time_indexes, key=lambda time: not time.has_dates)
