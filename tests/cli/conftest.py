import shutil
import sys
from typing import NamedTuple

import pytest

from esl_stats import cli
from tests.helpers import ROOT


class CommandResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table_path(tmp_path):
    """Copy the table of the dummy-trap case to data.csv in the working directory."""
    shutil.copy(ROOT / "tests" / "cases" / "dummy-trap" / "data.csv", tmp_path)
    return "data.csv"


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Return a function that runs ``esl-stats`` with its arguments, in this process."""

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["esl-stats", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command
