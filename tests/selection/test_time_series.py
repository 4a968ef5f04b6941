"""Detection of time series by `compare`, and validation on forward folds."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from benchmarks import truths
from tests.helpers import compute_rate_tolerance
from tests.regression.datasets import load_statsmodels_dataset


def has_forward_folds(comparison):
    """Return whether the fold number never decreases along the rows of the table."""
    return comparison.folds.sort_index().is_monotonic_increasing


def test_dated_series_uses_forward_folds_and_extrapolates():
    data = load_statsmodels_dataset("co2").dropna().rename_axis("date").reset_index()
    past = data[data.date < "1997"]
    future = data[data.date >= "1997"]
    comparison = es.compare("co2 ~ date", past)
    assert has_forward_folds(comparison)
    assert "folds in time" in comparison.notes[0]
    squared_errors = (comparison.best.predict(future) - future.co2) ** 2
    assert squared_errors.mean() < 17  # the error of the linear model


@pytest.mark.parametrize("sort_column", ["x1", "y"])
def test_sorted_table_uses_shuffled_folds(sort_column, rng):
    _, distribution = truths.BUDGET_CASES["2 sin(2 x1) + x2^2"]
    data = distribution.draw(rng, 200).sort_values(sort_column, ignore_index=True)
    comparison = es.compare("y ~ x1", data)
    assert not has_forward_folds(comparison)
    assert "shuffled" in comparison.notes[0]


@pytest.mark.parametrize(
    ("models", "expected_rate", "replication_count"),
    [
        # The rates were measured in 1,000 and 200 replications. One fixed model is fast
        # enough for a narrow tolerance; with shuffled folds, its rate is about 60%.
        ({"knn": es.KNN(5)}, 0.034, 150),
        (None, 0.04, 15),
    ],
    ids=["5-NN", "default models"],
)
def test_random_walk_false_positive_rate(models, expected_rate, replication_count, rng):
    false_positives = []
    for steps in rng.normal(size=(replication_count, 150, 3)):
        walks = pd.DataFrame(steps.cumsum(axis=0), columns=["x1", "x2", "y"])
        comparison = es.compare("y ~ .", walks, models)
        is_better = comparison.table["better"].drop(["constant", "linear"])
        false_positives.append(comparison.best.name in is_better and is_better.any())
    max_rate = expected_rate + compute_rate_tolerance(expected_rate, replication_count)
    assert np.mean(false_positives) < max_rate
