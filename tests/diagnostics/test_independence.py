"""The independence check: clustered rows, serial correlation and trends."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import compute_rate_tolerance, load_esl_table
from tests.regression.datasets import load_statsmodels_dataset


@pytest.fixture
def grunfeld():
    """Return Grunfeld's panel of the investment of firms by year."""
    return load_statsmodels_dataset("grunfeld")


def test_cluster_column_is_detected(grunfeld):
    check = es.ols("invest ~ value + capital", grunfeld).checks.loc["independence"]
    assert not check["passed"]
    assert "cluster='firm'" in check["remedy"]


def test_cluster_index_level_is_detected(grunfeld):
    fit = es.ols("invest ~ value", grunfeld.set_index(["firm", "year"]))
    assert fit.checks.at["independence", "remedy"] == "Use cluster='firm'."


@pytest.mark.parametrize("time", [None, "year"])
@pytest.mark.parametrize("formula", ["invest ~ value | firm", "invest ~ value + firm"])
def test_serial_correlation_within_panel_units_is_detected(grunfeld, formula, time):
    fit = es.ols(formula, grunfeld.sample(frac=1, random_state=0), time=time)
    assert fit.checks.at["independence", "remedy"] == "Use cluster='firm'."


def test_clustered_panel_fit_passes(grunfeld):
    shuffled = grunfeld.sample(frac=1, random_state=0)
    fit = es.ols("invest ~ value | firm", shuffled, cluster="firm")
    assert fit.checks.at["independence", "passed"]


@pytest.mark.parametrize("cov", ["classical", "HAC"])
def test_spurious_regression_of_trends_reports_no_effect(cov):
    fit = es.ols("cpi ~ pop", load_statsmodels_dataset("macrodata"), cov=cov)
    assert "trend" in fit.checks.at["independence", "finding"]
    assert "excludes zero" not in str(fit)


def test_table_sorted_by_response_passes():
    fit = es.ols("lpsa ~ lcavol + lweight", load_esl_table("prostate.csv"))
    assert fit.checks.at["independence", "passed"]


def test_false_positive_rate_in_independent_panel(rng):
    nominal_rate = 0.02  # two tests, each at 1%
    replication_count = 300
    rows = np.arange(400)
    panel = pd.DataFrame({"firm": rows // 4, "year": 2000 + rows % 4})
    failures = []
    for x, y in rng.normal(size=(replication_count, 2, len(panel))):
        fit = es.ols("y ~ x | firm", panel.assign(x=x, y=y))
        failures.append(not fit.checks.at["independence", "passed"])
    assert np.mean(failures) < nominal_rate + compute_rate_tolerance(
        nominal_rate, replication_count
    )
