"""Rank-revealing factorisation of a design matrix.

Let A be the weighted design, with centred columns if there is an intercept. The factor
is a matrix T such that A @ T has orthonormal columns, so T @ T.T is the inverse of A'A.
T is the inverse of the triangular R on the independent columns, and has a row of zeros
for each dependent (aliased) column.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack

from .. import EPS, Floats, Indices
from ..jit import ANY_MATRIX, compile_function
from ..threads import map_blocks
from .compensated import TILE_ROWS, multiply_design, update_coefficients

# The assumed relative error of a stored value: a few roundings, or the 15 digits that
# spreadsheets keep.
DATA_RELATIVE_ERROR = 8 * EPS
# The data error plus that of blocked Householder QR, relative to the centred column.
_TOTAL_RELATIVE_ERROR = DATA_RELATIVE_ERROR + 32 * EPS
# Standard errors from X'X have a relative error of at most about EPS times the sum of
# the variance inflation factors. A sum of 4 per term plus this keeps 13 digits.
_MAX_EXCESS_INFLATION = 500.0
# The error of QR is EPS times the condition number. Above this, the factor is refined.
_MAX_UNREFINED_CONDITION = 1e3
_CACHE_BLOCK_ELEMENTS = 2**16
_NO_INDICES = np.empty(0, np.intp)


class Factorisation(NamedTuple):
    """The factorisation of one design.

    ``shift``, ``norms`` and ``error_norms`` have one entry per term, with the intercept
    first, followed by one per response.
    """

    to_orthonormal: Floats  # (terms, rank): T, such that A @ T is orthonormal
    projection: Floats  # (responses, rank): centred responses in the basis A @ T
    shift: Floats  # the value subtracted from each column to centre it
    norms: Floats  # the norm of each centred column
    error_norms: Floats  # a bound on the norm of each column's rounding error
    aliased: Indices  # the terms that are linear combinations of earlier terms
    null_vectors: Floats  # (terms, aliased): a basis for the null space of A
    method: Literal["normal", "qr"]  # normal equations or QR


@compile_function(f"({ANY_MATRIX}, f8[::1], f8[::1])")
def _approximate_means(X: Floats, weights: Floats, out: Floats) -> None:
    """Write the weighted column means of X to ``out``, which must start at zero.

    Centring needs only a value near the mean, so with equal weights the rows are
    subsampled.
    """
    total_weight = 0.0
    for i in range(0, len(X), 1 if weights.size else 1 + len(X) // 4096):
        w = weights[i] if weights.size else 1.0
        total_weight += w
        for j in range(len(out)):
            out[j] += w * X[i, j]
    for j in range(len(out)):
        out[j] /= total_weight


@compile_function(f"({ANY_MATRIX}, f8[::1], i8, f8[:, ::1])")
def _centre_rows(X: Floats, shift: Floats, start: int, out: Floats) -> None:
    """Fill ``out`` with the leading columns of ``(X[start:] - shift).T``."""
    for offset in range(0, out.shape[1], TILE_ROWS):
        row_count = min(TILE_ROWS, out.shape[1] - offset)
        for j in range(len(shift)):
            source = X[start + offset :, j]
            target = out[j, offset:]
            centre = shift[j]
            for i in range(row_count):
                target[i] = source[i] - centre


@compile_function("(f8[:, :], f8[::1], f8[::1])")
def _count_independent_terms(
    T: Floats, norms: Floats, error_norms: Floats
) -> tuple[int, float]:
    """Return the number of leading independent terms and their total inflation.

    Column j of T combines the terms into the residual of term j, scaled to norm 1. The
    term is dependent if rounding errors in those terms could produce that norm. The
    total is the sum of variance inflation factors, or infinity if a term is dependent.
    """
    inflation = 0.0
    for j in range(T.shape[1]):
        error_bound = 0.0
        for i in range(j + 1):
            error_bound += abs(T[i, j]) * error_norms[i]
            scaled_entry = T[i, j] * norms[i]
            inflation += scaled_entry * scaled_entry
        if not error_bound < 1.0:
            return j, np.inf
    return T.shape[1], inflation


def choose_block_size(column_count: int) -> int:
    """Return the rows per block: cache-sized, but enough for BLAS in a wide design."""
    return max(_CACHE_BLOCK_ELEMENTS // column_count, 4 * column_count, 256)


def _choose_task_size(row_count: int, column_count: int) -> int:
    """Return the rows per thread task, as a multiple of the block size.

    There are at most 32 tasks, which limits the memory of their partial results.
    """
    block_size = choose_block_size(column_count)
    return block_size * max(2, -(-row_count // (32 * block_size)))


def _iter_centred_blocks(
    X: Floats, Y: Floats, weights: Floats, shift: Floats, rows: slice, block_size: int
) -> Iterator[Floats]:
    """Yield transposed blocks of ``rows`` of sqrt(weights) * ([1, X, Y] - shift)."""
    y_offset = len(shift) - Y.shape[1]
    x_offset = y_offset - X.shape[1]
    for start in range(rows.start, rows.stop, block_size):
        stop = min(start + block_size, rows.stop)
        block = np.empty((len(shift), stop - start))
        block[:x_offset] = 1.0
        _centre_rows(X, shift[x_offset:y_offset], start, block[x_offset:y_offset])
        _centre_rows(Y, shift[y_offset:], start, block[y_offset:])
        if weights.size:
            block *= np.sqrt(weights[start:stop])
        yield block


def _compute_error_norms(norms: Floats, shift: Floats) -> Floats:
    """Bound each column's rounding error, which grows with its uncentred norm."""
    return abs(shift) * (DATA_RELATIVE_ERROR * norms[0]) + _TOTAL_RELATIVE_ERROR * norms


