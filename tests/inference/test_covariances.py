"""Inference under each covariance estimator, compared with statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import stdtrit

import esl_stats as es
from tests.helpers import ROOT, assert_close, load_case
from tests.regression.assertions import fit_with_warning

FORMULA = "y ~ a * g + b"
CLUSTER_COUNT = 12


@pytest.fixture(params=["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "CR1"])
def cov(request):
    return request.param


@pytest.fixture(params=["unweighted", "weighted"])
def weights(data, request):
    return data.w if request.param == "weighted" else None


@pytest.fixture
def fit(data, cov, weights):
    options = {"HAC": {"maxlags": 3}, "CR1": {"cluster": "c"}}.get(cov, {})
    return es.ols(FORMULA, data, weights=weights, cov=cov, **options)


@pytest.fixture
def expected(data, cov, weights):
    """Return the statsmodels result that corresponds to ``fit``."""
    if weights is None:
        model = smf.ols(FORMULA, data)
    else:
        model = smf.wls(FORMULA, data, weights=weights)
    cov_type = {"classical": "nonrobust", "CR1": "cluster"}.get(cov, cov)
    cov_options = {"HAC": {"maxlags": 3}, "CR1": {"groups": data.c}}.get(cov)
    return model.fit(cov_type=cov_type, cov_kwds=cov_options, use_t=True)


def test_coefficient_table_matches_statsmodels(fit, expected):
    names = fit.params.index
    for result in (fit, fit.statsmodels):
        for attribute in ("params", "bse", "tvalues", "pvalues"):
            assert_close(
                getattr(result, attribute), getattr(expected, attribute)[names]
            )
        assert_close(result.conf_int(0.1), expected.conf_int(0.1).loc[names])
        assert_close(
            result.cov_params(), expected.cov_params().loc[names, names], rtol=1e-8
        )


def test_fit_statistics_match_statsmodels(fit, expected):
    statistics = ["rsquared", "rsquared_adj", "fvalue", "f_pvalue", "llf", "aic", "bic"]
    for result in (fit, fit.statsmodels):
        for attribute in (*statistics, "resid", "fittedvalues"):
            assert_close(
                getattr(result, attribute), getattr(expected, attribute), rtol=1e-8
            )


def test_linear_hypotheses_match_statsmodels(fit, expected):
    single = "a = 2 * b + 1"
    joint = "g[T.v] = 0, a:g[T.w] = 1"
    for result in (fit, fit.statsmodels):
        assert_close(result.t_test(single).pvalue, expected.t_test(single).pvalue)
        assert_close(result.f_test(joint).fvalue, expected.f_test(joint).fvalue)


def test_confidence_interval_matches_statsmodels(data, cov, fit, expected):
    prediction = expected.get_prediction(data[:4])
    mean = prediction.predicted_mean
    df = CLUSTER_COUNT - 1 if cov == "CR1" else expected.df_resid
    margin = stdtrit(df, 0.975) * prediction.se_mean
    intervals = fit.predict_interval(data[:4])
    assert_close(intervals.T, [mean, prediction.se_mean, mean - margin, mean + margin])


def test_hac_sorts_rows_by_date():
    path = ROOT / "tests/fixtures/tables/hac-unsorted.csv"
    data = pd.read_csv(path, parse_dates=["date"], index_col="date")
    expected = es.ols("y ~ x", data.sort_index(), cov="HAC", maxlags=5)
    assert_close(es.ols("y ~ x", data, cov="HAC", maxlags=5).bse, expected.bse)


@pytest.mark.parametrize("step", [1, -1], ids=["original order", "reversed"])
def test_hc3_is_undefined_only_for_term_with_leverage_one(step):
    data, _, expected = load_case("leverage-one-hc3")
    fit = fit_with_warning(
        "y ~ x + solo", data[::step], cov="HC3", match="index 15.*leverage 1"
    )
    assert_close(fit.params, expected["coef"])
    assert_close(fit.bse, expected["hc3_se"])
    assert_close(fit.statsmodels.bse, expected["hc3_se"])
    assert np.isnan(fit.influence().loc[15, "cooks_d"])


def test_single_cluster_has_undefined_standard_errors(data):
    with pytest.warns(es.EslStatsWarning, match="single cluster"):
        fit = es.ols("y ~ a", data, cluster=np.zeros(len(data)))
    assert fit.bse.isna().all()
    assert_close(fit.params, es.ols("y ~ a", data).params)


def test_term_determined_by_one_cluster_has_undefined_standard_error(data):
    formula = "y ~ a + C(c)"
    with pytest.warns(es.EslStatsWarning, match="single cluster"):
        fit = es.ols(formula, data, cov="CR1", cluster="c")
    assert fit.bse.dropna().index.tolist() == ["a"]
    with np.errstate(invalid="ignore"):
        model = smf.ols(formula, data)
        expected = model.fit(cov_type="cluster", cov_kwds={"groups": data.c})
        assert_close(fit.bse["a"], expected.bse["a"])


@pytest.mark.parametrize("name", ["HC0", "cluster"])
def test_registration_rejects_built_in_name(name):
    covariance = es.Covariance(lambda scores, _: scores.T @ scores)
    with pytest.raises(es.InputError, match=f"name='{name}' is a built-in"):
        es.register_covariance(name, covariance)


def test_registration_rejects_plain_function():
    with pytest.raises(es.InputError, match="not a Covariance"):
        es.register_covariance("custom", lambda scores, _: scores.T @ scores)
