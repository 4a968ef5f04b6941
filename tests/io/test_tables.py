import gzip
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import CLEAN_CSV, EXPECTED_FRAME

VARIANTS = {
    "clean": CLEAN_CSV,
    "byte-order mark": "\ufeff" + CLEAN_CSV,
    "empty rows": "\n,,,\n" + CLEAN_CSV.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN_CSV.splitlines()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_table(read_content, variant):
    assert_frame_equal(read_content(VARIANTS[variant]), EXPECTED_FRAME)


def test_parquet_round_trip():
    EXPECTED_FRAME.to_parquet("table.parquet")
    assert_frame_equal(es.read_table("table.parquet"), EXPECTED_FRAME)


def test_gzipped_text_is_decompressed(read_content):
    content = gzip.compress(CLEAN_CSV.replace(",", "\t").encode())
    assert_frame_equal(read_content(content, "table.tsv.gz"), EXPECTED_FRAME)


@pytest.mark.parametrize(
    ("file_name", "message"),
    [
        ("table.xlsx", "cannot be read as a spreadsheet"),
        ("table.parquet", "cannot be read as Parquet"),
        ("table.csv.gz", "Not a gzipped file"),
    ],
)
def test_content_that_contradicts_suffix_is_rejected(file_name, message):
    Path(file_name).write_text("a,b")
    with pytest.raises(es.InputError, match=message):
        es.read_table(file_name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_require_encoding_option(read_content, encoding):
    content = CLEAN_CSV.replace("north", "n\u00f6rd").encode(encoding)
    with pytest.raises(es.InputError, match="Set the option encoding"):
        read_content(content)
    expected = EXPECTED_FRAME.replace("north", "n\u00f6rd")
    assert_frame_equal(read_content(content, encoding=encoding), expected)


def test_duplicate_header_requires_names_option(read_content):
    content = CLEAN_CSV.replace("site", "dose")
    with pytest.raises(es.InputError, match="duplicates of 'dose'.*names"):
        read_content(content)
    frame = read_content(content, names=list(EXPECTED_FRAME))
    assert_frame_equal(frame, EXPECTED_FRAME)


def test_negative_skip_counts_from_last_nonblank_line(read_content):
    frame = read_content("x,y\n1,2\n3,4\nTotal,6\n\n", skip=[-1])
    assert frame.x.tolist() == [1, 3]


def test_row_of_missing_values_is_kept_and_blank_line_is_dropped(read_content):
    frame = read_content("x\n1\nNA\n\n3\n")
    assert frame.x.isna().tolist() == [False, True, False]
