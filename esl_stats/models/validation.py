"""Input validation and fitted-state checks that all estimators share."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning, NotFittedError

from .._numerics import Floats
from ..data import arrays
from ..data.model_data import ModelData
from ..errors import InputError, format_count, format_list


def start_fit(model: Any, X: Any, y: Any) -> ModelData:
    """Validate the arguments of ``model.fit``, and discard the previous fit."""
    if y is None:
        raise InputError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )
    inputs = arrays.convert_training_inputs(X)
    # If this fit fails, predict must not use the previous one.
    vars(model).pop("trained_", None)
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    if shape[1:] == (1,) and not hasattr(y, "columns"):
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=3,
        )
    record_features(model, inputs)
    return inputs


def record_features(model: Any, data: ModelData) -> None:
    """Set ``n_features_in_`` and ``feature_names_in_``, as scikit-learn requires."""
    model.n_features_in_ = data.X.shape[1]
    vars(model).pop("feature_names_in_", None)
    if data.spec.has_feature_names:
        model.feature_names_in_ = np.array(data.spec.column_names, dtype=object)


def get_fitted_attribute(model: Any, attribute: str = "trained_") -> Any:
    """Return an attribute that ``fit`` sets, or raise `NotFittedError`."""
    if attribute not in vars(model):
        raise NotFittedError(
            f"This {type(model).__name__} is not fitted yet. Call fit(X, y) first."
        )
    return vars(model)[attribute]


def validate_queries(model: Any, X: Any) -> ModelData:
    """Validate new inputs for a fitted model, matching a frame's columns by name."""
    expected_count = get_fitted_attribute(model, "n_features_in_")
    names = vars(model).get("feature_names_in_")
    queries = arrays.convert_inputs(X, names=None if names is None else list(names))
    if queries.X.shape[1] != expected_count:
        raise InputError(
            f"X has {queries.X.shape[1]} features, but {type(model).__name__} is "
            f"expecting {expected_count} features as input."
        )
    arrays.check_complete(queries)
    return queries


def describe_nan_rows(values: Floats) -> str:
    """Return text such as "2 rows (index 0, 5)", or "" if no value is NaN."""
    rows = np.flatnonzero(np.isnan(values))
    if not rows.size:
        return ""
    return f"{format_count(rows.size, 'row')} (index {format_list(rows)})"
