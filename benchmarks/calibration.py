"""Coverage and error rates of `compare`, measured with `replicate`.

The estimand of each interval is a difference in the expected error of the complete
tuned procedure on n rows: the mean, over replications, of a refitted model's true error
minus that of least squares.
"""

import warnings

import numpy as np
import pandas as pd

import esl_stats as es
from esl_stats.scenarios.scenario import compute_excess_error

from .harness import format_header, format_percentages, format_row

MODEL_NAMES = ["constant", "linear", "additive", "spline", "knn", "kernel", "local"]


def _draw_inputs(rng, n):
    return rng.standard_normal((n, 2))


SCENARIOS = {
    "linear": es.RegressionScenario(lambda X: X[:, 0] + 0.5 * X[:, 1], _draw_inputs),
    "mild": es.RegressionScenario(lambda X: X[:, 0] + 0.3 * X[:, 1] ** 2, _draw_inputs),
    "strong": es.RegressionScenario(
        lambda X: 2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2, _draw_inputs
    ),
    "one": es.scenario1(),
    "two": es.scenario2(),
}


def run_comparison_trial(rng, scenario, n):
    """Run `compare` once, and return its intervals and each model's excess error."""
    X, y = scenario.draw(rng, n, balanced=False)
    data = {"x1": X[:, 0], "x2": X[:, 1], "y": y}
    comparison = es.compare("y ~ x1 + x2", data, progress=False)
    if scenario.classifies:
        points = scenario.truth(n, 1024).points
    else:
        points = _draw_inputs(rng, 1000)
    excess_errors = {}
    for name, model in comparison.models.items():
        with warnings.catch_warnings(action="ignore", category=es.EslStatsWarning):
            predictions = model.predict({"x1": points[:, 0], "x2": points[:, 1]})
        predictions = predictions.fillna(y.mean()).to_numpy()
        if scenario.classifies:
            posterior = scenario.posterior(points)
            excess_errors[name] = compute_excess_error(posterior, predictions > 0.5)
        else:
            excess_errors[name] = np.mean((predictions - scenario.mean(points)) ** 2)
    return {
        "excess_error": pd.Series(excess_errors).rename_axis("model"),
        "better": comparison.table["better"],
        **comparison.differences,
    }


def summarise_calibration(ds):
    """Tabulate the coverage, and how often a flexible model is declared better."""
    linear_error = ds.excess_error.sel(model="linear", drop=True)
    estimand = (ds.excess_error - linear_error).mean("rep")
    measures = es.performance(ds.estimate, estimand, lower=ds.lower, upper=ds.upper)
    coverage = measures.coverage.sel(model=["constant", *MODEL_NAMES[2:]])
    table = coverage.to_series().unstack("model", sort=False)
    is_any_better = ds.better.sel(model=MODEL_NAMES[2:]).max("model")
    table["declared better"] = is_any_better.mean("rep").to_series()
    return table


def generate_table(reps=100, seed=2027):
    ds = es.replicate(
        run_comparison_trial, {"scenario": SCENARIOS, "n": [100, 400]}, reps, seed
    )
    table = summarise_calibration(ds)
    yield from format_header("scenario", "n", *table.columns)
    for labels, proportions in table.iterrows():
        yield format_row(*labels, *format_percentages(proportions))
