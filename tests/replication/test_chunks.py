"""Validation of the results that a study's function returns."""

import pytest

import esl_stats as es


@pytest.mark.parametrize(
    ("results", "message"), [(1.0, "Return a dict"), ({"x": "text"}, "Return numbers")]
)
def test_invalid_results_are_rejected(results, message):
    with pytest.raises(es.InputError, match=message):
        es.replicate(lambda rng: results)
