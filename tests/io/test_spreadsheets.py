import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import esl_stats as es
from tests.io.samples import EXPECTED_FRAME, TABLE_DIRECTORY


def test_table_offset_from_first_cell_is_found():
    EXPECTED_FRAME.to_excel("table.xlsx", index=False, startrow=2, startcol=1)
    assert_frame_equal(es.read_table("table.xlsx"), EXPECTED_FRAME)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"thousands": "."}])
def test_decimal_mark_does_not_apply_to_numeric_cells(options):
    cells = pd.DataFrame({"a": [1.125, -2.5e-7, 3], "b": ["1,5", 2.375, "3,5"]})
    cells.to_excel("table.xlsx", index=False)
    frame = es.read_table("table.xlsx", **options)
    assert frame.to_dict("list") == {"a": [1.125, -2.5e-7, 3], "b": [1.5, 2.375, 3.5]}


def test_merged_cell_fills_all_of_its_rows():
    frame = es.read_table(TABLE_DIRECTORY / "merged-cells.xlsx")
    assert es.ols("y ~ dose", frame).nobs == 24


def test_error_cell_is_reported_by_its_code(rng):
    workbook = openpyxl.Workbook()
    for row in [["x", "y"], [1.5, 2], ["#REF!", 1], *rng.normal(size=(30, 2)).tolist()]:
        workbook.active.append(row)
    workbook.save("errors.xlsx")
    with pytest.warns(es.EslStatsWarning, match="#REF!"):
        frame = es.read_table("errors.xlsx")
    with pytest.raises(es.InputError, match="#REF!"):
        es.ols("y ~ x", frame)
