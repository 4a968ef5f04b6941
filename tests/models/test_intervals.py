"""Coverage of 95% intervals. `python -m benchmarks curves` runs the full study.

Every coverage tolerance is three Monte Carlo standard errors.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem

import esl_stats as es
from benchmarks import intervals, truths
from tests.helpers import assert_close, compute_rate_tolerance

NOMINAL_COVERAGE = 0.95
# The lowest coverage at any single point, from the table in docs/accuracy.md.
WORST_POINT_COVERAGE = 0.928
TRUTHS = ["unequal noise", "peak"]
# A band fails below 89.7% coverage for one true curve, or 91.2% pooled over both.
REPLICATIONS_PER_TRUTH = 150
GROUPED_REPLICATIONS = 200


@pytest.fixture(scope="module", params=intervals.SMOOTHERS)
def results_by_truth(request):
    """For one smoother, a frame with one row per replication for each true curve."""
    rng = np.random.default_rng(20240229)
    analyse = intervals.make_smoother_analysis(intervals.SMOOTHERS[request.param])
    return {
        truth: pd.DataFrame(
            analyse(intervals.draw_curve(rng, truth))
            for _ in range(REPLICATIONS_PER_TRUTH)
        )
        for truth in TRUTHS
    }


def assert_coverage(is_covered, expected=NOMINAL_COVERAGE):
    """Check coverage along the first axis, which indexes independent replications."""
    min_coverage = expected - compute_rate_tolerance(expected, len(is_covered))
    assert np.mean(is_covered, axis=0).min() > min_coverage


@pytest.mark.parametrize("truth", TRUTHS)
def test_average_pointwise_coverage(results_by_truth, truth):
    coverage = results_by_truth[truth]["covers"].map(np.mean)
    assert coverage.mean() > NOMINAL_COVERAGE - 3 * coverage.sem()


@pytest.mark.parametrize("truth", TRUTHS)
def test_worst_pointwise_coverage(results_by_truth, truth):
    assert_coverage(np.stack(results_by_truth[truth]["covers"]), WORST_POINT_COVERAGE)


@pytest.mark.parametrize("truth", TRUTHS)
def test_band_coverage(results_by_truth, truth):
    assert_coverage(results_by_truth[truth]["band"])


def test_band_coverage_pooled_over_truths(results_by_truth):
    assert_coverage(pd.concat(results_by_truth)["band"])


@pytest.mark.parametrize("truth", TRUTHS)
def test_worst_prediction_interval_coverage(results_by_truth, truth):
    coverage = np.stack(results_by_truth[truth]["prediction"])
    assert (coverage.mean(axis=0) > WORST_POINT_COVERAGE - 3 * sem(coverage)).all()


def test_coverage_with_grouped_rows(rng):
    is_covered = []
    for _ in range(GROUPED_REPLICATIONS):
        data, groups = truths.draw_grouped_data(rng, 300, 30, 1)
        model = es.smooth("y ~ x1", data, groups=groups)
        limits = model.predict_interval({"x1": [0.0]})
        is_covered.append(limits.lower[0] < 0 < limits.upper[0])
    assert_coverage(is_covered)


def test_robust_prediction_interval_width_tracks_noise_sd(rng):
    x = rng.uniform(1, 10, 2000)
    y = x + x * rng.normal(size=2000)
    fit = es.ols("y ~ x", {"x": x, "y": y}, cov="robust")
    limits = fit.predict_interval({"x": [2, 9]}, "prediction")
    implied_noise_sd = (limits.upper - limits.lower) / (2 * 1.96)
    assert_close(implied_noise_sd, [2, 9], rtol=0.2)


class TestTableWithCategoryAndMissingValues:
    @pytest.fixture
    def model(self, rng):
        dose = rng.uniform(size=400)
        g = rng.choice(["u", "v"], 400)
        y = np.sin(6 * dose) + (g == "v") * dose + rng.normal(0, 0.1, 400)
        dose[:5] = np.nan
        return es.smooth("y ~ dose + g", pd.DataFrame({"dose": dose, "g": g, "y": y}))

    def test_incomplete_rows_are_dropped(self, model):
        assert model.n_dropped == 5

    def test_interaction_is_detected(self, model):
        assert model.pairs == ["dose:g"]

    def test_interval_is_nan_only_for_incomplete_query(self, model):
        limits = model.predict_interval({"g": ["v", "u"], "dose": [0.8, np.nan]})
        assert_close(limits.fit, [np.sin(4.8) + 0.8, np.nan], atol=3 * limits.se[0])
