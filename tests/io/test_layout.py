import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME, TABLE_DIRECTORY


@pytest.mark.parametrize(
    "title", ["Trial results\n\n", "Trial results,,,\nExported,today,,\n"]
)
def test_title_is_skipped(read_content, title):
    assert_frame_equal(read_content(title + CLEAN_CSV), EXPECTED_FRAME)


def test_two_cell_metadata_rows_are_skipped():
    frame = es.read_table(TABLE_DIRECTORY / "two-cell-preamble.csv")
    assert list(frame) == ["Region", "Code", "2019", "2020", "2021", "2022"]
    assert len(frame) == 24


@pytest.mark.parametrize("content", ["", "a,b\n"])
def test_file_without_data_rows_is_rejected(read_content, content):
    with pytest.raises(es.InputError, match="empty or has only a header"):
        read_content(content)


@pytest.mark.parametrize(
    ("content", "message", "line_number"),
    [
        (CLEAN_CSV.replace("y\n", "y\nmg,,date,kg\n"), "Line 2.*units.*skip", 2),
        (CLEAN_CSV + "Source: a survey\n", "Line 6 has 1 cell but.*skip", 6),
    ],
    ids=["units", "footnote"],
)
def test_non_data_line_requires_skip_option(
    read_content, content, message, line_number
):
    with pytest.raises(es.InputError, match=message):
        read_content(content)
    assert_frame_equal(read_content(content, skip=[line_number]), EXPECTED_FRAME)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        (
            "a,1.5,2.2\nb,2.5,5.1\n",
            {"a": ["a", "b"], "b": [1.5, 2.5], "c": [2.2, 5.1]},
        ),
    ],
)
def test_missing_header_requires_names_option(read_content, content, expected):
    with pytest.raises(es.InputError, match="no header.*names"):
        read_content(content)
    assert read_content(content, names=list(expected)).to_dict("list") == expected


def test_names_option_replaces_header_of_years(read_content):
    frame = read_content("c,2019,2019\na,1,2\nb,2,5\n", names=["c", "x", "y"])
    assert frame.x.tolist() == [1, 2]


def test_missing_tokens_in_first_row_are_not_mistaken_for_units():
    frame = es.read_table(TABLE_DIRECTORY / "na-in-first-row.csv", na=["***"])
    assert frame.isna().sum().tolist() == [0, 0, 1, 1]
