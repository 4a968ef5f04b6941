"""Thread parallelism over blocks, with results independent of the thread count."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from ..progress import ProgressMonitor


class _ThreadState(threading.local):
    is_serial = False  # whether this thread is inside `run_serially`


_thread_state = _ThreadState()
_blas_lock = threading.Lock()
# One entry per active `limit_blas_threads` context. The first entry is the limiter that
# restores the user's setting, and the others are None.
_blas_limiters: list[Any] = []


def get_core_count() -> int:
    """Return the number of usable cores.

    This is 1 after the main thread has exited, because Python then starts no pool.
    """
    return _count_available_cores() if threading.main_thread().is_alive() else 1


@cache
def _count_available_cores() -> int:
    """Count the cores that CPU affinity and container quotas allow."""
    from joblib import cpu_count

    return cpu_count()


@cache
def _get_thread_pool() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(
        max_workers=max(get_core_count() - 1, 1), thread_name_prefix="esl_stats"
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_thread_pool.cache_clear)


@cache
def _get_blas_controllers(is_scipy_imported: bool) -> tuple[Any, Any]:
    """Return controllers of the BLAS libraries with process-wide and per-thread limits.

    ``is_scipy_imported`` is only a cache key: SciPy loads another BLAS library.
    """
    from threadpoolctl import ThreadpoolController

    all_blas = ThreadpoolController().select(user_api="blas")
    # select() matches the libraries that meet either condition.
    per_thread = all_blas.select(threading_layer="openmp", internal_api="mkl")
    process_wide_paths = [
        library["filepath"]
        for library in all_blas.info()
        if library not in per_thread.info()
    ]
    return all_blas.select(filepath=process_wide_paths), per_thread


def _release_limit_ownership(controller: Any) -> None:
    """Allow any thread to make the next change to the BLAS thread limit.

    In threadpoolctl, the thread that sets OpenBLAS's limit owns it until that thread
    exits a ``with`` block, and changes from other threads are silently ignored.
    """
    with controller.limit(limits=None):
        pass


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread until the last of these contexts exits, in any thread.

    Enter the context before starting threads, in case the caller owns the limit.
    """
    with _blas_lock:
        process_wide, per_thread = _get_blas_controllers("scipy.linalg" in sys.modules)
        if _blas_limiters:
            _blas_limiters.append(None)
        else:
            _blas_limiters.append(process_wide.limit(limits=1))
            _release_limit_ownership(process_wide)
    try:
        with per_thread.limit(limits=1):
            yield
    finally:
        with _blas_lock:
            if limiter := _blas_limiters.pop():
                limiter.restore_original_limits()
                _release_limit_ownership(process_wide)


@contextmanager
def run_serially() -> Iterator[None]:
    """Keep `map_blocks` and BLAS on the calling thread, to avoid nested parallelism."""
    if _thread_state.is_serial:
        yield
        return
    _thread_state.is_serial = True
    try:
        with limit_blas_threads():
            yield
    finally:
        _thread_state.is_serial = False


def map_blocks[T](
    function: Callable[[slice], T], length: int, block_size: int
) -> list[T]:
    """Call ``function`` in parallel on consecutive slices of ``range(length)``.

    Each slice has at most ``block_size`` elements. Return the results in slice order.
    """
    if length <= block_size:
        return [function(slice(0, length))]
    slices = [
        slice(start, min(start + block_size, length))
        for start in range(0, length, block_size)
    ]
    if _thread_state.is_serial:
        return list(map(function, slices))
    results: list[Any] = [None] * len(slices)
    queue = iter(range(len(slices)))

    def process_queue(report_progress: Callable[[int], None] = lambda _: None) -> None:
        try:
            with run_serially():
                for index in queue:
                    results[index] = function(slices[index])
                    report_progress(index + 1)
        finally:
            # After an error or Ctrl-C, empty the queue so that the other threads stop.
            for _ in queue:
                pass

    with limit_blas_threads(), closing(ProgressMonitor(len(slices))) as monitor:
        worker_count = min(get_core_count(), len(slices)) - 1
        try:
            futures = [
                _get_thread_pool().submit(process_queue) for _ in range(worker_count)
            ]
        except RuntimeError:  # the main thread has just exited
            futures = []
        process_queue(monitor.update)
        for future in futures:
            if not future.cancel():
                future.result()
    return results
