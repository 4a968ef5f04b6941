"""Coverage of the intervals of `compare`, and the size and power of its test.

Each tolerance is three standard errors of the simulated rate.
"""

import pytest

import esl_stats as es
from benchmarks import calibration
from tests.helpers import compute_rate_tolerance

pytestmark = pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")

REPLICATION_COUNT = 60
LINEAR_SCENARIOS = ["linear", "one"]


@pytest.fixture(scope="module")
def rates():
    """Return each model's coverage, and the rate of "declared better", by scenario."""
    names = [*LINEAR_SCENARIOS, "strong"]
    scenarios = {name: calibration.SCENARIOS[name] for name in names}
    grid = {"scenario": scenarios, "n": [100]}
    results = es.replicate(
        calibration.run_comparison_trial, grid, REPLICATION_COUNT, seed=3
    )
    return calibration.summarise_calibration(results).droplevel("n")


# The expected rates are the lowest for each scenario at n=100 in docs/accuracy.md. The
# intervals are conservative if the true function is linear.
@pytest.mark.parametrize(
    ("scenario", "expected_coverage"),
    [("linear", 0.98), ("one", 0.98), ("strong", 0.92)],
)
def test_coverage_of_error_differences(rates, scenario, expected_coverage):
    coverage = rates.loc[scenario].drop("declared better")
    tolerance = compute_rate_tolerance(expected_coverage, REPLICATION_COUNT)
    assert coverage.min() >= expected_coverage - tolerance


def test_false_positive_rate_for_linear_function(rates):
    expected_rate = 0.015  # the 95% upper limit for the 0 of 200 in docs/accuracy.md
    replication_count = REPLICATION_COUNT * len(LINEAR_SCENARIOS)
    rate = rates.loc[LINEAR_SCENARIOS, "declared better"].mean()
    assert rate <= expected_rate + compute_rate_tolerance(
        expected_rate, replication_count
    )


def test_power_for_strong_nonlinearity(rates):
    expected_power = 0.97  # the 95% lower limit for the 100 of 100 in docs/accuracy.md
    power = rates.at["strong", "declared better"]
    assert power >= expected_power - compute_rate_tolerance(
        expected_power, REPLICATION_COUNT
    )
