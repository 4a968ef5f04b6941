"""Validation of scalar parameters. ``name`` identifies the parameter in errors."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from types import NoneType

import numpy as np

from .errors import InputError, format_list

_CHOICE_TYPES = (str, int, NoneType, np.bool_, np.integer)


def validate_choice(name: str, value: object, allowed: Collection[object]) -> None:
    """Raise an `InputError` unless ``value`` is a scalar in ``allowed``."""
    is_scalar = isinstance(value, _CHOICE_TYPES)
    if not is_scalar or value not in allowed:
        choices = format_list(allowed, max_items=30, format_item=repr)
        raise InputError(f"{name}={value!r} is not an option. Choose from {choices}.")


def validate_integer(name: str, value: object, minimum: int = 1) -> int:
    """Return ``value`` as an int, checking that it is at least ``minimum``."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or int(value) < minimum
    ):
        raise InputError(
            f"{name}={value!r} is not valid. Use an integer of at least {minimum}."
        )
    return int(value)


def validate_number(
    name: str, value: object, above: float = -math.inf, below: float = math.inf
) -> float:
    """Return ``value`` as a float, checking that ``above < value < below``."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not above < float(value) < below
    ):
        constraint = " and".join(
            f" {relation} {bound:g}"
            for relation, bound in (("above", above), ("below", below))
            if math.isfinite(bound)
        )
        raise InputError(
            f"{name}={value!r} is not valid. Use a finite number{constraint}."
        )
    return float(value)


def is_loo(value: object) -> bool:
    """Return whether ``value`` is "loo", which requests leave-one-out validation."""
    return isinstance(value, str) and value == "loo"
