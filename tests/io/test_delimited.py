import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME


def quote_cells(separator):
    """Return `CLEAN_CSV` with every cell quoted, and ``separator`` between cells."""
    return "".join(
        separator.join(f'"{cell}"' for cell in line.split(",")) + "\n"
        for line in CLEAN_CSV.splitlines()
    )


VARIANTS = {
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "quotes": quote_cells(","),
    "spaces before quotes": quote_cells(", "),
    "spaces around cells": CLEAN_CSV.replace(",", " , "),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_table(read_content, variant):
    assert_frame_equal(read_content(VARIANTS[variant]), EXPECTED_FRAME)


def test_unclosed_quote_is_rejected(read_content):
    with pytest.raises(es.InputError, match="Line 2 opens a quote that is never"):
        read_content('a,b\n1,"x\n2,y\n')


def test_literal_quotes_that_join_rows_require_quotes_option(read_content):
    content = 'name\ty\n"big\t1\nb\t2\nc\t3\n"small\t4\ne\t5\nf\t6\n'
    with pytest.raises(es.InputError, match="joins lines 2 to 5.*quotes to False"):
        read_content(content)
    frame = read_content(content, quotes=False)
    assert frame["name"].tolist() == ['"big', "b", "c", '"small', "e", "f"]
