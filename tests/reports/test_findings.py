import pytest

import esl_stats as es
from esl_stats.reports.findings import describe_cell, describe_coverage

IMBALANCED_SCENARIO = es.scenario1(priors=[0.9, 0.1])


def simulate_least_squares(scenario, **options):
    """Return the only cell of a least-squares study with random class counts."""
    study = es.simulate(scenario, es.LeastSquares(), balanced=False, **options)
    return study.isel(scenario=0, n=0)


def test_linear_scenario_has_no_wrong_model_error(scenario_study):
    text = describe_cell("one", scenario_study.sel(scenario="one", n=200))
    assert "the wrong-model component adds no measurable error" in text


def test_mixture_scenario_reports_wrong_model_error(scenario_study):
    cell = scenario_study.sel(scenario="two", n=200)
    error = cell.wrong_model_error.sel(model="linear").item()
    text = describe_cell("two", cell)
    assert "least squares is worse than" in text
    assert f"the wrong-model component adds {100 * error:.1f} percentage points" in text


def test_equivalent_models_do_not_differ_significantly():
    models = {
        "line": es.LeastSquares(),
        "polynomial": es.LeastSquares(es.Polynomial(1)),
    }
    cell = es.simulate(es.scenario2(), models, reps=50).isel(scenario=0, n=0)
    assert "do not differ significantly" in describe_cell("a", cell)


@pytest.mark.parametrize(("n", "expected"), [(10, "No"), (400, "Only with HC3")])
def test_heteroscedastic_coverage_depends_on_sample_size(n, expected):
    scenario = es.RegressionScenario(
        f=lambda X: X[:, 0],
        inputs=lambda rng, n: rng.normal(size=n),
        noise=lambda X: abs(X[:, 0]),
    )
    cell = simulate_least_squares(scenario, n=n, reps=400)
    text = describe_coverage(cell, balanced=False)
    assert text.startswith(f"{expected}. With {n} training rows")


def test_undercoverage_is_not_accepted_with_few_replications():
    assert simulate_least_squares(IMBALANCED_SCENARIO).coef_coverage.min() < 0.9
    for seed in range(10):
        cell = simulate_least_squares(IMBALANCED_SCENARIO, reps=100, seed=seed)
        assert not describe_coverage(cell, balanced=False).startswith("Yes"), seed


def test_nominal_coverage_is_accepted_with_many_replications():
    cell = simulate_least_squares(es.scenario1())
    assert describe_coverage(cell, balanced=False).startswith("Yes")


def test_single_class_training_sets_are_counted():
    cell = simulate_least_squares(es.scenario1(priors=[0.98, 0.02]), n=50, reps=100)
    single_class_count = int((cell.coef.isel(term=-1) == 0).sum())
    text = describe_coverage(cell, balanced=False)
    assert f"In {single_class_count} training sets the fit is exact" in text
