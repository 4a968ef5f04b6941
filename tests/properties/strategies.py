"""Hypothesis strategies. They draw array values, so that failing examples shrink."""

import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

# Larger arrays repeat a fill value in most elements, which keeps generation fast.
MAX_DENSE_ELEMENTS = 200


def generate_integers(shape, low, high):
    """Return a strategy for integer arrays with values from ``low`` to ``high``."""
    fill = st.nothing() if np.prod(shape) <= MAX_DENSE_ELEMENTS else None
    return arrays(int, shape, elements=st.integers(low, high), fill=fill)


def generate_decimals(shape, low=-3, high=3):
    """Return a strategy for arrays of multiples of 0.01, most of which are inexact."""
    hundredths = generate_integers(shape, round(100 * low), round(100 * high))
    return hundredths.map(lambda values: values / 100)


def generate_eighths(shape, max_abs=10):
    """Return a strategy for arrays of multiples of 1/8.

    Floats represent these exactly, so ties and linear dependencies are exact too.
    """
    limit = round(8 * max_abs)
    numerators = arrays(int, shape, elements=st.integers(-limit, limit))
    return numerators.map(lambda values: values / 8)


def generate_scales(count, max_exponent=12):
    """Return a strategy for ``count`` factors 10^e, with |e| <= ``max_exponent``."""
    exponents = arrays(float, count, elements=st.floats(-max_exponent, max_exponent))
    return exponents.map(lambda values: 10.0**values)


def generate_permutation(count):
    """Return a strategy for an index array that permutes ``range(count)``."""
    return st.permutations(range(count)).map(np.array)


@st.composite
def generate_regression_data(draw, min_columns=1, max_correlation=0.9):
    """Draw a full-rank X with correlated columns of order one, and a response y.

    The drawn rows, at least 8, come first. They are followed by two replicates of the
    points at -2 and 2 on each axis, with noise 1 and -1. Whatever is drawn, X therefore
    has full rank and the fit has nonzero residuals.
    """
    p = draw(st.integers(min_columns, 8))
    row_count = draw(st.integers(8, 120))
    correlation = draw(st.floats(0, max_correlation))
    axis_points = 2 * np.vstack([np.eye(p), -np.eye(p)])
    Z = np.vstack([draw(generate_decimals((row_count, p))), axis_points, axis_points])
    common_factor = np.append(draw(generate_decimals(row_count)), np.zeros(4 * p))
    noise = np.append(draw(generate_decimals(row_count)), np.repeat([1, -1], 2 * p))
    X = math.sqrt(1 - correlation) * Z + math.sqrt(correlation) * common_factor[:, None]
    return X, X @ draw(generate_decimals(p)) + noise
