"""Export of results to statsmodels, and import of statsmodels models."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.diagnostic import het_breuschpagan

import esl_stats as es
from tests.helpers import assert_close

FORMULA = "y ~ a * g + np.log(b)"


@pytest.fixture
def data(rng):
    """Return 90 rows whose column order differs from that of FORMULA."""
    a = rng.normal(size=90)
    b = rng.uniform(1, 3, 90)
    g = rng.choice(["u", "v", "w"], 90)
    y = a + b * rng.normal(size=90)
    return pd.DataFrame({"y": y, "b": b, "a": a, "g": g, "c": np.arange(90) % 12})


@pytest.fixture
def fit(data):
    return es.ols(FORMULA, data)


@pytest.fixture
def expected(data):
    return smf.ols(FORMULA, data).fit()


def test_export_predicts_by_column_name(data, fit, expected):
    new_rows = data[["g", "a", "b"]][:5]
    assert_close(fit.statsmodels.predict(new_rows), expected.predict(new_rows))


def test_export_of_numeric_terms_predicts_by_column_name(data):
    fit = es.ols("y ~ a + b", data)
    assert_close(fit.statsmodels.predict(data), fit.fittedvalues)


def test_export_supports_prediction_intervals(data, fit, expected):
    new_rows = data[["g", "a", "b"]][:5]
    intervals = fit.statsmodels.get_prediction(new_rows).summary_frame()
    assert_close(intervals, expected.get_prediction(new_rows).summary_frame())


def test_export_supports_pairwise_t_tests(fit, expected):
    table = fit.statsmodels.t_test_pairwise("g").result_frame
    assert_close(table["P>|t|"], expected.t_test_pairwise("g").result_frame["P>|t|"])


@pytest.mark.parametrize("anova_type", [1, 2, 3])
def test_export_supports_anova_lm(fit, expected, anova_type):
    expected_table = anova_lm(expected, typ=anova_type)
    table = anova_lm(fit.statsmodels, typ=anova_type)
    assert_close(table.loc[expected_table.index], expected_table, rtol=1e-8)


def test_export_supports_wald_tests_of_terms(fit, expected):
    expected_table = expected.wald_test_terms(scalar=True).table
    table = fit.statsmodels.wald_test_terms(scalar=True).table
    assert_close(table.loc[expected_table.index], expected_table, rtol=1e-8)


def test_export_supports_hc3_standard_errors(data):
    # statsmodels computes these from pinv_wexog, which the export supplies.
    expected = smf.ols("y ~ a + b", data).fit().HC3_se
    assert_close(es.ols("y ~ a + b", data).statsmodels.HC3_se, expected)


def test_export_supports_influence_measures(fit):
    cooks_distance, _ = fit.statsmodels.get_influence().cooks_distance
    assert_close(cooks_distance, fit.influence().cooks_d)


def test_export_supports_breusch_pagan_test(fit, expected):
    exported = fit.statsmodels
    statistics = het_breuschpagan(exported.resid, exported.model.exog)
    assert_close(statistics, het_breuschpagan(expected.resid, expected.model.exog))


def test_export_summary_names_coefficients(fit):
    assert "Intercept" in str(fit.statsmodels.summary())


def test_export_of_polynomial_basis_has_raw_powers(data):
    x = data.a + 3
    exported = es.ols(X=x, y=data.y, basis=es.Polynomial(3)).statsmodels
    assert_close(exported.model.exog[:, 3], x**3)


def test_other_attributes_are_delegated_to_statsmodels(fit, expected):
    assert_close(fit.mse_model, expected.mse_model)
    assert_close(fit.centered_tss, expected.centered_tss)
    assert_close(
        fit.get_influence().dffits[0], expected.get_influence().dffits[0], rtol=1e-8
    )


def test_unknown_attribute_raises_attribute_error(fit):
    assert not hasattr(fit, "unknown_attribute")


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "cluster", "HAC"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_import_keeps_weights_and_covariance(data, cov_type, is_weighted):
    if is_weighted:
        model = smf.wls(FORMULA, data, weights=1 / data.b**2)
    else:
        model = smf.ols(FORMULA, data)
    cov_options = {"cluster": {"groups": data.c}, "HAC": {"maxlags": 2}}
    expected = model.fit(cov_type=cov_type, cov_kwds=cov_options.get(cov_type))
    fit = es.ols(expected)
    assert_close(fit.bse, expected.bse[fit.bse.index])
    assert_close(fit.predict(data[:4]), expected.predict(data[:4]))
    assert fit.bse.size == expected.bse.size
    assert len(fit.checks) == 4


def test_import_reports_singular_design(data):
    X = sm.add_constant(data[["a", "b"]].assign(total=data.a + data.b))
    with pytest.warns(es.EslStatsWarning, match=r"total = a \+ b"):
        fit = es.ols(sm.OLS(data.y, X))
    assert fit.singularity.dependencies == ["total = a + b"]


def test_import_rejects_generalized_linear_model(data):
    with pytest.raises(es.InputError, match="GLM"):
        es.ols(sm.GLM(data.y, data[["a", "b"]]))
