import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME, TABLE_DIRECTORY


@pytest.mark.parametrize("sep", [";", "\t"])
def test_separator_is_detected(read_content, sep):
    assert_frame_equal(read_content(CLEAN_CSV.replace(",", sep)), EXPECTED_FRAME)


def test_columns_aligned_with_spaces_are_split(read_content):
    frame = read_content("x   y\n1.5   2\n22.5  3\n")
    assert frame.x.tolist() == [1.5, 22.5]


@pytest.mark.parametrize(
    ("file_name", "last_column"),
    [
        ("comment-block.csv", "y"),
        ("mixed-whitespace.txt", "name"),
        ("r-write-table.txt", "y"),
    ],
)
def test_dialect_of_sample_file_is_detected(file_name, last_column):
    frame = es.read_table(TABLE_DIRECTORY / file_name)
    assert len(frame) == 24
    assert frame.columns[-1] == last_column
    assert frame.x.dtype == float
