"""Each local regression algorithm against weighted least squares."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import esl_stats as es
from esl_stats import progress
from esl_stats._numerics.local import dispatch, moments, per_query, sliding
from tests.helpers import assert_close


@pytest.mark.parametrize(
    ("n", "p", "bandwidth", "module", "function_name"),
    [
        (300, 1, 0.3, sliding, "fit_sorted_queries"),
        (300, 2, 0.3, moments, "fit_queries"),
        (5000, 2, 0.3, moments, "fit_queries"),
        (5000, 2, 0.1, per_query, "fit_queries"),
    ],
)
def test_each_algorithm_matches_weighted_least_squares(
    n, p, bandwidth, module, function_name, rng, install_spy
):
    X = rng.uniform(size=(n, p))
    y = rng.normal(size=n)
    Q = rng.uniform(size=(20, p))
    model = es.LocalRegression(bandwidth=bandwidth).fit(X, y)
    spy = install_spy(module, function_name)
    predictions = model.predict(Q)
    spy.assert_called()
    for query, prediction, distances in zip(Q, predictions, cdist(Q, X)):
        u = np.minimum(distances / bandwidth, 1)
        sqrt_weights = np.sqrt((1 - u**3) ** 3)
        design = np.column_stack([np.ones(n), X - query]) * sqrt_weights[:, None]
        coef = np.linalg.lstsq(design, y * sqrt_weights)[0]
        assert_close(prediction, coef[0], atol=1e-9)


@pytest.mark.parametrize("model", [es.KernelSmoother(1.0), es.LocalRegression(0.05)])
def test_excessive_runtime_raises_before_any_block_runs(model, monkeypatch, rng):
    X = rng.uniform(size=(5000, 2))
    monkeypatch.setattr(progress, "MAX_RUNTIME_HOURS", 1e-9)
    monkeypatch.setattr(dispatch, "map_blocks", None)  # any call raises TypeError
    with pytest.raises(es.InputError, match="narrower window"):
        model.fit(X, X[:, 0]).predict(X)
