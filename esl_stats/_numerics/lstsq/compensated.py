"""Residuals and gradients in double-double arithmetic, for iterative refinement.

A value is stored as an unevaluated sum ``high + low`` of two doubles, so nothing
depends on ``longdouble``. ``coef`` is shaped (2, responses, terms), with the high parts
first. The design is ``[1, X]`` if there is one more term than X has columns, else X.

Rows are processed in tiles. A tile is shaped (terms + responses + 2, TILE_ROWS) and
holds, transposed, the design, the responses, one response's residuals and the weights.

The ``sums`` of one block of rows are shaped (responses, terms + 1, 2 * LANE_COUNT).
``sums[m, j]`` holds the lane-wise partial sums of weight * residual * term j, as a
vector of high parts followed by a vector of low parts. ``sums[m, terms]`` holds those
of weight * residual^2.
"""

import numpy as np

from .. import Floats
from ..jit import ANY_MATRIX, compile_function, inline_in_llvm, inline_in_numba
from ..simd import (
    LANE_COUNT,
    Vector,
    broadcast,
    compute_product_error,
    load,
    multiply_add,
    store,
)
from ..threads import map_blocks

TILE_ROWS = 128  # enough to vectorise, and few enough to stay in cache
EQUAL_WEIGHTS = np.empty(0)  # an empty array of weights means that all are 1
_NO_SUMS = np.empty((0, 0, 0))


