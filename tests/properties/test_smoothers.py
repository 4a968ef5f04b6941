"""Properties of the nearest-neighbour and local smoothers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone

import esl_stats as es
from benchmarks.intervals import SMOOTHERS
from esl_stats._numerics.local.fits import LocalFits
from tests.helpers import assert_close
from tests.models.oracles import compute_knn_weights, compute_leave_one_out_distances
from tests.properties.strategies import (
    generate_decimals,
    generate_eighths,
    generate_integers,
    generate_permutation,
)


@st.composite
def generate_lattice_data(draw):
    """Draw integer rows X and queries Q, and a valid k.

    Their distances are exact, and often tied if the lattice is small.
    """
    row_count = draw(st.integers(3, 120))
    p = draw(st.sampled_from([1, 2, 3, 9, 24]))
    max_value = draw(st.sampled_from([1, 4, 29, 999]))
    X = draw(generate_integers((row_count, p), low=0, high=max_value))
    Q = draw(generate_integers((20, p), low=0, high=max_value))
    k = draw(st.integers(1, row_count - 1))
    return X, Q, k


@given(
    lattice_data=generate_lattice_data(),
    by_distance=st.booleans(),
    scale=st.sampled_from([1, 0.1, 1e-9 / 3]),
    origin=st.sampled_from([0, 777.7]),
    data=st.data(),
)
def test_knn_matches_brute_force_at_any_scale(
    lattice_data, by_distance, scale, origin, data
):
    X, Q, k = lattice_data
    y = data.draw(generate_decimals(len(X)))
    model = es.KNN(k, "distance" if by_distance else "uniform")
    model.fit((X + origin) * scale, y)
    weights = compute_knn_weights(cdist(Q, X), k, by_distance=by_distance)
    assert_close(model.predict((Q + origin) * scale), weights @ y, atol=1e-10)
    distances = compute_leave_one_out_distances(X)
    weights = compute_knn_weights(distances, k, by_distance=by_distance)
    assert_close(model.loo_predict(), weights @ y, atol=1e-10)


@given(
    X=generate_eighths((25, 2), max_abs=0.75),
    y=generate_eighths(25),
    Q=generate_eighths((20, 2), max_abs=0.75),
    k=st.integers(1, 25),
)
def test_knn_matches_brute_force_with_duplicate_rows(X, y, Q, k):
    expected = compute_knn_weights(cdist(Q, X, "sqeuclidean"), k) @ y
    assert_close(es.KNN(k).fit(X, y).predict(Q), expected, atol=1e-10)


@given(generate_lattice_data(), st.integers(2, 4), st.data())
def test_votes_are_invariant_to_row_order_and_labels(lattice_data, class_count, data):
    X, Q, k = lattice_data
    # Distinct irrational offsets make all distances distinct, so no tie remains.
    X = X + np.sqrt(2) * np.linspace(0.01, 0.1, len(X))[:, None]
    y = np.arange(len(X)) % class_count
    order = data.draw(generate_permutation(len(X)))
    labels = data.draw(generate_permutation(class_count))
    expected = labels[es.Classifier(es.KNN(k)).fit(X, y).predict(Q)]
    permuted = es.Classifier(es.KNN(k)).fit(X[order], labels[y[order]])
    np.testing.assert_array_equal(permuted.predict(Q), expected)


@given(
    x=st.one_of(
        generate_decimals(200, low=0, high=5),
        generate_decimals(200, low=-5, high=5).map(lambda logs: np.exp(logs).round(2)),
    ),
    y=generate_decimals(200),
    query_quantiles=generate_decimals(50, low=0, high=1),
    kernel=st.sampled_from(["tricube", "epanechnikov", "box"]),
    degree=st.integers(0, 2),
    span=st.floats(0.15, 1.5),
)
def test_sliding_window_matches_explicit_weights(
    x, y, query_quantiles, kernel, degree, span
):
    Q = np.quantile(x, query_quantiles)[:, None]
    model = es.LocalRegression(span, degree=degree, kernel=kernel).fit(x[:, None], y)
    fits = model.trained_.fits
    assert isinstance(fits, LocalFits)
    assert fits.dispatcher.uses_sliding_window
    assert_close(
        fits.predict(Q, [span])[0, 0], fits.compute_weights(Q, span) @ y, atol=1e-9
    )


@pytest.mark.parametrize("name", SMOOTHERS)
@given(
    distance=st.floats(20, 1e8),
    sign=st.sampled_from([-1, 1]),
    response=st.floats(-3, 3),
)
def test_tuned_fit_is_robust_to_single_outlier(name, distance, sign, response):
    # The property is statistical, so the inliers are a fixed sample from a sine curve.
    rng = np.random.default_rng(0)
    noise_sd = 0.3
    X = rng.uniform(size=(150, 1))
    y = np.sin(6 * X[:, 0]) + rng.normal(0, noise_sd, 150)
    Q = np.linspace(0.05, 0.95, 30)[:, None]
    model = clone(SMOOTHERS[name])
    expected = model.fit(X, y).predict(Q)
    model.fit(np.vstack([X, [sign * distance]]), np.append(y, response))
    assert np.sqrt(np.mean((model.predict(Q) - expected) ** 2)) < noise_sd / 3
