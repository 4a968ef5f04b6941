"""Colors, text escaping, axis formatting and drawing primitives shared by all plots."""

from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from .._numerics import Indices
from .._numerics.rows import sample_rows
from ..display import escape_control_characters

# Color-blind safe colors from the Okabe-Ito and Tol palettes. Series also differ in
# line style or marker, so that they can be distinguished in grayscale.
BLUE = "#0072B2"
RED = "#CC3311"
GREEN = "#009E73"
PURPLE = "#CC79A7"
LIGHT_BLUE = "#56B4E9"
BLACK = "#222222"
GREY = "#8a8a8a"
_PALETTE = [
    BLUE,
    RED,
    GREEN,
    PURPLE,
    "#E69F00",
    LIGHT_BLUE,
    BLACK,
    GREY,
    "#332288",
    "#999933",
    "#882255",
]
ERROR_COMPONENT_COLORS = {
    "inevitable": "#c9ced4",
    "wrong model": RED,
    "sampling": LIGHT_BLUE,
}
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": BLACK, "linestyle": ":"}
MAX_POINTS = 2000  # Keeps the scatter plot of a large table small and legible.
Z_95 = 1.959964  # The 0.975 quantile of the standard normal distribution.


def get_color(i: int) -> str:
    """Return the color of the series with index ``i``."""
    return _PALETTE[i % len(_PALETTE)]


def get_marker(i: int) -> str:
    """Return the marker of the series with index ``i``."""
    return "os^DvPX"[i % 7]


def escape_label(text: object, max_length: int = 40) -> str:
    """Truncate ``text`` and escape it so that matplotlib renders it verbatim."""
    label = escape_control_characters(str(text))
    if len(label) > max_length:
        label = label[: max_length - 1] + "\u2026"
    return label.replace("$", r"\$")


def format_legend_label(text: object) -> str:
    """Format ``text`` as a legend label."""
    label = escape_label(text, 28)
    # matplotlib omits labels that start with an underscore from the legend.
    return f" {label}" if label.startswith("_") else label


def ensure_axes(ax: Axes | None, size: tuple[float, float] = (4.8, 3.6)) -> Axes:
    """Return ``ax``, or if it is None, the Axes of a new figure of ``size`` inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def label_axes(
    ax: Axes,
    x_label: object,
    y_label: object,
    title: object = "",
    *,
    legend_columns: int = 3,
) -> Axes:
    """Set the axis labels and title, add a legend below the plot, and return ``ax``.

    The legend is omitted if ``legend_columns`` is 0 or no artist has a label.
    """
    ax.set(xlabel=escape_label(x_label, 60), ylabel=escape_label(y_label, 45))
    ax.set_title(escape_label(title, 52), loc="left")
    handles, _ = ax.get_legend_handles_labels()
    if handles and legend_columns:
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4,
            ncols=2 if len(handles) == 4 else legend_columns,
            frameon=False,
            fontsize="small",
            columnspacing=1.2,
        )
    sns.despine(ax=ax)
    return ax


def create_log_locator(low: float, high: float) -> LogLocator:
    """Locate ticks at powers of 10, and at 2 and 5 times them if the range is short."""
    return LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,))


def set_log_x_scale(ax: Axes) -> None:
    """Make the x-axis logarithmic, unless the data have fewer than two x values."""
    low, high = ax.dataLim.intervalx
    if low < high:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(create_log_locator(ax.dataLim.minposx, high))
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())


def set_category_ticks(ax: Axes, labels: Any) -> None:
    """Label the x positions 0, 1, ... with ``labels``."""
    count = len(labels)
    rotation: dict[str, Any] = {"rotation": 40, "ha": "right"} if count > 4 else {}
    ax.set_xticks(
        range(count), [escape_label(label, 18) for label in labels], **rotation
    )
    ax.set_xlim(-0.5, count - 0.5)


def fill_band(ax: Axes, x: Any, lower: Any, upper: Any, **options: Any) -> None:
    """Draw a translucent band between ``lower`` and ``upper``."""
    ax.fill_between(x, lower, upper, alpha=0.2, linewidth=0, **options)


def draw_estimates(
    ax: Axes,
    x: Any,
    y: Any,
    se: Any,
    series_index: int,
    markersize: float = 4,
    **line_options: Any,
) -> None:
    """Draw the estimates ``y`` against ``x`` with 95% intervals computed from ``se``.

    The intervals form a band, or an error bar if there is only one estimate.
    ``series_index`` selects the color and the marker.
    """
    order = np.argsort(np.atleast_1d(x))
    x, y, se = (np.atleast_1d(values)[order] for values in (x, y, se))
    half_width = Z_95 * se
    color = get_color(series_index)
    [line] = ax.plot(
        x,
        y,
        color=color,
        marker=get_marker(series_index),
        markersize=markersize,
        linewidth=1.4,
        **line_options,
    )
    if len(x) > 1:
        fill_band(ax, x, y - half_width, y + half_width, color=color)
    else:
        ax.vlines(x, y - half_width, y + half_width, color=color)
        line.set_linestyle("")


def draw_intervals(
    ax: Axes, labels: Any, estimates: Any, lower: Any, upper: Any, color: str = BLUE
) -> None:
    """Draw one horizontal interval per label, with the first at the top."""
    rows = np.arange(len(labels))
    ax.hlines(rows, lower, upper, color=color, linewidth=2)
    ax.scatter(estimates, rows, color=color, zorder=3, s=24)
    ax.set_yticks(rows, [escape_label(label, 24) for label in labels])
    ax.locator_params(axis="x", nbins=5)
    ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)


def sample_plot_rows(row_count: int) -> Indices:
    """Return the indices of a fixed random sample of at most `MAX_POINTS` rows."""
    return sample_rows(row_count, MAX_POINTS)


def draw_points(ax: Axes, x: Any, y: Any, color: str = GREY, **options: Any) -> None:
    """Draw a scatter plot, with smaller, rasterized markers if there are many."""
    defaults: dict[str, Any] = {"s": 16, "alpha": 0.75}
    if len(x) > 300:
        defaults = {"s": 8, "alpha": 0.45, "rasterized": True}
    sns.scatterplot(
        x=np.asarray(x),
        y=np.asarray(y),
        ax=ax,
        color=color,
        linewidth=0,
        legend=False,
        **defaults | options,
    )
