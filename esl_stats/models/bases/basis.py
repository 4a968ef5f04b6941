"""The interface of basis expansions (ESL equation 2.43), and user-defined bases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ... import options
from ..._numerics import Floats
from ..._numerics.lstsq.solver import check_design_size
from ...data import arrays
from ...data.terms import Term
from ...errors import InputError, format_count


class Expansion(NamedTuple):
    """A basis whose knots, centres or scales are fixed from the training inputs."""

    build: Callable[[Floats], Floats]  # maps inputs to basis columns
    names: list[str]
    terms: list[Term] | None = None
    # Maps the fitted coefficients, including the intercept, to the reported ones.
    coef_transform: Floats | None = None


@dataclass(repr=False)
class Basis:
    """The parameters of a basis. Sweeps and searches set them as ``basis__<name>``."""

    def expand(self, X: Floats, names: Sequence[str], intercept: bool) -> Expansion:
        """Fit the basis to training inputs X, whose columns are called ``names``."""
        raise NotImplementedError

    @property
    def is_tuned(self) -> bool:
        return False

    def list_candidates(self, row_count: int, p: int) -> list[Self]:
        """Return the bases that tuning compares, smallest first."""
        return [self]

    def make_larger(self, row_count: int, p: int) -> Self:
        """Return a larger, less biased basis for data shaped (row_count, p)."""
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            options.validate_choice("basis parameter", name, self.get_params())
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(
            f"{field.name}={value}"
            for field in fields(self)
            if (value := getattr(self, field.name)) is not field.default
        )
        return f"{type(self).__name__}({arguments})"


def _call_basis_function(function: Callable[[Floats], Any], X: Floats) -> Floats:
    """Return the validated columns of a user's basis function at inputs X."""
    result = arrays.convert_inputs(function(X.copy()), allow_1d=True)
    columns = result.X
    if len(columns) != len(X):
        raise InputError(
            f"The basis function returned {format_count(len(columns), 'row')} for "
            f"{format_count(len(X), 'input row')}. Return one row per input row."
        )
    names = result.spec.feature_names or _make_column_names(columns)
    arrays.reject_missing_values(columns, names, None)
    return columns


def _make_column_names(columns: Floats) -> list[str]:
    return [f"h{j + 1}" for j in range(columns.shape[1])]


def build_expansion(
    basis: Any, X: Floats, names: Sequence[str], intercept: bool
) -> Expansion:
    """Fit a `Basis`, or a user's function of the input array, to training inputs X."""
    if isinstance(basis, Basis):
        return basis.expand(X, names, intercept)
    if not callable(basis) or isinstance(basis, type):
        raise InputError(
            f"basis={basis!r} is not valid. Pass Polynomial(...), Spline(...), "
            "RadialBasis(...) or a function."
        )
    result = basis(X.copy())
    columns = arrays.convert_inputs(result, allow_1d=True).X
    check_design_size(
        len(columns), columns.shape[1], "Return fewer columns from the basis function."
    )
    # A row-wise function gives the same values when called on half of the rows.
    half_count = max(len(X) // 2, 1)
    half_columns = _call_basis_function(basis, X[:half_count])
    tolerance = 1e-12 * np.abs(columns).max(axis=0)
    if len(columns) == len(X) and not np.allclose(
        half_columns, columns[:half_count], rtol=1e-9, atol=tolerance
    ):
        raise InputError(
            "The basis function's value at a row depends on the other rows, so new "
            "data would be encoded differently. Compute any means, scales or knots "
            "outside the function."
        )
    if isinstance(result, pd.DataFrame) and result.columns.is_unique:
        column_names = list(map(str, result.columns))
    else:
        column_names = _make_column_names(columns)
    return Expansion(partial(_call_basis_function, basis), column_names)
