"""Figures of `compare`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes

from .. import options
from ..display import format_number, format_percent
from ..effects.partial import (
    build_typical_rows,
    compute_partial_effect,
    rank_numeric_inputs,
)
from ..errors import InputError
from ..selection.compare.comparison import Comparison
from . import style
from .effects import format_x_ticks
from .smoothers import draw_class_points, draw_decision_regions, make_grid

BUDGET_SIZE_INCHES = (7.0, 2.1)
_MIN_LABELLED_SHARE = 0.08  # a narrower bar segment cannot fit its percentage label
_BOUNDARY_GRID_SIZE = 110
_MAX_CLASSES_IN_LEGEND = 12
_MAX_LABELLED_CLASSES = 20


def list_main_models(comparison: Comparison) -> list[str]:
    """Return "linear", and the name of the best flexible model if there is one."""
    return ["linear"] if comparison.rival is None else ["linear", comparison.rival]


def budget(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot the formula's error as one bar: inevitable, wrong model and sampling.

    Parameters
    ----------
    comparison : result of `compare`
    ax : Axes, optional

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 80))
    >>> result = es.compare("y ~ a + b", {"a": a, "b": b, "y": a * b + noise})
    >>> ax = es.plot.budget(result)
    """
    ax = style.ensure_axes(ax, BUDGET_SIZE_INCHES)
    parts = comparison.budget["estimate"]
    total = parts.sum() or 1.0
    left = 0.0
    for part, width in parts.items():
        label = f"{part}: {format_number(width, 3)}"
        ax.barh(
            0,
            width,
            0.7,
            left=left,
            color=style.ERROR_COMPONENT_COLORS[str(part)],
            label=label,
        )
        if width > _MIN_LABELLED_SHARE * total:
            color = "white" if part == "wrong model" else style.BLACK
            text = format_percent(width / total)
            ax.text(left + width / 2, 0, text, ha="center", va="center", color=color)
        left += width
    upper = float(comparison.budget["upper"]["inevitable"])
    if upper < total:
        ax.vlines(
            upper, -0.5, 0.5, label="inevitable at most", **style.REFERENCE_LINE_STYLE
        )
    ax.set(yticks=[], xlim=(0, total), ylim=(-0.5, 0.5))
    ax.grid(False)
    x_label = f"{comparison.measure} on new rows"
    style.label_axes(ax, x_label, "", comparison.formula, legend_columns=4)
    sns.despine(ax=ax, left=True)
    return ax


def differences(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot each model's error minus that of least squares, with 95% intervals.

    Parameters
    ----------
    comparison : result of `compare`
    ax : Axes, optional

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 80))
    >>> result = es.compare("y ~ a + b", {"a": a, "b": b, "y": a * b + noise})
    >>> ax = es.plot.differences(result)
    """
    ax = style.ensure_axes(ax)
    table = comparison.differences.drop("linear")
    ax.axvline(0, **style.REFERENCE_LINE_STYLE)
    style.draw_intervals(
        ax, table.index, table["estimate"], table["lower"], table["upper"]
    )
    return style.label_axes(
        ax, "difference in error (left is better)", "", "Against least squares"
    )


def partial_fits(
    comparison: Comparison,
    column: str | None = None,
    *,
    models: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot models' curves along one numeric input, with the others at typical values.

    Parameters
    ----------
    comparison : result of `compare`
        A regression or binary classification comparison.
    column : str, optional
        By default the input most related to the response.
    models : list of str, optional
        By default "linear" and ``comparison.rival``.
    ax : Axes, optional

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 80))
    >>> result = es.compare("y ~ a + b", {"a": a, "b": b, "y": a * b + noise})
    >>> ax = es.plot.partial_fits(result, "a")
    """
    choices = rank_numeric_inputs(comparison.best.model_data)
    if not choices or comparison.best.spec.class_count > 2:
        raise InputError(
            "partial_fits requires a numeric input and a numeric or binary response."
        )
    column = choices[0] if column is None else column
    options.validate_choice("column", column, choices)
    ax = style.ensure_axes(ax)
    for i, name in enumerate(models or list_main_models(comparison)):
        options.validate_choice("model", name, comparison.models)
        effect = compute_partial_effect(comparison.models[name], [column], kind=None)
        (axis,) = effect.axes
        ax.plot(
            axis.grid_coordinates,
            effect.curve["fit"],
            color=style.get_color(i),
            label=style.format_legend_label(name),
            linestyle="-" if i else "--",
            linewidth=2,
            zorder=3,
        )
    if effect.partial_residuals is not None:
        style.draw_points(ax, axis.row_coordinates, effect.partial_residuals)
    format_x_ticks(ax, axis)
    return style.label_axes(
        ax, axis.label, effect.response_label, f"Fit along {column}"
    )


