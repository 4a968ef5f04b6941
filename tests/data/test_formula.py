"""Formula syntax, built-in transforms and the encoding of terms."""

import numpy as np
import pytest

import esl_stats as es
from tests.helpers import assert_close


@pytest.mark.parametrize(
    "term", ["x^2", "x**2", "(x)^2", "log(x)^2", "(x + 1)^2", "(x:z)^2", "I(x^2)"]
)
def test_ambiguous_power_is_rejected(data, term):
    with pytest.raises(es.InputError, match=r"I\(x\*\*2\)"):
        es.ols(f"y ~ z + {term}", data)


def test_power_of_sum_expands_to_interactions(data):
    fit = es.ols("y ~ (x + z)^2", data)
    assert fit.params.index.tolist() == ["Intercept", "x", "z", "x:z"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ log(x - 2)", r"log\(x - 2\) is infinite or undefined at row"),
        ("x + z", "one response"),
        ("y - z ~ x", "one response"),
        ("y ~ x +", "Cannot parse"),
        ("y ~ x + y", "both sides"),
    ],
)
def test_invalid_formula_is_rejected(data, formula, message):
    with pytest.raises(es.InputError, match=message):
        es.ols(formula, data)


def test_exp10_raises_ten_to_the_argument(data):
    expected = es.ols(X=10**data.x, y=data.y)
    assert_close(es.ols("y ~ exp10(x)", data).params, expected.params)


@pytest.fixture
def incomplete_data(data):
    """Return ``data`` with x missing at index 2 and g missing at index 5."""
    return data.assign(x=data.x.mask(data.index == 2), g=data.g.mask(data.index == 5))


def test_scale_uses_rows_that_other_terms_drop(incomplete_data):
    x = incomplete_data.x
    standardized = incomplete_data.assign(x=(x - x.mean()) / x.std())
    fit = es.ols("y ~ scale(x) + g", incomplete_data)
    assert_close(fit.params, es.ols("y ~ x + g", standardized).params)


def test_prediction_is_missing_only_for_incomplete_rows(incomplete_data):
    fit = es.ols("y ~ scale(x) + g", incomplete_data)
    assert np.flatnonzero(fit.predict(incomplete_data).isna()).tolist() == [2, 5]


def test_prediction_accepts_table_without_complete_rows(incomplete_data):
    fit = es.ols("y ~ scale(x) + g", incomplete_data)
    assert_close(fit.predict(incomplete_data[2:3]), [np.nan])


def test_center_applies_training_mean_to_new_rows(data):
    new_row = {"x": 100, "g": "a"}
    expected = es.ols("y ~ x + g", data).predict(new_row)
    assert_close(es.ols("y ~ center(x) + g", data).predict(new_row), expected)


def test_extrapolation_is_detected_through_transform(data):
    fit = es.ols("y ~ center(x) + g", data)
    assert fit.extrapolated({"x": [2, 100], "g": "a"}).tolist() == [False, True]


@pytest.mark.parametrize("term", ["bs(x, df=5)", "cr(x, df=4)"])
def test_spline_predicts_outside_training_range(data, term):
    fit = es.ols(f"y ~ {term}", data)
    assert np.isfinite(fit.predict({"x": [0.0, 9.0]})).all()


def test_treatment_contrast_sets_reference_level(data):
    fit = es.ols("y ~ C(k, contr.treatment(3))", data)
    assert_close(fit.params["Intercept"], data.y[data.k == 3].mean())


def test_unseen_level_of_declared_categorical_is_rejected(data):
    fit = es.ols("y ~ C(k, contr.treatment(3))", data)
    with pytest.raises(es.InputError, match="training data: 7"):
        fit.predict({"k": [1, 7]})


def test_oversized_design_is_rejected_and_largest_term_is_named(rng):
    a, b = rng.integers(3000, size=(2, 9000))
    data = {"a": a, "b": b, "y": rng.normal(size=9000)}
    with pytest.raises(es.InputError, match=r"C\(a\):C\(b\)"):
        es.ols("y ~ C(a) * C(b)", data)
