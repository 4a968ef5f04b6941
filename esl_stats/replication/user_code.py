"""Identification of user code, and its inspection without evaluating annotations."""

import annotationlib
import functools
import inspect
import sys
import sysconfig
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any

_LIBRARY_DIRECTORIES = tuple(
    map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib"))
)


def is_library(module_name: str | None) -> bool:
    """Return whether a module is built in or installed, as opposed to user code."""
    name = module_name or ""
    if name.partition(".")[0] in ("esl_stats", *sys.builtin_module_names):
        return True
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and (
        path.startswith(_LIBRARY_DIRECTORIES) or "site-packages" in path
    )


def is_library_instance(value: object) -> bool:
    return is_library(type(value).__module__)


def is_user_module(value: object) -> bool:
    return isinstance(value, ModuleType) and not is_library(value.__name__)


def is_user_function(value: object) -> bool:
    """Return whether ``value`` is a function whose globals belong to a user module.

    ``__module__`` is unreliable, because a library's decorator copies it to a wrapper.
    """
    if not isinstance(value, FunctionType):
        return False
    return not is_library(value.__globals__.get("__name__"))


def copy_without_annotations(function: FunctionType) -> FunctionType:
    """Return a copy of ``function`` that has no annotations.

    Evaluating an annotation raises if it uses a name imported only for type checking.
    """
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        name=function.__name__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
        kwdefaults=function.__kwdefaults__,
    )
    for name in ("__module__", "__qualname__", "__doc__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    return copy


def _strip_annotations(function: Any) -> Any:
    """Return a callable with the parameters of ``function`` but no annotations."""
    if isinstance(function, MethodType):
        return MethodType(_strip_annotations(function.__func__), function.__self__)
    function = inspect.unwrap(
        function, stop=lambda inner: hasattr(inner, "__signature__")
    )
    if isinstance(function, FunctionType):
        return copy_without_annotations(function)
    if isinstance(function, functools.partial):
        inner = _strip_annotations(function.func)
        return functools.partial(inner, *function.args, **function.keywords)
    method = (
        inspect.getattr_static(function, "__init__")
        if isinstance(function, type)
        else type(function).__call__
    )
    if isinstance(method, FunctionType) and not hasattr(function, "__signature__"):
        return MethodType(_strip_annotations(method), function)
    return function


def get_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of ``function``, or an empty dict if it has no signature.

    Annotations are stripped first, because `inspect.signature` executes them in every
    annotation format; the string format only suppresses their errors.
    """
    try:
        return inspect.signature(
            _strip_annotations(function), annotation_format=annotationlib.Format.STRING
        ).parameters
    except ValueError:
        return {}
