"""Penalised least squares from a Gram matrix, with penalties estimated by REML."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._numerics import Floats, Indices, Mask
from ..._numerics.threads import map_blocks
from ..fits import Fits, Settings
from .terms import AdditiveDesign

_BLOCK_ROWS = 1024  # so that a block of the design matrix stays in the cache
_TASK_ROWS = 16 * _BLOCK_ROWS  # per thread task
_RIDGE_PER_ROW = 1e-10  # so that collinear inputs still have a fit
_INITIAL_PENALTY = 1e-3
_MIN_PENALTY = 1e-12
_MAX_PENALTY = 1e6  # makes a term linear
_MAX_REML_ITERATIONS = 50
_DF_CONVERGENCE_TOLERANCE = 0.01
# A term with fewer nonlinear degrees of freedom is made linear. REML estimates some
# curvature for a third of truly linear terms, which accumulates over many inputs.
_MIN_NONLINEAR_DF = 0.75


class Gram(NamedTuple):
    """Cross-products of the design matrix B and the centred responses Y."""

    BB: Floats
    BY: Floats
    YY: float
    response_mean: Floats
    row_count: int


def _iter_design_blocks(
    design: AdditiveDesign, X: Floats, block_rows: int = _BLOCK_ROWS
) -> Iterator[tuple[slice, Floats]]:
    """Yield consecutive slices of the rows of X, each with its design matrix."""
    for start in range(0, max(len(X), 1), block_rows):
        rows = slice(start, start + block_rows)
        yield rows, design.build_matrix(X[rows])


def _map_design_blocks(
    design: AdditiveDesign, X: Floats, function: Callable[[Floats], Floats]
) -> list[Floats]:
    """Apply ``function`` to each row block of the design matrix, in parallel."""
    task_results = map_blocks(
        lambda rows: [function(B) for _, B in _iter_design_blocks(design, X[rows])],
        len(X),
        _TASK_ROWS,
    )
    return [result for results in task_results for result in results]


def compute_gram(design: AdditiveDesign, X: Floats, Y: Floats) -> Gram:
    response_mean = Y.mean(axis=0)
    centred = Y - response_mean
    column_count = design.column_count

    def sum_cross_products(rows: slice) -> Floats:
        total = np.zeros((column_count, column_count + Y.shape[1]))
        for block, B in _iter_design_blocks(design, X[rows]):
            total[:, :column_count] += B.T @ B
            total[:, column_count:] += B.T @ centred[rows][block]
        return total

    task_rows = max(_TASK_ROWS, len(X) // 16 + 1)
    total = np.sum(map_blocks(sum_cross_products, len(X), task_rows), axis=0)
    return Gram(
        BB=total[:, :column_count],
        BY=total[:, column_count:],
        YY=np.sum(centred**2),
        response_mean=response_mean,
        row_count=len(X),
    )


def _compute_penalty_diagonal(
    design: AdditiveDesign, penalties: Floats, row_count: int
) -> Floats:
    """Return the values to add to the diagonal of B'B."""
    if not len(penalties):  # the intercept is the only column
        return np.zeros(1)
    diagonal = row_count * (
        design.penalty_weights * penalties[design.term_indices] + _RIDGE_PER_ROW
    )
    diagonal[0] = 0.0
    return diagonal


def _invert_cholesky(matrix: Floats) -> Floats:
    """Return the upper triangular T for which T T' is the inverse of ``matrix``."""
    factor, error_code = lapack.dpotrf(matrix)
    if error_code:  # the rounding error exceeds the ridge, so increase the ridge
        return _invert_cholesky(matrix + np.diag(1e-9 * matrix.diagonal() + 1e-12))
    return lapack.dtrtri(factor, overwrite_c=1)[0]


