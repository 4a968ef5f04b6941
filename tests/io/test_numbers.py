import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME, TABLE_DIRECTORY

DECIMAL_COMMA_CSV = CLEAN_CSV.replace(",", ";").replace(".", ",")
VARIANTS = {
    "decimal comma": DECIMAL_COMMA_CSV,
    "comma separates thousands": CLEAN_CSV.replace("1250.5", '"1,250.5"'),
    "point separates thousands": DECIMAL_COMMA_CSV.replace("1250", "1.250"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_table(read_content, variant):
    assert_frame_equal(read_content(VARIANTS[variant]), EXPECTED_FRAME)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,b\n"1,234",1\n"2,500",2\n', {"thousands": ","}, [1234, 2500]),
        ("a;b\n1,234;1\n2,500;2\n", {"decimal": ","}, [1.234, 2.5]),
    ],
)
def test_ambiguous_comma_requires_option(read_content, content, options, expected):
    with pytest.raises(es.InputError, match="'1,234'.*decimal.*thousands"):
        read_content(content)
    assert read_content(content, **options).a.tolist() == expected


def test_ambiguous_point_requires_option(read_content):
    content = "a;b\n1.234;1\n987;2\n"
    with pytest.raises(es.InputError, match="'1.234'.*thousands"):
        read_content(content)
    assert read_content(content, thousands=".").a.tolist() == [1234, 987]


def test_columns_may_have_different_decimal_marks(read_content):
    frame = read_content("x;y\n1,5;2.5\n2,5;3.5\n")
    assert frame.to_dict("list") == {"x": [1.5, 2.5], "y": [2.5, 3.5]}


def test_floats_and_large_integers_are_read_exactly(read_content, rng):
    expected = pd.DataFrame({"x": rng.normal(size=50), "id": range(2**60, 2**60 + 50)})
    frame = read_content(expected.to_csv(index=False))
    assert_frame_equal(frame, expected, check_exact=True)


@pytest.mark.parametrize("column", ["yen", "rupee", "real", "pound"])
def test_currency_symbol_is_removed(column):
    path = TABLE_DIRECTORY / "currency.csv"
    # The four columns hold the same amounts.
    expected = pd.read_csv(path).yen.str.removeprefix("¥").astype(int)
    assert es.read_table(path)[column].tolist() == expected.tolist()
