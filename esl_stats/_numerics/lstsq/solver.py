"""Least squares by one factorisation followed by iterative refinement."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .. import EPS, Floats, Mask
from ..jit import compile_function
from ..threads import map_blocks
from .compensated import (
    EQUAL_WEIGHTS,
    compute_residuals,
    multiply_design,
    update_coefficients,
)
from .factor import DATA_RELATIVE_ERROR, Factorisation, choose_block_size, factorise

MAX_TERMS = 10_000
MAX_MATRIX_ELEMENTS = 2**30
_MAX_ITERATIONS = 10
# Refinement stops when a step moves the fit by at most this times the residual norm.
_CONVERGENCE_TOLERANCE = 2e-14


def check_design_size(row_count: int, term_count: int, remedy: str) -> None:
    """Raise InputError, ending in ``remedy``, if a design is too large to factorise."""
    if term_count > MAX_TERMS or row_count * term_count > MAX_MATRIX_ELEMENTS:
        raise InputError(
            f"The design would have {term_count:,} columns and {row_count:,} rows "
            f"({row_count * term_count * 8 / 2**30:,.1f} GiB); the limits are "
            f"{MAX_TERMS:,} columns and "
            f"{MAX_MATRIX_ELEMENTS * 8 // 2**30} GiB. {remedy}"
        )


class LeastSquaresSolution(NamedTuple):
    """A solved least-squares problem.

    The terms are the intercept, if any, followed by the columns of X. In the methods, X
    holds rows of raw inputs and Z holds rows of the centred design.
    """

    factor: Factorisation
    intercept_count: int  # 1 with an intercept, else 0
    coef: Floats  # (2, responses, terms): high and low parts; zero for aliased terms
    resid: Floats  # (responses, rows), unweighted
    rss: Floats  # (responses,), weighted; exactly zero for a perfect fit

    @property
    def rank(self) -> int:
        return self.factor.to_orthonormal.shape[1]

    @property
    def shift(self) -> Floats:
        """The value subtracted from each term to centre it."""
        return self.factor.shift[: len(self.factor.to_orthonormal)]

    def _centre_rows(self, X: Floats) -> Floats:
        """Return the rows of the centred design for the inputs X."""
        if not self.intercept_count:
            return X
        shape = (len(X), X.shape[1] + 1)
        Z = np.empty(shape, order="F" if X.flags.f_contiguous else "C")
        Z[:, 0] = 1.0
        np.subtract(X, self.shift[1:], out=Z[:, 1:])
        return Z

    def centre_contrasts(self, C: Floats) -> Floats:
        """Convert contrasts of the raw coefficients to rows of the centred design."""
        return C - C[:, :1] * self.shift

    def compute_loadings(self) -> Floats:
        """Return U, shaped (terms, rank), with U @ U.T = (X'WX)^-1 for raw terms."""
        U = self.factor.to_orthonormal.copy()
        U[0] -= np.dot(self.shift, U)
        return U

    def compute_null_components(self, Z: Floats) -> Floats:
        """Return Z times the null vectors of the design, shaped (rows, aliased).

        Entries within rounding error of zero are set to zero. A row of zeros means that
        the row of Z is in the row space of the design, so its value is estimable.
        """
        factor = self.factor
        magnitudes = abs(factor.null_vectors)
        components = Z @ factor.null_vectors
        row_norms = np.linalg.norm(Z @ factor.to_orthonormal, axis=1, keepdims=True)
        design_error = row_norms * (factor.error_norms[: len(magnitudes)] @ magnitudes)
        uncentred_bound = abs(Z) + abs(Z[:, :1] * self.shift)
        row_error = DATA_RELATIVE_ERROR * uncentred_bound @ magnitudes
        return np.where(abs(components) <= design_error + row_error, 0.0, components)

    def is_estimable(self, Z: Floats) -> Mask:
        """Return whether the training data determine the value at each row of Z."""
        if not self.factor.aliased.size:
            return np.ones(len(Z), bool)
        return ~self.compute_null_components(Z).any(axis=1)

    def to_orthonormal_basis(self, X: Floats) -> Floats:
        """Return X in the basis in which the weighted design is orthonormal."""
        return self._centre_rows(X) @ self.factor.to_orthonormal

    def map_row_blocks[R](
        self, function: Callable[[Floats, slice], R], X: Floats
    ) -> list[R]:
        """Call ``function(Z, rows)`` on each block of X, to avoid copying all of X."""
        return map_blocks(
            lambda rows: function(self._centre_rows(X[rows]), rows),
            length=len(X),
            block_size=4 * choose_block_size(len(self.factor.to_orthonormal)),
        )

    def predict(self, X: Floats, *, mask_non_estimable: bool = True) -> Floats:
        """Return the fitted values at X, shaped (responses, rows).

        With ``mask_non_estimable``, values that are not estimable are NaN.
        """
        predictions = multiply_design(X, self.coef)
        if mask_non_estimable and self.factor.aliased.size:
            estimable_blocks = self.map_row_blocks(lambda Z, _: self.is_estimable(Z), X)
            predictions[:, ~np.concatenate(estimable_blocks)] = np.nan
        return predictions

    def compute_variance_factors(self, X: Floats) -> Floats:
        """Return x'(X'WX)^-1 x for each row of X, which is leverage / weight."""

        def compute_squared_norms(Z: Floats, _: slice) -> Floats:
            Q = Z @ self.factor.to_orthonormal
            return np.einsum("ij,ij->i", Q, Q)

        return np.concatenate(self.map_row_blocks(compute_squared_norms, X))

    def compute_leverage_tolerance(self) -> float:
        """Bound a leverage's rounding error, which grows with the condition number."""
        T = self.factor.to_orthonormal
        condition = float(np.linalg.norm(T * self.factor.norms[: len(T), None]))
        return 16 * EPS * (condition + 64)


@compile_function()
def _check_convergence(
    step: Floats, rss: Floats, coef: Floats, error_norms: Floats
) -> bool:
    """Return whether ``step``, shaped (responses, rank), is negligible.

    Also set ``rss`` to zero for each response that is fitted up to rounding error.
    """
    term_count = coef.shape[2]
    has_converged = True
    for m in range(len(rss)):
        error_bound = error_norms[term_count + m]
        for j in range(term_count):
            error_bound += abs(coef[0, m, j]) * error_norms[j]
        squared_step = 0.0
        for j in range(step.shape[1]):
            squared_step += step[m, j] * step[m, j]
        residual_norm = math.sqrt(rss[m])
        tolerance = _CONVERGENCE_TOLERANCE * max(residual_norm, error_bound)
        has_converged &= math.sqrt(squared_step) <= tolerance
        if residual_norm <= error_bound:
            rss[m] = 0.0
    return has_converged


def solve_least_squares(
    X: Floats,
    Y: Floats,
    weights: Floats | None = None,
    *,
    intercept: bool = True,
    absorbed_norms: Floats | None = None,
) -> LeastSquaresSolution:
    """Regress each column of Y on X. ``weights`` must be positive.

    Each refinement step computes the residuals and their products with X in
    double-double arithmetic, so the result converges to the exact solution for the
    float64 values of X and Y, whether `factorise` uses Cholesky or QR. See `factorise`
    for ``absorbed_norms``.
    """
    weights = EQUAL_WEIGHTS if weights is None else np.array(weights)
    intercept_count = int(intercept)
    factor = factorise(X, Y, weights, intercept_count, absorbed_norms)
    T = factor.to_orthonormal
    term_count = len(T)
    shift = factor.shift[:term_count]
    coef = np.zeros((2, Y.shape[1], term_count))
    coef[0, :, 0] = factor.shift[term_count:]
    update_coefficients(coef, np.dot(factor.projection, T.T), shift)

    resid = np.empty((Y.shape[1], len(X)))
    for _ in range(_MAX_ITERATIONS):
        gradient, rss = compute_residuals(X, Y, weights, coef, shift, out=resid)
        step = np.dot(gradient, T)
        update_coefficients(coef, np.dot(step, T.T), shift)
        if _check_convergence(step, rss, coef, factor.error_norms):
            break
    if 0.0 in rss.tolist():
        # In a perfect fit, zero the residuals, and each coefficient whose effect on the
        # fit is below the rounding error of the response.
        is_perfect = rss == 0
        resid[is_perfect] = 0.0
        threshold = DATA_RELATIVE_ERROR * factor.error_norms[term_count:, None]
        is_negligible = abs(coef[0]) * factor.error_norms[:term_count] <= threshold
        coef[:, is_negligible & is_perfect[:, None]] = 0.0
    return LeastSquaresSolution(factor, intercept_count, coef, resid, rss)
