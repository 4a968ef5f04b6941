"""Time each fast path on its target workload against the fastest alternative."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import esl_stats as es
from esl_stats._numerics.local import binned, dispatch
from esl_stats._numerics.lstsq import factor
from esl_stats._numerics.neighbours.means import NeighbourMeans
from esl_stats._numerics.neighbours.search import NeighbourSearch
from esl_stats.data import arrays, design
from esl_stats.simulation.simulate import STANDARD_K

from .harness import format_duration, format_header, format_row, measure_best_time

MIN_SPEEDUP = 1.5


class FastPath(NamedTuple):
    """A benchmark case. ``alternatives`` maps names to patches that bypass the path."""

    name: str
    description: str
    workload: Callable[[], object]
    alternatives: dict[str, AbstractContextManager]


def draw_sample(row_count, input_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, input_count))
    return X, np.sin(2 * X[:, 0]) + rng.normal(size=row_count)


def make_prediction_workload(model, row_count, input_count, query_count):
    X, y = draw_sample(row_count, input_count)
    queries = np.random.default_rng(1).normal(size=(query_count, input_count))
    return lambda: model.fit(X, y).predict(queries)


def patch_return_value(owner, name, result):
    """Return a patch that makes the function ``owner.name`` return ``result``."""
    return patch.object(owner, name, lambda *_: result)


def generate_least_squares_paths():
    X, y = draw_sample(row_count=200_000, input_count=30)
    yield FastPath(
        "Cholesky",
        "ols, 200,000 x 30",
        lambda: es.ols(X=X, y=y).bse,
        {"QR": patch_return_value(factor, "_factorise_by_cholesky", None)},
    )
    yield FastPath(
        "one compiled pass for missing values",
        "ols, 200,000 x 30",
        lambda: es.ols(X=X, y=y).bse,
        {"column by column": patch_return_value(arrays, "are_values_valid", False)},
    )
    levels = np.random.default_rng(1).integers(300, size=50_000)
    frame = pd.DataFrame(
        {"x": X[:50_000, 0], "y": y[:50_000], "group": pd.Categorical(levels)}
    )
    yield FastPath(
        "absorb",
        "ols, 50,000 rows, 300 levels",
        lambda: es.ols("y ~ x + group", frame).bse,
        {
            "indicator columns": patch_return_value(
                design, "_find_absorbable_term", None
            )
        },
    )


def generate_neighbour_paths():
    yield FastPath(
        "sorting network",
        "the book's 13 values of k, 200 x 2",
        make_prediction_workload(
            es.sweep(es.KNN(), k=STANDARD_K),
            row_count=200,
            input_count=2,
            query_count=3072,
        ),
        {
            "tree": patch_return_value(
                NeighbourMeans, "should_use_sorting_network", False
            )
        },
    )
    workload_sizes = {
        "tree": (15, 50_000, 2),
        "product": (15, 5000, 100),
        "sort": (1000, 3000, 4),
        "heap": (2000, 200_000, 2),
    }
    for algorithm, (k, row_count, input_count) in workload_sizes.items():
        yield FastPath(
            algorithm,
            f"{k:,}-NN, {row_count:,} x {input_count}",
            make_prediction_workload(
                es.KNN(k), row_count, input_count, query_count=2000
            ),
            {
                other: patch_return_value(NeighbourSearch, "choose_algorithm", other)
                for other in workload_sizes
                if other != algorithm
            },
        )


def generate_local_paths():
    yield FastPath(
        "sliding",
        "LocalRegression(0.3), 10,000 x 1",
        make_prediction_workload(
            es.LocalRegression(0.3), row_count=10_000, input_count=1, query_count=10_000
        ),
        {
            "moments": patch.object(
                dispatch.LocalFitDispatcher, "uses_sliding_window", False
            )
        },
    )
    yield FastPath(
        "moments",
        "the two-scenario study, 20 replications",
        lambda: es.scenario_study(reps=20, workers=1),
        {"per query": patch.object(dispatch, "_MAX_STORED_PRODUCTS", 0)},
    )
    yield FastPath(
        "binned",
        "KernelSmoother(), 50,000 x 2",
        make_prediction_workload(
            es.KernelSmoother(), row_count=50_000, input_count=2, query_count=50_000
        ),
        {"unbinned": patch_return_value(binned, "choose_bin_count", None)},
    )


def run():
    yield from format_header("path", "workload", "time", "best alternative", "speedup")
    for path in (
        *generate_least_squares_paths(),
        *generate_neighbour_paths(),
        *generate_local_paths(),
    ):
        path.workload()  # triggers compilation
        seconds, _ = measure_best_time(path.workload)
        alternative_seconds = {}
        for name, alternative_patch in path.alternatives.items():
            with alternative_patch:
                alternative_seconds[name], _ = measure_best_time(path.workload)
        fastest = min(alternative_seconds, key=alternative_seconds.get)
        speedup = alternative_seconds[fastest] / seconds
        warning = "" if speedup >= MIN_SPEEDUP else f", **below {MIN_SPEEDUP}x**"
        yield format_row(
            path.name,
            path.description,
            format_duration(seconds),
            fastest,
            f"{speedup:.1f}x{warning}",
        )
