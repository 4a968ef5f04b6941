"""The Dataset that a study returns."""

import numpy as np
import pytest
import xarray as xr

import esl_stats as es
from tests.helpers import assert_close


def test_results_are_aligned_by_label():
    def draw_permuted_terms(rng, p, transform):
        indices = rng.permutation(p)
        terms = [f"x{j}" for j in indices]
        return {"coef": xr.DataArray(transform(indices), {"term": terms})}

    grid = {"p": [1, 3], "transform": {"double": lambda values: 2.0 * values}}
    ds = es.replicate(draw_permuted_terms, grid, reps=6)
    assert_close(ds.coef.sel(term="x2", transform="double"), [[np.nan] * 6, [4] * 6])


def test_result_named_like_a_grid_parameter_is_rejected():
    with pytest.raises(es.InputError, match="'n' is used twice"):
        es.replicate(lambda rng, n: {"n": n}, {"n": [15, 60]})


def test_result_may_have_an_empty_axis():
    ds = es.replicate(lambda rng, n: {"x": np.zeros(0)}, {"n": [1]}, reps=2, workers=1)
    assert ds["x"].shape == (1, 2, 0)
