"""The two scenarios of ESL, against closed forms and its published mixture data."""

import numpy as np
import pytest
from scipy.stats import norm

import esl_stats as es
from tests.helpers import assert_close, load_esl_table

INPUTS = ["x1", "x2"]


def load_esl_scenario():
    return es.scenario2(centres=load_esl_table("mixture_centres.csv")[INPUTS])


@pytest.fixture(scope="module")
def esl_scenario():
    return load_esl_scenario()


@pytest.fixture(scope="module")
def esl_sample():
    data = load_esl_table("mixture.csv")
    return data[INPUTS], data.y


def test_esl_mixture_bayes_error(esl_scenario):
    assert esl_scenario.bayes_error() == pytest.approx(0.207618, abs=1e-4)


def test_esl_mixture_posterior_matches_published_lattice(esl_scenario):
    lattice = load_esl_table("mixture_lattice.csv.gz")
    assert_close(esl_scenario.posterior(lattice[INPUTS]), lattice.prob, atol=1e-9)


def test_esl_sample_least_squares_coefficients(esl_sample):
    X, y = esl_sample
    assert_close(es.ols(X=X, y=y).params, [0.3290614, -0.0226360, 0.2495983], atol=1e-7)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (es.LeastSquares(), 0.27),
        (es.KNN(1), 0),
        (es.KNN(7), 0.145),
        (es.KNN(15), 0.155),
    ],
    ids=repr,
)
def test_esl_sample_training_error(esl_sample, model, expected):
    classifier = es.Classifier(model).fit(*esl_sample)
    assert 1 - classifier.score(*esl_sample) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "expected", "tolerance"),
    [
        (es.LeastSquares(), 0.284131, 1e-6),  # closed form
        (es.KNN(1), 0.2922, 0.002),  # numerical integrals
        (es.KNN(7), 0.2221, 0.002),
        (es.KNN(15), 0.2499, 0.002),
    ],
    ids=repr,
)
def test_esl_sample_true_error(esl_scenario, esl_sample, model, expected, tolerance):
    classifier = es.Classifier(model).fit(*esl_sample)
    assert esl_scenario.error(classifier) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("create_scenario", "expected"),
    [
        (es.scenario1, [0.2419, 0.3267, 0.2678, 0.2549, 0.2457, 0.2439]),
        (load_esl_scenario, [0.2825, 0.2928, 0.2412, 0.2375, 0.2729, 0.3092]),
    ],
)
def test_expected_test_error_matches_reference(create_scenario, expected):
    knn = es.sweep(es.KNN(), k=[1, 7, 15, 51, 101])
    models = {"linear": es.LeastSquares(), "knn": knn}
    ds = es.simulate(create_scenario(), models, reps=600).squeeze()
    max_reference_se = 0.0003
    difference_se = np.hypot(ds.test_error_mcse, max_reference_se)
    assert (abs(ds.test_error_mean - expected) < 4 * difference_se).all()


def test_scenario1_bayes_error_matches_closed_form():
    assert_close(es.scenario1().bayes_error(), norm.cdf(-np.sqrt(0.5)))


def test_scenario1_population_coefficients_match_closed_form():
    assert_close(es.scenario1().population_coef(), [1 / 2, -1 / 6, 1 / 6])


def test_scenario1_bayes_boundary_is_the_diagonal():
    (boundary,) = es.scenario1().bayes_boundary()
    assert_close(boundary[:, 0], boundary[:, 1], atol=1e-9)
