"""Smoothing kernels, and the window sizes that a span or a bandwidth implies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import Floats, Indices
from ..jit import inline_in_llvm, inline_in_numba
from ..metrics import RELATIVE_TIE_TOLERANCE
from ..simd import Vector, broadcast, from_bits, multiply_add, select, to_bits

KERNEL_NAMES = ("gaussian", "tricube", "epanechnikov", "box")
GAUSSIAN, TRICUBE, EPANECHNIKOV, BOX = range(4)
# The exponents (a, b) of each compact kernel (1 - |u|^a)^b.
_EXPONENTS = {TRICUBE: (3, 3), EPANECHNIKOV: (2, 1), BOX: (2, 0)}

# Gaussian weights below exp(-cutoff) times the largest weight are truncated to zero.
# The default cutoff changes a well-conditioned fit by less than its rounding error.
DEFAULT_CUTOFF = 55.0
# Other fits are repeated with this cutoff, near which the weights underflow.
MAX_CUTOFF = 700.0
_LOG2_E = math.log2(math.e)
# Adding this rounds a float to an integer k, and leaves the biased exponent of 2^k in
# the lowest bits of the sum.
_EXPONENT_SHIFTER = 1.5 * 2.0**52 + 1023


def count_span_rows(span: float, row_count: int) -> int:
    """Return the number of rows that ``span`` covers, rounded as in R's loess."""
    return min(row_count, math.floor(row_count * span + 1e-5))


class Windows(NamedTuple):
    """The windows of several settings (spans or bandwidths), in descending order.

    A window's anchor is the row whose distance from the query determines its size: the
    farthest row of a span, or the nearest row for a Gaussian with a fixed bandwidth.
    """

    kernel: int
    by_span: bool
    ranks: Indices  # each anchor's 1-based rank by distance; 0 if there is no anchor
    scales: Floats  # the bandwidth, or for a span the bandwidth / anchor distance

    @classmethod
    def from_settings(
        cls,
        kernel: int,
        settings: Sequence[float],
        row_count: int,
        *,
        by_span: bool,
        leave_out: bool,
    ) -> Windows:
        """Define the windows for ``settings``, which are spans or bandwidths."""
        # A left-out row is its own nearest neighbour, so it adds 1 to every rank.
        if by_span:
            ranks = [
                max(count_span_rows(span, row_count - leave_out), 1) + leave_out
                for span in settings
            ]
            scales = np.array([math.sqrt(max(span, 1.0)) for span in settings])
        else:
            ranks = [1 + leave_out if kernel == GAUSSIAN else 0] * len(settings)
            scales = np.array(settings, float)
        return cls(kernel, by_span, np.array(ranks, np.int64), scales)

    def compute_widths(
        self,
        anchor_distances: Floats,
        tolerances: Floats,
        cutoff: float = DEFAULT_CUTOFF,
    ) -> tuple[Floats, Floats]:
        """Return the bandwidths and the radii, each shaped (settings, queries).

        Rows beyond the radius have no weight. ``tolerances`` holds the tie tolerance of
        each query.
        """
        base_lengths = anchor_distances if self.by_span else np.ones(len(tolerances))
        bandwidths = self.scales[:, None] * base_lengths
        if self.kernel == GAUSSIAN:
            squared_distances = anchor_distances**2 * (1 + RELATIVE_TIE_TOLERANCE)
            radii = np.sqrt(squared_distances + 2 * cutoff * bandwidths * bandwidths)
        else:
            radii = bandwidths * (1 - RELATIVE_TIE_TOLERANCE) - tolerances
            radii = np.maximum(radii, 0.0)
        if self.by_span and (is_degenerate := bandwidths <= tolerances).any():
            # Every row of such a span is at the query itself. An infinite bandwidth
            # gives them equal weights.
            bandwidths[is_degenerate] = np.inf
            radii = np.where(is_degenerate, tolerances, radii)
        return bandwidths, radii


def compute_kernel_coefficients(kernel: int) -> Floats:
    """Return the coefficients of a compact kernel, in ascending powers of |u|."""
    a, b = _EXPONENTS[kernel]
    coef = np.zeros(a * b + 1)
    coef[::a] = [(-1) ** k * math.comb(b, k) for k in range(b + 1)]
    return coef


@inline_in_llvm
def evaluate_gaussian(
    squared_distance: Vector, bandwidth: Vector, cutoff: float
) -> Vector:
    """Return exp(-squared_distance / (2 bandwidth^2)), or 0 if below exp(-cutoff).

    ``cutoff`` must not exceed MAX_CUTOFF.
    """
    # Write the weight as 2^k * 2^r, with an integer k and |r| <= 1/2.
    log2_weight = squared_distance * (-_LOG2_E / 2 / (bandwidth * bandwidth + 1e-300))
    shifted_k = log2_weight + _EXPONENT_SHIFTER
    r = log2_weight - (shifted_k - _EXPONENT_SHIFTER)
    # The Chebyshev interpolant of 2^r, whose relative error is below 6e-16.
    exp2_r = multiply_add(7.070977866508139e-09, r, 1.0205905413765595e-07)
    exp2_r = multiply_add(exp2_r, r, 1.3215451633221434e-06)
    exp2_r = multiply_add(exp2_r, r, 1.5252672924850737e-05)
    exp2_r = multiply_add(exp2_r, r, 0.00015403530424776529)
    exp2_r = multiply_add(exp2_r, r, 0.0013333558200794592)
    exp2_r = multiply_add(exp2_r, r, 0.009618129107618665)
    exp2_r = multiply_add(exp2_r, r, 0.05550410866465167)
    exp2_r = multiply_add(exp2_r, r, 0.24022650695910075)
    exp2_r = multiply_add(exp2_r, r, 0.6931471805599462)
    exp2_r = multiply_add(exp2_r, r, 1.0)
    exp2_k = from_bits(to_bits(shifted_k) << 52)
    return select(log2_weight > -cutoff * _LOG2_E, exp2_r * exp2_k, 0.0)


@inline_in_numba
def evaluate_compact_kernel(kernel: int, u: Vector) -> Vector:
    """Return a compact kernel's weight at u = distance / bandwidth, for u in [0, 1]."""
    if kernel == TRICUBE:
        base = 1.0 - u * u * u
        return base * base * base
    return 1.0 - u * u if kernel == EPANECHNIKOV else broadcast(1.0)
