"""The sorting network against a full sort."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from esl_stats._numerics.neighbours.sorting_network import (
    MAX_ROWS,
    find_ranked_squared_distances,
)
from esl_stats._numerics.simd import LANE_COUNT


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 17, 64, 201, MAX_ROWS])
def test_ranked_distances_match_full_sort(n, rng):
    # Integer coordinates give exact squared distances, with many ties.
    X = rng.integers(20, size=(n, 3)).astype(float)
    Q = rng.integers(20, size=(LANE_COUNT + 1, 3)).astype(float)
    expected = np.sort(cdist(X, Q, "sqeuclidean"), axis=0)
    for ranks in (np.arange(1, n + 1), rng.integers(1, n + 1, size=2), np.array([1])):
        actual = find_ranked_squared_distances(X, Q, ranks)
        np.testing.assert_array_equal(actual, expected[ranks - 1])
