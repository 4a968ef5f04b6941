"""Edge cases of local regression."""

import numpy as np
import pytest

import esl_stats as es
from tests.helpers import assert_close


def test_near_zero_bandwidth_interpolates_training_responses(rng):
    X = rng.normal(size=(40, 2))
    y = rng.normal(size=40)
    assert_close(es.KernelSmoother(1e-155).fit(X, y).predict(X), y, atol=1e-14)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    "model", [es.KernelSmoother(2, "box"), es.LocalRegression(0.5)]
)
def test_zero_queries_give_empty_predictions(model, p, rng):
    X = rng.normal(size=(40, p))
    assert model.fit(X, X[:, 0]).predict(X[:0]).shape == (0,)


def test_interval_standard_errors_do_not_depend_on_row_order():
    """The interval's polynomial degree depends on the number of rows in a window.

    With a box kernel that number is an integer up to a rounding error, which varies
    with the row order and must not change the degree.
    """
    model = es.KernelSmoother(0.15, "box")
    for seed in range(40):
        x, y = np.random.default_rng(seed).normal(size=(2, 50))
        X = x[:, None]
        forward = model.fit(X, y).predict_interval(X[:3]).se
        backward = model.fit(X[::-1], y[::-1]).predict_interval(X[:3]).se
        assert_close(forward, backward, rtol=1e-6)
