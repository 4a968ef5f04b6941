"""Parsing of Arrow string columns as dates, periods or durations."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pyarrow import ChunkedArray

from ..errors import InputError
from ..labels import format_cells, format_row_label
from .arrow import has_match_in_sample, has_only_matches, match_cells

_TIME = r"(?:[ T]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[AaPp][Mm]|Z|[-+]\d\d:?\d\d)?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_UNAMBIGUOUS_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/ ]{_MONTH}[-/, ]+\d\d(?:\d\d)?"
    rf"|{_MONTH} \d\d?,? \d{{4}}"
)
# The two groups are the day and the month, in either order.
_AMBIGUOUS_DATE = r"(\d\d?)[-/.](\d\d?)[-/.]\d\d(?:\d\d)?"
_YEAR = r"(?:1[6-9]|20)\d\d"
_QUARTER = rf"{_YEAR}[- ]?[Qq][1-4]|[Qq][1-4][- ]{_YEAR}"
_YEAR_MONTH = rf"{_YEAR}[-M](?:0[1-9]|1[0-2])|{_MONTH}[- ]{_YEAR}"
_DURATION_PATTERN = r"^(?:-?\d+ days?,? \+?)?\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?$"

_to_datetime = partial(pd.to_datetime, format="mixed", errors="coerce", utc=True)


def parse_temporal(
    name: str, cells: ChunkedArray, dayfirst: bool | None
) -> pd.Series | None:
    """Parse the column ``name`` as dates or durations, or return None.

    A month or a quarter is converted to its first day.
    """
    if not has_match_in_sample(cells, r"\d"):
        return None
    if has_only_matches(cells, _DURATION_PATTERN):
        return _parse_durations(cells.to_pandas())
    if has_only_matches(cells, f"^(?:{_QUARTER}|{_YEAR_MONTH})$"):
        return _parse_periods(cells.to_pandas())
    is_date = match_cells(cells, f"^(?:{_UNAMBIGUOUS_DATE}|{_AMBIGUOUS_DATE}){_TIME}$")
    if pc.mean(is_date).as_py() <= 0.5:
        return None
    text = _expand_two_digit_years(name, cells.to_pandas(), dayfirst)
    dates = _parse_dates(name, text, dayfirst)
    is_invalid = text.notna() & (dates.isna() | is_date.to_pandas().eq(False))
    if is_invalid.any():
        invalid_cells = format_cells(text, None, is_invalid)
        raise InputError(
            f"Column {name!r} holds dates but has {invalid_cells}. Correct those "
            "cells, or set the option na or dayfirst."
        )
    return dates.dt.tz_localize(None).dt.as_unit("us")


def _parse_durations(text: pd.Series) -> pd.Series:
    """Parse durations, reading one with a single colon as hours and minutes."""
    text = text.str.replace(r"(?<![\d:])(\d+:\d\d)$", r"\1:00", regex=True)
    return pd.to_timedelta(text.astype(object))


def _parse_period_start(period: str) -> pd.Timestamp:
    """Return the first day of a period such as 2020M03, Jan 2020 or Q1 2020."""
    if period[4] == "M" and period[:4].isdigit():
        period = period.replace("M", "-")
    if period[0] in "Qq":
        period = period[3:] + period[:2]
    return pd.Period(period.upper().replace(" Q", "Q")).start_time


def _parse_periods(text: pd.Series) -> pd.Series:
    starts = {period: _parse_period_start(period) for period in text.dropna().unique()}
    return pd.to_datetime(text.astype(object).map(starts)).dt.as_unit("us")


def _reject_ambiguous_dates(
    name: str, text: pd.Series, is_ambiguous: pd.Series, explanation: str
) -> None:
    """Raise an `InputError` that shows the first ambiguous date, if there is one."""
    if is_ambiguous.any():
        row = is_ambiguous.idxmax()
        raise InputError(
            f"Column {name!r} has the ambiguous date {text[row]!r} at "
            f"{format_row_label(None, row)}: {explanation}"
        )


def _expand_two_digit_years(
    name: str, text: pd.Series, dayfirst: bool | None
) -> pd.Series:
    """Expand years 00 to 40 to 20xx and 69 to 99 to 19xx, and reject the others."""
    pattern = rf"^(\d\d?[-/. ](?:\d\d?|{_MONTH})[-/., ]+)(\d\d)((?:[ T].*)?)$"
    groups = text.str.extract(pattern).dropna()
    day_and_month = groups[0]
    years = groups[1].astype(int)
    time_of_day = groups[2]
    is_ambiguous = years.between(41, 68)
    if dayfirst is None:
        is_ambiguous |= day_and_month.str.fullmatch(r"\d\d-\d\d-")  # May be YY-MM-DD.
    _reject_ambiguous_dates(
        name,
        text,
        is_ambiguous,
        explanation="its century, or which part is the year, is unclear. Save the "
        "years with four digits, or set the option dayfirst if the year comes last.",
    )
    if len(groups):
        years += np.where(years < 69, 2000, 1900)
        text[groups.index] = day_and_month + years.astype(str) + time_of_day
    return text


def _parse_dates(name: str, text: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Parse dates as UTC, with NaT for invalid ones.

    If ``dayfirst`` is None, infer it from the field that has values above 12.
    """
    fields = text.str.extract(rf"^{_AMBIGUOUS_DATE}(?!\d)").dropna().astype(int)
    other_dates = _to_datetime(text.drop(fields.index))
    if fields.empty:
        return other_dates
    if dayfirst is None:
        dayfirst, monthfirst = (fields > 12).any().tolist()
        if dayfirst == monthfirst:
            _reject_ambiguous_dates(
                name,
                text,
                is_ambiguous=fields[0] != fields[1],
                explanation="the day or the month may come first. Set the option "
                "dayfirst.",
            )
    dates = _to_datetime(text[fields.index], dayfirst=bool(dayfirst))
    months = fields[1 if dayfirst else 0]
    # pandas silently swaps the day and the month if the month exceeds 12.
    dates = dates.where(months <= 12)
    return pd.concat([other_dates, dates]).sort_index() if len(other_dates) else dates
