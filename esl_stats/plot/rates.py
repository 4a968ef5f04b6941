"""Plots of error rates against the threshold, for a classifier and the Bayes rule."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._numerics import Floats
from ..data import arrays
from ..errors import InputError
from ..models.smoother import get_fitted_attribute
from ..scenarios.scenario import Scenario, compute_error_rates
from . import style

_TEST_POINT_COUNT = 16_384
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "classifier": {"color": style.BLUE},
    "Bayes rule": {"color": style.GREEN, "linestyle": "--"},
}


def _compute_scores(classifier: Any, scenario: Scenario) -> dict[str, Floats]:
    """Return the scores of both rules at the test points of ``scenario``.

    The score of "Bayes rule" is the true probability of class 1.
    """
    if not getattr(scenario, "classifies", False):
        raise InputError(
            f"scenario is a {type(scenario).__name__}, but it must be a classification "
            "scenario. Pass the scenario that generated the training data."
        )
    class_count = len(get_fitted_attribute(classifier, "classes_"))
    if class_count != 2:
        raise InputError(
            f"classifier has {class_count} classes, but it must have 2. Fit it to a "
            "sample of the scenario."
        )
    truth = scenario.truth(200, _TEST_POINT_COUNT)
    X = arrays.attach_feature_names(classifier, truth.points)
    if hasattr(classifier, "threshold"):
        # predict_proba clips to [0, 1], which would tie the fitted values outside it.
        score = classifier.decision_function(X) + classifier.threshold
    else:
        score = classifier.predict_proba(X)[:, 1]
    return {"classifier": score, "Bayes rule": truth.mean}


def roc(classifier: Any, scenario: Scenario, *, ax: Axes | None = None) -> Axes:
    """Plot the population ROC curves of a fitted classifier and of the Bayes rule.

    Parameters
    ----------
    classifier : fitted binary classifier
    scenario : Scenario
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(200, seed=0)
    >>> ax = es.plot.roc(es.Classifier(es.KNN(15)).fit(X, y), es.scenario2())
    """
    scores = _compute_scores(classifier, scenario)
    ax = style.ensure_axes(ax)
    for rule, score in scores.items():
        quantiles = np.nanquantile(score, np.linspace(0, 1, 400), method="lower")
        thresholds = np.append(-np.inf, quantiles)
        fpr, tpr, _ = compute_error_rates(scores["Bayes rule"], score, thresholds)
        auc = -np.trapezoid(tpr, fpr)  # Negated because fpr is decreasing.
        ax.plot(fpr, tpr, label=f"{rule}, AUC {auc:.3f}", **_LINE_STYLES[rule])
    ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=1)
    return style.label_axes(ax, "false positive rate", "true positive rate", "ROC")


def error_by_threshold(
    classifier: Any, scenario: Scenario, *, ax: Axes | None = None
) -> Axes:
    """Plot the population error rate against the classification threshold.

    One curve thresholds the fitted score, and the other the true class probability.

    Parameters
    ----------
    classifier : fitted binary classifier
    scenario : Scenario
    ax : Axes, optional

    Examples
    --------
    >>> import esl_stats as es
    >>> X, y = es.scenario2().sample(200, seed=0)
    >>> ax = es.plot.error_by_threshold(es.Classifier().fit(X, y), es.scenario2())
    """
    scores = _compute_scores(classifier, scenario)
    ax = style.ensure_axes(ax)
    thresholds = np.linspace(0, 1, 101)
    for rule, score in scores.items():
        _, _, error = compute_error_rates(scores["Bayes rule"], score, thresholds)
        ax.plot(thresholds, error, label=rule, **_LINE_STYLES[rule])
    ax.axhline(
        scenario.bayes_error(), label="Bayes error", **style.REFERENCE_LINE_STYLE
    )
    return style.label_axes(ax, "threshold", "error rate", "Error against threshold")
