"""Inspection of objects, omitting details that vary between versions or calls."""

import dataclasses
import functools
import pickle
from collections.abc import Mapping
from itertools import takewhile
from types import FunctionType
from typing import Any

from ..user_code import get_parameters, is_library_instance, is_user_function
from .source import find_function_node

# Public classes that lack get_params, but store their parameters as attributes.
_PARAMETRIC_CLASSES = ("GaussianMixture", "RegressionScenario", "Sweep")
# The attributes in which numba dispatchers, decorators (including classmethod) and
# properties store the underlying function.
_WRAPPED_ATTRIBUTES = ("py_func", "__wrapped__", "fget")
_FUNCTION_DESCRIPTORS = (
    functools.cached_property,
    functools.partialmethod,
    functools.singledispatchmethod,
)


def get_public_module(name: str) -> str:
    """Strip private submodules, which a library may rename, from a module name.

    For example, "sklearn.tree._classes" becomes "sklearn.tree".
    """
    parts = name.lstrip("_").split(".")
    return ".".join(takewhile(lambda part: not part.startswith("_"), parts))


def is_package_class(cls: type) -> bool:
    return cls.__module__.startswith("esl_stats.")


def find_wrapped_function(value: object) -> FunctionType | None:
    """Return ``value`` if it is a function, or else the function it wraps, if any."""
    if isinstance(value, _FUNCTION_DESCRIPTORS):
        return find_wrapped_function(value.func)
    if isinstance(value, FunctionType):
        return value
    for name in _WRAPPED_ATTRIBUTES:
        if isinstance(wrapped := getattr(value, name, None), FunctionType):
            return wrapped
    return None


def is_defined_in_class(cls: type, name: str, member: Any) -> bool:
    """Return whether the user defined ``member``, the attribute ``name`` of ``cls``.

    Members that Python or a library generates are excluded, as they vary by version.
    """
    function = find_wrapped_function(member)
    if name.startswith("_") and name.endswith("_"):
        if (
            function is None
            or not is_user_function(function)
            or name.startswith("__annotate")
        ):
            return False
        is_method = function.__code__.co_qualname.startswith(f"{cls.__qualname__}.")
        return is_method or find_function_node(function) is not None
    is_descriptor = hasattr(type(member), "__get__") and is_library_instance(member)
    if is_descriptor and not callable(member):
        return is_user_function(function)
    return not name.startswith("_abc_")


def list_field_defaults(cls: type) -> list[list[Any]]:
    """Return the name and any default value or factory of each dataclass field."""
    if not dataclasses.is_dataclass(cls):
        return []
    entries = []
    for field in dataclasses.fields(cls):
        entry = (field.name, field.default, field.default_factory)
        entries.append([item for item in entry if item is not dataclasses.MISSING])
    return entries


def _drop_cached_properties(cls: type, attributes: Mapping[Any, Any]) -> dict[Any, Any]:
    return {
        name: attributes[name]
        for name in sorted(attributes, key=str)
        if not isinstance(getattr(cls, str(name), None), functools.cached_property)
    }


def get_attributes(value: object) -> dict[str, Any]:
    """Return the sorted instance attributes of ``value``, except cached properties."""
    return _drop_cached_properties(type(value), getattr(value, "__dict__", {}))


def get_public_parameters(value: Any) -> dict[str, Any] | None:
    """Return the constructor parameters of an estimator or scenario, or else None."""
    cls = type(value)
    if is_package_class(cls) and cls.__name__ in _PARAMETRIC_CLASSES:
        return {name: getattr(value, name) for name in get_parameters(cls)}
    if not hasattr(cls, "get_params") or "deep" not in get_parameters(value.get_params):
        return None
    try:
        return dict(value.get_params(deep=False))
    except NameError:  # scikit-learn evaluates the annotations of __init__
        return None


def is_frozen_distribution(value: object) -> bool:
    is_scipy = type(value).__module__.startswith("scipy.stats.")
    return is_scipy and all(hasattr(value, name) for name in ("dist", "args", "kwds"))


def is_default(value: object, default: object) -> bool:
    is_literal = isinstance(value, str | int | float)
    return value is default or (
        is_literal and type(value) is type(default) and value == default
    )


def get_pickled_state(value: object) -> Any:
    """Return the data that pickle would save, without the reconstructor function."""
    try:
        reduced = value.__reduce_ex__(4)
    except TypeError, pickle.PicklingError, RuntimeError:
        return None  # locks, files and connections have no state to compare
    if isinstance(reduced, str):
        return reduced
    # Pickle's tuple is (reconstructor, arguments, state, list items, dict items), where
    # the last three are optional.
    state = reduced[2] if len(reduced) > 2 else None
    if isinstance(state, dict):
        state = _drop_cached_properties(type(value), state) or None
    return [reduced[1], state, *(list(items or ()) for items in reduced[3:5])]
