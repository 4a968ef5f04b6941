"""Distributions with a known mean function. The noise has variance 1 unless stated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class RegressionTruth(NamedTuple):
    """A regression model: ``mean(X)``, ``inputs(rng, n)`` and ``noise(rng, X)``."""

    mean: Callable
    inputs: Callable
    noise: Callable = lambda rng, X: rng.normal(size=len(X))

    def draw(self, rng, n):
        """Draw a frame of ``n`` rows with the columns x1, x2, ... and y."""
        X = self.inputs(rng, n)
        return to_frame(X).assign(y=self.mean(X) + self.noise(rng, X))


def to_frame(X):
    """Convert X to a frame with the columns x1, x2, ..."""
    return pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(X.shape[1])])


def make_normal_sampler(p):
    """Return a function that draws ``p`` independent standard normal inputs."""
    return lambda rng, n: rng.normal(size=(n, p))


def sum_inputs(X):
    return X.sum(axis=1)


def _draw_inputs_with_indicator(rng, n):
    """Draw seven standard normal inputs and one binary input."""
    return np.column_stack([rng.normal(size=(n, 7)), rng.integers(2, size=n)])


def _evaluate_friedman(X):
    """Evaluate Friedman's first benchmark function."""
    return (
        10 * np.sin(np.pi * X[:, 0] * X[:, 1])
        + 20 * (X[:, 2] - 0.5) ** 2
        + X[:, 3:5] @ [10, 5]
    )


def _evaluate_linear(X):
    return X[:, 0] + X[:, 1] / 2


def _evaluate_peak(x):
    u = 4 * x - 2
    return np.sin(2 * u) + 2 * np.exp(-16 * u**2)


FRIEDMAN = RegressionTruth(_evaluate_friedman, lambda rng, n: rng.uniform(size=(n, 10)))

# The cases of the error budget benchmark, as (training rows, distribution).
BUDGET_CASES = {
    "sum of 10": (300, RegressionTruth(sum_inputs, make_normal_sampler(10))),
    "sum of 35 + 2 x1 x2": (
        1000,
        RegressionTruth(
            lambda X: sum_inputs(X) + 2 * X[:, 0] * X[:, 1], make_normal_sampler(35)
        ),
    ),
    "sum of 20 + sin(3 x1)": (
        300,
        RegressionTruth(
            lambda X: sum_inputs(X) + np.sin(3 * X[:, 0]), make_normal_sampler(20)
        ),
    ),
    "Friedman's first": (500, FRIEDMAN),
    "sum of 7 + x1 times 0/1": (
        400,
        RegressionTruth(
            lambda X: sum_inputs(X[:, :7]) + X[:, 0] * X[:, 7],
            _draw_inputs_with_indicator,
        ),
    ),
    "2 sin(2 x1) + x2^2": (
        100,
        RegressionTruth(
            lambda X: 2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2, make_normal_sampler(2)
        ),
    ),
    "a bump in 3 inputs": (
        1000,
        RegressionTruth(
            lambda X: 5 * np.exp(-sum_inputs(X**2) / 2), make_normal_sampler(3)
        ),
    ),
}

# Null models for the lack-of-fit test.
_LINEAR = RegressionTruth(_evaluate_linear, make_normal_sampler(2))
LINEAR_DISTRIBUTIONS = {
    "linear": _LINEAR,
    "t3 noise": _LINEAR._replace(noise=lambda rng, X: rng.standard_t(3, len(X))),
    "skewed noise": _LINEAR._replace(
        noise=lambda rng, X: rng.exponential(size=len(X)) - 1
    ),
    "noise exp(0.7 x1)": _LINEAR._replace(
        noise=lambda rng, X: rng.normal(0, np.exp(0.7 * X[:, 0]))
    ),
    "lognormal inputs, noise x1": _LINEAR._replace(
        inputs=lambda rng, n: rng.lognormal(size=(n, 2)),
        noise=lambda rng, X: rng.normal(0, X[:, 0]),
    ),
    "ten inputs": _LINEAR._replace(inputs=make_normal_sampler(10)),
}

# Alternatives for the lack-of-fit test.
NONLINEAR_DISTRIBUTIONS = {
    "x1 + 0.3 x2^2": RegressionTruth(
        lambda X: X[:, 0] + 0.3 * X[:, 1] ** 2, make_normal_sampler(2)
    ),
    "x1 + x2 / 2 + x3 x4 / 2": RegressionTruth(
        lambda X: _evaluate_linear(X) + X[:, 2] * X[:, 3] / 2, make_normal_sampler(5)
    ),
}

# Functions on [0, 1], as (mean, noise standard deviation).
CURVES = {
    "sine": (lambda x: np.sin(6 * x), lambda x: np.full(len(x), 0.3)),
    "unequal noise": (lambda x: np.sin(6 * x), lambda x: 0.05 + 0.6 * x**2),
    "peak": (_evaluate_peak, lambda x: np.full(len(x), 0.3)),
}


def draw_grouped_data(rng, n, group_count, p):
    """Draw linear data whose inputs and noise are correlated within groups.

    Return the frame and each row's group. The inputs x1, x3, ... are constant within a
    group.
    """
    groups = np.arange(n) % group_count
    group_means = rng.normal(size=(group_count, p))
    varies_within_group = np.arange(p) % 2
    X = group_means[groups] + rng.normal(size=(n, p)) * varies_within_group
    group_effects = rng.normal(size=group_count)
    y = sum_inputs(X) + group_effects[groups] + 0.5 * rng.normal(size=n)
    return to_frame(X).assign(y=y), groups
