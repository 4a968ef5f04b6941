"""The independence check: serial correlation, panels, and undeclared clusters."""

import math

import numpy as np

from ..display import format_percent
from ..inference.covariance.choice import CovarianceChoice
from ..inference.covariance.small_sample import is_nested
from ..inference.estimates import OLSEstimates
from ..labels import quote_name
from .check import Check
from .clusters import ClusterTest, find_undeclared_clusters, is_within_clusters
from .panels import Panel, find_panel
from .series import ResidualSeries, analyse_residual_series, compute_autocorrelation

_ALPHA = 0.01
_MIN_RHO = 0.15
# Without a time column the order of the rows may be arbitrary, so these are stricter.
_ALPHA_WITHOUT_TIME = 0.002
_MIN_RHO_WITHOUT_TIME = 0.3
_MIN_TRENDING_INPUT_RHO = 0.7
_MAX_TREND_TESTED_COLUMNS = 50


def _is_spurious_regression(fit: OLSEstimates, series: ResidualSeries) -> bool:
    """Return whether the residuals may be a random walk, and some input trends too."""
    return series.may_have_unit_root and any(
        compute_autocorrelation(x[series.order]) > _MIN_TRENDING_INPUT_RHO
        for x in fit.model_data.X.T[:_MAX_TREND_TESTED_COLUMNS]
    )


def _format_differencing_remedy(fit: OLSEstimates, series: ResidualSeries) -> str:
    spec = fit.spec
    has_categories = spec.absorbed or any(t.categorical_factors for t in spec.terms)
    if has_categories or not spec.response_variables:
        return "Fit the first differences of the series instead of the levels."
    response = spec.response_name
    if response in spec.variables:
        response = quote_name(response)
    terms = " + ".join(
        f"diff({' * '.join(term.factor_expressions)})" for term in spec.terms
    )
    formula = f"diff({response}) ~ {terms}"
    is_sorted = (np.diff(series.order) > 0).all()
    action = "Fit" if is_sorted else f"Sort by {series.time_name}, and fit"
    return f"{action} the first differences instead: {formula!r}."


def _choose_max_lag(row_count: int, rho: float) -> int:
    """Return Andrews's bandwidth for Bartlett weights and an AR(1) process."""
    rho = min(abs(rho), 0.97)
    persistence = (2 * rho / (1 - rho**2)) ** 2
    return min(math.ceil(1.1447 * (row_count * persistence) ** (1 / 3)), row_count // 4)


def _build_check_for_serial_correlation(
    fit: OLSEstimates, series: ResidualSeries
) -> Check:
    finding = (
        f"In {series.order_description}, the residuals have lag-1 autocorrelation "
        f"{series.rho:.2f} (Durbin-Watson about {2 * (1 - series.rho):.2f})"
    )
    if _is_spurious_regression(fit, series):
        return Check(
            p_value=series.p_value,
            finding=f"{finding}. The residual and input series trend over time, so "
            "the regression may be spurious under any standard errors.",
            remedy=_format_differencing_remedy(fit, series),
            unreliable_columns=fit.column_names,
        )
    lags = _choose_max_lag(fit.nobs, series.rho)
    if fit.cov_type == "HAC" and 2 * (fit.covariance_choice.lags or 0) >= lags:
        finding += ", and HAC standard errors allow for it."
        return Check(p_value=series.p_value, finding=finding)
    is_column = series.time_name in fit.model_data.table
    time_option = f", time={series.time_name!r}" if is_column else ""
    return Check(
        p_value=series.p_value,
        finding=f"{finding}.",
        remedy=f"Use cov='HAC', maxlags={lags}{time_option}.",
        covariance=CovarianceChoice(
            "HAC", time_order=series.order, lags=lags, time_name=series.time_name
        ),
    )


def _format_cluster_remedy(fit: OLSEstimates, name: str) -> str:
    suffix = "" if fit.cov_type in ("classical", "CR1", "CR2") else " in place of cov"
    return f"Use cluster={name!r}{suffix}."


def _build_check_for_panel_correlation(fit: OLSEstimates, panel: Panel) -> Check:
    return Check(
        p_value=panel.p_value,
        finding=f"Within each {panel.units.name}, in the order of {panel.time_name}, "
        f"the residuals have lag-1 autocorrelation {panel.rho:.2f}.",
        remedy=_format_cluster_remedy(fit, panel.units.name),
        covariance=CovarianceChoice("CR2", [panel.units]),
    )


def _build_check_for_clusters(
    fit: OLSEstimates, test: ClusterTest, p_value: float
) -> Check:
    grouping = test.grouping
    declared = fit.covariance_choice.groupings
    if declared and not is_nested(declared[0].codes, grouping.codes):
        covariance = CovarianceChoice("CR1", [declared[0], grouping])
        remedy = f"Use cluster={[declared[0].name, grouping.name]!r}."
    else:
        covariance = CovarianceChoice("CR2", [grouping])
        remedy = _format_cluster_remedy(fit, grouping.name)
    return Check(
        p_value=p_value,
        finding=f"Rows with the same {grouping.name} have correlated residuals: its "
        f"{grouping.group_count:,} clusters explain at least "
        f"{format_percent(test.intraclass_correlation)} of the residual variance.",
        remedy=remedy,
        covariance=covariance,
    )


def _is_serially_correlated(fit: OLSEstimates, series: ResidualSeries) -> bool:
    # Demeaning induces negative correlation within a level that has few rows.
    rho = series.rho if fit.spec.absorbed else abs(series.rho)
    if series.time_name:
        return series.p_value < _ALPHA and rho >= _MIN_RHO
    return series.p_value < _ALPHA_WITHOUT_TIME and rho >= _MIN_RHO_WITHOUT_TIME


def check_independence(fit: OLSEstimates) -> tuple[Check, ResidualSeries | None]:
    """Return the check, and the residual series if it is serially correlated."""
    data = fit.model_data
    residuals = fit.regression.residuals
    panel = find_panel(data, residuals)
    is_correlated = panel and panel.p_value < _ALPHA and panel.rho >= _MIN_RHO
    if panel and is_correlated and not is_within_clusters(panel.units, fit):
        return _build_check_for_panel_correlation(fit, panel), None
    series = analyse_residual_series(data, data.y, residuals)
    is_significant = series and series.time_name and series.p_value < _ALPHA
    if series and is_significant and not panel and _is_spurious_regression(fit, series):
        return _build_check_for_serial_correlation(fit, series), series
    clusters, p_value = find_undeclared_clusters(fit)
    if clusters:
        return _build_check_for_clusters(fit, clusters, p_value), None
    if fit.covariance_choice.groupings:
        finding = "Clustered standard errors allow for any dependence within clusters."
    elif panel:
        p_value = float(np.fmin(panel.p_value, p_value))
        finding = (
            f"Found no substantial autocorrelation within each {panel.units.name}, and "
            "no other cluster column."
        )
    elif not series:
        finding = "Found no cluster column, and the row order is uninformative."
    elif _is_serially_correlated(fit, series):
        return _build_check_for_serial_correlation(fit, series), series
    else:
        p_value = float(np.fmin(series.p_value, p_value))
        finding = (
            f"Found no substantial autocorrelation in {series.order_description}, and "
            "no cluster column."
        )
    return Check(p_value=p_value, finding=finding), None
