"""`ModelSpec` carries the structure of terms, and `ModelData` keeps rows aligned."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import esl_stats as es
from esl_stats.data import columns
from esl_stats.data.terms import AddedTerm
from tests.helpers import assert_close


@pytest.fixture
def table(rng):
    """Return rows in which the slope of x depends on k, a category coded 1 to 4."""
    x, z, noise = rng.normal(size=(3, 200))
    k = np.resize([1, 2, 3, 4], 200)
    y = x * np.array([0, 2, -2, 0])[k - 1] + (k == 3) + 0.3 * noise
    return pd.DataFrame({"x": x, "z": z, "k": k, "y": y})


def test_select_rows_keeps_every_field_aligned(table):
    table = table.assign(w=table.index + 1.0, t=-table.index, unit=table.index // 10)
    table.loc[0, "x"] = np.nan
    options = {"weights": "w", "time": "t", "cluster": "unit"}
    data = es.ols("y ~ x | k", table, **options).model_data
    subset = replace(data, offset=2 * data.y).select_rows(np.array([150, 4, 5]))
    expected = table.loc[[151, 5, 6]]
    assert subset.index.equals(expected.index)
    assert_close(subset.X, expected[["x"]])
    assert_close(subset.y, expected["y"])
    assert_close(subset.weights, expected["w"])
    assert_close(subset.offset, 2 * expected["y"])
    assert_close(subset.time.values, expected["t"])
    assert_close(subset.get_variable("x"), expected["x"])
    assert subset.groups.tolist() == [1, 0, 0]
    assert subset.absorbed_codes[0].tolist() == (expected["k"] - 1).tolist()


def test_terms_record_their_variables_and_types(table):
    spec = es.encode_table("y ~ bs(x, df=4) + z:C(k) + z", table).spec
    terms = {term.name: term for term in spec.terms}
    assert terms["z:C(k)"].variables == ("z", "k")
    assert [name for name, term in terms.items() if term.is_spline] == ["bs(x, df=4)"]
    assert [name for name, term in terms.items() if term.is_variable] == ["z"]
    assert [name for name, v in spec.variables.items() if v.is_categorical] == ["k"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x + z", "y ~ log(x) + z"),
        ("y~z+x", "y ~ z + log(x)"),
        ("y ~ `a+b` + x", "y ~ `a+b` + log(x)"),
        ("`a~b` ~ x", "`a~b` ~ log(x)"),
        ("y ~ x * z", "y ~ x * z - x + log(x)"),
        ("y ~ I(z+1)+x", "y ~ I(z+1) + x - x + log(x)"),
        ("y ~ x + z | k", "y ~ log(x) + z | k"),
    ],
)
def test_to_formula_replaces_a_term(table, formula, expected):
    table = table.assign(**{"a+b": table["z"] ** 2, "a~b": table["y"]})
    spec = es.ols(formula, table).spec
    assert spec.to_formula([AddedTerm("log(x)", replaces="x")]) == expected


@pytest.mark.parametrize("contrast", ["sum", "helmert", "poly", "treatment(3)"])
@pytest.mark.parametrize("model", [es.Additive(), es.KNN(9)], ids=repr)
def test_smoother_does_not_depend_on_contrasts(table, contrast, model):
    expected = es.smooth("y ~ x + C(k)", table, model)
    fit = es.smooth(f"y ~ x + C(k, contr.{contrast})", table, model)
    assert_close(fit.terms, expected.terms, rtol=1e-6)
    assert_close(fit.predict(table.head(9)), expected.predict(table.head(9)), rtol=1e-6)


def test_compare_keeps_contrasts_in_its_least_squares_fit(table):
    formula = "y ~ x + C(k, contr.sum)"
    comparison = es.compare(formula, table)
    assert_close(comparison.errors, es.compare("y ~ x + C(k)", table).errors, rtol=1e-6)
    expected = es.ols(formula, table).params
    pd.testing.assert_series_equal(comparison.least_squares.params, expected)


def test_category_is_one_additive_term_regardless_of_level_names(table):
    table["g"] = table["k"].map({1: "a", 2: "b[T.1]", 3: "b[T.2]", 4: "b[T.3]"})
    fit = es.smooth("y ~ x + g", table, es.Additive(None))
    assert fit.terms.index.tolist() == ["x", "g"]


def test_linearity_remedy_keeps_categorical_term(table):
    remedy = es.ols("y ~ x + C(k)", table).checks.loc["linearity", "remedy"]
    assert "'y ~ x + C(k) + x:C(k)'" in remedy


@pytest.mark.parametrize("terms", ["x + C(k)", "x + z:C(k)"])
def test_repair_keeps_categorical_term(table, terms):
    repair = es.compare(f"y ~ {terms}", table, {"knn": es.KNN(5)}).repair
    assert repair.startswith(f"y ~ {terms} + x:C(k)")


def test_repair_quotes_a_name_that_contains_an_operator(table):
    table = table.assign(y=table["x"] ** 2 + table["z"]).rename(columns={"x": "Na+"})
    repair = es.compare("y ~ `Na+` + z", table, {"knn": es.KNN(5)}).repair
    assert repair == "y ~ `Na+` + z + I(`Na+`**2)"


def test_compare_and_its_report_decode_each_column_once(table, monkeypatch, tmp_path):
    decoded_names = []
    convert = columns.to_categorical

    def record_conversion(values, **options):
        decoded_names.append(values.name)
        return convert(values, **options)

    monkeypatch.setattr(columns, "to_categorical", record_conversion)
    comparison = es.compare("y ~ x + C(k)", table, {"other": "y ~ z + C(k)"})
    es.report(comparison, to=tmp_path / "report.html")
    assert comparison.repair is not None
    assert decoded_names == ["k"]


def test_select_rows_copies_a_slice(table):
    data = es.encode_table("y ~ x", table)
    assert not np.shares_memory(data.select_rows(slice(10)).X, data.X)


def test_effect_of_an_imputed_input_spans_its_observed_values(table):
    table.loc[:79, "z"] = np.nan
    fit = es.ols("y ~ I(z.fillna(9)) + x", table)
    z, y = es.plot.effect(fit, "z", ax=Figure().subplots()).lines[0].get_xydata().T
    assert_close(z[[0, -1]], [table["z"].min(), table["z"].max()])
    assert_close((y[-1] - y[0]) / (z[-1] - z[0]), fit.params.iloc[1])