def _factorise_penalised(BB: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
    """Return T with T T' = inverse(BB + diag(diagonal)), and each column's df."""
    T = _invert_cholesky(BB + np.diag(diagonal))
    return T, 1 - diagonal * np.einsum("ij,ij->i", T, T)


class PenalisedFit:
    """The fit of an additive design with fixed penalties."""

    def __init__(self, design: AdditiveDesign, gram: Gram) -> None:
        self.design = design
        self.gram = gram
        self.T, column_df = _factorise_penalised(
            gram.BB, _compute_penalty_diagonal(design, design.penalties, gram.row_count)
        )
        self.coef = self.T @ (self.T.T @ gram.BY)
        self.term_df = np.bincount(design.term_indices[1:], column_df[1:]).astype(float)

    def predict(self, X: Floats) -> Floats:
        """Return the fits, shaped (rows, responses)."""
        blocks = _map_design_blocks(self.design, X, lambda B: B @ self.coef)
        return np.vstack(blocks) + self.gram.response_mean

    def compute_quadratic_form(self, X: Floats, M: Floats) -> Floats:
        """Return b'Mb for each row b of the design matrix at inputs X."""
        return np.concatenate(
            _map_design_blocks(
                self.design, X, lambda B: np.einsum("ij,ij->i", B @ M, B)
            )
        )


def estimate_penalties(design: AdditiveDesign, gram: Gram) -> AdditiveDesign:
    """Return ``design`` with REML penalties, starting from any that it already has."""
    term_count = len(design.term_slices)
    penalties = np.full(term_count, _INITIAL_PENALTY)
    penalties[: len(design.penalties)] = design.penalties.clip(max=1.0)
    if term_count:
        nonlinear_df = _iterate_reml(design, gram, penalties, np.ones(term_count, bool))
        is_active = nonlinear_df >= _MIN_NONLINEAR_DF
        if term_count > 2 and not is_active.all():
            penalties[~is_active] = _MAX_PENALTY
            _iterate_reml(design, gram, penalties, is_active)
    return replace(design, penalties=penalties)


def _iterate_reml(
    design: AdditiveDesign, gram: Gram, penalties: Floats, is_active: Mask
) -> Floats:
    """Update the active ``penalties`` in place by the Fellner-Schall iteration.

    Return the degrees of freedom of the penalised columns of each term.
    """
    row_count = gram.row_count
    response_count = gram.BY.shape[1]
    term_count = len(penalties)
    nonlinear_df = np.full(term_count, np.inf)
    for _ in range(_MAX_REML_ITERATIONS):
        # Omitting the penalised columns of linear terms saves most of the work.
        is_nonlinear = is_active & (penalties < 1e3)
        columns = (design.penalty_weights == 0) | is_nonlinear[design.term_indices]
        terms = design.term_indices[columns]
        weights = design.penalty_weights[columns]
        diagonal = _compute_penalty_diagonal(design, penalties, row_count)[columns]
        T, column_df = _factorise_penalised(gram.BB[np.ix_(columns, columns)], diagonal)

        previous_df = nonlinear_df
        nonlinear_df = np.bincount(terms, column_df * (weights > 0), term_count)
        if np.abs(nonlinear_df - previous_df).max() < _DF_CONVERGENCE_TOLERANCE:
            break

        projections = T.T @ gram.BY[columns]
        squared_coef = np.sum((T @ projections) ** 2, axis=1)
        rss = gram.YY - np.sum(projections**2) - diagonal @ squared_coef
        residual_df = max(row_count - float(column_df.sum()), 1.0)
        # Cancellation can make the RSS of an exact fit zero or negative.
        variance = max(float(rss), 1e-14 * gram.YY) / residual_df / response_count
        roughness = (
            np.bincount(terms, weights * squared_coef, term_count) / response_count
        )
        updated = (variance * nonlinear_df.clip(1e-9) + 1e-300) / (
            row_count * roughness + 1e-300
        )
        tends_to_linear = (nonlinear_df < 0.1) & (updated > penalties)
        updated[tends_to_linear | (roughness == 0)] = _MAX_PENALTY
        penalties[is_active] = updated.clip(_MIN_PENALTY, _MAX_PENALTY)[is_active]
    return nonlinear_df


class AdditiveFits(Fits):
    """`Fits` for penalised least squares. A setting is an `AdditiveDesign`.

    Rows where ``is_used`` is false have zero weight.
    """

    def __init__(self, X: Floats, Y: Floats, is_used: Mask) -> None:
        self.X = X
        self.Y = Y
        self._is_used = is_used
        self._used_rows = slice(None) if is_used.all() else is_used  # avoids copies
        self._cache: list[PenalisedFit] = []

    def get_fit(self, design: AdditiveDesign, gram: Gram | None = None) -> PenalisedFit:
        """Return the fit for ``design``, reusing a cached fit or Gram matrix."""
        for fit in self._cache:
            if fit.design is design:
                return fit
            if (
                fit.design.main_effects is design.main_effects
                and fit.design.pairs == design.pairs
            ):
                gram = fit.gram
        rows = self._used_rows
        fit = PenalisedFit(
            design, gram or compute_gram(design, self.X[rows], self.Y[rows])
        )
        self._cache.append(fit)
        return fit

    def predict(self, Q: Floats, settings: Settings) -> Floats:
        return np.array([self.get_fit(design).predict(Q).T for design in settings])

    def _compute_leverage_at(self, settings: Settings, rows: Indices | slice) -> Floats:
        leverage = [
            fit.compute_quadratic_form(self.X[rows], fit.T @ fit.T.T)
            for fit in map(self.get_fit, settings)
        ]
        return np.array(leverage) * self._is_used[rows]

    def compute_leverage(self, settings: Settings) -> Floats:
        return self._compute_leverage_at(settings, slice(None))

    def predict_held_out(
        self, settings: Settings, rows: Indices | None = None
    ) -> Floats:
        index = slice(None) if rows is None else rows
        h = self._compute_leverage_at(settings, index)[:, None]
        Y = self.Y[index].T
        residuals = Y - self.predict(self.X[index], settings)
        return Y - residuals / np.where(h < 1 - 1e-7, 1 - h, np.nan)

    def compute_variances(
        self, Q: Floats, setting: AdditiveDesign, noise: Floats | None = None
    ) -> Floats:
        fit = self.get_fit(setting)
        # The coefficients have the sandwich covariance bread @ meat @ bread.
        bread = fit.T @ fit.T.T
        meat = fit.gram.BB
        if noise is not None:
            meat = np.zeros(meat.shape)
            noise_sd = np.sqrt(noise[self._used_rows])
            for rows, B in _iter_design_blocks(
                setting, self.X[self._used_rows], _TASK_ROWS
            ):
                B *= noise_sd[rows, None]
                meat += B.T @ B
        return fit.compute_quadratic_form(Q, bread @ meat @ bread).clip(0)

    def compute_weights(self, Q: Floats, setting: AdditiveDesign) -> Floats:
        T = self.get_fit(setting).T
        query_loadings = setting.build_matrix(Q) @ T @ T.T
        weights = np.zeros((len(Q), len(self.X)))
        weights[:, self._used_rows] = np.hstack(
            _map_design_blocks(
                setting, self.X[self._used_rows], lambda B: query_loadings @ B.T
            )
        )
        return weights
