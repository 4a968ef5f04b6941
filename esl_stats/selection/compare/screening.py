"""A cheap trial that skips default models clearly worse than the additive model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._numerics import Floats
from ...data.model_data import Split
from ...display import format_number
from ...models.groups import ModelGroup
from ...models.knn import KNN
from ...models.sweeps import build_model_group
from ..folds import Folds
from ..losses import SQUARED_ERROR
from .candidates import ScoredModel
from .problem import Problem

_MIN_SCREENED_ROWS = 1200  # with fewer, every model is cheap
_TRIAL_ROWS = 1000  # for training, and as many for testing
# A model is skipped if its error exceeds the additive model's by both of these.
_MAX_ERROR_RATIO = 1.25
_MAX_Z_SCORE = 3.0
# With more rows than this, a model must also be better in the trial, or the additive
# model's residuals must have this share of predictable variance.
_LARGE_TABLE_ROWS = 5000
_IMPROVEMENT_Z_SCORE = -2.0
_MIN_PREDICTABLE_SHARE = 0.01


class ScreeningTrial:
    """Compares squared errors on part of one fold; classes are coded as indicators."""

    def __init__(self, problem: Problem, additive: ScoredModel) -> None:
        self._problem = problem
        self._additive = additive
        self._data = problem.folds.data
        split = Split(*(rows[:_TRIAL_ROWS] for rows in problem.splits[-1]))
        self._folds = Folds(self._data, [split])

    def _compute_losses(self, group: ModelGroup) -> Floats:
        predictions = self._folds.predict_held_out(group, seed=0)
        Y = self._data.Y[self._folds.test_rows]
        return SQUARED_ERROR.compute(predictions, Y)[0]

    @cached_property
    def _additive_losses(self) -> Floats:
        return self._compute_losses(
            build_model_group(None, self._additive.model.estimator)
        )

    @cached_property
    def _has_predictable_residuals(self) -> bool:
        """Whether k-NN predicts the additive model's held-out residuals."""
        data = self._data.select_rows(self._problem.test_rows[:_LARGE_TABLE_ROWS])
        residuals = data.Y - self._additive.predictions.values[0, :, : len(data)].T
        error = min(KNN().train(replace(data, Y=residuals)).tuning.errors)
        return bool(error <= (1 - _MIN_PREDICTABLE_SHARE) * residuals.var(axis=0).sum())

    def find_reason_to_skip(self, group: ModelGroup) -> str | None:
        row_count = len(self._data)
        if row_count < _MIN_SCREENED_ROWS:
            return None
        losses = self._compute_losses(group)
        additive_error = self._additive_losses.mean()
        differences = losses - self._additive_losses
        z = differences.mean() / (differences.std() / np.sqrt(len(losses)) + 1e-300)
        outcome = (
            f"in a trial on {len(self._folds.splits[0].train_rows):,} rows its squared "
            f"error was {format_number(losses.mean(), 3)} against the additive model's "
            f"{format_number(additive_error, 3)}"
        )
        if losses.mean() > _MAX_ERROR_RATIO * additive_error and z > _MAX_Z_SCORE:
            return f"it was clearly worse, as {outcome}"
        is_exempt = row_count <= _LARGE_TABLE_ROWS or z <= _IMPROVEMENT_Z_SCORE
        if is_exempt or self._has_predictable_residuals:
            return None
        return f"{outcome}, whose residuals have no local structure"
