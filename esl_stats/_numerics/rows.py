"""Deterministic ordering, sampling and grouping of rows."""

import heapq

import numpy as np
from numpy.typing import NDArray

from . import Floats, Indices


def compute_canonical_order(*keys: NDArray) -> Indices:
    """Return the row indices in lexicographic order of the columns of ``keys``.

    Each key is a vector or a matrix. Later columns are read only for the rows that are
    tied in the first column.
    """
    columns = [column for key in keys for column in key.reshape(len(key), -1).T]
    order = np.argsort(columns[0])
    first_column = columns[0][order]
    equals_next = first_column[1:] == first_column[:-1]
    if equals_next.any():
        is_tied = np.append(equals_next, False) | np.append(False, equals_next)
        rows = order[is_tied]
        tied_columns = [column[rows] for column in reversed(columns)]
        order[is_tied] = rows[np.lexsort(tied_columns)]
    return order


def select_evenly_spaced_rows(max_rows: int, *keys: NDArray) -> Indices:
    """Return up to ``max_rows`` evenly spaced entries of `compute_canonical_order`."""
    order = compute_canonical_order(*keys)
    if len(order) <= max_rows:
        return order
    return order[np.linspace(0, len(order) - 1, max_rows, dtype=int)]


def sample_rows(row_count: int, max_rows: int) -> Indices:
    """Return up to ``max_rows`` ascending row indices, drawn with a fixed seed."""
    if row_count <= max_rows:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, max_rows, replace=False))


def invert_permutation(order: Indices) -> Indices:
    """Return the position of each index in the permutation ``order``."""
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    return positions


def sum_by_group(values: Floats, groups: Indices | None) -> Floats:
    """Sum the rows of ``values`` by group code; with no groups, return ``values``."""
    if groups is None:
        return values
    if values.ndim == 1:
        return np.asarray(np.bincount(groups, values), float)
    group_count = int(groups.max()) + 1
    if values.flags.f_contiguous:
        sums = np.array([np.bincount(groups, column) for column in values.T], float)
        return sums.reshape(-1, group_count).T
    from scipy import sparse

    n = len(groups)
    indicators = sparse.csc_array(
        (np.ones(n), groups, np.arange(n + 1)), shape=(group_count, n)
    )
    return indicators @ values


def assign_group_folds(groups: Indices, fold_count: int) -> Indices:
    """Return each row's fold index, keeping the rows of a group in the same fold.

    Groups are assigned in descending order of size, each to the fold with the fewest
    rows. Groups of equal size are assigned in order of first appearance.
    """
    _, first_rows, group_codes, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    group_folds = np.empty_like(first_rows)
    heap = [(0, fold) for fold in range(fold_count)]
    for group in np.lexsort([first_rows, -group_sizes]).tolist():
        fold_size, fold = heap[0]
        group_folds[group] = fold
        heapq.heapreplace(heap, (fold_size + int(group_sizes[group]), fold))
    return group_folds[group_codes]


def hash_values(values: Floats) -> Indices:
    """Return a 64-bit hash of each value, whose order is unrelated to the values'."""
    bits = np.ascontiguousarray(values, float).view(np.uint64)
    return (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15  # 2^64 / golden ratio


def encode_indicators(codes: Indices, class_count: int) -> Floats:
    """Return one 0/1 column per class; for two classes, only the second column."""
    indicated = np.arange(class_count) if class_count > 2 else 1
    return (codes[:, None] == indicated).astype(np.float64)


def decode_indicators(Y: Floats) -> Indices:
    """Return the class codes from which `encode_indicators` made ``Y``."""
    return Y[:, 0].astype(np.intp) if Y.shape[1] == 1 else Y.argmax(axis=1)
