"""Figures of the partial effect of one input, or of a pair, in a `FittedModel`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .. import labels, options
from ..data import columns
from ..effects.partial import Axis, PartialEffect, compute_partial_effect
from ..errors import InputError
from ..inference.fitted_model import FittedModel
from ..models.intervals.limits import INTERVAL_KINDS
from . import style

_MAX_CURVES = 6


def format_x_ticks(ax: Axes, axis: Axis) -> None:
    """Label the x-axis with levels or dates, if ``axis`` has them."""
    if axis.levels is not None:
        style.set_category_ticks(ax, axis.levels)
    elif columns.get_time_unit(axis.grid) == columns.DATE_UNIT:
        ax.xaxis_date()  # matplotlib also counts days from 1970
        ax.tick_params(axis="x", rotation=30)


def _draw_curve(
    ax: Axes, axis: Axis, curve: pd.DataFrame, color: str, label: str, shift: float = 0
) -> None:
    """Draw a line with a band, or for levels, error bars offset by ``shift``."""
    x = axis.grid_coordinates
    if axis.levels is None:
        ax.plot(x, curve["fit"], color=color, linewidth=2, label=label)
        style.fill_band(ax, x, curve["lower"], curve["upper"], color=color)
    else:
        ax.plot(x + shift, curve["fit"], "o", color=color, label=label)
        ax.vlines(x + shift, curve["lower"], curve["upper"], color=color, linewidth=2)
    format_x_ticks(ax, axis)


def _draw_single_effect(ax: Axes, effect: PartialEffect, kind: str) -> Axes:
    (axis,) = effect.axes
    if effect.partial_residuals is not None:
        x = axis.row_coordinates
        if axis.levels is not None:
            x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
        label = "partial residuals" if effect.has_other_inputs else "data"
        style.draw_points(ax, x, effect.partial_residuals, label=label)
    label = "fit"
    if effect.curve["lower"].notna().any():
        interval = "simultaneous band" if kind == "band" else f"{kind} interval"
        label = f"fit, 95% {interval}"
    _draw_curve(ax, axis, effect.curve, style.BLUE, label)
    return style.label_axes(
        ax, axis.label, effect.response_label, f"Effect of {axis.label}"
    )


def _draw_effect_by_level(
    ax: Axes, effect: PartialEffect, levels: list[object]
) -> Axes:
    x_axis, level_axis = effect.axes
    point_count = len(x_axis.grid)
    for i, level in enumerate(levels):
        _draw_curve(
            ax,
            x_axis,
            effect.curve.iloc[i * point_count : (i + 1) * point_count],
            color=style.get_color(i),
            label=style.format_legend_label(f"{level_axis.label} = {level}"),
            shift=0.5 * ((i + 0.5) / len(levels) - 0.5),
        )
    title = f"{x_axis.label} by {level_axis.label}"
    return style.label_axes(ax, x_axis.label, effect.response_label, title)


def _draw_surface(ax: Axes, effect: PartialEffect) -> Axes:
    x, y = effect.axes
    fit = np.ma.masked_invalid(effect.curve["fit"]).reshape(len(y.grid), -1)
    if fit.count():
        contours = ax.contourf(
            x.grid_coordinates, y.grid_coordinates, fit, levels=10, cmap="viridis"
        )
        ax.figure.colorbar(
            contours, ax=ax, label=style.escape_label(effect.response_label)
        )
    style.draw_points(
        ax, x.row_coordinates, y.row_coordinates, style.BLACK, s=4, alpha=0.5
    )
    ax.grid(False)
    format_x_ticks(ax, x)
    return style.label_axes(ax, x.label, y.label, f"{x.label} with {y.label}")


def _resolve_inputs(term: str | Sequence[str] | None, inputs: list[str]) -> list[str]:
    """Return the input names that the argument ``term`` of `effect` refers to."""
    if term is None:
        if len(inputs) != 1:
            raise InputError(f"term is required. Choose an input from {inputs}.")
        return inputs
    if isinstance(term, str):
        is_name = labels.find_column(term, inputs) is not None
        term = [term] if is_name else [part.strip(" `") for part in term.split(":")]
    return [inputs[labels.require_column(name, inputs)] for name in term]


def effect(
    model: FittedModel,
    term: str | Sequence[str] | None = None,
    *,
    kind: str = "confidence",
    ax: Axes | None = None,
) -> Axes:
    """Plot the fit along one input, with a band and partial residuals, or over a pair.

    Other inputs are held at their median or most frequent level. Nothing is drawn far
    from the data.

    Parameters
    ----------
    model : FittedModel
        Such as a result of `ols` or `smooth`, or a model of `compare`.
    term : str or pair of str, optional
        A column, or a pair as "tv:radio" or ("tv", "radio"). It may be omitted if
        there is one input.
    kind : {"confidence", "band", "prediction"}
    ax : Axes, optional

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 80))
    >>> result = es.compare("y ~ a + b", {"a": a, "b": b, "y": a * b + noise})
    >>> ax = es.plot.effect(result.best, "a:b")
    """
    if not isinstance(model, FittedModel):
        raise InputError(
            f"model is a {type(model).__name__}, but it must be a FittedModel, such as "
            "a result of ols or smooth."
        )
    options.validate_choice("kind", kind, INTERVAL_KINDS)
    names = _resolve_inputs(term, model.spec.input_names)
    result = compute_partial_effect(model, names, kind)
    ax = style.ensure_axes(ax)
    if len(names) == 1:
        return _draw_single_effect(ax, result, kind)
    if levels := result.axes[1].levels:
        return _draw_effect_by_level(ax, result, levels[:_MAX_CURVES])
    return _draw_surface(ax, result)
