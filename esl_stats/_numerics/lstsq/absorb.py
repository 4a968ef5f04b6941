"""Absorption of fixed effects, without building their indicator columns.

The categorical variable with the most levels is the primary one, and is removed by
subtracting group means. The effects of the secondary variables are then solved from
their own, smaller normal equations.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...errors import InputError
from .. import Floats, Indices, Mask
from ..threads import map_blocks

_MAX_SECONDARY_LEVELS = 5000
# Smaller eigenvalues of the scaled normal equations are zero up to rounding error.
_MIN_EIGENVALUE = 1e-10
# A column is projected a second time if its residual norm / norm is below this.
_MIN_RESIDUAL_RATIO = 1e-4
_MAX_DENSE_TABLE_ELEMENTS = 2**23


class FixedEffectProjector:
    """Weighted least-squares projection onto the indicators of categorical variables.

    ``categories`` holds one array of level codes per variable. The levels of all
    secondary variables are numbered consecutively, as if they were one variable's.
    """

    def __init__(self, categories: Sequence[Indices], weights: Floats | None) -> None:
        self._order = sorted(range(len(categories)), key=lambda k: -categories[k].max())
        level_counts = [categories[k].max() + 1 for k in self._order[1:]]
        *self._offsets, secondary_level_count = np.cumsum([0, *level_counts]).tolist()
        if secondary_level_count > _MAX_SECONDARY_LEVELS:
            raise InputError(
                "Excluding the one with the most levels, the absorbed categories have "
                f"{secondary_level_count:,} levels; the limit is "
                f"{_MAX_SECONDARY_LEVELS:,}. Absorb fewer categories, or merge levels."
            )
        self.primary_codes, self._secondary_codes = self._split_codes(categories)
        self.weights = weights
        self.level_weights = np.bincount(self.primary_codes, weights).astype(float)
        # T @ T.T is a generalised inverse of the secondary normal equations.
        self._T = np.empty((0, 0))
        if self._secondary_codes:
            self._factorise_secondary(secondary_level_count)
        self.rank = len(self.level_weights) + self._T.shape[1]

    def _split_codes(
        self, categories: Sequence[Indices]
    ) -> tuple[Indices, list[Indices]]:
        """Return the primary codes, and the consecutively numbered secondary codes."""
        primary, *secondary = (np.asarray(categories[k], np.intp) for k in self._order)
        return primary, list(map(np.add, secondary, self._offsets))

    def _cross_tabulate(self, a: Indices, b: Indices, shape: tuple[int, int]) -> Any:
        """Return the total weight of each pair of codes, as a dense or sparse table."""
        cell_count = shape[0] * shape[1]
        if cell_count <= _MAX_DENSE_TABLE_ELEMENTS:
            table = np.bincount(a * shape[1] + b, self.weights, minlength=cell_count)
            return table.reshape(shape).astype(float)
        weights = np.ones(len(a)) if self.weights is None else self.weights
        return sparse.csr_array((weights, (a, b)), shape)

    def _factorise_secondary(self, level_count: int) -> None:
        """Factorise the normal equations of the demeaned secondary indicators."""
        cross_table: Any = sum(
            self._cross_tabulate(
                self.primary_codes, b, (len(self.level_weights), level_count)
            )
            for b in self._secondary_codes
        )
        gram: Any = sum(
            self._cross_tabulate(a, b, (level_count, level_count))
            for a in self._secondary_codes
            for b in self._secondary_codes
        )
        # The mean of each secondary indicator within each primary level.
        self._indicator_means = sparse.diags_array(1 / self.level_weights) @ cross_table
        explained_gram = cross_table.T @ self._indicator_means
        demeaned_gram = _to_dense(gram) - _to_dense(explained_gram)
        scale = 1 / np.sqrt(gram.diagonal())
        eigenvalues, eigenvectors = np.linalg.eigh(
            demeaned_gram * np.outer(scale, scale)
        )
        eigenvectors *= scale[:, None]
        is_nonzero = eigenvalues > _MIN_EIGENVALUE
        self._T = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
        self._null_space = eigenvectors[:, ~is_nonzero]

    def fit_effects(self, v: Floats) -> tuple[Floats, Floats]:
        """Return the primary and secondary effects of one least-squares fit to v."""
        weighted = v if self.weights is None else v * self.weights
        primary_sums = np.bincount(self.primary_codes, weighted)
        group_means = primary_sums / self.level_weights
        if not self._secondary_codes:
            return group_means, np.empty(0)
        secondary_sums = sum(
            np.bincount(codes, weighted, minlength=len(self._T))
            for codes in self._secondary_codes
        )
        demeaned_sums = secondary_sums - self._indicator_means.T @ primary_sums
        secondary_effects = self._T @ (self._T.T @ demeaned_sums)
        group_means -= self._indicator_means @ secondary_effects
        return group_means, secondary_effects

    def sum_effects(
        self, effects: tuple[Floats, Floats], new_codes: Sequence[Indices] | None = None
    ) -> Floats:
        """Sum ``effects`` at each training row, or at the rows with ``new_codes``."""
        primary = self.primary_codes
        secondary = self._secondary_codes
        if new_codes is not None:
            primary, secondary = self._split_codes(new_codes)
        total = effects[0][primary]
        for codes in secondary:
            total += effects[1][codes]
        return total

    def is_estimable(self, new_codes: Sequence[Indices]) -> Mask:
        """Return whether the sum of effects is estimable at each row of new codes."""
        primary, secondary = self._split_codes(new_codes)
        if not secondary:
            return np.ones(len(primary), bool)
        null_space = self._null_space
        null_components = sum(null_space[codes] for codes in secondary)
        violations = null_components - (self._indicator_means @ null_space)[primary]
        return (abs(violations) <= 1e-6 * abs(null_space).max(axis=0)).all(axis=1)

    def compute_residuals(self, V: Floats) -> Floats:
        """Return the residuals of each column of V after fitting the effects."""
        residuals = np.empty(V.shape, order="F")

        def process_columns(columns: slice) -> None:
            for v, residual in zip(V.T[columns], residuals.T[columns]):
                np.subtract(v, self.sum_effects(self.fit_effects(v)), out=residual)
                if residual @ residual < _MIN_RESIDUAL_RATIO**2 * (v @ v):
                    residual -= self.sum_effects(self.fit_effects(residual))

        map_blocks(process_columns, V.shape[1], block_size=1 + 2**16 // len(V))
        return residuals

    @cached_property
    def _basis_means(self) -> Floats:
        """The mean of each raw secondary basis column within each primary level."""
        return self._indicator_means @ self._T

    def compute_secondary_basis(self, rows: Indices | slice = slice(None)) -> Floats:
        """Return ``rows`` of a basis for the demeaned secondary indicators.

        The basis is orthonormal in the weighted inner product.
        """
        primary = self.primary_codes[rows]
        if not self._secondary_codes:
            return np.empty((len(primary), 0))
        basis = sum(self._T[codes[rows]] for codes in self._secondary_codes)
        return basis - self._basis_means[primary]

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the projection matrix."""
        secondary_blocks = map_blocks(
            lambda rows: np.sum(self.compute_secondary_basis(rows) ** 2, axis=1),
            length=len(self.primary_codes),
            block_size=1 + 2**18 // (len(self._T) + 1),
        )
        variance_factors = 1 / self.level_weights[self.primary_codes] + np.concatenate(
            secondary_blocks
        )
        return (
            variance_factors
            if self.weights is None
            else variance_factors * self.weights
        )


def _to_dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
