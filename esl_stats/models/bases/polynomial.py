"""Polynomial bases."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from ... import options
from ..._numerics import Floats
from ..._numerics.lstsq.solver import check_design_size
from ...data.terms import Term
from .basis import Basis, Expansion

_MAX_TUNED_TERMS = 500
_MAX_TUNED_DEGREE = 10

# The sorted indices of the inputs to multiply: (0, 0, 1) is x0^2 x1, and () is 1.
type Monomial = tuple[int, ...]


@dataclass(repr=False)
class Polynomial(Basis):
    """All powers and products of the inputs up to a total degree.

    The fit uses centred and scaled inputs; the coefficients are reported for the raw
    powers.

    Parameters
    ----------
    degree : int or "loo"
    interactions : bool
        If False, include only the powers of single inputs.

    Examples
    --------
    >>> import esl_stats as es
    >>> y = [1.01, 3.97, 9.03, 15.99]
    >>> es.ols(X=[0, 1, 2, 3], y=y, basis=es.Polynomial(2)).params.round(1).tolist()
    [1.0, 2.0, 1.0]
    """

    degree: int | str
    interactions: bool = True

    def _count_terms(self, degree: int, p: int) -> int:
        return math.comb(p + degree, p) if self.interactions else 1 + p * degree

    @property
    def is_tuned(self) -> bool:
        return options.is_loo(self.degree)

    def _list_feasible_bases(
        self, degrees: range, row_count: int, p: int
    ) -> list[Self]:
        """Return bases for the first of ``degrees`` and any within the term limit."""
        max_terms = min(row_count / 2, _MAX_TUNED_TERMS)
        return [
            replace(self, degree=degree)
            for degree in degrees
            if degree == degrees.start or self._count_terms(degree, p) <= max_terms
        ]

    def list_candidates(self, row_count: int, p: int) -> list[Self]:
        return self._list_feasible_bases(range(1, _MAX_TUNED_DEGREE + 1), row_count, p)

    def make_larger(self, row_count: int, p: int) -> Self:
        degree = int(self.degree)
        return self._list_feasible_bases(range(degree, degree + 3), row_count, p)[-1]

    def expand(self, X: Floats, names: Sequence[str], intercept: bool) -> Expansion:
        max_degree = options.validate_integer("degree", self.degree, 0)
        options.validate_choice("interactions", self.interactions, (True, False))
        row_count, p = X.shape
        check_design_size(
            row_count,
            self._count_terms(max_degree, p),
            "Lower the degree, or use interactions=False.",
        )
        monomials: list[Monomial] = []
        for degree in range(1, max_degree + 1):
            if self.interactions:
                monomials += combinations_with_replacement(range(p), degree)
            else:
                monomials += [(j,) * degree for j in range(p)]
        low = X.min(axis=0)
        high = X.max(axis=0)
        centre = (low + high) / 2 if intercept else np.zeros(p)
        # The scale is a power of two, so that dividing by it is exact.
        scale = np.ldexp(1.0, np.frexp(np.maximum(high - centre, centre - low))[1])
        terms = [_make_term(monomial, names, i) for i, monomial in enumerate(monomials)]
        return Expansion(
            build=partial(_evaluate_monomials, monomials, centre, scale),
            names=[term.name for term in terms],
            terms=terms,
            coef_transform=_build_raw_power_transform(
                [(), *monomials] if intercept else monomials, centre, scale
            ),
        )


def _make_term(monomial: Monomial, names: Sequence[str], column: int) -> Term:
    powers = Counter(monomial)
    name = ":".join(
        names[j] if k == 1 else f"{names[j]}^{k}" for j, k in powers.items()
    )
    # A power contains the lower powers, as an interaction contains its main effects.
    factors = frozenset(
        f"{j}^{lower + 1}" for j, k in powers.items() for lower in range(k)
    )
    return Term(
        name, range(column, column + 1), factors, tuple(names[j] for j in powers)
    )


def _evaluate_monomials(
    monomials: list[Monomial], centre: Floats, scale: Floats, X: Floats
) -> Floats:
    """Return one column per monomial of (X - centre) / scale."""
    Z = np.asfortranarray((X - centre) / scale)
    out = np.empty((len(X), len(monomials)), order="F")
    columns = dict(zip(monomials, out.T))
    for monomial, column in columns.items():
        parent = columns.get(monomial[:-1], 1.0)
        np.multiply(parent, Z[:, monomial[-1]], out=column)
    return out


def _build_raw_power_transform(
    monomials: list[Monomial], centre: Floats, scale: Floats
) -> Floats:
    """Return M, whose column i expands monomial i of (x - centre) / scale in raw x."""
    index = {monomial: i for i, monomial in enumerate(monomials)}
    M = np.zeros((len(monomials), len(monomials)))
    for monomial, i in index.items():
        if not monomial:
            M[i, i] = 1.0
            continue
        j = monomial[-1]
        if monomial[:-1] not in index:  # a linear term, in a model without intercept
            M[i, i] = 1 / scale[j]
            continue
        # Multiply the expansion of the parent by (x[j] - centre[j]) / scale[j].
        parent = M[:, index[monomial[:-1]]] / scale[j]
        for row in np.flatnonzero(parent):
            M[index[tuple(sorted((*monomials[row], j)))], i] += parent[row]
            M[row, i] -= centre[j] * parent[row]
    return M
