"""The losses by which held-out predictions are scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._numerics import Floats
from .._numerics.rows import decode_indicators
from ..data.model_data import ModelData
from ..display import format_number
from ..models import votes
from ..models.groups import GroupPredictions


class Loss(NamedTuple):
    name: str
    mean_name: str
    # Maps predictions and the true Y to losses shaped (models, rows).
    compute: Callable[[GroupPredictions, Floats], Floats]
    is_binary: bool = False  # every loss is 0 or 1

    def format_mean(self, value: float) -> str:
        return f"{value:.1%}" if self.is_binary else format_number(value, 3)


def _compute_squared_errors(predictions: GroupPredictions, Y: Floats) -> Floats:
    return np.sum((predictions.values - Y.T) ** 2, axis=1)


def _compute_misclassifications(predictions: GroupPredictions, Y: Floats) -> Floats:
    return (predictions.classes != decode_indicators(Y)).astype(np.float64)


def _compute_brier_scores(predictions: GroupPredictions, Y: Floats) -> Floats:
    # With two classes, Y indicates only the second.
    probabilities = [
        votes.compute_probabilities(fits)[:, -Y.shape[1] :]
        for fits in predictions.values
    ]
    return np.sum((probabilities - Y) ** 2, axis=2)


SQUARED_ERROR = Loss("squared error", "mean squared error", _compute_squared_errors)
ERROR_RATE = Loss(
    "error rate", "error rate", _compute_misclassifications, is_binary=True
)
BRIER_SCORE = Loss("Brier score", "Brier score", _compute_brier_scores)


def choose_loss(data: ModelData) -> Loss:
    return ERROR_RATE if data.spec.class_count else SQUARED_ERROR
