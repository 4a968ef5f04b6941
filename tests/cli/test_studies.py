import os
from pathlib import Path

import pytest

import esl_stats as es
from tests.helpers import assert_close


@pytest.mark.parametrize("command", ["scenarios", "dimension"])
def test_original_and_regenerated_reports_show_command(run_cli, command):
    assert run_cli(command, "--reps", "4").exit_status == 0
    result = run_cli("report", f"reports/{command}.nc", "--out", "regenerated.html")
    assert result.exit_status == 0
    for report_path in (f"reports/{command}.html", "regenerated.html"):
        html = Path(report_path).read_text("utf-8")
        assert f"esl-stats {command} --reps 4 --seed 1" in html


def test_study_overwrites_only_earlier_run_of_same_command(run_cli):
    options = ["--reps", "3", "--out", "study.html"]
    command = ["scenarios", "--n", "50", "--prior", "0.3", *options]
    assert run_cli(*command).exit_status == 0
    assert run_cli(*command).exit_status == 0
    result = run_cli("dimension", *options)
    assert result.exit_status == 1
    assert "was not written by this command" in result.stderr
    expected = es.scenario1(priors=[0.7, 0.3]).bayes_error()
    assert_close(es.load("study.nc").bayes_error[0], expected)


def test_study_does_not_overwrite_unrelated_netcdf_file(run_cli):
    study_path = Path("climate.nc").resolve()
    study_path.write_bytes(b"unrelated measurements")
    result = run_cli("dimension", "--reps", "5", "--out", "climate.html")
    assert result.exit_status == 1
    assert result.stdout == ""
    assert result.stderr == (
        f"Error: The study would overwrite '{study_path}', which was not written by "
        "this command. Set --out to another path.\n"
    )
    assert study_path.read_bytes() == b"unrelated measurements"
    assert os.listdir() == ["climate.nc"]
