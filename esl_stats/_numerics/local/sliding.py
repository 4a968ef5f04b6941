"""Local fits for one input and a compact kernel, in time independent of window size.

A compact kernel is a polynomial on each side of the query, so the weighted moments of a
window are linear combinations of unweighted power sums, which are updated as the window
slides. The sums are taken about a nearby centre and are reset as the window moves away,
which bounds cancellation. A query whose moments are too small to be reliable gets NaN.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import Floats, Indices
from ..jit import compile_function, inline_in_llvm, inline_in_numba
from ..simd import round_up_to_lanes
from .kernels import Windows, compute_kernel_coefficients
from .normal_equations import solve_normal_equations

# The sums are reset when the query's distance from their centre, or the change in the
# bandwidth, exceeds its limit.
_MAX_DRIFT_BANDWIDTHS = 0.15
_MAX_BANDWIDTH_RATIO = 1.25
_MIN_PIVOT_PER_ROW = 3e-4  # per row added since the last reset; keeps about 10 digits
# If a response this many times larger than those in the window has passed through the
# sums, its rounding error has destroyed their precision.
_MAX_MAGNITUDE_RATIO = 1e4
_LEFT, _RIGHT = range(2)
# The entries of _PowerSums.state. The last two are the sum of the magnitudes in the
# window, and the largest magnitude added since the last reset.
_CENTRE, _SCALE, _TOTAL_MAGNITUDE, _MAX_MAGNITUDE = range(4)


class _PowerSums(NamedTuple):
    """Sums of y * s^k on each side of the query, where s = (x - centre) / scale."""

    x: Floats  # (rows,), sorted
    Y: Floats  # (1 + responses, rows): ones, then the responses
    magnitudes: Floats  # (rows,): the sum of each row's absolute responses
    totals: Floats  # (2 sides, 1 + responses, powers)
    state: Floats  # (4,); a scale of 0 forces a reset at the next query
    powers: Floats  # (powers,): scratch space


def fit_sorted_queries(
    x: Floats,
    Y: Floats,
    *,
    q: Floats,
    tolerances: Floats,
    excluded: Indices,
    windows: Windows,
    degree: int,
) -> tuple[Floats, Floats]:
    """Return the fits and the leverages at the sorted queries q; NaN if unreliable.

    x is sorted, and Y is shaped (responses, rows). ``excluded`` is the index in x of
    the row that each query leaves out, which must be located at the query, or -1.
    """
    kernel_coef = compute_kernel_coefficients(windows.kernel)
    term_count = degree + 1
    power_count = max(len(kernel_coef) + 2 * degree, 2)
    sums = _PowerSums(
        x=x,
        Y=np.vstack([np.ones(len(x)), Y]),
        magnitudes=abs(Y).sum(axis=0),
        totals=np.empty((2, len(Y) + 1, power_count)),
        state=np.zeros(4),
        powers=np.empty(power_count),
    )
    shifted_coef = np.empty((2, len(kernel_coef)))
    layout = _build_layout(term_count, len(Y))
    fits = np.empty((len(windows.ranks), len(Y), len(q)))
    leverages = np.empty((len(fits), len(q)))
    insertion_points = x.searchsorted(q)
    anchor_distances = np.array(
        [_compute_ranked_distances(x, q, rank) for rank in windows.ranks if rank]
    )
    bandwidths, radii = windows.compute_widths(anchor_distances, tolerances)
    for window in range(len(fits)):
        entries = np.zeros((1, layout.max() + 2, round_up_to_lanes(len(q))))
        _slide_window(
            sums,
            q,
            insertion_points,
            bandwidths[window],
            radii[window],
            excluded,
            kernel_coef,
            term_count,
            shifted_coef,
            entries[0],
        )
        outputs = solve_normal_equations(entries, layout, min_pivot_ratio=0.0)
        fits[window], leverages[window] = (out[0, ..., : len(q)] for out in outputs)
    return fits, leverages


@cache
def _build_layout(term_count: int, response_count: int) -> Indices:
    """Return the layout for `solve_normal_equations`.

    X'WX is a Hankel matrix, so it has one entry per power.
    """
    powers = np.arange(term_count)
    remaining = 2 * term_count - 1 + np.arange((1 + response_count) * term_count)
    return np.vstack([powers[:, None] + powers, remaining.reshape(-1, term_count)])


def _compute_ranked_distances(x: Floats, q: Floats, rank: int) -> Floats:
    """Return the distance from each query to its rank-th nearest value of sorted x."""
    # The nearest values are x[i : i + rank] until the query passes midpoints[i].
    midpoints = x[:-rank] + (x[rank:] - x[:-rank]) / 2
    start = midpoints.searchsorted(q)
    return np.maximum(q - x[start], x[start + rank - 1] - q)


@inline_in_llvm
def _update_sums(sums: _PowerSums, side: np.int64, sign: float, row: int) -> None:
    """Add ``row`` to the sums of one side if ``sign`` is 1, or remove it if -1."""
    state = sums.state
    powers = sums.powers
    s = (sums.x[row] - state[_CENTRE]) / state[_SCALE]
    powers[0] = sign
    powers[1] = sign * s
    for k in range(2, len(powers)):
        powers[k] = powers[k - 2] * (s * s)
    for m in range(len(sums.Y)):
        y = sums.Y[m, row]
        totals = sums.totals[side, m]
        for k in range(len(powers)):
            totals[k] += powers[k] * y
    state[_TOTAL_MAGNITUDE] += sign * sums.magnitudes[row]
    state[_MAX_MAGNITUDE] = max(state[_MAX_MAGNITUDE], sums.magnitudes[row])


@inline_in_numba
def _reset_sums(sums: _PowerSums, q: float, bandwidth: float) -> None:
    """Zero the sums, and centre them ahead of q, since the queries ascend."""
    state = sums.state
    state[_CENTRE] = q + 0.9 * _MAX_DRIFT_BANDWIDTHS * bandwidth
    state[_SCALE] = bandwidth
    state[_TOTAL_MAGNITUDE] = state[_MAX_MAGNITUDE] = 0.0
    for m in range(len(sums.Y)):
        for k in range(len(sums.powers)):
            sums.totals[_LEFT, m, k] = sums.totals[_RIGHT, m, k] = 0.0


@inline_in_numba
def _move_window(
    sums: _PowerSums, q: float, radius: float, low: int, middle: int, high: int
) -> tuple[int, int, int, int]:
    """Move the window to q; return its new bounds and the number of rows added.

    The left side is x[low:middle], and the right side is x[middle:high].
    """
    x = sums.x
    added_count = 0
    # numba would compile _update_sums separately for each literal.
    left = np.int64(_LEFT)
    right = np.int64(_RIGHT)
    while high < len(x) and x[high] - q < radius:
        _update_sums(sums, right, 1.0, high)
        high += 1
        added_count += 1
    while middle < high and x[middle] < q:
        _update_sums(sums, right, -1.0, middle)
        _update_sums(sums, left, 1.0, middle)
        middle += 1
    while low and q - x[low - 1] < radius:
        low -= 1
        added_count += 1
        _update_sums(sums, left, 1.0, low)
    while low < middle and q - x[low] >= radius:
        _update_sums(sums, left, -1.0, low)
        low += 1
    return low, middle, high, added_count


@inline_in_numba
def _shift_kernel(
    kernel_coef: Floats, origin: float, scale: float, out: Floats
) -> None:
    """Write the coefficients of K(scale * |s - origin|), in powers of s, for each side.

    The second loop is a Taylor shift by Horner's rule.
    """
    coef_count = len(kernel_coef)
    factor = 1.0
    for k in range(coef_count):
        out[_RIGHT, k] = kernel_coef[k] * factor
        out[_LEFT, k] = -out[_RIGHT, k] if k % 2 else out[_RIGHT, k]
        factor *= scale
    for lowest in range(coef_count - 1):
        left = out[_LEFT, coef_count - 1]
        right = out[_RIGHT, coef_count - 1]
        for k in range(coef_count - 2, lowest - 1, -1):
            left = out[_LEFT, k] - origin * left
            right = out[_RIGHT, k] - origin * right
            out[_LEFT, k] = left
            out[_RIGHT, k] = right


@inline_in_numba
def _fill_entries(
    sums: _PowerSums,
    shifted_coef: Floats,
    query_s: float,
    excluded: int,
    term_count: int,
    entries: Floats,
) -> None:
    """Write one query's moments of X'WX, its terms, and X'Wy for each response."""
    moment_count = 2 * term_count - 1
    power = 1.0
    for j in range(moment_count):
        for m in range(len(sums.Y) if j < term_count else 1):
            moment = -sums.Y[m, excluded] * power if excluded >= 0 else 0.0
            for k in range(shifted_coef.shape[1]):
                moment += shifted_coef[_LEFT, k] * sums.totals[_LEFT, m, k + j]
                moment += shifted_coef[_RIGHT, k] * sums.totals[_RIGHT, m, k + j]
            entries[moment_count + m * term_count + j if m else j] = moment
        if j < term_count:
            entries[moment_count + j] = power
        power *= query_s


