"""Least-squares fits with named columns, shared by `ols` and `LeastSquares`."""

import copy
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._numerics import Floats, Indices, Mask
from .._numerics.lstsq.solver import check_design_size, solve_least_squares
from ..data.model_data import ModelData
from ..errors import InputError, SingularDesignError, format_count, format_list
from .bases.basis import Basis, build_expansion
from .fits import Fits, Settings
from .tuning import TuningPath, TuningResult

ON_SINGULAR_CHOICES = ("warn", "drop", "raise")
# Above this, 1 - leverage is too imprecise for the closed form of leave-one-out.
_MAX_CLOSED_FORM_LEVERAGE = 1 - 1e-6
_MAX_LISTED_DEPENDENCIES = 5


class LinearFit:
    """The least-squares fit of each column of Y, with estimability checks.

    If fixed effects were absorbed from X and Y, ``absorbed`` holds their name and the
    column norms before absorption, which determine the inherited rounding error.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        names: Sequence[str],
        *,
        weights: Floats | None = None,
        intercept: bool = True,
        basis: Any = None,
        on_singular: str = "warn",
        absorbed: tuple[str, Floats] | None = None,
    ) -> None:
        self._absorbed_name: str | None = None if absorbed is None else absorbed[0]
        original_norms = None if absorbed is None else absorbed[1]
        self.expansion = None
        # Maps the fitted coefficients to the reported ones, if they differ.
        self.coef_transform = None
        if basis is not None:
            self.expansion = build_expansion(basis, X, names, intercept)
            self.coef_transform = self.expansion.coef_transform
            names = self.expansion.names
        self.design = self.build_columns(X)
        self.Y = Y
        self.weights = weights
        self.names = list(names)
        if intercept:
            self.names = [
                "Intercept",
                *("`Intercept`" if name == "Intercept" else name for name in names),
            ]
        if not self.names and absorbed is None:
            raise InputError(
                "The model has no terms. Add a predictor or the intercept."
            )
        check_design_size(len(X), len(self.names), "Use fewer columns.")
        self.solution = solve_least_squares(
            self.design, Y, weights, intercept=intercept, absorbed_norms=original_norms
        )
        self.aliased = self.solution.factor.aliased
        self.drops_aliased = on_singular == "drop"
        if self.aliased.size and on_singular == "raise":
            raise SingularDesignError(
                f"{self.describe_singularity()} Remove a column from each relation."
            )

    def build_columns(self, X: Floats) -> Floats:
        """Return the design columns at inputs X, without the intercept."""
        return X if self.expansion is None else self.expansion.build(X)

    def _centre_contrasts(self, C: Floats) -> Floats:
        """Express contrasts of the reported coefficients in the centred columns."""
        return self.solution.centre_contrasts(
            C if self.coef_transform is None else C @ self.coef_transform
        )

    @cached_property
    def _null_space(self) -> Floats:
        """Each linear dependency as a column of weights on the reported terms."""
        relations = self.solution.compute_null_components(
            self._centre_contrasts(np.eye(len(self.names)))
        )
        pivots = relations[self.aliased].diagonal()
        relations /= np.where(pivots == 0, 1.0, pivots)
        if self.solution.intercept_count and self.coef_transform is None:
            for relation, centred in zip(
                relations.T, self.solution.factor.null_vectors.T
            ):
                self._refine_constant(relation, centred)
        return relations

    def _refine_constant(self, relation: Floats, centred: Floats) -> None:
        """Recompute the constant of ``relation`` in place, from rounded slopes.

        Far from the origin, the constant is a small difference of large means. Slopes
        that have 4 significant digits to within rounding error are treated as exact,
        and determine the constant. ``centred`` is ``relation`` in the centred columns.
        """
        factor = self.solution.factor
        shift = self.solution.shift
        slopes = np.array([float(f"{value:.4g}") for value in relation[1:]])
        error = np.abs(centred) @ factor.error_norms[: len(shift)]
        tolerance = error * np.linalg.norm(factor.to_orthonormal[1:], axis=1)
        if (np.abs(slopes - centred[1:]) <= tolerance).all():
            constant = centred[0] - slopes @ shift[1:]
            relation[0] = constant if abs(constant) > 2 * error / factor.norms[0] else 0
            relation[1:] = slopes

    @property
    def is_collinear(self) -> Mask:
        """A mask of the columns that are part of an exact linear dependency."""
        if not self.aliased.size:
            return np.zeros(len(self.names), bool)
        return self._null_space.any(axis=1)

    @property
    def _is_undefined(self) -> Mask:
        """A mask of the coefficients that are reported as NaN."""
        if self.drops_aliased:
            return np.isin(range(len(self.names)), self.aliased)
        return self.is_collinear

    def compute_zero_filled_coef(self) -> Floats:
        """Return the solution with 0 for aliased columns, shaped (responses, terms)."""
        high, low = self.solution.coef  # the two parts of a double-double value
        if self.coef_transform is None:
            return high.copy()
        return high @ self.coef_transform.T + low @ self.coef_transform.T

    def compute_coef(self) -> Floats:
        """Return the coefficients, shaped (responses, terms); NaN if not estimable."""
        coef = self.compute_zero_filled_coef()
        if self.aliased.size:
            coef[:, self._is_undefined] = np.nan
        return coef

    def compute_loadings(self) -> Floats:
        """Return each coefficient in orthonormal coordinates, shaped (terms, rank)."""
        U = self.solution.compute_loadings()
        return U if self.coef_transform is None else self.coef_transform @ U

    def transform_contrasts(self, C: Floats) -> tuple[Floats, Mask]:
        """Return the contrasts C in orthonormal coordinates, and their estimability."""
        Z = self._centre_contrasts(C)
        U = Z @ self.solution.factor.to_orthonormal
        if self.drops_aliased or not self.aliased.size:
            return U, ~C[:, self.aliased].any(axis=1)
        is_single_coef = np.count_nonzero(C, axis=1) == 1
        is_undefined_coef = is_single_coef & C[:, self._is_undefined].any(axis=1)
        return U, self.solution.is_estimable(Z) & ~is_undefined_coef

    def predict(self, X: Floats) -> Floats:
        """Return the fits, shaped (responses, rows); NaN if not estimable."""
        return self.solution.predict(
            self.build_columns(X), mask_non_estimable=not self.drops_aliased
        )

    @cached_property
    def dependencies(self) -> list[str]:
        """Each exact dependency as an equation, such as 'risk = ldl + 2 * tobacco'."""
        if not self.aliased.size:
            return []
        return list(map(self._format_equation, self.aliased, self._null_space.T))

    def _format_equation(self, column: int, relation: Floats) -> str:
        """Format ``relation`` as an equation with ``column`` on the left-hand side."""
        other_coef = np.delete(relation, [0, column])
        # Indicators that sum to 1 are clearest as "Intercept = a + b + c".
        are_indicators = other_coef.any() and np.isin(other_coef, (0, 1)).all()
        if self.solution.intercept_count and relation[0] == -1 and are_indicators:
            column = 0
            relation = -relation
        tokens = []
        for j in np.flatnonzero(relation):
            if j != column:
                magnitude = f"{abs(relation[j]):.6g}"
                multiplier = "" if magnitude == "1" else f"{magnitude} * "
                tokens += ["-" if relation[j] > 0 else "+", multiplier + self.names[j]]
        if self._absorbed_name is not None:
            tokens += ["+", f"an effect of {self._absorbed_name}"]
        sign, *rest = tokens or ["+", "0"]
        return f"{self.names[column]} = {sign.strip('+')}{' '.join(rest)}"

    def describe_singularity(self) -> str:
        """Return a sentence that says why the design is singular."""
        row_count = len(self.design)
        term_count = len(self.names)
        if term_count > row_count:
            return (
                f"The design is singular: {term_count:,} coefficients cannot be "
                f"estimated from {format_count(row_count, 'row')}."
            )
        equations = self.dependencies[:_MAX_LISTED_DEPENDENCIES]
        if len(self.aliased) > _MAX_LISTED_DEPENDENCIES:
            equations.append("...")
        return (
            f"The design is singular (rank {self.solution.rank} for "
            f"{format_count(term_count, 'column')}): {'; '.join(equations)}."
        )

    def format_singularity_warning(self) -> str:
        """Return the cause of the singularity and its effect on the coefficients."""
        names = format_list(np.array(self.names)[self._is_undefined], 10)
        if self.drops_aliased:
            return (
                f"{self.describe_singularity()} Dropped {names}; the other "
                "coefficients depend on that choice."
            )
        return (
            f"{self.describe_singularity()} Not estimable, so NaN: {names}. Remove a "
            "column from each relation, or drop the later ones with on_singular='drop'."
        )

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix. Values within rounding of 1 are exactly 1."""
        h = self.solution.compute_variance_factors(self.design)
        if self.weights is not None:
            h *= self.weights
        h[h > 1 - self.solution.compute_leverage_tolerance()] = 1.0
        return h

    def predict_leave_one_out(self) -> Floats:
        """Return predictions shaped (responses, rows), with the basis held fixed."""
        h = self.leverage
        predictions = self.Y.T - self.solution.resid / np.where(h == 1, np.nan, 1 - h)
        for i in np.flatnonzero((h > _MAX_CLOSED_FORM_LEVERAGE) & (h < 1)):
            is_retained = np.arange(len(h)) != i
            refit = solve_least_squares(
                self.design[is_retained],
                self.Y[is_retained],
                None if self.weights is None else self.weights[is_retained],
                intercept=bool(self.solution.intercept_count),
            )
            predictions[:, i] = refit.predict(self.design[i : i + 1])[:, 0]
        return predictions