def factorise(
    X: Floats,
    Y: Floats,
    weights: Floats,
    intercept_count: int,
    absorbed_norms: Floats | None = None,
) -> Factorisation:
    """Factorise by Cholesky if that is as accurate and shows full rank, else by QR.

    ``weights`` is empty for equal weights, and ``intercept_count`` is 0 or 1.
    ``absorbed_norms`` holds the norm of each column before fixed effects were absorbed,
    which determines the rounding error that the column still contains.
    """
    term_count = intercept_count + X.shape[1]
    shift = np.zeros(term_count + Y.shape[1])
    if intercept_count:
        _approximate_means(X, weights, shift[1:term_count])
        _approximate_means(Y, weights, shift[term_count:])
    absorbed_error = (
        0.0 if absorbed_norms is None else _TOTAL_RELATIVE_ERROR * absorbed_norms
    )
    factor = None
    if len(X) >= term_count:
        factor = _factorise_by_cholesky(X, Y, weights, shift, absorbed_error)
    return factor or _factorise_by_qr(X, Y, weights, shift, absorbed_error)


def _factorise_by_cholesky(
    X: Floats, Y: Floats, weights: Floats, shift: Floats, absorbed_error: Floats | float
) -> Factorisation | None:
    """Factorise the normal equations; return None if they are ill-conditioned."""
    term_count = len(shift) - Y.shape[1]
    block_size = choose_block_size(len(shift))

    def compute_gram(rows: slice) -> Floats:
        gram: Any = 0.0
        for block in _iter_centred_blocks(X, Y, weights, shift, rows, block_size):
            gram += np.dot(block, block.T)
        return gram

    partial_grams = map_blocks(
        compute_gram, len(X), _choose_task_size(len(X), len(shift))
    )
    gram = sum(partial_grams[1:], partial_grams[0])
    R, error_code = lapack.dpotrf(gram[:term_count, :term_count])
    if error_code:
        return None
    T = np.ascontiguousarray(lapack.dtrtri(R, overwrite_c=1)[0])
    norms = np.sqrt(gram.diagonal())
    error_norms = _compute_error_norms(norms, shift) + absorbed_error
    _, inflation = _count_independent_terms(T, norms, error_norms)
    if inflation > _MAX_EXCESS_INFLATION + 4 * term_count:
        return None
    return Factorisation(
        to_orthonormal=T,
        projection=np.dot(gram[term_count:, :term_count], T),
        shift=shift,
        norms=norms,
        error_norms=error_norms,
        aliased=_NO_INDICES,
        null_vectors=T[:, :0],
        method="normal",
    )


def _compute_r_factor(A: Floats) -> Floats:
    """Return R of the QR factorisation of A, overwriting A."""
    panel_width = min(8 if A.shape[1] < 200 else 32, *A.shape)
    packed = lapack.dgeqrt(panel_width, A, overwrite_a=1)[0]
    return np.triu(packed[: A.shape[1]])


def _merge_r_factors(factors: list[Floats]) -> Floats:
    """Return R of a matrix, given R of each block of its rows."""
    return factors[0] if len(factors) == 1 else _compute_r_factor(np.vstack(factors))


