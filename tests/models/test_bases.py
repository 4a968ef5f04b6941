"""Polynomial and spline bases."""

import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case, load_esl_table, load_r_values


@pytest.mark.parametrize("interface", ["LeastSquares", "ols"])
def test_natural_spline_matches_r(interface):
    expected = load_r_values("bone_natural_spline")
    data = load_esl_table("bone.csv")
    basis = es.Spline(knots=[12, 15, 19])
    queries = pd.DataFrame(expected["at"])
    if interface == "ols":
        fit = es.ols(X=data[["age"]], y=data.spnbmd, basis=basis)
        limits = fit.predict_interval(queries)
    else:
        model = es.LeastSquares(basis).fit(data[["age"]], data.spnbmd)
        limits = model.predict_interval(queries, method="classical")
    assert_close(limits.fit, expected["fit"], rtol=1e-8)
    assert_close(limits.se, expected["se"], rtol=1e-8)


@pytest.mark.parametrize(
    ("natural", "key"), [(False, "prediction"), (True, "natural_prediction")]
)
def test_spline_extrapolation(natural, key):
    data, queries, expected = load_case("spline-outside-range")
    model = es.LeastSquares(es.Spline(knots=[3, 7], natural=natural))
    assert_close(model.fit(data[["x"]], data.y).predict(queries), expected[key])


def test_queries_outside_spline_range_are_flagged():
    data, queries, _ = load_case("spline-outside-range")
    model = es.LeastSquares(es.Spline(knots=[3, 7], natural=False))
    model.fit(data[["x"]], data.y)
    assert model.extrapolated(queries).tolist() == [True, False, True]


def test_spline_cross_validation_can_hold_out_extreme_rows():
    data, _, expected = load_case("spline-outside-range")
    model = es.LeastSquares(es.Spline(knots=[3, 7], natural=False))
    assert_close(
        es.cross_validate(model, data[["x"]], data.y).error, [expected["loo_mse"]]
    )


def test_polynomial_coefficients_refer_to_raw_powers(rng):
    X = rng.normal(5, 1, size=(50, 2))
    a, b = X.T
    y = 1 + 2 * a - b + 0.5 * a * a + 3 * a * b - 4 * b * b
    model = es.LeastSquares(es.Polynomial(2)).fit(X, y)
    assert model.terms_ == ["x1", "x2", "x1^2", "x1:x2", "x2^2"]
    assert_close([model.intercept_, *model.coef_], [1, 2, -1, 0.5, 3, -4])
