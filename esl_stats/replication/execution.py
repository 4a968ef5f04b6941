"""Execution of tasks.

Every worker imports this module, so it avoids heavy imports such as pandas and xarray.
"""

import copy
import threading
import time
import traceback
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from .._numerics.threads import run_serially
from ..errors import StudyError
from .chunks import ChunkBuilder
from .comparison import describe_difference
from .generators import (
    GLOBAL_GENERATOR_INDICES,
    GLOBAL_GENERATORS,
    GeneratorSnapshot,
    seed_global_generators,
)
from .grid import Cell, create_rng
from .tasks import Task, TaskResult
from .user_code import get_parameters
from .warning_capture import capture_warnings

# The analysis name under which a study without analyses records its results.
UNNAMED_ANALYSIS = ""
_MAX_WARNINGS_PER_REPLICATION = 3
# The target duration of a batch of replications. An analysis runs about 17% faster on
# consecutive replications, because its code stays in the CPU cache.
_BATCH_SECONDS = 0.2

# Held while a thread seeds, uses or restores the global generators.
_global_generator_lock = threading.RLock()

type CancellationCheck = Callable[[], bool]


@dataclass
class Study:
    """The functions and seed that define each replication.

    ``fn(rng, **cell)`` returns the results. If there are ``analyses``, it is the data
    function: it returns their input instead.
    """

    fn: Callable[..., Any]
    seed: int
    analyses: Mapping[str, Callable[..., Any]] | None = None
    _: KW_ONLY
    # User-defined analyses are timed, and each receives its own copy of the data.
    is_user_defined: bool = True
    # The names of results that may differ between runs of the same replication.
    volatile: Collection[str] = ()
    # Generators that the functions reference, such as through a closure.
    captured_generators: list[Any] = field(default_factory=list)
    # Indices of the GLOBAL_GENERATORS that this process may seed. Empty if only the
    # package's own code runs, because that code uses neither generator.
    seedable_globals: set[int] = field(
        default_factory=lambda: set(GLOBAL_GENERATOR_INDICES)
    )
    # Indices of the GLOBAL_GENERATORS that the study has been observed to use.
    used_globals: set[int] = field(default_factory=set)

    def is_reproducible(self, result_name: str) -> bool:
        return result_name not in self.volatile

    @property
    def analysis_names(self) -> list[str]:
        return list(self.analyses or [UNNAMED_ANALYSIS])


def _list_requested_arguments(analysis: Callable[..., Any], cell: Cell) -> list[str]:
    """Return the names of the keyword arguments to pass to ``analysis``.

    These are ``rng`` if it is declared, and ``rep`` and the grid's parameters if they
    are declared without a default. The first parameter always receives the data.
    """
    parameters = list(get_parameters(analysis).items())[1:]
    return [
        name
        for name, parameter in parameters
        if name == "rng"
        or (parameter.default is parameter.empty and name in ("rep", *cell.arguments))
    ]