@compile_function(vectorise=True)
def _slide_window(
    sums: _PowerSums,
    q: Floats,
    insertion_points: Indices,
    bandwidths: Floats,
    radii: Floats,
    excluded: Indices,
    kernel_coef: Floats,
    term_count: int,
    shifted_coef: Floats,
    entries: Floats,
) -> None:
    """Write the normal equations and the minimum pivot of query i to ``entries[:, i]``.

    The entries of an unreliable query stay zero, so that its solution is NaN.
    """
    state = sums.state
    state[_SCALE] = 0.0
    low = middle = high = added_count = 0
    for i in range(len(q)):
        bandwidth = bandwidths[i]
        excluded_row = excluded[i]
        if radii[i] <= 0 or bandwidth == math.inf:
            continue
        scale = state[_SCALE]
        if (
            not scale / _MAX_BANDWIDTH_RATIO < bandwidth < scale * _MAX_BANDWIDTH_RATIO
            or abs(q[i] - state[_CENTRE]) > _MAX_DRIFT_BANDWIDTHS * bandwidth
        ):
            _reset_sums(sums, q[i], bandwidth)
            low = middle = high = insertion_points[i]
            added_count = 0
        low, middle, high, count = _move_window(sums, q[i], radii[i], low, middle, high)
        added_count += count
        # The right bound never moves back, but rounding can leave it beyond the radius.
        has_extra_row = high > middle and sums.x[high - 1] - q[i] >= radii[i]
        magnitude = state[_TOTAL_MAGNITUDE] - (
            sums.magnitudes[excluded_row] if excluded_row >= 0 else 0.0
        )
        if has_extra_row or state[_MAX_MAGNITUDE] > _MAX_MAGNITUDE_RATIO * magnitude:
            state[_SCALE] = 0.0
            continue
        query_s = (q[i] - state[_CENTRE]) / state[_SCALE]
        _shift_kernel(kernel_coef, query_s, state[_SCALE] / bandwidth, shifted_coef)
        _fill_entries(
            sums, shifted_coef, query_s, excluded_row, term_count, entries[:, i]
        )
        entries[-1, i] = _MIN_PIVOT_PER_ROW * max(added_count, 1)
