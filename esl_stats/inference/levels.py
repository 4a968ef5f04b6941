"""Indicator coefficients of a categorical term, recovered after its absorption."""

from collections.abc import Sequence

import numpy as np

from .._numerics import Floats, Indices, Mask
from .._numerics.lstsq.solver import check_design_size
from .._numerics.rows import sum_by_group
from ..data.model_data import ModelData
from ..data.terms import format_indicator_names
from .covariance.regression import Regression
from .covariance.standard_errors import (
    ClassicalStandardErrors,
    SandwichStandardErrors,
    compute_row_norms,
)

_LEVELS_PER_BATCH = 48


class LevelCoefficients:
    """Entry 0 is the intercept, and entry g is level g minus the first level."""

    def __init__(self, data: ModelData, regression: Regression) -> None:
        assert regression.absorbed is not None
        self._regression = regression
        self._absorbed = regression.absorbed
        self.effect = data.spec.absorbed[0]
        indicator_names = format_indicator_names(self.effect.name, self.effect.levels)
        self.names = [data.spec.intercept_name, *indicator_names]
        means = np.array(
            [self._absorbed.fit_effects(x)[0] for x in (*data.X.T, data.y)]
        ).T
        means[1:] -= means[0]
        input_means = means[:, :-1]
        fit = regression.fit
        slope_count = data.X.shape[1]
        self.coef = (
            means[:, -1] - input_means @ fit.compute_zero_filled_coef()[0, :slope_count]
        )
        # How each entry depends on the slopes, in orthonormal coordinates.
        self._directions = input_means @ fit.compute_loadings()[:slope_count]
        if slope_count and fit.aliased.size and not fit.drops_aliased:
            self.coef[~fit.solution.is_estimable(input_means)] = np.nan

    def _compute_response_weights(self, entries: Indices, Q: Floats) -> Floats:
        """Return each entry as weights on the responses, shaped (rows, entries)."""
        codes = self._absorbed.primary_codes
        level_weights = self._absorbed.level_weights
        weights = (codes[:, None] == entries) / level_weights[entries]
        weights -= np.outer(codes == 0, (entries > 0) / level_weights[0])
        return self._regression.apply_weights(weights) - Q @ self._directions[entries].T

    def find_undefined_variances(self, standard_errors: SandwichStandardErrors) -> Mask:
        """Return the mask of the entries that depend on a single row or cluster.

        The residuals of a level within one cluster sum to zero, so they do not
        estimate its variance.
        """
        codes = self._absorbed.primary_codes
        is_singleton = np.bincount(codes, self._regression.leverage == 1) > 0
        for groups in standard_errors.dependence.groups:
            level_groups = np.empty(len(is_singleton), groups.dtype)
            level_groups[codes] = groups
            is_in_other_group = level_groups[codes] != groups
            is_singleton |= sum_by_group(1.0 * is_in_other_group, codes) == 0
        singletons = standard_errors.singleton_directions
        overlap = np.abs(self._directions @ singletons.T).sum(axis=1)
        has_undefined_slope = overlap > 1e-8 * compute_row_norms(self._directions)
        is_undefined = is_singleton | is_singleton[0] | has_undefined_slope
        return is_undefined & (standard_errors.estimator.uses != "maxlags")

    def _split_into_batches(
        self, standard_errors: SandwichStandardErrors, entry_count: int | None
    ) -> Sequence[Indices]:
        """Batch the first ``entry_count`` entries, omitting undefined variances."""
        is_undefined = self.find_undefined_variances(standard_errors)
        entries = np.flatnonzero(~is_undefined[:entry_count])
        remedy = "Move the term after | to omit the coefficients of its levels."
        check_design_size(self._regression.row_count, min(len(entries), 10_000), remedy)
        batches = np.array_split(entries, 1 + len(entries) // _LEVELS_PER_BATCH)
        return batches if entries.size else []

    def compute_se(
        self, standard_errors: ClassicalStandardErrors, entry_count: int | None
    ) -> Floats:
        """Return the standard errors of the first ``entry_count`` entries."""
        if isinstance(standard_errors, SandwichStandardErrors):
            se = np.full(len(self.names), np.nan)
            Q = self._regression.compute_orthonormal_columns()
            for batch in self._split_into_batches(standard_errors, entry_count):
                weights = self._compute_response_weights(batch, Q)
                scores = weights * standard_errors.adjusted_residuals[:, None]
                dependence = standard_errors.dependence
                variance = standard_errors.estimator.meat(scores, dependence).diagonal()
                se[batch] = np.sqrt(np.where(variance > 0, variance, np.nan))
        else:
            variance = 1 / self._absorbed.level_weights
            variance[1:] += variance[0]
            se = np.sqrt(
                standard_errors.scale
                * (variance + compute_row_norms(self._directions) ** 2)
            )
        return np.where(np.isnan(self.coef), np.nan, se)[:entry_count]

    def compute_df(
        self, standard_errors: ClassicalStandardErrors, entry_count: int | None
    ) -> Floats:
        """Return the degrees of freedom of the first ``entry_count`` entries."""
        df = np.full(len(self.names), float(standard_errors.default_df))
        if (
            isinstance(standard_errors, SandwichStandardErrors)
            and standard_errors.estimator.small_sample_df
        ):
            for batch in self._split_into_batches(standard_errors, entry_count):
                adjustment = standard_errors.adjustment
                weights = self._compute_response_weights(batch, adjustment.Q)
                df[batch] = adjustment.compute_df(weights, adjustment.apply(weights))
        return df[:entry_count]

    def interleave(self, level_values: Floats, slope_values: Floats) -> Floats:
        """Return the values in the order in which the formula lists coefficients."""
        position = self.effect.position
        parts = (
            level_values[:1],
            slope_values[:position],
            level_values[1:],
            slope_values[position:],
        )
        return np.concatenate(parts)
