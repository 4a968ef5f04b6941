"""The zip plot of the confidence intervals in one cell of a simulation study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import stdtr, stdtrit

from ..errors import InputError
from ..simulation.performance import performance
from . import style

_MAX_INTERVALS = 400


def zip_plot(
    estimate: Any,
    truth: Any,
    se: Any,
    *,
    df: Any = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot the confidence interval of each replication, ranked by its p-value.

    The p-value tests the true value. Intervals that exclude the true value are red, so
    with nominal coverage the color changes at the centile 100 * (1 - alpha).

    Parameters
    ----------
    estimate, truth, se, df, alpha
        As in `performance`, for a single cell.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ds = es.replicate(lambda rng, n: {"b": rng.random(n).mean()}, {"n": [4, 9]}, 50)
    >>> ax = es.plot.zip_plot(ds["b"].sel(n=4), truth=0.5, se=0.144)
    """
    summary = performance(estimate, truth, se, df=df, alpha=alpha)
    coverage = summary["coverage"]
    if coverage.size != 1:
        raise InputError(
            f"zip_plot draws a single cell, but the inputs vary along {coverage.dims}. "
            "Select one cell with .sel()."
        )
    error, se, df = np.broadcast_arrays(
        np.ravel(estimate - truth), np.ravel(se), np.ravel(np.inf if df is None else df)
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # se can be 0.
        z = np.where(error == 0, 0.0, np.abs(error / se))
    valid_rows = np.flatnonzero((se >= 0) & ~np.isnan(error))
    ranked_rows = valid_rows[np.argsort(-stdtr(df, -z)[valid_rows])]

    interval_count = len(ranked_rows)
    ranks = np.linspace(
        0, interval_count - 1, min(interval_count, _MAX_INTERVALS), dtype=int
    )
    rows = ranked_rows[ranks]
    centile = 100 * (ranks + 0.5) / max(interval_count, 1)
    centre = error[rows]
    half_width = stdtrit(df[rows], 1 - alpha / 2) * se[rows]
    is_covered = np.abs(centre) <= half_width

    ax = style.ensure_axes(ax)
    for mask, color, label in (
        (is_covered, style.BLUE, "covers"),
        (~is_covered, style.RED, "does not cover"),
    ):
        ax.hlines(
            centile[mask],
            (centre - half_width)[mask],
            (centre + half_width)[mask],
            color=color,
            linewidth=0.6,
            label=label,
            rasterized=True,
        )
        is_point = mask & (half_width == 0)
        if is_point.any():
            ax.plot(centre[is_point], centile[is_point], ".", color=color, markersize=2)
    ax.locator_params(axis="x", nbins=5)
    ax.axvline(0, color=style.BLACK, linewidth=1)
    ax.axhline(100 * (1 - alpha), label="nominal", **style.REFERENCE_LINE_STYLE)
    mcse = summary["coverage_mcse"].item()
    title = f"Coverage {100 * coverage.item():.1f}% (MCSE {100 * mcse:.1f})"
    return style.label_axes(
        ax, "interval minus the true value", "centile of |z|", title
    )