def _factorise_by_qr(
    X: Floats, Y: Floats, weights: Floats, shift: Floats, absorbed_error: Floats | float
) -> Factorisation:
    """Factorise by tall-skinny QR, and detect the aliased terms."""
    term_count = len(shift) - Y.shape[1]
    block_size = max(choose_block_size(len(shift)), 16 * len(shift))

    def factorise_rows(rows: slice) -> Floats:
        blocks = _iter_centred_blocks(X, Y, weights, shift, rows, block_size)
        return _merge_r_factors([_compute_r_factor(block.T) for block in blocks])

    task_size = 4 * _choose_task_size(len(X), len(shift))
    R = _merge_r_factors(map_blocks(factorise_rows, len(X), task_size))
    norms = np.sqrt(np.einsum("ij,ij->j", R, R))
    error_norms = _compute_error_norms(norms, shift) + absorbed_error
    T, Q, aliased, null_vectors = _select_independent_columns(
        R[:, :term_count], norms, error_norms
    )
    if np.linalg.norm(T * norms[:term_count, None]) > _MAX_UNREFINED_CONDITION:
        T = _refine_factor(X, weights, shift[:term_count], T)
    return Factorisation(
        to_orthonormal=T,
        projection=R[:, term_count:].T @ Q,
        shift=shift,
        norms=norms,
        error_norms=error_norms,
        aliased=aliased,
        null_vectors=null_vectors,
        method="qr",
    )


def _select_independent_columns(
    R: Floats, norms: Floats, error_norms: Floats
) -> tuple[Floats, Floats, Indices, Floats]:
    """Keep each column of R, in order, unless it depends on those already kept.

    Return T, the orthonormal Q = R @ T, the aliased columns and their null vectors.
    """
    row_count, term_count = R.shape
    max_rank = min(R.shape)
    T = np.zeros((term_count, max_rank))
    Q = np.eye(row_count, max_rank)
    # R is already the factor of the columns before the first dependent one. The rest
    # are processed by Gram-Schmidt with reorthogonalisation.
    has_pivot = abs(R.diagonal()) > error_norms[:max_rank]
    rank = int(np.append(has_pivot, False).argmin())
    if rank:
        inverse = np.ascontiguousarray(lapack.dtrtri(R[:rank, :rank])[0])
        rank, _ = _count_independent_terms(inverse, norms, error_norms)
        T[:rank, :rank] = inverse[:rank, :rank]
    aliased = []
    null_vectors = []
    for j in range(rank, term_count):
        basis = Q[:, :rank]
        projection = basis.T @ R[:, j]
        residual = R[:, j] - basis @ projection
        correction = basis.T @ residual
        residual -= basis @ correction
        combination = -T[:, :rank] @ (projection + correction)
        combination[j] = 1.0
        norm = np.linalg.norm(residual)
        if rank == max_rank or norm <= abs(combination) @ error_norms[:term_count]:
            aliased.append(j)
            null_vectors.append(combination)
        else:
            T[:, rank] = combination / norm
            Q[:, rank] = residual / norm
            rank += 1
    return (
        np.ascontiguousarray(T[:, :rank]),
        Q[:, :rank],
        np.array(aliased, np.intp),
        np.reshape(null_vectors, (-1, term_count)).T,
    )


def _refine_factor(X: Floats, weights: Floats, shift: Floats, T: Floats) -> Floats:
    """Reorthonormalise A @ T, which is computed in double-double; return the new T."""
    coef = np.zeros((2, *T.T.shape))
    update_coefficients(coef, np.ascontiguousarray(T.T), shift)

    def compute_gram(rows: slice) -> Floats:
        Q = multiply_design(X[rows], coef)
        return (Q * weights[rows] if weights.size else Q) @ Q.T

    gram = sum(map_blocks(compute_gram, len(X), 4 * choose_block_size(len(T))))
    R, error_code = lapack.dpotrf(gram)
    return T if error_code else T @ lapack.dtrtri(R)[0]


def compute_term_coordinates(factor: Factorisation) -> Floats:
    """Return every centred term in the orthonormal basis, shaped (rank, terms)."""
    independent = np.delete(np.arange(len(factor.to_orthonormal)), factor.aliased)
    R = np.zeros(factor.to_orthonormal.shape[::-1])
    if independent.size:
        R[:, independent] = lapack.dtrtri(factor.to_orthonormal[independent])[0]
    R[:, factor.aliased] = -R @ factor.null_vectors
    return R


def compute_added_subspace(
    factor: Factorisation, R: Floats, base: list[int], extra: list[int]
) -> Floats:
    """Return orthonormal rows that span the ``extra`` terms adjusted for ``base``.

    Both are lists of term indices. R is the result of `compute_term_coordinates`.
    """
    order = base + extra
    Q, reordered_R = np.linalg.qr(R[:, order])
    _, basis, aliased, _ = _select_independent_columns(
        reordered_R, factor.norms[order], factor.error_norms[order]
    )
    base_rank = len(base) - np.count_nonzero(aliased < len(base))
    return (Q @ basis[:, base_rank:]).T
