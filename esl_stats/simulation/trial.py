"""One replication of `simulate`: draw a training set, then fit and score the models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._numerics import Floats
from ..data.arrays import wrap_arrays
from ..data.model_data import ModelData
from ..inference.covariance.registry import COVARIANCES, Dependence
from ..inference.covariance.regression import Regression
from ..inference.covariance.standard_errors import (
    ClassicalStandardErrors,
    SandwichStandardErrors,
)
from ..models.groups import FittedModelGroup, ModelGroup
from ..models.least_squares import is_plain_least_squares
from ..models.linear_fit import LinearFit
from ..replication.chunks import SummedResult
from ..scenarios.scenario import Scenario, Truth

EXAMPLE_COUNT = 3  # the first replications, whose decision boundaries can be plotted
LATTICE_SIZE = 80  # points per axis of the lattice on which they are evaluated
PARTITION_COUNT = 6  # test point subsets, whose variance gives the integration error

# Stores contain the name of every result of `GroupScorer`, so none may change. These
# name the results that are summed over replications.
DEVIATION_KEY = "miss"  # the prediction minus the true mean, at each test point
SQUARED_DEVIATION_KEY = "squares"
TEST_ERROR_KEY = "error"
PARTITION_EXCESS_KEY = "parts"  # each partition's contribution to the excess error
EXAMPLE_KEY_FORMAT = "example {}"  # the lattice margins of one replication


@dataclass
class Condition:
    """A simulation condition: one scenario at one training size."""

    scenario: Scenario
    truth: Truth
    bayes_error: float

    @cached_property
    def disagreement_costs(self) -> Floats:
        """The excess error of disagreeing with the Bayes classifier at each test point.

        The shape is (points, partitions). A row is zero outside its point's partition.
        """
        point_count = len(self.truth.mean)
        partitions = np.arange(point_count) * PARTITION_COUNT // point_count
        costs = np.abs(2 * self.truth.mean - 1) / point_count
        return np.eye(PARTITION_COUNT)[partitions] * costs[:, None]

    @cached_property
    def lattice_axes(self) -> Floats | None:
        """The lattice coordinates, shaped (2, LATTICE_SIZE).

        None except for classification with 2 inputs and at least 100 test points.
        """
        points = self.truth.points
        if not self.scenario.classifies or points.shape[1] != 2 or len(points) < 100:
            return None
        limits = np.quantile(points, [0.001, 0.999], axis=0)
        return np.linspace(limits[0], limits[1], LATTICE_SIZE).T

    @cached_property
    def lattice_points(self) -> Floats | None:
        """All points of the lattice, shaped (LATTICE_SIZE ** 2, 2), or None."""
        if self.lattice_axes is None:
            return None
        return np.dstack(np.meshgrid(*self.lattice_axes)).reshape(-1, 2)


type Conditions = dict[tuple[str, int], Condition]  # by scenario and n, in grid order


class TrialData(NamedTuple):
    """The data of one replication, which all model groups share."""

    condition: Condition
    training: ModelData
    queries: Floats  # the training rows, then the test points
    seed: int  # for the estimators of other libraries


@dataclass
class TrialSampler:
    """The data function of the study, which draws one training set."""

    conditions: Conditions
    balanced: bool

    def __call__(self, rng: np.random.Generator, scenario: str, n: int) -> TrialData:
        condition = self.conditions[scenario, n]
        X, y = condition.scenario.draw(rng, n, self.balanced)
        training = wrap_arrays(np.array(X, float), np.array(y, float).reshape(n, 1))
        queries = np.concatenate([training.X, condition.truth.points])
        return TrialData(condition, training, queries, seed=int(rng.integers(2**31)))


@dataclass
class GroupScorer:
    """The analysis of one model group.

    The first axis of each result runs over models, except for the coefficient results.
    """

    group: ModelGroup

    def __call__(self, data: TrialData, rep: int) -> dict[str, Any]:
        condition = data.condition
        truth = condition.truth
        is_classification = condition.scenario.classifies
        y = data.training.Y[:, 0]
        n = len(y)
        fitted = self.group.fit(data.training, data.seed)
        predictions = fitted.evaluate(data.queries, classify=is_classification)
        deviations = predictions.values[:, 0, n:] - truth.mean
        squared_deviations = deviations * deviations
        is_undefined = predictions.is_undefined
        results: dict[str, Any] = {
            DEVIATION_KEY: SummedResult(deviations),
            SQUARED_DEVIATION_KEY: SummedResult(squared_deviations),
            "trace": fitted.compute_df(),
            "undefined": (
                is_undefined.sum(axis=1)
                if is_undefined.any()
                else np.zeros(len(is_undefined))
            ),
        }
        if is_classification:
            # All models use the same test points, so equal rules have equal errors.
            disagrees = predictions.classes[:, n:] != (truth.mean > 0.5)
            excess_errors = disagrees @ condition.disagreement_costs
            results[PARTITION_EXCESS_KEY] = SummedResult(excess_errors)
            train_error = np.count_nonzero(predictions.classes[:, :n] != y, axis=1) / n
            test_error = condition.bayes_error + excess_errors.sum(axis=1)
        else:
            train_error = ((predictions.values[:, 0, :n] - y) ** 2).mean(axis=1)
            test_error = truth.noise.mean() + squared_deviations.mean(axis=1)
        results.update(train_error=train_error, test_error=test_error)
        results[TEST_ERROR_KEY] = SummedResult(test_error)
        if rep < EXAMPLE_COUNT and condition.lattice_points is not None:
            margins = self._compute_margins(fitted, condition.lattice_points)
            results[EXAMPLE_KEY_FORMAT.format(rep)] = SummedResult(margins)
        return results | _estimate_coefficients(fitted)

    def _compute_margins(self, fitted: FittedModelGroup, points: Floats) -> Floats:
        """Return each prediction's distance to its threshold, negated for class 0."""
        predictions = fitted.evaluate(points, classify=True)
        thresholds = [[member.threshold] for member in self.group.members]
        distances = np.abs(predictions.values[:, 0] - thresholds).clip(1e-6)
        return np.where(predictions.classes, distances, -distances)


def _estimate_coefficients(fitted: FittedModelGroup) -> dict[str, Any]:
    """Return the coefficients and standard errors of the first plain linear model."""
    linear_members = [
        member for member in fitted.members if is_plain_least_squares(member.model)
    ]
    if not linear_members:
        return {}
    fit: LinearFit = linear_members[0].fits.fit(None)  # type: ignore[attr-defined]
    regression = Regression(fit)
    coef = fit.compute_coef()[0]
    loadings = fit.compute_loadings()
    classical = ClassicalStandardErrors(regression)
    hc3 = COVARIANCES["HC3"]
    assert hc3 is not None
    independent_rows = Dependence(regression.row_count, regression.rank)
    robust = SandwichStandardErrors(regression, hc3, independent_rows)
    is_aliased = np.isnan(coef)
    return {
        "coef": coef,
        "coef_se": np.where(is_aliased, np.nan, classical.compute_se(loadings)),
        "coef_se_hc3": np.where(is_aliased, np.nan, robust.compute_se(loadings)),
        "df_resid": classical.default_df,
    }
