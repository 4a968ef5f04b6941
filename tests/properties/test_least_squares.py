"""Properties of least-squares fits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import esl_stats as es
from esl_stats._numerics import EPS
from esl_stats._numerics.lstsq.solver import solve_least_squares
from tests.helpers import assert_close
from tests.properties.strategies import (
    generate_decimals,
    generate_eighths,
    generate_permutation,
    generate_regression_data,
    generate_scales,
)

with warnings.catch_warnings():
    import statsmodels.api as sm

COVARIANCE_TYPES = st.sampled_from(["classical", "HC0", "HC1", "HC2", "HC3"])
# Drawn values can make a statistic exactly 0, where no relative tolerance applies.
ZERO_TOLERANCE = 1e-14


def add_intercept(X):
    return np.column_stack([np.ones(len(X)), X])


@given(generate_regression_data(max_correlation=0.8), st.data())
def test_normal_equations_match_lstsq(regression_data, data):
    X, y = regression_data
    X = X * data.draw(generate_scales(X.shape[1]))
    solution = solve_least_squares(X, y[:, None])
    assert solution.factor.method == "normal"
    norms = np.linalg.norm(add_intercept(X), axis=0)
    design = add_intercept(X) / norms
    expected = np.linalg.lstsq(design, y)[0]
    # The perturbation bound of least squares, which also limits the accuracy of lstsq.
    condition = np.linalg.cond(design)
    residual_norm = np.sqrt(solution.rss[0])
    sensitivity = condition * np.linalg.norm(expected) + condition**2 * residual_norm
    error = np.linalg.norm(solution.coef[0, 0] * norms - expected)
    assert error <= 50 * EPS * sensitivity


@pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")  # X may be singular
@given(generate_eighths((12, 3)), generate_eighths(12))
def test_fit_is_projection_onto_column_space(X, y):
    design = add_intercept(X)
    fit = es.ols(X=X, y=y)
    expected = design @ np.linalg.lstsq(design, y, rcond=1e-10)[0]
    assert_close(fit.fittedvalues, expected, atol=1e-8)
    assert fit.singularity.rank == np.linalg.matrix_rank(design, tol=1e-8)


@given(generate_regression_data(max_correlation=1 - 1e-12), st.booleans(), st.data())
def test_residuals_are_orthogonal_to_columns(regression_data, intercept, data):
    X, y = regression_data
    weights = data.draw(generate_decimals(len(y), low=0.1, high=10))
    fit = es.ols(X=X, y=y, weights=weights, intercept=intercept)
    design = add_intercept(X) if intercept else X
    weighted_residuals = weights * fit.resid.to_numpy()
    tolerance = 1e-12 * np.abs(design.T) @ np.abs(weighted_residuals)
    assert (np.abs(design.T @ weighted_residuals) <= tolerance).all()


@given(
    regression_data=generate_regression_data(min_columns=3),
    origin=st.sampled_from([0, 1e3, 1e7]),
    combination=generate_decimals(2, low=0.5, high=2),
    data=st.data(),
)
def test_dependency_is_detected_at_any_scale(
    regression_data, origin, combination, data
):
    X, y = regression_data
    p = X.shape[1]
    X = X + origin
    singular_X = np.column_stack([X, X[:, :2] @ combination])
    singular_X *= data.draw(generate_scales(p + 1))
    with pytest.warns(es.EslStatsWarning, match="singular"):
        fit = es.ols(X=singular_X, y=y)
    assert fit.singularity.rank == p + 1
    assert np.flatnonzero(fit.params.iloc[1:].isna()).tolist() == [0, 1, p]
    expected = es.ols(X=X, y=y).tvalues.iloc[3:]
    assert_close(fit.tvalues.iloc[3:-1], expected, rtol=1e-5, atol=1e-5)


@given(generate_regression_data(max_correlation=0.999), COVARIANCE_TYPES, st.data())
def test_statistics_are_invariant_to_scale_and_origin(regression_data, cov, data):
    X, y = regression_data
    p = X.shape[1]
    origin = data.draw(generate_decimals(p, low=-1e4, high=1e4))
    X_scales = data.draw(generate_scales(p, max_exponent=100))
    y_scale = data.draw(generate_scales(1))
    expected = es.ols(X=X, y=y, cov=cov)
    fit = es.ols(X=(X + origin) * X_scales, y=(y + 500) * y_scale, cov=cov)
    assert not fit.singularity.is_singular
    assert_close(fit.tvalues.iloc[1:], expected.tvalues.iloc[1:], rtol=1e-7, atol=1e-7)
    assert_close(fit.rsquared, expected.rsquared, rtol=1e-6, atol=ZERO_TOLERANCE)
    assert_close(
        fit.singularity.condition_number,
        expected.singularity.condition_number,
        rtol=1e-6,
    )


@given(generate_regression_data(), COVARIANCE_TYPES, st.data())
def test_results_are_invariant_to_row_and_column_order(regression_data, cov, data):
    X, y = regression_data
    frame = pd.DataFrame(X).add_prefix("v")
    y = pd.Series(y)
    rows = data.draw(generate_permutation(len(X)))
    columns = data.draw(generate_permutation(X.shape[1]))
    expected = es.ols(X=frame, y=y, cov=cov)
    fit = es.ols(X=frame.iloc[rows, columns], y=y, cov=cov)
    assert_close(
        fit.conf_int().loc[expected.params.index], expected.conf_int(), atol=1e-12
    )
    anova = expected.anova()
    assert_close(fit.anova().loc[anova.index], anova, rtol=1e-7, atol=1e-12)


@given(generate_regression_data(), COVARIANCE_TYPES, st.data())
def test_zero_weight_is_equivalent_to_removing_row(regression_data, cov, data):
    X, y = regression_data
    positive_weights = data.draw(generate_decimals(len(y) - 2, low=0.1, high=10))
    frame = pd.DataFrame(X).add_prefix("v")
    frame["y"] = y
    frame["w"] = [0, 0, *positive_weights]
    frame["g"] = ["only in a zero-weight row", *np.resize(["a", "b"], len(y) - 1)]
    fit = es.ols("y ~ .", frame, weights="w", cov=cov)
    expected = es.ols("y ~ .", frame[2:], weights="w", cov=cov)
    assert fit.nobs == expected.nobs
    assert fit.df_resid == expected.df_resid
    assert_close(fit.params, expected.params, atol=ZERO_TOLERANCE)
    assert_close(fit.bse, expected.bse)
    assert_close(fit.aic, expected.aic)


@given(generate_regression_data(), COVARIANCE_TYPES)
def test_results_match_statsmodels(regression_data, cov):
    X, y = regression_data
    fit = es.ols(X=X, y=y, cov=cov)
    cov_type = "nonrobust" if cov == "classical" else cov
    expected = sm.OLS(y, add_intercept(X)).fit(cov_type=cov_type, use_t=True)
    for name in ("params", "bse", "pvalues", "ssr", "rsquared", "fvalue"):
        assert_close(getattr(fit, name), getattr(expected, name), rtol=1e-7, atol=1e-12)
