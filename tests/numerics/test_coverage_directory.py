"""numba must not import a user's directory named "coverage" as that package."""

import subprocess
import sys

SCRIPT = """
import esl_stats as es
print(es.ols(X=[0, 1, 2], y=[0, 1, 3]).params.iloc[1])
"""


def test_ols_runs_beside_a_directory_named_coverage(tmp_path):
    (tmp_path / "coverage").mkdir()
    command = [sys.executable, "-c", SCRIPT]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == "1.5"
