import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import (
    assert_points,
    find_artist,
    get_band_limits,
    get_texts,
    get_vertical_limits,
)


def get_defined_points(line):
    """Return the x and y values of a line, without the gaps where there are no data."""
    points = line.get_xydata()
    x, y = points[~np.isnan(points[:, 1])].T
    assert len(x) > 10
    return x, y


def test_curve_holds_other_inputs_at_median(data):
    fit = es.ols("y ~ cr(a, df=4) + b", data)
    ax = es.plot.effect(fit, "a")
    x, y = get_defined_points(ax.lines[0])
    assert_close(y, fit.predict(pd.DataFrame({"a": x, "b": data.b.median()})))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "y")


@pytest.mark.parametrize("kind", ["confidence", "band", "prediction"])
def test_band_equals_interval(data, kind):
    fit = es.ols("y ~ b", data)
    ax = es.plot.effect(fit, kind=kind)
    x, _ = get_defined_points(ax.lines[0])
    expected = fit.predict_interval({"b": x}, kind)[["lower", "upper"]]
    assert_close(get_band_limits(ax.collections[-1]), expected)


def test_points_are_partial_residuals(data):
    fit = es.ols("y ~ a + b", data)
    points = find_artist(es.plot.effect(fit, "b"), "partial residuals").get_offsets()
    assert_points(points, data.b, data.y - fit.params["a"] * (data.a - data.a.median()))


def test_curve_of_smoother_equals_prediction(data):
    model = es.smooth("y ~ b", data, es.LeastSquares(es.Polynomial(2)))
    x, y = get_defined_points(es.plot.effect(model).lines[0])
    assert_close(y, np.polyval(np.polyfit(data.b, data.y, deg=2), x))


def test_categorical_input_shows_group_means(data):
    fit = es.ols("y ~ group", data)
    ax = es.plot.effect(fit)
    means = data.groupby("group").y.mean()
    assert get_texts(ax.get_xticklabels()) == ["p", "q", "r"]
    assert_points(ax.lines[0].get_xydata(), [0, 1, 2], means)
    expected = fit.predict_interval({"group": ["p", "q", "r"]})[["lower", "upper"]]
    assert_close(get_vertical_limits(ax.collections[-1]), expected)


def test_interaction_with_category_shows_curve_per_level(data):
    ax = es.plot.effect(es.ols("y ~ b * group", data), "b:group")
    for level, rows in data.groupby("group"):
        x, y = get_defined_points(find_artist(ax, f"group = {level}"))
        assert_close(y, np.polyval(np.polyfit(rows.b, rows.y, deg=1), x))


def test_numeric_pair_shows_contours_of_prediction(data):
    fit = es.ols("y ~ a + b", data)
    contours, points = es.plot.effect(fit, "a:b").collections
    middle = len(contours.levels) // 2
    a, b = contours.get_paths()[middle].vertices.T
    predictions = fit.predict({"a": a, "b": b})
    assert_close(
        [predictions.min(), predictions.max()], contours.levels[middle:][:2], atol=1e-9
    )
    assert_points(points.get_offsets(), data.a, data.b)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, r"'a'.*'b'"),
        ({"term": "c"}, "'c'"),
        ({"term": "a:b:a"}, "'a:b:a'"),
        ({"term": "a", "kind": "wide"}, "kind='wide'"),
    ],
)
def test_invalid_term_or_kind_is_rejected(data, arguments, message):
    with pytest.raises(es.InputError, match=message):
        es.plot.effect(es.ols("y ~ a + b", data), **arguments)


def test_array_estimator_is_rejected():
    with pytest.raises(es.InputError, match="KNN"):
        es.plot.effect(es.KNN(), "a")
