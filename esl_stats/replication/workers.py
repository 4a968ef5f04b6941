"""Execution backends: the calling thread, threads, local processes or dask."""

import multiprocessing
import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Literal

from .. import options
from .._numerics.threads import get_core_count, limit_blas_threads
from ..errors import InputError
from .cluster import get_process_token, run_on_cluster
from .execution import Study, run_task
from .grid import Cell
from .serialization import run_serialized_task, serialize_study
from .tasks import Task, TaskResult

# Above this worker count, use processes, because threads would contend for the GIL.
_MAX_THREAD_COUNT = 4
# The remaining serial run time that justifies the start-up cost of each backend.
_MIN_WORK_FOR_THREADS_SECONDS = 0.1
_MIN_WORK_FOR_PROCESSES_SECONDS = 2.0
_CLUSTER_POLL_INTERVAL_SECONDS = 0.5
_PROCESS_IDLE_TIMEOUT_SECONDS = 30
_SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}

type Backend = Literal["serial", "threads", "processes", "cluster"]


class WorkerPool:
    """Runs the tasks of one study, serially until `scale_up` selects another backend.

    ``workers`` and ``client`` are the arguments of `replicate`. If both are None,
    workers start only when the remaining work justifies it. ``allow_threads`` permits
    threads instead of processes.
    """

    def __init__(
        self,
        study: Study,
        cells: Sequence[Cell],
        workers: int | None,
        client: Any,
        *,
        allow_threads: bool,
    ) -> None:
        if client is not None and (
            workers is not None or not hasattr(client, "get_executor")
        ):
            raise InputError(
                "client must be a dask.distributed.Client, and cannot be combined "
                "with workers. Pass one Client, or omit client."
            )
        self.study = study
        self.backend: Backend = "serial"
        self._client = client
        # Serialized together with the study, which may reference the same objects.
        self._object_cells = {
            cell.key: cell for cell in cells if _has_non_primitive_arguments(cell)
        }
        self._is_automatic = workers is None and client is None
        if workers is None:
            workers = get_core_count()
        self._worker_count = options.validate_integer("workers", workers)
        self._uses_threads = (
            allow_threads and client is None and workers <= _MAX_THREAD_COUNT
        )
        # A daemonic process cannot have child processes.
        if _is_shutting_down() or (
            multiprocessing.current_process().daemon and not self._uses_threads
        ):
            self._worker_count = 1
        self._executor: Any = None
        self._blas_limit = ExitStack()
        self._cancel_event = threading.Event()
        self._run_id = uuid.uuid4().hex
        self._payload = b""
        self._next_poll_time = 0.0

    def get_max_pending_task_count(self) -> int:
        """Return the maximum number of submitted but unfinished tasks."""
        if self.backend == "serial":
            return 1
        # Workers can join or leave a cluster at any time.
        if self.backend == "cluster" and time.monotonic() > self._next_poll_time:
            self._worker_count = max(sum(self._client.nthreads().values()), 1)
            self._next_poll_time = time.monotonic() + _CLUSTER_POLL_INTERVAL_SECONDS
        return 2 * self._worker_count

    def scale_up(self, remaining_seconds: float) -> None:
        """Start a parallel backend if one was requested or justifies its start-up cost.

        ``remaining_seconds`` is the estimated serial run time, or zero if unknown.
        """
        if self.backend != "serial" or (
            self._client is None and self._worker_count == 1
        ):
            return
        if self._is_automatic and remaining_seconds < (
            _MIN_WORK_FOR_THREADS_SECONDS
            if self._uses_threads
            else _MIN_WORK_FOR_PROCESSES_SECONDS
        ):
            return
        if self._uses_threads:
            from concurrent.futures import ThreadPoolExecutor

            self._blas_limit.enter_context(limit_blas_threads())
            self._executor = ThreadPoolExecutor(self._worker_count)
            self.backend = "threads"
        else:
            self._start_process_or_cluster_backend()

    def _start_process_or_cluster_backend(self) -> None:
        """Serialize the study, then connect to the cluster or start local processes."""
        try:
            self._payload = serialize_study(self.study, self._object_cells)
        except Exception as error:
            if not self._is_automatic:
                raise InputError(
                    f"The function cannot be serialized for workers ({error}). Use "
                    "workers=1."
                ) from error
            self._worker_count = 1
            return
        if self._client is not None:
            self._executor = self._client.get_executor(pure=False)
            self.backend = "cluster"
            return
        # loky needs no __main__ guard in scripts. The pool is not reused across
        # studies, so its processes never run an outdated version of a module.
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            self._worker_count,
            timeout=_PROCESS_IDLE_TIMEOUT_SECONDS,
            env=_SINGLE_THREAD_ENVIRONMENT,
        )
        self.backend = "processes"

    def submit_task(self, task: Task) -> Future[TaskResult]:
        """Schedule ``task``. The serial backend runs it before returning."""
        if self.backend != "cluster" and _is_shutting_down():
            self._worker_count = 1
        elif self.backend == "threads":
            return self._executor.submit(
                run_task, self.study, task, self._cancel_event.is_set
            )
        elif self.backend != "serial":
            if task.cell.key in self._object_cells:  # the payload has its arguments
                task = task._replace(cell=task.cell._replace(arguments={}))
            arguments = (self._payload, self._run_id, task)
            if self.backend == "cluster":
                return self._executor.submit(
                    run_on_cluster, *arguments, get_process_token()
                )
            return self._executor.submit(run_serialized_task, *arguments)
        future: Future[TaskResult] = Future()
        future.set_result(run_task(self.study, task))
        return future

    def close(self, *, kill_workers: bool) -> None:
        """Shut down the backend. ``kill_workers`` terminates busy local processes."""
        self._cancel_event.set()
        match self.backend:
            case "threads":
                with self._blas_limit:
                    self._executor.shutdown(cancel_futures=True)
            case "cluster":
                self._executor.shutdown(wait=False)
            case "processes":
                self._executor.shutdown(wait=kill_workers, kill_workers=kill_workers)


def _has_non_primitive_arguments(cell: Cell) -> bool:
    """Return whether any argument of ``cell`` is not a string, a number or None."""
    return not all(
        isinstance(value, str | int | float | None) for value in cell.arguments.values()
    )


def _is_shutting_down() -> bool:
    """Return whether the main thread has ended, after which executors reject tasks."""
    return not threading.main_thread().is_alive()
