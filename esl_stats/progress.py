"""Progress bars and a runtime limit for long computations."""

import time
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    from tqdm import tqdm

_PROGRESS_DELAY_SECONDS = 2.0
_MIN_TIMED_STEPS = 4  # Steps required to estimate the time per step.
MAX_RUNTIME_HOURS = 2


def create_progress_bar(total: int, unit: str, show: bool | None) -> tqdm:
    """Create a progress bar of ``total`` steps.

    If ``show`` is None, the bar appears after one second, and only in a terminal or a
    notebook.
    """
    from tqdm.auto import tqdm

    return tqdm(
        total=total,
        unit=unit,
        delay=0 if show else 1,
        leave=False,
        disable=None if show is None else not show,
    )


def check_estimated_runtime(seconds: float) -> None:
    """Raise an `InputError` if ``seconds`` exceeds `MAX_RUNTIME_HOURS`."""
    hours = seconds / 3600
    if hours > MAX_RUNTIME_HOURS:
        raise InputError(
            f"The estimated runtime is {hours:,.0f} hours or more, and the limit is "
            f"{MAX_RUNTIME_HOURS} hours. Use fewer rows or a narrower window, or let "
            "the smoother select its tuning parameter."
        )


class ProgressMonitor:
    """Shows a progress bar for a slow computation, and enforces the runtime limit."""

    def __init__(self, step_count: int) -> None:
        self._step_count = step_count
        # Timing starts at the first update, because the first step may compile code.
        self._first_update: tuple[float, int] | None = None
        self._bar: tqdm | None = None

    def update(self, step: int) -> None:
        """Record that the computation has reached ``step``."""
        now = time.monotonic()
        self._first_update = self._first_update or (now, step)
        start_time, start_step = self._first_update
        elapsed_seconds = now - start_time
        timed_steps = step - start_step
        if elapsed_seconds < _PROGRESS_DELAY_SECONDS or timed_steps < _MIN_TIMED_STEPS:
            return
        if self._bar is None:
            remaining_steps = self._step_count - step
            check_estimated_runtime(elapsed_seconds / timed_steps * remaining_steps)
            self._bar = create_progress_bar(self._step_count, unit="block", show=None)
        self._bar.update(step - self._bar.n)

    def close(self) -> None:
        """Close the progress bar, if one was created."""
        if self._bar is not None:
            self._bar.close()
