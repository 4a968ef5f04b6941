"""The four assumption checks of `ols`, taken together."""

import numpy as np

import esl_stats as es
from tests.helpers import compute_rate_tolerance


def test_false_positive_rate_on_correct_model(rng):
    expected_rate = 0.032  # the highest rate in docs/accuracy.md
    replication_count = 400
    failures = []
    for _ in range(replication_count):
        X = rng.normal(size=(100, 3))
        y = X.sum(axis=1) + rng.normal(size=100)
        fit = es.ols("y ~ .", dict(zip("abc", X.T), y=y))
        failures.append(not fit.checks["passed"].all())
    assert np.mean(failures) < expected_rate + compute_rate_tolerance(
        expected_rate, replication_count
    )


def test_negligible_violations_pass_in_large_sample(rng):
    x = rng.normal(size=200_000)
    y = x + 0.01 * x**2 + np.exp(0.02 * x) * rng.normal(size=len(x))
    assert es.ols(X=x, y=y).checks["passed"].all()
