"""The smoother weights l(x) of one local fit, by weighted Gram-Schmidt.

The workspace V has one column for each of the window's ``row_count`` training rows,
padded with zeros to a multiple of LANE_COUNT. Its rows are, in order:

- the intercept term, which is all ones;
- the p linear terms, which are coordinates relative to the nearest training row;
- the quadratic terms, if any;
- the kernel weights, and then the smoother weights.

``query_terms`` holds the terms at the query, and undergoes the same row operations.
``term_scales[j]`` holds the scale of term j in bandwidths until that term has been
orthogonalised, and then its weighted squared norm, or 0 if it is dependent.
"""

import math

from .. import Floats
from ..jit import inline_in_llvm, inline_in_numba
from ..simd import LANE_COUNT, broadcast, load, multiply_add, store, sum_lanes

# A term is dependent if orthogonalisation leaves less than this fraction of its norm,
# in addition to the rounding error of the inputs.
_DEPENDENCE_TOLERANCE = 1e-12
_MAX_DEPENDENCE_TOLERANCE = 1e-2
# A term with a smaller squared norm, in units of the bandwidth, depends on tiny weights
# that truncating a Gaussian may have removed.
_MIN_WELL_CONDITIONED_SQUARED_NORM = 1e-6
# A term is reorthogonalised if less than this fraction of its squared norm remains.
_MIN_REMAINING_FRACTION = 1e-3
WELL_CONDITIONED, ILL_CONDITIONED, UNDEFINED = range(3)
# The offsets from len(V) of the rows of kernel weights and smoother weights.
KERNEL_ROW_FROM_END = 2
SMOOTHER_ROW_FROM_END = 1


@inline_in_llvm
def _compute_inner_product(V: Floats, w: int, a: int, b: int, row_count: int) -> float:
    """Return sum(V[w] * V[a] * V[b])."""
    total = broadcast(0.0)
    for t in range(0, row_count, LANE_COUNT):
        total = multiply_add(load(V, (w, t)) * load(V, (a, t)), load(V, (b, t)), total)
    return sum_lanes(total)


@inline_in_llvm
def _combine_rows(
    V: Floats, a: int, alpha: float, b: int, beta: float, row_count: int
) -> None:
    """Set V[a] = alpha * V[a] + beta * V[b]."""
    for t in range(0, row_count, LANE_COUNT):
        store(V, (a, t), multiply_add(load(V, (b, t)), beta, load(V, (a, t)) * alpha))


@inline_in_llvm
def _multiply_rows(V: Floats, a: int, b: int, out: int, row_count: int) -> None:
    """Set V[out] = V[a] * V[b]."""
    for t in range(0, row_count, LANE_COUNT):
        store(V, (out, t), load(V, (a, t)) * load(V, (b, t)))


@inline_in_numba
def _standardise_linear_terms(
    V: Floats,
    query_terms: Floats,
    row_count: int,
    rounding_errors: Floats,
    bandwidth: float,
    term_scales: Floats,
) -> float:
    """Divide each linear term by its root mean square; return the dependence tolerance.

    Return NaN if the query differs in a coordinate that is constant in the window.
    """
    tolerance = _DEPENDENCE_TOLERANCE
    for j in range(1, min(len(rounding_errors) + 1, len(query_terms))):
        rms = math.sqrt(_compute_inner_product(V, 0, j, j, row_count) / row_count)
        error = rounding_errors[j - 1]
        if rms <= error:
            rms = math.inf if abs(query_terms[j]) <= 2 * error else math.nan
        _combine_rows(V, j, 1 / rms, 0, 0.0, row_count)
        query_terms[j] *= 1 / rms
        tolerance += error / rms
        term_scales[j] = rms / bandwidth
    if tolerance > _MAX_DEPENDENCE_TOLERANCE:  # unlike min(), this preserves NaN
        tolerance = _MAX_DEPENDENCE_TOLERANCE
    return tolerance


@inline_in_numba
def _store_quadratic_terms(
    V: Floats, query_terms: Floats, row_count: int, p: int, term_scales: Floats
) -> None:
    """Write the product of each pair of the p linear terms after those terms."""
    term = 1 + p
    for a in range(1, p + 1):
        for b in range(a, p + 1):
            _multiply_rows(V, a, b, term, row_count)
            query_terms[term] = query_terms[a] * query_terms[b]
            term_scales[term] = term_scales[a] * term_scales[b]
            term += 1


@inline_in_numba
def _orthogonalise_term(
    V: Floats, query_terms: Floats, j: int, row_count: int, term_scales: Floats
) -> tuple[float, float, float]:
    """Orthogonalise term j against the earlier terms.

    Return its squared norm before and after, and the sum of the magnitudes that were
    combined in ``query_terms[j]``, which scales the rounding error of that entry.
    """
    w = len(V) - KERNEL_ROW_FROM_END
    initial_squared_norm = squared_norm = _compute_inner_product(V, w, j, j, row_count)
    magnitude = abs(query_terms[j])
    for _ in range(2):
        threshold = _MIN_REMAINING_FRACTION * squared_norm
        for k in range(j):
            if term_scales[k]:
                coef = _compute_inner_product(V, w, j, k, row_count) / term_scales[k]
                magnitude += abs(coef * query_terms[k])
                _combine_rows(V, j, 1.0, k, -coef, row_count)
                query_terms[j] -= coef * query_terms[k]
        squared_norm = _compute_inner_product(V, w, j, j, row_count)
        if squared_norm > threshold:
            break
    return initial_squared_norm, squared_norm, magnitude


@inline_in_numba
def compute_smoother_weights(
    V: Floats,
    query_terms: Floats,
    row_count: int,
    rounding_errors: Floats,
    bandwidth: float,
    term_scales: Floats,
) -> int:
    """Write l(x) to V, and return WELL_CONDITIONED, ILL_CONDITIONED or UNDEFINED.

    ``rounding_errors`` bounds the error of each coordinate of the query. A dependent
    term is skipped if its residual vanishes at the query too; otherwise the fit is
    undefined.
    """
    w = len(V) - KERNEL_ROW_FROM_END
    out = len(V) - SMOOTHER_ROW_FROM_END
    p = len(rounding_errors)
    tolerance = _standardise_linear_terms(
        V, query_terms, row_count, rounding_errors, bandwidth, term_scales
    )
    if math.isnan(tolerance):
        return UNDEFINED
    if len(query_terms) > 1 + p:
        _store_quadratic_terms(V, query_terms, row_count, p, term_scales)
    query_terms[0] = 1.0
    term_scales[0] = _compute_inner_product(V, w, 0, 0, row_count)
    _combine_rows(V, out, 0.0, 0, 1 / term_scales[0], row_count)
    status = WELL_CONDITIONED
    for j in range(1, len(query_terms)):
        scale = term_scales[j]
        initial_squared_norm, squared_norm, magnitude = _orthogonalise_term(
            V, query_terms, j, row_count, term_scales
        )
        if squared_norm <= tolerance * tolerance * initial_squared_norm + 1e-300:
            rms = math.sqrt(initial_squared_norm / term_scales[0])
            if abs(query_terms[j]) > 16 * tolerance * (magnitude + rms):
                return UNDEFINED
            term_scales[j] = 0.0
            continue
        if squared_norm * scale * scale < _MIN_WELL_CONDITIONED_SQUARED_NORM:
            status = ILL_CONDITIONED
        term_scales[j] = squared_norm
        _combine_rows(V, out, 1.0, j, query_terms[j] / squared_norm, row_count)
    _multiply_rows(V, out, w, out, row_count)
    return status
