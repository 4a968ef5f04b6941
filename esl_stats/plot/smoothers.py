"""Plots of fitted smoothers and classifiers."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from sklearn.base import RegressorMixin

from .._numerics import Floats, Indices
from ..data import arrays
from ..data.alignment import align_values
from ..errors import EslStatsWarning, InputError
from ..models import votes
from ..models.classifier import Classifier
from ..models.smoother import Smoother, get_fitted_attribute
from . import style


def make_grid(
    X: Floats, size: int, padding_fraction: float = 0.05
) -> tuple[Floats, ...]:
    """Return the two coordinate arrays of a square grid that covers the rows of ``X``.

    Each has shape (size, size). The grid extends beyond the data on each side by the
    given fraction of their range.
    """
    low = X.min(axis=0)
    high = X.max(axis=0)
    padding = padding_fraction * np.where(high > low, high - low, 1.0)
    return np.meshgrid(*np.linspace(low - padding, high + padding, size).T)


def draw_decision_regions(
    ax: Axes,
    x1: Floats,
    x2: Floats,
    codes: Indices,
    class_count: int,
    margin: Floats | None,
    label: str | None,
) -> None:
    """Shade the decision region of each class on a grid, and draw the boundaries.

    ``codes`` holds the class index at each grid point; -1 is left unshaded. If
    ``margin`` is not None, the boundary is its zero contour.
    """
    ax.imshow(
        np.ma.masked_less(codes.reshape(x1.shape), 0),
        cmap=ListedColormap([style.get_color(i) for i in range(class_count)]),
        vmin=-0.5,
        vmax=class_count - 0.5,
        alpha=0.13,
        origin="lower",
        extent=(x1[0, 0], x1[-1, -1], x2[0, 0], x2[-1, -1]),
        aspect="auto",
        interpolation="nearest",
    )
    if margin is None:
        surfaces = [(codes == i) - 0.5 for i in range(class_count - 1)]
    else:
        surfaces = [margin]
    for surface in surfaces:
        if (surface > 0).any() and (surface < 0).any():
            ax.contour(
                x1,
                x2,
                surface.reshape(x1.shape),
                levels=[0],
                colors=style.BLACK,
                linewidths=1.3 if class_count == 2 else 0.6,
            )
    ax.plot([], [], color=style.BLACK, linewidth=1.3, label=label)  # Legend entry only.
    ax.grid(False)


def draw_class_points(
    ax: Axes, X: Floats, codes: Indices, classes: Sequence[object]
) -> None:
    """Draw the rows of ``X`` by class. ``codes`` holds indices into ``classes``."""
    for i, label in enumerate(classes):
        x1, x2 = X[codes == i].T
        style.draw_points(
            ax,
            x1,
            x2,
            color=style.get_color(i),
            marker=style.get_marker(i),
            label=style.format_legend_label(f"class {label}"),
        )


def _get_input_names(model: object) -> Sequence[str]:
    """Return the input names of a model with at most two inputs."""
    return getattr(model, "feature_names_in_", arrays.make_default_names(2))


def _resolve_training_data(
    classifier: Any, classes: Any, X: Any, y: Any
) -> tuple[Floats, Indices]:
    """Return the inputs and class indices to draw, by default the training data."""
    if X is None and isinstance(classifier, Classifier):
        training = classifier.trained_.training
        return training.X, training.class_codes
    if X is None or y is None:
        raise InputError(
            "X or y is None. Pass both, or pass neither to draw the training data of "
            "an es.Classifier."
        )
    names = list(getattr(classifier, "feature_names_in_", []))
    inputs = arrays.convert_inputs(X, names=names or None)
    labels = align_values(y, "y", len(inputs.X), inputs.source_index)
    return inputs.X, pd.Index(classes).get_indexer(pd.Index(labels))


def _classify_points(classifier: Any, X: Floats) -> tuple[Indices, Floats | None]:
    """Return the class index of each row of ``X``, or -1 if undefined, and the margin.

    The margin is 0 on the decision boundary. It is None if there are more than two
    classes or ``classifier`` is a third-party estimator.
    """
    if hasattr(classifier, "log_odds"):
        margin = classifier.log_odds(X)
        return (margin > 0).astype(int), margin
    queries = arrays.attach_feature_names(classifier, X)
    if not isinstance(classifier, Classifier):
        labels = classifier.predict(queries)
        return pd.Index(classifier.classes_).get_indexer(labels), None
    # Undefined predictions appear as gaps in the plot, so a warning is redundant.
    with warnings.catch_warnings(action="ignore", category=EslStatsWarning):
        margins = np.atleast_2d(classifier.decision_function(queries).T)
    codes = np.where(np.isnan(margins[0]), -1, votes.select_classes(margins))
    return codes, margins[0] if len(margins) == 1 else None


def decision_boundary(
    classifier: Any,
    X: Any = None,
    y: Any = None,
    *,
    scenario: Any = None,
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Plot the decision regions of a classifier and the data (ESL Figures 2.1 to 2.5).

    Parameters
    ----------
    classifier : fitted classifier with two inputs, or scenario
        For a scenario, the regions are those of its Bayes rule.
    X : array of shape (rows, 2), optional
    y : array of shape (rows,), optional
        The data to draw. The default is the training data of a `Classifier`.
    scenario : GaussianMixture, optional
        A scenario whose Bayes boundary is added to the plot.
    title : str
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(200, seed=0)
    >>> ax = es.plot.decision_boundary(es.Classifier(es.KNN(15)).fit(X, y))
    """
    if isinstance(classifier, RegressorMixin):
        raise InputError(
            f"classifier is a {type(classifier).__name__}, which is a regressor and "
            "has no decision boundary. Fit es.Classifier(model) instead."
        )
    is_bayes_rule = hasattr(classifier, "log_odds")
    classes = (
        [0, 1]
        if is_bayes_rule
        else get_fitted_attribute(classifier, "classes_").tolist()
    )
    X, codes = _resolve_training_data(classifier, classes, X, y)
    row_count, input_count = X.shape
    if input_count != 2:
        raise InputError(
            f"X has {input_count} columns, but decision_boundary requires 2. Fit the "
            "classifier to two columns."
        )
    ax = style.ensure_axes(ax)
    x1, x2 = make_grid(X, size=220)
    grid = np.column_stack([x1.ravel(), x2.ravel()])
    grid_codes, margin = _classify_points(classifier, grid)
    label = "Bayes boundary" if is_bayes_rule else "fitted boundary"
    draw_decision_regions(
        ax, x1, x2, grid_codes, len(classes), margin=margin, label=label
    )
    if scenario is not None and not is_bayes_rule:
        limits = [(x1.min(), x1.max()), (x2.min(), x2.max())]
        for i, line in enumerate(scenario.bayes_boundary(limits)):
            label = "" if i else "Bayes boundary"
            ax.plot(*line.T, "--", color=style.GREEN, linewidth=1.5, label=label)
    rows = style.sample_plot_rows(row_count)
    draw_class_points(ax, X[rows], codes[rows], classes)
    x_label, y_label = _get_input_names(classifier)[:2]
    return style.label_axes(ax, x_label, y_label, title)


