"""The interface of a scenario, and error measures computed from its true mean."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._numerics import Floats, Mask
from .._numerics.lstsq.solver import solve_least_squares


class Truth(NamedTuple):
    """Equally weighted test points, with the true mean and variance of y at each.

    Parameters
    ----------
    points : array of shape (points, inputs)
    mean : array
        E(y | x) at each point: the regression function, or the probability of class 1.
    noise : array
        Var(y | x) at each point.
    origin : {"random", "integration", "chosen"}
        How the points were selected: a random sample, whose sampling error is added to
        Monte Carlo standard errors; evenly spread quadrature points; or fixed points
        of interest.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.scenario1().truth(200, 64).points.shape
    (64, 2)
    """

    points: Floats
    mean: Floats
    noise: Floats
    origin: str = "random"


@runtime_checkable
class Scenario(Protocol):
    """A known data-generating distribution. Subclasses define `draw` and `truth`.

    Parameters
    ----------
    None; a subclass defines its own. Set ``classifies`` to True if y is 0 or 1.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> class Line(es.Scenario):
    ...     def draw(self, rng, n, balanced):
    ...         X = rng.uniform(size=(n, 1))
    ...         return X, X[:, 0] + rng.normal(size=n)
    ...     def truth(self, n, points):
    ...         x = np.linspace(0, 1, points or 500)
    ...         return es.Truth(x[:, None], x, np.ones(len(x)), "integration")
    >>> es.simulate(Line(), es.LeastSquares(), reps=5).bayes_error.item()
    1.0
    """

    classifies: bool = False

    def draw(
        self, rng: np.random.Generator, n: int, balanced: bool
    ) -> tuple[Floats, Any]:
        """Draw a training set: X, shaped (n, inputs), and y, shaped (n,).

        ``balanced`` requests fixed class counts, and may be ignored.
        """
        raise NotImplementedError(f"{type(self).__name__} must define draw.")

    def truth(self, n: int, points: int | None) -> Truth:
        """Return the test points for training sets of ``n`` rows.

        ``points`` is their approximate number; with None the scenario chooses it.
        """
        raise NotImplementedError(f"{type(self).__name__} must define truth.")

    def bayes_error(self) -> float:
        """Return the minimum achievable error rate or mean squared error."""
        _, mean, noise, _ = self.truth(200, None)
        return float(np.mean(np.minimum(mean, 1 - mean) if self.classifies else noise))

    def population_coef(self, n: int | None = None) -> Floats:
        """Return the population least-squares coefficients of y on (1, x)."""
        truth = self.truth(n or 200, None)
        return fit_linear_coef(truth.points, truth.mean)

    def describe(self) -> dict[str, Any]:
        """Return the parameters as JSON data. Reports display the entry "text"."""
        return {"text": f"The scenario is a {type(self).__name__}."}


def fit_linear_coef(X: Floats, y: Floats) -> Floats:
    """Return the least-squares coefficients of y on (1, X); NaN if not estimable."""
    X = np.asarray(X, float)
    solution = solve_least_squares(X, np.asarray(y, float)[:, None])
    contrasts = solution.centre_contrasts(np.eye(X.shape[1] + 1))
    return np.where(solution.is_estimable(contrasts), solution.coef[0, 0], np.nan)


def compute_excess_error(posterior: Floats, predicts_one: Mask) -> Floats:
    """Return the error rate minus the Bayes error, over the last axis (test points).

    Each disagreement with the Bayes classifier costs |2 posterior - 1|.
    """
    costs = np.abs(2 * posterior - 1) / len(posterior)
    return (predicts_one != (posterior > 0.5)) @ costs


def compute_error_rates(
    posterior: Floats, scores: Floats, thresholds: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the false positive, true positive and error rates at each threshold.

    The classifier predicts class 1 where ``scores`` exceeds the threshold.
    """
    point_count = len(posterior)
    order = np.argsort(scores)
    counts_below = np.searchsorted(scores[order], thresholds, side="right")
    positive_count = posterior.sum()
    false_negatives = np.append(0.0, np.cumsum(posterior[order]))[counts_below]
    false_positives = (point_count - counts_below) - (positive_count - false_negatives)
    return (
        false_positives / (point_count - positive_count),
        1 - false_negatives / positive_count,
        (false_negatives + false_positives) / point_count,
    )
