"""Plots of a `dimension_study` result. Bands are 95% Monte Carlo intervals."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .. import options
from ..provenance import read_json_attribute
from . import style

_X_LABEL = "dimension p"
_TARGET_TITLES = {
    "bump": "1-NN on exp(-8 |x|\u00b2)",
    "cubic": "1-NN on (x\u2081 + 1)\u00b3 / 2",
}
_COMPONENT_LABELS = {
    "mse": "mean squared error",
    "bias2": "squared bias",
    "variance": "variance",
}


def _draw_distance(ax: Axes, ds: xr.Dataset) -> Axes:
    p = ds["p"]
    style.draw_estimates(
        ax, p, ds["distance"], ds["distance_mcse"], series_index=0, label="simulated"
    )
    ax.plot(p, ds["distance_theory"], label="theory", **style.REFERENCE_LINE_STYLE)
    return style.label_axes(
        ax, _X_LABEL, "mean distance", "Distance to the nearest neighbour"
    )


def _draw_least_squares_variance(ax: Axes, ds: xr.Dataset) -> Axes:
    linear = ds.sel(model="linear", target="noisy linear")
    variance = linear["variance"]
    p = ds["p"]
    n = read_json_attribute(ds.attrs)["n"]
    style.draw_estimates(
        ax, p, variance, linear["variance_mcse"], series_index=0, label="simulated"
    )
    ax.plot(
        p,
        (1 + p / (n - p - 2)) / n,
        label="theory: about 1/N",
        **style.REFERENCE_LINE_STYLE,
    )
    ax.set_ylim(0, 2 * variance.values.max())
    return style.label_axes(
        ax, _X_LABEL, "variance at the origin", "Least squares on a linear target"
    )


def _draw_error_ratio(ax: Axes, ds: xr.Dataset) -> Axes:
    """Draw the expected prediction error of 1-NN divided by that of least squares."""
    knn = ds.sel(model="1-NN")
    linear = ds.sel(model="linear")
    ratio = knn["epe"] / linear["epe"]
    se = ratio * np.hypot(
        knn["epe_mcse"] / knn["epe"], linear["epe_mcse"] / linear["epe"]
    )
    for i, target in enumerate(("noisy linear", "noisy cubic")):
        indexer = {"target": target}
        style.draw_estimates(
            ax, ds["p"], ratio.loc[indexer], se.loc[indexer], i, label=target
        )
    ax.axhline(2, label="theory: linear, low p", **style.REFERENCE_LINE_STYLE)
    return style.label_axes(
        ax, _X_LABEL, "error of 1-NN / least squares", "Expected prediction error"
    )


def _draw_decomposition(ax: Axes, ds: xr.Dataset, target: str) -> Axes:
    """Draw the bias-variance decomposition of 1-NN for one target function."""
    knn = ds.sel(model="1-NN", target=target)
    for i, (name, label) in enumerate(_COMPONENT_LABELS.items()):
        style.draw_estimates(
            ax,
            ds["p"],
            knn[name],
            knn[f"{name}_mcse"],
            series_index=i,
            markersize=8 if name == "mse" else 4,
            label=label,
        )
    linear_mse = ds["mse"].sel(model="linear", target=target)
    ax.plot(ds["p"], linear_mse, "--", color=style.PURPLE, label="least squares")
    return style.label_axes(ax, _X_LABEL, "error at the origin", _TARGET_TITLES[target])


def dimension(
    ds: xr.Dataset, show: str = "distance", *, ax: Axes | None = None
) -> Axes:
    """Plot one quantity of a `dimension_study` against the dimension p.

    Parameters
    ----------
    ds : result of `dimension_study`
    show : {"distance", "bump", "cubic", "ratio", "linear"}
        "distance" is the mean distance to the nearest neighbour. "bump" and "cubic"
        decompose the error of 1-NN on that target (ESL Figures 2.7 and 2.8). "ratio"
        is the error of 1-NN relative to least squares (ESL Figure 2.9). "linear" is
        the variance of least squares on a linear target.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> ax = es.plot.dimension(es.dimension_study([1, 5], n=50, reps=10), "bump")
    """
    options.validate_choice(
        "show", show, ("distance", "bump", "cubic", "linear", "ratio")
    )
    ax = style.ensure_axes(ax)
    if show == "distance":
        return _draw_distance(ax, ds)
    if show == "linear":
        return _draw_least_squares_variance(ax, ds)
    if show == "ratio":
        return _draw_error_ratio(ax, ds)
    return _draw_decomposition(ax, ds, target=show)
