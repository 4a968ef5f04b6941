"""`KNN`, compared with a brute-force search."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import esl_stats as es
from tests.helpers import assert_close, load_case
from tests.models.oracles import compute_knn_weights


def assert_matches_brute_force(X, y, Q, k, origin):
    """Fit to rescaled integer inputs, whose exact distances give the reference."""
    expected = compute_knn_weights(cdist(Q, X, "sqeuclidean"), k) @ y
    model = es.KNN(k).fit(X * 0.1 + origin, y)
    assert_close(model.predict(Q * 0.1 + origin), expected, atol=1e-12)
    return model


@pytest.mark.parametrize(
    ("row_count", "p", "k"),
    [
        pytest.param(200, 2, 31, id="sorting network, 2 inputs"),
        pytest.param(300, 3, 150, id="sorting network, 3 inputs"),
        pytest.param(3000, 2, 7, id="tree, 2 inputs"),
        pytest.param(3000, 6, 7, id="tree, 6 inputs"),
        pytest.param(500, 40, 5, id="matrix product"),
        pytest.param(1500, 2, 400, id="sorting"),
        pytest.param(12_000, 1, 300, id="heap"),
    ],
)
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("origin", [0, 1e6])
def test_search_algorithm_matches_brute_force(row_count, p, k, has_ties, origin, rng):
    divisor = 10**5 if has_ties else 1
    X = rng.integers(-(10**6), 10**6, size=(row_count, p)) // divisor
    Q = rng.integers(-(10**6), 10**6, size=(80, p)) // divisor
    assert_matches_brute_force(X, rng.normal(size=row_count), Q, k, origin)


@pytest.mark.parametrize(
    ("metric", "scipy_metric"),
    [("manhattan", "cityblock"), ("mahalanobis", "mahalanobis")],
)
@pytest.mark.parametrize("p", [3, 20])
def test_metric_matches_scipy(metric, scipy_metric, p, rng):
    X = rng.normal(size=(300, p)) @ rng.normal(size=(p, p))
    y = rng.normal(size=300)
    Q = rng.normal(size=(30, p))
    options = {"VI": np.linalg.inv(np.cov(X.T))} if metric == "mahalanobis" else {}
    distances = cdist(Q, X, scipy_metric, **options)
    expected = compute_knn_weights(distances, 5, by_distance=True) @ y
    assert_close(es.KNN(5, "distance", metric=metric).fit(X, y).predict(Q), expected)


def test_float32_screening_is_exact_with_huge_outlier(rng):
    X = rng.normal(size=(400, 30))
    X[0] = 1e25
    y = rng.normal(size=400)
    Q = np.vstack([rng.normal(size=(20, 30)), np.full((1, 30), 2e25)])
    assert_close(es.KNN(1).fit(X, y).predict(Q), y[cdist(Q, X).argmin(axis=1)])


@pytest.mark.parametrize(
    ("max_coordinate", "max_noise"), [(3, 0), (3, 1), (1000, 100), (1, 2)]
)
@pytest.mark.parametrize("origin", [0, 1e6])
def test_rows_near_subspace_match_brute_force(max_coordinate, max_noise, origin, rng):
    directions = rng.integers(-9, 10, size=(3, 70))
    points = rng.integers(max_coordinate + 1, size=(2700, 3)) @ directions
    points += rng.integers(-max_noise, max_noise + 1, size=(2700, 70))
    # Near-duplicate rows create many tied distances.
    points[:300] = points[300:600] + np.eye(70)[rng.integers(70, size=300)]
    points[:, -1] += np.arange(2700) // 12
    X = points[100:]
    Q = np.vstack([points[:100], rng.integers(-99, 99, size=(10, 70))])
    y = rng.normal(size=len(X))
    model = assert_matches_brute_force(X, y, Q, k=7, origin=origin)
    assert model.trained_.fits.search.choose_algorithm(8, 100) == "product"


def test_distance_weights_at_training_rows():
    data, _, expected = load_case("knn-distance-weights")
    X = data.drop(columns="y")
    assert_close(
        es.KNN(3, "distance").fit(X, data.y).predict(X), expected["prediction"]
    )


def test_leave_one_out_keeps_duplicates_of_held_out_row():
    data, _, expected = load_case("knn-duplicates-leave-one-out")
    assert_close(
        es.KNN(1).fit(data[["x"]], data.y).loo_predict(), expected["prediction"]
    )
    assert_close(
        es.cross_validate(es.KNN(1), data[["x"]], data.y).error, [expected["mse"]]
    )


@pytest.mark.parametrize("shuffle_seed", range(8))
def test_tied_rows_share_remaining_weight_in_any_order(shuffle_seed):
    data, queries, expected = load_case("knn-ties")
    data = data.sample(frac=1, random_state=shuffle_seed)
    predictions = [
        es.KNN(k).fit(data[["u", "v"]], data.y).predict([[u, v]])[0]
        for u, v, k in queries[["u", "v", "k"]].itertuples(index=False)
    ]
    assert_close(
        predictions,
        [
            expected["first_class_1_share"]["tied_rows_share_the_places_left"],
            expected["second_class_1_share"],
        ],
    )
