"""Round-trip properties of formulas and delimited files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import esl_stats as es
from tests.helpers import assert_close
from tests.properties.strategies import generate_eighths

FORMULA_TERMS = [
    "a",
    "b",
    "g",
    "a:g",
    "I(a * b)",
    "scale(b)",
    "center(a)",
    "log(b + 11)",
    "I((a > 0) + (b > 0))",
    "lag(a)",
    "I(a.diff())",
    "I(b.cumsum())",
    "I(a - a.mean())",
    "cr(b, df=3)",
    "date",
]
SITE_LABELS = ["north", "São Paulo", "a;b", "x, y", 'say "hi"']


@pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")  # X may be singular
@given(
    values=generate_eighths((20, 3)),
    distinct_values=st.lists(
        st.integers(-10, 10), min_size=10, max_size=10, unique=True
    ),
    missing_rows=st.sets(st.integers(0, 19), max_size=3),
    terms=st.sets(st.sampled_from(FORMULA_TERMS), min_size=1, max_size=3),
)
def test_predicting_training_table_gives_fitted_values(
    values, distinct_values, missing_rows, terms
):
    # scale(b) and cr(b) require distinct values of b in the complete rows.
    values[::2, 1] = distinct_values
    data = pd.DataFrame(values, columns=["a", "b", "y"])
    data["g"] = np.resize(["u", "v", "w"], 20)
    data["date"] = pd.date_range("2020", periods=20)
    data.loc[list(missing_rows), "a"] = np.nan
    fit = es.ols("y ~ " + " + ".join(sorted(terms)), data, on_singular="drop")
    assert_close(fit.predict(data)[fit.fittedvalues.index], fit.fittedvalues, atol=1e-6)


@given(
    values=generate_eighths((8, 2)),
    sites=st.lists(st.sampled_from(SITE_LABELS), min_size=8, max_size=8),
    dialect=st.sampled_from(
        [(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]
    ),
    preamble=st.sampled_from(["", "Trial 7\n\n", "# exported\n# by hand\n", "\ufeff"]),
    line_terminator=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_delimited_file_round_trip(
    tmp_path_factory, values, sites, dialect, preamble, line_terminator
):
    table = pd.DataFrame(values / 2 + 0.03125, columns=["dose", "y"])
    table["site"] = sites
    delimiter, decimal_mark = dialect
    text = table.to_csv(
        sep=delimiter, decimal=decimal_mark, index=False, lineterminator=line_terminator
    )
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes((preamble + text).encode())
    assert es.read_table(path).to_dict("list") == table.to_dict("list")
