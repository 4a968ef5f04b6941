"""Groups of models that are fitted together and share computation where possible."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from .._numerics import Floats, Indices, Mask
from ..data.model_data import ModelData
from ..errors import InputError
from . import votes
from .classifier import Classifier, validate_threshold
from .external import ExternalFits
from .smoother import Smoother, TrainedModel
from .tuning import TuningResult


def unwrap_classifier(model: Any) -> Any:
    """Return the regressor within a `Classifier`, or any other model unchanged."""
    return model.regressor if isinstance(model, Classifier) else model


class GroupMember(NamedTuple):
    """One model of a group, with the coordinates of its results."""

    label: str
    family: str
    setting: float  # the swept value if it is a single number, else NaN
    model: Any

    @property
    def estimator(self) -> Any:
        """The estimator to fit: the model, or the regressor within a `Classifier`."""
        return unwrap_classifier(self.model)

    @property
    def threshold(self) -> float:
        return self.model.threshold if isinstance(self.model, Classifier) else 0.5


class GroupPredictions(NamedTuple):
    """The predictions of every member of a group."""

    values: Floats  # (members, responses, queries); the training mean where undefined
    is_undefined: Mask  # (members, queries)
    classes: Indices  # (members, queries); no columns for a numeric response

    @classmethod
    def concatenate(cls, parts: Sequence[GroupPredictions]) -> GroupPredictions:
        """Concatenate predictions along the member axis."""
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts)))

    def select_member(self, index: int) -> GroupPredictions:
        """Return the predictions of one member, keeping the member axis."""
        members = [index]
        return GroupPredictions(
            self.values[members], self.is_undefined[members], self.classes[members]
        )


def _get_batch_key(member: GroupMember) -> str:
    """Return a key that is equal for members that can share one `Fits`."""
    model = member.estimator
    if not isinstance(model, Smoother) or model.setting_name is None or model.is_tuned:
        return member.label
    other_parameters = model.get_params(deep=False) | {model.setting_name: None}
    return repr((type(model), member.threshold, other_parameters))


class ModelGroup:
    """A single model, or the models of a sweep."""

    def __init__(self, name: str, members: list[GroupMember]) -> None:
        self.name = name
        self.members = members
        self.labels = [member.label for member in members]
        self._batches = [list(batch) for _, batch in groupby(members, _get_batch_key)]

    @property
    def has_only_smoothers(self) -> bool:
        return all(isinstance(member.estimator, Smoother) for member in self.members)

    @property
    def is_tuned(self) -> bool:
        return any(
            getattr(member.estimator, "is_tuned", False) for member in self.members
        )

    @property
    def classifies(self) -> bool:
        return any(is_classifier(member.model) for member in self.members)

    def validate(self, row_count: int, p: int, *, class_count: int) -> None:
        """Raise `InputError` unless every member can fit data shaped (row_count, p).

        ``class_count`` is 0 for a numeric response. Call this before any slow work.
        """
        if self.classifies and not class_count:
            raise InputError(
                f"The response is numeric, but {self.name} classifies. Use a regressor."
            )
        for member in self.members:
            validate_threshold(member.threshold, class_count)
            if isinstance(member.estimator, Smoother):
                member.estimator.validate_parameters(row_count, p)

    def fit(self, training: ModelData, seed: int | None = None) -> FittedModelGroup:
        """Fit every member. ``seed`` replaces any unset ``random_state`` parameter."""
        batches = []
        for batch in self._batches:
            estimator, *others = (member.estimator for member in batch)
            if isinstance(estimator, Smoother):
                first = estimator.train(training)
            else:
                fits = ExternalFits(estimator, training, seed)
                first = TrainedModel(estimator, training, fits, TuningResult(None))
            members = [first]
            for other in others:
                tuning = other.choose(training, first.scaled)
                members.append(
                    TrainedModel(other, training, first.fits, tuning, first.scaled)
                )
            batches.append(_FittedBatch(members, batch[0].threshold))
        return FittedModelGroup(batches)


class _FittedBatch:
    """Trained models that share one `Fits` and differ only in one parameter."""

    def __init__(self, members: list[TrainedModel], threshold: float) -> None:
        self.members = members
        self.threshold = threshold
        self.fits = members[0].fits
        self.settings = [member.setting for member in members]

    def evaluate(self, Q: Floats | None, classify: bool) -> GroupPredictions:
        fits = self.fits
        if Q is None:
            for member in self.members:
                member.validate_leave_one_out()
        values = votes.predict_or_hold_out(fits, self.settings, Q)
        is_undefined = np.isnan(values[:, 0])
        if is_undefined.any():
            Y = fits.Y.T
            mean = Y.mean(axis=1, keepdims=True)
            if Q is None:  # use the leave-one-out mean
                mean = mean + (mean - Y) / (Y.shape[1] - 1)
            values = np.where(is_undefined[:, None], mean, values)
        if not classify:
            classes: Indices = np.empty((len(values), 0), np.intp)
        elif isinstance(fits, ExternalFits) and fits.is_classifier and Q is not None:
            classes = fits.predict_classes(Q)[None]
        else:
            classes = votes.select_classes(
                votes.compute_margins(fits, self.settings, values, self.threshold, Q)
            )
        return GroupPredictions(values, is_undefined, classes)


@dataclass
class FittedModelGroup:
    """Every member of a `ModelGroup`, fitted to one training set."""

    batches: list[_FittedBatch]

    @property
    def members(self) -> list[TrainedModel]:
        return [member for batch in self.batches for member in batch.members]

    def select_member(self, index: int) -> FittedModelGroup:
        """Return a group that holds only the member at ``index``."""
        single_member_batches = [
            _FittedBatch([member], batch.threshold)
            for batch in self.batches
            for member in batch.members
        ]
        return FittedModelGroup([single_member_batches[index]])

    def evaluate(self, Q: Floats | None, *, classify: bool) -> GroupPredictions:
        """Predict at Q, or at the training rows by leave-one-out if Q is None."""
        return GroupPredictions.concatenate(
            [batch.evaluate(Q, classify) for batch in self.batches]
        )

    def compute_df(self) -> Floats:
        """Return the trace of each member's smoother matrix; NaN for a non-smoother."""
        return np.concatenate(
            [
                batch.fits.compute_leverage(batch.settings).sum(axis=1)
                for batch in self.batches
            ]
        )
