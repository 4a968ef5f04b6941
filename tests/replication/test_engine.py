"""Failed replications, memory limits, and resumption after an interruption."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import esl_stats as es

from .functions import draw_normal

# With limit=-99, every replication of the first cell fails.
LIMIT_GRID = {"limit": [-99, 1]}


def fail_above_limit(rng, limit):
    x = rng.normal()
    if x > limit:
        raise ValueError("too large")
    return {"x": x}


def run_with_failures(store):
    with pytest.warns(es.EslStatsWarning, match="ValueError: too large"):
        return es.replicate(fail_above_limit, LIMIT_GRID, reps=100, store=store)


def test_failed_replications_are_recorded_and_not_redrawn(tmp_path):
    ds = run_with_failures(tmp_path)
    draws = es.replicate(lambda rng, limit: draw_normal(rng), LIMIT_GRID, reps=100).x
    is_failure = draws > draws.limit
    xr.testing.assert_equal(ds.x, draws.where(~is_failure))
    xr.testing.assert_equal(ds.failure == "ValueError: too large", is_failure)
    assert ds.attrs["n_failed"] == is_failure.sum()


def test_failures_are_restored_from_a_store(tmp_path):
    computed = run_with_failures(tmp_path)
    xr.testing.assert_identical(run_with_failures(tmp_path), computed)


def test_function_that_always_fails_stops_and_leaves_the_store_reusable(tmp_path):
    with pytest.raises(es.StudyError, match="ZeroDivisionError"):
        es.replicate(lambda rng: 1 / 0, reps=10**6, store=tmp_path)
    assert es.replicate(draw_normal, reps=3, store=tmp_path).x.notnull().all()


def test_results_that_exceed_memory_are_rejected():
    with pytest.raises(es.InputError, match="GiB"):
        es.replicate(lambda rng: {"x": np.zeros(10**6)}, reps=10**6)


# Logs one byte per call. If STOP_SIGNAL is set, the first call after 120 sends that
# signal to the script's own main process, and every call after 120 blocks.
INTERRUPTIBLE_SCRIPT = """
import contextlib, os, signal, sys, threading
import esl_stats as es

def draw(rng, n):
    with open("calls", "a") as log:
        log.write(".")
    if "STOP_SIGNAL" in os.environ and os.path.getsize("calls") > 120:
        with contextlib.suppress(FileExistsError):
            os.mkdir("signal_sent")
            stop_signal = getattr(signal, os.environ["STOP_SIGNAL"])
            os.kill(int(os.environ["MAIN_PROCESS_ID"]), stop_signal)
        threading.Event().wait()
    return {"x": rng.normal() * n}

os.environ["MAIN_PROCESS_ID"] = str(os.getpid())
signal.signal(signal.SIGINT, signal.default_int_handler)
worker_count = int(sys.argv[1])
ds = es.replicate(draw, {"n": [1, 2]}, reps=150, store="store", workers=worker_count)
es.save(ds, "results.nc")
"""


def count_stored_replications(store):
    bounds = [path.stem.split("-")[2:] for path in store.glob("chunk-*")]
    return sum(int(stop) - int(start) for start, stop in bounds)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("stop_signal", "worker_count"),
    [("SIGKILL", "1"), ("SIGINT", "1"), ("SIGINT", "2")],
)
def test_interrupted_study_resumes(tmp_path, stop_signal, worker_count):
    (tmp_path / "study.py").write_text(INTERRUPTIBLE_SCRIPT)
    command = [sys.executable, "study.py", worker_count]
    environment = os.environ | {"STOP_SIGNAL": stop_signal}
    interrupted = subprocess.run(
        command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL
    )
    assert interrupted.returncode == -getattr(signal, stop_signal)
    stored_count = count_stored_replications(tmp_path / "store")
    assert 0 < stored_count <= 120

    call_log = tmp_path / "calls"
    call_log.unlink()
    subprocess.run(command, cwd=tmp_path, check=True)
    # As a check, each cell repeats up to one stored and one new replication.
    repeated_count = call_log.stat().st_size - (300 - stored_count)
    assert 0 <= repeated_count <= 4
    expected = es.replicate(
        lambda rng, n: {"x": rng.normal() * n}, {"n": [1, 2]}, reps=150
    )
    xr.testing.assert_equal(es.load(tmp_path / "results.nc"), expected)
