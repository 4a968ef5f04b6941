"""Plots of a `performance` result, or of any variable with a Monte Carlo error.

A factor is a dimension of the variable, and a cell is a combination of factor levels.
"""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import options
from ..errors import InputError
from ..provenance import read_json_attribute
from . import style

MAX_CURVES = 12
_MAX_PANELS = 36
_METHOD_FACTORS = ("analysis", "model", "estimator", "method")
_LEVEL_STRIP_HEIGHT = 0.13  # Per factor, as a fraction of the height of the Axes.


def _get_estimates(summary: xr.Dataset, name: str) -> tuple[xr.DataArray, ...]:
    """Return the variable ``name`` and its MCSE, both with at least one dimension."""
    choices = [key for key in summary if f"{key}_mcse" in summary]
    options.validate_choice("name", name, choices)
    if not summary[name].dims and not summary[f"{name}_mcse"].dims:
        summary = summary[[name, f"{name}_mcse"]].expand_dims(study=["all"])
    return xr.broadcast(summary[name], summary[f"{name}_mcse"])


def _validate_factors(values: xr.DataArray, **factors: str | None) -> None:
    """Check that each keyword argument is None or a dimension of ``values``."""
    for parameter, factor in factors.items():
        if factor is not None:
            options.validate_choice(parameter, factor, values.dims)


def _is_numeric(levels: xr.DataArray) -> bool:
    """Return whether a factor has more than one level and its levels are numbers."""
    return levels.dtype.kind in "if" and levels.size > 1


def choose_x_factor(values: xr.DataArray, hue: Hashable = None) -> Any:
    """Return the default factor for the x-axis, or None if ``values`` is a scalar.

    In order of priority, prefer a factor that differs from ``hue``, is numeric, does
    not index methods, and has the most levels.
    """
    return max(
        values.dims,
        key=lambda dim: (
            dim != hue,
            _is_numeric(values[dim]),
            dim not in _METHOD_FACTORS,
            values.sizes[dim],
        ),
        default=None,
    )


def choose_hue_factor(values: xr.DataArray, x: Hashable = None) -> Any:
    """Return the default factor for the curves, or None if no factor is eligible.

    Among the factors other than ``x`` with 2 to `MAX_CURVES` levels, prefer one that
    indexes methods, then one that is not numeric, then the one with the fewest levels.
    """
    return max(
        (dim for dim in values.dims if dim != x and 1 < values[dim].size <= MAX_CURVES),
        key=lambda dim: (
            dim in _METHOD_FACTORS,
            not _is_numeric(values[dim]),
            -values.sizes[dim],
        ),
        default=None,
    )


def _list_cells(values: xr.DataArray, *excluded: Hashable) -> list[dict[Any, int]]:
    """Return an ``isel`` indexer for each cell of the factors not in ``excluded``."""
    sizes = {dim: size for dim, size in values.sizes.items() if dim not in excluded}
    return [dict(zip(sizes, indices)) for indices in np.ndindex(*sizes.values())]


def _format_cell(values: xr.DataArray, cell: dict[Any, int]) -> str:
    """Return a label for the indexer ``cell``, such as "median, n=10"."""
    labels = []
    for dim, index in cell.items():
        level = values[dim].values[index]
        labels.append(level if isinstance(level, str) else f"{dim}={level}")
    return ", ".join(labels)


def _annotate_measure(
    ax: Axes, summary: xr.Dataset, name: str, x_label: object
) -> Axes:
    """Label the Axes, and draw the nominal value of the measure if it has one."""
    if name.endswith(("difference", "bias", "relative_error")):
        ax.axhline(0, **style.REFERENCE_LINE_STYLE)
    elif name.endswith("coverage"):
        alpha = read_json_attribute(summary.attrs).get("alpha", 0.05)
        ax.axhline(1 - alpha, **style.REFERENCE_LINE_STYLE)
    title = name.replace("_", " ")
    unit = " (%)" if name.startswith("relative_error") else ""
    return style.label_axes(ax, x_label, title + unit, title, legend_columns=2)


