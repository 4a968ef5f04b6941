"""Absorbed fixed effects, compared with explicit indicator columns."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import assert_close

CATEGORICAL_FORMULA = "y ~ C(firm) + C(year) + x"


@pytest.fixture
def panel(rng):
    """Return 5 rows for each of 240 firms. Column size is constant within firms."""
    firm = rng.permutation(np.arange(1200) % 240)
    year = rng.integers(6, size=1200)
    x = rng.normal(size=1200) + firm / 50
    w = rng.uniform(0.5, 2, 1200)
    y = x + np.sin(firm) + year + rng.normal(size=1200)
    return pd.DataFrame(
        {"firm": firm, "year": year, "x": x, "w": w, "y": y, "size": firm % 7}
    )


@pytest.fixture(params=["unweighted", "weighted"])
def weights(panel, request):
    return panel.w if request.param == "weighted" else None


@pytest.fixture(params=["classical", "HC1", "HC3", "robust"])
def cov(request):
    return request.param


@pytest.fixture
def indicator_fit(panel, weights, cov):
    """Return the fit with an explicit indicator column for each firm and year."""
    factors = panel[["firm", "year"]].astype("category")
    X = pd.get_dummies(factors, drop_first=True, dtype=float).assign(x=panel.x)
    return es.ols(X=X, y=panel.y, weights=weights, cov=cov)


def test_categorical_term_with_many_levels_is_absorbed(panel):
    # The next test exercises absorption only if this holds.
    assert es.ols(CATEGORICAL_FORMULA, panel).spec.absorbed


def test_categorical_terms_match_indicators(panel, weights, cov, indicator_fit):
    fit = es.ols(CATEGORICAL_FORMULA, panel, weights=weights, cov=cov)
    assert_close(fit.params, indicator_fit.params, rtol=1e-8)
    assert_close(fit.bse, indicator_fit.bse, rtol=1e-8)


def test_absorbed_effects_match_indicators(panel, weights, cov, indicator_fit):
    fit = es.ols("y ~ x | firm + year", panel, weights=weights, cov=cov)
    assert_close(fit.params["x"], indicator_fit.params["x"], rtol=1e-7)
    assert_close(fit.bse["x"], indicator_fit.bse["x"], rtol=1e-7)
    assert_close(fit.df["x"], indicator_fit.df["x"], rtol=1e-7)
    assert_close(fit.predict(panel), indicator_fit.fittedvalues, rtol=1e-7, atol=1e-8)


def test_predictor_collinear_with_fixed_effect_is_not_estimable(panel):
    with pytest.warns(es.EslStatsWarning, match="size.*firm"):
        fit = es.ols("y ~ x + size | firm", panel)
    assert np.isnan(fit.params["size"])


@pytest.mark.parametrize("formula", ["y ~ 1 | firm", "y ~ C(firm)"])
def test_fixed_effect_alone_fits_group_means(panel, formula):
    fit = es.ols(formula, panel)
    assert_close(
        fit.resid, panel.y - panel.groupby("firm").y.transform("mean"), atol=1e-12
    )
    assert "perfect" not in str(fit)
