"""Sorting the distances to a small training set, with one query in each SIMD lane.

A sorting network has no branches, so one pass sorts the distances of LANE_COUNT
queries. The sort keys are squared distances, shaped (rows, LANE_COUNT) and padded with
infinity. The network merges sorted groups of four keys, which fit in registers.

To compute means, the lowest bits of each key are replaced by the index of its row.
"""

from functools import lru_cache

import numpy as np

from .. import EPS, Floats, Indices, Mask
from ..jit import compile_function, inline_in_llvm, inline_in_numba
from ..metrics import RELATIVE_TIE_TOLERANCE
from ..simd import (
    LANE_COUNT,
    Vector,
    allocate_aligned,
    broadcast,
    from_bits,
    gather,
    load,
    multiply_add,
    pad_to_lanes,
    sort_pair,
    store,
    to_bits,
)

MAX_ROWS = 2048  # the keys of this many rows stay in cache
_GROUP_SIZE = 4
_ROW_INDEX_MASK = MAX_ROWS - 1
# Keys within this ratio may be tied, given rounding and the embedded row index.
_MAX_TIED_KEY_RATIO = 1 + 4 * (RELATIVE_TIE_TOLERANCE + MAX_ROWS * EPS)


def _build_network(n: int) -> Indices:
    """Return the index pairs of Batcher's merge-exchange network for n items.

    The variables are those of Knuth's Algorithm 5.2.2M.
    """
    pairs = [np.empty((0, 2), np.int64)]
    p = max_stride = 1 << (n - 1).bit_length() >> 1
    while p:
        q = max_stride
        r = 0
        d = p
        while d:
            i = np.flatnonzero(np.arange(n - d) & p == r)
            pairs.append(np.column_stack([i, i + d]))
            d = q - p
            q >>= 1
            r = p
        p >>= 1
    return np.concatenate(pairs)


@lru_cache(maxsize=64)
def _select_merges(group_count: int, output_groups: frozenset[int]) -> Indices:
    """Return the merges that ``output_groups`` depend on, as pairs of key offsets."""
    required = set(output_groups)
    merges = []
    for pair in reversed(_build_network(group_count).tolist()):
        if required.intersection(pair):
            required.update(pair)
            merges.append(pair)
    return _GROUP_SIZE * np.array(merges[::-1], np.int64).reshape(-1, 2)


