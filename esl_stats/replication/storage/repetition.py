"""Repetition of stored replications, to test whether a study still reproduces them."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import StudyError
from ..comparison import VOLATILE_ADVICE, describe_difference
from ..execution import Study, run_task
from ..grid import Cell
from ..tasks import Task, TaskResult
from .store import Store, compute_chunk_key

# The time limit for the random samples of all analyses together. It does not apply to
# the replications that are required from each cell.
_SAMPLE_TIMEOUT_SECONDS = 10.0
_SAMPLE_SHARE = 0.1
_MIN_SAMPLE_SIZE = 8
_MAX_SAMPLE_SIZE = 100_000
# The maximum number of cells that are checked before new replications are added.
_MAX_CHECKED_CELLS = 4


class _ChunkReference(NamedTuple):
    cell: Cell
    key: str
    reps: range


# A replication index, and the stored chunk that contains it.
type _Replication = tuple[_ChunkReference, int]


class StoredResults:
    """The stored chunks of the revision ``tag`` of ``analysis``.

    Each ``repeat_`` method returns a description of the first difference from the
    stored results, or "" if there is none.
    """

    def __init__(
        self, store: Store, study: Study, cells: Sequence[Cell], analysis: str, tag: str
    ) -> None:
        self._store = store
        self._study = study
        self._analysis = analysis
        self._references: list[_ChunkReference] = []
        for cell in cells:
            key = compute_chunk_key(cell.key, tag)
            for reps in store.list_ranges(key):
                self._references.append(_ChunkReference(cell, key, reps))
        self._chunk_sizes = [len(reference.reps) for reference in self._references]
        self.replication_count = sum(self._chunk_sizes)
        self.repeated_count = 0

    def repeat_latest(self) -> str:
        """Repeat the first replication of the last chunk, in evenly spaced cells."""
        latest_by_key = {reference.key: reference for reference in self._references}
        step = 1 + len(latest_by_key) // _MAX_CHECKED_CELLS
        for reference in list(latest_by_key.values())[::step]:
            if difference := self._repeat_replication(
                reference, reference.reps.start, self._study.is_reproducible
            ):
                return difference
        return ""

    def repeat_sample(
        self,
        is_compared: Callable[[str], bool],
        *,
        compare_failures: bool,
        is_exhaustive: bool,
    ) -> str:
        """Repeat a success and a failure of each cell, then a time-limited sample.

        With ``is_exhaustive``, the sample covers all replications. The other arguments
        are those of `describe_difference`.
        """
        for reference, rep in self._select_replications(is_exhaustive):
            try:
                if difference := self._repeat_replication(
                    reference, rep, is_compared, compare_failures
                ):
                    return difference
            except StudyError as error:
                return f"a stored replication cannot be repeated ({error})"
            self.repeated_count += 1
        return ""

    def _repeat_replication(
        self,
        reference: _ChunkReference,
        rep: int,
        is_compared: Callable[[str], bool],
        compare_failures: bool = False,
    ) -> str:
        task = Task(reference.cell, range(rep, rep + 1), [self._analysis])
        repeated = run_task(self._study, task)
        chunk = self._store.read_chunk(reference.key, reference.reps)
        stored = TaskResult({self._analysis: chunk})
        difference = describe_difference(
            task, stored, repeated, is_compared, compare_failures=compare_failures
        )
        # Another run distinguishes a changed study from a non-deterministic one.
        if difference and describe_difference(
            task, repeated, run_task(self._study, task), is_compared
        ):
            return f"{difference}, and differs in every run ({VOLATILE_ADVICE})"
        return difference

    def _select_replications(self, is_exhaustive: bool) -> Iterator[_Replication]:
        # Keyed by the cell's chunk key, and by whether the replication failed.
        required: dict[tuple[str, bool], _Replication] = {}
        has_integers = False
        for reference in self._references:
            chunk = self._store.read_chunk(reference.key, reference.reps)
            for rep in (chunk.start, min(chunk.failures, default=chunk.start)):
                is_failure = rep in chunk.failures
                required.setdefault((reference.key, is_failure), (reference, rep))
            has_integers |= any(
                np.any(values == values.round()) for _, values in chunk.blocks.values()
            )
        yield from required.values()

        # An integer result, such as a rejection indicator, often matches by chance
        # after an edit, so a small sample would be weak evidence.
        repeats_all = is_exhaustive or (has_integers and self._study.is_user_defined)
        timeout_seconds = _SAMPLE_TIMEOUT_SECONDS / len(self._study.analysis_names)
        deadline = time.monotonic() + timeout_seconds
        repeated = {(key, reps, rep) for (_, key, reps), rep in required.values()}
        for reference, rep in self._draw_sample(1.0 if repeats_all else _SAMPLE_SHARE):
            if time.monotonic() > deadline:
                return
            if (reference.key, reference.reps, rep) not in repeated:
                yield reference, rep

    def _draw_sample(self, share: float) -> Iterator[_Replication]:
        """Yield about ``share`` of the replications, in a fixed pseudorandom order."""
        total_count = self.replication_count
        sample_size = max(int(share * total_count), _MIN_SAMPLE_SIZE)
        sample_size = min(sample_size, total_count, _MAX_SAMPLE_SIZE)
        chunk_ends = np.cumsum(self._chunk_sizes)
        rng = np.random.default_rng(0)
        for position in rng.choice(total_count, sample_size, replace=False):
            index = np.searchsorted(chunk_ends, position, side="right")
            reference = self._references[index]
            # A negative offset, from the end of the chunk.
            yield reference, reference.reps[position - chunk_ends[index]]
