"""Plots of `simulate` and `cross_validate` results, with 95% intervals."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes

from .. import options
from ..errors import InputError
from ..selection.compare.comparison import Comparison
from . import style
from .cells import (
    get_component_names,
    get_error_label,
    is_classification,
    list_families,
    select_cell,
)

_BAYES_LABEL = "Bayes (inevitable)"
_MAX_DEFAULT_TERMS = 6


def _iter_families(
    ds: xr.Dataset, families: Iterable[str] | None
) -> Iterator[tuple[int, str, xr.Dataset]]:
    """Yield the index, the name and the models of each selected family.

    The index counts all families in ``ds``, so a family has the same color in every
    plot, whichever families are selected.
    """
    all_families = list_families(ds)
    if isinstance(families, str):
        families = [families]
    for family in all_families if families is None else families:
        options.validate_choice("families", family, all_families)
        models = ds.isel(model=ds["family"].values == family)
        yield all_families.index(family), family, models


def _draw_family(
    ax: Axes,
    values: xr.DataArray,
    se: xr.DataArray,
    df: xr.DataArray,
    series_index: int,
    label: str,
    is_hollow: bool = False,
) -> None:
    """Draw ``values`` for the models of one family against their degrees of freedom."""
    label = style.format_legend_label(label)
    if not df.count():
        # Third-party estimators have no smoother matrix, and so no degrees of freedom.
        color = style.get_color(series_index)
        for value in values.values:
            ax.axhline(value, color=color, linestyle="-.", linewidth=1, label=label)
            label = ""  # One legend entry per family.
        return
    markersize = 6 if df.size == 1 else 4
    line_options: dict[str, Any] = {"markersize": markersize, "zorder": 4}
    if is_hollow:
        # Larger than filled markers and behind them, so that neither hides the other.
        line_options = {
            "markersize": 1.6 * markersize,
            "markerfacecolor": "none",
            "linestyle": "--",
        }
    style.draw_estimates(ax, df, values, se, series_index, label=label, **line_options)


def _label_df_axes(
    ax: Axes, ds: xr.Dataset, y_label: str, title: str, legend_columns: int = 2
) -> Axes:
    """Scale and label an Axes whose x-axis is the degrees of freedom."""
    if ds["df"].min() < ds["df"].max():
        style.set_log_x_scale(ax)
    x_label = "degrees of freedom (N/k for k-NN)"
    return style.label_axes(ax, x_label, y_label, title, legend_columns=legend_columns)


def _draw_comparison_errors(ax: Axes, comparison: Comparison) -> Axes:
    for i, (model, row) in enumerate(comparison.table.dropna(subset="df").iterrows()):
        color = style.get_color(i)
        ax.vlines(row["df"], row["lower"], row["upper"], color=color, alpha=0.5)
        ax.plot(
            row["df"],
            row["error"],
            style.get_marker(i),
            color=color,
            alpha=0.8,
            label=style.format_legend_label(model),
        )
    style.set_log_x_scale(ax)
    return style.label_axes(
        ax, "degrees of freedom", comparison.measure, "Error and flexibility"
    )


def _draw_cross_validation_errors(
    ax: Axes, ds: xr.Dataset, families: Iterable[str] | None
) -> Axes:
    for i, family, models in _iter_families(ds, families):
        _draw_family(ax, models["error"], models["error_se"], models["df"], i, family)
    for model, criterion, marker, markersize in (
        (ds.attrs["best"], "lowest error", "*", 9),
        (ds.attrs["one_se"], "one-SE rule", "D", 12),
    ):
        if model in ds["model"]:
            ax.plot(
                ds["df"].loc[model],
                ds["error"].loc[model],
                marker,
                color=style.BLACK,
                label=style.escape_label(f"{criterion}: {model}"),
                markersize=markersize,
                markerfacecolor="none",
                zorder=5,
            )
    return _label_df_axes(ax, ds, ds.attrs["loss"], "Cross-validated error")


def error_curve(
    result: xr.Dataset | Comparison,
    *,
    scenario: str | None = None,
    n: int | None = None,
    families: Iterable[str] | None = None,
    train: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot the error against the degrees of freedom (ESL Figure 2.4).

    Parameters
    ----------
    result : result of `simulate`, `cross_validate` or `compare`
    scenario : str, optional
        Required if the study has several scenarios.
    n : int, optional
        Required if the study has several sample sizes.
    families : list of str, optional
        The model families to draw. The default is all.
    train : bool
        Whether to draw the training error as well as the test error.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.simulate(es.scenario2(), reps=5)
    >>> ax = es.plot.error_curve(ds)
    """
    ax = style.ensure_axes(ax)
    if not isinstance(result, xr.Dataset):
        return _draw_comparison_errors(ax, result)
    if "error_se" in result:
        return _draw_cross_validation_errors(ax, result, families)
    cell = select_cell(result, scenario=scenario, n=n)
    for i, family, models in _iter_families(cell, families):
        df = models["df"]
        label = f"{family}, test" if train else family
        _draw_family(
            ax, models["test_error_mean"], models["test_error_mcse"], df, i, label
        )
        if train and df.count():
            _draw_family(
                ax,
                models["train_error_mean"],
                models["train_error_mcse"],
                df,
                series_index=i,
                label=f"{family}, training",
                is_hollow=True,
            )
    ax.axhline(
        cell["bayes_error"].item(), label=_BAYES_LABEL, **style.REFERENCE_LINE_STYLE
    )
    title = "Training and test error" if train else "Test error of each family"
    return _label_df_axes(ax, cell, get_error_label(cell), title, legend_columns=3)


