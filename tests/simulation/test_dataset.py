"""The coefficient variables in the Dataset of `simulate`."""

import numpy as np
import pytest

import esl_stats as es
from tests.helpers import assert_close

from .helpers import assert_within_four_mcse, draw_uniform_inputs


@pytest.fixture(scope="module")
def heteroskedastic_slope():
    scenario = es.RegressionScenario(
        lambda X: X[:, 0], draw_uniform_inputs, noise=lambda X: X[:, 0] ** 2
    )
    ds = es.simulate(scenario, es.LeastSquares(), n=200, reps=800, test_points=64)
    return ds.sel(term="x1").squeeze()


def test_true_coefficients_are_those_of_the_linear_mean(fixed_design_study):
    assert_close(fixed_design_study.coef_true, [1, 2])


def test_coefficients_are_unbiased(fixed_design_study):
    assert_within_four_mcse(fixed_design_study, "coef_bias", 0)


def test_classical_coverage_is_nominal_under_constant_variance(fixed_design_study):
    assert_within_four_mcse(fixed_design_study, "coef_coverage", 0.95)


def test_coefficient_standard_deviation_matches_closed_form(
    fixed_design_scenario, fixed_design_study
):
    design = np.column_stack([np.ones(30), fixed_design_scenario.design(30)])
    expected = 0.5 * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    measures = es.performance(fixed_design_study.coef, fixed_design_study.coef_true)
    assert_within_four_mcse(measures, "empirical_se", expected)


def test_classical_coverage_is_low_under_heteroskedasticity(heteroskedastic_slope):
    slope = heteroskedastic_slope
    assert slope.coef_coverage < 0.95 - 4 * slope.coef_coverage_mcse


def test_hc3_coverage_is_nominal_under_heteroskedasticity(heteroskedastic_slope):
    assert_within_four_mcse(heteroskedastic_slope, "coef_coverage_hc3", 0.95)
