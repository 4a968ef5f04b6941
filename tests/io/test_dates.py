import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME, ISO_DATES


def replace_dates(dates):
    """Return `CLEAN_CSV` with its four dates replaced by ``dates``."""
    content = CLEAN_CSV
    for iso_date, date in zip(ISO_DATES, dates):
        content = content.replace(iso_date, date)
    return content


@pytest.mark.parametrize(
    "dates",
    [
        ["30/01/2024", "01/02/2024", "04/03/2024", "05/03/2024"],
        ["1/30/2024", "2/1/2024", "3/4/2024", "3/5/2024"],
        ["30 Jan 2024", "1 Feb 2024", "4-Mar-2024", "5 March 2024"],
    ],
    ids=["day first", "month first", "month names"],
)
def test_date_format_is_detected(read_content, dates):
    assert_frame_equal(read_content(replace_dates(dates)), EXPECTED_FRAME)


def test_ambiguous_field_order_requires_dayfirst_option(read_content):
    content = replace_dates(["03/01/2024", "01/02/2024", "04/03/2024", "05/03/2024"])
    with pytest.raises(es.InputError, match="ambiguous date '03/01/2024'.*dayfirst"):
        read_content(content)
    assert read_content(content, dayfirst=True).when[0] == pd.Timestamp("2024-01-03")


def test_two_digit_years_are_expanded(read_content):
    frame = read_content("date,y\n13/01/85,1\n14/02/70,2\n15-Mar-24,3\n")
    assert frame.date.dt.year.tolist() == [1985, 1970, 2024]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,y\n13/01/55,1\n14/02/70,2\n", "'13/01/55'.*century"),
        ("date,y\n24-01-15,1\n24-02-16,2\n", "'24-01-15'.*which part is the year"),
    ],
)
def test_ambiguous_two_digit_year_is_rejected(read_content, content, message):
    with pytest.raises(es.InputError, match=message):
        read_content(content)
