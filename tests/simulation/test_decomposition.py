"""The error decompositions, against brute-force computations and closed forms."""

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import esl_stats as es
from tests.helpers import assert_close, load_case

from .helpers import assert_within_four_mcse, draw_uniform_inputs, redraw_training_set

N = 30
REPS = 37  # not a multiple of the number of jackknife groups
MODEL_PAIRS = pytest.mark.parametrize(
    ("model", "sklearn_model"),
    [(es.LeastSquares(), LinearRegression()), (es.KNN(3), KNeighborsRegressor(3))],
    ids=["linear", "knn"],
)


def predict_in_every_replication(scenario, sklearn_model, points):
    """Refit on each training set of `simulate`. Return an array (REPS, points)."""
    predictions = []
    for rep in range(REPS):
        X, y = redraw_training_set(scenario, name="scenario", n=N, rep=rep)
        predictions.append(sklearn_model.fit(X, y).predict(points))
    return np.array(predictions)


def decompose_by_brute_force(predictions, true_mean, noise_variance):
    """Return the terms of the mean squared error at each point, by definition."""
    variance = predictions.var(axis=0, ddof=1)
    squared_mean_deviation = (predictions.mean(axis=0) - true_mean) ** 2
    return {
        "noise": noise_variance,
        "bias2": squared_mean_deviation - variance / REPS,  # the unbiased estimator
        "variance": variance,
        "test_mse": noise_variance + ((predictions - true_mean) ** 2).mean(axis=0),
    }


@MODEL_PAIRS
def test_regression_mse_terms_match_brute_force(model, sklearn_model):
    x = np.linspace(-0.9, 0.9, 7)
    scenario = es.RegressionScenario(
        lambda X: np.sin(3 * X[:, 0]),
        draw_uniform_inputs,
        noise=lambda X: 0.2 + X[:, 0] ** 2,
        at=x,
    )
    ds = es.simulate(scenario, model, n=N, reps=REPS).squeeze()
    predictions = predict_in_every_replication(scenario, sklearn_model, x[:, None])
    terms = decompose_by_brute_force(predictions, np.sin(3 * x), (0.2 + x**2) ** 2)
    for name, expected in terms.items():
        assert_close(ds[f"{name}_at"], expected)
        assert_close(ds[name], expected.mean())


@MODEL_PAIRS
def test_classification_error_terms_match_brute_force(model, sklearn_model):
    scenario = es.scenario2()
    ds = es.simulate(scenario, model, n=N, reps=REPS, test_points=256).squeeze()
    points = scenario.truth(N, 256).points
    posterior = scenario.posterior(points)
    predictions = predict_in_every_replication(scenario, sklearn_model, points)

    def compute_error_rate(scores):
        return np.where(scores > 0.5, 1 - posterior, posterior).mean()

    mean_fit_error = compute_error_rate(predictions.mean(axis=0))
    terms = decompose_by_brute_force(
        predictions, posterior, posterior * (1 - posterior)
    )
    terms["wrong_model_error"] = mean_fit_error - compute_error_rate(posterior)
    terms["sampling_error"] = compute_error_rate(predictions) - mean_fit_error
    for name, expected in terms.items():
        assert_close(ds[name], expected.mean())


def test_error_rate_terms_sum_to_mean_of_replication_errors(standard_study):
    """The terms come from running sums, and ``test_error`` is recorded separately."""
    ds = standard_study
    total = ds.bayes_error + ds.wrong_model_error + ds.sampling_error
    xr.testing.assert_allclose(total, ds.test_error.mean("rep"))


@pytest.mark.parametrize(
    "mean_function",
    [lambda X: 1 + 4 * X[:, 0], lambda X: 1 + 4 * X],
    ids=["vector", "column"],
)
def test_mse_terms_match_reference_case(mean_function):
    data, queries, expected = load_case("bias-variance-noise")
    scenario = es.RegressionScenario(
        mean_function, data[["x"]], noise=0.5, at=queries[["x"]]
    )
    ds = es.simulate(scenario, es.LeastSquares(), n=len(data), reps=1500).squeeze()
    assert_within_four_mcse(ds, "noise", expected["noise"])
    assert_within_four_mcse(ds, "bias2", expected["squared_bias"])
    assert_within_four_mcse(ds, "variance", expected["variance"])
    assert_within_four_mcse(ds, "test_mse", expected["expected_loss"])


def test_knn_variance_on_fixed_design_is_noise_variance_over_k(fixed_design_study):
    knn = fixed_design_study.sel(model=["knn(k=1)", "knn(k=5)"])
    assert_within_four_mcse(knn, "variance", [0.25, 0.25 / 5])


def test_wrong_model_error_of_least_squares_matches_population_fit():
    scenario = es.scenario2()
    X, y = scenario.sample(1_000_000, seed=5)
    design = np.column_stack([np.ones(len(X)), X])
    linear_errors = (design @ np.linalg.lstsq(design, y)[0] > 0.5) != y
    bayes_errors = (scenario.posterior(X) > 0.5) != y
    excess_errors = linear_errors.astype(float) - bayes_errors
    ds = es.simulate(scenario, es.LeastSquares(), n=1000, reps=200, test_points=2**15)
    se = np.hypot(excess_errors.std() / np.sqrt(len(y)), ds.wrong_model_error_mcse)
    assert abs(ds.wrong_model_error - excess_errors.mean()) < 4 * se


def test_mcse_matches_standard_deviation_across_seeds():
    seed_count = 50
    scenario = es.RegressionScenario(
        lambda X: np.sin(3 * X[:, 0]),
        draw_uniform_inputs,
        noise=0.5,
        at=np.linspace(-0.9, 0.9, 12),
    )
    models = {"biased": es.LeastSquares(), "nearly unbiased": es.KNN(1)}
    studies = [
        es.simulate(scenario, models, n=40, reps=60, seed=seed)
        for seed in range(seed_count)
    ]
    ds = xr.concat(studies, "seed", data_vars="all")
    log_sd_se = 1 / np.sqrt(2 * (seed_count - 1))  # of the log of a standard deviation
    for name in ("bias2", "variance", "test_mse", "coef_bias"):
        rms_mcse = np.sqrt((ds[f"{name}_mcse"] ** 2).mean("seed"))
        ratio = rms_mcse / ds[name].std("seed", ddof=1)
        assert (abs(np.log(ratio)) < 4 * log_sd_se).all(), (name, ratio.values)
