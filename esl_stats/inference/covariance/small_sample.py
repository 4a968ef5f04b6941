"""Bell-McCaffrey corrections: leverage-adjusted residuals and degrees of freedom.

A unit is a cluster, or a single row if there are no clusters. The residuals of a unit
are multiplied by a negative power of I - H, where H is its block of the hat matrix.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..._numerics import Floats, Indices
from ..._numerics.rows import sum_by_group
from ...errors import InputError
from .regression import Regression

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from ..._numerics.lstsq.absorb import FixedEffectProjector

_MAX_BATCH_ELEMENTS = 2**22
# Above this many degrees of freedom, the off-diagonal terms between units change a t
# quantile by less than 1e-4, so they are not computed.
_MAX_EXACT_DF = 2000.0
# The total for the factorizations of all clusters, which then take several seconds.
_MAX_MULTIPLICATIONS = 2e11
_MAX_HAT_MATRIX_ROWS = 5000


def sum_row_squares(matrix: Floats) -> Floats:
    """Return the squared Euclidean norm of each row of ``matrix``."""
    return np.einsum("ij,ij->i", matrix, matrix)


def compute_leverage_factors(
    leverage: Floats, power: float, tolerance: float
) -> Floats:
    """Return (1 - leverage)^-power, or 0 where leverage is within tolerance of 1."""
    one_minus_leverage = 1 - leverage
    is_positive = one_minus_leverage > tolerance
    if not power:
        return is_positive.astype(float)
    return np.where(is_positive, one_minus_leverage, np.inf) ** -power


def _adjust_block(basis: Floats, V: Floats, power: float, tolerance: float) -> Floats:
    """Return (I - H)^-power V for H = basis basis'. Leading axes index the units."""
    U, singular_values, _ = np.linalg.svd(basis, full_matrices=False)
    increments = compute_leverage_factors(singular_values**2, power, tolerance) - 1
    return V + U @ (increments[..., None] * (U.mT @ V))


