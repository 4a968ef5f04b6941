"""Comparison of the results of two runs of the same task."""

import itertools
from collections.abc import Callable

import numpy as np

from .._numerics import Floats
from .chunks import Chunk, ResultLayout
from .tasks import Task, TaskResult

# Processors differ in rounding, and iterative algorithms amplify the difference.
_RELATIVE_TOLERANCE = 1e-6
# The absolute tolerance, as a fraction of the largest finite entry of a result.
_ZERO_TOLERANCE = 1e-12

VOLATILE_ADVICE = (
    "If a result is expected to vary, as a run time does, list its name in volatile=."
)


def describe_difference(
    task: Task,
    expected: TaskResult,
    actual: TaskResult,
    is_compared: Callable[[str], bool],
    *,
    compare_failures: bool = False,
) -> str:
    """Describe the first difference within ``task.reps``; return "" if there is none.

    ``is_compared`` selects results by name. A replication that fails in only one of the
    two runs counts as a difference only if ``compare_failures`` is true.
    """
    for analysis, rep in itertools.product(task.analysis_names, task.reps):
        expected_chunk = expected.chunks[analysis]
        actual_chunk = actual.chunks[analysis]
        location = f" of {analysis!r}" if analysis else ""
        location += f" in {task.cell.format_replication(rep)}"
        failure_count = (rep in expected_chunk.failures) + (
            rep in actual_chunk.failures
        )
        if failure_count == 1 and compare_failures:
            return (
                f"the outcome{location} is {_format_outcome(actual_chunk, rep)} "
                f"(expected {_format_outcome(expected_chunk, rep)})"
            )
        if failure_count:
            continue
        expected_values = _get_values(expected_chunk, rep)
        actual_values = _get_values(actual_chunk, rep)
        for layout in expected_values | actual_values:
            is_engine_timing = layout.name == "seconds" and actual_chunk.is_timed
            if is_engine_timing or not is_compared(layout.name):
                continue
            mismatch = _describe_mismatch(
                expected_values.get(layout), actual_values.get(layout)
            )
            if mismatch:
                return f"result {layout.name!r}{location} is {mismatch}"
    return ""


def _format_outcome(chunk: Chunk, rep: int) -> str:
    if rep in chunk.failures:
        return f"a failure ({chunk.failures[rep]})"
    return "a success"


def _get_values(chunk: Chunk, rep: int) -> dict[ResultLayout, Floats]:
    """Return the flattened values of each result of replication ``rep``."""
    blocks = chunk.select_range(rep, rep + 1).blocks
    return {layout: values.ravel() for layout, (_, values) in blocks.items()}


def _describe_mismatch(expected: Floats | None, actual: Floats | None) -> str:
    """Describe the first entry outside the tolerances; return "" if there is none."""
    if expected is None:
        return "present (expected no result of that shape and those labels)"
    if actual is None:
        return "absent or reshaped (expected a result of the same shape and labels)"
    magnitudes = np.abs([expected, actual])
    scale = magnitudes[np.isfinite(magnitudes)].max(initial=0.0)
    is_close = np.isclose(
        expected,
        actual,
        rtol=_RELATIVE_TOLERANCE,
        atol=_ZERO_TOLERANCE * scale,
        equal_nan=True,
    )
    if is_close.all():
        return ""
    index = is_close.argmin()
    return f"{actual[index]:.8g} (expected {expected[index]:.8g})"
