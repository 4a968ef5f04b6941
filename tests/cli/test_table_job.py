import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import assert_close

FIT_COMMAND = [sys.executable, "-m", "esl_stats", "fit"]


def test_table_is_read_from_standard_input():
    stdout = subprocess.check_output(
        [*FIT_COMMAND, "-", "y ~ x", "--json"], input=b"x;y\n0;1\n1;3\n2;4\n3;7\n"
    )
    assert_close(json.loads(stdout)["params"]["x"], 1.9)


@pytest.mark.parametrize("command", ["fit", "compare", "smooth"])
def test_predictions_have_one_row_per_new_row(run_cli, command):
    rows = "".join(f"{i},{2 * i + i % 3}\n" for i in range(40))
    Path("train.csv").write_text("a,note\nb,too\nx,y\n" + rows)
    Path("new.csv").write_text("id,X\n=1+1,20\n007,\nc,90\n")
    options = ["--skip", "1-2", "--predict", "new.csv", "--predictions", "out.csv"]
    assert run_cli(command, "train.csv", "y ~ x", *options).exit_status == 0
    predictions = pd.read_csv("out.csv")
    assert predictions["id"].tolist() == ["'=1+1", "007", "c"]
    assert predictions["extrapolated"].tolist() == [False, False, True]
    # The true mean is 2x + 1, which is 41 at x = 20. The second row has no x.
    assert_close(predictions["fit"][:2], [41, None], atol=0.5)
    row = predictions.iloc[0]
    assert row.prediction_lower < row.lower < 41 < row.upper < row.prediction_upper


def test_report_names_source_table(run_cli, table_path):
    result = run_cli(
        "fit", table_path, "Y ~ x + a + b + c", "--json", "--out", "report.html"
    )
    assert result.exit_status == 0
    assert result.stderr == "Wrote report.html\n"
    assert table_path in Path("report.html").read_text("utf-8")


def test_report_is_written_if_stdout_is_closed(table_path):
    command = [*FIT_COMMAND, table_path, "y ~ x", "--out", "report.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert "</html>" in Path("report.html").read_text("utf-8")


def test_report_does_not_overwrite_data_file(run_cli, table_path):
    Path("other.csv").write_text("a,b\n1,2\n")
    result = run_cli("fit", table_path, "y ~ x", "--out", "other.csv")
    assert result.exit_status == 1
    assert result.stdout == ""
    assert result.stderr == (
        "Error: 'other.csv' would overwrite, or be mistaken for, a file of another "
        "format. Use a name that ends in .html or .htm.\n"
    )
    assert Path("other.csv").read_text() == "a,b\n1,2\n"
    assert set(os.listdir()) == {table_path, "other.csv"}


@pytest.mark.parametrize("input_path", ["data.csv", "new.csv"])
def test_predictions_do_not_overwrite_input(run_cli, table_path, input_path):
    Path("new.csv").write_text("x\n1\n2\n")
    original = Path(input_path).read_bytes()
    options = ["--predict", "new.csv", "--predictions", input_path]
    result = run_cli("fit", table_path, "y ~ x", *options)
    assert result.exit_status == 1
    assert result.stdout == ""
    assert f"Writing '{input_path}' would overwrite an input file" in result.stderr
    assert Path(input_path).read_bytes() == original
