"""The design matrix of an additive model, and the penalty weight of each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..._numerics import Floats, Indices
from ..._numerics.metrics import build_simplex_coding
from ..._numerics.splines import NaturalSplines, build_curvature_matrices
from ..bases.splines import compute_quantiles, drop_sorted_duplicates

_MAX_QUANTILE_POINTS = 400  # quantiles that approximate an input's distribution
# Knots closer than this fraction of the median gap would make the penalty singular.
_MIN_KNOT_GAP_FRACTION = 1e-3
_MAX_UNPENALISED_LEVELS = 10  # with more levels, a category's effects are shrunk
# The smoothest nonlinear column of a spline has a penalty weight of 1.
_LEVEL_PENALTY_WEIGHT = 0.05

# The indices of two interacting inputs.
type Pair = tuple[int, int]


@dataclass(frozen=True)
class MainEffect:
    """The centred columns of one numeric or categorical input, smoothest first."""

    name: str
    source_columns: range  # in X
    penalty_weights: Floats  # per column; 0 if it is not penalised
    origin: Floats  # subtracted from the source columns
    spline: NaturalSplines | None = None  # None for a category

    def write_columns(self, X: Floats, out: Floats, start: int) -> None:
        """Write the columns at inputs X into ``out``, from column ``start``."""
        source = self.source_columns
        centred = X[:, source.start : source.stop] - self.origin
        if self.spline is None:
            out[:, start : start + len(source)] = centred @ build_simplex_coding(
                len(source)
            )
        else:
            self.spline(centred[:, 0], out, start)

    def get_leading_weights(self, max_columns: int) -> Floats:
        """Return the penalty weights of the columns that enter an interaction.

        These are the first ``max_columns`` of a spline, and all those of a category.
        """
        if self.spline is None:
            return self.penalty_weights
        return self.penalty_weights[:max_columns]


def build_category_effect(name: str, columns: range, X: Floats) -> MainEffect:
    """Return the effect of the category whose indicators are ``columns`` of X."""
    weight = _LEVEL_PENALTY_WEIGHT if len(columns) >= _MAX_UNPENALISED_LEVELS else 0.0
    return MainEffect(
        name, columns, np.full(len(columns), weight), origin=X[:, columns].mean(axis=0)
    )


def _select_knots(distinct: Floats, max_knots: int) -> Floats:
    """Return well-separated quantiles of sorted distinct values, with both ends."""
    knots = distinct
    if len(distinct) > max_knots:
        knots = compute_quantiles(distinct, max_knots)
    gaps = np.diff(knots)
    min_gap = _MIN_KNOT_GAP_FRACTION * np.median(gaps)
    is_separated = (gaps[:-1] > min_gap) & (knots[-1] - knots[1:-1] > min_gap)
    return knots[np.r_[True, is_separated, True]]


def build_spline_effect(
    name: str, column: int, X: Floats, max_knots: int
) -> MainEffect | None:
    """Return a natural spline in ``column`` of X, or None if the column is constant.

    The first spline column is linear. The others are uncorrelated with it and with each
    other, so that the integral of the squared second derivative is a weighted sum of
    squared coefficients.
    """
    x = np.sort(X[:, column])
    origin = x[len(x) // 2]
    distinct = drop_sorted_duplicates(x) - origin
    if np.ptp(distinct) <= 1e-13 * abs(origin):  # constant up to rounding
        return None
    knots = _select_knots(distinct, max_knots)
    points = compute_quantiles(x, min(len(x), _MAX_QUANTILE_POINTS)) - origin
    # Each function is stored as its values at the knots; S evaluates it at the points.
    S = NaturalSplines(knots, np.eye(len(knots)))(np.append(points, knots))
    linear = knots - (S @ knots).mean()
    linear /= (S @ linear).std()
    knot_values = linear[:, None]
    penalty_weights = np.zeros(1)
    if len(knots) > 2:
        D, B = build_curvature_matrices(knots / np.ptp(knots))
        nonlinear = np.linalg.lstsq(D, np.linalg.cholesky(B))[0]  # of unit roughness
        nonlinear -= (S @ nonlinear).mean(axis=0)
        nonlinear -= np.outer(linear, (S @ linear) @ (S @ nonlinear) / len(S))
        _, singular_values, Vt = np.linalg.svd(S @ nonlinear, full_matrices=False)
        is_kept = singular_values > 1e-7 * singular_values[0]
        norms = singular_values[is_kept]
        nonlinear = nonlinear @ Vt[is_kept].T / norms * np.sqrt(len(S))
        knot_values = np.hstack([knot_values, nonlinear])
        penalty_weights = np.append(0.0, (norms[0] / norms) ** 2)
    return MainEffect(
        name,
        range(column, column + 1),
        penalty_weights,
        origin=np.array([origin]),
        spline=NaturalSplines(knots, knot_values),
    )


@dataclass(frozen=True, eq=False)
class AdditiveDesign:
    """The terms of an additive model: the intercept, main effects, interactions."""

    main_effects: Sequence[MainEffect]
    pairs: Sequence[Pair]
    marginal_column_count: int  # the columns of each spline in an interaction
    penalties: Floats  # one per term, divided by the row count; empty until estimated

    @property
    def names(self) -> list[str]:
        """The name of each term except the intercept."""
        names = [effect.name for effect in self.main_effects]
        return names + [f"{names[a]}:{names[b]}" for a, b in self.pairs]

    @cached_property
    def _term_weights(self) -> list[Floats]:
        leading = [
            effect.get_leading_weights(self.marginal_column_count)
            for effect in self.main_effects
        ]
        return [effect.penalty_weights for effect in self.main_effects] + [
            np.add.outer(leading[a], leading[b]).ravel() for a, b in self.pairs
        ]

    @cached_property
    def penalty_weights(self) -> Floats:
        """The weight of each column in the penalty of its term."""
        return np.concatenate([[0.0], *self._term_weights])

    @property
    def column_count(self) -> int:
        return len(self.penalty_weights)

    @cached_property
    def term_slices(self) -> list[slice]:
        """The columns of each term except the intercept."""
        bounds = np.cumsum([1, *map(len, self._term_weights)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    @cached_property
    def term_indices(self) -> Indices:
        """The term index of each column. The intercept shares the first index."""
        indices = np.zeros(self.column_count, np.intp)
        for term, columns in enumerate(self.term_slices):
            indices[columns] = term
        return indices

    def get_leading_columns(self, B: Floats, j: int, max_columns: int) -> Floats:
        """Return the smoothest columns of input j from the design matrix B."""
        count = len(self.main_effects[j].get_leading_weights(max_columns))
        return B[:, self.term_slices[j]][:, :count]

    def build_interaction(self, B: Floats, pair: Pair, max_columns: int) -> Floats:
        """Return all products of the leading columns of two inputs."""
        a, b = (self.get_leading_columns(B, j, max_columns) for j in pair)
        return np.einsum("ij,ik->ijk", a, b).reshape(len(B), a.shape[1] * b.shape[1])

    def build_matrix(self, X: Floats) -> Floats:
        """Return the design matrix B at inputs X."""
        B = np.empty((len(X), self.column_count))
        B[:, 0] = 1.0
        for effect, columns in zip(self.main_effects, self.term_slices):
            effect.write_columns(X, B, columns.start)
        for pair, columns in zip(
            self.pairs, self.term_slices[len(self.main_effects) :]
        ):
            B[:, columns] = self.build_interaction(B, pair, self.marginal_column_count)
        return B
