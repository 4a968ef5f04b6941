"""Cholesky solution of many local normal equations, with one query per SIMD lane."""

import math

import numpy as np

from .. import Floats, Indices
from ..jit import compile_function, inline_in_llvm
from ..simd import (
    LANE_COUNT,
    Vector,
    broadcast,
    load,
    multiply_add,
    select,
    sqrt,
    store,
)


def solve_normal_equations(
    entries: Floats, layout: Indices, *, min_pivot_ratio: float
) -> tuple[Floats, Floats]:
    """Return the fits x'(X'WX)^-1 X'Wy and the leverages x'(X'WX)^-1 x.

    ``entries`` is shaped (windows, entries, queries), with the queries padded to a
    multiple of LANE_COUNT. ``layout``, shaped (terms + 1 + responses, terms), gives the
    entry index of each element of X'WX, then of the query's terms x, then of each X'Wy.

    The fits are shaped (windows, responses, queries). A query's last entry is its
    minimum pivot. Its results are NaN unless each pivot exceeds that minimum by
    ``min_pivot_ratio`` times the diagonal element.
    """
    window_count, entry_count, query_count = entries.shape
    row_count, term_count = layout.shape
    out = np.empty((window_count, row_count - term_count, query_count))
    factor = np.empty((row_count, term_count, LANE_COUNT))
    _solve_by_cholesky(entries, layout, min_pivot_ratio, entry_count - 1, factor, out)
    return out[:, 1:], out[:, 0]


@inline_in_llvm
def _compute_row_product(factor: Floats, a: int, b: int, length: int) -> Vector:
    """Return the lane-wise product factor[a, :length] @ factor[b, :length]."""
    total = broadcast(0.0)
    for k in range(length):
        total = multiply_add(load(factor, (a, k)), load(factor, (b, k)), total)
    return total


@compile_function()
def _solve_by_cholesky(
    entries: Floats,
    layout: Indices,
    min_pivot_ratio: float,
    min_pivot_index: int,
    factor: Floats,
    out: Floats,
) -> None:
    """Write the leverages to ``out[:, 0]`` and the fits to ``out[:, 1:]``.

    Factorising X'WX = LL' also turns each row u below it into L^-1 u, so the inner
    product of two such rows u and v of ``factor`` is u'(X'WX)^-1 v.
    """
    row_count, term_count = layout.shape
    for s in range(len(entries)):
        for query in range(0, entries.shape[2], LANE_COUNT):
            for j in range(term_count):
                diagonal = load(entries, (s, layout[j, j], query))
                pivot = diagonal - _compute_row_product(factor, j, j, j)
                min_pivot = load(entries, (s, min_pivot_index, query))
                is_reliable = pivot > min_pivot_ratio * diagonal + min_pivot
                inverse = select(is_reliable, 1.0 / sqrt(pivot), math.nan)
                for row in range(j + 1, row_count):
                    entry = load(entries, (s, layout[row, j], query))
                    residual = entry - _compute_row_product(factor, row, j, j)
                    store(factor, (row, j), residual * inverse)
            for row in range(term_count, row_count):
                product = _compute_row_product(factor, term_count, row, term_count)
                store(out, (s, row - term_count, query), product)
