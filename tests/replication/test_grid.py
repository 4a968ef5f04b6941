"""Grid validation, and the random stream of each replication."""

import numpy as np
import pytest
import xarray as xr

import esl_stats as es

from .functions import summarize_sample


def test_adding_replications_and_values_preserves_existing_results():
    baseline = es.replicate(summarize_sample, {"n": [15, 60]}, reps=300, workers=1)
    extended = es.replicate(summarize_sample, {"n": [7, np.int64(60), 15]}, reps=400)
    xr.testing.assert_equal(extended.sel(n=[15, 60], rep=baseline.rep), baseline)


def test_each_cell_and_replication_has_a_distinct_stream():
    ds = es.replicate(lambda rng, n: {"x": rng.normal()}, {"n": [15, 60]}, reps=300)
    assert len(np.unique(ds.x)) == 600


@pytest.mark.parametrize(
    ("values", "message"), [([5, 5.0], "repeats a value"), ([len], "no stable label")]
)
def test_invalid_grid_values_are_rejected(values, message):
    with pytest.raises(es.InputError, match=message):
        es.replicate(summarize_sample, {"n": values})
