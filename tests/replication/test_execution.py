"""Isolation between analyses, and the recording of their failures and warnings."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xarray as xr

import esl_stats as es
from tests.helpers import assert_close

REPS = 300


def generate_sample(rng):
    return rng.normal(size=5)


def estimate_mean(data):
    return {"estimate": data.mean()}


def fail_or_overwrite_data(data):
    if data[0] > 0.43:  # with probability 1/3
        raise ValueError("no convergence")
    warnings.warn("slow", stacklevel=1)
    data[:] = 99
    return {"estimate": 1.0}


@pytest.fixture(scope="module")
def ds():
    analyses = {"faulty": fail_or_overwrite_data, "mean": estimate_mean}
    with pytest.warns(es.EslStatsWarning, match="no convergence"):
        return es.replicate(generate_sample, reps=REPS, analyses=analyses)


def test_analysis_that_modifies_its_data_does_not_affect_another(ds):
    expected = es.replicate(
        generate_sample, reps=REPS, analyses={"mean": estimate_mean}
    )
    xr.testing.assert_equal(ds.estimate.sel(analysis=["mean"]), expected.estimate)


def test_failures_are_attributed_to_their_analysis(ds):
    failure_rate = ds.failed.sel(analysis="faulty").mean()
    standard_error = np.sqrt(1 / 3 * 2 / 3 / REPS)
    assert abs(failure_rate - 1 / 3) < 3 * standard_error
    assert not ds.failed.sel(analysis="mean").any()


def test_warnings_are_attributed_to_their_replication(ds):
    faulty = ds.sel(analysis="faulty")
    assert (faulty.warning.str.contains("slow") == ~faulty.failed).all()


def test_analyses_are_timed(ds):
    assert (ds.seconds.sel(analysis="mean") > 0).all()


def test_report_lists_failures_before_figures(ds, tmp_path):
    html = es.report(ds, to=tmp_path / "report.html").read_text("utf-8")
    assert html.index("no convergence") < html.index("<svg")


def test_failing_model_does_not_affect_other_models():
    class FailingSmoother(es.Smoother):
        def row_weights(self, X, Q):
            if X[0, 0] > 0.5:
                raise ValueError("no convergence")
            return np.full((len(Q), len(X)), 1 / len(X))

    expected = es.simulate(es.scenario1(), {"knn": es.KNN(5)}, n=30, reps=20)
    models = {"failing": FailingSmoother(), "knn": es.KNN(5)}
    with pytest.warns(es.EslStatsWarning, match="no convergence"):
        actual = es.simulate(es.scenario1(), models, n=30, reps=20)
    assert actual.test_error.sel(model="failing").isnull().any()
    for name in ("test_error", "bias2"):
        assert_close(actual[name].sel(model=["knn"]), expected[name], rtol=0)


def test_name_error_in_a_statsmodels_formula_is_reported():
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [1, 3, 2]})

    def fit_undefined_term(rng):
        return {"coef": smf.ols("y ~ absent", frame).fit().params}

    with pytest.raises(es.StudyError, match="name 'absent' is not defined"):
        es.replicate(fit_undefined_term, reps=2)
