"""Measurement of a workload and its peers, and formatting of the results."""

import gc
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

_COOLDOWN_SECONDS = 0.15  # the previous library's idle threads busy-wait briefly
_MIN_TIMING_SECONDS = 0.5
_MIN_RUNS = 3
_MAX_REPEAT_SECONDS = 3  # after this much time, fewer than _MIN_RUNS are accepted
_MAX_ALTERNATING_SECONDS = 4  # for one run of a case and of all its peers


class Peer(NamedTuple):
    """Another implementation, and the target speedup over it (None for no target)."""

    work: Callable
    target_speedup: float | None = 1


@dataclass
class Case:
    """A workload of esl_stats, and its peers by name.

    Each peer is a `Peer` or a function. Unless ``tolerance`` is None, the results must
    agree within it, relative to the peer's largest absolute value. The time of ``work``
    is divided by ``replication_count``.
    """

    name: str
    work: Callable
    peers: dict = field(default_factory=dict)
    _: KW_ONLY
    tolerance: float | None = 1e-7
    replication_count: int = 1


class PeerTiming(NamedTuple):
    name: str
    seconds: float
    target_speedup: float | None


class Measurement(NamedTuple):
    name: str
    seconds: float
    peak_bytes: int | None
    peers: list[PeerTiming]


class ReportedSeconds(float):
    """The result of a peer that measures its own run time, as R does."""


def measure_best_time(work):
    """Return the minimum time of several runs of ``work``, and its last result.

    Work that takes over three seconds runs once.
    """
    gc.collect()
    time.sleep(_COOLDOWN_SECONDS)
    times = []
    deadline = time.perf_counter() + _MIN_TIMING_SECONDS
    while (
        len(times) < _MIN_RUNS and sum(times) < _MAX_REPEAT_SECONDS
    ) or time.perf_counter() < deadline:
        start = time.perf_counter()
        result = work()
        elapsed = time.perf_counter() - start
        times.append(float(result) if isinstance(result, ReportedSeconds) else elapsed)
    return min(times), result


def measure_peak_memory(work):
    """Return the peak allocation by Python, NumPy and numba, in bytes."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure_case(case):
    """Time ``case`` and its peers, and check that their results agree."""
    thread_counts = _get_thread_counts()
    peak_bytes = measure_peak_memory(case.work) if case.replication_count == 1 else None
    seconds, result = measure_best_time(case.work)
    if peak_bytes is not None and seconds < 1:
        # The first run may have loaded or compiled code.
        peak_bytes = measure_peak_memory(case.work)
    peers = {
        name: peer if isinstance(peer, Peer) else Peer(peer)
        for name, peer in case.peers.items()
    }
    peer_seconds = {}
    for name, peer in peers.items():
        peer_seconds[name], expected = measure_best_time(peer.work)
        _assert_results_agree(result, expected, case.tolerance, f"{case.name}: {name}")
    # Alternating runs compensate for drift in the machine's speed. The peer of a study
    # runs one replication, so it has been timed several times already.
    is_short = seconds + sum(peer_seconds.values()) < _MAX_ALTERNATING_SECONDS
    if peers and (is_short or case.replication_count > 1):
        for _ in range(2):
            seconds = min(seconds, measure_best_time(case.work)[0])
            for name, peer in peers.items():
                peer_seconds[name] = min(
                    peer_seconds[name], measure_best_time(peer.work)[0]
                )
    # A thread limit that was not restored would slow the peers.
    for library, count in _get_thread_counts().items():
        assert thread_counts.get(library, count) == count, f"{case.name}: {library}"
    timings = [
        PeerTiming(name, peer_seconds[name], peer.target_speedup)
        for name, peer in peers.items()
    ]
    return Measurement(case.name, seconds / case.replication_count, peak_bytes, timings)


def _get_thread_counts():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


def _assert_results_agree(actual, expected, tolerance, message):
    if tolerance is None or isinstance(expected, ReportedSeconds | None):
        return
    actual = np.asarray(actual, float).ravel()
    expected = np.asarray(expected, float).ravel()
    atol = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, err_msg=message)


def run_process(*command, **options):
    """Run ``command``, raise if it fails, and return its standard output."""
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def create_r_peers(expression, *, setup="", repeats=1, **arrays):
    """Return {"R": peer}, which times ``expression`` inside R; {} without Rscript.

    Each of ``arrays`` is available in R as a matrix of the same name.
    """

    def run():
        with tempfile.TemporaryDirectory() as directory:
            lines = []
            for name, values in arrays.items():
                np.asarray(values, float).T.tofile(Path(directory, name))
                vector = f'readBin("{name}", "double", {np.size(values)})'
                lines.append(f"{name} <- matrix({vector}, {len(values)})")
            loop = f"for (i in 1:{repeats}) {{{expression}}}"
            lines += [setup, f"cat(system.time({loop})[[3]] / {repeats})"]
            Path(directory, "peer.R").write_text("\n".join(lines))
            return ReportedSeconds(run_process("Rscript", "peer.R", cwd=directory))

    return {"R": run} if shutil.which("Rscript") else {}


def format_duration(seconds):
    """Format ``seconds`` to three significant digits, in s, ms or us."""
    # From 0.9995 of a unit, the next smaller unit would round to 1e+03.
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    if seconds >= 0.9995e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} us"


def format_megabytes(byte_count):
    return f"{byte_count / 1e6:,.0f}" if byte_count >= 1e6 else "<1"


def format_percentages(proportions):
    """Format each proportion as a percentage with one decimal and no percent sign."""
    return [f"{100 * float(proportion):.1f}" for proportion in proportions]


def format_row(*cells):
    """Format one row of a Markdown table."""
    return "| " + " | ".join(map(str, cells)) + " |"


def format_header(*cells):
    """Return the two header lines of a Markdown table."""
    return [format_row(*cells), format_row(*["---"] * len(cells))]
