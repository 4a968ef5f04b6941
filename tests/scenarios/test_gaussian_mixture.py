"""`GaussianMixture`, against closed forms, SciPy's densities and large samples."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm
from sklearn.neighbors import KNeighborsClassifier

import esl_stats as es
from tests.helpers import assert_close

COVARIANCES = np.array([[[1, 0.6], [0.6, 1.5]], [[0.4, -0.2], [-0.2, 0.8]]])
SAMPLE_SIZE = 200_000
MAX_ERROR_RATE_SE = 0.5 / np.sqrt(SAMPLE_SIZE)


@pytest.fixture(
    scope="module",
    params=[es.scenario2(), es.scenario2(seed=3, dim=4, variance=0.5)],
    ids=["two inputs", "four inputs"],
)
def scenario(request):
    return request.param


@pytest.fixture(scope="module")
def large_sample(scenario):
    return scenario.sample(SAMPLE_SIZE, seed=5, balanced=False)


def compute_class_densities(scenario, covariances, points):
    """Return the density of each class at ``points``, computed with SciPy."""
    densities = []
    for centres, covariance in zip(np.split(scenario.centres, 2), covariances):
        components = [multivariate_normal(centre, covariance) for centre in centres]
        densities.append(np.mean([part.pdf(points) for part in components], axis=0))
    return densities


def test_balanced_sample_has_equal_class_counts():
    _, y = es.scenario1().sample(200, seed=1)
    assert np.bincount(y).tolist() == [100, 100]


def test_posterior_matches_scipy_densities(scenario, large_sample):
    points = large_sample[0][:50]
    variances = [scenario.variance] * 2
    density0, density1 = compute_class_densities(scenario, variances, points)
    assert_close(scenario.posterior(points), density1 / (density0 + density1))


def test_population_coefficients_match_large_sample(scenario, large_sample):
    X, y = large_sample
    fit = es.ols(X=X, y=y, cov="HC0")
    assert (abs(fit.params - scenario.population_coef()) < 4 * fit.bse).all()


def test_bayes_error_matches_large_sample(scenario, large_sample):
    X, y = large_sample
    error_rate = np.mean((scenario.posterior(X) > 0.5) != y)
    assert abs(error_rate - scenario.bayes_error()) < 4 * MAX_ERROR_RATE_SE


@pytest.mark.parametrize(
    "classifier",
    [es.Classifier(), es.Classifier(es.KNN(5)), KNeighborsClassifier(5)],
    ids=["linear", "knn", "sklearn knn"],
)
def test_classifier_error_matches_large_sample(scenario, large_sample, classifier):
    classifier.fit(*scenario.sample(200, seed=6))
    error_rate = 1 - classifier.score(*large_sample)
    assert abs(error_rate - scenario.error(classifier)) < 4 * MAX_ERROR_RATE_SE


def test_bayes_error_with_unequal_priors_matches_closed_form():
    mean_difference = np.array([-1.0, 1.0])
    coef = np.linalg.solve(COVARIANCES[0], mean_difference)
    distance = np.sqrt(mean_difference @ coef)  # Mahalanobis
    shift = np.log(0.8 / 0.2) / distance
    class_errors = norm.cdf([-distance / 2 - shift, -distance / 2 + shift])
    scenario = es.scenario1(priors=[0.8, 0.2], covariance=COVARIANCES[0])
    assert_close(scenario.bayes_error(), class_errors @ [0.8, 0.2])


@pytest.mark.parametrize("create_scenario", [es.scenario1, es.scenario2])
def test_bayes_error_with_unequal_covariances_matches_grid_integral(create_scenario):
    scenario = create_scenario(priors=[0.7, 0.3], covariance=COVARIANCES)
    axis, step = np.linspace(-10, 10, 600, retstep=True)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1)
    density0, density1 = compute_class_densities(scenario, COVARIANCES, grid)
    expected = np.minimum(0.7 * density0, 0.3 * density1).sum() * step**2
    assert_close(scenario.bayes_error(), expected, atol=2e-4)
