"""Deduplication of rows, which keeps the search fast on heavily repeated data."""

from typing import NamedTuple

import numpy as np

from .. import Floats, Indices
from ..jit import compile_function, inline_in_numba


class UniqueRows(NamedTuple):
    """The unique rows of a matrix, called points, in order of first appearance."""

    first_rows: Indices  # (points,): the first row at each point
    row_points: Indices  # (rows,): the point of each row
    counts: Floats  # (points,): the number of rows at each point
    response_sums: Floats  # (points, responses)


def find_unique_rows(Z: Floats, Y: Floats) -> UniqueRows:
    """Merge the rows of Z that are bitwise equal, and sum their responses Y."""
    n = len(Z)
    first_rows = np.empty(n, np.int64)
    row_points = np.empty_like(first_rows)
    counts = np.zeros(n)
    response_sums = np.zeros(Y.shape)
    point_count = _merge_duplicates(
        bits=Z.view(np.uint64),
        Y=np.require(Y, requirements=["C", "W"]),
        hash_table=np.zeros(1 << (2 * n - 1).bit_length(), np.int32),
        first_rows=first_rows,
        row_points=row_points,
        counts=counts,
        response_sums=response_sums,
    )
    return UniqueRows(
        first_rows[:point_count],
        row_points,
        counts[:point_count],
        response_sums[:point_count],
    )


@inline_in_numba
def _hash_row(row: Indices) -> np.int64:
    """Return a 32-bit multiplicative hash of a row of unsigned 64-bit integers."""
    key = np.uint64(0)
    for j in range(len(row)):
        multiplier = np.uint64(0x9E3779B1 * (2 * j * j + 1))
        key += (row[j] ^ (row[j] >> np.uint64(32))) * multiplier
    key = (key ^ (key >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(key >> np.uint64(32))


@inline_in_numba
def _is_same_row(a: Indices, b: Indices) -> bool:
    j = 0
    while j < len(a) and a[j] == b[j]:
        j += 1
    return j == len(a)


@compile_function()
def _merge_duplicates(
    bits: Indices,
    Y: Floats,
    hash_table: Indices,
    first_rows: Indices,
    row_points: Indices,
    counts: Floats,
    response_sums: Floats,
) -> int:
    """Fill the arrays of `UniqueRows` in place, and return the number of points.

    ``hash_table`` uses linear probing, and its length is a power of 2. A slot holds a
    point's index plus 1, or 0 if it is empty.
    """
    point_count = 0
    slot_mask = len(hash_table) - 1
    for i in range(len(bits)):
        slot = _hash_row(bits[i]) & slot_mask
        while hash_table[slot] and not _is_same_row(
            bits[first_rows[hash_table[slot] - 1]], bits[i]
        ):
            slot = (slot + 1) & slot_mask
        if not hash_table[slot]:
            first_rows[point_count] = i
            point_count += 1
            hash_table[slot] = point_count
        point = row_points[i] = hash_table[slot] - 1
        counts[point] += 1.0
        for m in range(Y.shape[1]):
            response_sums[point, m] += Y[i, m]
    return point_count
