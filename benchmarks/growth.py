"""Growth of time and memory with input size, and time to reject oversized input."""

import resource
import sys
import tempfile
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import esl_stats as es

from .harness import (
    format_duration,
    format_header,
    format_megabytes,
    format_row,
    measure_best_time,
    measure_peak_memory,
    run_process,
)
from .workloads import build_formula_and_frame, draw_nonlinear

_ADDRESS_SPACE_LIMIT_BYTES = 3 * 2**30


class GrowthCase(NamedTuple):
    """``prepare(n)`` returns the function to measure; it runs at ``n`` and ``10 n``."""

    name: str
    n: int
    prepare: Callable
    complexity: str = "n log n"


def _wrap_estimator(create_model, p, method="predict"):
    """Return a ``prepare`` that fits ``create_model(n)`` and calls its ``method``."""

    def prepare(n):
        X, y = draw_nonlinear(n, p)
        return lambda: getattr(create_model(n).fit(X, y), method)(X)

    return prepare


def _wrap_formula(function, p):
    """Return a ``prepare`` that calls ``function(formula, frame)``."""
    return lambda n: partial(function, *build_formula_and_frame(*draw_nonlinear(n, p)))


def _predict_five_intervals(formula, frame):
    es.smooth(formula, frame).predict_interval(frame[:5])


def _summarise_fit(formula, frame):
    return es.ols(formula, frame).summary()


def _fit_with_dominant_cluster(formula, frame):
    indices = np.arange(len(frame))
    clusters = np.where(indices % 2, indices % 101, 0)
    return es.ols(formula, frame, cluster=clusters).conf_int()


def _write_report(formula, frame):
    with tempfile.TemporaryDirectory() as directory:
        es.report(es.ols(formula, frame), to=Path(directory, "report.html"))


def _draw_scalar(rng):
    return {"x": np.sin(rng.normal())}


GROWTH_CASES = [
    GrowthCase(
        "ols with HC3, 20 columns",
        n=100_000,
        prepare=_wrap_formula(partial(es.ols, cov="HC3"), p=20),
        complexity="n",
    ),
    GrowthCase(
        "Spline(6), 4 inputs",
        n=50_000,
        prepare=_wrap_estimator(lambda n: es.LeastSquares(es.Spline(6)), p=4),
    ),
    GrowthCase(
        "KNN(15), 2 inputs",
        n=100_000,
        prepare=_wrap_estimator(lambda n: es.KNN(15), p=2),
    ),
    GrowthCase(
        "LocalRegression(0.3), 1 input",
        n=100_000,
        prepare=_wrap_estimator(lambda n: es.LocalRegression(0.3), p=1),
    ),
    GrowthCase(
        "LocalRegression, 200-row windows, 2 inputs",
        n=10_000,
        prepare=_wrap_estimator(lambda n: es.LocalRegression(200 / n), p=2),
    ),
    GrowthCase(
        "KernelSmoother(0.3), 2 inputs",
        n=2000,
        prepare=_wrap_estimator(lambda n: es.KernelSmoother(0.3), p=2),
        complexity="n^2",
    ),
    GrowthCase(
        "KernelSmoother(), 1 input",
        n=20_000,
        prepare=_wrap_estimator(lambda n: es.KernelSmoother(), p=1),
    ),
    GrowthCase(
        "LocalRegression(), 2 inputs",
        n=20_000,
        prepare=_wrap_estimator(lambda n: es.LocalRegression(), p=2),
    ),
    *(
        GrowthCase(
            f"{cls.__name__}() with every interval, {label}",
            n=20_000,
            prepare=_wrap_estimator(lambda n, cls=cls: cls(), p, "predict_interval"),
        )
        for cls in (es.KNN, es.KernelSmoother, es.LocalRegression)
        for p, label in {1: "1 input", 2: "2 inputs"}.items()
    ),
    GrowthCase(
        "Additive(), 5 inputs",
        n=20_000,
        prepare=_wrap_estimator(lambda n: es.Additive(), p=5),
    ),
    GrowthCase(
        "smooth with 5 intervals, 1 input",
        n=20_000,
        prepare=_wrap_formula(_predict_five_intervals, p=1),
    ),
    GrowthCase(
        "summary with checks, 5 columns",
        n=50_000,
        prepare=_wrap_formula(_summarise_fit, p=5),
    ),
    GrowthCase(
        "CR2, half the rows in one cluster",
        n=50_000,
        prepare=_wrap_formula(_fit_with_dominant_cluster, p=5),
        complexity="n",
    ),
    GrowthCase("compare, 3 inputs", n=3000, prepare=_wrap_formula(es.compare, p=3)),
    GrowthCase("report of a fit", n=100_000, prepare=_wrap_formula(_write_report, p=5)),
    GrowthCase(
        "simulate, replications",
        n=400,
        prepare=lambda n: partial(es.simulate, reps=n, progress=False),
        complexity="n",
    ),
    GrowthCase(
        "replicate, replications",
        n=5000,
        prepare=lambda n: partial(es.replicate, _draw_scalar, reps=n, workers=1),
        complexity="n",
    ),
]

