"""The influence check: outliers and missing-value codes that change a conclusion."""

import re
from collections.abc import Iterator
from itertools import compress

import numpy as np
from scipy.special import stdtr

from .._numerics import Floats, Indices
from .._numerics.threads import map_blocks
from ..data.model_data import ModelData
from ..display import format_number
from ..errors import format_count
from ..inference.estimates import OLSEstimates
from ..models.intervals.limits import compute_t_critical_value
from .check import Check

_MISSING_CODE_PATTERN = re.compile(
    r"-?(9{2,}|9{2,}[78]|8{3,}|7{3,}|[1-9]0{2,}|32767|32768|65535)|-9|-?9{2,}\.9+"
)
_MIN_OTHER_VALUES = 5  # fewer distinct non-code values suggest an ordinal scale
_OUTLIER_ALPHA = 0.02  # the family-wise error rate
_MAX_CANDIDATE_ROWS = 5
_MIN_HIGH_LEVERAGE = 0.2
# Shifts of a coefficient, in standard errors, that fail the check.
_MAX_SHIFT = 1.5
_MAX_SHIFT_IF_CONCLUSION_CHANGES = 0.5
_ROWS_PER_BLOCK = 2**14


def _is_separated(x: Floats, value: float) -> bool:
    """Return whether ``value``, an extreme of ``x``, is far from the other values."""
    others = x[x != value]
    if len(np.unique(others[:1000])) < _MIN_OTHER_VALUES:
        return False
    is_repeated = len(x) - len(others) >= 3
    min_gap = np.ptp(others) / 3 if is_repeated else np.ptp(others)
    is_only_negative = value < 0 <= others.min()
    return bool(np.abs(others - value).min() > min_gap or is_only_negative)


def _iterate_extremes(data: ModelData) -> Iterator[tuple[str, Floats, float]]:
    """Yield (name, values, extreme) for both extremes of each numeric variable."""
    spec = data.spec
    if data.source is None:  # one pass over X, which may be large and row-major
        X = data.X
        blocks = map_blocks(
            lambda rows: (X[rows].min(axis=0), X[rows].max(axis=0)),
            len(X),
            _ROWS_PER_BLOCK,
        )
        for extremes in (np.min(blocks, axis=(0, 1)), np.max(blocks, axis=(0, 1))):
            yield from zip(spec.column_names, X.T, extremes)
        variables = {spec.response_name: data.y}
    else:
        variables = {
            name: np.asarray(data.get_variable(name))
            for name in (*spec.response_variables, *spec.input_names)
            if not spec.variables[name].is_categorical
        }
    for name, x in variables.items():
        yield name, x, float(x.min())
        yield name, x, float(x.max())


def _check_missing_codes(fit: OLSEstimates) -> Check | None:
    for name, x, value in _iterate_extremes(fit.model_data):
        code = f"{value:.10g}"
        if _MISSING_CODE_PATTERN.fullmatch(code) and _is_separated(x, value):
            rows = format_count(int(np.sum(x == value)), "row")
            replacements = f"{{{name!r}: {{{code}: float('nan')}}}}"
            return Check(
                finding=f"{name} is {code} in {rows}, far from its other values, which "
                "looks like a missing-value code.",
                remedy=f"If it is, use data.replace({replacements}).",
                unreliable_columns=fit.column_names,
            )
    return None


def _find_influential_outliers(fit: OLSEstimates) -> tuple[Indices, float]:
    """Return the outliers among the rows of largest Cook's distance.

    Also return the smallest Bonferroni-adjusted p-value of those candidate rows.
    """
    leverage = fit.regression.leverage
    one_minus_leverage = np.where(leverage < 1, 1 - leverage, np.inf)
    rss_reductions = fit.regression.residuals**2 / one_minus_leverage
    cooks_distances = rss_reductions * leverage / one_minus_leverage
    pivot = min(_MAX_CANDIDATE_ROWS, fit.nobs - 1)
    candidate_rows = np.argpartition(-cooks_distances, pivot)[:_MAX_CANDIDATE_ROWS]
    df = fit.df_resid - 1
    deleted_rss = np.maximum(fit.ssr - rss_reductions[candidate_rows], 1e-16 * fit.ssr)
    studentised = np.sqrt(rss_reductions[candidate_rows] / (deleted_rss / df))
    p_values = 2 * fit.nobs * stdtr(df, -studentised)  # Bonferroni
    is_outlier = p_values < _OUTLIER_ALPHA
    if leverage[candidate_rows].max() > _MIN_HIGH_LEVERAGE:
        is_outlier |= fit.model_data.outlier_rows[candidate_rows]
    rows = candidate_rows[is_outlier & (leverage[candidate_rows] < 1)]
    return rows, min(float(p_values.min()), 1.0)


