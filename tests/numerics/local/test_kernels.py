"""The vectorised Gaussian kernel against NumPy's exp."""

import numba
import numpy as np

from esl_stats._numerics.local.kernels import MAX_CUTOFF, evaluate_gaussian
from esl_stats._numerics.simd import LANE_COUNT, broadcast, load, store

BANDWIDTH = 0.5
SQUARED_DISTANCES = np.append(np.linspace(0, 400, 100 * LANE_COUNT - 1), np.inf)
EXPONENTS = SQUARED_DISTANCES / (2 * BANDWIDTH**2)


@numba.njit
def compute_weights(squared_distances):
    weights = np.empty(len(squared_distances))
    bandwidth = broadcast(BANDWIDTH)
    for start in range(0, len(weights), LANE_COUNT):
        vector = load(squared_distances, start)
        store(weights, start, evaluate_gaussian(vector, bandwidth, MAX_CUTOFF))
    return weights


def test_gaussian_error_is_within_rounding_of_its_argument():
    is_inside = EXPONENTS < MAX_CUTOFF
    exponents = EXPONENTS[is_inside]
    weights = compute_weights(SQUARED_DISTANCES)[is_inside]
    relative_errors = np.abs(weights / np.exp(-exponents) - 1)
    assert (relative_errors < 1e-15 + 3e-16 * exponents).all()


def test_gaussian_is_zero_beyond_cutoff():
    weights = compute_weights(SQUARED_DISTANCES)
    assert not weights[EXPONENTS >= MAX_CUTOFF].any()
