"""Analysis of variance and tests of linear hypotheses."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

import esl_stats as es
from tests.helpers import assert_close

FORMULA = "y ~ a * g + b"


def test_type_1_anova_matches_statsmodels(data):
    formula = "y ~ g + a + b"
    expected = anova_lm(smf.ols(formula, data).fit(), typ=1)
    assert_close(es.ols(formula, data).anova(typ=1), expected)


def test_type_2_anova_matches_statsmodels(data):
    table = es.ols(FORMULA, data).anova()[["df", "sum_sq", "F"]]
    expected = anova_lm(smf.ols(FORMULA, data).fit(), typ=2)
    assert_close(table, expected.loc[table.index, table.columns])


def test_robust_type_2_anova_matches_statsmodels(data):
    f_values = es.ols(FORMULA, data, cov="HC3").anova()["F"].dropna()
    expected = anova_lm(smf.ols(FORMULA, data).fit(cov_type="HC3"), typ=2)["F"].dropna()
    assert_close(f_values.sort_index(), expected.sort_index(), rtol=1e-8)


def test_anova_rejects_fits_on_different_rows(data):
    data.loc[3, "b"] = np.nan
    with pytest.raises(es.InputError, match="different rows"):
        es.ols("y ~ a", data).anova(es.ols("y ~ a + b", data))


def test_anova_rejects_non_nested_fits(data):
    with pytest.raises(es.InputError, match="not nested"):
        es.ols("y ~ a", data).anova(es.ols("y ~ b + g", data))


@pytest.fixture
def annual_data(rng):
    """Return 35 years. A cubic is ill-conditioned in year, but not in the centred t."""
    year = np.arange(1990.0, 2025)
    return pd.DataFrame({"year": year, "t": year - 2007, "y": rng.normal(size=35)})


def fit_cubic(data, name):
    return es.ols(f"y ~ {name} + I({name}**2) + I({name}**3)", data, cov="HC3")


def test_intervals_are_accurate_for_ill_conditioned_cubic(annual_data):
    expected = fit_cubic(annual_data, "t").predict_interval(annual_data)
    intervals = fit_cubic(annual_data, "year").predict_interval(annual_data)
    assert_close(intervals, expected, rtol=1e-6)


def test_f_test_is_accurate_for_ill_conditioned_cubic(annual_data):
    result = fit_cubic(annual_data, "year").f_test(np.eye(4)[1:])
    assert_close(result.fvalue, fit_cubic(annual_data, "t").fvalue, rtol=1e-6)


def test_f_test_ignores_redundant_constraint(annual_data):
    constraints = np.eye(4)[[1, 2, 3, 1]]
    assert fit_cubic(annual_data, "year").f_test(constraints).df_num == 3
