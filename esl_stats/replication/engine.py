"""The scheduler, which splits cells into chunks and computes or loads each chunk."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Future,
    wait,
)
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from .._numerics import Floats
from ..errors import StudyError
from ..memory import check_memory
from ..progress import create_progress_bar
from .chunks import Chunk
from .grid import Cell
from .reproducibility import ReproducibilityChecker
from .storage.store import Store, compute_chunk_key
from .storage.verification import ResultFilter, StoreVerifier
from .tasks import Task, TaskResult
from .workers import WorkerPool

# Totals are accumulated in this many groups of replications, for jackknife errors.
JACKKNIFE_GROUP_COUNT = 24
# Long enough to amortize the cost of sending and storing a chunk, and short enough
# that an interruption loses little work.
_TARGET_CHUNK_SECONDS = 0.25
# An adaptive chunk is at most this multiple of its cell's completed replications.
_MAX_CHUNK_GROWTH = 16
# A fixed chunk's size is its start index divided by this, up to the maximum. Stores
# depend on the resulting boundaries.
_FIXED_CHUNK_DIVISOR = 6
_MAX_FIXED_CHUNK_SIZE = 40
# The study stops if this many replications of every cell fail before any succeeds.
_MAX_INITIAL_FAILURES = 20
_MAX_RETRIES = 3
# A first replication that takes longer than this is slow even without JIT compilation.
_MAX_COMPILATION_SECONDS = 10
_MIN_SECONDS_PER_REP = 1e-7  # prevents division by zero
_WAIT_TIMEOUT_SECONDS = 0.5
_WORKER_FAILURE_MESSAGE = (
    "A worker process terminated or could not load the function; it may have run out "
    "of memory. Try workers=1. With store=, completed replications are saved."
)


@dataclass
class AnalysisResults:
    """The results of one analysis in one cell."""

    chunks: list[Chunk] = field(default_factory=list)
    # For each jackknife group, the summed results and the number of replications.
    group_totals: list[dict[str, Floats]] = field(default_factory=list)
    group_sizes: list[int] = field(default_factory=list)

    def add_chunk(self, chunk: Chunk) -> None:
        """Append ``chunk``, and move its totals into the smallest jackknife group."""
        if chunk.totals:
            if len(self.group_sizes) < JACKKNIFE_GROUP_COUNT:
                self.group_totals.append({})
                self.group_sizes.append(0)
            group = self.group_sizes.index(min(self.group_sizes))
            for name, values in chunk.totals.items():
                self.group_totals[group][name] = (
                    self.group_totals[group].get(name, 0.0) + values
                )
            self.group_sizes[group] += chunk.success_count
            chunk.totals = {}
        self.chunks.append(chunk)


@dataclass
class CellState:
    """The progress and results of one cell."""

    cell: Cell
    results: dict[str, AnalysisResults]  # by analysis name
    scheduled_count: int = 0
    completed_count: int = 0  # excludes the replications in the reorder buffer
    seconds_per_rep: float | None = None
    # Chunks that finished before an earlier chunk, by start index and analysis name.
    reorder_buffer: dict[int, dict[str, Chunk]] = field(default_factory=dict)

    def add_chunks(self, start: int, chunks: dict[str, Chunk]) -> None:
        """Add chunks in replication order, so that sums do not depend on timing."""
        self.reorder_buffer[start] = chunks
        while self.completed_count in self.reorder_buffer:
            for name, chunk in self.reorder_buffer.pop(self.completed_count).items():
                self.results[name].add_chunk(chunk)
                self.completed_count = chunk.stop


class _PendingTask(NamedTuple):
    cell_state: CellState
    task: Task
    stored_chunks: dict[str, Chunk]  # by name, for the analyses that the task omits
    is_remote: bool
    retry_count: int = 0


class StudyRun:
    """A study in progress, as a context manager. Call `verify_store`, then `run_until`.

    With ``fixed_chunks``, chunk boundaries depend only on the replication indices, so
    floating-point sums are identical on every backend. Otherwise chunk sizes adapt to
    the measured run time.
    """

    def __init__(
        self,
        cells: list[Cell],
        pool: WorkerPool,
        store: Store | None,
        *,
        progress: bool | None,
        fixed_chunks: bool = False,
    ) -> None:
        self._pool = pool
        self._store = store
        self._has_fixed_chunks = fixed_chunks
        self._cells = cells
        self._analysis_names = pool.study.analysis_names
        self.cell_states = [
            CellState(cell, {name: AnalysisResults() for name in self._analysis_names})
            for cell in cells
        ]
        self._progress_bar = create_progress_bar(0, "rep", progress)
        self._pending_tasks: dict[Future[TaskResult], _PendingTask] = {}
        self._checker = ReproducibilityChecker(pool.study)
        self._has_succeeded = False
        self._is_manifest_written = False
        # Chunks with their store keys, buffered until some replication succeeds.
        self._unsaved_chunks: list[tuple[str, Chunk]] = []
        self._seconds_per_rep = 0.0
        self._timed_task_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            error.add_note(
                "No results were saved. With store=, an interrupted study can resume."
                if self._store is None
                else "To resume, run the same call again; the completed replications "
                f"are in '{self._store.display_path}'."
            )
        try:
            self._progress_bar.close()
            self._pool.close(kill_workers=bool(self._pending_tasks))
        finally:
            if self._store is not None:
                self._store.close()

    def verify_store(self, is_comparable: ResultFilter | None = None) -> None:
        """Match each analysis with its stored results, if there is a store."""
        if self._store is not None:
            self._verifier = StoreVerifier(
                self._store, self._pool.study, self._cells, is_comparable
            )
            self._verifier.assign_tags()

    def run_until(
        self,
        rep_count: int,
        on_cell_complete: Callable[[CellState], None] = lambda _: None,
    ) -> None:
        """Run until every cell has ``rep_count`` replications.

        ``on_cell_complete`` is called once for each cell, when it reaches that count.
        """
        self._target_count = rep_count
        self._on_cell_complete = on_cell_complete
        queue = deque(
            state for state in self.cell_states if state.scheduled_count < rep_count
        )
        self._unscheduled_count = sum(
            rep_count - state.scheduled_count for state in queue
        )
        self._progress_bar.total += self._unscheduled_count
        while queue or self._pending_tasks:
            self._pool.scale_up(self._estimate_remaining_seconds())
            capacity = self._pool.get_max_pending_task_count()
            while (
                queue
                and len(self._pending_tasks) < capacity
                and len(queue[0].reorder_buffer) <= 2 * capacity
            ):
                self._schedule_chunk(queue[0], capacity)
                if queue[0].scheduled_count >= rep_count:
                    queue.popleft()
                elif not self._has_succeeded:
                    queue.rotate(-1)  # try each cell in turn until one succeeds
            for future in wait(
                self._pending_tasks,
                timeout=_WAIT_TIMEOUT_SECONDS,
                return_when=FIRST_COMPLETED,
            ).done:
                self._collect_result(future)

    def _estimate_remaining_seconds(self) -> float:
        """Estimate the serial time of the unscheduled replications; 0 if unknown."""
        # The first task's time often includes compilation, so wait for a second task.
        if (
            self._timed_task_count > 1
            or self._seconds_per_rep > _MAX_COMPILATION_SECONDS
        ):
            return self._seconds_per_rep * self._unscheduled_count
        return 0.0

    def _choose_chunk_size(self, state: CellState, capacity: int) -> int:
        if self._has_fixed_chunks:
            chunk_size = state.scheduled_count // _FIXED_CHUNK_DIVISOR
            return min(chunk_size, _MAX_FIXED_CHUNK_SIZE) or 1
        if state.seconds_per_rep is None:
            return 1
        chunk_size = min(
            int(_TARGET_CHUNK_SECONDS / state.seconds_per_rep),
            _MAX_CHUNK_GROWTH * state.completed_count,
            self._unscheduled_count // capacity,
        )
        return max(chunk_size, 1)

    def _read_stored_chunks(
        self, cell: Cell, start: int, stop: int
    ) -> tuple[dict[str, Chunk], int]:
        """Return the stored chunks from ``start`` by analysis, and a revised ``stop``.

        The revised range does not cross the boundary of any stored chunk. It extends
        past ``stop`` only if every analysis is stored, so that nothing is computed.
        """
        if self._store is None:
            return {}, stop
        chunks = {}
        boundaries = [self._target_count]
        for name, tag in self._verifier.tags.items():
            key = compute_chunk_key(cell.key, tag)
            if self._has_fixed_chunks:
                stored_reps = self._store.find_exact_range(key, range(start, stop))
            else:
                stored_reps = self._store.find_next_range(key, start)
            if start in stored_reps:
                chunks[name] = self._store.read_chunk(key, stored_reps)
                boundaries.append(stored_reps.stop)
            else:
                boundaries += [stop, *stored_reps[:1]]
        stop = min(boundaries)
        return {
            name: chunk.select_range(start, stop) for name, chunk in chunks.items()
        }, stop

    def _schedule_chunk(self, state: CellState, capacity: int) -> None:
        """Load the cell's next chunk, and submit a task for any analyses not stored."""
        start = state.scheduled_count
        stop = min(start + self._choose_chunk_size(state, capacity), self._target_count)
        stored_chunks, stop = self._read_stored_chunks(state.cell, start, stop)
        state.scheduled_count = stop
        self._unscheduled_count -= stop - start
        names = [name for name in self._analysis_names if name not in stored_chunks]
        task = Task(state.cell, range(start, stop), names)
        if not names:
            self._record_chunks(state, task.reps, stored_chunks, new_chunks={})
            return
        if self._store is not None:
            self._verifier.check_extendable(names)
        is_remote = self._pool.backend in ("processes", "cluster")
        future = self._pool.submit_task(task)
        self._pending_tasks[future] = _PendingTask(
            state, task, stored_chunks, is_remote
        )

    def _collect_result(self, future: Future[TaskResult]) -> None:
        """Check and record the result of a finished task, or resubmit the task."""
        pending = self._pending_tasks.pop(future)
        state, task, stored_chunks, is_remote, retry_count = pending
        try:
            result = future.result()
        except (BrokenExecutor, CancelledError) as error:
            # A cluster that restarts cancels its tasks, which can be resubmitted.
            if self._pool.backend != "cluster" or retry_count >= _MAX_RETRIES:
                raise StudyError(_WORKER_FAILURE_MESSAGE) from error
            future = self._pool.submit_task(task)
            self._pending_tasks[future] = pending._replace(retry_count=retry_count + 1)
            return
        except Exception as error:
            if type(error).__module__.startswith("distributed"):
                raise StudyError(_WORKER_FAILURE_MESSAGE) from error
            raise
        self._checker.check_result(task, result, is_remote=is_remote)
        self._seconds_per_rep = state.seconds_per_rep = max(
            result.elapsed_seconds / len(task.reps), _MIN_SECONDS_PER_REP
        )
        self._timed_task_count += 1
        self._record_chunks(state, task.reps, stored_chunks, result.chunks)

    def _record_chunks(
        self,
        state: CellState,
        reps: range,
        stored_chunks: dict[str, Chunk],
        new_chunks: dict[str, Chunk],
    ) -> None:
        """Add the chunks for ``reps`` to the cell's results, and save the new ones."""
        chunks = stored_chunks | new_chunks
        if not state.completed_count:
            byte_count = sum(
                indices.nbytes + values.nbytes
                for chunk in chunks.values()
                for indices, values in chunk.blocks.values()
            )
            check_memory(
                byte_count / len(reps) * self._target_count * len(self._cells),
                "Use fewer replications or grid values, or return smaller results.",
            )
        self._has_succeeded |= any(chunk.success_count for chunk in chunks.values())
        self._save_chunks(state.cell, new_chunks)
        previous_count = state.completed_count
        state.add_chunks(reps.start, chunks)
        self._progress_bar.update(len(reps))
        if not self._has_succeeded:
            self._check_initial_failures()
        if previous_count < self._target_count <= state.completed_count:
            self._on_cell_complete(state)

    def _check_initial_failures(self) -> None:
        """Raise `StudyError` once every cell has failed in its first replications."""
        max_failures = min(self._target_count, _MAX_INITIAL_FAILURES)
        if all(state.completed_count >= max_failures for state in self.cell_states):
            chunk = self.cell_states[0].results[self._analysis_names[0]].chunks[0]
            raise StudyError(
                "The first replications all failed: "
                f"{self._cells[0].format_replication(0)} raised {chunk.failures[0]}\n\n"
                f"{chunk.first_traceback}"
            )

    def _save_chunks(self, cell: Cell, chunks: dict[str, Chunk]) -> None:
        """Write ``chunks`` to the store, or buffer them until a replication succeeds.

        A function that always fails thus leaves the store empty, and can be corrected.
        """
        if self._store is None or not chunks:
            return
        for name, chunk in chunks.items():
            key = compute_chunk_key(cell.key, self._verifier.tags[name])
            self._unsaved_chunks.append((key, chunk))
        if not self._has_succeeded:
            return
        if not self._is_manifest_written:
            self._store.write_manifest()
            self._is_manifest_written = True
        for key, chunk in self._unsaved_chunks:
            self._store.write_chunk(key, chunk)
        self._unsaved_chunks.clear()