OVERSIZED_CALLS = {
    "Polynomial(10) in 50 inputs": (
        "es.LeastSquares(es.Polynomial(10)).fit(np.eye(60, 50), np.ones(60))"
    ),
    "25 million columns": (
        "es.ols('y ~ C(a):C(b)', "
        "{'a': range(5000), 'b': range(5000), 'y': range(5000)})"
    ),
    "a 100,000-row smoother matrix": (
        "es.KNN(1).fit(np.arange(1e5)[:, None], np.ones(10**5)).smoother_matrix()"
    ),
    "a local quadratic in 60 inputs": (
        "es.LocalRegression(0.5, degree=2).fit(np.eye(60), np.ones(60))"
    ),
    "a Gaussian kernel on 10,000,000 x 3": (
        "X = np.random.rand(10**7, 3); "
        "es.KernelSmoother(1.0).fit(X, X[:, 0]).predict(X)"
    ),
    "a billion replications": "es.replicate(lambda rng: {'x': 1}, reps=10**9)",
    "100,000 replications of 8 MB": (
        "es.replicate(lambda rng: {'x': np.zeros(10**6)}, reps=10**5)"
    ),
    "a grid of a billion cells": (
        "es.replicate(print, dict.fromkeys('abc', range(1000)))"
    ),
    "simulate with n = 10 billion": "es.simulate(n=10**10)",
    "a 2 GiB text file": "open('t.csv', 'w').truncate(2**31); es.read_table('t.csv')",
}


def _limit_address_space():
    limit = _ADDRESS_SPACE_LIMIT_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _run_script(code, **options):
    """Run ``code`` in a new Python process, and return the number that it prints."""
    script = "import time, numpy as np, esl_stats as es\n" + textwrap.dedent(code)
    with tempfile.TemporaryDirectory() as directory:
        output = run_process(sys.executable, "-c", script, cwd=directory, **options)
    return float(output)


def _measure_time_and_memory(work):
    seconds, _ = measure_best_time(work)
    return seconds, measure_peak_memory(work)


def _generate_growth_table():
    yield from format_header("work", "order", "n", "time", "at 10 n", "MB", "at 10 n")
    for case in GROWTH_CASES:
        seconds, peak_bytes = _measure_time_and_memory(case.prepare(case.n))
        large_seconds, large_bytes = _measure_time_and_memory(case.prepare(10 * case.n))
        yield format_row(
            case.name,
            case.complexity,
            f"{case.n:,}",
            format_duration(seconds),
            f"{large_seconds / seconds:.1f}x",
            format_megabytes(peak_bytes),
            f"{large_bytes / peak_bytes:.1f}x",
        )


def _generate_resident_memory_table():
    yield from format_header(
        "fit and predict every row", "peak size of the process, MB"
    )
    for model, n in {"KNN(15)": 10**6, "LocalRegression(0.005)": 10**5}.items():
        peak_kibibytes = _run_script(f"""
            X = np.random.default_rng(0).normal(size=({n}, 2))
            es.{model}.fit(X, X[:, 0]).predict(X)
            status = open("/proc/self/status")
            print(next(line.split()[1] for line in status if "VmHWM" in line))
        """)
        yield format_row(f"{model}, {n:,} x 2", format_megabytes(1024 * peak_kibibytes))


def _generate_rejection_table():
    yield from format_header("refused under a 3 GiB cap", "after")
    for name, call in OVERSIZED_CALLS.items():
        code = f"""
            es.simulate, es.ols, es.read_table, es.replicate  # trigger the lazy imports
            start = time.perf_counter()
            try:
                {call}
            except es.InputError:
                print(time.perf_counter() - start)
        """
        yield format_row(
            name, format_duration(_run_script(code, preexec_fn=_limit_address_space))
        )


def generate_tables():
    yield from _generate_growth_table()
    yield ""
    yield from _generate_resident_memory_table()
    yield ""
    yield from _generate_rejection_table()
