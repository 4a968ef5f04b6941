"""The unit of work that the engine sends to a worker, and its result."""

from collections.abc import Sequence
from typing import NamedTuple

from .chunks import Chunk
from .grid import Cell


class Task(NamedTuple):
    """A request to run the named analyses on a range of replications of one cell."""

    cell: Cell
    reps: range
    analysis_names: Sequence[str]


class TaskResult(NamedTuple):
    chunks: dict[str, Chunk]  # by analysis name
    elapsed_seconds: float = 0.0
