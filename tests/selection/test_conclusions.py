"""The error budget, lack-of-fit findings, repaired formula and verdict of `compare`."""

import numpy as np
import pytest

import esl_stats as es
from benchmarks import truths
from tests.helpers import assert_close, require_reference_file


@pytest.fixture(scope="module")
def interaction_data():
    """Return 1,000 rows of y = x1 + ... + x35 + 2 x1 x2 + standard normal noise."""
    row_count, distribution = truths.BUDGET_CASES["sum of 35 + 2 x1 x2"]
    return distribution.draw(np.random.default_rng(20240229), row_count)


@pytest.fixture(scope="module")
def comparison(interaction_data):
    return es.compare("y ~ .", interaction_data)


def test_interaction_is_ranked_first_among_many_inputs(comparison):
    assert comparison.lack_of_fit.index[:2].tolist() == ["overall", "x1:x2"]


@pytest.mark.parametrize(
    ("component", "expected", "row_variance"),
    # The mean and variance of the squared noise, and of (2 x1 x2)^2.
    [("inevitable", 1, 2), ("wrong model", 4, 128)],
)
def test_budget_estimates_true_component(comparison, component, expected, row_variance):
    se = np.sqrt(row_variance / comparison.nobs)
    assert comparison.budget.estimate[component] == pytest.approx(expected, abs=3 * se)


def test_budget_sums_to_linear_model_error(comparison):
    assert_close(comparison.budget.estimate.sum(), comparison.errors["linear"])


def test_verdict_reports_interaction(comparison):
    _, finding, advice = comparison.sentences
    assert "it misses an interaction of x1 and x2" in finding
    assert advice.startswith("A straight line is not enough, and a better model helps")


def test_repaired_formula_passes_linearity_check(comparison, interaction_data):
    fit = es.ols(comparison.repair, interaction_data)
    assert fit.checks.at["linearity", "passed"]


def test_repair_error_matches_comparison_of_repair(comparison, interaction_data):
    repeated = es.compare("y ~ .", interaction_data, {"repair": comparison.repair})
    assert_close(repeated.errors["repair"], comparison.repair_error)


@pytest.mark.parametrize(
    ("row_count", "input_count", "quadratic_coefficient", "expected_phrases"),
    [
        (
            500,
            2,
            0,
            ["no significant lack", "A straight line is enough", "Only new inputs"],
        ),
        (80, 25, 0, ["no significant lack", "More rows, or fewer inputs, would help"]),
        (4000, 2, 0.11, ["it misses nonlinearity in x1", "Correcting it gains only"]),
    ],
    ids=["inevitable error", "sampling error", "slight nonlinearity"],
)
def test_verdict_describes_source_of_error(
    row_count, input_count, quadratic_coefficient, expected_phrases, rng
):
    X = rng.normal(size=(row_count, input_count))
    mean = X.sum(axis=1) + quadratic_coefficient * X[:, 0] ** 2
    data = truths.to_frame(X).assign(y=mean + rng.normal(size=row_count))
    verdict = es.compare("y ~ .", data).verdict
    for phrase in expected_phrases:
        assert phrase in verdict


@pytest.mark.parametrize(
    ("noise_sd", "expected_phrase"),
    [(0, "predicts new rows exactly"), (1e-9, "looks inevitable")],
)
def test_verdict_distinguishes_rounding_from_noise(noise_sd, expected_phrase, rng):
    a, b, noise = rng.normal(size=(3, 100))
    data = {"a": a, "b": b, "y": 1 + 2 * a - b + noise_sd * noise}
    assert expected_phrase in es.compare("y ~ a + b", data).sentences[0]


def compare_reference_table(formula, file_name):
    return es.compare(
        formula, es.read_table(require_reference_file(f"tables/{file_name}"))
    )


def test_interaction_is_found_and_fitted_in_advertising_data():
    comparison = compare_reference_table("Sales ~ .", "advertising.csv")
    assert comparison.lack_of_fit.index[1] == "TV:Radio"
    assert comparison.errors[comparison.best.name] < 0.2  # least squares has 2.9


@pytest.mark.parametrize(
    ("formula", "file_name", "predictor"),
    [
        ("mpg ~ .", "auto.csv", "horsepower"),
        ("Ozone ~ Solar.R + Wind + Temp", "airquality.csv", "Temp"),
    ],
)
def test_known_nonlinear_predictor_is_ranked_first(formula, file_name, predictor):
    assert predictor in compare_reference_table(formula, file_name).lack_of_fit.index[1]


def test_logistic_model_suffices_for_credit_default_data():
    comparison = compare_reference_table("default ~ .", "default.csv.gz")
    assert comparison.best.name == "logistic"
    assert "A straight boundary is enough" in comparison.verdict


# The mean absolute errors are from the 60 replications in docs/accuracy.md, where their
# standard deviation is at most 0.017.
@pytest.mark.parametrize(
    ("scenario", "expected_error"),
    [(es.scenario1(), 0.0183), (es.scenario2(), 0.0197)],
    ids=["scenario 1", "scenario 2"],
)
def test_inevitable_error_estimates_bayes_error(scenario, expected_error, rng):
    replication_count = 12
    absolute_errors = []
    for _ in range(replication_count):
        X, y = scenario.draw(rng, 200, False)
        budget = es.compare("y ~ .", truths.to_frame(X).assign(y=y)).budget
        absolute_errors.append(
            abs(budget.estimate["inevitable"] - scenario.bayes_error())
        )
    se = 0.017 / np.sqrt(replication_count)
    assert np.mean(absolute_errors) < expected_error + 3 * se
