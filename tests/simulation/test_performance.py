import numpy as np
import pandas as pd
import pytest
import xarray as xr

import esl_stats as es
from tests.helpers import assert_close

ESTIMATES = np.array([0.1, 0.5, 0.9, 1.7, np.nan])
STANDARD_ERRORS = np.array([0.1, 0.2, 0.3, 0.4, 0.5])
EMPIRICAL_SE = np.std(ESTIMATES[:4], ddof=1)
MODEL_SE = np.sqrt(0.075)
# Calculated from the definitions, for a true value of 0.5.
EXPECTED_MEASURES = {
    "bias": 0.3,
    "empirical_se": EMPIRICAL_SE,
    "mse": 0.44,
    "model_se": MODEL_SE,
    "relative_error": 100 * (MODEL_SE / EMPIRICAL_SE - 1),
    "coverage": 0.5,
    "bias_eliminated_coverage": 0.5,
    "rejection_rate": 0.75,
}
TERM_ESTIMATES = xr.DataArray(np.eye(2), {"term": ["a", "b"], "rep": [0, 1]})


@pytest.fixture(scope="module")
def measures():
    return es.performance(ESTIMATES, truth=0.5, se=STANDARD_ERRORS)


@pytest.mark.parametrize("name", EXPECTED_MEASURES)
def test_measure_matches_its_definition(measures, name):
    assert_close(measures[name], EXPECTED_MEASURES[name])


def test_mcse_of_bias_and_coverage_match_closed_forms(measures):
    assert_close([measures.bias_mcse, measures.coverage_mcse], [EMPIRICAL_SE / 2, 0.25])


def test_replication_counts_exclude_nan(measures):
    assert {int(measures[f"{name}_n"]) for name in EXPECTED_MEASURES} == {4}


@pytest.mark.parametrize("gamma_shape", [2, 200], ids=["skewed", "nearly normal"])
def test_mcse_matches_standard_deviation_across_studies(rng, gamma_shape):
    study_count = 400
    true_mean = np.sqrt(gamma_shape)
    values = rng.gamma(gamma_shape, size=(study_count, 500, 6)) / true_mean
    samples = xr.DataArray(values, dims=["study", "rep", "row"])
    estimators = pd.Index(["mean", "median"], name="estimator")
    estimate = xr.concat([samples.mean("row"), samples.median("row")], estimators)
    measures = es.performance(
        estimate,
        true_mean,
        se=samples.std("row", ddof=1) / np.sqrt(6),
        df=5,
        null=true_mean - 1,
        versus={"estimator": "mean"},
    ).sel(estimator="median")
    names = [name for name in EXPECTED_MEASURES if name != "bias_eliminated_coverage"]
    names += [
        f"{name}_difference" for name in ("bias", "mse", "empirical_se", "coverage")
    ]
    log_sd_se = 1 / np.sqrt(2 * study_count)  # of the log of a standard deviation
    for name in names:
        rms_mcse = np.sqrt((measures[f"{name}_mcse"] ** 2).mean())
        assert abs(np.log(rms_mcse / measures[name].std())) < 4 * log_sd_se, name


@pytest.mark.parametrize(
    "truth",
    [xr.DataArray([1.0, 0], {"term": ["b", "a"]}), pd.Series({"b": 1.0, "a": 0})],
    ids=["DataArray", "Series"],
)
def test_truth_is_aligned_by_label(truth):
    assert_close(es.performance(TERM_ESTIMATES, truth).bias, [0.5, -0.5])


def test_series_are_aligned_by_replication_index():
    estimate = pd.Series([1.0, 2, 3])
    truth = pd.Series([3.0, 2, 1], index=[2, 1, 0])
    assert es.performance(estimate, truth).mse == 0


def test_truth_with_a_missing_label_is_rejected():
    with pytest.raises(es.InputError, match="term='b'"):
        es.performance(TERM_ESTIMATES, xr.DataArray([1.0], {"term": ["a"]}))


def test_se_with_other_labels_than_the_selected_estimate_is_rejected():
    with pytest.raises(es.InputError, match="Select the same"):
        es.performance(TERM_ESTIMATES.sel(term="a"), truth=0, se=TERM_ESTIMATES)
