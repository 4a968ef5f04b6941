"""Regression spline bases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ... import options
from ..._numerics import Floats
from ..._numerics.lstsq.solver import check_design_size
from ..._numerics.splines import NaturalSplines
from ...data.terms import Term
from ...errors import InputError, format_count
from .basis import Basis, Expansion

_CANDIDATE_INTERIOR_KNOT_COUNTS = (1, 2, 3, 4, 5, 7, 9, 13, 19, 29)
_LOW_BIAS_DF_FACTOR = 1.4


@dataclass(repr=False)
class Spline(Basis):
    """A sum of regression splines, one per input.

    Outside the training range, a natural spline extrapolates linearly, and a B-spline
    continues its last polynomial piece. An input with few distinct values gets only as
    many columns as are estimable.

    Parameters
    ----------
    df : int or "loo", optional
        Columns per input, excluding the intercept, as in R's ``ns`` and ``bs``. The
        knots are at quantiles. Without ``df`` or ``knots``, leave-one-out selects it.
    knots : sequence, optional
        Interior knots, or one sequence of them for each input.
    natural : bool
    degree : int
        The degree of a B-spline. A natural spline is cubic.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.LeastSquares(es.Spline(df=2)).fit([[0], [1], [2], [3]], [0, 1, 1, 0]).terms_
    ['s(x1)[1]', 's(x1)[2]']
    """

    df: int | str | None = None
    knots: Any = None
    natural: bool = True
    degree: int = 3

    @property
    def is_tuned(self) -> bool:
        return self.knots is None and (self.df is None or options.is_loo(self.df))

    @property
    def _min_df(self) -> int:
        """The number of columns of a spline without interior knots."""
        return 1 if self.natural else options.validate_integer("degree", self.degree)

    @property
    def _has_knots_per_input(self) -> bool:
        return len(self.knots) > 0 and np.ndim(self.knots[0]) > 0

    def list_candidates(self, row_count: int, p: int) -> list[Self]:
        max_columns = min(row_count / 3, max(150, 4 * p))
        candidates = [replace(self, df=self._min_df)]
        for knot_count in _CANDIDATE_INTERIOR_KNOT_COUNTS:
            df = self._min_df + knot_count
            if df * p <= max_columns:
                candidates.append(replace(self, df=df))
        return candidates

    def make_larger(self, row_count: int, p: int) -> Self:
        if self.df is not None:
            df = int(self.df)
        elif self._has_knots_per_input:
            df = self._min_df + max(map(np.size, self.knots))
        else:
            df = self._min_df + len(self.knots)
        larger_df = min(math.ceil(_LOW_BIAS_DF_FACTOR * df) + 2, row_count // (2 * p))
        return replace(self, df=larger_df, knots=None) if larger_df > df else self

    def expand(self, X: Floats, names: Sequence[str], intercept: bool) -> Expansion:
        options.validate_choice("natural", self.natural, (True, False))
        if options.validate_integer("degree", self.degree) != 3 and self.natural:
            raise InputError(
                f"A natural spline is cubic. For degree={self.degree}, also pass "
                "natural=False."
            )
        if self.knots is None:
            df = options.validate_integer("df", self.df, self._min_df)
            check_design_size(len(X), df * X.shape[1], "Lower df.")
        elif self.df is not None:
            raise InputError(
                f"df={self.df!r} and knots both set the spline's size. Pass only one."
            )
        splines = []
        terms = []
        column_names: list[str] = []
        for j, name in enumerate(names):
            x = np.sort(X[:, j])
            distinct = drop_sorted_duplicates(x)
            if self.knots is None:
                knots = self._compute_quantile_knots(x, distinct, df)
            else:
                knots = self._validate_knots(x, j, names)
            degree = min(self.degree, max(len(distinct) - 1, 1))
            spline = _UnivariateSpline(knots, None if self.natural else degree)
            splines.append(spline)
            start = len(column_names)
            column_names += [f"s({name})[{i + 1}]" for i in range(spline.column_count)]
            columns = range(start, len(column_names))
            terms.append(Term(f"s({name})", columns, frozenset([name]), (name,)))
        check_design_size(len(X), len(column_names), "Use fewer knots.")
        return Expansion(partial(_evaluate_splines, splines), column_names, terms)

    def _compute_quantile_knots(self, x: Floats, distinct: Floats, df: int) -> Floats:
        """Return knots at quantiles of the sorted input x, including both ends."""
        interior_count = min(df, len(distinct) - 1) - self._min_df
        if self.natural and interior_count + 2 >= len(distinct):
            return distinct
        knots = compute_quantiles(x, max(interior_count, 0) + 2)
        if (knots[1:] > knots[:-1]).all():
            return knots
        # Ties in x made some knots equal, so use quantiles of the distinct values.
        return np.unique(compute_quantiles(distinct, len(knots)))

    def _validate_knots(self, x: Floats, j: int, names: Sequence[str]) -> Floats:
        """Return the user's knots for input j, plus the extremes of the sorted x."""
        knots = self.knots
        if self._has_knots_per_input:
            if len(knots) != len(names):
                raise InputError(
                    f"knots has {format_count(len(knots), 'list')} for "
                    f"{format_count(len(names), 'input')}. Pass one list per input."
                )
            knots = knots[j]
        knots = np.unique(np.asarray(knots, float))
        low, high = x[[0, -1]]
        if not ((knots > low) & (knots < high)).all():
            raise InputError(
                f"knots {knots.tolist()} must lie inside the range of {names[j]!r}, "
                f"{low:g} to {high:g}."
            )
        return np.unique([low, *knots, high])


