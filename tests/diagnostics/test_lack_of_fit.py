"""Size and power of the lack-of-fit test at the 5% level, with 100 rows.

The measured rates are from the 1,000 replications in docs/accuracy.md. Each tolerance
is three standard errors of the simulated rate.
"""

import numpy as np
import pytest

import esl_stats as es
from benchmarks import conclusions, truths
from tests.helpers import compute_rate_tolerance

ALPHA = 0.05
ROW_COUNT = 100
REPLICATION_COUNT = 400


def is_linearity_rejected(data, **options):
    return es.ols("y ~ .", data, **options).checks.at["linearity", "p_value"] < ALPHA


def estimate_regression_rejection_rate(rng, distribution, replication_count):
    samples = (distribution.draw(rng, ROW_COUNT) for _ in range(replication_count))
    return np.mean([is_linearity_rejected(data) for data in samples])


def estimate_classification_rejection_rate(rng, scenario):
    # The only public classification entry point, compare, is ten times slower.
    trials = [
        conclusions.run_lack_of_fit_trial(rng, scenario, ROW_COUNT)
        for _ in range(REPLICATION_COUNT)
    ]
    return np.mean([trial["rejects"] for trial in trials])


@pytest.mark.parametrize(
    ("name", "expected_size", "replication_count"),
    [
        ("linear", ALPHA, REPLICATION_COUNT),
        ("t3 noise", ALPHA, REPLICATION_COUNT),
        ("skewed noise", ALPHA, REPLICATION_COUNT),
        ("ten inputs", ALPHA, 200),  # three times the cost per replication
        # Under heteroscedasticity, the measured size exceeds the nominal level.
        ("noise exp(0.7 x1)", 0.059, REPLICATION_COUNT),
        ("lognormal inputs, noise x1", 0.089, REPLICATION_COUNT),
    ],
)
def test_regression_size(name, expected_size, replication_count, rng):
    distribution = truths.LINEAR_DISTRIBUTIONS[name]
    size = estimate_regression_rejection_rate(rng, distribution, replication_count)
    assert size < expected_size + compute_rate_tolerance(
        expected_size, replication_count
    )


def test_clustered_regression_size(rng):
    replication_count = 200
    rejections = []
    for _ in range(replication_count):
        # 25 groups and 10 inputs
        data, groups = truths.draw_grouped_data(rng, ROW_COUNT, 25, 10)
        rejections.append(is_linearity_rejected(data, cluster=groups))
    assert np.mean(rejections) < ALPHA + compute_rate_tolerance(
        ALPHA, replication_count
    )


def test_classification_size(rng):
    size = estimate_classification_rejection_rate(rng, es.scenario1())
    assert size < ALPHA + compute_rate_tolerance(ALPHA, REPLICATION_COUNT)


@pytest.mark.parametrize(
    ("name", "expected_power"),
    [("x1 + 0.3 x2^2", 0.8), ("x1 + x2 / 2 + x3 x4 / 2", 0.775)],
)
def test_regression_power(name, expected_power, rng):
    power = estimate_regression_rejection_rate(
        rng, truths.NONLINEAR_DISTRIBUTIONS[name], REPLICATION_COUNT
    )
    assert power > expected_power - compute_rate_tolerance(
        expected_power, REPLICATION_COUNT
    )


def test_classification_power(rng):
    expected_power = 0.719
    power = estimate_classification_rejection_rate(rng, es.scenario2())
    assert power > expected_power - compute_rate_tolerance(
        expected_power, REPLICATION_COUNT
    )