class _TaskRunner:
    """Runs the replications of one task, and builds one chunk per analysis."""

    def __init__(
        self, study: Study, task: Task, seeded_globals: Collection[int]
    ) -> None:
        self._study = study
        self._task = task
        self._cell = task.cell
        self._analyses = study.analyses or {}
        self._seeded_globals = seeded_globals
        self._builders = {name: ChunkBuilder(task.reps) for name in task.analysis_names}
        self._argument_names = {
            name: _list_requested_arguments(self._analyses[name], task.cell)
            for name in task.analysis_names
            if self._analyses
        }

    def run(self, is_cancelled: CancellationCheck) -> TaskResult:
        """Run the task in batches, until it is complete or cancelled."""
        reps = self._task.reps
        completed_count = 0
        batch_size = 1
        with run_serially(), capture_warnings() as warnings:
            start_time = time.perf_counter()
            while completed_count < len(reps) and not is_cancelled():
                batch = reps[completed_count : completed_count + batch_size]
                self._run_batch(batch, warnings)
                completed_count += batch_size
                # A user's function may overwrite the arrays that it returned earlier,
                # so its batch size remains 1.
                if not self._study.is_user_defined:
                    mean_seconds = (time.perf_counter() - start_time) / completed_count
                    batch_size = 1 + int(_BATCH_SECONDS / (mean_seconds + 1e-6))
        chunks = {
            name: builder.build_chunk() for name, builder in self._builders.items()
        }
        return TaskResult(chunks, time.perf_counter() - start_time)

    def generate_data(self, rep: int) -> Any:
        entropy_parts = (self._study.seed, self._cell.key, rep)
        seed_global_generators(self._seeded_globals, *entropy_parts)
        return self._study.fn(create_rng(*entropy_parts), **self._cell.arguments)

    def call_analysis(self, name: str, data: Any, rep: int) -> Any:
        entropy_parts = (self._study.seed, self._cell.key, rep, name)
        argument_names = self._argument_names[name]
        available_arguments = self._cell.arguments | {"rep": rep}
        if "rng" in argument_names:
            available_arguments["rng"] = create_rng(*entropy_parts)
        seed_global_generators(self._seeded_globals, *entropy_parts)
        arguments = {key: available_arguments[key] for key in argument_names}
        return self._analyses[name](data, **arguments)

    def _run_batch(self, reps: range, warnings: list[str]) -> None:
        """Generate the data of ``reps``, then run each analysis on all of them.

        ``warnings`` is the list of the active `capture_warnings` block. An exception in
        the data function is recorded as a failure of every analysis.
        """
        samples = []
        for rep in reps:
            warnings.clear()
            try:
                samples.append((rep, self.generate_data(rep), warnings.copy()))
            except Exception as error:
                for name in self._builders:
                    self._record_failure(name, rep, error)
        for name, builder in self._builders.items():
            for rep, data, data_warnings in samples:
                warnings[:] = data_warnings
                if self._analyses:
                    self._run_analysis(name, self._copy_data(data, rep), rep)
                else:
                    builder.add_results(rep, data)
                if warnings:
                    unique_messages = list(dict.fromkeys(warnings))
                    message = "; ".join(unique_messages[:_MAX_WARNINGS_PER_REPLICATION])
                    builder.chunk.warnings[rep] = message

    def _copy_data(self, data: Any, rep: int) -> Any:
        """Copy ``data`` for a user-defined analysis, which may modify it in place."""
        try:
            return copy.deepcopy(data) if self._study.is_user_defined else data
        except TypeError:  # the data contains an object that cannot be copied
            return self.generate_data(rep)

    def _run_analysis(self, name: str, data: Any, rep: int) -> None:
        """Record the results or the failure of one analysis, and its run time."""
        builder = self._builders[name]
        start_time = time.perf_counter()
        try:
            results = self.call_analysis(name, data, rep)
        except Exception as error:
            results = {}
            self._record_failure(name, rep, error)
        else:
            builder.add_results(rep, results)
        if self._study.is_user_defined and "seconds" not in results:
            builder.add_results(rep, {"seconds": time.perf_counter() - start_time})
            builder.chunk.is_timed = True

    def _record_failure(self, name: str, rep: int, error: Exception) -> None:
        chunk = self._builders[name].chunk
        chunk.failures[rep] = f"{type(error).__name__}: {error}"
        if not chunk.first_traceback:
            # Avoid format_exc: for a NameError it searches the frame for similar names,
            # and that search raises an exception in patsy's frames.
            chunk.first_traceback = "".join(traceback.format_tb(error.__traceback__))


def _run_with_seeded_globals(
    study: Study, task: Task, is_cancelled: CancellationCheck
) -> TaskResult:
    """Run ``task``, seeding the global generators that the study uses.

    Seeding is slow, so a generator is seeded only after a run has changed its state.
    That run is then discarded and repeated.
    """
    if not study.seedable_globals:
        return _TaskRunner(study, task, seeded_globals=()).run(is_cancelled)
    while True:
        seeded_globals = study.used_globals & study.seedable_globals
        with _global_generator_lock if seeded_globals else nullcontext():
            snapshot = GeneratorSnapshot(GLOBAL_GENERATORS)
            try:
                result = _TaskRunner(study, task, seeded_globals).run(is_cancelled)
            finally:
                used_globals = snapshot.find_changed_indices() & study.seedable_globals
                with _global_generator_lock if used_globals else nullcontext():
                    snapshot.restore_states(used_globals)
        if used_globals <= seeded_globals:
            return result
        study.used_globals |= used_globals


def run_task(
    study: Study, task: Task, is_cancelled: CancellationCheck = lambda: False
) -> TaskResult:
    """Run ``task`` in the calling thread.

    Raise `StudyError` if the results depend on the state of a captured generator.
    """
    snapshot = GeneratorSnapshot(study.captured_generators)
    result = _run_with_seeded_globals(study, task, is_cancelled)
    if not snapshot.find_changed_indices():
        return result
    # If the function seeds the captured generator from rng, a second run is identical.
    repeated = _run_with_seeded_globals(study, task, is_cancelled)
    if difference := describe_difference(task, result, repeated, study.is_reproducible):
        raise StudyError(
            "The study draws from a generator that was created outside the function: "
            f"when run again, {difference}. Draw only from rng, and set each "
            "random_state from it."
        )
    return result


def run_replication(study: Study, cell: Cell, rep: int, analysis: str) -> Any:
    """Return the raw output of one replication, propagating exceptions and warnings."""
    task = Task(cell, range(rep, rep + 1), [analysis])
    runner = _TaskRunner(study, task, GLOBAL_GENERATOR_INDICES)
    with _global_generator_lock:
        snapshot = GeneratorSnapshot(GLOBAL_GENERATORS)
        try:
            data = runner.generate_data(rep)
            return runner.call_analysis(analysis, data, rep) if study.analyses else data
        finally:
            snapshot.restore_states(GLOBAL_GENERATOR_INDICES)
