"""Least squares as a `ParametricModel`: coefficients, covariance and predictions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd

from .._numerics import Floats
from ..data.indicators import expand_absorbed_effects, remove_unused_absorbed_levels
from ..data.model_data import ModelData
from ..data.terms import Term, build_column_terms
from ..errors import InputError, warn
from ..models.intervals.limits import IntervalLimits, compute_t_critical_value
from . import coefficients, prediction
from .covariance.choice import CovarianceChoice, choose_covariance
from .covariance.registry import COVARIANCES, Dependence
from .covariance.regression import Regression, solve_regression
from .covariance.standard_errors import ClassicalStandardErrors, SandwichStandardErrors
from .levels import LevelCoefficients
from .parametric_model import ParametricModel


@lru_cache(maxsize=64)
def _build_index(names: tuple[str, ...]) -> pd.Index:
    """Return a cached Index, since building one takes as long as a small fit."""
    return pd.Index(names)


class OLSEstimates(ParametricModel):
    """One solved regression under one covariance estimator.

    Attributes named ``column_*`` cover the columns that were solved for. `params` and
    `bse` also list the levels of a categorical term that was absorbed for speed.
    """

    should_warn_on_missing_inputs = False

    def __init__(
        self, model_data: ModelData, regression: Regression, choice: CovarianceChoice
    ) -> None:
        super().__init__(model_data)
        self.regression = regression
        self.covariance_choice = choice
        self.cov_type = choice.name
        self.linear_fit = fit = regression.fit
        self.ssr = float(fit.solution.rss[0])
        self.df_resid = regression.row_count - regression.rank
        spec = model_data.spec
        # With absorbed effects alone, the solver's one column is a placeholder.
        column_count = len(spec.column_names) if spec.absorbed else len(fit.names)
        self.column_names = fit.names[:column_count]
        self.column_coef = fit.compute_coef()[0, :column_count]
        self.column_loadings = fit.compute_loadings()[:column_count]
        self.level_coefficients = None
        if spec.absorbed and spec.absorbed[0].position is not None:
            self.level_coefficients = LevelCoefficients(model_data, regression)

    def refit(self, model_data: ModelData) -> Self:
        data = remove_unused_absorbed_levels(model_data)
        choice = choose_covariance(data, self.cov_type, self.covariance_choice.maxlags)
        regression = solve_regression(data, **self.regression.options)
        fit = type(self)(data, regression, choice)
        fit.warn_of_undefined_statistics()
        return fit

    def warn_of_undefined_statistics(self) -> None:
        """Issue one warning that lists all `undefined_reasons`, if there are any."""
        if reasons := self.undefined_reasons:
            warn(" ".join(reasons))

    def with_covariance(self, choice: CovarianceChoice) -> Self:
        """Return the same coefficients under another covariance estimator."""
        data = replace(self.model_data, groupings=choice.groupings)
        return type(self)(data, self.regression, choice)

    @cached_property
    def _expanded_fit(self) -> Self:
        data = expand_absorbed_effects(self.model_data)
        # The indicators of two absorbed effects may be collinear, which must not raise.
        on_singular = "drop" if self.linear_fit.drops_aliased else "warn"
        regression = solve_regression(data, on_singular=on_singular)
        return type(self)(data, regression, self.covariance_choice)

    @property
    def indicator_fit(self) -> Self:
        """The same fit with indicator columns in place of all absorbed effects."""
        return self._expanded_fit if self.spec.absorbed else self

    @property
    def params_fit(self) -> Self:
        """The same fit with a column for each entry of `params`."""
        return self if self.level_coefficients is None else self.indicator_fit

    @property
    def design(self) -> Floats:
        """The columns that were solved for, without the intercept."""
        self.model_data.verify_checksum()
        return self.linear_fit.design

    @property
    def column_terms(self) -> list[Term]:
        """The terms of `design`: those of the formula, or of a basis expansion."""
        expansion = self.linear_fit.expansion
        if expansion is None:
            return self.spec.terms
        return expansion.terms or build_column_terms(expansion.names)

    @property
    def first_slope_index(self) -> int:
        """The position of the first slope in `column_names`."""
        return 0 if self.spec.absorbed else self.linear_fit.solution.intercept_count

    @property
    def observation_weights(self) -> Floats:
        weights = self.model_data.weights
        return np.ones(self.nobs) if weights is None else weights

    @property
    def projection(self) -> Floats:
        """The response's coordinates on the orthonormal columns."""
        return self.linear_fit.solution.factor.projection[0]

    @cached_property
    def standard_errors(self) -> ClassicalStandardErrors:
        """The estimator of standard errors."""
        choice = self.covariance_choice
        estimator = COVARIANCES[choice.name]
        if estimator is None:
            return ClassicalStandardErrors(self.regression)
        dependence = Dependence(
            rows=self.nobs,
            rank=self.regression.rank,
            groups=[grouping.codes for grouping in choice.groupings],
            time_order=choice.time_order,
            lags=choice.lags or 0,
        )
        return SandwichStandardErrors(self.regression, estimator, dependence)

    @property
    def scale(self) -> float:
        """The residual variance of a row of weight one."""
        return self.standard_errors.scale

    @property
    def df_inference(self) -> int:
        """The degrees of freedom of tests without a Bell-McCaffrey correction."""
        return self.standard_errors.default_df

    @cached_property
    def column_se(self) -> Floats:
        se = self.standard_errors.compute_se(self.column_loadings)
        if self.linear_fit.aliased.size:
            se[np.isnan(self.column_coef)] = np.nan
        return se

    @cached_property
    def column_df(self) -> Floats:
        if self.cov_type != "classical":
            self.model_data.verify_checksum()
        df = self.standard_errors.compute_df(self.column_loadings)
        return np.where(np.isnan(self.column_se), np.nan, df)

    # Each _list_* method adds the intercept and the first level_count - 1 absorbed
    # levels to a column_* attribute. A level_count of None adds them all.

    def _list_names(self, level_count: int | None = None) -> list[str]:
        if self.level_coefficients is None:
            return self.column_names
        level_names = np.array(self.level_coefficients.names[:level_count], object)
        slope_names = np.array(self.column_names, object)
        return self.level_coefficients.interleave(level_names, slope_names).tolist()

    def _list_coef(self, level_count: int | None = None) -> Floats:
        if self.level_coefficients is None:
            return self.column_coef
        return self.level_coefficients.interleave(
            self.level_coefficients.coef[:level_count], self.column_coef
        )

    def _list_se(self, level_count: int | None = None) -> Floats:
        if self.level_coefficients is None:
            return self.column_se
        se = self.level_coefficients.compute_se(self.standard_errors, level_count)
        return self.level_coefficients.interleave(se, self.column_se)

    def _list_df(self, level_count: int | None = None) -> Floats:
        if self.level_coefficients is None:
            return self.column_df
        df = self.level_coefficients.compute_df(self.standard_errors, level_count)
        return self.level_coefficients.interleave(df, self.column_df)

    names = property(_list_names)
    _se = cached_property(_list_se)
    _df = cached_property(_list_df)

    def _label_by_name(self, values: Floats) -> pd.Series:
        index = _build_index(tuple(self._list_names())).view()
        return pd.Series(values, index)  # it copies the values

    @property
    def params(self) -> pd.Series:
        """The coefficients; the intercept is first."""
        return self._label_by_name(self._list_coef())

    @property
    def bse(self) -> pd.Series:
        """The standard errors of the coefficients."""
        has_levels = self.level_coefficients is not None
        return self._label_by_name(self._se if has_levels else self.column_se)

    @property
    def df(self) -> pd.Series:
        """The degrees of freedom of each coefficient's test and interval."""
        return self._label_by_name(self._df)

    def _get_df(self) -> Floats:
        return self._df

    def cov_params(self) -> pd.DataFrame:
        fit = self.params_fit
        is_undefined = np.isnan(fit.column_se)
        covariance = fit.standard_errors.compute_covariance(fit.column_loadings)
        covariance = np.where(is_undefined | is_undefined[:, None], np.nan, covariance)
        return pd.DataFrame(covariance, fit.names, fit.names)

    def build_truncated_coefficient_table(
        self, alpha: float = 0.05, *, max_levels: int = 0
    ) -> pd.DataFrame:
        """Return the coefficient table with at most ``max_levels`` absorbed levels."""
        level_count = max_levels + 1
        return coefficients.build_coefficient_table(
            names=self._list_names(level_count),
            estimates=self._list_coef(level_count),
            se=self._list_se(level_count),
            df=self._list_df(level_count),
            alpha=alpha,
        )

    @property
    def fitted(self) -> Floats:  # type: ignore[override]
        return self.model_data.y - self.linear_fit.solution.resid[0]

    @property
    def resid(self) -> pd.Series:
        """The unweighted residual at each training row."""
        residuals = self.linear_fit.solution.resid[0]  # more accurate than y - fitted
        return pd.Series(residuals, self.model_data.index, copy=True)

    def predict_encoded(self, rows: ModelData) -> Floats:
        if not self.spec.absorbed:
            return self.linear_fit.predict(rows.X).T
        return prediction.predict_with_absorbed_effects(
            self.regression, self.model_data, rows
        )[:, None]

    def compute_jacobian(self, rows: ModelData) -> Floats:
        """Return the design at ``rows``, with one column per entry of `params`."""
        if self.level_coefficients is not None:
            return self.params_fit.compute_jacobian(expand_absorbed_effects(rows))
        design = self.linear_fit.build_columns(rows.X)
        if self.first_slope_index:
            design = np.column_stack([np.ones(len(design)), design])
        to_reported = self.linear_fit.coef_transform
        if to_reported is None:
            return design
        return np.linalg.solve(to_reported.T, design.T).T

    @cached_property
    def _noise_variance(self) -> tuple[Callable[[Floats], Floats], float]:
        return prediction.fit_noise_variance(
            self.regression, self.model_data, self.fitted
        )

    def _estimate_response_variance(
        self, rows: ModelData, fit: Floats
    ) -> tuple[Floats | float, float]:
        """Return the variance of a new response at each row, and its df."""
        if rows.weights is None and self.model_data.weights is not None:
            raise InputError(
                "After a weighted fit, a prediction interval needs the new rows' "
                "weights. Pass weights=."
            )
        weights = 1.0 if rows.weights is None else rows.weights
        if self.cov_type == "classical" or not self.ssr:
            return self.scale / weights, self.df_resid
        predict_variance, df = self._noise_variance
        variance = predict_variance(np.column_stack([fit, rows.X]))
        return variance / weights, min(df, self.df_inference)

    def compute_limits(
        self, rows: ModelData, kind: str, alpha: float
    ) -> Sequence[Floats]:
        if self.spec.absorbed:
            expanded_rows = expand_absorbed_effects(rows)
            return self.indicator_fit.compute_limits(expanded_rows, kind, alpha)
        fit = self.predict_encoded(rows)[:, 0]
        se, df = prediction.compute_prediction_se(self.standard_errors, rows.X)
        if np.isnan(se[~np.isnan(fit)]).any():
            default_reason = "They depend on a term that a single cluster determines."
            warn(
                "Some intervals are undefined (NaN). "
                f"{next(iter(self.undefined_reasons), default_reason)} Try "
                "cov='robust' without clusters."
            )
        if kind == "prediction":
            variance, noise_df = self._estimate_response_variance(rows, fit)
            half_width = compute_t_critical_value(noise_df, alpha) * np.sqrt(
                se**2 + variance
            )
            return IntervalLimits.from_half_width(fit, se, half_width)
        if kind == "band":
            alpha = prediction.compute_pointwise_alpha(
                self.standard_errors, self.model_data, alpha
            )
        return IntervalLimits.from_half_width(
            fit, se, compute_t_critical_value(df, alpha) * se
        )
