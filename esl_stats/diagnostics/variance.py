"""The equal-variance check: whether heteroscedasticity distorts a standard error."""

import numpy as np
from scipy.special import chdtrc

from .._numerics import Floats
from .._numerics.lstsq.solver import solve_least_squares
from .._numerics.rows import select_evenly_spaced_rows
from ..inference.covariance.choice import CovarianceChoice
from ..inference.covariance.small_sample import compute_leverage_factors
from ..inference.fit_statistics import OLSStatistics
from .check import MAX_TEST_ROWS, Check, skip_check

_ALPHA = 0.02
# Limits on robust / classical standard errors. At the upper limit, classical 95%
# intervals cover 91%.
_MIN_SE_RATIO = 0.75
_MAX_SE_RATIO = 1.15
_MAX_TESTED_COLUMNS = 100
_MIN_ROWS_PER_SQUARED_COLUMN = 10


def _run_koenker_test(squared_residuals: Floats, X: Floats) -> float:
    """Return the p-value of Breusch and Pagan's test, studentised as by Koenker."""
    solution = solve_least_squares(X, squared_residuals[:, None])
    total = np.sum((squared_residuals - squared_residuals.mean()) ** 2)
    if solution.rank < 2 or not total:
        return 1.0
    rsquared = max(1 - solution.rss[0] / total, 0)
    return float(chdtrc(solution.rank - 1, len(X) * rsquared))


def _append_squares(X: Floats) -> Floats:
    return np.column_stack([X, (X - X.mean(axis=0)) ** 2])


def _test_equal_variance(fit: OLSStatistics) -> float:
    """Return a Bonferroni p-value over the inputs, the fitted value and the weights."""
    data = fit.model_data
    residuals = fit.regression.residuals
    if fit.spec.absorbed:  # residuals are smaller in levels with few rows
        residuals = residuals * compute_leverage_factors(
            fit.regression.leverage, 0.5, 0.0
        )
    rows = select_evenly_spaced_rows(MAX_TEST_ROWS, residuals)
    if fit.spec.absorbed:
        rows = rows[residuals[rows] != 0]
    X = data.X[rows, :_MAX_TESTED_COLUMNS]
    can_add_squares = _MIN_ROWS_PER_SQUARED_COLUMN * X.shape[1] <= len(X)
    designs = [_append_squares(X) if can_add_squares else X]
    if not fit.spec.absorbed:
        designs.append(_append_squares(fit.fitted[rows]))
    if data.weights is not None:
        designs.append(np.log(data.weights[rows, None]))
    p_value = min(_run_koenker_test(residuals[rows] ** 2, X) for X in designs)
    return min(len(designs) * p_value, 1.0)


def check_equal_variance(fit: OLSStatistics) -> Check:
    if not fit.df_model or not fit.column_names:
        return skip_check("the model has no slope")
    p_value = _test_equal_variance(fit)
    if p_value >= _ALPHA:
        return Check(
            p_value=p_value,
            finding="The residual variance shows no significant change along the "
            "inputs or the fitted value.",
        )
    prefix = "The residual variance changes"
    if fit.cov_type != "classical":
        finding = f"{prefix}, and {fit.cov_type} standard errors allow for it."
        return Check(p_value=p_value, finding=finding)
    robust = CovarianceChoice("robust")
    ratios = fit.with_covariance(robust).column_se / fit.column_se
    ratios = np.nan_to_num(ratios[fit.first_slope_index :], nan=1.0)
    if ratios.max() > _MAX_SE_RATIO:
        worst = ratios.argmax()
        distortion = f"{ratios[worst]:.1f} times too small"
    elif ratios.min() < _MIN_SE_RATIO:
        worst = ratios.argmin()
        distortion = f"{1 / ratios[worst]:.1f} times too large"
    else:
        finding = f"{prefix}, but too little to affect a standard error."
        return Check(p_value=p_value, finding=finding)
    name = fit.column_names[fit.first_slope_index + worst]
    return Check(
        p_value=p_value,
        finding=f"{prefix}, so the standard error of {name} is {distortion}.",
        remedy="Use cov='robust'.",
        covariance=robust,
    )
