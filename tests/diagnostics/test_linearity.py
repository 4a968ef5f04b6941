"""The linearity check."""

import pandas as pd

import esl_stats as es
from tests.helpers import require_reference_file


def test_nonlinearity_is_detected_in_auto_data():
    fit = es.ols(
        "mpg ~ horsepower", pd.read_csv(require_reference_file("tables/auto.csv"))
    )
    check = fit.checks.loc["linearity"]
    assert not check["passed"]
    assert "I(horsepower**2)" in check["remedy"]
    assert "nonlinearity in horsepower" in check["finding"]
