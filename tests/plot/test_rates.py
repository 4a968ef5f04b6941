import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import find_artist, get_labels, get_legend_labels

# Two spherical Gaussians of variance 1 whose means are sqrt(2) apart.
SCENARIO = es.scenario1()
X, Y = SCENARIO.sample(200, seed=1)
# The plots integrate over a fixed set of test points, so there is no sampling error.
ROC_INTEGRATION_TOLERANCE = 0.003
ERROR_INTEGRATION_TOLERANCE = 0.001
PLOT_FUNCTIONS = [es.plot.roc, es.plot.error_by_threshold]


@pytest.fixture(scope="module")
def classifier():
    return es.Classifier().fit(X, Y)


def assert_binormal_roc(line, separation):
    fpr, tpr = line.get_xydata()[1:-1].T
    assert_close(
        tpr, norm.cdf(norm.ppf(fpr) + separation), atol=ROC_INTEGRATION_TOLERANCE
    )


def test_bayes_roc_is_binormal(classifier):
    ax = es.plot.roc(classifier, SCENARIO)
    assert_binormal_roc(ax.lines[1], separation=np.sqrt(2))
    assert get_legend_labels(ax)[1] == f"Bayes rule, AUC {norm.cdf(1):.3f}"
    assert get_labels(ax) == ("false positive rate", "true positive rate", "ROC")


def test_roc_of_linear_rule_is_binormal():
    X_small, y_small = SCENARIO.sample(10, seed=0)
    direction = np.linalg.lstsq(X_small - X_small.mean(axis=0), y_small)[0]
    mean_difference = np.diff(np.reshape(SCENARIO.centres, (2, 2)), axis=0)[0]
    ax = es.plot.roc(es.Classifier().fit(X_small, y_small), SCENARIO)
    separation = direction @ mean_difference / np.linalg.norm(direction)
    assert_binormal_roc(ax.lines[0], separation)


@pytest.mark.parametrize("model", [es.Classifier(), LogisticRegression()])
def test_error_at_default_threshold_equals_population_error(model):
    model.fit(X, Y)
    line = find_artist(es.plot.error_by_threshold(model, SCENARIO), "classifier")
    assert_close(
        line.get_xydata()[50],
        [0.5, SCENARIO.error(model)],
        atol=ERROR_INTEGRATION_TOLERANCE,
    )


def test_bayes_rule_error_matches_closed_form(classifier):
    ax = es.plot.error_by_threshold(classifier, SCENARIO)
    thresholds, errors = find_artist(ax, "Bayes rule").get_xydata()[1:-1].T
    # Given the class, the log odds are normal with mean -1 or 1 and variance 2.
    cutoffs = np.log(thresholds / (1 - thresholds))
    fpr = norm.sf(cutoffs, loc=-1, scale=np.sqrt(2))
    fnr = norm.cdf(cutoffs, loc=1, scale=np.sqrt(2))
    assert_close(errors, (fpr + fnr) / 2, atol=ERROR_INTEGRATION_TOLERANCE)
    assert_close(find_artist(ax, "Bayes error").get_ydata(), norm.cdf(-np.sqrt(0.5)))


@pytest.mark.parametrize("function", PLOT_FUNCTIONS)
def test_regression_scenario_is_rejected(function, classifier):
    scenario = es.RegressionScenario(lambda X: X[:, 0], lambda rng, n: rng.random(n))
    with pytest.raises(es.InputError, match="scenario is a RegressionScenario"):
        function(classifier, scenario)


@pytest.mark.parametrize("function", PLOT_FUNCTIONS)
def test_multiclass_classifier_is_rejected(function):
    with pytest.raises(es.InputError, match="classifier has 3 classes"):
        function(es.Classifier().fit(X, np.arange(200) % 3), SCENARIO)
