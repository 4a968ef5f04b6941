"""Run times of whole processes, with and without compilation, against release 0.2.0."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.helpers import ROOT

from .harness import format_duration, format_header, format_row, run_process

RELEASE_COMMIT = "5788300"
REPEAT_COUNT = 3
MAX_FIRST_RUN_SLOWDOWN = 1.5
SMALL_TABLE = str(ROOT / "tests" / "cases" / "column-scales" / "data.csv")
FIT_SCRIPT = (
    "import numpy as np, esl_stats as es; X = np.random.rand(2000, 2); "
    "es.{}.fit(X, X[:, 0]).predict(X)"
)
CLI = ["-m", "esl_stats"]
# The studies use few replications, so that their run time does not hide the startup.
COMMANDS = {
    "`esl-stats fit`": [*CLI, "fit", SMALL_TABLE, "y ~ ."],
    "`esl-stats compare`, 30 rows": [*CLI, "compare", SMALL_TABLE, "y ~ ."],
    "`esl-stats compare`, 500 rows": [*CLI, "compare", "../500.csv", "y ~ ."],
    "a script with KNN(15)": ["-c", FIT_SCRIPT.format("KNN(15)")],
    "a script with LocalRegression(0.3)": [
        "-c",
        FIT_SCRIPT.format("LocalRegression(0.3)"),
    ],
    "`esl-stats dimension --reps 20`": [*CLI, "dimension", "--reps", "20"],
    "`esl-stats scenarios --reps 20`": [*CLI, "scenarios", "--reps", "20"],
}


def _time_cold_and_warm_runs(arguments, source_directory, parent_directory):
    """Return the seconds of two consecutive runs that share a new numba cache."""
    times = []
    with tempfile.TemporaryDirectory(dir=parent_directory) as directory:
        environment = os.environ | {
            "NUMBA_CACHE_DIR": directory,
            "PYTHONPATH": str(source_directory),
        }
        for _ in range(2):
            start = time.perf_counter()
            run_process(sys.executable, *arguments, cwd=directory, env=environment)
            times.append(time.perf_counter() - start)
    return times


def _prepare_directory(directory):
    """Extract the released package into ``directory``, and write 500.csv there."""
    archive = run_process("git", "archive", RELEASE_COMMIT, "esl_stats", cwd=ROOT)
    run_process("tar", "x", input=archive, cwd=directory)
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 500))
    table = pd.DataFrame({"a": a, "b": b, "c": c, "y": a + np.sin(2 * b) + noise})
    table.to_csv(Path(directory, "500.csv"), index=False)


def generate_table():
    yield from format_header(
        "command", "first run", "later runs", "first run over 0.2.0's", "limit"
    )
    with tempfile.TemporaryDirectory() as directory:
        _prepare_directory(directory)
        for name, arguments in COMMANDS.items():
            current = []
            released = []
            for _ in range(REPEAT_COUNT):
                current.append(_time_cold_and_warm_runs(arguments, ROOT, directory))
                released.append(
                    _time_cold_and_warm_runs(arguments, directory, directory)
                )
            cold, warm = np.min(current, axis=0)
            released_cold, _ = np.min(released, axis=0)
            slowdown = cold / released_cold
            limit = f"{MAX_FIRST_RUN_SLOWDOWN}x"
            if slowdown > MAX_FIRST_RUN_SLOWDOWN:
                limit += ", **missed**"
            yield format_row(
                name,
                format_duration(cold),
                format_duration(warm),
                f"{slowdown:.2f}x",
                limit,
            )
