"""`KernelSmoother` and `LocalRegression`."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import assert_close, load_case, load_esl_table, load_r_values
from tests.models.oracles import KERNELS, fit_local_polynomial


@pytest.mark.parametrize(
    ("table", "response"), [("bone", "spnbmd"), ("galaxy", "velocity")]
)
@pytest.mark.parametrize("reference_index", [0, 1])
def test_local_regression_matches_r_loess(table, response, reference_index):
    expected = load_r_values(f"{table}_loess")[reference_index]
    data = load_esl_table(f"{table}.csv")
    queries = pd.DataFrame(expected["at"])
    model = es.LocalRegression(expected["span"], degree=expected["degree"])
    model.fit(data[queries.columns], data[response])
    limits = model.predict_interval(queries, method="classical")
    assert_close(limits.fit, expected["fit"], rtol=1e-8)
    assert_close(limits.se, expected["se"], rtol=1e-8)
    assert_close(model.df_, expected["trace"], rtol=1e-8)
    assert_close(model.sigma_, expected["sigma"], rtol=1e-8)


def test_span_above_one_matches_r_loess():
    # R 4.2.2, with x = 1:10 and y = x^2:
    # predict(loess(y ~ x, span=2, degree=1, surface="direct"), 3)
    x = np.arange(1.0, 11)
    model = es.LocalRegression(span=2).fit(x[:, None], x**2)
    assert_close(model.predict([[3]]), [11.51817], rtol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("window", [{"span": 0.2}, {"span": 1.5}, {"bandwidth": 1.3}])
def test_fit_matches_weighted_least_squares(kernel, degree, p, window, rng):
    X = rng.uniform(-2, 2, size=(900, p))
    y = 100 + rng.normal(size=900)
    Q = rng.uniform(-2.1, 2.1, size=(40, p))
    model = es.LocalRegression(degree=degree, kernel=kernel, **window).fit(X, y)
    expected = [
        fit_local_polynomial(X, y, query, kernel, degree, **window) for query in Q
    ]
    assert_close(model.predict(Q), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("model", "key"),
    [
        (es.KernelSmoother(1, "tricube"), "local_constant"),
        (es.LocalRegression(bandwidth=1), "local_linear"),
    ],
)
def test_empty_window_gives_nan_and_warns(model, key):
    data, queries, expected = load_case("compact-kernel-empty-window")
    model.fit(data[["x"]], data.y)
    with pytest.warns(es.EslStatsWarning, match="window is empty"):
        assert_close(model.predict(queries), expected[key])


@pytest.mark.parametrize(
    ("model", "key"),
    [
        (es.KernelSmoother(0.1), "local_constant"),
        (es.LocalRegression(bandwidth=0.1, kernel="gaussian"), "local_linear"),
    ],
)
def test_distant_queries_do_not_underflow_gaussian_weights(model, key):
    data, queries, expected = load_case("gaussian-underflow")
    assert_close(model.fit(data[["x"]], data.y).predict(queries), expected[key])


def test_distant_queries_are_flagged_as_extrapolated():
    data, queries, _ = load_case("gaussian-underflow")
    model = es.LocalRegression(bandwidth=0.1, kernel="gaussian")
    model.fit(data[["x"]], data.y)
    assert model.extrapolated(queries).tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("degree", [1, 2])
class TestCollinearInputs:
    @pytest.fixture
    def data(self, rng):
        """Positions x along a line, their coordinates X in the plane, and y."""
        x = rng.uniform(size=(60, 1))
        return x, np.hstack([1e4 + 0.6 * x, 0.8 * x]), rng.normal(size=60)

    def test_fit_on_the_line_equals_univariate_fit(self, degree, data):
        x, X, y = data
        expected = es.LocalRegression(0.5, degree=degree).fit(x, y).predict(x)
        model = es.LocalRegression(0.5, degree=degree).fit(X, y)
        assert_close(model.predict(X), expected, rtol=1e-7)

    def test_fit_off_the_line_is_nan(self, degree, data):
        _, X, y = data
        model = es.LocalRegression(0.5, degree=degree).fit(X, y)
        with pytest.warns(es.EslStatsWarning, match="undefined"):
            assert np.isnan(model.predict([[1e4 + 0.3, 0.41]]))


def test_box_kernel_excludes_its_boundary_despite_rounding():
    X = np.arange(10)[:, None] * 0.1
    y = np.arange(10.0) ** 2
    assert_close(es.KernelSmoother(0.1, "box").fit(X, y).predict(X), y)


def test_huge_response_does_not_affect_windows_that_exclude_it(rng):
    X = np.sort(rng.uniform(0, 10, 600))[:, None]
    y = np.sin(X[:, 0]) + 0.3 * rng.normal(size=600)
    y[200] = 9.97e36  # the netCDF fill value
    model = es.LocalRegression(0.3).fit(X, y)
    weights = model.smoother_matrix()
    is_unaffected = weights[:, 200] == 0
    assert is_unaffected.any()
    expected = weights[is_unaffected] @ y
    assert_close(model.predict(X)[is_unaffected], expected, rtol=0, atol=1e-8)