def choose_boundary_inputs(comparison: Comparison) -> list[str]:
    """Return up to two numeric inputs, not times, most related to the response."""
    data = comparison.best.model_data
    names = rank_numeric_inputs(data)
    return [name for name in names if not data.spec.variables[name].time_unit][:2]


def table_boundary(
    comparison: Comparison, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot a model's decision regions in the two most informative numeric inputs.

    The other inputs are held at typical values.

    Parameters
    ----------
    comparison : result of `compare`
        A classification comparison.
    model : str, optional
        By default ``comparison.best``.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(80, seed=0)
    >>> result = es.compare("y ~ a + b", {"a": X[:, 0], "b": X[:, 1], "y": y})
    >>> ax = es.plot.table_boundary(result, "knn")
    """
    classes = comparison.best.classes
    names = choose_boundary_inputs(comparison)
    if classes is None or len(names) < 2:
        raise InputError(
            "table_boundary requires a classification comparison with 2 numeric inputs."
        )
    model = model or comparison.best.name
    options.validate_choice("model", model, comparison.models)
    fitted = comparison.models[model]
    data = fitted.model_data
    rows = style.sample_plot_rows(len(data))
    X = np.column_stack([data.get_variable(name)[rows] for name in names])
    # No padding: beyond the data a transform such as log may be undefined.
    x1, x2 = make_grid(X, _BOUNDARY_GRID_SIZE, padding_fraction=0.0)
    grid = build_typical_rows(data, x1.size)
    grid[names] = np.column_stack([x1.ravel(), x2.ravel()])
    predictions = fitted.evaluate(fitted.encode_rows(grid).X, classify=True)
    codes = predictions.classes[0]
    margin = predictions.values[0, 0] - 0.5
    has_margin = len(classes) == 2 and np.array_equal(margin > 0, codes == 1)
    ax = style.ensure_axes(ax)
    draw_decision_regions(
        ax,
        x1,
        x2,
        codes=np.where(predictions.is_undefined[0], -1, codes),
        class_count=len(classes),
        margin=margin if has_margin else None,
        label=None,
    )
    draw_class_points(ax, X, data.class_codes[rows], classes.tolist())
    ax.use_sticky_edges = False
    ax.autoscale()
    column_count = 4 if len(classes) <= _MAX_CLASSES_IN_LEGEND else 0
    title = f"Regions of {model}"
    return style.label_axes(ax, names[0], names[1], title, legend_columns=column_count)


def confusion(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out predictions of ``comparison.best`` against the true classes.

    Parameters
    ----------
    comparison : result of `compare`
        A classification comparison.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(80, seed=0)
    >>> result = es.compare("y ~ a + b", {"a": X[:, 0], "b": X[:, 1], "y": y})
    >>> ax = es.plot.confusion(result)
    """
    if comparison.confusion is None:
        raise InputError("confusion requires a classification comparison.")
    ax = style.ensure_axes(ax)
    labels = [style.escape_label(label, 14) for label in comparison.confusion.index]
    has_labels = len(labels) <= _MAX_LABELLED_CLASSES
    ticks: Any = labels if has_labels else False
    sns.heatmap(
        comparison.confusion.to_numpy(),
        annot=has_labels,
        fmt="d",
        cmap="Blues",
        cbar=not has_labels,
        xticklabels=ticks,
        yticklabels=ticks,
        annot_kws={"size": "medium" if len(labels) <= 6 else "x-small"},
        ax=ax,
    )
    ax.tick_params(axis="y", rotation=0)
    return style.label_axes(
        ax, "predicted", "true", f"Held-out classes: {comparison.best.name}"
    )
