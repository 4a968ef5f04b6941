"""Diagnostic plots of a least-squares fit, with statsmodels as the reference."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import assert_points, get_horizontal_limits, get_texts

FORMULA = "y ~ a + b"


@pytest.fixture(scope="module")
def linear_data():
    """Return data that satisfy the classical assumptions."""
    a, b, noise = np.random.default_rng(1).normal(size=(3, 60))
    return pd.DataFrame({"a": a, "b": 3 * b, "y": a - b + noise})


@pytest.fixture(scope="module")
def fit(linear_data):
    return es.ols(FORMULA, linear_data)


@pytest.fixture(scope="module")
def reference(linear_data):
    return smf.ols(FORMULA, linear_data).fit()


@pytest.mark.parametrize("standardise", [False, True])
def test_coefficients_draw_slopes_and_intervals(
    fit, reference, linear_data, standardise
):
    ax = es.plot.coefficients(fit, standardise=standardise)
    scale = linear_data[["a", "b"]].std(ddof=0) if standardise else 1
    bars, markers = ax.collections
    assert get_texts(ax.get_yticklabels()) == ["a", "b"]
    assert_points(markers.get_offsets(), reference.params[1:] * scale, [0, 1])
    assert_close(
        get_horizontal_limits(bars), reference.conf_int()[1:].mul(scale, axis=0)
    )


def test_coefficients_keep_20_largest_t_statistics(rng):
    X = rng.normal(size=(200, 25))
    fit = es.ols(X=X, y=X[:, 5:].sum(axis=1) + rng.normal(size=200))
    labels = get_texts(es.plot.coefficients(fit).get_yticklabels())
    assert labels == [f"x{i}" for i in range(6, 26)]


def test_residuals_are_drawn_against_fitted_values(fit, reference):
    ax = es.plot.residuals(fit)
    points = ax.collections[0].get_offsets()
    assert_points(points, reference.fittedvalues, reference.resid)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("fitted value", "residual")


def test_residual_means_use_bins_of_ten_rows(fit, reference):
    points = np.column_stack([reference.fittedvalues, reference.resid])
    expected = points[points[:, 0].argsort()].reshape(6, 10, 2).mean(axis=1)
    assert_close(es.plot.residuals(fit).lines[-1].get_xydata(), expected)


def test_weighted_residuals_are_scaled(linear_data):
    weights = np.linspace(0.5, 1.5, 60)
    ax = es.plot.residuals(es.ols(FORMULA, linear_data, weights))
    reference = smf.wls(FORMULA, linear_data, weights=weights).fit()
    points = ax.collections[0].get_offsets()
    assert_points(points, reference.fittedvalues, reference.wresid)
    assert ax.get_ylabel() == "weighted residual"


def test_qq_draws_sorted_residuals_against_normal_quantiles(fit, reference):
    residuals = reference.get_influence().resid_studentized_internal
    quantiles = norm.ppf(np.arange(0.5, 60) / 60)
    points = es.plot.qq(fit).collections[0].get_offsets()
    assert_points(points, quantiles, np.sort(residuals))


def test_influence_draws_residuals_against_leverage(fit, reference):
    influence = reference.get_influence()
    ax = es.plot.influence(fit)
    assert_points(
        ax.collections[0].get_offsets(),
        influence.hat_matrix_diag,
        influence.resid_studentized_internal,
    )
    assert ax.get_xlabel() == "leverage"


def test_influence_labels_three_largest_cooks_distances(fit, reference):
    distances, _ = reference.get_influence().cooks_distance
    expected = [str(row) for row in np.argsort(-distances)[:3]]
    assert get_texts(es.plot.influence(fit).texts) == expected
