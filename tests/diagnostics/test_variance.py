"""The equal-variance check, on Engel's heteroscedastic food expenditure data."""

import pytest

import esl_stats as es
from tests.regression.datasets import load_statsmodels_dataset


def fit_engel(cov):
    return es.ols("foodexp ~ income", load_statsmodels_dataset("engel"), cov=cov)


def test_classical_covariance_fails_and_robust_is_recommended():
    check = fit_engel("classical").checks.loc["equal variance"]
    assert not check["passed"]
    assert "cov='robust'" in check["remedy"]


def test_robust_covariance_passes():
    assert fit_engel("robust").checks.at["equal variance", "passed"]


def test_summary_of_failed_fit_shows_robust_interval():
    income_row = fit_engel("classical").summary().table.rows[1]
    expected_upper = fit_engel("robust").conf_int().upper["income"]
    assert float(income_row[-1]) == pytest.approx(expected_upper, rel=1e-3)
