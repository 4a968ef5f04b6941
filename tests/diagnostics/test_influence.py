"""Influence measures and the influence check."""

import numpy as np

import esl_stats as es
from benchmarks import truths
from tests.helpers import assert_close
from tests.regression.datasets import generate_regression_data


def test_influence_measures_match_refit_without_row(rng):
    data = generate_regression_data(rng)
    row = 7
    fit = es.ols("y ~ a + b", data, weights="w")
    refit = es.ols("y ~ a + b", data.drop(row), weights="w")
    influence = fit.influence().loc[row]

    refit_predictions = refit.predict(data)
    assert_close(influence.loo_resid, data.y[row] - refit_predictions[row])
    residual_se = refit.sigma * np.sqrt((1 - influence.hat_diag) / data.w[row])
    assert_close(influence.student_resid, fit.resid[row] / residual_se)
    squared_change = np.sum(data.w * (fit.predict(data) - refit_predictions) ** 2)
    assert_close(influence.cooks_d, squared_change / (len(fit.params) * fit.scale))


def test_missing_value_code_is_reported(rng):
    data = truths.LINEAR_DISTRIBUTIONS["linear"].draw(rng, 200)
    data.loc[[3, 50, 90], "x2"] = -200
    check = es.ols("y ~ .", data).checks.loc["influence"]
    assert not check["passed"]
    assert "-200" in check["finding"]
