"""Local fits from weighted moments over all rows, with one query in each SIMD lane.

Each element of X'WX and X'Wy is a weighted sum of a product that does not depend on the
query, so the products are computed once. This is efficient if the windows cover a large
fraction of the rows. A query whose moments suffer too much cancellation gets NaN.

A setting is a span or a bandwidth. Rows are processed in tiles, whose distances and
kernel weights are shaped (_TILE_ROWS, LANE_COUNT).
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import Floats, Indices, Mask
from ..jit import compile_function, inline_in_numba
from ..neighbours.sorting_network import compute_squared_distances
from ..simd import (
    LANE_COUNT,
    Vector,
    allocate_aligned,
    load,
    multiply_add,
    pad_to_lanes,
    select,
    sqrt,
    store,
)
from .kernels import (
    DEFAULT_CUTOFF,
    GAUSSIAN,
    Windows,
    evaluate_compact_kernel,
    evaluate_gaussian,
)
from .normal_equations import solve_normal_equations

_MIN_PIVOT_RATIO = 1e-4  # pivot / diagonal element; keeps about 11 digits
_MIN_PIVOT = 1e-280  # a smaller pivot has lost digits to underflow
# Gaussian weights below exp(-_CUTOFF) are set to 0, so that products do not underflow.
_CUTOFF = 400.0
# With a smaller total weight, that truncation may affect the fit.
_MIN_TOTAL_WEIGHT = math.exp(DEFAULT_CUTOFF - _CUTOFF)
_MIN_WEIGHT_BEFORE_HALVING = math.exp(-_CUTOFF / 4)
_TILE_ROWS = 64  # the distances and weights of this many rows stay in the L1 cache
_PRODUCTS_PER_PASS = 3  # the sums of this many products stay in registers


class RowProducts(NamedTuple):
    """The training rows, and each row's contribution to X'X and X'y.

    The columns of ``values`` are the lower triangle of X'X in row-major order, then X'y
    for each response. It is padded with zeros to an even number of rows and a multiple
    of _PRODUCTS_PER_PASS columns.
    """

    Z: Floats  # (rows, inputs)
    centre: Floats  # the origin of the polynomial terms
    values: Floats  # (rows, products)
    degree: int
    response_count: int


def _compute_terms(columns: Floats, degree: int) -> Floats:
    """Return the monomials (terms, points) of coordinates shaped (inputs, points)."""
    terms: list[Floats] = [np.ones((1, columns.shape[1]))]
    if degree >= 1:
        terms.append(columns)
    if degree == 2:
        i, j = np.triu_indices(len(columns))
        terms.append(columns[i] * columns[j])
    return np.concatenate(terms)


def compute_row_products(Z: Floats, Y: Floats, degree: int) -> RowProducts:
    """Return the products of Z, shaped (rows, inputs), and Y, (responses, rows)."""
    centre = Z.mean(axis=0)
    terms = _compute_terms((Z - centre).T, degree)
    blocks = [terms[: j + 1] * term for j, term in enumerate(terms)]
    blocks += [terms * y for y in Y]
    products = np.concatenate(blocks).T
    n, product_count = products.shape
    values = np.zeros((n + n % 2, product_count + -product_count % _PRODUCTS_PER_PASS))
    values[:n, :product_count] = products
    return RowProducts(Z, centre, values, degree, response_count=len(Y))


@cache
def _build_layout(term_count: int, response_count: int, product_count: int) -> Indices:
    """Return the layout for `solve_normal_equations`: products, then query terms."""
    layout = np.zeros((term_count + 1 + response_count, term_count), np.int64)
    triangle_size = term_count * (term_count + 1) // 2
    layout[np.tril_indices(term_count)] = np.arange(triangle_size)
    layout[term_count] = product_count + np.arange(term_count)
    response_indices = triangle_size + np.arange(response_count * term_count)
    layout[term_count + 1 :].flat = response_indices
    return layout


def _find_halved_bandwidths(windows: Windows) -> Mask:
    """Mark each Gaussian bandwidth whose weights derive from the previous one's."""
    is_halved = np.zeros(len(windows.scales), bool)
    if windows.kernel == GAUSSIAN and not windows.by_span:
        is_halved[1:] = 2 * windows.scales[1:] == windows.scales[:-1]
        is_halved[::4] = False  # each halving multiplies the rounding error by 4
    return is_halved


