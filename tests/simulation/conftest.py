import pytest

import esl_stats as es

from .helpers import draw_uniform_inputs


@pytest.fixture(scope="package")
def standard_study():
    return es.simulate(reps=120, workers=1)


@pytest.fixture(scope="package")
def fixed_design_scenario():
    return es.RegressionScenario(
        lambda X: 1 + 2 * X[:, 0], draw_uniform_inputs, noise=0.5, fixed=True
    )


@pytest.fixture(scope="package")
def fixed_design_study(fixed_design_scenario):
    models = {"linear": es.LeastSquares(), "knn": es.sweep(es.KNN(), k=[1, 5])}
    return es.simulate(fixed_design_scenario, models, n=30, reps=1500).squeeze()
