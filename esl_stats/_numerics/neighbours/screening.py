"""Exact nearest neighbours in many dimensions, screened by a float32 matrix product.

The product gives each pair of a query q and a point x a score s, such that
(1 - error) |q|^2 - 2 s is a lower bound on their squared distance. Distances are
computed in float64 only for the points that this bound does not exclude.

To find high scores quickly, the points are divided into interleaved stripes: with w
stripes, point i is in stripe i % w. A stripe whose maximum score is low is skipped.
"""

import numpy as np

from .. import Floats, Indices
from ..jit import compile_function, inline_in_numba
from ..threads import map_blocks
from .kd_tree import insert_neighbour

_FLOAT32_UNIT_ROUNDOFF = 2.0**-24
# Squared norms outside this range may underflow or overflow in float32.
_MIN_SQUARED_NORM = 1e-30
_MAX_SQUARED_NORM = 1e30


class ScreenedSearch:
    """Finds the nearest of a fixed set of points, by squared Euclidean distance."""

    def __init__(self, points: Floats) -> None:
        n, p = points.shape
        self.points = points
        self._centre = centre = np.median(points[:: 1 + n // 32], axis=0)
        extent = max(points.max() - centre.min(), centre.max() - points.min())
        self._scale = 1 / (extent or 1.0)
        # This is 1 - error. In any order of summation, a float32 score is within
        # error * (|q|^2 + |x|^2) of its exact value.
        self._norm_factor = 1 - 4 * (p + 8) * _FLOAT32_UNIT_ROUNDOFF
        self._float32_points, squared_norms = self._to_float32(points)
        self._float32_points[:, -1] = -self._norm_factor / 2 * squared_norms

    def _to_float32(self, X: Floats) -> tuple[Floats, Floats]:
        """Return [(X - centre) * scale, 1], and the squared norms without the 1."""
        n, p = X.shape
        converted = np.empty((n, p + 1), np.float32)
        squared_norms = np.empty(n)
        map_blocks(
            lambda rows: _convert_rows(
                X[rows], self._centre, self._scale, converted[rows], squared_norms[rows]
            ),
            length=n,
            block_size=2**18 // p + 1,
        )
        return converted, squared_norms

    def fill_neighbours(self, Q: Floats, distances: Floats, indices: Indices) -> None:
        """Fill ``distances`` and ``indices``, shaped (queries, k), in ascending order.

        The distances are squared, and must be initialised to infinity.
        """
        n = len(self.points)
        k = distances.shape[1]
        float32_queries, squared_norms = self._to_float32(Q)
        with np.errstate(all="ignore"):
            scores = float32_queries @ self._float32_points.T
        norm_bounds = self._norm_factor * squared_norms - _MIN_SQUARED_NORM
        # Scores that may have overflowed must not exclude any point.
        may_overflow = ~(norm_bounds < _MAX_SQUARED_NORM)
        norm_bounds[may_overflow] = scores[may_overflow] = 0.0
        stripe_count = min(32 * (1 + max(int(np.sqrt(n * k)), 2 * k) // 32), n)
        _search_candidates(
            scores,
            norm_bounds,
            self._scale**2,
            self.points,
            Q,
            distances,
            indices,
            stripe_maxima=np.empty(stripe_count, np.float32),
            stripe_scratch=np.empty(stripe_count, int),
            candidates=np.empty(n + 1, int),
        )


@compile_function(vectorise=True)
def _convert_rows(
    X: Floats, centre: Floats, scale: float, out: Floats, squared_norms: Floats
) -> None:
    """Fill the results of `ScreenedSearch._to_float32` for the rows X."""
    n, p = X.shape
    for i in range(n):
        total = 0.0
        for j in range(p):
            value = (X[i, j] - centre[j]) * scale
            out[i, j] = value
            total += value * value
        out[i, p] = 1.0
        squared_norms[i] = total


@inline_in_numba
def _compute_squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        difference = a[j] - b[j]
        total += difference * difference
    return total


@inline_in_numba
def _compute_stripe_maxima(scores: Floats, maxima: Floats) -> None:
    """Write the maximum score of each stripe to ``maxima``."""
    stripe_count = len(maxima)
    for s in range(stripe_count):
        maxima[s] = scores[s]
    for start in range(stripe_count, len(scores), stripe_count):
        block = scores[start:]
        for s in range(min(stripe_count, len(block))):
            maxima[s] = block[s] if block[s] > maxima[s] else maxima[s]


@inline_in_numba
def _find_score_threshold(maxima: Floats, k: int) -> float:
    """Bisect for a score that k or slightly more of the ``maxima`` reach."""
    low = high = maxima[0]
    for s in range(len(maxima)):
        low = maxima[s] if maxima[s] < low else low
        high = maxima[s] if maxima[s] > high else high
    while True:
        middle = np.float32((low + high) / 2)
        count = 0
        for s in range(len(maxima)):
            count += maxima[s] >= middle
        if not low < middle < high or k <= count <= k + k // 4:
            return np.float64(middle if count >= k else low)
        if count > k:
            low = middle
        else:
            high = middle


@inline_in_numba
def _collect_candidates(
    scores: Floats,
    maxima: Floats,
    low: float,
    high: float,
    stripes: Indices,
    out: Indices,
) -> int:
    """Write the points with a score in [low, high) to ``out``; return their count."""
    stripe_count = point_count = 0
    for s in range(len(maxima)):
        stripes[np.uint64(stripe_count)] = s
        stripe_count += maxima[s] >= low
    for s in range(stripe_count):
        for point in range(stripes[s], len(scores), len(maxima)):
            out[np.uint64(point_count)] = point
            score = scores[np.uint64(point)]
            point_count += (score >= low) & (score < high)
    return point_count


@compile_function(vectorise=True)
def _search_candidates(
    scores: Floats,
    norm_bounds: Floats,
    squared_scale: float,
    X: Floats,
    Q: Floats,
    distances: Floats,
    indices: Indices,
    stripe_maxima: Floats,
    stripe_scratch: Indices,
    candidates: Indices,
) -> None:
    """Fill the neighbour lists from ``scores``, shaped (queries, points).

    The first pass evaluates the points with the highest scores. Their distances imply a
    minimum score, and the next pass evaluates every other point that reaches it.
    ``norm_bounds`` is a lower bound on (1 - error) |q|^2 for each query.
    """
    last = distances.shape[1] - 1
    for i in range(len(Q)):
        _compute_stripe_maxima(scores[i], stripe_maxima)
        low = _find_score_threshold(stripe_maxima, last + 1)
        high = np.inf
        min_score = -np.inf
        insert_count = 0
        while low < high:
            candidate_count = _collect_candidates(
                scores[i], stripe_maxima, low, high, stripe_scratch, candidates
            )
            for c in range(candidate_count):
                point = candidates[c]
                if scores[i, point] < min_score:
                    continue
                distance = _compute_squared_distance(X[point], Q[i])
                if distance < distances[i, last]:
                    slot = min(insert_count, last)
                    insert_neighbour(distances[i], indices[i], slot, distance, point)
                    insert_count += 1
                    scaled_distance = distances[i, last] * squared_scale
                    min_score = (norm_bounds[i] - scaled_distance) / 2
            high = low
            low = min_score
