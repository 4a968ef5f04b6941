"""Conversion and validation of the columns of a table."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case
from tests.regression.assertions import assert_fit_matches_case


@pytest.mark.parametrize("dtype", ["object", "string", "string[pyarrow]", "category"])
def test_text_dtype_is_categorical(data, dtype):
    fit = es.ols("y ~ x * g", data.astype({"g": dtype}))
    assert_close(fit.params, es.ols("y ~ x * g", data).params)


@pytest.mark.parametrize("dtype", ["bool", "boolean", "bool[pyarrow]", "object"])
def test_boolean_dtype_is_numeric(data, dtype):
    flags = data.x > 2
    fit = es.ols(X=flags.astype(dtype).to_frame(), y=data.y)
    assert_close(fit.params, es.ols(X=flags.astype(float), y=data.y).params)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize("uses_formula", [True, False])
def test_nullable_dtypes_drop_missing_rows(backend, uses_formula):
    data, _, expected = load_case("nullable-dtypes", dtype_backend=backend)
    if uses_formula:
        fit = es.ols("y ~ k + x + flag", data)
    else:
        fit = es.ols(X=data.drop(columns="y"), y=data.y)
    assert_fit_matches_case(fit, expected)
    assert "Dropped 3 rows" in fit.notes[0]


def test_formula_accepts_polars_frame(data):
    frame = pl.from_pandas(data)
    expected = es.ols("y ~ x + g", data).fittedvalues
    assert_close(es.ols("y ~ x + g", frame).predict(frame), expected)


def test_estimator_accepts_polars_frame(data):
    frame = pl.from_pandas(data)
    expected = es.KNN(3).fit(data[["x", "z"]], data.y).predict(data)
    assert_close(
        es.KNN(3).fit(frame.select("x", "z"), frame["y"]).predict(frame), expected
    )


def test_large_arrow_integers_with_null_stay_distinct(rng):
    small_ids = [i % 100 for i in range(999)]
    large_ids = [20_240_000_000_000_000 + i for i in small_ids]  # above 2**53
    x, y = rng.normal(size=(2, 1000))
    table = pa.table(
        {"x": x, "y": y, "small": [None, *small_ids], "large": [None, *large_ids]}
    )
    expected = es.ols("y ~ x", table, cluster="small").bse
    assert_close(es.ols("y ~ x", table, cluster="large").bse, expected)


@pytest.fixture(params=["s", "ns"])
def dated_data(data, request):
    """Return ``data`` with a date column, in second or nanosecond resolution."""
    dates = pd.date_range("2020-01-01", periods=40, freq="2D", unit=request.param)
    return data.assign(date=dates)


def test_dates_are_days_since_epoch(dated_data):
    days = 18262 + 2 * np.arange(40)  # 2020-01-01 is day 18262
    fit = es.ols("y ~ date", dated_data)
    assert_close(fit.params, es.ols(X=days, y=dated_data.y).params)
    assert fit.notes == ["date is measured in days since 1970-01-01."]


def test_date_predictor_rejects_numbers_in_prediction(dated_data):
    fit = es.ols("y ~ date", dated_data)
    with pytest.raises(es.InputError, match="dates"):
        fit.predict({"date": [3.0]})


def test_period_is_converted_to_its_first_day(data):
    quarters = pd.period_range("2020Q1", periods=10, freq="Q").repeat(4)
    expected = es.ols("y ~ x", data.assign(x=quarters.start_time))
    assert_close(es.ols("y ~ x", data.assign(x=quarters)).params, expected.params)


def test_excel_duration_is_converted_to_days(rng, tmp_path):
    hours = 20 + np.arange(60) % 12
    y = rng.normal(size=60)
    workbook = openpyxl.Workbook()
    workbook.active.append(["duration", "y"])
    for hour_count, response in zip(hours.tolist(), y):
        workbook.active.append([datetime.timedelta(hours=hour_count), response])
    path = tmp_path / "durations.xlsx"
    workbook.save(path)
    fit = es.ols("y ~ duration", es.read_table(path))
    assert_close(fit.params, es.ols(X=hours / 24, y=y).params)


def test_text_response_is_rejected(data):
    with pytest.raises(es.InputError, match="'g' must hold numbers"):
        es.ols("g ~ x", data)


@pytest.mark.parametrize(
    ("create_column", "message"),
    [
        (lambda data: data.k.map("${}".format), "numbers stored as text"),
        (lambda data: data.x.map("{:.1%}".format), "numbers stored as text"),
        (
            lambda data: data.x.astype(str).mask(data.index == 3, "broken"),
            "'broken' at row 4",
        ),
        (lambda data: data.g.mask(data.index == 3, "A"), "'a' at row 1.*'A' at row 4"),
        (lambda data: data.g.mask(data.index == 3, "\uff41."), "Unicode form"),
        (lambda data: data.x * np.nan, "No row is left"),
        (lambda data: data.x * 1e200, "Change its units"),
    ],
    ids=["currency", "percent", "stray text", "case", "unicode", "empty", "overflow"],
)
def test_invalid_predictor_is_rejected(data, create_column, message):
    with pytest.raises(es.InputError, match=message):
        es.ols("y ~ x", data.assign(x=create_column))


@pytest.mark.parametrize(
    ("name", "values"),
    [("patient_id", np.arange(40) * 7), ("person", [f"p{i}q" for i in range(40)])],
)
def test_wildcard_rejects_identifier_column(data, name, values):
    data[name] = values
    with pytest.raises(es.InputError, match=f"'{name}' looks like an identifier"):
        es.ols("y ~ .", data)


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y"])
def test_infinite_value_is_rejected(formula):
    data, _, _ = load_case("infinite-value")
    with pytest.raises(es.InputError, match=r"'y' is infinite.*row 5"):
        es.ols(formula, data)


def test_fit_succeeds_after_infinite_row_is_removed():
    data, _, expected = load_case("infinite-value")
    fit = es.ols("y ~ x", data.drop(4))
    assert_fit_matches_case(fit, expected["fit_of_y_on_x_if_the_row_is_removed"])


def test_unseen_level_is_rejected_in_prediction():
    data, new_rows, _ = load_case("unseen-level")
    fit = es.ols("y ~ soil + x", data)
    with pytest.raises(es.InputError, match=r"'soil'.*'peat' at row 4"):
        fit.predict(new_rows)


def test_known_levels_are_predicted_and_missing_values_propagate():
    data, new_rows, expected = load_case("unseen-level")
    fit = es.ols("y ~ soil + x", data)
    assert_close(fit.predict(new_rows[:3]), expected["prediction"][:3])
    lower_limits = fit.predict_interval(new_rows[:3]).lower
    assert lower_limits.isna().tolist() == [False, True, False]
