"""Local fits from explicit smoother weights, one query at a time, in any dimension.

This is the general algorithm, on which the faster ones fall back. For each query, the
first ``row_count`` entries of ``positions`` and ``squared_distances`` list the rows in
its window, by their positions in the tree. A setting is a span or a bandwidth.
`gram_schmidt` describes the workspace V.
"""

import math
from typing import NamedTuple

import numpy as np

from .. import Floats, Indices, Mask
from ..jit import compile_function, inline_in_numba
from ..neighbours.kd_tree import Tree
from ..simd import (
    LANE_COUNT,
    allocate_aligned,
    broadcast,
    gather,
    load,
    multiply_add,
    round_up_to_lanes,
    select,
    sqrt,
    store,
    sum_lanes,
)
from .gram_schmidt import (
    KERNEL_ROW_FROM_END,
    SMOOTHER_ROW_FROM_END,
    UNDEFINED,
    WELL_CONDITIONED,
    compute_smoother_weights,
)
from .kernels import GAUSSIAN, MAX_CUTOFF, evaluate_compact_kernel, evaluate_gaussian
from .range_search import allocate_scratch, find_points_in_range


class TreeOrderedData(NamedTuple):
    """The training rows in the order of their k-d tree, and the model to fit."""

    tree: Tree
    Y: Floats  # (responses, rows)
    noise: Floats  # (1, rows): the variance of each row's response
    kernel: int
    term_count: int


class LocalFitResult(NamedTuple):
    """Local fits and statistics of their smoother weights l(x); NaN where undefined."""

    fits: Floats  # (settings, responses, queries)
    leverages: Floats  # (settings, queries): l(x) at the query's own training row
    squared_norms: Floats  # (settings, queries): |l(x)|^2, or an upper bound on it
    variances: Floats  # (settings, queries): sum(l(x)^2 * noise), if l(x) was computed
    weight_matrix: Floats  # (queries, rows): l(x) for a single setting, or empty

    def select_setting(self, index: int) -> LocalFitResult:
        """Return writable views for one setting, with a settings axis of length 1."""
        fits, leverages, squared_norms, variances = (
            values[index, None] for values in self[:-1]
        )
        return LocalFitResult(
            fits, leverages, squared_norms, variances, self.weight_matrix
        )


def fit_queries(
    data: TreeOrderedData,
    Q: Floats,
    bandwidths: Floats,
    radii: Floats,
    *,
    rounding_errors: Floats,
    self_positions: Indices,
    leave_out: bool,
    with_matrix: bool,
) -> tuple[LocalFitResult, Mask]:
    """Return the fits at Q, and a mask of those that Gaussian truncation may affect.

    ``bandwidths`` and ``radii`` are shaped (settings, queries), in descending order.
    ``rounding_errors`` has the shape of Q. ``self_positions`` is each query's position
    in the tree, or -1. The columns of the weight matrix are in the tree's order.
    """
    tree, Y, noise, kernel, term_count = data
    n = len(tree.order)
    sums = np.full((len(bandwidths), len(Y) + 3, len(Q)), np.nan)
    is_truncated = np.zeros(bandwidths.shape, bool)
    weight_matrix = np.zeros((len(Q) if with_matrix else 0, n))
    # An odd number of cache lines per row avoids cache conflicts between the rows.
    V = allocate_aligned(term_count + 2, round_up_to_lanes(n) + 8)
    _fit_each_query(
        tree.columns,
        tree.nodes,
        tree.boxes,
        Y,
        noise,
        Q,
        rounding_errors,
        self_positions,
        leave_out,
        kernel,
        bandwidths,
        radii,
        *allocate_scratch(tree),
        V=V,
        query_terms=np.empty(term_count),
        term_scales=np.empty(term_count),
        sums=sums,
        is_truncated=is_truncated,
        weight_matrix=weight_matrix,
    )
    result = LocalFitResult(
        fits=sums[:, :-3],
        leverages=sums[:, -3],
        squared_norms=sums[:, -2],
        variances=sums[:, -1],
        weight_matrix=weight_matrix,
    )
    return result, is_truncated


@inline_in_numba
def _find_nearest_row(
    squared_distances: Floats, positions: Indices, row_count: int, excluded: int
) -> tuple[int, float]:
    """Return the position and squared distance of the nearest row except ``excluded``.

    Also set the distance of that excluded row to infinity.
    """
    nearest = 0
    min_squared_distance = math.inf
    for t in range(row_count):
        if positions[t] == excluded:
            squared_distances[t] = math.inf
        elif squared_distances[t] < min_squared_distance:
            nearest = positions[t]
            min_squared_distance = squared_distances[t]
    return nearest, min_squared_distance


@inline_in_numba
def _filter_window(
    squared_distances: Floats, positions: Indices, row_count: int, squared_radius: float
) -> int:
    """Keep the rows within the radius, pad with infinity, and return their count."""
    kept_count = 0
    for t in range(row_count):
        squared_distance = squared_distances[t]
        positions[np.uint64(kept_count)] = positions[t]
        squared_distances[np.uint64(kept_count)] = squared_distance
        kept_count += squared_distance <= squared_radius
    store(squared_distances, kept_count, math.inf)
    return kept_count


