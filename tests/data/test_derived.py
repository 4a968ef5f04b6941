"""Formula expressions that depend on other rows, such as lags and means."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import ROOT, assert_close


def test_lag_drops_first_row(data):
    expected = es.ols(X=data.x.to_numpy()[:-1], y=data.y.to_numpy()[1:])
    assert_close(es.ols("y ~ lag(x)", data).params, expected.params)


def test_lag_is_computed_before_incomplete_rows_are_dropped():
    data = pd.read_csv(ROOT / "tests/fixtures/tables/lag-across-gaps.csv")
    expected = es.ols("y ~ x", data.assign(x=data.x.shift(1, fill_value=0)))
    assert_close(es.ols("y ~ x.shift(1, fill_value=0)", data).params, expected.params)


@pytest.mark.parametrize(
    "term", ["I(x - np.mean(x))", "{x / x.std()}", "I(x > x.median())"]
)
def test_term_with_table_statistic_rejects_new_rows(data, term):
    fit = es.ols(f"y ~ g + {term}", data)
    with pytest.raises(es.InputError, match="depends on the other rows"):
        fit.predict({"x": [100.0] * 3, "g": "a"})


def test_new_rows_are_accepted_if_table_statistic_is_unchanged(data):
    new_rows = {"x": [10.0, 20.0]}
    fit = es.ols("y ~ I(x - x.min())", data)
    assert_close(fit.predict(new_rows), es.ols("y ~ x", data).predict(new_rows))


def test_cumulative_sum_continues_after_training_rows(data):
    summed = data.assign(x=data.x.cumsum())
    expected = es.ols("y ~ x", summed[:30]).predict(summed)
    assert_close(es.ols("y ~ cumsum(x)", data[:30]).predict(data), expected)


def test_cumulative_sum_rejects_new_rows_without_training_rows(data):
    fit = es.ols("y ~ cumsum(x)", data[:30])
    with pytest.raises(es.InputError, match="Append the new rows"):
        fit.predict(data[30:])


@pytest.fixture
def panel(data):
    """Return ``data`` as 8 years of 5 firms, sorted by year."""
    return data.assign(year=2000 + np.arange(40) // 5, firm=np.arange(40) % 5)


def test_ungrouped_lag_in_panel_is_rejected(panel):
    with pytest.raises(es.InputError, match="other units"):
        es.ols("y ~ lag(x) | firm", panel)


def test_grouped_lag_stays_within_panel_unit(panel):
    expected = es.ols("y ~ x | firm", panel.assign(x=panel.x.shift(5)))
    fit = es.ols("y ~ I(x.groupby(firm).shift(1)) | firm", panel)
    assert_close(fit.params, expected.params)
