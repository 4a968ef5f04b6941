"""Synthetic data and helpers that the speed benchmarks share."""

import numpy as np
import pandas as pd


def draw_linear(n, p, seed=0):
    """Draw X, shaped (n, p), and a response that is linear in X."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X @ rng.normal(size=p) + rng.normal(size=n)


def draw_nonlinear(n, p, seed=0):
    """Draw X, shaped (n, p), and a response nonlinear in its first and last columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 2 + 0.5 * rng.normal(size=n)


def build_formula_and_frame(X, y):
    """Return the formula "y ~ v0 + v1 + ..." and a frame with those columns."""
    frame = pd.DataFrame(X).add_prefix("v")
    return "y ~ " + " + ".join(frame.columns), frame.assign(y=y)


def get_coef_and_se(fit):
    return fit.params, fit.bse


def make_fit_predict(model, X, y, queries):
    """Return a function that fits ``model`` to X and y and predicts at ``queries``."""
    return lambda: model.fit(X, y).predict(queries)
