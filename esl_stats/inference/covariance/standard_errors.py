"""Standard errors and degrees of freedom of the linear estimates of a regression.

An estimate u'Q'y is represented by its direction u, where Q is the orthonormal basis of
the design. Throughout, ``U`` has shape (estimates, rank), with one direction per row.
"""

import math
from functools import cached_property

import numpy as np

from ..._numerics import EPS, Floats, Indices
from .registry import Covariance, Dependence
from .regression import Regression
from .small_sample import LeverageAdjustment, compute_leverage_factors, sum_row_squares

_MAX_BATCH_ELEMENTS = 2**25
# If estimates times rows exceeds this, all estimates get the minimum degrees of freedom
# of _DF_PROBE_COUNT evenly spaced estimates.
_MAX_EXACT_DF_ELEMENTS = 2**27
_DF_PROBE_COUNT = 64
_MIN_DIVISOR = 1e-300  # avoids division by zero for a zero direction
_MIN_DIRECTION_NORM = 1e-6  # a row of Q with a smaller norm is zero up to rounding


def compute_row_norms(U: Floats) -> Floats:
    """Return the Euclidean norm of each row of ``U``.

    Summing squares is faster than hypot, which is used only for few rows, or if the
    squares overflow or underflow.
    """
    if len(U) > 64:
        squared_norms = sum_row_squares(U)
        if 1e-280 < squared_norms.min() <= squared_norms.max() < np.inf:
            return np.sqrt(squared_norms)
    return np.hypot.reduce(U, axis=1, initial=0.0)


class ClassicalStandardErrors:
    """Standard errors for independent, homoskedastic observations."""

    has_small_sample_df = False

    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        self.default_df = regression.row_count - regression.rank
        rss = float(regression.solution.rss[0])
        self.scale = rss / self.default_df if self.default_df else math.nan

    def compute_se(self, U: Floats) -> Floats:
        """Compute the standard error of each estimate."""
        return compute_row_norms(U) * math.sqrt(self.scale)

    def compute_covariance(self, U: Floats) -> Floats:
        """Compute the covariance matrix of the estimates."""
        return self.scale * U @ U.T

    def compute_df(self, U: Floats) -> Floats:
        """Compute the degrees of freedom of each estimate's t statistic."""
        return np.full(len(U), float(self.default_df))

    def compute_joint_df(self, U: Floats) -> tuple[float, float]:
        """Compute the denominator df of a joint F test, and the multiplier of F.

        The rows of ``U`` must be orthonormal.
        """
        return self.default_df, 1.0


