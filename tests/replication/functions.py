"""Study functions shared by several test modules."""

import itertools

import numpy as np
import pandas as pd


def summarize_sample(rng, n):
    x = rng.normal(size=n)
    quartiles = pd.Series(np.quantile(x, [0.25, 0.75]), index=["lower", "upper"])
    return {"estimate": x.mean(), "quartiles": quartiles}


def draw_normal(rng):
    return {"x": rng.normal()}


def make_scaled_draw(factor):
    return lambda rng: {"x": factor * rng.normal()}


def make_counting_draw(name, step=1.0):
    """Return a function whose result ``name`` increases by ``step`` on every call."""
    counter = itertools.count(1)
    return lambda rng: {name: step * next(counter), "x": rng.normal()}
