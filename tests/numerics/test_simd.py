"""Vector operations against their NumPy equivalents."""

import math
import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest

from esl_stats._numerics import simd
from esl_stats._numerics.simd import LANE_COUNT, load, store


@numba.njit
def apply_operations(values, indices, out):
    """Write one operation's result to each row of ``out``, and return a lane sum."""
    a = load(values, 0)
    b = load(values, (1, 3))
    columns = load(indices, 0)
    low, high = simd.sort_pair(a, b)
    store(out, 0, (a + 2) * b - 1.0 / a)
    store(out, 1, simd.select(a <= b, simd.sqrt(simd.absolute(a)), -1.0))
    store(out, 2, high - low)
    store(out, 3, simd.select(columns == 3, 0.0, simd.gather(values, 1, columns)))
    store(out, 4, simd.from_bits((simd.to_bits(a) & ~7) | 5))
    store(out, 5, simd.compute_product_error(a, b, a * b))
    return simd.sum_lanes(a)


@pytest.fixture
def values(rng):
    return rng.normal(size=(2, LANE_COUNT + 3))


def test_lane_wise_operations_match_numpy(values, rng):
    columns = rng.permutation(LANE_COUNT)
    actual = np.empty((6, LANE_COUNT))
    apply_operations(values, columns, actual)
    a = values[0, :LANE_COUNT]
    b = values[1, 3:]
    expected = [
        (a + 2) * b - 1 / a,
        np.where(a <= b, np.sqrt(np.abs(a)), -1),
        np.abs(a - b),
        np.where(columns == 3, 0, values[1, columns]),
        ((a.view(np.int64) & ~7) | 5).view(float),
        [math.fma(u, v, -u * v) for u, v in zip(a, b)],
    ]
    np.testing.assert_array_equal(actual, expected)


def test_sum_lanes_matches_numpy(values):
    total = apply_operations(values, np.arange(LANE_COUNT), np.empty((6, LANE_COUNT)))
    assert total == pytest.approx(values[0, :LANE_COUNT].sum(), abs=1e-14)


WITHOUT_FMA_SCRIPT = """
import math, numba, numpy as np, esl_stats as es
from esl_stats._numerics import simd

@numba.njit
def compute_errors(a, b, out):
    for i in range(len(a)):
        out[i] = simd.compute_product_error(a[i], b[i], a[i] * b[i])
    return simd.multiply_add(a[0], b[0], out[0])

rng = np.random.default_rng(0)
a, b = rng.normal(size=(2, 1000)) * 10.0 ** rng.integers(-100, 100, (2, 1000))
errors = np.empty(1000)
compute_errors(a, b, errors)
np.testing.assert_array_equal(errors, [math.fma(u, v, -u * v) for u, v in zip(a, b)])
assert "fma" not in compute_errors.inspect_asm(compute_errors.signatures[0])

# NIST's Wampler1: every coefficient is 1, and the condition number is 6e6.
powers = np.arange(21.0)[:, None] ** np.arange(1, 6)
fit = es.ols(X=powers, y=1 + powers.sum(axis=1))
np.testing.assert_allclose(fit.params, 1, rtol=1e-14)
"""


@pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"), reason="requires x86"
)
def test_target_without_fma_is_exact_and_emits_no_fma_call(tmp_path):
    environment = os.environ | {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-c", WITHOUT_FMA_SCRIPT]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