def _estimate_without_rows(fit: OLSEstimates, rows: Indices) -> tuple[Floats, Floats]:
    """Return the coefficients and classical standard errors after deleting ``rows``."""
    regression = fit.regression
    Q = regression.solution.to_orthonormal_basis(fit.linear_fit.design[rows])
    Q = regression.apply_weights(Q, rows)
    annihilator = -Q @ Q.T  # the rows' block of I - H
    np.fill_diagonal(annihilator, 1 - regression.leverage[rows])
    inverse = np.linalg.pinv(annihilator)
    residuals = regression.residuals[rows]
    rss = max(fit.ssr - float(residuals @ inverse @ residuals), 0.0)
    scale = rss / max(fit.df_resid - len(rows), 1)
    coef_sensitivities = fit.column_loadings @ Q.T
    variance = np.sum(fit.column_loadings**2, axis=1)
    variance += np.einsum(
        "ij,jk,ik->i", coef_sensitivities, inverse, coef_sensitivities
    )
    coef = fit.column_coef - coef_sensitivities @ inverse @ residuals
    return coef, np.sqrt(scale * variance)


def _compute_significant_signs(coef: Floats, se: Floats, df: int) -> Floats:
    """Return the sign of each coefficient if it is significant at 5%, and else 0."""
    return np.sign(coef) * (np.abs(coef) > compute_t_critical_value(df, 0.05) * se)


def check_influence(fit: OLSEstimates) -> Check:
    if check := _check_missing_codes(fit):
        return check
    rows, p_value = _find_influential_outliers(fit)
    passed_check = Check(
        p_value=p_value, finding="No outlier or isolated row changes a conclusion."
    )
    coef = fit.column_coef
    if not rows.size or len(coef) <= fit.first_slope_index:
        return passed_check
    deleted_coef, deleted_se = _estimate_without_rows(fit, rows)
    deleted_se = np.maximum(deleted_se, 1e-300)
    classical_se = np.sqrt(fit.scale * np.sum(fit.column_loadings**2, axis=1))
    signs = _compute_significant_signs(coef, classical_se, fit.df_resid)
    deleted_signs = _compute_significant_signs(deleted_coef, deleted_se, fit.df_resid)
    has_new_conclusion = signs != deleted_signs
    se = np.where(has_new_conclusion, deleted_se, np.fmax(deleted_se, fit.column_se))
    shifts = np.nan_to_num(np.abs(deleted_coef - coef) / se)
    shifts[: fit.first_slope_index] = 0.0
    limits = np.where(has_new_conclusion, _MAX_SHIFT_IF_CONCLUSION_CHANGES, _MAX_SHIFT)
    is_shifted = shifts > limits
    if not is_shifted.any():
        return passed_check
    worst = np.argmax(shifts * is_shifted)
    rows = np.sort(rows)
    data = fit.model_data
    return Check(
        p_value=p_value,
        finding=f"Without {data.format_row_labels(rows)}, the coefficient of "
        f"{fit.column_names[worst]} would be {format_number(deleted_coef[worst], 3)} "
        f"and not {format_number(coef[worst], 3)}.",
        remedy="Check the values, and report the fit to "
        f"data.drop(index={data.index[rows].tolist()!r}) as well.",
        unreliable_columns=list(
            compress(fit.column_names, has_new_conclusion & is_shifted)
        ),
    )
