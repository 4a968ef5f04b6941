"""Selection of the execution backend, and studies in local processes."""

import multiprocessing
import os

import pytest
import xarray as xr

import esl_stats as es
from esl_stats.replication import workers
from esl_stats.replication.execution import Study

from .functions import draw_normal, summarize_sample


def test_lambda_in_worker_processes_matches_serial_results():
    grid = {"n": [15, 60]}
    ds = es.replicate(
        lambda rng, n: summarize_sample(rng, n) | {"pid": os.getpid()},
        grid,
        reps=300,
        workers=2,
        volatile=["pid"],
    )
    assert os.getpid() not in ds.pid
    expected = es.replicate(summarize_sample, grid, reps=300, workers=1)
    xr.testing.assert_equal(ds.drop_vars("pid"), expected)


@pytest.mark.parametrize(
    ("remaining_seconds", "expected_backend"), [(1.0, "serial"), (3.0, "processes")]
)
def test_processes_start_automatically_only_for_long_studies(
    remaining_seconds, expected_backend, monkeypatch
):
    monkeypatch.setattr(workers, "get_core_count", lambda: 2)
    study = Study(draw_normal, seed=1)
    pool = workers.WorkerPool(
        study, cells=[], workers=None, client=None, allow_threads=False
    )
    pool.scale_up(remaining_seconds)
    pool.close(kill_workers=False)
    assert pool.backend == expected_backend


def count_replications_with_two_workers():
    return es.replicate(draw_normal, reps=400, workers=2).x.size


def test_study_runs_inside_a_daemonic_process():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(count_replications_with_two_workers) == 400
