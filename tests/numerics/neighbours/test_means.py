"""k-nearest-neighbour means by each search algorithm, against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import esl_stats as es
from esl_stats._numerics.neighbours import search, sorting_network
from esl_stats._numerics.neighbours.screening import ScreenedSearch
from esl_stats._numerics.neighbours.search import NeighbourSearch
from tests.helpers import assert_close


@pytest.mark.parametrize(
    ("n", "p", "k", "owner", "function_name"),
    [
        (200, 2, 15, sorting_network, "compute_means"),
        (2000, 2, 5, search, "query_tree"),
        (2000, 30, 5, ScreenedSearch, "fill_neighbours"),
        (2000, 2, 600, NeighbourSearch, "_search_by_sorting"),
        (20_000, 2, 300, NeighbourSearch, "_search_by_heap"),
    ],
)
def test_each_algorithm_matches_brute_force(
    n, p, k, owner, function_name, rng, install_spy
):
    X = rng.normal(size=(n, p))
    y = rng.normal(size=n)
    Q = rng.normal(size=(20, p))
    model = es.KNN(k).fit(X, y)
    spy = install_spy(owner, function_name)
    predictions = model.predict(Q)
    spy.assert_called()
    neighbours = np.argsort(cdist(Q, X))[:, :k]
    assert_close(predictions, y[neighbours].mean(axis=1), atol=1e-12)


@pytest.mark.parametrize("p", [1, 2])
def test_zero_queries_give_empty_predictions(p, rng):
    X = rng.normal(size=(40, p))
    assert es.KNN(3).fit(X, X[:, 0]).predict(X[:0]).shape == (0,)
