"""Digests of functions and values, with which a store detects changes to a study.

The structure of each description is part of the store format: any change to it
invalidates existing stores.
"""

import argparse
import datetime
import functools
import hashlib
import numbers
from collections import deque
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import esl_stats

from ..generators import GLOBAL_GENERATORS
from ..user_code import (
    get_parameters,
    is_library,
    is_library_instance,
    is_user_function,
    is_user_module,
)
from .introspection import (
    find_wrapped_function,
    get_attributes,
    get_pickled_state,
    get_public_module,
    get_public_parameters,
    is_default,
    is_defined_in_class,
    is_frozen_distribution,
    is_package_class,
    list_field_defaults,
)
from .references import RefittedEstimator, find_references, find_text_references
from .source import find_function_node, normalize_function

_MAX_NESTING_DEPTH = 100
_LITERAL_TYPES = (
    str,
    bytes,
    numbers.Number,
    np.generic,
    NoneType,
    range,
    slice,
    datetime.date,
    datetime.time,
    datetime.timedelta,
)


class Digest(NamedTuple):
    """The two hashes of a value.

    ``definition`` covers source code, plain data and public parameters. It is None if
    some source is unavailable.

    ``state`` covers the private state of library objects, such as a fitted model. A
    library upgrade can change that state without changing any result, so a difference
    in ``state`` is inconclusive.
    """

    definition: str | None
    state: str = ""


# The keys are "code", "parameters", "variable:NAME", "grid:NAME" and "scenario:NAME".
type Fingerprint = dict[str, Digest]


def compute_digest(value: object) -> Digest:
    describer = _ValueDescriber()
    return describer.compute_digest(describer.describe(value))


def compute_fingerprint(function: Any) -> Fingerprint:
    """Compute one digest for the code of ``function``, and one per referenced value."""
    if not is_user_function(function):
        return {"code": compute_digest(function)}
    describer = _ValueDescriber()
    code, references = describer.describe_function(function)
    variables = {
        f"variable:{name}": compute_digest(value) for name, value in references.items()
    }
    return {"code": describer.compute_digest(code)} | variables


def _hash_description(description: object) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()[:16]


