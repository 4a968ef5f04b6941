import os
import subprocess
import sys

import pandas as pd
import pytest


@pytest.mark.usefixtures("table_path")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scenarios", "--reps", "0"], "reps=0"),
        (["scenarios", "--out", "data.csv/report.html"], "Cannot write"),
        (["fit", "absent.csv", "y ~ x"], "Cannot read 'absent.csv'"),
        (["fit", "data.csv", "y ~ z"], "no column 'z'"),
        (["fit", "data.csv", "y ~ x", "--out", "data.csv"], "overwrite"),
        (["report", "data.csv"], "not a netCDF"),
    ],
)
def test_error_prints_one_line_and_exits_with_status_1(run_cli, arguments, message):
    result = run_cli(*arguments)
    assert result.exit_status == 1
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
    assert message in result.stderr


def test_import_loads_no_numerical_library():
    script = "import sys, esl_stats.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "esl_stats.cli" in modules
    assert {"numpy", "pandas", "numba", "seaborn", "dask"} & set(modules) == set()


def test_characters_outside_stdout_encoding_are_escaped(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["Δx", "y"])
    frame.to_csv("table.csv", index=False)
    # Windows uses cp1252 for redirected output.
    stdout = subprocess.check_output(
        [sys.executable, "-m", "esl_stats", "fit", "table.csv", "y ~ ."],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert rb"\u0394x" in stdout
