"""Measures of fit of a least-squares regression: R-squared, F and the likelihood."""

import math
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from .._numerics import Floats
from .covariance.standard_errors import SandwichStandardErrors
from .estimates import OLSEstimates
from .hypotheses import WaldTest, compute_wald_test

# The design spans a constant if it reproduces a column of ones within this tolerance.
_CONSTANT_TOLERANCE = 1e-8
STATISTIC_NAMES = (
    *("nobs", "n_dropped", "df_model", "df_resid", "rss", "sigma", "rsquared"),
    *("rsquared_adj", "fvalue", "f_pvalue", "llf", "aic", "bic"),
)


class OLSStatistics(OLSEstimates):
    """`OLSEstimates` with the measures of fit, under statsmodels' names."""

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares; ``ssr`` is the same."""
        return self.ssr

    @property
    def sigma(self) -> float:
        """The residual standard deviation of a row of weight one."""
        return math.sqrt(self.scale)

    @cached_property
    def _slope_directions(self) -> Floats:
        """Orthonormal rows spanning the design, excluding any constant direction."""
        solution = self.linear_fit.solution
        all_directions = np.eye(solution.rank)
        if self.spec.absorbed:
            return all_directions
        if solution.intercept_count or not solution.rank:
            return all_directions[1:]
        design = self.design
        to_orthonormal = solution.factor.to_orthonormal
        constant = (self.observation_weights @ design) @ to_orthonormal
        error = np.abs(design @ (to_orthonormal @ constant) - 1).max()
        if error > _CONSTANT_TOLERANCE:
            return all_directions
        return np.linalg.svd(constant[None]).Vh[1:]

    @property
    def df_model(self) -> int:
        if self.spec.absorbed:
            return self.regression.rank - 1
        return len(self._slope_directions)

    @cached_property
    def explained_sum_of_squares(self) -> float:
        if self.spec.absorbed:
            weights = self.observation_weights
            centred = self.model_data.y - np.average(self.model_data.y, weights=weights)
            explained = max(float(weights @ centred**2) - self.ssr, 0.0)
        else:
            explained = float(np.sum((self._slope_directions @ self.projection) ** 2))
        rounding_error = self.linear_fit.solution.factor.error_norms[-1]
        is_constant = not self.ssr and math.sqrt(explained) <= rounding_error
        return 0.0 if is_constant else explained

    @property
    def rsquared(self) -> float:
        """R-squared: centred if the design spans a constant, otherwise uncentred."""
        total = self.explained_sum_of_squares + self.ssr
        return self.explained_sum_of_squares / total if total else math.nan

    @property
    def rsquared_adj(self) -> float:
        total_df = self.df_model + self.df_resid
        return 1 - (1 - self.rsquared) * total_df / (self.df_resid or math.nan)

    @cached_property
    def _overall_test(self) -> WaldTest:
        if self.level_coefficients is None:
            return compute_wald_test(self, self._slope_directions)
        if (
            isinstance(self.standard_errors, SandwichStandardErrors)
            or not self.ssr
            or not self.df_resid
        ):
            return WaldTest()
        F = self.explained_sum_of_squares / self.df_model / self.scale
        return WaldTest(F, float(fdtrc(self.df_model, self.df_resid, F)), self.df_resid)

    @property
    def fvalue(self) -> float:
        """The F statistic for all slopes being zero, under the fit's covariance."""
        return self._overall_test.F

    @property
    def f_pvalue(self) -> float:
        return self._overall_test.p_value

    @property
    def llf(self) -> float:
        """The Gaussian log-likelihood; NaN for a perfect fit."""
        if not self.ssr:
            return math.nan
        log_weight_sum = float(np.log(self.observation_weights).sum())
        deviance = self.nobs * (math.log(2 * math.pi * self.ssr / self.nobs) + 1)
        return (log_weight_sum - deviance) / 2

    @property
    def aic(self) -> float:
        """AIC. As in statsmodels, the noise variance is not counted as a parameter."""
        return 2 * self.regression.rank - 2 * self.llf

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.regression.rank - 2 * self.llf

    def get_statistics(self) -> dict[str, float]:
        """Return the measures of fit by name."""
        return {name: getattr(self, name) for name in STATISTIC_NAMES}