def _choose_block_size(row_count: int, coef: Floats) -> int:
    """Return the rows per thread task, such that there are at most 32 tasks."""
    return max(2**19 // coef.size, -(-row_count // 32), 256)


def _allocate_tile(coef: Floats) -> Floats:
    """Return a tile of ones, which supply the intercept and the default weights."""
    _, response_count, term_count = coef.shape
    tile = np.empty((term_count + response_count + 2, TILE_ROWS))
    tile.fill(1.0)
    return tile


def multiply_design(X: Floats, coef: Floats) -> Floats:
    """Return design @ coef, shaped (responses, rows)."""
    out = np.empty((coef.shape[1], len(X)))
    # The product is the residual of zero responses under the negated coefficients.
    Y = np.broadcast_to(0.0, out.T.shape)
    negated = -coef

    def process_block(rows: slice) -> None:
        tile = _allocate_tile(coef)
        _compute_block_residuals(
            X, Y, EQUAL_WEIGHTS, negated, rows.start, rows.stop, tile, out, _NO_SUMS
        )

    map_blocks(process_block, len(X), _choose_block_size(len(X), coef))
    return out


def compute_residuals(
    X: Floats, Y: Floats, weights: Floats, coef: Floats, shift: Floats, out: Floats
) -> tuple[Floats, Floats]:
    """Write the residuals Y - design @ coef to ``out``, shaped (responses, rows).

    Return the weighted inner products of the residuals with the columns of
    design - ``shift``, shaped (responses, terms), and the weighted sums of squares.
    """
    _, response_count, term_count = coef.shape
    block_size = _choose_block_size(len(X), coef)
    block_count = -(-len(X) // block_size)
    block_sums = np.zeros((block_count, response_count, term_count + 1, 2 * LANE_COUNT))

    def process_block(rows: slice) -> None:
        tile = _allocate_tile(coef)
        sums = block_sums[rows.start // block_size]
        _compute_block_residuals(
            X, Y, weights, coef, rows.start, rows.stop, tile, out, sums
        )

    map_blocks(process_block, len(X), block_size)
    gradient = np.empty((response_count, term_count))
    rss = np.empty(response_count)
    _reduce_sums(block_sums, shift, gradient, rss)
    return gradient, rss


@inline_in_llvm
def _add_product(
    high: Vector, low: Vector, a: Vector, b: Vector
) -> tuple[Vector, Vector]:
    """Return (high + low) + a * b, with both rounding errors added to the low part."""
    product = a * b
    total = high + product
    addend = total - high  # Knuth's two-sum
    sum_error = (high - (total - addend)) + (product - addend)
    return total, low + (sum_error + compute_product_error(a, b, product))


@inline_in_llvm
def _copy_to_tile(
    X: Floats, start: int, row_count: int, tile: Floats, tile_offset: int
) -> None:
    """Copy ``X[start : start + row_count].T`` to ``tile[tile_offset:]``."""
    for j in range(X.shape[1]):
        source = X[start:, j]
        target = tile[tile_offset + j]
        for i in range(row_count):
            target[i] = source[i]


@inline_in_numba
def _compute_vector_residuals(
    tile: Floats, t: int, coef: Floats, m: int
) -> tuple[Vector, Vector]:
    """Return the high and low residuals of response m for the vector at position t."""
    term_count = coef.shape[2]
    low = zero = broadcast(0.0)
    high = load(tile, (term_count + m, t))
    for j in range(term_count):
        x = load(tile, (j, t))
        low = multiply_add(x, -coef[1, m, j], low)
        high, low = _add_product(high, low, x, broadcast(-coef[0, m, j]))
    return _add_product(high, zero, low, broadcast(1.0))


@inline_in_numba
def _accumulate_sums(
    tile: Floats, t: int, resid_high: Vector, resid_low: Vector, sums: Floats, m: int
) -> None:
    """Add the products of the residual vector at position t to ``sums[m]``."""
    term_count = sums.shape[1] - 1
    w = load(tile, (len(tile) - 1, t))
    high, low = _add_product(broadcast(0.0), w * resid_low, w, resid_high)
    for j in range(term_count):
        x = load(tile, (j, t))
        sum_low = multiply_add(x, low, load(sums, (m, j, LANE_COUNT)))
        sum_high, sum_low = _add_product(load(sums, (m, j)), sum_low, x, high)
        store(sums, (m, j), sum_high)
        store(sums, (m, j, LANE_COUNT), sum_low)
    store(sums, (m, term_count), load(sums, (m, term_count)) + high * resid_high)


@compile_function(
    f"({ANY_MATRIX}, {ANY_MATRIX}, f8[::1], f8[:, :, ::1], i8, i8, f8[:, ::1],"
    " f8[:, ::1], f8[:, :, ::1])"
)
def _compute_block_residuals(
    X: Floats,
    Y: Floats,
    weights: Floats,
    coef: Floats,
    start: int,
    stop: int,
    tile: Floats,
    out: Floats,
    sums: Floats,
) -> None:
    """Fill ``out[:, start:stop]`` with residuals; update ``sums`` if it is nonempty."""
    term_count = coef.shape[2]
    weight_index = len(tile) - 1
    resid_index = weight_index - 1
    for tile_start in range(start, stop, TILE_ROWS):
        row_count = min(TILE_ROWS, stop - tile_start)
        _copy_to_tile(X, tile_start, row_count, tile, term_count - X.shape[1])
        _copy_to_tile(Y, tile_start, row_count, tile, term_count)
        if weights.size or row_count < TILE_ROWS:
            for i in range(TILE_ROWS):
                if i < row_count:
                    weight = weights[tile_start + i] if weights.size else 1.0
                else:
                    weight = 0.0
                tile[weight_index, i] = weight
        for m in range(coef.shape[1]):
            for t in range(0, row_count, LANE_COUNT):
                resid_high, resid_low = _compute_vector_residuals(tile, t, coef, m)
                store(tile, (resid_index, t), resid_high)
                if sums.size:
                    _accumulate_sums(tile, t, resid_high, resid_low, sums, m)
            target = out[m, tile_start:]
            for i in range(row_count):
                target[i] = tile[resid_index, i]


@inline_in_numba
def _sum_blocks_and_lanes(block_sums: Floats, m: int, j: int) -> tuple[float, float]:
    """Return the high and low parts of the total for response m and term j."""
    high = low = 0.0
    for block in range(len(block_sums)):
        for lane in range(LANE_COUNT):
            low += block_sums[block, m, j, LANE_COUNT + lane]
            high, low = _add_product(high, low, block_sums[block, m, j, lane], 1.0)
    return high, low


@compile_function()
def _reduce_sums(
    block_sums: Floats, shift: Floats, gradient: Floats, rss: Floats
) -> None:
    """Fill ``gradient`` and ``rss`` from the partial sums of every block."""
    term_count = len(shift)
    for m in range(len(rss)):
        intercept_high = intercept_low = 0.0
        for j in range(term_count + 1):
            high, low = _sum_blocks_and_lanes(block_sums, m, j)
            if j == 0:
                intercept_high = high
                intercept_low = low
            if j == term_count:
                rss[m] = high + low
            else:
                low -= shift[j] * intercept_low
                high, low = _add_product(high, low, intercept_high, -shift[j])
                gradient[m, j] = high + low


@compile_function()
def update_coefficients(coef: Floats, step: Floats, shift: Floats) -> None:
    """Add ``step``, shaped (responses, terms), to ``coef`` in place.

    ``step`` refers to the columns centred by ``shift``, and ``coef`` to the raw ones.
    """
    for m in range(len(step)):
        high = coef[0, m]
        low = coef[1, m]
        for j in range(step.shape[1]):
            high[j], low[j] = _add_product(high[j], low[j], step[m, j], 1.0)
            high[0], low[0] = _add_product(high[0], low[0], step[m, j], -shift[j])
        for j in range(step.shape[1]):  # renormalise each pair
            high[j], low[j] = _add_product(high[j], 0.0, low[j], 1.0)
