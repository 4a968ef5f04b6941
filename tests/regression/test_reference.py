"""Agreement with NIST's certified values, R 4.2.2 and the tables of ESL."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import (
    NIST_DATASETS,
    assert_close,
    count_correct_digits,
    load_esl_table,
    load_nist_dataset,
    load_r_values,
    require_reference_file,
)

SAHEART_FORMULA = "sbp ~ age + ldl + famhist + age:famhist"


@pytest.mark.filterwarnings("ignore:The fit is perfect")
@pytest.mark.parametrize("name", NIST_DATASETS)
def test_fit_matches_nist(name):
    X, y, has_intercept, certified = load_nist_dataset(name)
    fit = es.ols(X=X, y=y, intercept=has_intercept)
    assert not fit.singularity.is_singular
    assert count_correct_digits(fit.params, certified[:, 0]) >= (
        7 if name == "Filip" else 13
    )
    assert count_correct_digits(fit.bse, certified[:, 1]) >= (
        7 if name == "Filip" else 12
    )


def test_polynomial_basis_matches_nist_filip():
    X, y, _, certified = load_nist_dataset("Filip")
    fit = es.ols(X=X[:, 0], y=y, basis=es.Polynomial(10))
    assert count_correct_digits(fit.params, certified[:, 0]) >= 12
    assert count_correct_digits(fit.bse, certified[:, 1]) >= 11


def test_polynomial_estimator_matches_nist_filip():
    X, y, _, certified = load_nist_dataset("Filip")
    model = es.LeastSquares(es.Polynomial(10)).fit(X[:, :1], y)
    assert count_correct_digits(model.coef_, certified[1:, 0]) >= 12


@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_coefficient_table_matches_r(cov):
    expected = load_r_values("saheart_ols")
    fit = es.ols(SAHEART_FORMULA, load_esl_table("saheart.csv"), cov=cov)
    assert_close(fit.params, list(expected["coef"].values()))
    assert_close(fit.bse, list(expected["se"][cov].values()))


@pytest.fixture
def saheart_fit():
    return es.ols(SAHEART_FORMULA, load_esl_table("saheart.csv"))


def test_fit_statistics_match_r(saheart_fit):
    expected = load_r_values("saheart_ols")
    assert_close(saheart_fit.rsquared, expected["r2"])
    assert_close(saheart_fit.sigma, expected["sigma"])
    assert_close(saheart_fit.llf, expected["loglik"])


def test_influence_measures_match_r(saheart_fit):
    expected = load_r_values("saheart_ols")
    influence = saheart_fit.influence()
    assert_close((influence.loo_resid**2).mean(), expected["loo_mse"])
    first_rows = influence[["hat_diag", "cooks_d", "student_resid"]][:5]
    assert_close(first_rows.T, list(expected["first_5_rows"].values()))


def test_nested_f_test_matches_r(saheart_fit):
    expected = load_r_values("saheart_ols")["f_against_age_plus_ldl"]
    table = saheart_fit.anova(es.ols("sbp ~ age + ldl", load_esl_table("saheart.csv")))
    assert_close(table.loc[1, ["F", "Pr(>F)"]], list(expected.values()))


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
def test_intervals_match_r(saheart_fit, kind):
    expected = load_r_values("saheart_ols")
    intervals = saheart_fit.predict_interval(pd.DataFrame(expected["new"]), kind)
    assert_close(
        intervals[["fit", "lower", "upper"]].T, list(expected[f"{kind}_95"].values())
    )


def test_variance_inflation_factors_match_r():
    fit = es.ols("sbp ~ age + ldl + adiposity + obesity", load_esl_table("saheart.csv"))
    assert_close(fit.singularity.vif, load_r_values("saheart_vif")["vif"])


def test_cr1_coefficient_table_matches_r():
    expected = load_r_values("bone_cluster")
    fit = es.ols(
        "spnbmd ~ age + gender", load_esl_table("bone.csv"), cov="CR1", cluster="idnum"
    )
    assert_close(fit.params, list(expected["coef"].values()))
    assert_close(fit.bse, list(expected["se"].values()))


def test_univariate_additive_noise_variance_is_near_mgcv():
    data = pd.read_csv(require_reference_file("tables/mcycle.csv"))
    model = es.Additive().fit(data[["times"]], data.accel)
    assert_close(model.sigma_**2, 509.012, rtol=0.1)


def test_multivariate_additive_noise_variance_is_near_mgcv():
    data = load_esl_table("ozone.csv")
    model = es.Additive(None).fit(data.drop(columns="ozone"), data.ozone)
    assert_close(model.sigma_**2, 311.796, rtol=0.1)


def test_prostate_fit_matches_esl_tables_3_2_and_3_3():
    data = load_esl_table("prostate.csv")
    predictors = data.iloc[:, :8]
    X = (predictors - predictors.mean()) / predictors.std()
    fit = es.ols(X=X[data.train], y=data.lpsa[data.train])
    expected_params = [2.46, 0.68, 0.26, -0.14, 0.21, 0.31, -0.29, -0.02, 0.27]
    expected_bse = [0.09, 0.13, 0.10, 0.10, 0.10, 0.12, 0.15, 0.15, 0.15]
    assert fit.params.round(2).tolist() == expected_params
    assert fit.bse.round(2).tolist() == expected_bse
    test_residuals = (data.lpsa - fit.predict(X))[~data.train]
    assert np.mean(test_residuals**2).round(3) == 0.521
