import pytest
import xarray as xr
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor

import esl_stats as es
from tests.helpers import assert_close

from .helpers import draw_uniform_inputs


@pytest.fixture(scope="module")
def learning_curves():
    scenario = es.RegressionScenario(lambda X: X[:, 0] ** 2, draw_uniform_inputs, 0.3)
    models = {"builtin": es.KNN(3), "sklearn": KNeighborsRegressor(3)}
    return es.simulate(scenario, models, n=[10, 80], reps=15, test_points=200)


def test_results_do_not_depend_on_worker_count(standard_study):
    xr.testing.assert_identical(es.simulate(reps=120, workers=2), standard_study)


def test_radial_basis_results_do_not_depend_on_worker_count():
    """k-means uses OpenMP, which deadlocks in a forked process."""
    model = es.LeastSquares(es.RadialBasis(10))
    parallel = es.simulate(models=model, reps=12, test_points=64, workers=2)
    serial = es.simulate(models=model, reps=12, test_points=64, workers=1)
    xr.testing.assert_identical(parallel, serial)


def test_sklearn_estimator_has_same_test_error_as_builtin(learning_curves):
    test_error = learning_curves.test_error
    assert_close(test_error.sel(model="builtin"), test_error.sel(model="sklearn"))


def test_mean_test_error_decreases_with_training_size(learning_curves):
    assert (learning_curves.test_error_mean.diff("n") < 0).all()


def test_randomised_sklearn_estimator_is_reproducible():
    def run_study():
        forest = RandomForestClassifier(n_estimators=3)
        return es.simulate(es.scenario1(), forest, n=40, reps=3, workers=1)

    xr.testing.assert_identical(run_study(), run_study())


def test_extended_store_equals_uninterrupted_study(tmp_path, standard_study):
    es.simulate(reps=50, store=tmp_path)
    xr.testing.assert_identical(es.simulate(reps=120, store=tmp_path), standard_study)


def test_store_rejects_changed_scenario(tmp_path):
    es.simulate(reps=2, store=tmp_path)
    scenarios = {"one": es.scenario1(), "two": es.scenario2(seed=5)}
    with pytest.raises(es.StoreError, match="scenario 'two' has changed"):
        es.simulate(scenarios, reps=2, store=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reps": 0}, "reps=0"),
        ({"models": es.KNN(300)}, "k=300 exceeds the 200"),
        ({"reps": 10**11}, "GiB"),
        ({"n": 10**10}, "GiB"),
        ({"scenarios": "one"}, "scenario1"),
        ({"workers": 0}, "workers=0"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(es.InputError, match=message):
        es.simulate(**options)
