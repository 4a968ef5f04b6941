"""Chunks: the results of one analysis over a range of replications of one cell."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._numerics import Floats, Indices
from ..errors import InputError

_SCALAR_TYPES = float | int | np.floating | np.integer | np.bool_
_NUMERIC_DTYPE_KINDS = "fiub"


class SummedResult(NamedTuple):
    """A result that is summed over replications instead of being stored for each."""

    values: Floats


class ResultLayout(NamedTuple):
    """The name, dimensions and labels of one result.

    ``labels`` has one entry per dimension: its labels, or its length if it has none.
    """

    name: str
    dims: tuple[str, ...] = ()
    labels: tuple[tuple[Any, ...] | int, ...] = ()


@dataclass
class Chunk:
    """The results of the replications in ``range(start, stop)``."""

    start: int
    stop: int
    # For each layout, the sorted replication indices and one row of values for each.
    blocks: dict[ResultLayout, tuple[Indices, Floats]] = field(default_factory=dict)
    totals: dict[str, Floats] = field(default_factory=dict)
    # Messages by replication index.
    failures: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    first_traceback: str = ""
    # Whether the engine added the result "seconds". A store does not save this flag.
    is_timed: bool = False

    @property
    def success_count(self) -> int:
        return self.stop - self.start - len(self.failures)

    def select_range(self, start: int, stop: int) -> Chunk:
        """Return a new chunk with the replications in ``range(start, stop)``.

        Totals cannot be split, so they are dropped unless the range is the whole chunk.
        """
        if start == self.start and stop == self.stop:
            return replace(self)
        selection = Chunk(start, stop)
        for layout, (reps, values) in self.blocks.items():
            rows = slice(*np.searchsorted(reps, [start, stop]))
            if rows.start < rows.stop:
                selection.blocks[layout] = (reps[rows], values[rows])
        selection.failures = {
            rep: text for rep, text in self.failures.items() if start <= rep < stop
        }
        selection.warnings = {
            rep: text for rep, text in self.warnings.items() if start <= rep < stop
        }
        return selection


class ChunkBuilder:
    """Builds a chunk from the results of one replication at a time."""

    def __init__(self, reps: range) -> None:
        self.chunk = Chunk(reps.start, reps.stop)
        self._values: dict[ResultLayout, dict[int, Any]] = defaultdict(dict)

    def add_results(self, rep: int, results: object) -> None:
        """Validate and add the dict that a function returned in replication ``rep``."""
        if not isinstance(results, Mapping) or not results:
            raise InputError(
                f"The function returned {results!r:.60}. Return a dict, as in "
                "{'estimate': 0.5}."
            )
        totals = self.chunk.totals
        for name, result in results.items():
            if type(result) is SummedResult:
                totals[name] = np.add(
                    totals.get(name, 0.0), result.values, out=totals.get(name)
                )
            else:
                layout, value = _convert_result(name, result)
                self._values[layout][rep] = value

    def build_chunk(self) -> Chunk:
        for layout, values_by_rep in self._values.items():
            reps = np.array(list(values_by_rep))
            values = np.array(list(values_by_rep.values()), np.float64)
            self.chunk.blocks[layout] = (reps, values)
        return self.chunk


@lru_cache(maxsize=1024)
def _create_unlabelled_layout(name: str, shape: tuple[int, ...]) -> ResultLayout:
    return ResultLayout(
        name, tuple(f"{name}_dim_{i}" for i in range(len(shape))), shape
    )


def _convert_result(name: object, result: Any) -> tuple[ResultLayout, Any]:
    """Return the layout of ``result``, and its values as a scalar or a new array."""
    if not isinstance(name, str):
        raise InputError(f"Result name {name!r} is not valid. Use a string.")
    if isinstance(result, _SCALAR_TYPES):
        return ResultLayout(name), result
    if type(result) is np.ndarray and result.dtype.kind in _NUMERIC_DTYPE_KINDS:
        return _create_unlabelled_layout(name, result.shape), result.astype(np.float64)
    array = np.asarray(np.nan if result is None else result)
    if array.dtype.kind not in _NUMERIC_DTYPE_KINDS:
        raise InputError(
            f"Result {name!r} is {result!r:.60}. Return numbers, or arrays, Series or "
            "DataArrays of numbers."
        )
    array = array.astype(np.float64)
    if isinstance(result, np.ma.MaskedArray):
        array[np.ma.getmaskarray(result)] = np.nan
    if hasattr(result, "dims"):  # xarray
        dims = result.dims
        indexes = map(result.indexes.get, dims)
    elif hasattr(result, "axes"):  # pandas
        indexes = result.axes
        dims = [
            index.name or default for index, default in zip(indexes, ("term", "column"))
        ]
    else:
        return _create_unlabelled_layout(name, array.shape), array
    labels = tuple(
        length if index is None else _convert_labels(index, name)
        for index, length in zip(indexes, array.shape)
    )
    return ResultLayout(name, tuple(map(str, dims)), labels), array


def _convert_labels(index: Any, result_name: str) -> tuple[Any, ...]:
    """Convert a pandas index to a tuple of JSON-serializable labels."""
    if not index.is_unique:
        raise InputError(
            f"Result {result_name!r} has duplicate labels. Give each entry a unique "
            "label."
        )
    return tuple(
        label if isinstance(label, str | int | float) else str(label)
        for label in index.tolist()
    )
