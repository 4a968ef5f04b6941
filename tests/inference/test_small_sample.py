"""Bell-McCaffrey standard errors and degrees of freedom."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag, sqrtm

import esl_stats as es
from benchmarks.intervals import run_coefficient_trial
from tests.helpers import assert_close, compute_rate_tolerance, require_reference_file

AUTO_FORMULA = "mpg ~ weight + horsepower"
CLUSTER_CODES = np.repeat(np.arange(6), [2, 3, 5, 8, 13, 21])


def load_r_values(key_prefix):
    """Return the entry of r_robust.json whose key starts with ``key_prefix``."""
    entries = json.loads(require_reference_file("r_robust.json").read_text())
    return next(value for key, value in entries.items() if key.startswith(key_prefix))


@pytest.mark.parametrize(
    ("key_prefix", "path", "formula", "cluster"),
    [
        ("CR2: bone", "esl/bone.csv", "spnbmd ~ age + gender", "idnum"),
        (f"CR2: auto, {AUTO_FORMULA},", "tables/auto.csv", AUTO_FORMULA, "year"),
        (
            f"CR2: auto, {AUTO_FORMULA} |",
            "tables/auto.csv",
            f"{AUTO_FORMULA} | year",
            "year",
        ),
        ("robust", "esl/ozone.csv", "ozone ~ wind + temperature", None),
    ],
)
def test_standard_errors_and_df_match_r(key_prefix, path, formula, cluster):
    expected = load_r_values(key_prefix)
    fit = es.ols(
        formula,
        pd.read_csv(require_reference_file(path)),
        cov="robust",
        cluster=cluster,
    )
    assert_close(fit.bse, expected["se"], rtol=1e-8)
    assert_close(fit.df, expected["df"], rtol=1e-8)


def test_two_way_clustered_standard_errors_match_r():
    data = pd.read_csv(require_reference_file("tables/auto.csv"))
    fit = es.ols(AUTO_FORMULA, data, cluster=["year", "cylinders"])
    assert_close(fit.bse, load_r_values("two-way")["se"], rtol=1e-8)


def test_cr2_matches_dense_matrix_definition(rng):
    n = len(CLUSTER_CODES)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    y = rng.normal(size=n)
    bread = np.linalg.inv(X.T @ X)
    residual_maker = np.eye(n) - X @ bread @ X.T
    membership = np.eye(6, dtype=bool)[CLUSTER_CODES]
    blocks = [residual_maker[np.ix_(rows, rows)] for rows in membership.T]
    adjustment = block_diag(*(np.linalg.inv(sqrtm(block)) for block in blocks))
    # The CR2 variance of the coefficient of x1 is y' G G' y.
    G = residual_maker @ adjustment @ (membership * (X @ bread)[:, [1]])
    gram = G.T @ G

    fit = es.ols(X=X[:, 1:], y=y, cluster=CLUSTER_CODES)
    assert_close(fit.bse["x1"], np.linalg.norm(y @ G))
    assert_close(fit.df["x1"], np.trace(gram) ** 2 / np.sum(gram**2))


@pytest.fixture
def cr2_fit(rng):
    n = len(CLUSTER_CODES)
    return es.ols(
        X=rng.normal(size=(n, 2)), y=rng.normal(size=n), cluster=CLUSTER_CODES
    )


def test_t_test_uses_cr2_df(cr2_fit):
    assert_close(cr2_fit.t_test("x1 = 0").pvalue, cr2_fit.pvalues["x1"])


def test_statsmodels_export_uses_cr2_df(cr2_fit):
    assert_close(cr2_fit.statsmodels.conf_int(), cr2_fit.conf_int())


# The expected coverage is the lower of the nominal 95% and the rate in 2,000
# replications in docs/accuracy.md.
@pytest.mark.parametrize(
    ("design", "expected_coverage"),
    [
        ("2 treated clusters of 20", 0.95),
        ("12 very unequal clusters", 0.937),
        ("3 treated rows of 30", 0.95),
    ],
)
def test_correction_restores_coverage_with_few_units(design, expected_coverage, rng):
    replication_count = 500
    trials = [run_coefficient_trial(rng, design) for _ in range(replication_count)]
    coverage = pd.DataFrame(trials).mean()
    min_coverage = expected_coverage - compute_rate_tolerance(
        expected_coverage, replication_count
    )
    assert coverage["default"] > min_coverage
    # The design must be one in which the uncorrected estimator undercovers.
    assert coverage["CR1"] < 0.93 - compute_rate_tolerance(0.93, replication_count)
