"""The notes of a least-squares fit: undefined statistics, and other information."""

import math
from itertools import compress

import numpy as np

from ..errors import format_count, format_list
from .covariance.standard_errors import SandwichStandardErrors
from .fit_statistics import OLSStatistics

_MIN_RELIABLE_CR1_CLUSTERS = 20


def explain_undefined_statistics(fit: OLSStatistics) -> list[str]:
    """Return the reason for every statistic that is NaN."""
    reasons = []
    if fit.linear_fit.aliased.size and fit.column_names:
        cells = format_list(f"({cell})" for cell in fit.spec.empty_cells)
        empty_cell_note = f" No rows have {cells}." if cells else ""
        reasons.append(fit.linear_fit.format_singularity_warning() + empty_cell_note)
    reason = _explain_degenerate_fit(fit) or _explain_undefined_se(fit)
    return [*reasons, reason] if reason else reasons


def _explain_degenerate_fit(fit: OLSStatistics) -> str | None:
    if not fit.df_resid:
        return (
            "There are no residual degrees of freedom, so the residual variance and "
            "every standard error, test and interval are undefined. Use more rows or "
            "fewer terms."
        )
    if not fit.ssr and not fit.explained_sum_of_squares:
        return (
            f"The response {fit.spec.response_name} is constant, so R-squared, F, t "
            "and p are undefined."
        )
    if not fit.ssr:
        return (
            "The fit is perfect: the residuals are zero up to rounding, so F, t and p "
            "are undefined."
        )
    if not fit.df_inference:
        return (
            "There is a single cluster, so clustered standard errors are undefined. "
            "Use at least two clusters."
        )
    return None


def _explain_undefined_se(fit: OLSStatistics) -> str | None:
    standard_errors = fit.standard_errors
    if not isinstance(standard_errors, SandwichStandardErrors):
        return None
    is_undefined = np.isnan(fit.column_se) & ~np.isnan(fit.column_coef)
    names = list(compress(fit.column_names, is_undefined))
    level_names = []
    if fit.level_coefficients is not None:
        is_undefined = fit.level_coefficients.find_undefined_variances(standard_errors)
        level_names = list(compress(fit.level_coefficients.names, is_undefined))
    if not names and not level_names:
        return None
    grouping_count = len(fit.covariance_choice.groupings)
    depends_on_singleton = len(standard_errors.singleton_directions) or level_names
    if depends_on_singleton and grouping_count:
        reason = (
            "it depends on a term that is fitted within a single cluster, whose "
            "residuals cannot estimate its variance"
        )
    elif depends_on_singleton:
        rows = fit.model_data.format_row_labels(fit.regression.leverage == 1)
        reason = f"it depends on {rows}, with leverage 1 and so a zero residual"
    elif grouping_count == 2:
        reason = "two-way clustering gives a non-positive variance estimate"
    else:
        reason = "the residuals that determine it are zero"
    return (
        f"The {fit.cov_type} standard error of {format_list(names + level_names)} is "
        f"undefined: {reason}."
    )


def _describe_dependence(fit: OLSStatistics) -> list[str]:
    choice = fit.covariance_choice
    if choice.lags is not None:
        order = f"{choice.time_name} order" if choice.time_name else "table order"
        return [
            f"{choice.name} standard errors use {format_count(choice.lags, 'lag')}, "
            f"with the rows in {order}."
        ]
    notes = []
    for grouping in choice.groupings:
        count = grouping.group_count
        groups = format_count(count, "group")
        notes.append(f"Standard errors are clustered in {groups} of {grouping.name}.")
        if choice.name == "CR1" and 1 < count < _MIN_RELIABLE_CR1_CLUSTERS:
            notes[-1] += " With so few clusters, CR1 tends to underestimate them."
    return notes


def list_informational_notes(fit: OLSStatistics) -> list[str]:
    """Return notes on the covariance, absorbed effects, leverage and overall F."""
    notes = _describe_dependence(fit) + [
        f"The {len(effect.levels):,} levels of {effect.name} are absorbed."
        for effect in fit.spec.absorbed
        if effect.position is None
    ]
    fit.model_data.verify_checksum()
    has_leverage_one = fit.regression.leverage == 1
    if fit.df_resid and has_leverage_one.any():
        notes.append(
            f"Leverage 1 at {fit.model_data.format_row_labels(has_leverage_one)}: the "
            "fit passes through such a row whatever its response, so its studentised "
            "residual and Cook's distance are undefined."
        )
    if fit.df_model == fit.regression.rank:
        notes.append("The model has no constant, so R-squared is uncentred.")
    if not fit.df_model:
        notes.append("The model has no slope, so the overall F is undefined.")
    elif fit.ssr and fit.df_inference and math.isnan(fit.fvalue):
        notes.append(
            f"The overall F is undefined: the {fit.cov_type} covariance of the slopes "
            "is singular or undefined."
        )
    if fit.linear_fit.coef_transform is not None:
        notes.append(
            "The condition number and variance inflation are those of the centred "
            "powers that were fitted."
        )
    return notes
