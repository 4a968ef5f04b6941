"""Compiled and interpreted execution, each in a new process."""

import os
import subprocess
import sys

import pytest

from tests.helpers import assert_close

SCRIPT = """
import threading
import numpy as np
import esl_stats as es

X = np.random.default_rng(0).normal(size=(60, 2))
models = es.LeastSquares(), es.KNN(3), es.KNN(), es.LocalRegression(0.5), es.Additive()

def fit_after_main_thread_exits():
    threading.main_thread().join()
    for model in models:
        print(model.fit(X, X[:, 0] ** 2).predict(X).std())

threading.Thread(target=fit_after_main_thread_exits).start()
"""


def run_script(*, disable_jit):
    environment = os.environ | {"NUMBA_DISABLE_JIT": str(int(disable_jit))}
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def compiled_process():
    return run_script(disable_jit=False)


def test_compiled_code_runs_after_main_thread_exits(compiled_process):
    assert len(compiled_process.stdout.split()) == 5, compiled_process.stderr


def test_interpreted_results_match_compiled_results(compiled_process):
    process = run_script(disable_jit=True)
    assert not process.stderr
    assert_close(process.stdout.split(), compiled_process.stdout.split(), rtol=1e-7)
