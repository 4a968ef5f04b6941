"""The candidate models of `compare`, and their held-out results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._numerics import Floats
from ..._numerics.lstsq.solver import solve_least_squares
from ...data.model_data import ModelData
from ...errors import InputError
from ...models import sweeps, votes
from ...models.additive.model import Additive
from ...models.bases.polynomial import Polynomial
from ...models.bases.splines import Spline
from ...models.groups import GroupPredictions, ModelGroup
from ...models.knn import KNN
from ...models.least_squares import LeastSquares, is_plain_least_squares
from ...models.local import KernelSmoother, LocalRegression
from ...models.smoother import Smoother
from ...regression.table_model import TableModel, fit_table_models
from ..folds import Folds
from ..losses import Loss
from .logistic import Logistic
from .problem import Problem

_MAX_LOCAL_COLUMNS = 30
_MAX_KERNEL_COLUMNS = 300
_MAX_ADDITIVE_TERMS = 150
_MAX_LOGISTIC_COEFFICIENTS = 3000
_LINEARITY_SAMPLE_SIZE = 500
_MAX_ACCURATE_LOG_ODDS = 15  # beyond this, rounding error in probabilities dominates


class Candidate(NamedTuple):
    group: ModelGroup
    folds: Folds


@dataclass
class ScoredModel:
    """A model fitted to all rows, with its predictions at the problem's test rows."""

    model: TableModel
    predictions: GroupPredictions  # of this model alone
    problem: Problem

    def compute_losses(self, loss: Loss) -> Floats:
        Y = self.problem.data.Y[self.problem.test_rows]
        return loss.compute(self.predictions, Y)[0]

    @cached_property
    def losses(self) -> Floats:
        return self.compute_losses(self.problem.loss)

    @property
    def error(self) -> float:
        return float(self.losses.mean())

    @property
    def undefined_count(self) -> int:
        return int(self.predictions.is_undefined.sum())

    @property
    def is_mostly_undefined(self) -> bool:
        """Whether most predictions are not estimable, as with too many columns."""
        return 2 * self.undefined_count > len(self.losses)

    @property
    def is_linear(self) -> bool:
        """Whether the fit, or its log odds, is linear in the main formula's columns."""
        model = self.model
        if model.formula != self.problem.data.spec.formula:
            return False
        if isinstance(model.estimator, Smoother | Logistic):
            return is_plain_least_squares(model.estimator) or isinstance(
                model.estimator, Logistic
            )
        X = model.model_data.X[:: 1 + model.nobs // _LINEARITY_SAMPLE_SIZE]
        fits = model.evaluate(X).values[0]
        if _is_linear_function(X, fits):
            return True
        if model.classes is None:
            return False
        log_probabilities = np.log(votes.compute_probabilities(fits).clip(1e-300)).T
        log_odds = log_probabilities[1:] - log_probabilities[0]
        is_accurate = (np.abs(log_odds) < _MAX_ACCURATE_LOG_ODDS).all(axis=0)
        return _is_linear_function(X[is_accurate], log_odds[:, is_accurate])


def _is_linear_function(X: Floats, values: Floats) -> bool:
    """Return whether ``values``, shaped (outputs, rows), are linear in ``X``."""
    if len(X) <= X.shape[1] + 2 or not values.std() > 0:
        return False
    return bool(
        solve_least_squares(X, values.T).rss.sum() < 1e-10 * values.size * values.var()
    )


def create_formula_candidate(problem: Problem, name: str, data: ModelData) -> Candidate:
    """Return least squares on another encoding of the problem's rows."""
    main_data = problem.data
    formula = data.spec.formula
    if not main_data.spec.class_count and not np.array_equal(data.Y, main_data.Y):
        raise InputError(
            f"Formulas {formula!r} and {main_data.spec.formula!r} have different "
            "responses, so their errors cannot be compared. Use the same response."
        )
    if not data.spec.has_intercept or not data.X.shape[1]:
        raise InputError(
            f"The formula {formula!r} requires an intercept and at least one predictor."
        )
    data = replace(
        data, Y=main_data.Y, spec=replace(data.spec, classes=main_data.spec.classes)
    )
    return Candidate(
        sweeps.build_model_group(name, LeastSquares()), problem.create_folds(data)
    )


def _create_candidate(problem: Problem, name: str | None, model: Any) -> Candidate:
    group = sweeps.build_model_group(name, model)
    # A third-party estimator gets the contrasts that the formula specifies.
    folds = (
        problem.folds
        if group.has_only_smoothers
        else problem.create_folds(problem.data)
    )
    return Candidate(group, folds)


def _explain_unsuitable_models(data: ModelData) -> dict[str, str]:
    """Return the reason for each default model that does not apply to ``data``."""
    n, p = data.X.shape
    reasons = {}
    if all(((x == x.min()) | (x == x.max())).all() for x in data.X.T):
        reasons["spline"] = (
            "no input has more than two values, so it would equal least squares"
        )
    elif 2 * p > max(n / 3, 150):
        reasons["spline"] = f"{n:,} rows are too few for splines in {p} columns"
    if p > _MAX_LOCAL_COLUMNS or n < 4 * (p + 1):
        reasons["local"] = (
            f"{p} columns are too many for a linear fit within windows of {n:,} rows"
        )
    if p > _MAX_KERNEL_COLUMNS:
        reasons["kernel"] = f"in {p} columns all rows are nearly equidistant"
    if len(data.spec.terms) > _MAX_ADDITIVE_TERMS or n < 2 * p:
        reasons["additive"] = (
            f"{p} columns are too many to search for curves and interactions"
        )
    return reasons


def list_candidates(
    problem: Problem, models: Any, encoded: Mapping[str, ModelData]
) -> tuple[list[Candidate], dict[str, str]]:
    """Return the candidates, baselines first, and why each omitted default is omitted.

    ``encoded`` has the data of each formula among ``models``.
    """
    data = problem.folds.data
    left_out = {}
    if models is None:
        left_out = _explain_unsuitable_models(data)
        defaults = {
            "additive": Additive(),
            "spline": LeastSquares(Spline()),
            "knn": KNN(),
            "kernel": KernelSmoother(),
            "local": LocalRegression(),
        }
        models = {k: model for k, model in defaults.items() if k not in left_out}
    candidates = [
        create_formula_candidate(problem, name or model, encoded[model])
        if isinstance(model, str)
        else _create_candidate(problem, name, model)
        for name, model in sweeps.list_named_models(models)
    ]
    labels = [label for group, _ in candidates for label in group.labels]
    sweeps.validate_model_labels(labels)
    for group, folds in candidates:
        is_plain = folds is problem.folds and is_plain_least_squares(
            group.members[0].estimator
        )
        if group.labels == ["linear"] and not is_plain:
            raise InputError(
                "The name 'linear' is reserved for LeastSquares(). Pass models as a "
                "dict, with another name for that model."
            )
    baselines = {"constant": LeastSquares(Polynomial(0)), "linear": LeastSquares()}
    coefficient_count = data.X.shape[1] * data.Y.shape[1]
    if data.spec.class_count and coefficient_count <= _MAX_LOGISTIC_COEFFICIENTS:
        baselines["logistic"] = Logistic()
    baseline_candidates = [
        Candidate(sweeps.build_model_group(name, model), problem.folds)
        for name, model in baselines.items()
        if name not in labels
    ]
    return baseline_candidates + candidates, left_out


def score_candidate(
    problem: Problem,
    candidate: Candidate,
    on_fit_done: Callable[[], object] = lambda: None,
) -> dict[str, ScoredModel]:
    """Cross-validate each member of ``candidate``, and fit it to all the rows."""
    group, folds = candidate
    predictions = folds.predict_held_out(group, problem.seed, on_fit_done)
    models = fit_table_models(group, folds.data, problem.seed)
    on_fit_done()
    return {
        model.name: ScoredModel(model, predictions.select_member(i), problem)
        for i, model in enumerate(models)
    }
