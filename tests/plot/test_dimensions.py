import numpy as np
import pytest

import esl_stats as es
from tests.plot.artists import (
    assert_normal_limits,
    assert_points,
    find_artist,
    get_band_limits,
    get_labels,
)

DIMENSIONS = np.array([1, 2, 4])
ROW_COUNT = 50


@pytest.fixture(scope="module")
def study():
    return es.dimension_study(DIMENSIONS.tolist(), ROW_COUNT, reps=10)


def assert_curve(ax, label, expected):
    assert_points(find_artist(ax, label).get_xydata(), DIMENSIONS, expected)


def test_distance_shows_simulated_and_theoretical_values(study):
    ax = es.plot.dimension(study)
    assert_curve(ax, "simulated", study.distance)
    assert_curve(ax, "theory", study.distance_theory)
    limits = get_band_limits(ax.collections[0])
    assert_normal_limits(limits, study.distance, study.distance_mcse)
    assert get_labels(ax)[:2] == ("dimension p", "mean distance")


@pytest.mark.parametrize("target", ["bump", "cubic"])
def test_target_shows_bias_variance_decomposition(study, target):
    ax = es.plot.dimension(study, target)
    knn = study.sel(model="1-NN", target=target)
    assert_curve(ax, "squared bias", knn.bias2)
    assert_curve(ax, "variance", knn.variance)
    assert_curve(ax, "mean squared error", knn.mse)
    assert_curve(ax, "least squares", study.mse.sel(model="linear", target=target))


@pytest.mark.parametrize(("index", "target"), [(0, "noisy linear"), (1, "noisy cubic")])
def test_ratio_has_delta_method_band(study, index, target):
    ax = es.plot.dimension(study, "ratio")
    results = study.sel(target=target, model=["1-NN", "linear"]).transpose("model", ...)
    knn, linear = results.epe.values
    knn_se, linear_se = results.epe_mcse.values
    se = np.sqrt((knn_se / linear) ** 2 + (knn * linear_se / linear**2) ** 2)
    assert_curve(ax, target, knn / linear)
    assert_normal_limits(get_band_limits(ax.collections[index]), knn / linear, se)


def test_linear_shows_least_squares_variance(study):
    ax = es.plot.dimension(study, "linear")
    variance = study.variance.sel(model="linear", target="noisy linear")
    theory = (ROW_COUNT - 2) / (ROW_COUNT * (ROW_COUNT - DIMENSIONS - 2))
    assert_curve(ax, "simulated", variance)
    assert_curve(ax, "theory: about 1/N", theory)


def test_unknown_quantity_is_rejected(study):
    with pytest.raises(es.InputError, match="show='volume'"):
        es.plot.dimension(study, "volume")
