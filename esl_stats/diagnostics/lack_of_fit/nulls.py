"""Null models for the lack-of-fit test: their residuals and bootstrap multipliers."""

import math
from collections.abc import Callable

import numpy as np

from ..._numerics import Floats, Indices
from ..._numerics.logistic import fit_logistic
from ..._numerics.rows import sum_by_group
from ...inference.covariance.small_sample import (
    adjust_clusters,
    compute_leverage_factors,
    sum_row_squares,
)
from ...models.intervals.noise import MAX_NOISE_MODEL_ROWS, NoiseModel

_RANK_TOLERANCE = 1e-9  # for the singular values of unit-norm columns
_LEVERAGE_TOLERANCE = 1e-8  # a row with leverage this close to 1 has no residual
_LEVERAGE_POWER = 0.5  # as in HC2 and CR2
# Keeps the coefficients finite for separable classes. It applies to orthogonal columns
# of norm sqrt(n).
_RIDGE_PENALTY = 1e-3
_MIN_PROBABILITY = 1e-6  # keeps the Bernoulli variance positive


def _compute_orthonormal_basis(X: Floats) -> Floats:
    """Compute an orthonormal basis of the column space of ``X``."""
    norms = np.linalg.norm(X, axis=0)
    normalized = X[:, norms > 0] / norms[norms > 0]
    U, singular_values, _ = np.linalg.svd(normalized, full_matrices=False)
    return U[:, singular_values > _RANK_TOLERANCE]


class LinearNullModel:
    """A least-squares null model, resampled by the wild bootstrap.

    The bootstrap flips the sign of the residuals of each unit: a cluster in ``groups``,
    or a row if ``groups`` is None. ``whiten`` transforms a matrix so that its rows are
    independent and have equal variance, for example by weighting them.
    """

    def __init__(
        self,
        design: Floats,
        y: Floats,
        groups: Indices | None,
        whiten: Callable[[Floats], Floats],
    ) -> None:
        self.groups = groups
        self.whiten = whiten
        self._Q = _compute_orthonormal_basis(whiten(design))
        self.df_resid = len(y) - self._Q.shape[1]
        residuals = self.residualize(y[:, None])
        self.residuals = residuals[:, 0]
        if groups is None:
            leverage = sum_row_squares(self._Q)
            factors = compute_leverage_factors(
                leverage, _LEVERAGE_POWER, _LEVERAGE_TOLERANCE
            )
            self._adjusted_residuals: Floats = self.residuals * factors
        else:
            self._adjusted_residuals = adjust_clusters(
                self._Q, residuals, groups, _LEVERAGE_POWER, _LEVERAGE_TOLERANCE
            )[:, 0]

    def smooth_variances(self, features: Floats) -> None:
        """Average each squared residual with the variance predicted from ``features``.

        A squared residual alone grows with any lack of fit at its row, and so masks it.
        With 100 rows and mild nonlinearity, averaging raises the power from about 68%
        to 78%.
        """
        if self.groups is None and len(features) <= MAX_NOISE_MODEL_ROWS:
            squared_residuals = self._adjusted_residuals**2
            variances = NoiseModel(features, squared_residuals)(features)
            self._adjusted_residuals = np.sqrt((squared_residuals + variances) / 2)

    def residualize(self, columns: Floats) -> Floats:
        """Whiten ``columns``, and subtract their projection on the design."""
        columns = self.whiten(columns)
        return columns - self._Q @ (self._Q.T @ columns)

    def compute_score_contributions(self, directions: Floats) -> Floats:
        """Compute each unit's contribution to the score of each direction.

        ``directions`` has shape (rows, directions), and the result (units, directions).
        """
        return sum_by_group(directions * self._adjusted_residuals[:, None], self.groups)

    def draw_multipliers(
        self, rng: np.random.Generator, unit_count: int, draw_count: int
    ) -> Floats:
        """Draw Rademacher multipliers of shape (draw_count, unit_count)."""
        packed = rng.integers(
            256, size=(draw_count, math.ceil(unit_count / 8)), dtype=np.uint8
        )
        bits = np.unpackbits(packed, axis=1, count=unit_count)
        return np.subtract(2 * bits, 1, dtype=np.float32)


class LogisticNullModel(LinearNullModel):
    """A logistic null model for a 0/1 response ``y``.

    Without ``groups``, the bootstrap is parametric: it redraws the class of each row.
    """

    def __init__(self, design: Floats, y: Floats, groups: Indices | None) -> None:
        basis = _compute_orthonormal_basis(design) * np.sqrt(len(y))
        penalties = np.full(basis.shape[1], _RIDGE_PENALTY)
        probability = fit_logistic(basis, y, penalties).probability
        self._probability = probability.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        self._std = np.sqrt(self._probability * (1 - self._probability))
        working_residuals = (y - probability) / self._std**2
        super().__init__(
            basis, working_residuals, groups, lambda V: V * self._std[:, None]
        )

    def smooth_variances(self, features: Floats) -> None:
        """Do nothing, because the fitted probabilities determine the variances."""

    def compute_score_contributions(self, directions: Floats) -> Floats:
        """Return ``directions`` if unclustered: the multipliers are then residuals."""
        return (
            directions
            if self.groups is None
            else super().compute_score_contributions(directions)
        )

    def draw_multipliers(
        self, rng: np.random.Generator, unit_count: int, draw_count: int
    ) -> Floats:
        """Draw Pearson residuals, or Rademacher multipliers if there are clusters."""
        if self.groups is not None:
            return super().draw_multipliers(rng, unit_count, draw_count)
        # Draw the indicator of each row's less likely class, so that swapping the class
        # labels does not change the result.
        p = self._probability
        minority_probability = np.minimum(p, 1 - p).astype(np.float32)
        is_minority = (
            rng.random((draw_count, unit_count), np.float32) < minority_probability
        )
        scale = np.where(p < 0.5, 1, -1) / self._std
        return (is_minority - minority_probability) * scale.astype(np.float32)
