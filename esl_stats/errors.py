"""Exception and warning classes, and formatting functions for their messages."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Sized
from itertools import islice
from typing import Any


class EslStatsError(Exception):
    """Base class of the exceptions that the package raises."""


class InputError(EslStatsError, ValueError):
    """Data or a parameter is invalid. The message gives the value and a remedy."""


class SingularDesignError(InputError):
    """The design matrix is rank deficient and ``on_singular="raise"`` is set."""


class StoreError(InputError):
    """A stored study cannot be opened or resumed."""


class StudyError(EslStatsError, RuntimeError):
    """A study stopped because of failures or results that are not reproducible."""


class EslStatsWarning(UserWarning):
    """Some statistics are undefined or unreliable; the message gives the cause."""


def warn(message: str) -> None:
    """Issue an `EslStatsWarning` attributed to the first caller outside the package."""
    # Cached properties put frames from functools between the package's own frames.
    internal_paths = (os.path.dirname(__file__), functools.__file__)
    warnings.warn(message, EslStatsWarning, skip_file_prefixes=internal_paths)


def format_list(
    items: Iterable[object], max_items: int = 6, format_item: Callable[[Any], str] = str
) -> str:
    """Join the first ``max_items`` items with commas, and count the omitted ones."""
    if not isinstance(items, Sized):
        items = list(items)
    text = ", ".join(map(format_item, islice(items, max_items)))
    omitted_count = len(items) - max_items
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def join_words(items: Iterable[object]) -> str:
    """Join ``items`` as 'a', 'a and b' or 'a, b and c'."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def format_count(count: int, noun: str) -> str:
    """Format a count with its singular or plural ``noun``: '1 row' or '2 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
