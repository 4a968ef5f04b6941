"""An adapter that gives any scikit-learn estimator the `Fits` interface."""

from numbers import Integral
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from .._numerics import Floats, Indices
from .._numerics.rows import decode_indicators, encode_indicators
from ..data.model_data import ModelData
from ..errors import InputError
from .fits import Fits, Settings

_SKLEARN_DEFAULT_FOLD_COUNT = 5


def _set_grouped_cv(estimator: BaseEstimator, training: ModelData, y: Floats) -> None:
    """Set each ``cv`` parameter within ``estimator`` to grouped folds."""
    for name, cv in estimator.get_params().items():
        if name.rpartition("__")[2] != "cv":
            continue
        splitter_name = type(cv).__name__
        if "Group" in splitter_name:
            splits = list(cv.split(training.X, y, training.groups))
        elif isinstance(cv, Integral):
            splits = training.split_by_group(int(cv))
        elif cv is None or splitter_name.endswith("KFold"):
            fold_count = getattr(cv, "n_splits", _SKLEARN_DEFAULT_FOLD_COUNT)
            splits = training.split_by_group(fold_count)
        else:
            continue
        estimator.set_params(**{name: splits or cv})


def _find_groups_parameter(estimator: BaseEstimator) -> str | None:
    """Return the ``fit`` keyword that takes groups, also in a pipeline's last step."""
    if hasattr(estimator, "steps"):
        step_name, step = estimator.steps[-1]
        parameter = _find_groups_parameter(step)
        return parameter and f"{step_name}__{parameter}"
    return "groups" if has_fit_parameter(estimator, "groups") else None


class ExternalFits(Fits):
    """Fitted clones of an estimator: one classifier, or one regressor per response."""

    def __init__(
        self, estimator: BaseEstimator, training: ModelData, seed: int | None = None
    ) -> None:
        self.X = training.X
        self.Y = training.Y
        self._names = training.spec.feature_names
        self.is_classifier = is_classifier(estimator)
        targets: Any = self.Y.T
        if self.is_classifier:
            targets = [decode_indicators(self.Y)]
        self.models = []
        for y in targets:
            model = clone(estimator)
            # An unseeded estimator would make the study irreproducible.
            for name, value in model.get_params().items():
                if name.endswith("random_state") and value is None and seed is not None:
                    model.set_params(**{name: seed})
            fit_arguments = {}
            if training.groups is not None:
                _set_grouped_cv(model, training, y)
                if parameter := _find_groups_parameter(model):
                    fit_arguments[parameter] = training.groups
            model.fit(self._copy_inputs(self.X), y.copy(), **fit_arguments)
            self.models.append(model)

    def _copy_inputs(self, X: Floats) -> Floats | pd.DataFrame:
        """Return a copy of X, as a frame if the training columns had names."""
        return X.copy() if self._names is None else pd.DataFrame(X, columns=self._names)

    def predict_classes(self, Q: Floats) -> Indices:
        return np.asarray(self.models[0].predict(self._copy_inputs(Q))).astype(np.intp)

    def predict(self, Q: Floats, settings: Settings) -> Floats:
        if not self.is_classifier:
            predictions = [
                np.ravel(model.predict(self._copy_inputs(Q))) for model in self.models
            ]
            return np.array([predictions], float)
        model = self.models[0]
        class_count = max(self.Y.shape[1], 2)
        if not hasattr(model, "predict_proba"):
            return encode_indicators(self.predict_classes(Q), class_count).T[None]
        probabilities = np.zeros((class_count, len(Q)))
        probabilities[model.classes_] = model.predict_proba(self._copy_inputs(Q)).T
        return probabilities[None, -self.Y.shape[1] :]

    def compute_leverage(self, settings: Settings) -> Floats:
        return np.full((1, len(self.X)), np.nan)

    def _raise_unsupported(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError(
            "Leave-one-out predictions, variances and row weights require an "
            "esl_stats.Smoother. For other estimators, use cross_validate."
        )

    predict_held_out = compute_variances = compute_weights = _raise_unsupported
