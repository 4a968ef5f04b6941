import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME

CSV_WITH_TEXT_CELL = CLEAN_CSV.replace("2.25", "pending")


@pytest.mark.parametrize("token", ["NA", "-", "#N/A"])
def test_default_missing_token_is_missing(read_content, token):
    content = CLEAN_CSV.replace(",\n", f",{token}\n")
    assert_frame_equal(read_content(content), EXPECTED_FRAME)


def test_na_option_adds_missing_token(read_content):
    frame = read_content(CSV_WITH_TEXT_CELL, na=["pending"])
    np.testing.assert_array_equal(frame.dose, [1.5, np.nan, 1250.5, 4])


def test_numeric_missing_token_matches_by_value(read_content):
    frame = read_content("x,y\n-999.0,2\n-999,5\n3.5,4\n", na=[-999])
    np.testing.assert_array_equal(frame.x, [np.nan, np.nan, 3.5])


def test_none_is_a_level_among_labels(read_content):
    frame = read_content("x,arm\n1.5,drug\n2.5,None\n3.5,drug\n4.5,None\n")
    assert frame.arm.tolist() == ["drug", "None", "drug", "None"]


def test_mostly_numeric_column_warns_and_is_not_fitted_as_categorical(read_content):
    with pytest.warns(es.EslStatsWarning, match="'pending' at row 2"):
        frame = read_content(CSV_WITH_TEXT_CELL)
    with pytest.raises(es.InputError, match="'pending' at row 2"):
        es.ols("y ~ dose", frame)


def test_composed_and_decomposed_accents_are_one_level(read_content):
    frame = read_content("town,y\nZ\u00fcrich,1\nZu\u0308rich,2\n,3\n")
    assert frame.town.value_counts().to_dict() == {"Z\u00fcrich": 2}
