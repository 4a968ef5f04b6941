"""Natural cubic splines against SciPy's."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import esl_stats as es
from tests.helpers import assert_close


@pytest.mark.parametrize("sign", [-1, 1])
def test_extreme_outlier_does_not_merge_knots(sign):
    """Compare an outlier at 10^18 with one at 10^6, where SciPy is still accurate.

    The fit has almost converged to its limit at 10^6.
    """
    x = np.linspace(0, 1, 30)
    y = np.append(0, np.sin(3 * x))
    reference_x = np.append(sign * 1e6, x)
    knots = np.quantile(reference_x, np.linspace(0, 1, 6))
    basis = CubicSpline(knots, np.eye(6), bc_type="natural")
    expected = basis(x) @ np.linalg.lstsq(basis(reference_x), y)[0]
    X = np.append(sign * 1e18, x)[:, None]
    model = es.LeastSquares(es.Spline(5)).fit(X, y)
    assert_close(model.predict(x[:, None]), expected, atol=1e-5)
