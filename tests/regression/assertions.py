"""Assertions on `ols` results that several test packages share."""

import pytest

import esl_stats as es
from tests.helpers import assert_close


def assert_fit_matches_case(fit, expected):
    """Compare ``fit`` with the reference values of a case in tests/cases."""
    assert fit.nobs == expected["n"]
    assert fit.singularity.rank == expected["rank"]
    assert fit.df_resid == expected["df_resid"]
    assert_close(fit.params, expected["coef"])
    assert_close(fit.bse, expected["se"])
    assert_close(fit.pvalues, expected["p"], rtol=1e-8)
    assert_close(fit.sigma, expected["sigma"])
    assert_close(fit.rsquared, expected["r2"])


def fit_with_warning(formula, data, *, match, **options):
    """Return the `ols` fit. Assert that it warns once, with the text in ``notes``."""
    with pytest.warns(es.EslStatsWarning, match=match) as caught:
        fit = es.ols(formula, data, **options)
    assert len(caught) == 1
    assert str(caught[0].message) in " ".join(fit.notes)
    return fit
