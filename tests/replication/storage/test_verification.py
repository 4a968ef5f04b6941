"""Reuse of stored analyses, and detection of edits by repeating replications."""

import math
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

import esl_stats as es
from esl_stats.inference.covariance.registry import COVARIANCES
from esl_stats.replication.storage import repetition
from tests.helpers import assert_close

# A file, because a counter variable would be part of the analysis's fingerprint.
CALL_LOG = Path("calls")


def estimate_mean_and_log(data):
    CALL_LOG.touch()
    return {"estimate": data.mean()}


@pytest.fixture
def run_analyses(tmp_path, monkeypatch):
    """Return a function that runs analyses on a store in which "mean" is complete."""
    monkeypatch.chdir(tmp_path)

    def generate_sample(rng):
        return rng.normal(size=5)

    def run(**analyses):
        analyses = {"mean": estimate_mean_and_log} | analyses
        return es.replicate(generate_sample, reps=40, analyses=analyses, store="store")

    run()
    CALL_LOG.unlink()
    return run


def test_adding_an_analysis_does_not_recompute_the_others(run_analyses):
    run_analyses(other=lambda data: {"estimate": data.max()})
    assert not CALL_LOG.exists()


def test_only_the_edited_analysis_is_recomputed(run_analyses):
    run_analyses(other=lambda data: {"estimate": data.max()})
    message = "'other' is recomputed.* 40 previous replications"
    with pytest.warns(es.EslStatsWarning, match=message):
        ds = run_analyses(other=lambda data: {"estimate": 2 * data.mean()})
    assert not CALL_LOG.exists()
    assert_close(
        ds.estimate.sel(analysis="other"), 2 * ds.estimate.sel(analysis="mean")
    )


def test_source_edited_after_import_is_not_attributed_to_the_imported_function(
    import_source, tmp_path
):
    options = {"reps": 3, "store": tmp_path / "store"}
    original = import_source("def draw(rng): return {'x': rng.normal()}").draw
    edited = import_source("def draw(rng): return {'x': 2 * rng.normal()}").draw
    expected = es.replicate(original, **options)
    with pytest.raises(es.StoreError, match="result 'x' in replication 0"):
        es.replicate(edited, **options)
    assert es.replicate(original, **options).equals(expected)


def format_clipped_draw(maximum):
    return f"def draw(rng): return {{'x': min(rng.normal(), {maximum})}}"


def compile_without_source(maximum):
    namespace = {}
    exec(format_clipped_draw(maximum), namespace)
    return namespace["draw"]


def test_unchanged_function_without_source_reopens_its_store(tmp_path):
    options = {"reps": 300, "store": tmp_path}
    expected = es.replicate(compile_without_source(99), **options)
    assert es.replicate(compile_without_source(99), **options).equals(expected)


def test_edit_of_one_replication_is_detected_without_source(tmp_path):
    options = {"reps": 300, "store": tmp_path}
    draws = es.replicate(compile_without_source(99), **options).x.values
    second_largest = np.sort(draws)[-2]
    with pytest.raises(es.StoreError, match=f"replication {draws.argmax()} "):
        es.replicate(compile_without_source(second_largest), **options)


def test_edit_of_one_replication_is_detected_when_source_becomes_available(
    import_source, tmp_path
):
    options = {"reps": 300, "store": tmp_path / "store"}
    draws = es.replicate(compile_without_source(99), **options).x.values
    second_largest = np.sort(draws)[-2]
    edited = import_source(format_clipped_draw(second_largest)).draw
    with pytest.raises(es.StoreError, match="result 'x'"):
        es.replicate(edited, **options)


def test_repetition_timeout_warns(tmp_path, monkeypatch):
    es.replicate(compile_without_source(99), reps=30, store=tmp_path)
    monkeypatch.setattr(repetition, "_SAMPLE_TIMEOUT_SECONDS", -math.inf)
    with pytest.warns(es.EslStatsWarning, match="source is unavailable.* 1 of its 30"):
        es.replicate(compile_without_source(99), reps=30, store=tmp_path)


def test_refitted_model_is_detected_when_extending(tmp_path):
    X = np.arange(20.0)[:, None]
    true_model = LinearRegression().fit(X, X[:, 0])

    def estimate_slope(rng):
        return {"slope": LinearRegression().fit(X, true_model.predict(X)).coef_[0]}

    es.replicate(estimate_slope, reps=3, store=tmp_path)
    true_model.fit(X, 5 * X[:, 0])
    with pytest.raises(es.StoreError, match="'true_model', which the function uses"):
        es.replicate(estimate_slope, reps=6, store=tmp_path)


def test_rare_effect_of_a_refitted_model_is_detected(tmp_path):
    true_model = Ridge().fit([[0], [1]], [0, 1])

    def draw(rng):
        x = rng.normal()
        return {"x": x + (true_model.coef_[0] if rng.random() < 0.005 else 0)}

    es.replicate(draw, reps=600, store=tmp_path, workers=1)
    true_model.fit([[0], [1]], [0, 9])
    message = "'true_model', which the function uses"
    with pytest.raises(es.StoreError, match=message) as error:
        es.replicate(draw, reps=600, store=tmp_path, workers=1)
    assert "volatile" not in str(error.value)


def test_edited_covariance_estimator_is_detected(tmp_path, monkeypatch):
    def draw(rng):
        fit = es.ols(X=rng.normal(size=9), y=rng.normal(size=9), cov="custom")
        return {"se": fit.bse}

    original = es.Covariance(lambda scores, _: scores.T @ scores)
    edited = es.Covariance(lambda scores, _: 2 * scores.T @ scores)
    monkeypatch.setitem(COVARIANCES, "custom", original)
    es.replicate(draw, reps=2, store=tmp_path)
    monkeypatch.setitem(COVARIANCES, "custom", edited)
    with pytest.raises(es.StoreError, match="result 'se'"):
        es.replicate(draw, reps=2, store=tmp_path)


def test_new_private_attribute_of_a_fitted_model_is_accepted(tmp_path):
    model = es.KNN(1).fit([[0.0]], [1.0])

    def draw(rng):
        return {"x": model.predict([[0.0]]) + rng.normal()}

    expected = es.replicate(draw, reps=3, store=tmp_path)
    model._new_attribute = "added by a later release"
    extended = es.replicate(draw, reps=5, store=tmp_path)
    assert extended.isel(rep=slice(3)).equals(expected)
