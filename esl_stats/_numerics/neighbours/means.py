"""Means of the k nearest responses, for many values of k from one search.

The search runs over the unique training rows, called points. Rows that are tied at the
k-th distance share the remaining weight equally.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import Floats, Indices, Mask
from ..jit import compile_function, inline_in_numba
from ..metrics import RELATIVE_TIE_TOLERANCE, CoordinateTransform
from ..threads import map_blocks
from . import sorting_network
from .search import NeighbourSearch
from .unique_rows import UniqueRows, find_unique_rows

# The columns of the cumulative sums along a neighbour list: the row count, the weights,
# the squared weights, and from _RESPONSES onwards each weighted response.
_ROW_COUNT, _WEIGHTS, _SQUARED_WEIGHTS, _RESPONSES = range(4)
_NO_POINT = -1


class _NeighbourResult(NamedTuple):
    """The output arrays of `_average_neighbours`. Those not requested are empty."""

    means: Floats  # (ks, responses, queries)
    leverages: Floats  # (ks, queries): the weight of each row at the query's point
    squared_norms: Floats  # (ks, queries): the sum of squared weights
    weight_matrix: Floats  # (queries, points): the weight of each row, for a single k


class NeighbourMeans:
    """k-nearest-neighbour regression of the columns of Y on X.

    It implements the protocol in `models.fits`, with values of k as the settings. With
    ``by_distance``, neighbours are weighted by inverse distance.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        transform: CoordinateTransform,
        *,
        manhattan: bool = False,
        by_distance: bool = False,
    ) -> None:
        self.X = X
        self.Y = Y
        self.Z = transform(X)
        self.transform = transform
        self.manhattan = manhattan
        self.by_distance = by_distance

    @cached_property
    def _unique(self) -> UniqueRows:
        return find_unique_rows(self.Z, self.Y)

    @property
    def _has_duplicates(self) -> bool:
        return len(self._unique.counts) < len(self.Z)

    @cached_property
    def search(self) -> NeighbourSearch:
        points = self.Z[self._unique.first_rows] if self._has_duplicates else self.Z
        return NeighbourSearch(points, manhattan=self.manhattan)

    def should_use_sorting_network(self, max_k: int, query_count: int) -> bool:
        """Return whether the sorting network applies and is faster than a search.

        It is faster once ``max_k`` exceeds a small fraction of the rows, as it does for
        the 13 values of k in ESL.
        """
        n, p = self.Z.shape
        return (
            not (self.manhattan or self.by_distance or self._has_duplicates)
            and n <= sorting_network.MAX_ROWS // 2
            and p <= 16
            and 24 * max_k + 128 >= n
            and query_count >= 16
        )

    def predict(self, Q: Floats, settings: Sequence[int]) -> Floats:
        """Return the means at the queries Q, shaped (settings, responses, queries)."""
        ks, original_order = _sort_settings(settings)
        Z, tolerances = self._transform_queries(Q)
        if not self.should_use_sorting_network(ks[-1], len(Q)):
            return self._compute_means(Z, tolerances, ks).means[original_order]
        Y = self.Y.T.copy()
        blocks = map_blocks(
            lambda rows: sorting_network.compute_means(
                self.Z, Y, Z[rows], tolerances[rows], ks
            ),
            length=len(Z),
            block_size=8192,
        )
        means, has_tie = blocks[0]
        if len(blocks) > 1:
            means, has_tie = (np.concatenate(parts, axis=-1) for parts in zip(*blocks))
        tied_queries = np.flatnonzero(has_tie)
        if tied_queries.size:
            means[..., tied_queries] = self._compute_means(
                Z[tied_queries], tolerances[tied_queries], ks
            ).means
        return means[original_order]

    def predict_held_out(
        self, settings: Sequence[int], rows: Indices | None = None
    ) -> Floats:
        """Return the leave-one-out means at the training ``rows`` (default: all)."""
        ks, original_order = _sort_settings(settings)
        if rows is None:
            rows = np.arange(len(self.Z))
        result, row_queries = self._compute_at_rows(rows, ks, leave_out=True)
        means = result.means[..., row_queries]
        if self._has_duplicates:
            # A duplicated row's response is still in the response sum of its point.
            is_duplicated = self._unique.counts[self._unique.row_points[rows]] > 1
            leverages = result.leverages[:, None, row_queries]
            means -= leverages * (self.Y[rows].T * is_duplicated)
        return means[original_order]

    def compute_leverage(self, settings: Sequence[int]) -> Floats:
        """Return the diagonal of the smoother matrix, shaped (settings, rows)."""
        # With equal weights, the leverage is the smaller of 1 / k and its value at k=1.
        ks, original_order = _sort_settings(settings if self.by_distance else [1])
        inverse_ks = 1 / np.array(settings)[:, None]
        n = len(self.Z)
        if self.should_use_sorting_network(max(settings), n):
            Z, tolerances = self._transform_queries(self.X)
            _, has_tie = sorting_network.compute_means(
                X=Z, Y=np.empty((0, n)), Q=Z, tolerances=tolerances, ks=ks
            )
            if not has_tie.any():
                return inverse_ks.repeat(n, axis=1)
        result, row_queries = self._compute_at_rows(np.arange(n), ks, leave_out=False)
        leverages = result.leverages[:, row_queries][original_order]
        return leverages if self.by_distance else np.minimum(leverages, inverse_ks)

    def compute_variances(
        self, Q: Floats, setting: int, noise: Floats | None = None
    ) -> Floats:
        """Return the variance of each mean, given each row's ``noise`` variance."""
        squared_norms = self._compute_means(
            *self._transform_queries(Q), ks=np.array([setting]), with_weights=True
        ).squared_norms[0]
        if noise is None:
            return squared_norms
        # With equal weights of 1 / k, the variance is the mean noise variance / k.
        noise_means = NeighbourMeans(
            self.X, noise[:, None], self.transform, manhattan=self.manhattan
        )
        return squared_norms * noise_means.predict(Q, [setting])[0, 0]

    def compute_weights(self, Q: Floats, setting: int) -> Floats:
        """Return the smoother weights, shaped (queries, rows)."""
        matrix = self._compute_means(
            *self._transform_queries(Q),
            ks=np.array([setting]),
            with_weights=True,
            with_matrix=True,
        ).weight_matrix
        return matrix[:, self._unique.row_points] if self._has_duplicates else matrix

    def get_tie_break_settings(self, setting: int) -> Sequence[int]:
        """Return the smaller values of k in descending order, to break a tied vote."""
        return range(setting - 1, 0, -1)

    def _transform_queries(self, Q: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates and the tie tolerance of each query."""
        tolerances = self.transform.compute_tie_tolerance(Q, manhattan=self.manhattan)
        return self.transform(Q), tolerances

    def _compute_at_rows(
        self, rows: Indices, ks: Indices, *, leave_out: bool
    ) -> tuple[_NeighbourResult, Indices | slice]:
        """Query each point of the training ``rows`` once.

        Return the result, and the index that selects each row's query from it.
        """
        points = rows
        row_queries: Indices | slice = slice(None)
        if self._has_duplicates:
            points, row_queries = np.unique(
                self._unique.row_points[rows], return_inverse=True
            )
        first_rows = self._unique.first_rows[points]
        tolerances = self.transform.compute_tie_tolerance(
            self.X[first_rows], manhattan=self.manhattan
        )
        result = self._compute_means(
            self.Z[first_rows],
            tolerances,
            ks,
            self_points=points,
            leave_out=leave_out,
            with_weights=self._has_duplicates or not leave_out,
        )
        return result, row_queries

    def _compute_means(
        self,
        Z: Floats,
        tolerances: Floats,
        ks: Indices,
        *,
        self_points: Indices | None = None,
        leave_out: bool = False,
        with_weights: bool = False,
        with_matrix: bool = False,
    ) -> _NeighbourResult:
        """Search for the neighbours of the transformed queries Z, and average them.

        ``self_points`` is the point of each query that is a training row, and
        ``leave_out`` excludes one row at that point. ``with_weights`` requests
        ``leverages`` and ``squared_norms``; ``with_matrix`` requests ``weight_matrix``.
        """
        query_count = len(Z)
        _, _, counts, response_sums = self._unique
        point_count, response_count = response_sums.shape
        weights_shape = (len(ks) if with_weights else 0, query_count)
        result = _NeighbourResult(
            means=np.empty((len(ks), response_count, query_count)),
            leverages=np.zeros(weights_shape),
            squared_norms=np.empty(weights_shape),
            weight_matrix=np.zeros((query_count if with_matrix else 0, point_count)),
        )
        if self_points is None:
            self_points = np.full(query_count, _NO_POINT)
        # One extra neighbour shows whether the k-th is tied.
        initial_length = min(int(ks[-1]) + 1 + leave_out, point_count)
        order, block_size = self.search.prepare_queries(Z, initial_length)

        def process_block(block: slice) -> None:
            pending = order[block]
            list_length = initial_length
            while pending.size:
                is_truncated = np.zeros(len(pending), bool)
                _average_neighbours(
                    *self.search.find_nearest(Z[pending], list_length),
                    pending,
                    tolerances,
                    self_points,
                    leave_out,
                    ks,
                    self.by_distance,
                    counts,
                    response_sums,
                    *result,
                    np.empty(list_length),
                    np.zeros((list_length + 1, _RESPONSES + response_count)),
                    is_truncated,
                )
                # Repeat with longer lists where a tie may continue past the end.
                pending = pending[is_truncated]
                list_length = min(2 * list_length + 8, point_count)

        map_blocks(process_block, query_count, block_size)
        return result


def _sort_settings(settings: Sequence[int]) -> tuple[Indices, Indices | slice]:
    """Return the sorted unique settings, and the index that restores ``settings``."""
    ks = sorted(set(settings))
    inverse = slice(None) if ks == list(settings) else np.searchsorted(ks, settings)
    return np.array(ks, np.int64), inverse


@inline_in_numba
def _accumulate_neighbours(
    distances: Floats,
    points: Indices,
    excluded_point: int,
    tolerance: float,
    by_distance: bool,
    counts: Floats,
    response_sums: Floats,
    weights: Floats,
    cumulative: Floats,
) -> None:
    """Fill ``weights`` and ``cumulative`` for one query's neighbour list.

    ``weights[t]`` is the unnormalised weight of each row at position t of the list, and
    ``cumulative[t]`` holds the sums over the positions before t.
    """
    min_distance = -1.0  # negative until the first row is found
    for t in range(len(points)):
        point = points[t]
        distance = distances[t]
        row_count = counts[point] - (point == excluded_point)
        w = 1.0 if row_count else 0.0
        if by_distance and row_count:
            if min_distance < 0:
                min_distance = distance
            if min_distance > tolerance:
                w = min_distance / distance
            else:  # in the limit, the rows at distance zero get all the weight
                w = 1.0 * (distance <= tolerance)
        weights[t] = w
        cumulative[t + 1, _ROW_COUNT] = cumulative[t, _ROW_COUNT] + row_count
        cumulative[t + 1, _WEIGHTS] = cumulative[t, _WEIGHTS] + row_count * w
        cumulative[t + 1, _SQUARED_WEIGHTS] = (
            cumulative[t, _SQUARED_WEIGHTS] + row_count * w * w
        )
        for m in range(response_sums.shape[1]):
            cumulative[t + 1, _RESPONSES + m] = (
                cumulative[t, _RESPONSES + m] + w * response_sums[point, m]
            )


@inline_in_numba
def _find_tied_range(
    distances: Floats, position: int, absolute_tolerance: float
) -> tuple[int, int]:
    """Return the range [low, high) of the positions that are tied with ``position``."""
    distance = distances[position]
    tolerance = absolute_tolerance + RELATIVE_TIE_TOLERANCE * distance
    low = position
    while low and distances[low - 1] >= distance - tolerance:
        low -= 1
    high = position + 1
    while high < len(distances) and distances[high] <= distance + tolerance:
        high += 1
    return low, high


@inline_in_numba
def _interpolate_sum(
    cumulative: Floats, column: int, low: int, high: int, fraction: float
) -> float:
    """Return the sum before ``low`` plus ``fraction`` of the sum over [low, high)."""
    lower = cumulative[low, column]
    upper = cumulative[high, column]
    return upper if fraction == 1.0 else lower + fraction * (upper - lower)


@compile_function()
def _average_neighbours(
    distance_lists: Floats,
    point_lists: Indices,
    queries: Indices,
    tolerances: Floats,
    self_points: Indices,
    leave_out: bool,
    ks: Indices,
    by_distance: bool,
    counts: Floats,
    response_sums: Floats,
    means: Floats,
    leverages: Floats,
    squared_norms: Floats,
    weight_matrix: Floats,
    weights: Floats,
    cumulative: Floats,
    is_truncated: Mask,
) -> None:
    """Fill the arrays of a `_NeighbourResult` at the indices ``queries``.

    Row i of ``distance_lists`` and ``point_lists`` is the sorted neighbour list of
    ``queries[i]``. ``is_truncated[i]`` is set if a tie may continue past its end.
    ``weights`` and ``cumulative`` are scratch space for `_accumulate_neighbours`.
    """
    list_length = distance_lists.shape[1]
    for i in range(len(queries)):
        query = queries[i]
        distances = distance_lists[i]
        points = point_lists[i]
        excluded_point = self_points[query] if leave_out else _NO_POINT
        _accumulate_neighbours(
            distances,
            points,
            excluded_point,
            tolerances[query],
            by_distance,
            counts,
            response_sums,
            weights,
            cumulative,
        )
        kth = 0  # the position of the point that holds the k-th nearest row
        for s in range(len(ks)):
            while kth < list_length - 1 and cumulative[kth + 1, _ROW_COUNT] < ks[s]:
                kth += 1
            low, high = _find_tied_range(distances, kth, tolerances[query])
            if high == list_length and list_length < len(counts):
                is_truncated[i] = True
                break
            closer_count = cumulative[low, _ROW_COUNT]
            tied_count = cumulative[high, _ROW_COUNT] - closer_count
            fraction = (ks[s] - closer_count) / tied_count
            total_weight = _interpolate_sum(cumulative, _WEIGHTS, low, high, fraction)
            for m in range(response_sums.shape[1]):
                means[s, m, query] = (
                    _interpolate_sum(cumulative, _RESPONSES + m, low, high, fraction)
                    / total_weight
                )
            if not len(squared_norms):
                continue
            closer_squared_weights = cumulative[low, _SQUARED_WEIGHTS]
            tied_squared_weights = (
                cumulative[high, _SQUARED_WEIGHTS] - closer_squared_weights
            )
            squared_weights = (
                closer_squared_weights + fraction * fraction * tied_squared_weights
            )
            squared_norms[s, query] = squared_weights / (total_weight * total_weight)
            for t in range(high):
                row_weight = weights[t] * (1.0 if t < low else fraction) / total_weight
                if points[t] == self_points[query]:
                    leverages[s, query] = row_weight
                if len(weight_matrix):
                    weight_matrix[query, points[t]] = row_weight
