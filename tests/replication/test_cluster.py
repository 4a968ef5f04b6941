"""Studies on a local dask cluster."""

import logging
import os
import random
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster, SchedulerPlugin, get_worker

import esl_stats as es

THREAD_COUNT = 4
DEADLOCK_TIMEOUT_SECONDS = 120


@contextmanager
def start_client(**options):
    cluster = LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def threaded_client():
    with start_client(n_workers=1, threads_per_worker=THREAD_COUNT) as client:
        yield client


def draw_at_barrier(rng, cell):
    """Wait until THREAD_COUNT tasks are running, which fails if tasks run serially.

    Meanwhile another thread draws from `random`, as dask's event loop does.
    """
    try:
        worker_state = vars(get_worker())
    except ValueError:  # the calling process is repeating a replication
        return {"x": rng.normal()}
    other_thread = threading.Thread(target=random.random)
    other_thread.start()
    other_thread.join()
    barrier = worker_state.setdefault("test_barrier", threading.Barrier(THREAD_COUNT))
    barrier.wait(DEADLOCK_TIMEOUT_SECONDS)
    return {"x": rng.normal()}


def assert_tasks_run_concurrently(client):
    grid = {"cell": range(5 * THREAD_COUNT)}
    ds = es.replicate(draw_at_barrier, grid, reps=1, client=client)
    xr.testing.assert_equal(ds, es.replicate(draw_at_barrier, grid, reps=1, workers=1))


def test_threads_of_a_worker_run_concurrently(threaded_client):
    assert_tasks_run_concurrently(threaded_client)


def test_workers_that_join_late_are_used():
    has_tasks = threading.Event()

    class SubmissionListener(SchedulerPlugin):
        def update_graph(self, *_, **__):
            has_tasks.set()

    def add_worker_after_submission(client):
        has_tasks.wait()
        client.cluster.scale(1)

    with start_client(n_workers=0, threads_per_worker=THREAD_COUNT) as client:
        client.cluster.scheduler.add_plugin(SubmissionListener())
        threading.Thread(target=add_worker_after_submission, args=[client]).start()
        assert_tasks_run_concurrently(client)


@pytest.mark.parametrize(
    ("draw_global", "message"),
    [
        (lambda: np.random.normal(), "NumPy's global generator.* threads_per_worker=1"),
        (lambda: random.random(), "module 'random'"),
        (lambda: random.gauss(), "module 'random'"),
        (random.random, "module 'random'"),
    ],
)
def test_rare_global_draw_on_threads_is_rejected(draw_global, message, threaded_client):
    def draw(rng):
        return {"x": draw_global() if rng.random() < 0.02 else 0.0}

    with pytest.raises(es.StudyError, match=message):
        es.replicate(draw, reps=300, client=threaded_client)


def test_constant_global_seed_on_threads_is_rejected(threaded_client):
    """Each replication leaves the same state, so comparing states cannot detect it."""

    def draw(rng):
        np.random.seed(0)
        return {"x": np.random.normal() + rng.normal()}

    threaded_client.submit(draw, np.random.default_rng(0), pure=False).result()
    with pytest.raises(es.StudyError, match="NumPy's global generator"):
        es.replicate(draw, reps=1, client=threaded_client)


def test_call_site_shared_with_rng_is_monitored(threaded_client):
    def draw(rng):
        sample = random.random if rng.random() < 0.01 else rng.standard_normal
        return {"x": sample()}

    with pytest.raises(es.StudyError, match="module 'random'"):
        es.replicate(draw, reps=1000, client=threaded_client)


def test_private_generators_on_threads_match_serial_results(threaded_client):
    captured = random.Random()

    def draw(rng):
        captured.seed(rng.random())
        local = random.Random(rng.random())
        return {"captured": captured.gauss(), "local": local.random()}

    expected = es.replicate(draw, reps=300, workers=1)
    actual = es.replicate(draw, reps=300, client=threaded_client)
    xr.testing.assert_identical(actual, expected)


def test_simulate_on_threads_matches_serial_results(threaded_client):
    options = {"models": es.KNN(3), "reps": 8, "n": 20}
    expected = es.simulate(workers=1, **options)
    actual = es.simulate(client=threaded_client, **options)
    xr.testing.assert_identical(actual, expected)


def test_numpy_global_draws_match_serial_results_after_a_worker_crash(tmp_path):
    crash_marker = tmp_path / "crashed"

    def draw(rng, n):
        return {"x": rng.normal(size=n).mean() + np.random.normal()}

    def crash_once(rng, n):
        if n == 60 and not crash_marker.exists():
            crash_marker.touch()
            os._exit(1)
        return draw(rng, n)

    grid = {"n": [15, 60]}
    with start_client(n_workers=2, threads_per_worker=1) as client:
        ds = es.replicate(crash_once, grid, reps=300, client=client)
    xr.testing.assert_equal(ds, es.replicate(draw, grid, reps=300, workers=1))
    assert crash_marker.exists()
