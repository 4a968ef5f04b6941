"""Natural cubic splines, parametrised by their values at the knots."""

import numpy as np
from scipy.linalg import lapack

from . import Floats
from .jit import compile_function


def _build_gram_matrix(h: Floats) -> Floats:
    """Return the tridiagonal B of `build_curvature_matrices` for knot spacings h."""
    interior_count = len(h) - 1
    B = np.zeros(interior_count * interior_count)
    B[:: interior_count + 1] = (h[:-1] + h[1:]) / 3
    B[1 :: interior_count + 1] = B[interior_count :: interior_count + 1] = h[1:-1] / 6
    return B.reshape(interior_count, interior_count)


def build_curvature_matrices(knots: Floats) -> tuple[Floats, Floats]:
    """Return the matrices D and B of the equation B g = D f.

    f holds a spline's values at the knots, and g its second derivatives at the interior
    knots. The integral of the squared second derivative is g'Bg.
    """
    h = np.diff(knots)
    slopes = np.diff(np.eye(len(knots)), axis=0) / h[:, None]
    return np.diff(slopes, axis=0), _build_gram_matrix(h)


class NaturalSplines:
    """One interpolating spline per column of ``values``, shaped (knots, splines).

    Each spline is linear beyond the boundary knots.
    """

    def __init__(self, knots: Floats, values: Floats) -> None:
        self.knots = np.array(knots)
        self.spline_count = values.shape[1]
        h = (knots[1:] - knots[:-1])[:, None]
        slopes = (values[1:] - values[:-1]) / h
        # coef[i + 1, d] multiplies (x - knots[i])^d on the interval that starts at knot
        # i. coef[0] is zero, and supplies the cubic coefficient left of the first knot.
        coef = self._coef = np.zeros((len(knots) + 1, 4, self.spline_count))
        quadratic = coef[1:, 2]  # half of the second derivative at each knot
        if len(knots) > 2:
            B = _build_gram_matrix(h[:, 0])
            quadratic[1:-1] = lapack.dposv(B, (slopes[1:] - slopes[:-1]) / 2)[1]
        cubic_times_h = (quadratic[1:] - quadratic[:-1]) / 3
        coef[1:, 0] = values
        coef[1:-1, 1] = slopes - h * (quadratic[:-1] + cubic_times_h)
        coef[1:-1, 3] = cubic_times_h / h
        coef[-1, 1] = slopes[-1] - h[-1] * cubic_times_h[-1]

    def __call__(self, x: Floats, out: Floats | None = None, start: int = 0) -> Floats:
        """Evaluate the splines at x, into ``out[:, start:]`` if ``out`` is given."""
        if out is None:
            out = np.empty((len(x), self.spline_count))
        _evaluate_splines(self.knots, self._coef, x, out, start)
        return out


# The inputs are typed read-only because joblib memory-maps a model's arrays read-only.
@compile_function(
    "(Array(f8, 1, 'C', readonly=True), Array(f8, 3, 'C', readonly=True),"
    " Array(f8, 1, 'A', readonly=True), f8[:, ::1], i8)",
    vectorise=True,
)
def _evaluate_splines(
    knots: Floats, coef: Floats, x: Floats, out: Floats, start: int
) -> None:
    """Write spline c at ``x[i]`` to ``out[i, start + c]``, by Horner's rule."""
    for i in range(len(x)):
        value = x[i]
        interval = 0
        for k in range(len(knots)):
            interval += value >= knots[k]
        # The polynomials on both sides of a knot differ only in the cubic coefficient,
        # so expand about the nearer knot, which gives the smaller rounding error.
        left = max(interval - 1, 0)
        right = min(interval, len(knots) - 1)
        nearest = left if value - knots[left] <= knots[right] - value else right
        u = value - knots[nearest]
        row = out[i, start:]
        knot_coef = coef[nearest + 1]
        cubic = coef[interval, 3]
        for c in range(coef.shape[2]):
            secant_slope = (cubic[c] * u + knot_coef[2, c]) * u + knot_coef[1, c]
            row[c] = secant_slope * u + knot_coef[0, c]
