"""The options of `replicate`, and `replay`."""

import json

import numpy as np
import pytest

import esl_stats as es

from .functions import draw_normal, make_counting_draw, summarize_sample


def test_replay_returns_the_result_of_one_replication():
    ds = es.replicate(summarize_sample, {"n": [15, 60]}, reps=124, workers=1)
    replayed = es.replay(summarize_sample, {"n": 60}, rep=123)
    assert replayed["estimate"] == ds.estimate.sel(n=60, rep=123)


def test_study_stops_at_target_mcse():
    ds = es.replicate(draw_normal, reps=50_000, target_mcse=0.03)
    assert 200 < ds.sizes["rep"] < 3000
    assert ds.x.std(ddof=1) / np.sqrt(ds.sizes["rep"]) <= 0.03


def test_unreached_target_mcse_warns_and_stops_at_reps():
    with pytest.warns(es.EslStatsWarning, match="maximum of reps=300"):
        ds = es.replicate(draw_normal, reps=300, target_mcse=1e-4)
    assert ds.sizes["rep"] == 300


def test_zero_variance_of_a_rare_event_does_not_stop_the_study():
    def draw_rare_event(rng):
        return {"x": rng.random() < 0.0005}

    ds = es.replicate(draw_rare_event, reps=50_000, target_mcse=2e-4)
    assert ds.sizes["rep"] >= 5000


def test_volatile_result_is_not_monitored():
    draw = make_counting_draw("elapsed")
    ds = es.replicate(draw, reps=5000, target_mcse=0.2, workers=1, volatile="elapsed")
    assert ds.sizes["rep"] == 200


def test_volatile_names_are_recorded_in_the_settings():
    draw = make_counting_draw("elapsed")
    ds = es.replicate(draw, reps=5, workers=1, volatile=["elapsed"])
    assert json.loads(ds.attrs["settings"])["volatile"] == ["elapsed"]


def test_unknown_volatile_name_warns():
    with pytest.warns(es.EslStatsWarning, match="volatile lists 'elapsd'"):
        es.replicate(draw_normal, reps=2, volatile=["elapsd"])


@pytest.mark.parametrize("volatile", [True, [1]])
def test_invalid_volatile_is_rejected(volatile):
    with pytest.raises(es.InputError, match="list of result names"):
        es.replicate(draw_normal, volatile=volatile)
