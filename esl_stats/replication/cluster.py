"""Execution of tasks on dask workers, whose threads share the global generators.

dask itself draws from Python's global generator, and concurrent tasks on a worker share
NumPy's. Seeding cannot make a shared generator reproducible, so a study that draws from
one raises `StudyError`.
"""

import os
import random
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from sys import monitoring
from types import BuiltinMethodType, CodeType, MethodType
from typing import Any

import numpy as np

from ..errors import StudyError
from .execution import run_task
from .generators import (
    GLOBAL_GENERATORS,
    NUMPY_GLOBAL_INDEX,
    PYTHON_GLOBAL_INDEX,
    GeneratorSnapshot,
)
from .serialization import deserialize_task
from .tasks import Task, TaskResult

_IMPORT_ID = uuid.uuid4().hex
_GENERATOR_TYPES = (random.Random, np.random.RandomState, np.random.Generator)
_SAMPLING_METHODS = {*random.__all__, *np.random.__all__} - {"getstate", "get_state"}
# In order of preference: sys.monitoring predefines no use for IDs 4 and 3.
_MONITORING_TOOL_IDS = (4, 3, 5, 2, 1, 0)
# A draw that does not recur in the second attempt came from an import or another job.
_MAX_ATTEMPTS = 2


def get_process_token() -> str:
    """Return a string that is unique among the processes of a cluster."""
    return f"{_IMPORT_ID} {os.getpid()}"


class _DrawMonitor:
    """Detects the draws that each thread makes from the global generators.

    Comparing generator states cannot attribute a draw to a thread, so this class
    monitors calls. A call site that involves no generator is disabled after its first
    call, and adds no further overhead.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._used_by_thread: dict[int, set[int]] = {}
        self._tool_id = 0

    @contextmanager
    def record_generator_use(self) -> Iterator[set[int]]:
        """Yield a set that receives the index of each global generator that is used."""
        used_globals: set[int] = set()
        with self._lock:
            if not self._used_by_thread:
                self._tool_id = next(
                    i for i in _MONITORING_TOOL_IDS if not monitoring.get_tool(i)
                )
                monitoring.use_tool_id(self._tool_id, "esl_stats")
                monitoring.register_callback(
                    self._tool_id, monitoring.events.CALL, self._handle_call
                )
                monitoring.set_events(self._tool_id, monitoring.events.CALL)
            self._used_by_thread[threading.get_ident()] = used_globals
        try:
            yield used_globals
        finally:
            with self._lock:
                del self._used_by_thread[threading.get_ident()]
                if not self._used_by_thread:
                    monitoring.free_tool_id(self._tool_id)

    def _handle_call(
        self, code: CodeType, offset: int, function: Any, first_argument: object
    ) -> object:
        is_bound = type(function) in (MethodType, BuiltinMethodType)
        receiver = function.__self__ if is_bound else first_argument
        if not issubclass(type(receiver), _GENERATOR_TYPES):
            return monitoring.DISABLE
        if (
            receiver in GLOBAL_GENERATORS
            and getattr(function, "__name__", "") in _SAMPLING_METHODS
        ):
            used_globals = self._used_by_thread.get(threading.get_ident(), set())
            used_globals.add(GLOBAL_GENERATORS.index(receiver))
        return None


_draw_monitor = _DrawMonitor()


def run_on_cluster(
    payload: bytes, run_id: str, task: Task, caller_token: str
) -> TaskResult:
    """Run ``task`` on a dask worker, rejecting draws from a shared global generator.

    ``caller_token`` is the `get_process_token` of the process that started the study.
    """
    from distributed import get_worker

    study, task = deserialize_task(payload, run_id, task)
    if not study.seedable_globals:
        return run_task(study, task)
    is_threaded = get_worker().state.nthreads > 1 or caller_token == get_process_token()
    study = replace(
        study, seedable_globals=set() if is_threaded else {NUMPY_GLOBAL_INDEX}
    )
    for _ in range(_MAX_ATTEMPTS):
        snapshot = GeneratorSnapshot([GLOBAL_GENERATORS[NUMPY_GLOBAL_INDEX]])
        with _draw_monitor.record_generator_use() as used_globals:
            result = run_task(study, task)
        # Compiled code can draw from NumPy's generator without a monitored call.
        if snapshot.find_changed_indices():
            used_globals.add(NUMPY_GLOBAL_INDEX)
        if used_globals <= study.seedable_globals:
            return result
    if PYTHON_GLOBAL_INDEX in used_globals:
        raise StudyError(
            "The study draws from the global generator of the module 'random', which "
            "dask also uses, so its results would not be reproducible. Draw only from "
            "rng, or use workers= instead of client=."
        )
    raise StudyError(
        "The study draws from NumPy's global generator, which the threads of a dask "
        "worker share, so its results would not be reproducible. Start worker "
        "processes with threads_per_worker=1, or draw only from rng. scikit-learn "
        "uses that generator wherever random_state is unset, and always in SVR."
    )
