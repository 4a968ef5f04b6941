"""The results of single replications, compared with the public estimators."""

import pytest

import esl_stats as es
from tests.helpers import assert_close

from .helpers import draw_uniform_inputs, redraw_training_set

SCENARIO = es.scenario2()
MODELS = {"linear": es.LeastSquares(), "knn(k=15)": es.KNN(15)}


@pytest.fixture
def replication(standard_study):
    return standard_study.sel(scenario="two", n=200, rep=7)


@pytest.fixture
def training_set():
    return redraw_training_set(SCENARIO, name="two", n=200, rep=7)


@pytest.fixture(scope="module")
def undefined_study():
    """A study in which no training row is in the kernel window of either test point."""
    scenario = es.RegressionScenario(
        lambda X: 2, draw_uniform_inputs, noise=0, at=[50.0, 60.0]
    )
    with pytest.warns(es.EslStatsWarning, match="training mean"):
        return es.simulate(scenario, es.KernelSmoother(1, "box"), n=10, reps=4)


def test_hc3_standard_errors_match_ols(replication, training_set):
    X, y = training_set
    assert_close(replication.coef_se_hc3, es.ols(X=X, y=y, cov="HC3").bse)


@pytest.mark.parametrize("label", MODELS)
def test_training_error_matches_classifier(replication, training_set, label):
    classifier = es.Classifier(MODELS[label]).fit(*training_set)
    expected = 1 - classifier.score(*training_set)
    assert_close(replication.train_error.sel(model=label), expected)


@pytest.mark.parametrize(
    ("label", "integration_tolerance"), [("linear", 0.001), ("knn(k=15)", 0.003)]
)
def test_test_error_matches_true_error_of_classifier(
    replication, training_set, label, integration_tolerance
):
    expected = SCENARIO.error(es.Classifier(MODELS[label]).fit(*training_set))
    assert_close(
        replication.test_error.sel(model=label), expected, atol=integration_tolerance
    )


def test_df_is_coefficient_count_or_n_over_k(standard_study):
    k_values = standard_study.setting[1:].values
    assert_close(standard_study.df.sel(scenario="one", n=200), [3, *(200 / k_values)])


def test_undefined_predictions_are_counted(undefined_study):
    assert undefined_study.n_undefined == 2 * 4  # test points times replications


def test_undefined_predictions_are_scored_with_training_mean(undefined_study):
    assert_close(undefined_study.test_mse, 0, atol=1e-25)
