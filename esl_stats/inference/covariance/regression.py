"""A solved regression in the form that covariance estimators use."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._numerics import EPS, Floats
from ...data.model_data import ModelData, RowSelector
from ...models.linear_fit import LinearFit

if TYPE_CHECKING:
    from ..._numerics.lstsq.absorb import FixedEffectProjector

# The absolute error of the leverage of absorbed effects.
_ABSORBED_LEVERAGE_TOLERANCE = 1e-9


class Regression:
    """The orthonormal columns Q, residuals and leverage of a least-squares fit.

    Every row is multiplied by the square root of its weight.
    """

    def __init__(
        self,
        fit: LinearFit,
        absorbed: FixedEffectProjector | None = None,
        **options: Any,
    ) -> None:
        self.fit = fit
        self.solution = fit.solution
        self.absorbed = absorbed
        self.options = options  # keyword arguments of solve_regression
        self.row_count = len(fit.design)
        self.rank = fit.solution.rank + (0 if absorbed is None else absorbed.rank)

    @cached_property
    def root_weights(self) -> Floats | None:
        return None if self.fit.weights is None else np.sqrt(self.fit.weights)

    def apply_weights(self, values: Floats, rows: RowSelector = slice(None)) -> Floats:
        """Multiply ``values``, which belong to ``rows``, by the root weights."""
        if self.root_weights is None:
            return values
        return (values.T * self.root_weights[rows]).T

    @cached_property
    def residuals(self) -> Floats:
        return self.apply_weights(self.solution.resid[0])

    def map_blocks[T](self, function: Callable[[Floats, slice], T]) -> list[T]:
        """Call ``function(Q, rows)`` on row blocks of Q, which it may overwrite."""
        to_orthonormal = self.solution.factor.to_orthonormal
        return self.solution.map_row_blocks(
            lambda Z, rows: function(
                self.apply_weights(Z @ to_orthonormal, rows), rows
            ),
            self.fit.design,
        )

    def compute_orthonormal_columns(self) -> Floats:
        """Return Q, shaped (rows, rank without absorbed effects)."""
        Q = np.empty((self.solution.rank, self.row_count)).T
        self.map_blocks(lambda block, rows: np.copyto(Q[rows], block))
        return Q

    @cached_property
    def leverage_tolerance(self) -> float:
        """The rounding error of a leverage."""
        minimum = 0.0 if self.absorbed is None else _ABSORBED_LEVERAGE_TOLERANCE
        return max(self.solution.compute_leverage_tolerance(), minimum)

    @cached_property
    def leverage(self) -> Floats:
        """The hat diagonal; exactly 1 for a row that alone determines a direction."""
        if self.absorbed is None:
            return self.fit.leverage
        leverage = self.fit.leverage + self.absorbed.leverage
        return np.where(leverage > 1 - self.leverage_tolerance, 1.0, leverage)


def solve_regression(data: ModelData, **options: Any) -> Regression:
    """Solve least squares for ``data``, after demeaning by any absorbed effects.

    ``options`` are the ``basis`` and ``on_singular`` of `LinearFit`.
    """
    spec = data.spec
    if not spec.absorbed:
        fit = LinearFit(
            data.X,
            data.Y,
            spec.column_names,
            weights=data.weights,
            intercept=spec.has_intercept,
            **options,
        )
        if spec.has_intercept:
            fit.names[0] = spec.intercept_name
        return Regression(fit, **options)
    # Imported here, because it imports scipy.sparse, which is slow.
    from ..._numerics.lstsq.absorb import FixedEffectProjector

    absorbed = FixedEffectProjector(data.absorbed_codes, data.weights)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    # The rank test needs the column norms before demeaning.
    norms = np.sqrt([(column * weights) @ column for column in (*data.X.T, data.y)])
    # The solver needs one column. Without slopes it gets a constant, whose inflated
    # original norm marks it as fully absorbed.
    needs_constant = not spec.column_names
    if needs_constant:
        norms = np.append(np.sqrt(weights.sum()) / EPS, norms)
    effect_names = " and ".join(effect.name for effect in spec.absorbed)
    fit = LinearFit(
        absorbed.compute_residuals(data.X),
        absorbed.compute_residuals(data.Y),
        spec.column_names,
        weights=data.weights,
        intercept=needs_constant,
        absorbed=(effect_names, norms),
        **options,
    )
    return Regression(fit, absorbed, **options)