class SandwichStandardErrors(ClassicalStandardErrors):
    """Robust standard errors from a sandwich `Covariance` estimator.

    The rows of ``singleton_directions`` are the directions that a single row or cluster
    determines. The residuals carry no information about the variance along them.
    """

    def __init__(
        self, regression: Regression, estimator: Covariance, dependence: Dependence
    ) -> None:
        super().__init__(regression)
        self.estimator = estimator
        self.dependence = dependence
        self.has_small_sample_df = estimator.small_sample_df
        self._groups = None
        self._tolerance = regression.leverage_tolerance
        if dependence.groups:
            self._groups = dependence.groups[0]
            self._tolerance *= 1000
            # The largest code is the number of clusters minus 1.
            self.default_df = int(min(map(np.max, dependence.groups)))
        self.meat, self.singleton_directions = (
            self._compute_meat_in_blocks()
            if estimator.additive
            else self._compute_meat()
        )

    @cached_property
    def adjustment(self) -> LeverageAdjustment:
        """The leverage adjustment of the rows or clusters."""
        return LeverageAdjustment(
            self.regression, self._groups, self.estimator.leverage_power
        )

    @cached_property
    def adjusted_residuals(self) -> Floats:
        """The residuals after the leverage adjustment."""
        residuals = self.regression.residuals
        power = self.estimator.leverage_power
        if not power:
            return residuals
        if self._groups is None:
            return residuals * compute_leverage_factors(
                self.regression.leverage, power, tolerance=0.0
            )
        return self._adjusted_columns[:, -1]

    @cached_property
    def _adjusted_columns(self) -> Floats:
        """The columns of Q and then the residuals, adjusted in one pass."""
        columns = np.column_stack([self.adjustment.Q, self.regression.residuals])
        return self.adjustment.apply(columns)

    def _compute_meat_in_blocks(self) -> tuple[Floats, Floats]:
        """Compute the meat and the singleton directions, by blocks of rows."""
        residuals = self.regression.residuals
        absorbed = self.regression.absorbed
        absorbed_leverage = absorbed.leverage if absorbed else None

        def process_block(Q: Floats, rows: slice) -> tuple[Floats, Floats]:
            leverage = sum_row_squares(Q)
            if absorbed_leverage is not None:
                leverage += absorbed_leverage[rows]
            multipliers = compute_leverage_factors(
                leverage, self.estimator.leverage_power, self._tolerance
            )
            singletons = _normalize_nonzero_rows(Q[multipliers == 0])
            Q *= (residuals[rows] * multipliers)[:, None]
            return self.estimator.meat(Q, self.dependence), singletons

        meats, singletons = zip(*self.regression.map_blocks(process_block))
        return np.sum(meats, axis=0), np.concatenate(singletons)

    def _compute_meat(self) -> tuple[Floats, Floats]:
        """Compute the meat and the singleton directions, from all rows at once."""
        regression = self.regression
        Q = regression.compute_orthonormal_columns()
        singletons = [Q[:0]]
        for groups in self.dependence.groups:
            singletons += _find_single_cluster_directions(
                Q, groups, regression.leverage_tolerance
            )
        if self._groups is None and self.estimator.uses is None:
            singletons.append(_normalize_nonzero_rows(Q[regression.leverage == 1]))
        Q *= self.adjusted_residuals[:, None]
        return self.estimator.meat(Q, self.dependence), np.concatenate(singletons)

    def compute_se(self, U: Floats) -> Floats:
        """Compute the standard error of each estimate.

        It is NaN if the estimate has a component along a singleton direction, or if
        its variance is within rounding error of zero.
        """
        if math.isnan(self.scale):
            return super().compute_se(U)
        norms = compute_row_norms(U).clip(_MIN_DIVISOR)
        U = U / norms[:, None]
        variance = np.einsum("ij,ij->i", U @ self.meat, U)
        axis_se = np.sqrt(abs(self.meat.diagonal()))
        # Bound the rounding errors of the quadratic form and of the directions.
        magnitudes = abs(U)
        direction_error = self._tolerance * magnitudes.sum(axis=1)
        rounding_error = 64 * EPS * (magnitudes @ axis_se) ** 2
        rounding_error += (direction_error * axis_se.max(initial=0)) ** 2
        is_valid = (variance > rounding_error) | (rounding_error == 0)
        is_valid &= (abs(U @ self.singleton_directions.T) <= self._tolerance).all(
            axis=1
        )
        return norms * np.sqrt(np.where(is_valid, variance, np.nan))

    def compute_covariance(self, U: Floats) -> Floats:
        """Compute the covariance matrix of the estimates."""
        return U @ self.meat @ U.T

    def compute_df(self, U: Floats) -> Floats:
        """Compute each estimate's df, by Bell-McCaffrey if ``small_sample_df``."""
        estimate_count, rank = U.shape
        if not (self.has_small_sample_df and self.default_df and estimate_count):
            return super().compute_df(U)
        row_count = self.regression.row_count
        if (
            estimate_count > rank + _DF_PROBE_COUNT
            and estimate_count * row_count > _MAX_EXACT_DF_ELEMENTS
        ):
            probes = np.linspace(0, estimate_count - 1, _DF_PROBE_COUNT, dtype=int)
            return np.full(estimate_count, np.fmin.reduce(self.compute_df(U[probes])))
        U = U / compute_row_norms(U).clip(_MIN_DIVISOR)[:, None]
        batch_size = 1 + _MAX_BATCH_ELEMENTS // row_count
        batch_dfs = []
        for start in range(0, estimate_count, batch_size):
            directions = U[start : start + batch_size].T
            weights = self.adjustment.Q @ directions
            if self._groups is None:
                adjusted_weights = self.adjustment.apply(weights)
            else:
                adjusted_weights = self._adjusted_columns[:, :-1] @ directions
            batch_dfs.append(self.adjustment.compute_df(weights, adjusted_weights))
        return np.concatenate(batch_dfs)

    def compute_joint_df(self, U: Floats) -> tuple[float, float]:
        """Compute the denominator df of a joint F test, and the multiplier of F.

        With Bell-McCaffrey degrees of freedom, the test is Hotelling's T-squared. Its
        df is the harmonic mean of the df of the principal axes of the covariance.
        """
        if not self.has_small_sample_df:
            return super().compute_joint_df(U)
        _, axes = np.linalg.eigh(self.compute_covariance(U))
        df = float(1 / np.mean(1 / self.compute_df(axes.T @ U)))
        denominator_df = df - len(U) + 1
        if denominator_df > 0:
            return denominator_df, denominator_df / df
        return math.nan, math.nan


def _normalize_nonzero_rows(rows: Floats) -> Floats:
    """Scale ``rows`` to unit norm, and drop those that are zero up to rounding."""
    norms = compute_row_norms(rows)
    is_nonzero = norms > _MIN_DIRECTION_NORM
    return rows[is_nonzero] / norms[is_nonzero, None]


def _find_single_cluster_directions(
    Q: Floats, groups: Indices, tolerance: float
) -> list[Floats]:
    """Return the directions that one cluster determines, in one array per cluster.

    Along such a direction, the scores of the cluster sum to zero.
    """
    directions = []
    cluster_leverage = np.bincount(groups, sum_row_squares(Q))
    # The leverages sum to the rank, which therefore bounds the number of iterations.
    for cluster in np.flatnonzero(cluster_leverage > 1 - tolerance):
        _, singular_values, Vt = np.linalg.svd(
            Q[groups == cluster], full_matrices=False
        )
        directions.append(Vt[singular_values > 1 - tolerance])
    return directions
