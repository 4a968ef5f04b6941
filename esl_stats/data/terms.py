"""Records of a model's structure: its source variables, terms and absorbed effects."""

from typing import Any, NamedTuple

import pandas as pd

from .._numerics import Floats
from ..labels import quote_name

SPLINE_FUNCTIONS = frozenset({"bs", "cr", "cc", "cs"})


class SourceVariable(NamedTuple):
    """A column of the user's table that a formula uses."""

    name: str
    position: int  # among the table's columns
    is_categorical: bool = False
    is_declared: bool = False  # declared categorical, as with C(name)
    time_unit: str | None = None  # of a date or duration converted to numbers

    def to_formula(self) -> str:
        """Return the formula text that encodes the variable as in the fit."""
        name = quote_name(self.name)
        return f"C({name})" if self.is_declared else name


class Term(NamedTuple):
    """One term of a model, such as ``log(x)`` or ``x:g``, and its design columns."""

    name: str
    columns: range
    factors: frozenset[str]
    variables: tuple[str, ...] = ()  # names of the source variables it depends on
    categorical_factors: frozenset[str] = frozenset()
    factor_expressions: tuple[str, ...] = ()  # each factor as formula text, in order
    is_variable: bool = False  # the term is one untransformed source variable
    is_spline: bool = False
    levels: tuple[Any, ...] = ()  # if the term is one categorical factor
    # Shaped (levels, columns). None for indicators of the levels in their order.
    contrasts: Floats | None = None


class AddedTerm(NamedTuple):
    """A term to add to a formula."""

    expression: str
    replaces: str | None = None  # the formula text of a term to remove


class AbsorbedEffect(NamedTuple):
    """A categorical term that is removed by demeaning and has no design columns."""

    name: str
    variables: tuple[str, ...]
    levels: pd.Index
    # The design column before which `params` lists its coefficients; None omits them.
    position: int | None


def build_column_terms(column_names: list[str]) -> list[Term]:
    """Return one term for each design column, for a design without a formula."""
    return [
        Term(name, range(j, j + 1), frozenset([name]), (name,), is_variable=True)
        for j, name in enumerate(column_names)
    ]


def format_indicator_names(term_name: str, levels: Any) -> list[str]:
    """Return the names of the indicator columns of every level but the first."""
    return [f"{term_name}[T.{level}]" for level in levels[1:]]