def _run_network(
    X: Floats, Y: Floats, Q: Floats, positions: Indices, ks: Indices
) -> list[Floats]:
    """Sort the rows of X by distance from each query, and return three arrays.

    They are the squared distances at the 0-based sorted ``positions``, the means of Y
    for each k, and the result of `_compute_min_gap`. Their last axis is the queries.
    """
    group_count = -(-len(X) // _GROUP_SIZE)
    output_groups = (positions // _GROUP_SIZE).tolist()
    if len(ks):
        output_groups += range(ks[-1] // _GROUP_SIZE + 1)
    merges = _select_merges(group_count, frozenset(output_groups))
    keys = allocate_aligned(_GROUP_SIZE * group_count + 1, LANE_COUNT)
    keys[len(X) :] = np.inf
    queries = pad_to_lanes(Q.T)
    padded_count = queries.shape[1]
    outputs = (
        np.empty((len(positions), padded_count)),
        np.empty((len(ks), len(Y), padded_count)),
        np.empty(padded_count),
    )
    _sort_distances(X, Y, queries, merges, positions, ks, keys, *outputs)
    return [output[..., : len(Q)] for output in outputs]


def find_ranked_squared_distances(X: Floats, Q: Floats, ranks: Indices) -> Floats:
    """Return the squared distance from each query to its rank-th nearest row of X.

    ``ranks`` start at 1. The result is shaped (ranks, queries).
    """
    no_responses = np.empty((0, len(X)))
    return _run_network(X, no_responses, Q, positions=ranks - 1, ks=ranks[:0])[0]


def compute_means(
    X: Floats, Y: Floats, Q: Floats, tolerances: Floats, ks: Indices
) -> tuple[Floats, Mask]:
    """Return the means of the k nearest responses, and a mask of possible ties.

    Y is shaped (responses, rows), ``ks`` is ascending, and the means are shaped
    (ks, responses, queries). The mask is true for a query if, within its tie tolerance,
    some k-th nearest row may be tied with the next.
    """
    squared_distances, means, gaps = _run_network(X, Y, Q, ks[-1:] - 1, ks)
    max_distances = np.sqrt(squared_distances[0]) + tolerances
    return means, gaps <= 4 * tolerances * max_distances + 1e-300


@inline_in_llvm
def compute_squared_distances(
    X: Floats, queries: Floats, first_query: int, out: Floats
) -> None:
    """Write the squared distances from each row of X to a vector of queries.

    ``queries`` is shaped (inputs, queries), and ``out`` is shaped (rows, LANE_COUNT).
    """
    # Each pass handles two inputs, j and k, because the stores are the bottleneck.
    for j in range(0, X.shape[1], 2):
        k = min(j + 1, X.shape[1] - 1)
        query_j = load(queries, (j, first_query))
        query_k = load(queries, (k, first_query))
        for i in range(len(X)):
            dx_j = query_j - X[i, j]
            dx_k = query_k - X[i, k]
            total = multiply_add(dx_j, dx_j, load(out, i)) if j else dx_j * dx_j
            store(out, i, multiply_add(dx_k, dx_k, total) if k > j else total)


@inline_in_llvm
def _load_group(keys: Floats, i: int) -> tuple[Vector, Vector, Vector, Vector]:
    return load(keys, i), load(keys, i + 1), load(keys, i + 2), load(keys, i + 3)


@inline_in_llvm
def _store_group(
    keys: Floats, i: int, a: Vector, b: Vector, c: Vector, d: Vector
) -> None:
    store(keys, i, a)
    store(keys, i + 1, b)
    store(keys, i + 2, c)
    store(keys, i + 3, d)


@inline_in_numba
def _sort_group(keys: Floats, offset: int) -> None:
    """Sort the four keys that start at ``offset``."""
    a, b, c, d = _load_group(keys, offset)
    a, b = sort_pair(a, b)
    c, d = sort_pair(c, d)
    a, c = sort_pair(a, c)
    b, d = sort_pair(b, d)
    b, c = sort_pair(b, c)
    _store_group(keys, offset, a, b, c, d)


@inline_in_numba
def _merge_groups(keys: Floats, low_offset: int, high_offset: int) -> None:
    """Merge two sorted groups, leaving the four smallest keys at ``low_offset``."""
    a, b, c, d = _load_group(keys, low_offset)
    e, f, g, h = _load_group(keys, high_offset)
    a, e = sort_pair(a, e)
    b, f = sort_pair(b, f)
    c, g = sort_pair(c, g)
    d, h = sort_pair(d, h)
    c, e = sort_pair(c, e)
    d, f = sort_pair(d, f)
    b, c = sort_pair(b, c)
    d, e = sort_pair(d, e)
    f, g = sort_pair(f, g)
    _store_group(keys, low_offset, a, b, c, d)
    _store_group(keys, high_offset, e, f, g, h)


@inline_in_numba
def _store_means(
    Y: Floats, keys: Floats, ks: Indices, first_query: int, means: Floats
) -> None:
    """Write, for each k, the mean response of the rows in the first k sorted keys."""
    for m in range(len(Y)):
        total = broadcast(0.0)
        position = 0
        for s in range(len(ks)):
            while position < ks[s]:
                rows = to_bits(load(keys, position)) & _ROW_INDEX_MASK
                total = total + gather(Y, m, rows)
                position += 1
            store(means, (s, m, first_query), total / ks[s])


@inline_in_numba
def _compute_min_gap(keys: Floats, ks: Indices) -> Vector:
    """Return the smallest gap from a k-th key to the next, minus its rounding error."""
    min_gap = broadcast(np.inf)
    for s in range(len(ks)):
        gap = load(keys, ks[s]) - _MAX_TIED_KEY_RATIO * load(keys, ks[s] - 1)
        min_gap, _ = sort_pair(min_gap, gap)
    return min_gap


@compile_function()
def _sort_distances(
    X: Floats,
    Y: Floats,
    queries: Floats,
    merges: Indices,
    positions: Indices,
    ks: Indices,
    keys: Floats,
    squared_distances: Floats,
    means: Floats,
    gaps: Floats,
) -> None:
    """Fill the three outputs of `_run_network`, one vector of queries at a time."""
    for first_query in range(0, queries.shape[1], LANE_COUNT):
        compute_squared_distances(X, queries, first_query, keys)
        for row in range(len(X) if len(ks) else 0):
            high_bits = to_bits(load(keys, row)) & ~_ROW_INDEX_MASK
            store(keys, row, from_bits(high_bits | row))
        for offset in range(0, len(X), _GROUP_SIZE):
            _sort_group(keys, offset)
        for i in range(len(merges)):
            _merge_groups(keys, merges[i, 0], merges[i, 1])
        for s in range(len(positions)):
            store(squared_distances, (s, first_query), load(keys, positions[s]))
        _store_means(Y, keys, ks, first_query, means)
        store(gaps, first_query, _compute_min_gap(keys, ks))
