"""Parameter sweeps, and conversion of a ``models`` argument to model groups."""

import itertools
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from ..data import arrays
from ..data.model_data import ModelData
from ..data.response import attach_class_labels
from ..errors import InputError, format_count, format_list, warn
from .classifier import Classifier
from .groups import FittedModelGroup, GroupMember, ModelGroup, unwrap_classifier
from .smoother import Smoother
from .validation import get_fitted_attribute, start_fit, validate_queries


def _get_family_name(model: BaseEstimator) -> str:
    """Return the default value of the ``family`` coordinate for ``model``."""
    estimator = unwrap_classifier(model)
    if isinstance(estimator, Smoother) and estimator.family:
        return estimator.family
    return type(estimator).__name__


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return getattr(value, "__name__", None) or str(value)


class Sweep:
    """The models on a parameter grid, as returned by `sweep`. It is iterable.

    Parameters
    ----------
    model : estimator
    grid : dict
        The values of each parameter.

    Examples
    --------
    >>> import esl_stats as es
    >>> list(es.Sweep(es.KNN(), {"k": [1, 5]}))
    [KNN(k=1), KNN(k=5)]
    """

    def __init__(self, model: Any, grid: Mapping[str, Sequence[Any]]) -> None:
        self.model = model
        self.grid = {name: list(values) for name, values in grid.items()}
        self._points = [
            dict(zip(grid, values)) for values in itertools.product(*self.grid.values())
        ]
        self.models = list(map(self._build_model, self._points))

    def _build_model(self, point: dict[str, Any]) -> BaseEstimator:
        """Return a clone of the model with the parameters of one grid point."""
        model = clone(self.model)
        if isinstance(model, Classifier):
            model.estimator = model.regressor
        parameters = model.get_params()
        for name, value in point.items():
            matches = [name]
            if name not in parameters:
                matches = [key for key in parameters if key.endswith(f"__{name}")]
            if len(matches) != 1:
                raise InputError(
                    f"{name!r} does not identify exactly one parameter of "
                    f"{type(model).__name__}. Choose from "
                    f"{format_list(parameters, 20)}."
                )
            model.set_params(**{matches[0]: value})
        return model

    def build_group(self, name: str | None = None) -> ModelGroup:
        """Return the models as a group, with labels such as ``knn(k=15)``."""
        name = name or _get_family_name(self.model)
        members = []
        for point, model in zip(self._points, self.models):
            first, *others = point.values()
            is_number = not others and isinstance(first, int | float | np.number)
            arguments = ", ".join(
                f"{key.split('__')[-1]}={_format_value(value)}"
                for key, value in point.items()
            )
            members.append(
                GroupMember(
                    label=f"{name}({arguments})",
                    family=name,
                    setting=float(first) if is_number else np.nan,
                    model=model,
                )
            )
        return ModelGroup(name, members)

    def __iter__(self) -> Iterator[BaseEstimator]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={values}" for name, values in self.grid.items())
        return f"sweep({self.model!r}, {arguments})"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit every model, sharing the neighbour search or the kernel windows."""
        inputs = start_fit(self, X, y)
        model_group = self.build_group()
        training = arrays.attach_groups(
            attach_response([model_group], y, inputs), groups
        )
        self.classes_ = training.spec.classes
        model_group.validate(*training.X.shape, class_count=training.spec.class_count)
        self.trained_ = model_group.fit(training)
        self._labels = model_group.labels
        return self

    def predict(self, X: Any) -> pd.DataFrame:
        """Return one column per model; missing, with a warning, where undefined."""
        queries = validate_queries(self, X)
        model_group: FittedModelGroup = get_fitted_attribute(self)
        values, is_undefined, codes = model_group.evaluate(
            queries.X, classify=self.classes_ is not None
        )
        columns = values[:, 0] if self.classes_ is None else self.classes_[codes]
        frame = pd.DataFrame(columns.T, queries.source_index, self._labels)
        if not is_undefined.any():
            return frame
        count = format_count(int(is_undefined.sum()), "undefined prediction")
        warn(f"The sweep has {count}, returned as missing.")
        return frame.mask(is_undefined.T)


def sweep(model: Any, **settings: Any) -> Sweep:
    """Return one model per value of a parameter, or per combination of several.

    Models that differ only in k, bandwidth or span share one search.

    Parameters
    ----------
    model : estimator
    **settings : lists of values
        A parameter of a nested model or basis needs no prefix, as in
        ``sweep(LeastSquares(Spline()), df=[2, 4])``.

    Examples
    --------
    >>> import esl_stats as es
    >>> models = es.sweep(es.KNN(), k=[1, 2]).fit([[0], [1]], [0, 4])
    >>> models.predict([[0.1]]).to_dict("list")
    {'knn(k=1)': [0.0], 'knn(k=2)': [2.0]}
    """
    _validate_model(model)
    grid = {
        name: list(values)
        if np.iterable(values) and not isinstance(values, str)
        else []
        for name, values in settings.items()
    }
    if not grid or not all(grid.values()):
        raise InputError(
            "sweep needs a non-empty list of values for each parameter, as in "
            f"sweep(KNN(), k=[1, 7, 15]); got {settings}."
        )
    return Sweep(model, grid)


def _validate_model(model: object) -> None:
    if not isinstance(model, BaseEstimator):
        raise InputError(
            f"{reprlib.repr(model)} is not a model. Pass a scikit-learn estimator such "
            "as KNN(15), or a sweep."
        )


def list_named_models(models: Any) -> list[tuple[str | None, Any]]:
    """Convert a model, or a list or mapping of models, to (name, model) pairs."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    if isinstance(models, list | tuple):
        return [(None, model) for model in models]
    return [(None, models)]


def build_model_group(name: str | None, model: Any) -> ModelGroup:
    """Return the group of a single model or a sweep."""
    if isinstance(model, Sweep):
        return model.build_group(name)
    _validate_model(model)
    name = name or _get_family_name(model)
    return ModelGroup(
        name, [GroupMember(label=name, family=name, setting=np.nan, model=clone(model))]
    )


def validate_model_labels(labels: list[str]) -> None:
    """Raise `InputError` if ``labels`` is empty or has duplicates."""
    if not labels or len(set(labels)) < len(labels):
        raise InputError(
            f"models must be non-empty and have unique names; got {labels}. Pass a "
            "dict to name them."
        )


def build_model_groups(models: Any) -> list[ModelGroup]:
    """Return the groups of a model, a sweep, or a list or mapping of them."""
    model_groups = [
        build_model_group(name, model) for name, model in list_named_models(models)
    ]
    validate_model_labels([label for group in model_groups for label in group.labels])
    return model_groups


def attach_response(
    model_groups: Sequence[ModelGroup], y: Any, inputs: ModelData
) -> ModelData:
    """Return ``inputs`` with ``y``, encoded as classes if any model classifies."""
    if any(group.classifies for group in model_groups):
        return attach_class_labels(inputs, y)
    return arrays.attach_response(inputs, y)