def fit_queries(
    products: RowProducts,
    Q: Floats,
    excluded: Indices,
    windows: Windows,
    bandwidths: Floats,
    radii: Floats,
) -> list[Floats]:
    """Return the fits, leverages and squared-norm bounds for a `LocalFitResult`.

    The bound on the sum of squared smoother weights is NaN where the fit is unreliable.
    ``excluded`` is each query's left-out row, or -1. ``bandwidths`` and ``radii`` are
    shaped (settings, queries).
    """
    Z, centre, values, degree, response_count = products
    queries = pad_to_lanes(Q.T)
    query_terms = _compute_terms(queries - centre[:, None], degree)
    term_count, padded_count = query_terms.shape
    product_count = values.shape[1]
    entry_count = product_count + term_count + 1
    entries = allocate_aligned(len(bandwidths), entry_count, padded_count)
    entries[:, :product_count] = 0.0
    bandwidths = pad_to_lanes(bandwidths)
    squared_distances, distances, weights = allocate_aligned(3, _TILE_ROWS, LANE_COUNT)
    weights.fill(0.0)  # with an odd row count, the padding row needs a finite weight
    _sum_moments(
        Z,
        values,
        queries,
        windows.kernel,
        excluded,
        bandwidths,
        pad_to_lanes(radii),
        _find_halved_bandwidths(windows),
        squared_distances,
        distances,
        weights,
        entries,
    )
    entries[:, product_count:-1] = query_terms
    entries[:, -1] = _MIN_PIVOT
    layout = _build_layout(term_count, response_count, product_count)
    fits, leverages = solve_normal_equations(
        entries, layout, min_pivot_ratio=_MIN_PIVOT_RATIO
    )
    total_weights = entries[:, 0]
    squared_norm_bounds = leverages * np.minimum(total_weights, 1.0)
    squared_norm_bounds[total_weights <= _MIN_TOTAL_WEIGHT] = np.nan
    if windows.by_span:
        # A span whose rows are all at the query has no finite bandwidth.
        squared_norm_bounds[bandwidths == np.inf] = np.nan
    return [output[..., : len(Q)] for output in (fits, leverages, squared_norm_bounds)]


@inline_in_numba
def _compute_weights(
    kernel: int,
    squared_distances: Floats,
    row_count: int,
    bandwidth: Vector,
    radius: Vector,
    has_distances: bool,
    distances: Floats,
    weights: Floats,
) -> None:
    """Write the kernel weights of the ``row_count`` rows of a tile.

    A compact kernel also fills ``distances`` unless ``has_distances``, so that later
    settings can reuse the square roots.
    """
    if kernel == GAUSSIAN:
        for i in range(row_count):
            w = evaluate_gaussian(load(squared_distances, i), bandwidth, _CUTOFF)
            store(weights, i, w)
        return
    scale = 1.0 / bandwidth
    for i in range(row_count):
        if has_distances:
            distance = load(distances, i)
        else:
            distance = sqrt(load(squared_distances, i))
            store(distances, i, distance)
        w = evaluate_compact_kernel(kernel, distance * scale)
        store(weights, i, select(distance <= radius, w, 0.0))


@inline_in_numba
def _update_for_halved_bandwidth(weights: Floats, row_count: int) -> None:
    """Raise Gaussian weights to the fourth power, which avoids evaluating exp."""
    for i in range(row_count):
        w = load(weights, i)
        w = select(w > _MIN_WEIGHT_BEFORE_HALVING, w * w, 0.0)
        store(weights, i, w * w)


@inline_in_numba
def _accumulate_products(
    values: Floats, weights: Floats, sums: Floats, s: int, first_query: int
) -> None:
    """Add the weighted ``values`` of a tile to ``sums[s]`` for a vector of queries."""
    for k in range(0, values.shape[1], _PRODUCTS_PER_PASS):
        a = load(sums, (s, k, first_query))
        b = load(sums, (s, k + 1, first_query))
        c = load(sums, (s, k + 2, first_query))
        # Adding rows in pairs halves the chain of dependent additions in each sum.
        for pair in range(len(values) // 2):
            i = 2 * pair
            j = i + 1
            w_i = load(weights, i)
            w_j = load(weights, j)
            a = a + multiply_add(w_i, values[i, k], w_j * values[j, k])
            b = b + multiply_add(w_i, values[i, k + 1], w_j * values[j, k + 1])
            c = c + multiply_add(w_i, values[i, k + 2], w_j * values[j, k + 2])
        store(sums, (s, k, first_query), a)
        store(sums, (s, k + 1, first_query), b)
        store(sums, (s, k + 2, first_query), c)


@compile_function()
def _sum_moments(
    Z: Floats,
    values: Floats,
    queries: Floats,
    kernel: int,
    excluded: Indices,
    bandwidths: Floats,
    radii: Floats,
    is_halved: Mask,
    squared_distances: Floats,
    distances: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """Add the kernel-weighted sum of ``values[:, k]`` for each query to ``sums[s, k]``.

    ``queries`` is shaped (inputs, queries), and s indexes the settings.
    """
    for first_query in range(0, queries.shape[1], LANE_COUNT):
        for start in range(0, len(Z), _TILE_ROWS):
            rows = Z[start : start + _TILE_ROWS]
            tile_values = values[start : start + _TILE_ROWS]
            row_count = len(rows)
            compute_squared_distances(rows, queries, first_query, squared_distances)
            for lane in range(min(LANE_COUNT, len(excluded) - first_query)):
                excluded_row = excluded[first_query + lane] - start
                if 0 <= excluded_row < row_count:
                    squared_distances[excluded_row, lane] = math.inf
            for s in range(len(bandwidths)):
                if is_halved[s]:
                    _update_for_halved_bandwidth(weights, row_count)
                else:
                    _compute_weights(
                        kernel,
                        squared_distances,
                        row_count,
                        bandwidth=load(bandwidths, (s, first_query)),
                        radius=load(radii, (s, first_query)),
                        has_distances=s > 0,
                        distances=distances,
                        weights=weights,
                    )
                _accumulate_products(tile_values, weights, sums, s, first_query)