def fitted_curve(
    model: Smoother,
    *,
    kind: str = "confidence",
    truth: Callable[[Floats], Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the fit of a smoother, its 95% band and its training data.

    Parameters
    ----------
    model : fitted smoother with one input
    kind : {"confidence", "band", "prediction"}
        The kind of interval, as in ``predict_interval``.
    truth : callable, optional
        The true regression function, called with an array of shape (points, 1).
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(200, seed=0)
    >>> ax = es.plot.fitted_curve(es.LocalRegression().fit(X[:, :1], y))
    """
    training = get_fitted_attribute(model).training
    X = training.X
    row_count, input_count = X.shape
    if input_count != 1:
        raise InputError(
            f"model has {input_count} inputs, but fitted_curve requires 1. Fit the "
            "model to one column."
        )
    ax = style.ensure_axes(ax)
    x = np.linspace(X.min(), X.max(), 300)
    # Undefined predictions appear as gaps in the plot, so a warning is redundant.
    with warnings.catch_warnings(action="ignore", category=EslStatsWarning):
        curve = model.predict_interval(x[:, None], kind)
    rows = style.sample_plot_rows(row_count)
    style.draw_points(ax, X[rows, 0], training.Y[rows, 0])
    ax.plot(x, curve["fit"], color=style.BLUE, label="fit")
    label = f"95% {'simultaneous' if kind == 'band' else kind} band"
    style.fill_band(
        ax, x, curve["lower"], curve["upper"], color=style.BLUE, label=label
    )
    if truth is not None:
        ax.plot(x, truth(x[:, None]), "--", color=style.RED, label="true function")
    title_parts = (
        model.family,
        model.describe_setting(model.trained_),
        f"{model.df_:.1f} df",
    )
    title = ", ".join(filter(None, title_parts))
    return style.label_axes(ax, _get_input_names(model)[0], "response", title)


def kernel_weights(model: Smoother, at: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the equivalent kernel: the weight of each training row in one prediction.

    Parameters
    ----------
    model : fitted smoother with one or two inputs
    at : float or pair of floats
        The query point.
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(200, seed=0)
    >>> ax = es.plot.kernel_weights(es.KNN(15).fit(X, y), at=[0, 0])
    """
    X = get_fitted_attribute(model).training.X
    row_count, input_count = X.shape
    if input_count > 2:
        raise InputError(
            f"model has {input_count} inputs, but kernel_weights requires 1 or 2. Use "
            "smoother_matrix to compute the weights."
        )
    query = np.asarray(at, float).ravel()
    rows = style.sample_plot_rows(row_count)
    weights = model.smoother_matrix(query[None])[0, rows]
    X = X[rows]
    names = _get_input_names(model)
    title = "Weights of the fit at " + ", ".join(f"{value:g}" for value in query)
    ax = style.ensure_axes(ax)
    if input_count == 1:
        ax.axhline(0, color=style.GREY, linewidth=1)
        ax.axvline(query[0], color=style.RED, linestyle="--", linewidth=1)
        style.draw_points(ax, X[:, 0], weights, color=style.BLUE)
        return style.label_axes(ax, names[0], "weight", title)
    x1, x2 = X.T
    style.draw_points(ax, x1, x2, s=4)
    magnitudes = np.abs(weights)
    for mask, color, label in (
        (weights > 0, style.BLUE, "positive"),
        (weights < 0, style.RED, "negative"),
    ):
        if mask.any():
            areas = 70 * magnitudes[mask] / magnitudes.max()
            ax.scatter(x1[mask], x2[mask], s=areas, color=color, alpha=0.6, label=label)
    ax.plot(*query, "X", color=style.BLACK, label="query")
    return style.label_axes(ax, names[0], names[1], title)