class LinearFits(Fits):
    """`Fits` for least squares. A setting is a basis, or None for the plain columns.

    ``fit_options`` are passed to `LinearFit`. Unless ``cache_all`` is true, only the
    most recent fit is cached.
    """

    def __init__(
        self, training: ModelData, *, cache_all: bool = True, **fit_options: Any
    ) -> None:
        self.X = training.X
        self.Y = training.Y
        self._fit_basis = partial(
            LinearFit, self.X, self.Y, training.spec.column_names, **fit_options
        )
        self._cache_all = cache_all
        self._cache: list[tuple[Any, LinearFit]] = []

    def fit(self, basis: Any) -> LinearFit:
        """Return the fit for ``basis``, computing it unless it is cached."""
        for cached_basis, fit in self._cache:
            if cached_basis is basis:
                return fit
        if not self._cache_all:
            self._cache.clear()
        fit = self._fit_basis(basis=basis)
        self._cache.append((basis, fit))
        return fit

    def predict(self, Q: Floats, settings: Settings) -> Floats:
        values = [self.fit(basis).predict(Q) for basis in settings]
        return values[0][None] if len(values) == 1 else np.array(values)

    def predict_held_out(
        self, settings: Settings, rows: Indices | None = None
    ) -> Floats:
        values = np.array(
            [self.fit(basis).predict_leave_one_out() for basis in settings]
        )
        return values if rows is None else values[:, :, rows]

    def compute_leverage(self, settings: Settings) -> Floats:
        return np.array([self.fit(basis).leverage for basis in settings])

    def _to_orthonormal(self, Q: Floats, basis: Any) -> tuple[Floats, Floats]:
        """Return the queries and the training rows in orthonormal coordinates.

        A query whose fit is not estimable is NaN.
        """
        fit = self.fit(basis)
        queries = fit.solution.to_orthonormal_basis(fit.build_columns(Q))
        if fit.aliased.size:
            queries[np.isnan(fit.predict(Q)[0])] = np.nan
        return queries, fit.solution.to_orthonormal_basis(fit.design)

    def compute_variances(
        self, Q: Floats, setting: Any, noise: Floats | None = None
    ) -> Floats:
        queries, rows = self._to_orthonormal(Q, setting)
        weighted = queries if noise is None else queries @ ((rows.T * noise) @ rows)
        return np.einsum("ij,ij->i", weighted, queries)

    def compute_weights(self, Q: Floats, setting: Any) -> Floats:
        queries, rows = self._to_orthonormal(Q, setting)
        return queries @ rows.T


def choose_basis(training: ModelData, basis: Any, **fit_options: Any) -> TuningResult:
    """Select the size of a tuned basis by held-out error; keep any other basis."""
    if not isinstance(basis, Basis):
        return TuningResult(basis)
    if not basis.is_tuned:
        return TuningResult(copy.copy(basis))
    candidates = basis.list_candidates(*training.X.shape)
    path = TuningPath(partial(LinearFits, cache_all=False, **fit_options), training)
    # No candidate can predict a row of leverage 1, such as the only row of a level.
    path.skip_undefined_rows(candidates[0])
    for candidate in candidates:
        path.score([candidate])
    return path.select_best("basis size", simplest_first=True)
