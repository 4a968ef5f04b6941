"""Sampled checks that a replication depends only on its seed, cell and index."""

from collections import defaultdict
from functools import partial

from ..errors import StudyError
from .comparison import VOLATILE_ADVICE, describe_difference
from .execution import Study, run_task
from .tasks import Task, TaskResult

# The time budget for checks is the larger of a minimum and a share of the study's time.
_MIN_BUDGET_SECONDS = 0.2
_BUDGET_SHARE = 0.05


class ReproducibilityChecker:
    """Repeats one replication per cell in this process, within a time budget."""

    def __init__(self, study: Study) -> None:
        self._study = study
        # Keyed by is_remote: local and remote results are checked separately.
        self._checked_cell_keys: dict[bool, set[str]] = defaultdict(set)
        self._check_seconds = 0.0
        self._study_seconds = 0.0

    def check_result(self, task: Task, result: TaskResult, *, is_remote: bool) -> None:
        """Repeat the last replication of ``task``; raise `StudyError` if it differs.

        ``is_remote`` is true if another process computed ``result``.
        """
        self._study_seconds += result.elapsed_seconds
        checked_keys = self._checked_cell_keys[is_remote]
        budget_seconds = max(_MIN_BUDGET_SECONDS, _BUDGET_SHARE * self._study_seconds)
        is_over_budget = checked_keys and self._check_seconds >= budget_seconds
        if is_over_budget or task.cell.key in checked_keys:
            return
        checked_keys.add(task.cell.key)
        task = task._replace(reps=task.reps[-1:])
        repeated = run_task(self._study, task)
        self._check_seconds += repeated.elapsed_seconds
        compare = partial(
            describe_difference, task, is_compared=self._study.is_reproducible
        )
        if is_remote:
            failure = _describe_remote_failure(task, remote=result, local=repeated)
            difference = compare(repeated, result) or failure
            # The worker is the cause only if two local runs agree with each other.
            if difference and not compare(repeated, run_task(self._study, task)):
                advice = "" if failure else VOLATILE_ADVICE
                raise StudyError(
                    "A worker's results differ from those of this process: on the "
                    f"worker, {difference}. Workers do not inherit settings changed "
                    "on libraries, or on modules imported inside the function. Apply "
                    f"such settings within the function, or use workers=1. {advice}"
                )
        if difference := compare(result, repeated):
            raise StudyError(
                f"The study is not reproducible: when run again, {difference}. Draw "
                f"only from rng, and keep no state between calls. {VOLATILE_ADVICE}"
            )


def _describe_remote_failure(
    task: Task, *, remote: TaskResult, local: TaskResult
) -> str:
    """Describe a failure that occurred only on the worker; return "" if none did."""
    (rep,) = task.reps
    for name, chunk in remote.chunks.items():
        if rep in chunk.failures and rep not in local.chunks[name].failures:
            return f"{task.cell.format_replication(rep)} failed ({chunk.failures[rep]})"
    return ""
