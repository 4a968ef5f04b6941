"""Figures of a fit's coefficients and residuals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from .._numerics import Floats, Indices
from ..errors import InputError
from ..inference.fitted_model import FittedModel
from ..inference.parametric_model import ParametricModel
from ..regression.ols_result import OLSResult
from . import style

_MAX_COEFFICIENTS = 20
_EXTREME_ROW_COUNT = 30
_LABELLED_ROW_COUNT = 3
_MIN_ROWS_PER_BIN = 10
_MIN_BINS = 3
_MAX_BINS = 12


def _select_drawn_rows(magnitudes: Floats) -> Indices:
    """Return a sample of the rows, together with those of the largest magnitudes."""
    extreme_rows = np.argsort(-np.nan_to_num(magnitudes))[:_EXTREME_ROW_COUNT]
    return np.union1d(style.sample_plot_rows(len(magnitudes)), extreme_rows)


def _compute_influence(fit: OLSResult) -> pd.DataFrame:
    if not isinstance(fit, OLSResult):
        raise InputError(
            f"fit is a {type(fit).__name__}, but studentised residuals require a "
            "result of ols. Use plot.residuals."
        )
    return fit.influence()


def _build_slope_table(fit: ParametricModel) -> tuple[pd.DataFrame, str]:
    """Return the coefficients to draw, and the figure's title."""
    title = "95% intervals"
    if isinstance(fit, OLSResult):
        recommended = fit.check_report.recommended_fit
        table = recommended.build_truncated_coefficient_table().loc[fit.column_names]
        title += f", {recommended.cov_type}"
    else:
        table = fit.build_coefficient_table()
    if len(table) > 1 and fit.spec.has_intercept:
        table = table.drop(fit.spec.intercept_name, errors="ignore")
    return table, title


def coefficients(
    fit: ParametricModel, *, standardise: bool = False, ax: Axes | None = None
) -> Axes:
    """Plot the slopes with 95% intervals, under the recommended covariance.

    If there are more than 20 slopes, the 20 with the largest |t| are drawn.

    Parameters
    ----------
    fit : result of `ols`, or another ParametricModel
    standardise : bool
        For `ols`, show the change in the response for one standard deviation of each
        column.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.0, 2.9, 5.3, 7.0, 8.8]})
    >>> ax = es.plot.coefficients(fit)
    """
    table, title = _build_slope_table(fit)
    limits = table[["estimate", "lower", "upper"]]
    x_label = "coefficient"
    if standardise and isinstance(fit, OLSResult):
        linear_fit = fit.linear_fit
        has_intercept_and_slope = fit.first_slope_index == 1 < len(fit.names)
        if linear_fit.coef_transform is None and has_intercept_and_slope:
            norms = linear_fit.solution.factor.norms  # of the centred columns
            limits = limits.mul(norms[1 : len(table) + 1] / norms[0], axis=0)
            x_label = "effect of one standard deviation"
    ranked = np.argsort(-table["t"].abs().fillna(0).to_numpy(), kind="stable")
    limits = limits.iloc[np.sort(ranked[:_MAX_COEFFICIENTS])]
    labels = [
        f"{name} (undefined)" if np.isnan(estimate) else name
        for name, estimate in limits["estimate"].items()
    ]
    ax = style.ensure_axes(ax)
    ax.axvline(0, color=style.GREY, linewidth=1)
    style.draw_intervals(
        ax, labels, limits["estimate"], limits["lower"], limits["upper"]
    )
    return style.label_axes(ax, x_label, "", title)


def residuals(fit: FittedModel, *, ax: Axes | None = None) -> Axes:
    """Plot residuals against fitted values, with binned means that show any trend.

    Parameters
    ----------
    fit : FittedModel
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.0, 2.9, 5.3, 7.0, 8.8]})
    >>> ax = es.plot.residuals(fit)
    """
    if fit.spec.class_count > 2:
        raise InputError("plot.residuals requires a numeric or binary response.")
    fitted = fit.fitted
    values = fit.resid.to_numpy()
    label = "residual"
    if fit.model_data.weights is not None:
        values = values * np.sqrt(fit.model_data.weights)
        label = "weighted residual"
    rows = _select_drawn_rows(np.abs(values))
    ax = style.ensure_axes(ax)
    style.draw_points(ax, fitted[rows], values[rows], style.BLUE)
    ax.axhline(0, color=style.GREY, linewidth=1)
    bin_count = min(fit.nobs // _MIN_ROWS_PER_BIN, _MAX_BINS)
    if bin_count >= _MIN_BINS:
        edges = np.quantile(fitted, np.linspace(0, 1, bin_count + 1)[1:-1])
        points = pd.DataFrame({"x": fitted, "y": values})
        x, y = points.groupby(np.searchsorted(edges, fitted)).mean().to_numpy().T
        ax.plot(x, y, "o-", color=style.RED, markersize=4, label="mean in each bin")
    return style.label_axes(ax, "fitted value", label, "Residuals")


def qq(fit: OLSResult, *, ax: Axes | None = None) -> Axes:
    """Plot studentised residuals against normal quantiles.

    Parameters
    ----------
    fit : result of `ols`
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.0, 2.9, 5.3, 7.0, 8.8]})
    >>> ax = es.plot.qq(fit)
    """
    observed = np.sort(_compute_influence(fit)["standard_resid"].dropna())
    expected = ndtri((np.arange(len(observed)) + 0.5) / max(len(observed), 1))
    rows = _select_drawn_rows(np.abs(expected))
    ax = style.ensure_axes(ax)
    style.draw_points(ax, expected[rows], observed[rows], style.BLUE)
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=1)
    return style.label_axes(ax, "normal quantile", "studentised residual", "Normal Q-Q")


def influence(fit: OLSResult, *, ax: Axes | None = None) -> Axes:
    """Plot studentised residuals against leverage.

    The three rows of largest Cook's distance are labelled.

    Parameters
    ----------
    fit : result of `ols`
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.0, 2.9, 5.3, 7.0, 8.8]})
    >>> ax = es.plot.influence(fit)
    """
    table = _compute_influence(fit).dropna(subset="cooks_d")
    table = table.iloc[_select_drawn_rows(table["cooks_d"].to_numpy())]
    ax = style.ensure_axes(ax)
    style.draw_points(ax, table["hat_diag"], table["standard_resid"], style.BLUE)
    for label, row in table.nlargest(_LABELLED_ROW_COUNT, "cooks_d").iterrows():
        point = row["hat_diag"], row["standard_resid"]
        ax.plot(*point, "o", color=style.RED, markersize=5)
        ax.annotate(
            style.escape_label(label, 16),
            point,
            xytext=(-4, 4),
            textcoords="offset points",
            fontsize="small",
            ha="right",
        )
    ax.axhline(0, color=style.GREY, linewidth=1)
    ax.locator_params(axis="x", nbins=5)
    return style.label_axes(ax, "leverage", "studentised residual", "Influence")