@inline_in_numba
def _store_kernel_weights(
    kernel: int,
    squared_distances: Floats,
    row_count: int,
    bandwidth: float,
    min_squared_distance: float,
    V: Floats,
) -> None:
    """Initialise the intercept, kernel weight and smoother weight rows of V.

    Gaussian weights are relative to the nearest row's, so they cannot all underflow.
    """
    for t in range(0, row_count, LANE_COUNT):
        squared_distance = load(squared_distances, t)
        if kernel == GAUSSIAN:
            excess = squared_distance - min_squared_distance
            w = evaluate_gaussian(excess, broadcast(bandwidth), MAX_CUTOFF)
        else:
            u = sqrt(squared_distance) * (1 / bandwidth)
            w = evaluate_compact_kernel(kernel, u)
        is_padding = squared_distance == math.inf
        store(V, (0, t), select(is_padding, 0.0, 1.0))
        store(V, (len(V) - KERNEL_ROW_FROM_END, t), select(is_padding, 0.0, w))
        store(V, (len(V) - SMOOTHER_ROW_FROM_END, t), 0.0)


@inline_in_numba
def _store_linear_terms(
    columns: Floats,
    positions: Indices,
    row_count: int,
    query: Floats,
    nearest: int,
    V: Floats,
    query_terms: Floats,
) -> None:
    """Write coordinates relative to the ``nearest`` row to V and ``query_terms``."""
    for j in range(min(len(query), len(query_terms) - 1)):
        origin = columns[j, nearest]
        query_terms[j + 1] = query[j] - origin
        for t in range(0, row_count, LANE_COUNT):
            x = gather(columns, j, load(positions, t)) - origin
            store(V, (j + 1, t), x * load(V, (0, t)))


@inline_in_numba
def _apply_smoother_weights(
    Y: Floats,
    noise: Floats,
    positions: Indices,
    row_count: int,
    self_position: int,
    weights: Floats,
    out: Floats,
) -> None:
    """Write each response's fit, the leverage, the squared norm and the variance."""
    for m in range(len(Y)):
        fit = broadcast(0.0)
        for t in range(0, row_count, LANE_COUNT):
            fit = multiply_add(load(weights, t), gather(Y, m, load(positions, t)), fit)
        out[m] = sum_lanes(fit)
    leverage = squared_norm = variance = broadcast(0.0)
    for t in range(0, row_count, LANE_COUNT):
        w = load(weights, t)
        rows = load(positions, t)
        leverage = leverage + select(rows == self_position, w, 0.0)
        squared_norm = multiply_add(w, w, squared_norm)
        variance = multiply_add(w * w, gather(noise, 0, rows), variance)
    out[-3] = sum_lanes(leverage)
    out[-2] = sum_lanes(squared_norm)
    out[-1] = sum_lanes(variance)


@compile_function()
def _fit_each_query(
    columns: Floats,
    nodes: Indices,
    boxes: Floats,
    Y: Floats,
    noise: Floats,
    Q: Floats,
    rounding_errors: Floats,
    self_positions: Indices,
    leave_out: bool,
    kernel: int,
    bandwidths: Floats,
    radii: Floats,
    stack: Indices,
    squared_distances: Floats,
    positions: Indices,
    V: Floats,
    query_terms: Floats,
    term_scales: Floats,
    sums: Floats,
    is_truncated: Mask,
    weight_matrix: Floats,
) -> None:
    """Fill ``sums``, ``is_truncated`` and ``weight_matrix`` for `fit_queries`.

    ``sums`` is shaped (settings, responses + 3, queries). The tree is searched once per
    query, for the widest window, and each later setting filters the list of rows.
    """
    weights = V[len(V) - SMOOTHER_ROW_FROM_END]
    max_rows = Y.shape[1] - leave_out
    for i in range(len(Q)):
        query = Q[i]
        limit = radii[0, i] * radii[0, i]
        row_count = find_points_in_range(
            columns, nodes, boxes, query, limit, stack, squared_distances, positions
        )
        excluded = self_positions[i] if leave_out else -1
        nearest, minimum = _find_nearest_row(
            squared_distances, positions, row_count, excluded
        )
        for s in range(len(bandwidths)):
            bandwidth = bandwidths[s, i]
            radius = radii[s, i]
            row_count = _filter_window(
                squared_distances, positions, row_count, radius * radius
            )
            status = UNDEFINED
            if row_count:
                _store_kernel_weights(
                    kernel, squared_distances, row_count, bandwidth, minimum, V
                )
                _store_linear_terms(
                    columns, positions, row_count, query, nearest, V, query_terms
                )
                status = compute_smoother_weights(
                    V,
                    query_terms,
                    row_count,
                    rounding_errors[i],
                    bandwidth,
                    term_scales,
                )
            is_truncated[s, i] = (
                kernel == GAUSSIAN
                and row_count < max_rows
                and status != WELL_CONDITIONED
            )
            if status != UNDEFINED:
                _apply_smoother_weights(
                    Y,
                    noise,
                    positions,
                    row_count,
                    self_positions[i],
                    weights,
                    sums[s, :, i],
                )
                for t in range(row_count if len(weight_matrix) else 0):
                    weight_matrix[i, positions[t]] = weights[t]
