"""The effect of one predictor, as drawn by `plot.effect`."""

import numpy as np
from matplotlib.figure import Figure

import esl_stats as es
from tests.helpers import assert_close


def test_effect_curve_of_linear_term_has_slope_of_coefficient(rng):
    x, z, noise = rng.normal(size=(3, 100))
    fit = es.ols("y ~ x + z", {"x": x, "z": z, "y": 2 * x - z + noise})
    axes = es.plot.effect(fit, "x", ax=Figure().add_subplot())
    grid, predictions = axes.lines[0].get_data()
    assert_close(np.diff(predictions) / np.diff(grid), fit.params["x"])