def bias_variance(
    ds: xr.Dataset,
    *,
    scenario: str | None = None,
    n: int | None = None,
    families: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot squared bias and variance against degrees of freedom (ESL equation 2.47).

    Parameters
    ----------
    ds : result of `simulate`
    scenario, n, families
        As in `error_curve`.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.simulate(es.scenario2(), reps=5)
    >>> ax = es.plot.bias_variance(ds)
    """
    cell = select_cell(ds, scenario=scenario, n=n)
    ax = style.ensure_axes(ax)
    for i, family, models in _iter_families(cell, families):
        for name, label in {"bias2": "squared bias", "variance": "variance"}.items():
            _draw_family(
                ax,
                models[name],
                models[f"{name}_mcse"],
                models["df"],
                series_index=i,
                label=f"{family}, {label}",
                is_hollow=name == "variance",
            )
    ax.axhline(float(cell["noise"].max()), label="noise", **style.REFERENCE_LINE_STYLE)
    return _label_df_axes(ax, cell, "squared error of the fit", "Bias and variance")


def error_split(
    ds: xr.Dataset,
    *,
    scenario: str | None = None,
    n: int | None = None,
    models: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the wrong-model and sampling components of each model's test error.

    The bars start at the inevitable (Bayes) error. In classification the sampling
    component can be negative, and its bar then extends to the left.

    Parameters
    ----------
    ds : result of `simulate`
    scenario, n
        As in `error_curve`.
    models : list of str, optional
        The models to draw. The default is all.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.simulate(es.scenario2(), reps=5)
    >>> ax = es.plot.error_split(ds)
    """
    cell = select_cell(ds, scenario=scenario, n=n)
    if models is not None:
        cell = cell.sel(model=list(models))
    inevitable = float(
        cell["bayes_error" if is_classification(cell) else "noise"].max()
    )
    wrong_model, sampling = (cell[name].values for name in get_component_names(cell))
    rows = range(len(sampling))
    ax = style.ensure_axes(ax)
    ax.barh(
        rows,
        wrong_model,
        height=0.7,
        left=inevitable,
        color=style.RED,
        label="wrong model",
    )
    ax.barh(
        rows,
        sampling,
        height=0.7,
        left=inevitable + np.where(sampling > 0, wrong_model, 0),
        color=style.LIGHT_BLUE,
        label="sampling\n(negative: left)" if any(sampling < 0) else "sampling",
    )
    ax.axvline(
        inevitable, label=f"inevitable: {inevitable:.3g}", **style.REFERENCE_LINE_STYLE
    )
    error = cell["test_error_mean"].values
    half_width = style.Z_95 * cell["test_error_mcse"].values
    style.draw_intervals(
        ax,
        cell["model"].values,
        error,
        lower=error - half_width,
        upper=error + half_width,
        color=style.BLACK,
    )
    # The empty line only supplies a legend entry.
    ax.plot([], [], "o", color=style.BLACK, markersize=4, label="test error")
    ax.use_sticky_edges = False
    ax.grid(False, axis="y")
    return style.label_axes(ax, get_error_label(cell), "", "Error decomposition")


def learning_curve(
    ds: xr.Dataset,
    *,
    scenario: str | None = None,
    models: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the test error against the number of training rows.

    Parameters
    ----------
    ds : result of `simulate`
    scenario : str, optional
        Required if the study has several scenarios.
    models : list of str, optional
        The models to draw. The default is all.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.simulate(es.scenario1(), es.KNN(5), n=[20, 80], reps=5)
    >>> ax = es.plot.learning_curve(ds)
    """
    ds = select_cell(ds, scenario=scenario)
    ax = style.ensure_axes(ax)
    for i, model in enumerate(ds["model"].values if models is None else models):
        curve = ds.sel(model=model)
        style.draw_estimates(
            ax,
            curve["n"],
            curve["test_error_mean"],
            curve["test_error_mcse"],
            series_index=i,
            label=style.format_legend_label(model),
        )
    ax.axhline(
        ds["bayes_error"].item(), label=_BAYES_LABEL, **style.REFERENCE_LINE_STYLE
    )
    style.set_log_x_scale(ax)
    return style.label_axes(ax, "training rows", get_error_label(ds), "Learning curves")


def sampling_distribution(
    ds: xr.Dataset,
    *,
    scenario: str | None = None,
    n: int | None = None,
    terms: Iterable[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot histograms of the least-squares coefficients, with their population values.

    Parameters
    ----------
    ds : result of `simulate`
    scenario, n
        As in `error_curve`.
    terms : list of str, optional
        The terms to draw. The default is the first six.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.simulate(es.scenario2(), reps=5)
    >>> ax = es.plot.sampling_distribution(ds)
    """
    if "coef" not in ds:
        raise InputError(
            "ds has no variable 'coef'. Include LeastSquares() in the models passed to "
            "simulate."
        )
    cell = select_cell(ds, scenario=scenario, n=n)
    if terms is None:
        terms = cell["term"].values[:_MAX_DEFAULT_TERMS]
    ax = style.ensure_axes(ax)
    for i, term in enumerate(terms):
        estimates = cell["coef"].sel(term=term).dropna("rep").values
        # Skip a term whose estimates are undefined, or constant up to rounding error.
        if estimates.size and np.ptp(estimates) > 1e-9 * abs(estimates).max():
            color = style.get_color(i)
            sns.histplot(
                x=estimates,
                ax=ax,
                color=color,
                element="step",
                alpha=0.35,
                bins=min(25, 3 + estimates.size // 12),
                label=style.format_legend_label(term),
            )
            true_value = cell["coef_true"].sel(term=term).item()
            ax.axvline(true_value, color=color, linestyle="--")
    return style.label_axes(
        ax,
        "estimate (dashed: population value)",
        "replications",
        "Least-squares coefficients",
    )
