"""Loaders of test data, and shared assertions.

The public reference data are not in the repository; without them, some tests skip.
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
REFERENCE_DIRECTORY = Path(
    os.environ.get("ESL_STATS_REFERENCE", ROOT.parent / "shared" / "reference")
)
NIST_DATASETS = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Longley",
    *(f"Wampler{i}" for i in range(1, 6)),
    "Filip",
]
_NIST_HEADER_LINES = 60


def require_reference_file(name):
    """Return the path of a reference file, or skip the test if it is absent."""
    path = REFERENCE_DIRECTORY / name
    if not path.exists():
        pytest.skip(f"Set ESL_STATS_REFERENCE to the directory that contains {name}.")
    return path


def _read_csv(path, **options):
    # The pyarrow engine rounds decimal text correctly; the default one does not.
    return pd.read_csv(path, engine="pyarrow", **options)


def load_esl_table(name):
    return _read_csv(require_reference_file(f"esl/{name}"))


def load_r_values(key):
    return json.loads(require_reference_file("r_values.json").read_text())[key]


def load_nist_dataset(name):
    """Return X, y, whether the model has an intercept, and the certified values.

    The certified values have one row per coefficient: its estimate and standard error.
    """
    lines = require_reference_file(f"nist/{name}.dat").read_text().splitlines()
    header = lines[:_NIST_HEADER_LINES]
    certified = np.array(
        [line.split()[1:3] for line in header if re.match(r"\s*B\d+\s", line)], float
    )
    data = np.loadtxt(lines[_NIST_HEADER_LINES:])
    has_intercept = not name.startswith("NoInt")
    X = data[:, 1:]
    if X.shape[1] == 1:
        degree = len(certified) - has_intercept
        X = np.vander(X[:, 0], degree + 1, increasing=True)[:, 1:]
    return X, data[:, 0], has_intercept, certified


def count_correct_digits(values, certified):
    """Return the minimum number of correct significant digits, at most 15."""
    scale = np.where(certified == 0, 1, np.abs(certified))
    relative_errors = np.abs(np.asarray(values) - certified) / scale
    return -np.log10(max(relative_errors.max(), 1e-15))


def load_case(name, **read_options):
    """Return a test case's table, new rows (or None) and expected values."""
    directory = ROOT / "tests" / "cases" / name
    paths = directory / "data.csv", directory / "new.csv"
    data, new = (_read_csv(x, **read_options) if x.exists() else None for x in paths)
    return data, new, json.loads((directory / "case.json").read_text("utf-8"))["right"]


def assert_close(actual, expected, rtol=1e-9, atol=0.0):
    """Assert near equality. In ``expected``, None is NaN and dict keys are names."""
    if isinstance(expected, dict):
        actual = actual.rename(lambda name: name.replace("[T.", "["))[list(expected)]
        expected = list(expected.values())
    np.testing.assert_allclose(
        np.asarray(actual, float), np.array(expected, float), rtol=rtol, atol=atol
    )


def compute_rate_tolerance(rate, replication_count):
    """Return three standard errors of a simulated ``rate``."""
    return 3 * np.sqrt(rate * (1 - rate) / replication_count)