def _group_clusters_by_size(groups: Indices) -> list[Indices]:
    """Return row indices of shape (clusters, size), one array for each cluster size."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    return [
        order[starts[sizes == size, None] + np.arange(size)]
        for size in np.unique(sizes)
    ]


def is_nested(levels: Indices, groups: Indices) -> bool:
    """Return whether all rows with the same code in ``levels`` are in one group."""
    group_by_level = np.empty(levels.max() + 1, groups.dtype)
    group_by_level[levels] = groups
    return np.array_equal(group_by_level[levels], groups)


def _build_fixed_effect_basis(
    regression: Regression, absorbed: FixedEffectProjector, rows: Indices, V: Floats
) -> Floats:
    """Return B such that B B' acts on ``V`` as the fixed effect's hat matrix does.

    ``rows`` are the rows of one cluster, and ``V`` has those rows. Levels with the same
    share of their total weight in the cluster have the same eigenvalue, so together
    they need no more columns than ``V`` has.
    """
    levels, codes = np.unique(absorbed.primary_codes[rows], return_inverse=True)
    root_weights = regression.apply_weights(np.ones(len(rows)), rows)
    level_weights = np.bincount(codes, root_weights**2)
    # The nonzero entry of each row in the unit-norm indicators of the levels.
    indicators = (root_weights / np.sqrt(level_weights[codes]))[:, None]
    coordinates = sum_by_group(V * indicators, codes)
    # Rounding merges shares that differ only by floating-point error.
    shares = (level_weights / absorbed.level_weights[levels]).round(13)
    distinct_shares, level_counts = np.unique(shares, return_counts=True)
    column_count = int(np.minimum(level_counts, V.shape[1]).sum())
    if column_count**2 * regression.row_count > _MAX_MULTIPLICATIONS:
        raise InputError(
            "cov='CR2' would take too long, because an absorbed fixed effect has many "
            "levels that span several clusters. Use cov='CR1'."
        )
    basis = np.zeros((len(levels), column_count))
    start = 0
    for share in distinct_shares:
        has_share = shares == share
        block = np.linalg.qr(coordinates[has_share]).Q
        stop = start + block.shape[1]
        basis[has_share, start:stop] = block * np.sqrt(share)
        start = stop
    return basis[codes] * indicators


def adjust_clusters(
    Q: Floats, V: Floats, groups: Indices, power: float, tolerance: float
) -> Floats:
    """Return (I - H)^-power V by cluster, for an orthonormal basis Q of the design."""
    adjusted = np.empty(V.shape)
    for clusters in _group_clusters_by_size(groups):
        batch_size = 1 + _MAX_BATCH_ELEMENTS // (clusters.shape[1] * (Q.shape[1] + 1))
        for start in range(0, len(clusters), batch_size):
            rows = clusters[start : start + batch_size]
            adjusted[rows] = _adjust_block(Q[rows], V[rows], power, tolerance)
    return adjusted


class LeverageAdjustment:
    """The leverage adjustment (I - H)^-power for the units of a regression."""

    def __init__(
        self, regression: Regression, groups: Indices | None, power: float
    ) -> None:
        self._regression = regression
        self._groups = groups
        self._power = power
        self.Q = regression.compute_orthonormal_columns()
        # Q, and the columns of all absorbed fixed effects except the largest.
        self._basis = self.Q
        # The largest absorbed fixed effect, if its levels span several units.
        self._crossed_effect = None
        if absorbed := regression.absorbed:
            other_columns = regression.apply_weights(absorbed.compute_secondary_basis())
            self._basis = np.hstack([self.Q, other_columns])
            if groups is None or not is_nested(absorbed.primary_codes, groups):
                self._crossed_effect = absorbed

    def apply(self, V: Floats) -> Floats:
        """Return (I - H)^-power V for each unit. ``V`` has shape (rows, columns)."""
        regression = self._regression
        if self._groups is None:
            return (
                V
                * compute_leverage_factors(
                    regression.leverage, self._power, tolerance=0.0
                )[:, None]
            )
        tolerance = 1000 * regression.leverage_tolerance
        if not self._crossed_effect:
            return adjust_clusters(self._basis, V, self._groups, self._power, tolerance)
        adjusted = np.empty(V.shape)
        for clusters in _group_clusters_by_size(self._groups):
            for rows in clusters:
                basis = self._basis[rows]
                effect_basis = _build_fixed_effect_basis(
                    regression, self._crossed_effect, rows, np.hstack([basis, V[rows]])
                )
                basis = np.hstack([basis, effect_basis])
                adjusted[rows] = _adjust_block(basis, V[rows], self._power, tolerance)
        return adjusted

    def compute_df(self, weights: Floats, adjusted_weights: Floats) -> Floats:
        """Compute the Satterthwaite degrees of freedom of the estimates weights' y.

        ``weights`` has shape (rows, estimates), and ``adjusted_weights`` is the result
        of `apply` on it. Under homoskedasticity, a variance estimate is a quadratic
        form whose matrix P has an entry for each pair of units. Its degrees of freedom
        are (tr P)^2 / tr(P^2).
        """
        # On the diagonal of P, the two factors (I - H)^-1/2 cancel I - H.
        diagonal = sum_by_group(weights**2, self._groups)
        squared_trace = diagonal.sum(axis=0) ** 2
        squared_norm = np.einsum("ij,ij->j", diagonal, diagonal)
        is_low_df = squared_trace < _MAX_EXACT_DF * squared_norm
        if is_low_df.any():
            off_diagonal = self._sum_off_diagonal_squares(
                adjusted_weights[:, is_low_df]
            )
            squared_norm[is_low_df] += off_diagonal.clip(0)
        return squared_trace / np.where(squared_norm > 0, squared_norm, np.nan)

    def _sum_off_diagonal_squares(self, adjusted_weights: Floats) -> Floats:
        """Return the sum of the squared off-diagonal entries of P for each estimate."""
        n, k = self._basis.shape
        estimate_count = adjusted_weights.shape[1]
        if (
            self._groups is None
            and not self._crossed_effect
            and n <= _MAX_HAT_MATRIX_ROWS
            # One n-by-n hat matrix must cost less than a k-by-k matrix per estimate.
            and n * (k + estimate_count) < estimate_count * k**2
        ):
            hat_squared = (self._basis @ self._basis.T) ** 2
            np.fill_diagonal(hat_squared, 0.0)
            squared_weights = adjusted_weights**2
            return np.einsum("ij,ij->j", hat_squared @ squared_weights, squared_weights)
        return np.array(list(map(self._sum_via_gram_matrix, adjusted_weights.T)))

    def _sum_via_gram_matrix(self, adjusted_weights: Floats) -> float:
        """Return the sum of the squared off-diagonal entries of P for one estimate.

        Off its diagonal, P equals -B B'. A crossed fixed effect adds one sparse column
        to B for each of its levels.
        """
        B = sum_by_group(self._basis * adjusted_weights[:, None], self._groups)
        diagonal = sum_row_squares(B)
        total = _sum_gram_squares(B)
        if effect := self._crossed_effect:
            from scipy.sparse import csr_array

            entries = self._regression.apply_weights(adjusted_weights)
            entries = entries / np.sqrt(effect.level_weights[effect.primary_codes])
            units = np.arange(len(entries)) if self._groups is None else self._groups
            B_effect = csr_array((entries, (units, effect.primary_codes)))
            diagonal += (B_effect * B_effect).sum(axis=1)
            total += 2 * np.sum((B_effect.T @ B) ** 2) + _sum_gram_squares(B_effect)
        return float(total - diagonal @ diagonal)


def _sum_gram_squares(B: Floats | csr_array) -> float:
    """Return the squared Frobenius norm of B'B, using the smaller of B'B and B B'."""
    gram = B.T @ B if B.shape[0] >= B.shape[1] else B @ B.T
    return (gram * gram).sum()
