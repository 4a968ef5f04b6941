"""Singular and nearly singular designs."""

import numpy as np
import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case
from tests.regression.assertions import assert_fit_matches_case, fit_with_warning

DUMMY_TRAP_FORMULA = "y ~ x + a + b + c"
DUMMY_TRAP_DEPENDENCY = r"Intercept = a \+ b \+ c"


@pytest.mark.parametrize(
    ("create_column", "equation"),
    [
        (lambda data: data.a + 2 * data.b, "c = a + 2 * b"),
        (lambda data: 5 - data.b / 3, "c = 5 * Intercept - 0.333333 * b"),
        (lambda data: 0.0, "c = 0"),
        (lambda data: 0.7, "c = 0.7 * Intercept"),
    ],
)
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_exact_dependency_is_reported(data, create_column, equation, offset):
    data["a"] += offset
    with pytest.warns(es.EslStatsWarning):
        fit = es.ols("y ~ a + b + c + w", data.assign(c=create_column))
    assert fit.singularity.dependencies == [equation]
    assert_close(fit.params["w"], es.ols("y ~ a + b + w", data).params["w"], rtol=1e-5)


def test_near_dependency_is_reported_without_warning(data, rng):
    data["near"] = data.a - data.b + 1e-4 * rng.normal(size=len(data))
    report = es.ols("y ~ a + b + w + near", data).singularity
    assert not report.is_singular
    assert [names for _, names in report.near_dependencies] == [["a", "b", "near"]]


def test_dummy_trap_reports_only_estimable_coefficients():
    data, _, expected = load_case("dummy-trap")
    fit = fit_with_warning(DUMMY_TRAP_FORMULA, data, match=DUMMY_TRAP_DEPENDENCY)
    assert fit.params.dropna().index.tolist() == expected["estimable"]
    assert_close(fit.params["x"], expected["coef"]["x"])
    assert_close(fit.bse["x"], expected["se"]["x"])


def test_estimable_contrast_is_testable_in_dummy_trap():
    data, _, expected = load_case("dummy-trap")
    fit = fit_with_warning(DUMMY_TRAP_FORMULA, data, match=DUMMY_TRAP_DEPENDENCY)
    assert_close(fit.t_test("a = c").pvalue, expected["p"]["a"])


def test_on_singular_drop_removes_last_dependent_column():
    data, _, expected = load_case("dummy-trap")
    fit = fit_with_warning(
        DUMMY_TRAP_FORMULA, data, on_singular="drop", match="Dropped c"
    )
    assert_fit_matches_case(fit, expected)
    assert np.isnan(fit.params["c"])


def test_on_singular_raise_names_dependency():
    data, _, _ = load_case("dummy-trap")
    with pytest.raises(es.SingularDesignError, match=DUMMY_TRAP_DEPENDENCY):
        es.ols(DUMMY_TRAP_FORMULA, data, on_singular="raise")


def test_empty_cell_reports_only_estimable_coefficients():
    data, _, expected = load_case("empty-interaction-cell")
    fit = fit_with_warning("y ~ a * b", data, match="a=p, b=v")
    names = [name.replace("T.", "") for name in fit.params.dropna().index]
    assert names == expected["estimable"]


def test_empty_cell_reduces_df_of_interaction_test():
    data, _, expected = load_case("empty-interaction-cell")
    fit = fit_with_warning("y ~ a * b", data, match="a=p, b=v")
    interaction_test = fit.anova().loc["a:b", ["df", "F", "PR(>F)"]]
    assert_close(interaction_test, list(expected["interaction"].values()))


def test_underdetermined_fit_interpolates_without_coefficients():
    data, _, expected = load_case("more-columns-than-rows")
    fit = fit_with_warning("y ~ .", data, match="9 coefficients.*5 rows")
    assert fit.params.isna().all()
    assert fit.singularity.rank == expected["rank"]
    assert fit.df_resid == expected["df_resid"]
    assert_close(fit.predict(data), data.y)


@pytest.mark.parametrize(
    ("name", "formula"),
    [("empty-interaction-cell", "y ~ a * b"), ("more-columns-than-rows", "y ~ .")],
)
def test_non_estimable_prediction_is_nan_with_warning(name, formula):
    data, new_rows, expected = load_case(name)
    with pytest.warns(es.EslStatsWarning):
        fit = es.ols(formula, data)
    with pytest.warns(es.EslStatsWarning, match="not estimable"):
        assert_close(fit.predict(new_rows), expected["prediction"])
