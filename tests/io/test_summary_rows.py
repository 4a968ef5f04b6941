import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME


def test_total_row_requires_skip_option(read_content):
    content = CLEAN_CSV + "Total,,,26\n"
    with pytest.raises(es.InputError, match=r"'Total'.*skip=\[6\]"):
        read_content(content)
    assert_frame_equal(read_content(content, skip=[6]), EXPECTED_FRAME)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n,x\na,1\nSubtotal,1\nb,2\n", r"summary row.*skip=\[3\]"),
        ("n,x\n" + "a,1\n" * 6 + "Mean,1\nSD,0\n", r"summary row.*skip=\[8, 9\]"),
        ("n,x,y\na,1,2\nb,2,5\nc,4,4\n,7,11\n", r"sum of the others.*skip=\[5\]"),
    ],
    ids=["subtotal", "statistics", "unlabelled total"],
)
def test_summary_row_is_rejected_with_its_line_number(read_content, content, message):
    with pytest.raises(es.InputError, match=message):
        read_content(content)
