"""The values that a function references: defaults, closure variables and globals."""

import argparse
import ast
import dataclasses
import re
from collections.abc import Iterator
from contextlib import suppress
from numbers import Number
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from ...inference.covariance.registry import COVARIANCES
from ..user_code import is_library_instance, is_user_function, is_user_module
from .introspection import get_attributes
from .source import FunctionNode, get_body, iterate_fields, iterate_instructions

_FITTING_METHODS = ("fit", "fit_predict", "fit_transform")


class RefittedEstimator(NamedTuple):
    """An estimator that the function fits, so its prior fitted state is irrelevant."""

    estimator: Any


def find_references(
    function: FunctionType, node: FunctionNode | None
) -> dict[str, Any]:
    """Return the values that ``function`` references, sorted by name.

    An attribute of a user's module, namespace or dataclass has a dotted name. If the
    syntax tree ``node`` is None, the attributes that are read are unknown, so the
    user's modules are omitted.
    """
    references = _get_defaults(function)
    values = _find_variables(function) | references
    if node is None:
        return {
            name: value
            for name, value in sorted(values.items())
            if not is_user_module(value)
        }
    for variable, *attributes in _find_attribute_paths(get_body(node)):
        if variable in values:
            name, value = _resolve_attributes(variable, values[variable], attributes)
            if not isinstance(references.get(name), RefittedEstimator):
                references[name] = value
    return dict(sorted(references.items()))


def find_text_references(
    function: FunctionType, references: dict[str, Any]
) -> dict[str, Any]:
    """Return the values that strings in ``function`` or ``references`` may refer to.

    Examples are ``f`` in the formula ``"y ~ f(x)"``, ``limit`` in the query
    ``"x > @limit"``, and a covariance estimator that the user registered by name.
    """
    instructions = iterate_instructions(function.__code__)
    constants = [instruction.argval for instruction in instructions]
    text_references: dict[str, Any] = {}
    for text in (*constants, *references.values()):
        if not isinstance(text, str):
            continue
        covariance = COVARIANCES.get(text)
        if covariance is not None and is_user_function(covariance.meat):
            text_references[f"cov={text}"] = covariance
        if "~" not in text and "@" not in text:
            continue
        for at_sign, name in re.findall(r"(@?)(\w+)", text):
            value = function.__globals__.get(name)
            is_code = is_user_function(value) or is_user_module(value)
            if value is not None and (at_sign or is_code or isinstance(value, Number)):
                text_references[name] = value
    return dict(sorted(text_references.items()))


def _get_defaults(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()))
    return dict(positional) | (function.__kwdefaults__ or {})


def _find_variables(function: FunctionType) -> dict[str, Any]:
    """Return the globals and closure variables that ``function`` reads, by name."""
    code = function.__code__
    scope = function.__globals__
    # Avoid co_names, which also lists attribute names, such as "mean" in x.mean().
    global_names = {
        instruction.argval
        for instruction in iterate_instructions(code)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    variables = {name: scope[name] for name in global_names if name in scope}
    if "globals" in global_names:  # any function of the module may be looked up by name
        variables["globals"] = {
            name: value
            for name, value in sorted(scope.items())
            if isinstance(value, FunctionType) and value.__globals__ is scope
        }
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # the variable is not yet assigned
            variables[name] = cell.cell_contents
    return variables


def _find_attribute_paths(
    node: Any, attributes: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    """Yield each name in ``node`` with its attributes, as in ("np", "mean")."""
    match node:
        case ast.Name():
            yield (node.id, *attributes)
        case ast.Attribute():
            yield from _find_attribute_paths(node.value, (node.attr, *attributes))
        case ast.AST():
            for _, child in iterate_fields(node):
                yield from _find_attribute_paths(child)
        case list():
            for item in node:
                yield from _find_attribute_paths(item)


def _is_namespace(value: object) -> bool:
    is_dataclass_instance = dataclasses.is_dataclass(value) and not isinstance(
        value, type
    )
    return (
        is_user_module(value)
        or isinstance(value, SimpleNamespace | argparse.Namespace)
        or (is_dataclass_instance and not is_library_instance(value))
    )


def _resolve_attributes(
    name: str, value: Any, attributes: list[str]
) -> tuple[str, Any]:
    """Follow ``attributes`` through namespaces; return the dotted name and its value.

    The fingerprint then ignores the namespace members that the function does not read.
    """
    for attribute in attributes:
        if attribute in _FITTING_METHODS and _is_reset_by_fit(value):
            return name, RefittedEstimator(value)
        if not _is_namespace(value) or attribute not in get_attributes(value):
            break
        name += f".{attribute}"
        value = vars(value)[attribute]
    return name, value


def _is_reset_by_fit(value: object) -> bool:
    is_estimator = hasattr(type(value), "get_params")
    return is_estimator and not getattr(value, "warm_start", False)