def drop_sorted_duplicates(x: Floats) -> Floats:
    """Return the distinct values of the sorted array x, without sorting it again."""
    return x[np.append(True, x[1:] > x[:-1])]


def compute_quantiles(x: Floats, count: int) -> Floats:
    """Return ``count`` evenly spaced quantiles of the sorted x, from min to max."""
    last = len(x) - 1
    positions = np.arange(count) * (last / (count - 1))
    below = np.minimum(positions.astype(int), last)
    above = np.minimum(below + 1, last)
    quantiles = x[below] + (positions - below) * (x[above] - x[below])
    quantiles[-1] = x[last]
    return quantiles


class _UnivariateSpline:
    """The spline columns of one input, excluding the one redundant with the intercept.

    ``degree`` is that of a B-spline, or None for a natural spline.
    """

    def __init__(self, knots: Floats, degree: int | None) -> None:
        self.column_count = max(len(knots) - 2 + (degree or 1), 1)
        # Relative to an outlying end knot, the others could round to the same value.
        self._origin = knots[(len(knots) - 1) // 2]
        self._scale = np.ptp(knots) or 1.0
        knots = (knots - self._origin) / self._scale
        self._spline: Any
        if self.column_count == 1:  # a linear term
            self._spline = None
        elif degree is None:
            # Column i is 1 at knot i + 1 and 0 at the other knots, so its coefficient
            # is the change in the fit from the first knot.
            self._spline = NaturalSplines(
                knots, np.eye(len(knots), self.column_count, -1)
            )
        else:
            from scipy.interpolate import BSpline

            self._spline = BSpline(
                np.pad(knots, degree, "edge"),
                np.eye(self.column_count + 1)[:, 1:],
                degree,
            )

    def write_columns(self, x: Floats, out: Floats, start: int) -> None:
        """Write the columns at values x into ``out``, from column ``start``."""
        u = (x - self._origin) / self._scale
        if isinstance(self._spline, NaturalSplines):
            self._spline(u, out, start)
        elif self._spline is None:
            out[:, start] = u
        else:
            out[:, start : start + self.column_count] = self._spline(u)


def _evaluate_splines(splines: list[_UnivariateSpline], X: Floats) -> Floats:
    """Return the concatenated spline columns of all inputs."""
    out = np.empty((len(X), sum(spline.column_count for spline in splines)))
    start = 0
    for spline, x in zip(splines, X.T):
        spline.write_columns(x, out, start)
        start += spline.column_count
    return out
