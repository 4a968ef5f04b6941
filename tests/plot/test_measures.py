import numpy as np
import pytest
import xarray as xr

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import (
    assert_normal_limits,
    assert_points,
    find_artist,
    get_band_limits,
    get_labels,
    get_legend_labels,
    get_texts,
    get_vertical_limits,
)

LEVELS = {
    "n": [5, 10, 20],
    "sd": [1, 2, 4],
    "shape": ["a", "b"],
    "analysis": ["mean", "median"],
}


@pytest.fixture(scope="module")
def summary():
    draws = np.random.default_rng(0).normal(size=(3, 3, 2, 2, 10))
    estimates = xr.DataArray(draws, LEVELS | {"rep": range(10)})
    return es.performance(estimates, truth=0, se=1.0, alpha=0.1)


@pytest.fixture(scope="module")
def curves(summary):
    """Return a summary with only the factors n and analysis."""
    return summary.sel(sd=1, shape="a")


def test_measure_draws_curve_and_band_per_method(curves):
    ax = es.plot.measure(curves, "mse")
    for analysis, band in zip(LEVELS["analysis"], ax.collections, strict=True):
        expected = curves.sel(analysis=analysis)
        assert_points(find_artist(ax, analysis).get_xydata(), LEVELS["n"], expected.mse)
        assert_normal_limits(get_band_limits(band), expected.mse, expected.mse_mcse)
    assert get_labels(ax) == ("n", "mse", "mse")


def test_measure_draws_error_bars_for_categorical_factor(curves):
    ax = es.plot.measure(curves, "bias", x="analysis")
    expected = curves.sel(n=10)
    markers, _, [bars] = ax.containers[1]
    assert_points(markers.get_xydata(), [0, 1], expected.bias)
    assert_normal_limits(get_vertical_limits(bars), expected.bias, expected.bias_mcse)
    assert get_texts(ax.get_xticklabels()) == LEVELS["analysis"]
    assert get_legend_labels(ax) == ["n=5", "n=10", "n=20"]


def test_measure_draws_single_cell(curves):
    cell = curves.sel(n=5, analysis="mean")
    ax = es.plot.measure(cell, "mse")
    assert_points(ax.lines[0].get_xydata(), [0], [cell.mse.item()])
    assert ax.get_legend() is None


@pytest.mark.parametrize(
    ("name", "expected"), [("bias", 0), ("relative_error", 0), ("coverage", 0.9)]
)
def test_measure_marks_nominal_value(curves, name, expected):
    assert_close(es.plot.measure(curves, name).lines[-1].get_ydata(), [expected] * 2)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [([5, 10, 60], "linear"), ([5, 10, 61], "log"), ([0, 10, 61], "linear")],
)
def test_measure_uses_log_scale_for_wide_positive_range(curves, levels, expected):
    ax = es.plot.measure(curves.assign_coords(n=levels), "mse")
    assert ax.get_xscale() == expected


def test_facets_draw_one_panel_per_remaining_cell(summary):
    figure = es.plot.facets(summary, "mse", x="n")
    cells = [(sd, shape) for sd in LEVELS["sd"] for shape in LEVELS["shape"]]
    for ax, (sd, shape) in zip(figure.axes, cells, strict=True):
        assert ax.get_title(loc="left") == f"sd={sd}, {shape}"
        for analysis in LEVELS["analysis"]:
            expected = summary.mse.sel(sd=sd, shape=shape, analysis=analysis)
            assert_points(find_artist(ax, analysis).get_xydata(), LEVELS["n"], expected)
    assert get_texts(figure.legends[0].get_texts()) == LEVELS["analysis"]


def test_nested_loop_draws_every_cell_per_method(summary):
    ax = es.plot.nested_loop(summary, "mse")
    for analysis in LEVELS["analysis"]:
        steps = find_artist(ax, analysis).get_data()
        assert_close(steps.values, summary.mse.sel(analysis=analysis).values.ravel())
        assert_close(steps.edges, np.arange(19) - 0.5)


def test_nested_loop_draws_factor_levels(summary):
    [strip] = es.plot.nested_loop(summary, "mse").child_axes
    assert get_texts(strip.texts) == ["n: 5, 10, 20", "sd: 1, 2, 4", "shape: a, b"]
    cells = summary.mse.sel(analysis="mean").to_series().index
    for line, expected in zip(strip.lines, cells.codes, strict=True):
        _, level_indices = np.unique(line.get_ydata()[:-1], return_inverse=True)
        assert_close(level_indices, expected)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (es.plot.measure, {"name": "power"}, "name='power'"),
        (es.plot.measure, {"name": "mse", "x": "k"}, "x='k'"),
        (es.plot.facets, {"name": "power"}, "name='power'"),
        (es.plot.facets, {"name": "mse", "x": "k"}, "x='k'"),
        (es.plot.facets, {"name": "mse", "hue": "k"}, "hue='k'"),
        (es.plot.nested_loop, {"name": "power"}, "name='power'"),
        (es.plot.nested_loop, {"name": "mse", "hue": "k"}, "hue='k'"),
    ],
)
def test_unknown_variable_or_factor_is_rejected(summary, function, arguments, message):
    with pytest.raises(es.InputError, match=message):
        function(summary, **arguments)


def test_measure_rejects_too_many_curves(summary):
    with pytest.raises(es.InputError, match="18 curves, but the maximum is 12"):
        es.plot.measure(summary, "mse", x="analysis")


def test_facets_reject_too_many_panels(summary):
    with pytest.raises(es.InputError, match="42 panels, but the maximum is 36"):
        es.plot.facets(summary.expand_dims(k=range(7)), "mse", x="n")


def test_nested_loop_rejects_hue_as_only_factor(curves):
    with pytest.raises(es.InputError, match="hue='analysis' is the only factor"):
        es.plot.nested_loop(curves.sel(n=5), "mse", hue="analysis")
