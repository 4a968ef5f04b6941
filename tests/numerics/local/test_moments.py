"""The accuracy of local fits from moments."""

import numpy as np
from scipy.spatial.distance import cdist

import esl_stats as es
from tests.helpers import assert_close


def test_repeatedly_halved_bandwidths_do_not_accumulate_rounding_error(rng):
    X = rng.normal(size=(50, 2))
    y = rng.normal(size=50)
    bandwidths = 2.0 ** np.arange(-2, 20)
    models = es.sweep(es.KernelSmoother(), bandwidth=bandwidths)
    predictions = models.fit(X, y).predict(X).to_numpy()
    squared_distances = cdist(X, X, "sqeuclidean")
    weights = np.exp(-squared_distances / (2 * bandwidths[:, None, None] ** 2))
    assert_close(predictions.T, weights @ y / weights.sum(axis=2), atol=1e-13)
