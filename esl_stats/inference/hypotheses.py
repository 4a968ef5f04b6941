"""t and F tests of linear constraints on least-squares coefficients."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from .._numerics import Floats
from .._numerics.lstsq.solver import solve_least_squares
from ..errors import InputError, format_list, warn
from .coefficients import compute_t_statistics
from .covariance.standard_errors import SandwichStandardErrors
from .estimates import OLSEstimates
from .statsmodels_import import import_statsmodels

# A correlation matrix with a smaller ratio of eigenvalues is singular, as with fewer
# clusters than constraints, and gives no F.
_MIN_EIGENVALUE_RATIO = 1e-11
# The values of redundant constraints must agree within this relative tolerance.
_CONSISTENCY_TOLERANCE = 1e-9


class WaldTest(NamedTuple):
    F: float = math.nan
    p_value: float = math.nan
    denominator_df: float = math.nan


def compute_wald_test(
    fit: OLSEstimates, directions: Floats, effects: Floats | None = None
) -> WaldTest:
    """Test that the ``effects`` along orthonormal ``directions`` are all zero.

    By default, ``effects`` are the response's coordinates along ``directions``.
    """
    if effects is None:
        effects = directions @ fit.projection
    if not len(directions) or not fit.ssr or not fit.df_inference:
        return WaldTest()
    standard_errors = fit.standard_errors
    if isinstance(standard_errors, SandwichStandardErrors):
        se = standard_errors.compute_se(directions)
        if not (se > 0).all():
            return WaldTest()
        correlation = standard_errors.compute_covariance(directions / se[:, None])
        eigenvalues, eigenvectors = np.linalg.eigh(correlation)
        if eigenvalues[0] <= _MIN_EIGENVALUE_RATIO * eigenvalues[-1]:
            return WaldTest()
        statistic = float(np.sum((eigenvectors.T @ (effects / se)) ** 2 / eigenvalues))
    else:
        statistic = float(effects @ effects) / fit.scale
    df, small_sample_factor = standard_errors.compute_joint_df(directions)
    F = small_sample_factor * statistic / len(directions)
    return WaldTest(F, float(fdtrc(len(directions), df, F)), df)


def _parse_hypothesis(hypothesis: Any, names: list[str]) -> tuple[Floats, Floats]:
    """Return weights shaped (constraints, names), and each constraint's value."""
    match hypothesis:
        case list([str(), *rest]) if all(isinstance(text, str) for text in rest):
            return _parse_hypothesis(", ".join(hypothesis), names)
        case str():
            from ..data.formula import parse_constraints  # importing formulaic is slow

            return parse_constraints(hypothesis, names)
        case tuple([weights, values]) if not np.isscalar(weights):
            pass
        case weights:
            values = 0.0
    if isinstance(weights, Mapping | pd.Series):
        weights = pd.Series(weights).to_frame().T
    if isinstance(weights, pd.DataFrame):
        unknown = weights.columns.difference(names)
        if len(unknown):
            raise InputError(
                f"{unknown[0]!r} is not a coefficient. The coefficients are "
                f"{format_list(names, 30)}."
            )
        weights = weights.reindex(columns=names, fill_value=0.0)
    weights = np.atleast_2d(np.asarray(weights, float))
    values = np.ravel(np.asarray(values, float))
    has_shape = weights.shape[1:] == (len(names),) and len(values) in (1, len(weights))
    if not (has_shape and np.isfinite(weights).all() and np.isfinite(values).all()):
        raise InputError(
            f"A contrast needs {len(names)} finite weights, one for each of "
            f"{format_list(names, 30)}, and one finite value."
        )
    return weights, np.broadcast_to(values, len(weights))


class Contrasts(NamedTuple):
    """Linear functions of the coefficients."""

    directions: Floats  # in orthonormal coordinates, shaped (contrasts, rank)
    estimates: Floats  # NaN if not estimable
    se: Floats


def estimate_contrasts(fit: OLSEstimates, weights: Floats) -> Contrasts:
    """Estimate ``weights @ coefficients``, given one weight per fitted column."""
    directions, is_estimable = fit.linear_fit.transform_contrasts(
        np.nan_to_num(weights)
    )
    estimates = np.where(
        is_estimable, weights @ fit.linear_fit.compute_zero_filled_coef()[0], np.nan
    )
    se = fit.standard_errors.compute_se(directions)
    return Contrasts(directions, estimates, np.where(np.isnan(estimates), np.nan, se))


def _resolve_hypothesis(
    fit: OLSEstimates, hypothesis: Any
) -> tuple[OLSEstimates, Floats, Floats]:
    """Return a fit with a column per tested coefficient, the weights and the values."""
    weights, values = _parse_hypothesis(hypothesis, fit.names)
    if not weights.any(axis=1).all():
        raise InputError("A constraint involves no coefficient. Remove it.")
    if fit.level_coefficients is not None:
        is_slope = np.isin(fit.names, fit.column_names)
        if not weights[:, ~is_slope].any():
            return fit, weights[:, is_slope], values
    return fit.params_fit, weights, values


def warn_undefined_test(fit: OLSEstimates, *, is_estimable: bool) -> None:
    if is_estimable:
        reason = " ".join(["its variance is undefined.", *fit.undefined_reasons])
    else:
        reason = f"it is not estimable. {fit.linear_fit.describe_singularity()}"
    warn(f"The test is undefined (NaN) because {reason}")


def run_t_test(fit: OLSEstimates, hypothesis: Any) -> Any:
    """Test each constraint separately, and return statsmodels' ContrastResults."""
    fit, weights, values = _resolve_hypothesis(fit, hypothesis)
    directions, estimates, se = estimate_contrasts(fit, weights)
    t = compute_t_statistics(estimates - values, se)
    if np.isnan(t).any():
        warn_undefined_test(fit, is_estimable=not np.isnan(estimates).any())
    df = fit.standard_errors.compute_df(directions)
    return import_statsmodels("stats.contrast").ContrastResults(
        effect=estimates, t=t, sd=se, df_denom=df[0] if (df == df[0]).all() else df
    )


def _find_independent_constraints(weights: Floats, values: Floats) -> list[int]:
    """Return the constraints not implied by earlier ones. Reject contradictions."""
    dummy_response = np.zeros((weights.shape[1], 1))
    factor = solve_least_squares(weights.T, dummy_response, intercept=False).factor
    tolerance = _CONSISTENCY_TOLERANCE * (np.abs(values) @ np.abs(factor.null_vectors))
    if (np.abs(values @ factor.null_vectors) > tolerance).any():
        raise InputError("The constraints contradict each other. Remove one of them.")
    return [i for i in range(len(weights)) if i not in factor.aliased]


def run_f_test(fit: OLSEstimates, hypothesis: Any) -> Any:
    """Test the constraints jointly, and return statsmodels' ContrastResults."""
    fit, weights, values = _resolve_hypothesis(fit, hypothesis)
    directions, estimates, _ = estimate_contrasts(fit, weights)
    independent = _find_independent_constraints(weights, values)
    is_estimable = not np.isnan(estimates).any()
    test = WaldTest()
    if is_estimable:
        Q, R = np.linalg.qr(directions[independent].T)
        effects = np.linalg.solve(R.T, (estimates - values)[independent])
        test = compute_wald_test(fit, Q.T, effects)
    if np.isnan(test.F):
        warn_undefined_test(fit, is_estimable=is_estimable)
    return import_statsmodels("stats.contrast").ContrastResults(
        F=test.F, df_denom=test.denominator_df, df_num=len(independent)
    )