class _ValueDescriber:
    """Converts values to nested built-in data that is identical in every process."""

    def __init__(self) -> None:
        self._ancestor_ids: list[int] = []  # the ids of the values being described
        self._states: list[Any] = []
        self._is_complete = True
        self._ignores_fitted_state = False
        # Keyed by id(). Each entry holds its object, so that the id cannot be reused.
        self._code_hashes: dict[int, tuple[object, str]] = {}

    def compute_digest(self, description: object) -> Digest:
        return Digest(
            definition=_hash_description(description) if self._is_complete else None,
            state=_hash_description(self._states) if self._states else "",
        )

    def describe_function(self, function: FunctionType) -> tuple[Any, dict[str, Any]]:
        """Return the description of a user function's code, and its references."""
        node = find_function_node(function)
        self._is_complete &= node is not None
        references = find_references(function, node)
        if text_references := find_text_references(function, references):
            # A name in a formula or query string may denote a data column instead of
            # the global with that name. Such values go in `Digest.state`, so that a
            # change causes stored replications to be repeated instead of rejected.
            self._record_state(text_references)
        source = None if node is None else normalize_function(node)
        return [source, list(references), self.describe(vars(function))], references

    def describe(self, value: Any) -> Any:
        if isinstance(value, _LITERAL_TYPES):
            return repr(value)
        if id(value) in self._code_hashes:
            return self._code_hashes[id(value)][1]
        if id(value) in self._ancestor_ids:
            return "cycle"
        if len(self._ancestor_ids) > _MAX_NESTING_DEPTH:
            self._is_complete = False
            return None
        self._ancestor_ids.append(id(value))
        try:
            if isinstance(value, RefittedEstimator):
                return self._describe_without_fitted_state(value.estimator)
            if code := self._describe_code(value):
                code_hash = _hash_description(code)
                self._code_hashes[id(value)] = (value, code_hash)
                return code_hash
            return self._describe_collection(value) or self._describe_object(value)
        finally:
            self._ancestor_ids.pop()

    def _record_state(self, state: object) -> str:
        """Add ``state`` to the state hash; return a placeholder for the definition."""
        self._states.append(self.describe(state))
        return "private"

    def _describe_without_fitted_state(self, estimator: object) -> Any:
        was_ignoring = self._ignores_fitted_state
        self._ignores_fitted_state = True
        description = self.describe(estimator)
        self._ignores_fitted_state = was_ignoring
        return description

    def _describe_code(self, value: Any) -> Any:
        """Describe a module, function or class; return None for any other value."""
        if is_user_module(value):  # the module itself is used, so any member may matter
            members = {
                name: member
                for name, member in sorted(vars(value).items())
                if not name.startswith("__")
            }
            return ["module", self.describe(members)]
        if isinstance(value, ModuleType):
            return get_public_module(value.__name__)
        if is_user_function(value):
            code, references = self.describe_function(value)
            return [code, self.describe(references)]
        if isinstance(value, type) and not is_library(value.__module__):
            return self._describe_user_class(value)
        if isinstance(value, FunctionType | type):
            return self._describe_library_code(value)
        return None

    def _describe_user_class(self, cls: type) -> list[Any]:
        members = {
            name: member
            for name, member in sorted(vars(cls).items())
            if is_defined_in_class(cls, name, member)
        }
        defaults = list_field_defaults(cls)
        return ["class", self.describe([members, defaults, cls.__bases__])]

    def _describe_library_code(self, value: Any) -> Any:
        module = value.__module__ or ""
        name = value.__qualname__
        if module.startswith("esl_stats."):
            if name in dir(esl_stats):
                return f"esl_stats.{name}"
            return self._record_state(name)
        if isinstance(value, type):
            return [get_public_module(module), name]
        registry = getattr(value, "registry", None)  # set by functools.singledispatch
        if value.__closure__ and registry is None:
            self._record_state(find_references(value, None))
        if is_library(module):
            return [get_public_module(module), name]
        # The value is a library's wrapper around a user function.
        wrapped = getattr(value, "__wrapped__", None)
        return ["wrapper", self.describe([wrapped, registry])]

    def _describe_collection(self, value: Any) -> Any:
        """Describe a container or an array; return None for any other value."""
        if isinstance(value, Mapping):
            items: list[Any] = [
                list(map(self.describe, item)) for item in value.items()
            ]
        elif isinstance(value, list | tuple | deque):
            items = list(map(self.describe, value))
        elif isinstance(value, set | frozenset):
            items = sorted(ascii(self.describe(item)) for item in value)
        elif isinstance(value, np.ndarray):
            items = [str(value.dtype), value.shape, self._describe_array_content(value)]
        else:
            return None
        if is_library_instance(value):
            return [items, self.describe(getattr(value, "default_factory", None))]
        return [items, self.describe([type(value), get_attributes(value)])]

    def _describe_array_content(self, array: np.ndarray) -> Any:
        if array.dtype.hasobject:
            return self.describe(array.tolist())
        return hashlib.sha256(array.tobytes()).hexdigest()

    def _describe_object(self, value: Any) -> Any:
        match value:
            case PurePath():
                return value.as_posix()
            case Enum():
                return self.describe([type(value), value.name, value.value])
            case MethodType():
                return self.describe([value.__func__, value.__self__])
            case staticmethod():
                return self.describe(value.__func__)
            case functools.partial() | functools.partialmethod():
                keywords = dict(sorted(value.keywords.items()))
                return self.describe([value.func, value.args, keywords])
            case SimpleNamespace() | argparse.Namespace():
                return self.describe(get_attributes(value))
        parameters = get_public_parameters(value)
        if parameters is not None:
            return self._describe_model(value, parameters)
        if not is_library_instance(value):
            return self.describe([type(value), get_pickled_state(value)])
        return self._describe_library_object(value)

    def _describe_model(self, model: object, parameters: dict[str, Any]) -> Any:
        """Describe an estimator or scenario by its class and non-default parameters.

        Omitting defaults lets a later release add parameters without changing digests.
        """
        signature = get_parameters(type(model))
        non_default_parameters = {
            name: value
            for name, value in sorted(parameters.items())
            if name not in signature or not is_default(value, signature[name].default)
        }
        fitted_state = {
            name: value
            for name, value in get_attributes(model).items()
            if name not in parameters
        }
        if fitted_state and not self._ignores_fitted_state:
            self._record_state(fitted_state)
        return self.describe([type(model), non_default_parameters])

    def _describe_library_object(self, value: Any) -> Any:
        # SciPy's frozen distributions reference NumPy's global generator.
        if id(value) in map(id, GLOBAL_GENERATORS):
            return "global generator"
        if is_package_class(type(value)):
            return self._record_state([type(value), get_attributes(value)])
        if isinstance(value, np.ufunc):
            # np.frompyfunc adds this suffix, and does not expose the function it wraps.
            self._is_complete &= not value.__name__.endswith("(vectorized)")
            return value.__name__
        if isinstance(value, np.vectorize):
            return self.describe(
                [value.pyfunc, value.otypes, value.signature, value.excluded]
            )
        if is_frozen_distribution(value):
            self._record_state(value.dist)
            keywords = dict(sorted(value.kwds.items()))
            return self.describe([type(value.dist), value.args, keywords])
        if hasattr(value, "to_numpy"):
            return self._describe_table(value)
        if wrapped := find_wrapped_function(value):
            return self.describe(wrapped)
        state = get_pickled_state(value)
        if isinstance(state, str):  # the name of a built-in function or a singleton
            return state
        return self._record_state(
            [type(value), getattr(value, "__name__", None), state]
        )

    def _describe_table(self, table: Any) -> Any:
        """Describe a pandas or xarray object by its values, labels and categories."""
        labels = [*getattr(table, "axes", ()), *getattr(table, "indexes", {}).values()]
        dtypes = np.ravel(getattr(table, "dtypes", getattr(table, "dtype", ())))
        categories = [getattr(dtype, "categories", ()) for dtype in dtypes]
        coordinates = getattr(table, "coords", {}).values()
        columns = [table]
        if hasattr(table, "iterrows"):
            # Converting a whole DataFrame gives dtype object if any column has strings.
            columns = [column for _, column in table.items()]
        values = [column.to_numpy() for column in (*columns, *coordinates)]
        arrays = list(map(np.asarray, values + labels + categories))
        names = [list(getattr(table, name, ())) for name in ("dims", "columns")]
        return self.describe([arrays, names])
