"""Compatibility with the stores of each release; see tests/fixtures/README.md."""

import json
import shutil
from functools import partial

import numpy as np
import pytest

import esl_stats as es
from esl_stats.replication import workers
from esl_stats.replication.storage import repetition
from tests.fixtures import studies
from tests.helpers import ROOT, assert_close

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures"
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*failed, giving NaN:esl_stats.EslStatsWarning"
)

RUNNERS_BY_KIND = {
    "function": studies.run_function,
    "analyses": partial(studies.run_analyses, volatile=["elapsed"]),
    "simulation": studies.run_simulation,
}
STORE_NAMES = [
    *(f"function-store-v{version}" for version in (1, 2, 3)),
    *(f"analyses-store-v{version}" for version in (2, 3)),
    *(f"simulation-store-v{version}" for version in (1, 2, 3)),
]


@pytest.fixture
def copy_store(tmp_path):
    return lambda name: shutil.copytree(FIXTURE_DIRECTORY / name, tmp_path / "store")


def read_files(store):
    return {
        path.name: path.read_bytes() for path in store.iterdir() if path.name != "lock"
    }


def get_runner(store_name):
    return RUNNERS_BY_KIND[store_name.partition("-")[0]]


def load_saved_results(name):
    return es.load(FIXTURE_DIRECTORY / f"{name}.nc")


def forbid_computation(monkeypatch):
    """Make the test fail if the engine computes a new replication."""
    monkeypatch.setattr(workers, "run_task", None)


def forbid_repetition(monkeypatch):
    """Make the test fail if the store repeats a stored replication."""
    monkeypatch.setattr(repetition, "run_task", None)


def assert_same_results(actual, expected, ignored=(), atol=1e-12):
    for name in set(expected.data_vars) - set(ignored):
        if expected[name].dtype.kind in "OUT":
            np.testing.assert_array_equal(actual[name], expected[name])
        else:
            assert_close(actual[name], expected[name], atol=atol)


@pytest.mark.parametrize("name", STORE_NAMES)
def test_store_is_migrated_once_without_recomputation(name, copy_store, monkeypatch):
    run = get_runner(name)
    store = copy_store(name)
    expected = load_saved_results(name)
    forbid_computation(monkeypatch)
    assert_same_results(run(store=store), expected)
    assert json.loads((store / "study.json").read_text())["format_version"] == 3
    forbid_repetition(monkeypatch)
    assert_same_results(run(store=store), expected)


@pytest.mark.parametrize("name", STORE_NAMES)
def test_migrated_store_is_extended_without_changing_its_chunks(name, copy_store):
    run = get_runner(name)
    store = copy_store(name)
    original_files = read_files(store)
    run(store=store)
    extended = run(reps=15, store=store)
    assert_same_results(extended, run(reps=15), ignored=("seconds", "elapsed"))
    del original_files["study.json"]
    assert original_files.items() <= read_files(store).items()


@pytest.mark.parametrize("name", [name for name in STORE_NAMES if name.endswith("v3")])
def test_fingerprints_of_format_3_are_stable(name, copy_store, monkeypatch):
    forbid_repetition(monkeypatch)
    store = copy_store(name)
    original_files = read_files(store)
    get_runner(name)(store=store)
    assert read_files(store) == original_files


def draw_without_failures(rng, n, errors):
    x = studies.SCALE * errors(rng, n)
    return {"mean": x.mean(), "skewness": np.mean(studies.standardise(x) ** 3)}


def draw_shifted_in_one_cell(rng, n, errors):
    results = studies.draw_skewness(rng, n, errors)
    return results | {"mean": results["mean"] + (n == 20)}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("kind", "edit", "message"),
    [
        (
            "function",
            {"function": draw_shifted_in_one_cell},
            "'mean' in replication . with n=20",
        ),
        (
            "function",
            {"function": draw_without_failures},
            r"is a success \(expected a failure",
        ),
        ("function", {"function": lambda rng, n, errors: 1 / 0}, "ZeroDivisionError"),
        ("simulation", {"basis": np.exp}, "of 'quadratic'.* give it a new name"),
        ("simulation", {"noise": 0.6}, "train_error"),
    ],
)
def test_edited_study_is_rejected_and_keeps_the_stored_files(
    kind, edit, message, version, copy_store
):
    store = copy_store(f"{kind}-store-v{version}")
    original_files = read_files(store)
    with pytest.raises(es.StoreError, match=message):
        RUNNERS_BY_KIND[kind](store=store, **edit)
    assert original_files.items() <= read_files(store).items()


def test_unreproducible_store_can_be_read_but_not_extended(copy_store):
    """The edited function simulates a library upgrade that changes results."""
    options = {"store": copy_store("function-store-v2"), "assume_unchanged": True}
    loaded = studies.run_function(draw_shifted_in_one_cell, **options)
    assert_same_results(loaded, load_saved_results("function-store-v2"))
    assert "not reproduced" in loaded.attrs["settings"]
    with pytest.raises(es.StoreError, match="can be read, but not extended"):
        studies.run_function(draw_shifted_in_one_cell, reps=13, **options)


def test_error_for_an_undeclared_run_time_suggests_volatile(copy_store):
    with pytest.raises(es.StoreError, match="'elapsed' of 'median'.* volatile="):
        studies.run_analyses(store=copy_store("analyses-store-v2"))


