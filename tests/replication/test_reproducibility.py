"""Detection of non-volatile results that differ when a replication is repeated."""

import itertools
import os

import numpy as np
import pytest

import esl_stats as es

from .functions import make_counting_draw


@pytest.mark.parametrize("name", ["survival_time", "elapsed", "seconds", "x_ms"])
@pytest.mark.parametrize("step", [1e-9, 1.0])
def test_result_is_checked_regardless_of_name_and_magnitude(name, step):
    message = f"result '{name}' in replication 0.* volatile="
    with pytest.raises(es.StudyError, match=message):
        es.replicate(make_counting_draw(name, step), reps=5, workers=1)


def test_seconds_returned_by_an_analysis_is_checked():
    analyses = {"count": make_counting_draw("seconds")}
    with pytest.raises(es.StudyError, match="result 'seconds' of 'count'"):
        es.replicate(lambda rng: rng, reps=5, analyses=analyses)


def test_result_that_differs_on_a_worker_is_rejected():
    with pytest.raises(es.StudyError, match="on the worker, result 'pid'.* volatile="):
        es.replicate(lambda rng: {"pid": os.getpid()}, reps=5, workers=2)


def test_infinite_entry_does_not_hide_a_difference():
    counter = itertools.count()
    with pytest.raises(es.StudyError, match=r"is 1 \(expected 0\)"):
        es.replicate(lambda rng: {"x": [np.inf, next(counter)]}, reps=5, workers=1)


def test_volatile_exempts_only_the_listed_results():
    with pytest.raises(es.StudyError, match="result 'elapsed'"):
        es.replicate(make_counting_draw("elapsed"), reps=5, workers=1, volatile=["x"])
