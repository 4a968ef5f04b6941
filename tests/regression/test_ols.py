"""Coefficients, options and the result object of `ols`."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import esl_stats as es
from tests.helpers import assert_close, load_case
from tests.regression.assertions import assert_fit_matches_case, fit_with_warning


@pytest.mark.parametrize("name", ["column-scales", "everyday-units-classifier"])
def test_badly_scaled_columns_match_exact_solution(name):
    data, _, expected = load_case(name)
    assert_fit_matches_case(es.ols("y ~ .", data), expected)


def test_classifier_on_badly_scaled_columns_matches_exact_solution():
    data, _, expected = load_case("everyday-units-classifier")
    X = data[["price", "rate"]]
    classifier = es.Classifier(es.LeastSquares()).fit(X, data.y)
    assert classifier.predict(X).tolist() == expected["classes"]


def test_polynomial_basis_of_integers_matches_exact_solution():
    data, _, expected = load_case("integer-powers")
    fit = es.ols(X=data[["x"]], y=data.y, basis=es.Polynomial(3))
    assert_fit_matches_case(fit, expected)


@pytest.mark.parametrize("terms", ["x + I(x**2) + I(x**3)", "poly(x, 3, raw=True)"])
def test_formula_powers_of_integers_match_exact_solution(terms):
    data, _, expected = load_case("integer-powers")
    assert_close(es.ols(f"y ~ {terms}", data).params, list(expected["coef"].values()))


def solve_in_rational_arithmetic(X, y):
    """Solve the normal equations exactly, by Gauss-Jordan elimination."""
    augmented = np.vectorize(Fraction)(np.column_stack([X, y]))
    system = augmented[:, :-1].T @ augmented
    for j in range(len(system)):
        system[j] /= system[j, j]
        is_other_row = np.arange(len(system)) != j
        system[is_other_row] -= np.outer(system[is_other_row, j], system[j])
    return system[:, -1].astype(float)


def test_ill_conditioned_solution_is_accurate_to_14_digits(rng):
    x1 = 1e6 + rng.normal(size=12)
    x2 = x1 + 1e-4 * rng.normal(size=12)
    y = rng.normal(size=12)
    design = np.column_stack([np.ones(12), x1, x2])
    expected = solve_in_rational_arithmetic(design, y)
    assert_close(es.ols(X=design[:, 1:], y=y).params, expected, rtol=1e-14)


def test_constant_response_has_undefined_statistics():
    data, _, expected = load_case("constant-y")
    fit = fit_with_warning("y ~ x", data, match="constant")
    assert fit.params.to_dict() == expected["coef"]
    assert fit.rss == 0
    assert np.isnan([fit.rsquared, fit.fvalue, *fit.pvalues]).all()


def test_perfect_fit_has_undefined_p_values():
    data, _, expected = load_case("perfect-fit")
    fit = fit_with_warning("y ~ x + z", data, match="perfect")
    assert fit.params.to_dict() == expected["coef"]
    assert fit.rss == 0
    assert fit.rsquared == 1
    assert fit.pvalues.isna().all()


@pytest.mark.parametrize("cov", ["classical", "HC0", "HC3", "HAC"])
def test_saturated_fit_has_undefined_standard_errors(cov):
    data, _, expected = load_case("rows-equal-columns")
    fit = fit_with_warning(
        "y ~ u + v", data, cov=cov, match="no residual degrees of freedom"
    )
    assert_close(fit.params, expected["coef"])
    assert fit.rsquared == 1
    inference = pd.concat([fit.bse, fit.pvalues, fit.conf_int()], axis=1)
    assert inference.isna().all(axis=None)


def test_r_squared_is_centred_if_design_spans_constant(data):
    assert_close(
        es.ols("y ~ 0 + g + a", data).rsquared, es.ols("y ~ g + a", data).rsquared
    )


def test_r_squared_is_uncentred_without_constant(data):
    assert_close(
        es.ols("y ~ 0 + a", data).rsquared, smf.ols("y ~ 0 + a", data).fit().rsquared
    )


@pytest.fixture(params=["C", "F"])
def large_arrays(rng, request):
    """Return y and an X that is too large to be copied, in each memory order."""
    X = np.asarray(rng.normal(size=(120_000, 10)), order=request.param)
    return X, rng.normal(size=len(X))


def test_large_fit_matches_numpy_lstsq(large_arrays):
    X, y = large_arrays
    expected, *_ = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)
    assert_close(es.ols(X=X, y=y, cov="HC1").params, expected)


def test_large_fit_detects_mutated_input(large_arrays):
    X, y = large_arrays
    fit = es.ols(X=X, y=y, cov="HC1")
    X[:, 3] *= -1
    with pytest.raises(es.InputError, match="edited"):
        fit.influence()


def test_small_inputs_are_copied(data):
    X = data[["a", "b"]].to_numpy(copy=True)
    y = data.y.to_numpy(copy=True)
    expected = es.ols(X=X, y=y).influence()
    fit = es.ols(X=X, y=y)
    X[:] = 0
    y[:] = 0
    assert_close(fit.influence(), expected)


@pytest.mark.parametrize("formula", ["y ~ bs(a, df=5) + g", "y ~ a.fillna(0)"])
def test_unpickled_result_predicts(data, formula):
    fit = es.ols(formula, data)
    assert_close(pickle.loads(pickle.dumps(fit)).predict(data), fit.fittedvalues)


def test_xarray_export_round_trips_through_netcdf(data, tmp_path):
    fit = es.ols("y ~ a * g + b", data)
    es.save(fit.to_xarray(), tmp_path / "fit.nc")
    assert_close(es.load(tmp_path / "fit.nc").bse.to_series(), fit.bse)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "HC4"}, "cov='HC4'"),
        ({"cov": "cluster"}, "require each other"),
        ({"maxlags": 2}, "HAC"),
        ({"weights": "a"}, "must not be negative"),
        ({"weights": [1, 2]}, "90 rows"),
        ({"intercept": False}, r"0 \+"),
    ],
)
def test_invalid_option_is_rejected(data, options, message):
    with pytest.raises(es.InputError, match=message):
        es.ols("y ~ a", data, **options)
