import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import (
    assert_points,
    find_artist,
    get_band_limits,
    get_image_grid,
    get_labels,
    get_legend_labels,
)

SCENARIO = es.scenario1()
X, Y = SCENARIO.sample(60, seed=0)
X_1D = X[:, :1]
X_3D = np.column_stack([X, X.prod(axis=1)])


def compute_least_squares_weights(inputs, query):
    design = np.column_stack([np.ones(len(inputs)), inputs])
    return np.append(1, query) @ np.linalg.pinv(design)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (es.Classifier(es.KNN(5)), Y),
        (es.Classifier(), np.digitize(X[:, 0], [0, 1])),
        (LogisticRegression(), Y),
    ],
    ids=["binary", "multiclass", "third-party"],
)
def test_decision_regions_equal_predictions(model, y):
    model.fit(X, y)
    [image] = es.plot.decision_boundary(model, X, y).images
    assert_close(image.get_array().ravel(), model.predict(get_image_grid(image)))


def test_decision_regions_of_scenario_follow_bayes_rule():
    ax = es.plot.decision_boundary(SCENARIO, X, Y)
    [image] = ax.images
    assert_close(
        image.get_array().ravel(), SCENARIO.posterior(get_image_grid(image)) > 0.5
    )
    assert get_legend_labels(ax) == ["Bayes boundary", "class 0", "class 1"]


def test_fitted_and_bayes_boundaries_are_level_sets():
    ax = es.plot.decision_boundary(es.Classifier().fit(X, Y), scenario=SCENARIO)
    fitted_boundary = ax.collections[0].get_paths()[0].vertices
    assert_close(compute_least_squares_weights(X, fitted_boundary[0]) @ Y, 0.5)
    assert_close(compute_least_squares_weights(X, fitted_boundary[-1]) @ Y, 0.5)
    assert_close(
        SCENARIO.posterior(find_artist(ax, "Bayes boundary").get_xydata()), 0.5
    )


def test_decision_boundary_draws_training_rows_by_class():
    labels = np.array(["no", "yes"])[Y]
    classifier = es.Classifier().fit(pd.DataFrame(X, columns=["u", "v"]), labels)
    ax = es.plot.decision_boundary(classifier, title="Rule")
    for label in ("no", "yes"):
        assert_close(
            find_artist(ax, f"class {label}").get_offsets(), X[labels == label]
        )
    assert get_labels(ax) == ("u", "v", "Rule")


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (es.KNN(3), X, "regressor.*es.Classifier"),
        (es.Classifier(), X_3D, "X has 3 columns"),
        (LogisticRegression(), X, "X or y is None"),
    ],
)
def test_decision_boundary_rejects_unsupported_model(model, inputs, message):
    model.fit(inputs, Y)
    with pytest.raises(es.InputError, match=message):
        es.plot.decision_boundary(model)


def test_fitted_curve_draws_data_fit_and_true_function():
    model = es.LocalRegression(0.5).fit(X_1D, Y)
    ax = es.plot.fitted_curve(model, truth=lambda X: np.sin(X[:, 0]))
    x = np.linspace(X_1D.min(), X_1D.max(), 300)
    assert_points(ax.collections[0].get_offsets(), X_1D, Y)
    assert_points(find_artist(ax, "fit").get_xydata(), x, model.predict(x[:, None]))
    assert_points(find_artist(ax, "true function").get_xydata(), x, np.sin(x))
    assert get_labels(ax)[:2] == ("x1", "response")


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        ("confidence", "95% confidence band"),
        ("band", "95% simultaneous band"),
        ("prediction", "95% prediction band"),
    ],
)
def test_fitted_curve_band_equals_interval(kind, label):
    model = es.LeastSquares().fit(X_1D, Y)
    ax = es.plot.fitted_curve(model, kind=kind)
    expected = model.predict_interval(ax.lines[0].get_xdata()[:, None], kind)
    assert_close(get_band_limits(find_artist(ax, label)), expected[["lower", "upper"]])


def test_fitted_curve_rejects_two_inputs():
    with pytest.raises(es.InputError, match="model has 2 inputs"):
        es.plot.fitted_curve(es.KNN(3).fit(X, Y))


def test_kernel_weights_of_one_input_are_heights():
    ax = es.plot.kernel_weights(es.LeastSquares().fit(X_1D, Y), at=0.5)
    expected = compute_least_squares_weights(X_1D, 0.5)
    assert_points(ax.collections[0].get_offsets(), X_1D, expected)
    assert get_labels(ax) == ("x1", "weight", "Weights of the fit at 0.5")


def test_kernel_weights_of_two_inputs_are_marker_areas():
    ax = es.plot.kernel_weights(es.LeastSquares().fit(X, Y), at=[2, 0])
    weights = compute_least_squares_weights(X, [2, 0])
    areas = 70 * abs(weights) / abs(weights).max()
    for label, mask in {"positive": weights > 0, "negative": weights < 0}.items():
        assert_close(find_artist(ax, label).get_offsets(), X[mask])
        assert_close(find_artist(ax, label).get_sizes(), areas[mask])
    assert_close(find_artist(ax, "query").get_xydata(), [[2, 0]])


def test_kernel_weights_reject_three_inputs():
    with pytest.raises(es.InputError, match="model has 3 inputs"):
        es.plot.kernel_weights(es.KNN(3).fit(X_3D, Y), at=[0, 0, 0])


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (es.plot.decision_boundary, [es.Classifier()]),
        (es.plot.fitted_curve, [es.KNN()]),
        (es.plot.kernel_weights, [es.KNN(), 0]),
    ],
)
def test_unfitted_model_is_rejected(function, arguments):
    with pytest.raises(NotFittedError):
        function(*arguments)