def test_omitted_analysis_is_migrated_in_a_later_run(copy_store):
    store = copy_store("analyses-store-v2")
    analyses = {"mean": studies.estimate_mean}
    es.replicate(
        studies.draw_sample, {"n": [9]}, reps=12, analyses=analyses, store=store
    )
    saved = load_saved_results("analyses-store-v2")
    assert_same_results(RUNNERS_BY_KIND["analyses"](store=store), saved)


def test_new_analysis_of_another_data_function_keeps_legacy_results(copy_store):
    store = copy_store("analyses-store-v2")
    analyses = {"new": studies.estimate_mean}
    es.replicate(
        lambda rng, n: rng.random(n),
        {"n": [9]},
        reps=12,
        analyses=analyses,
        store=store,
    )
    saved = load_saved_results("analyses-store-v2")
    assert_same_results(RUNNERS_BY_KIND["analyses"](store=store), saved)


def test_superseded_revision_is_matched_by_its_results(copy_store, monkeypatch):
    forbid_computation(monkeypatch)
    loaded = studies.run_analyses(
        studies.estimate_mean, store=copy_store("analyses-store-v2")
    )
    estimates = loaded.estimate
    assert_close(
        estimates.sel(analysis="median"), estimates.sel(analysis="mean"), rtol=0
    )


def test_changed_basis_is_recomputed_and_can_be_reverted(copy_store, monkeypatch):
    store = copy_store("simulation-store-v3")
    with pytest.warns(es.EslStatsWarning, match="'quadratic' is recomputed"):
        edited = studies.run_simulation(np.exp, store=store)
    assert_same_results(edited, studies.run_simulation(np.exp))
    forbid_computation(monkeypatch)
    saved = load_saved_results("simulation-store-v3")
    assert_same_results(studies.run_simulation(store=store), saved)


def draw_equivalent(rng, n, errors):
    return studies.draw_skewness(rng, n, errors)


def test_error_for_edited_code_suggests_assume_unchanged(copy_store):
    with pytest.raises(es.StoreError, match="code has changed.* assume_unchanged=True"):
        studies.run_function(draw_equivalent, store=copy_store("function-store-v3"))


def test_assume_unchanged_is_accepted_only_if_results_are_reproduced(copy_store):
    run = partial(studies.run_function, store=copy_store("function-store-v3"))
    with pytest.raises(es.StoreError, match="result 'mean'"):
        run(draw_shifted_in_one_cell, assume_unchanged=True)
    run(draw_equivalent, assume_unchanged=True)
    settings = json.loads(run(draw_equivalent).attrs["settings"])
    assert settings["assumed_unchanged"] == ["the function's code has changed"]


def run_classification(scenario, store, reps=4):
    models = {"linear": es.LeastSquares(), "knn": es.sweep(es.KNN(), k=[1, 5])}
    return es.simulate(scenario, models, n=20, reps=reps, test_points=64, store=store)


@pytest.mark.parametrize("name", ["simulate-store-v1", "simulate-store-v1-migrated"])
def test_classification_store_of_release_0_1_is_read_only(name, copy_store):
    store = copy_store(name)
    expected = load_saved_results("simulate-v1")
    # These depend on the average 1-NN prediction, which over four replications is often
    # exactly at the threshold, so that rounding determines the class.
    ignored = ("wrong_model_error", "sampling_error")
    for _ in range(2):  # the first run migrates; the second reads the latest format
        loaded = run_classification(es.scenario1(), store)
        # Release 0.1.0 summed costs in float32.
        assert_same_results(loaded, expected, ignored, atol=1e-7)
    # Release 0.1.0 integrated the error of a linear rule by another method, so new
    # replications would be inconsistent with the stored ones.
    with pytest.raises(es.StoreError, match="'test_error' of 'linear'"):
        run_classification(es.scenario1(), store, reps=8)


@pytest.mark.parametrize("name", ["simulate-store-v1", "simulate-store-v1-migrated"])
def test_classification_results_of_release_0_1_can_be_reported(name, copy_store):
    store = copy_store(name)
    loaded = run_classification(es.scenario1(), store)
    saved = load_saved_results("simulate-v1")
    report_path = es.report(saved, loaded, to=store / "report.html")
    assert "Least squares or nearest neighbours?" in report_path.read_text("utf-8")


def test_classification_store_of_release_0_1_compares_test_errors(copy_store):
    """Training errors cannot reveal the edit, because that of 1-NN is always zero."""

    class ShiftedTruth(es.GaussianMixture):
        def truth(self, n, points):
            truth = super().truth(n, points)
            return truth._replace(points=truth.points + 1)

    store = copy_store("simulate-store-v1")
    with pytest.raises(es.StoreError, match="'test_error' of 'knn'"):
        run_classification(ShiftedTruth(np.eye(2)), store)


def test_classification_store_of_format_2_opens(copy_store):
    store = copy_store("simulate-store-v2")
    loaded = es.simulate(
        es.scenario1(), es.KNN(5), n=20, reps=4, test_points=64, store=store
    )
    saved = load_saved_results("simulate-v1").sel(model=["knn(k=5)"])
    assert_close(loaded.test_error, saved.test_error, atol=1e-7)


def test_dimension_store_of_format_1_opens(copy_store):
    loaded = es.dimension_study([1, 3], 50, 10, store=copy_store("dimension-store-v1"))
    assert_close(loaded.mse, es.dimension_study([1, 3], 50, 10).mse, atol=1e-12)


def test_array_store_of_format_1_resumes(copy_store):
    run = partial(
        es.replicate, lambda rng, n: {"x": rng.normal(size=n)}, {"n": [3]}, reps=6
    )
    assert_close(run(store=copy_store("store-v1")).x, run().x, rtol=0)
