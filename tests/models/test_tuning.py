"""Selection of k, bandwidth, span and basis size, including on irregular data."""

import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import ROOT, assert_close, load_case, require_reference_file
from tests.models.oracles import compute_knn_weights, compute_leave_one_out_distances


def compute_sine_mse(model, x, rng):
    """Fit sin(x) with noise variance 0.09, and return the MSE against sin(x)."""
    model.fit(x[:, None], np.sin(x) + 0.3 * rng.normal(size=len(x)))
    grid = np.linspace(0.5, 9.5, 200)
    return np.mean((model.predict(grid[:, None]) - np.sin(grid)) ** 2)


def test_tuned_k_minimises_leave_one_out_error(rng):
    X = rng.normal(size=(120, 2))
    y = X[:, 0] + rng.normal(size=120)
    distances = compute_leave_one_out_distances(X)
    expected_errors = [
        np.mean((compute_knn_weights(distances, k) @ y - y) ** 2) for k in range(1, 120)
    ]
    model = es.KNN().fit(X, y)
    assert model.k_ == 1 + np.argmin(expected_errors)
    assert_close(model.loo_path_, expected_errors)


def test_tuned_bandwidth_minimises_leave_one_out_error():
    data, _, expected = load_case("negative-bandwidth")
    model = es.KernelSmoother().fit(data[["x"]], data.y)
    assert_close(model.bandwidth_, expected["bandwidth"], rtol=1e-3)
    assert_close(
        np.mean((model.loo_predict() - data.y) ** 2), expected["loo_mse"], rtol=1e-7
    )


class TestCompactKernelWithOutlyingInput:
    @pytest.fixture
    def model(self, rng):
        x = np.append(rng.uniform(size=50), 5.0)
        return es.KernelSmoother(kernel="tricube").fit(x[:, None], np.sin(9 * x))

    def test_outlier_does_not_inflate_bandwidth(self, model):
        assert model.bandwidth_ < 0.2

    def test_fit_is_defined_between_inliers_and_outlier(self, model):
        assert np.isfinite(model.predict(np.linspace(0, 5, 200)[:, None])).all()


@pytest.mark.parametrize(
    "model", [es.LeastSquares(es.Spline()), es.LocalRegression()], ids=repr
)
def test_tuning_is_robust_to_outlying_input(model, rng):
    x = np.append(100, rng.uniform(0, 10, 399))
    assert compute_sine_mse(model, x, rng) < 0.02


def test_tuning_is_robust_to_zero_inflated_input(rng):
    x = rng.uniform(0, 10, 400) * (rng.random(400) < 0.4)
    assert compute_sine_mse(es.LocalRegression(), x, rng) < 0.03


@pytest.mark.parametrize(
    "model", [es.KNN(), es.KernelSmoother(), es.LocalRegression()], ids=repr
)
def test_tuning_is_robust_to_irrelevant_input_with_large_scale(model, rng):
    X = np.column_stack([rng.uniform(0, 10, 800), rng.normal(5e4, 2e4, 800)])
    truth = np.sin(X[:, 0])
    model.fit(X[:400], truth[:400] + 0.3 * rng.normal(size=400))
    assert np.mean((model.predict(X[400:]) - truth[400:]) ** 2) < 0.08


def test_tuned_fit_is_defined_over_whole_training_range():
    data = pd.read_csv(require_reference_file("tables/airquality.csv")).dropna(
        subset="Ozone"
    )
    model = es.LocalRegression().fit(data[["Temp"]].to_numpy(), data.Ozone.to_numpy())
    assert np.isfinite(model.predict(np.linspace(57, 97, 801)[:, None])).all()


def test_tuning_holds_out_whole_groups():
    data = pd.read_csv(ROOT / "tests/fixtures/tables/grouped-tuning.csv")
    errors = es.compare("y ~ x", data, groups="patient").errors
    # For reference, the mean of the 10 nearest patients has an error of 1.08.
    assert errors[["knn", "kernel", "local"]].max() < 1.4


def test_compare_selects_nonlinear_model_despite_outlying_input(rng):
    x = rng.uniform(0, 10, 400)
    y = x + (x - 5) ** 2 / 5 + 0.3 * rng.normal(size=400)
    x[0] = 999
    comparison = es.compare("y ~ x", {"x": x, "y": y})
    assert comparison.best.name not in ("linear", "constant")