def measure(
    summary: xr.Dataset, name: str, *, x: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a variable against one factor, with 95% Monte Carlo intervals.

    Each cell of the remaining factors is drawn as a separate curve.

    Parameters
    ----------
    summary : Dataset
        Contains the variables ``name`` and ``<name>_mcse``.
    name : str
    x : str, optional
        The factor on the x-axis.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.replicate(lambda rng, n: {"b": rng.random(n).mean()}, {"n": [4, 9]}, 50)
    >>> ax = es.plot.measure(es.performance(ds["b"], truth=0.5), "mse")
    """
    values, mcse = _get_estimates(summary, name)
    _validate_factors(values, x=x)
    x = x or choose_x_factor(values)
    levels = values[x].values
    is_numeric = _is_numeric(values[x])
    cells = _list_cells(values, x)
    if len(cells) > MAX_CURVES:
        raise InputError(
            f"name={name!r} needs {len(cells)} curves, but the maximum is "
            f"{MAX_CURVES}. Select fewer cells with .sel(), or use facets or "
            "nested_loop."
        )
    ax = style.ensure_axes(ax)
    for i, cell in enumerate(cells):
        label = style.format_legend_label(_format_cell(values, cell))
        if is_numeric:
            style.draw_estimates(ax, levels, values[cell], mcse[cell], i, label=label)
        else:
            offset = 0.6 * ((i + 0.5) / len(cells) - 0.5)
            ax.errorbar(
                np.arange(len(levels)) + offset,
                values[cell].values,
                yerr=style.Z_95 * mcse[cell].values,
                fmt=style.get_marker(i),
                color=style.get_color(i),
                label=label,
            )
    if not is_numeric:
        style.set_category_ticks(ax, levels)
    elif 0 < 12 * levels.min() < levels.max():
        style.set_log_x_scale(ax)
    return _annotate_measure(ax, summary, name, x_label=x)


def facets(
    summary: xr.Dataset,
    name: str,
    *,
    x: str | None = None,
    hue: str | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw a grid of `measure` plots with shared axes.

    There is one panel for each cell of the factors other than ``x`` and ``hue``.

    Parameters
    ----------
    summary : Dataset
        Contains the variables ``name`` and ``<name>_mcse``.
    name : str
    x : str, optional
        The factor on the x-axis.
    hue : str, optional
        The factor with one curve per level.
    figure : Figure, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.replicate(lambda rng, n: {"b": rng.random(n).mean()}, {"n": [4, 9]}, 50)
    >>> figure = es.plot.facets(es.performance(ds["b"], truth=0.5), "bias")
    """
    values, _ = _get_estimates(summary, name)
    _validate_factors(values, x=x, hue=hue)
    x = x or choose_x_factor(values, hue)
    hue = hue or choose_hue_factor(values, x)
    cells = _list_cells(values, x, hue)
    panel_count = len(cells)
    if panel_count > _MAX_PANELS:
        raise InputError(
            f"name={name!r} needs {panel_count} panels, but the maximum is "
            f"{_MAX_PANELS}. Select fewer cells with .sel(), or use nested_loop."
        )
    # Use one column per level of the last panel factor if it has 2 to 4 levels.
    column_count = next((values.sizes[dim] for dim in reversed(cells[0])), 1)
    if not 1 < column_count <= 4:
        column_count = min(panel_count, 3)
    row_count = math.ceil(panel_count / column_count)
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(layout="constrained")
    figure.set_size_inches(0.8 + 2.9 * column_count, 0.8 + 2.4 * row_count)
    panels = figure.subplots(
        row_count, column_count, sharex=True, sharey=True, squeeze=False
    ).ravel()
    for ax, cell in zip(panels, cells):
        measure(summary.isel(cell), name, x=x, ax=ax)
        title = style.escape_label(_format_cell(values, cell))
        ax.set_title(title, loc="left", fontsize="medium")
        if legend := ax.get_legend():
            legend.remove()
        ax.label_outer()
    for ax in panels[panel_count:]:
        ax.remove()
    if hue is not None:
        figure.legend(
            *panels[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=4,
            frameon=False,
        )
    return figure


def _draw_factor_levels(ax: Axes, values: xr.DataArray, height: float) -> None:
    """Draw the level of each factor in each cell as step lines below ``ax``.

    ``height`` is the total height of the lines as a fraction of the height of ``ax``.
    """
    strip = ax.inset_axes((0, -height - 0.02, 1, height), sharex=ax)
    edges = np.arange(values.size + 1) - 0.5
    for i, (dim, indices) in enumerate(zip(values.dims, np.indices(values.shape))):
        last_index = indices.max()
        steps = 0.4 * np.append(indices, last_index) / max(last_index, 1) - i - 1
        strip.step(edges, steps, where="post", color=style.GREY, linewidth=1)
        levels = ", ".join(map(str, values[dim].values))
        label = style.escape_label(f"{dim}: {levels}", 60)
        strip.text(-0.5, -i - 0.5, label, fontsize="small", va="bottom")
    strip.set_ylim(-values.ndim - 0.05, 0)
    strip.axis("off")


def nested_loop(
    summary: xr.Dataset, name: str, *, hue: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a nested-loop plot: one step line per method over all cells of a design.

    The levels of the factors in each cell are drawn below the plot.

    Parameters
    ----------
    summary : Dataset
        Contains the variables ``name`` and ``<name>_mcse``.
    name : str
    hue : str, optional
        The factor with one line per level.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.replicate(lambda rng, n: {"b": rng.random(n).mean()}, {"n": [4, 9]}, 50)
    >>> ax = es.plot.nested_loop(es.performance(ds["b"], truth=0.5), "mse")
    """
    values, mcse = _get_estimates(summary, name)
    _validate_factors(values, hue=hue)
    if hue is None and values.ndim > 1:
        hue = choose_hue_factor(values)
    factors = [dim for dim in values.dims if dim != hue]
    if not factors:
        raise InputError(
            f"hue={hue!r} is the only factor of {name!r}, but nested_loop needs "
            "another for the x-axis. Use measure instead."
        )
    ax = style.ensure_axes(ax, size=(7.0, 4.5))
    cells = _list_cells(values, *factors)
    for i, cell in enumerate(cells):
        y = values[cell].values.ravel()
        half_width = style.Z_95 * mcse[cell].values.ravel()
        edges = np.arange(len(y) + 1) - 0.5
        color = style.get_color(i)
        label = style.format_legend_label(_format_cell(values, cell))
        ax.stairs(y, edges, baseline=None, color=color, label=label)
        style.fill_band(
            ax,
            edges.repeat(2)[1:-1],
            lower=(y - half_width).repeat(2),
            upper=(y + half_width).repeat(2),
            color=color,
        )
    ax.set_xticks([])
    strip_height = _LEVEL_STRIP_HEIGHT * len(factors)
    _draw_factor_levels(ax, values[cells[0]], strip_height)
    _annotate_measure(ax, summary, name, x_label="")
    if hue is not None:
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -strip_height - 0.03),
            ncols=3,
            frameon=False,
            fontsize="small",
        )
    return ax
