import numpy as np
import pytest
from sklearn.linear_model import Ridge

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import (
    assert_normal_limits,
    assert_points,
    find_artist,
    get_band_limits,
    get_horizontal_limits,
    get_labels,
    get_legend_labels,
    get_texts,
    get_vertical_limits,
)

REGRESSION_SCENARIO = es.RegressionScenario(
    lambda X: X[:, 0] ** 2, lambda rng, n: rng.normal(size=n)
)
CELL = {"scenario": "mixture", "n": 30}
KNN_MODELS = ["knn(k=15)", "knn(k=5)", "knn(k=1)"]  # In order of increasing df.
CELL_PLOT_FUNCTIONS = [
    es.plot.error_curve,
    es.plot.bias_variance,
    es.plot.error_split,
    es.plot.sampling_distribution,
]


@pytest.fixture(scope="module")
def study():
    scenarios = {"mixture": es.scenario2(), "regression": REGRESSION_SCENARIO}
    models = [es.LeastSquares(), es.sweep(es.KNN(), k=[1, 5, 15])]
    return es.simulate(scenarios, models, n=[30, 60], reps=24, test_points=256)


@pytest.fixture(scope="module")
def ridge_study():
    return es.simulate(REGRESSION_SCENARIO, {"ridge": Ridge()}, n=20, reps=3)


def test_error_curve_draws_test_and_training_error(study):
    ax = es.plot.error_curve(study, **CELL)
    knn = study.sel(CELL).sel(model=KNN_MODELS)
    df = [30 / 15, 30 / 5, 30 / 1]
    assert_points(find_artist(ax, "knn, test").get_xydata(), df, knn.test_error_mean)
    assert_points(
        find_artist(ax, "knn, training").get_xydata(), df, knn.train_error_mean
    )
    assert_close(
        find_artist(ax, "Bayes (inevitable)").get_ydata(), knn.bayes_error.item()
    )
    assert get_labels(ax)[1:] == ("error rate", "Training and test error")
    assert ax.get_xscale() == "log"


def test_error_curve_draws_bar_for_one_model_and_band_for_several(study):
    bar, band = es.plot.error_curve(study, **CELL, train=False).collections
    for limits, models in (
        (get_vertical_limits(bar), ["linear"]),
        (get_band_limits(band), KNN_MODELS),
    ):
        expected = study.sel(CELL).sel(model=models)
        assert_normal_limits(limits, expected.test_error_mean, expected.test_error_mcse)


def test_selected_family_keeps_its_color(study):
    all_families = es.plot.error_curve(study, **CELL, train=False)
    selected = es.plot.error_curve(study, **CELL, train=False, families="knn")
    assert get_legend_labels(selected) == ["knn", "Bayes (inevitable)"]
    assert selected.lines[0].get_color() == find_artist(all_families, "knn").get_color()


def test_model_without_df_is_horizontal_line(ridge_study):
    test_error, _ = es.plot.error_curve(ridge_study).lines
    assert_close(test_error.get_ydata(), [ridge_study.test_error_mean.item()] * 2)


def test_error_curve_of_cross_validation_marks_selected_models(data):
    models = es.sweep(es.KNN(), k=[1, 5, 15])
    result = es.cross_validate(models, data[["a", "b"]], data.y)
    ax = es.plot.error_curve(result)
    knn = result.sel(model=KNN_MODELS)
    assert_points(find_artist(ax, "knn").get_xydata(), knn.df, knn.error)
    assert_normal_limits(get_band_limits(ax.collections[0]), knn.error, knn.error_se)
    for criterion, key in {"lowest error": "best", "one-SE rule": "one_se"}.items():
        model = result.attrs[key]
        expected = result.sel(model=[model])
        marker = find_artist(ax, f"{criterion}: {model}")
        assert_points(marker.get_xydata(), expected.df, expected.error)


def test_error_curve_of_comparison_draws_each_model(comparison):
    ax = es.plot.error_curve(comparison)
    table = comparison.table.dropna(subset="df")
    assert get_legend_labels(ax) == table.index.tolist()
    assert_close([line.get_xydata()[0] for line in ax.lines], table[["df", "error"]])
    limits = [get_vertical_limits(bar)[0] for bar in ax.collections]
    assert_close(limits, table[["lower", "upper"]])


def test_bias_variance_draws_components_and_noise(study):
    ax = es.plot.bias_variance(study, scenario="regression", n=60)
    knn = study.sel(scenario="regression", n=60, model=KNN_MODELS)
    assert_points(find_artist(ax, "knn, squared bias").get_xydata(), knn.df, knn.bias2)
    assert_points(find_artist(ax, "knn, variance").get_xydata(), knn.df, knn.variance)
    assert_close(find_artist(ax, "noise").get_ydata(), [1, 1])


@pytest.mark.parametrize(
    ("scenario", "wrong_model_name", "sampling_name"),
    [
        ("mixture", "wrong_model_error", "sampling_error"),
        ("regression", "bias2", "variance"),
    ],
)
def test_error_split_stacks_components_on_bayes_error(
    study, scenario, wrong_model_name, sampling_name
):
    cell = study.sel(scenario=scenario, n=30)
    wrong_model_bars, sampling_bars = es.plot.error_split(cell).containers
    wrong_model = cell[wrong_model_name].values
    sampling = cell[sampling_name].values
    bayes_error = cell.bayes_error.item()
    assert_close(wrong_model_bars.datavalues, wrong_model)
    assert_close(sampling_bars.datavalues, sampling)
    assert_close([bar.get_x() for bar in wrong_model_bars], bayes_error)
    expected = bayes_error + wrong_model * (sampling > 0)
    assert_close([bar.get_x() for bar in sampling_bars], expected)


def test_error_split_draws_negative_sampling_left_of_bayes_error(study):
    cell = study.sel(CELL)
    ax = es.plot.error_split(cell.assign(sampling_error=-abs(cell.sampling_error)))
    assert_close([bar.get_x() for bar in ax.containers[1]], cell.bayes_error.item())
    assert "sampling\n(negative: left)" in get_legend_labels(ax)


def test_error_split_draws_test_error_of_selected_models(study):
    ax = es.plot.error_split(study, **CELL, models=KNN_MODELS)
    knn = study.sel(CELL).sel(model=KNN_MODELS)
    bars, markers = ax.collections
    assert get_texts(ax.get_yticklabels()) == KNN_MODELS
    assert_points(markers.get_offsets(), knn.test_error_mean, [0, 1, 2])
    limits = get_horizontal_limits(bars)
    assert_normal_limits(limits, knn.test_error_mean, knn.test_error_mcse)


def test_learning_curve_draws_test_error_against_sample_size(study):
    ax = es.plot.learning_curve(study, scenario="regression", models=["knn(k=5)"])
    knn = study.sel(scenario="regression", model="knn(k=5)")
    assert get_legend_labels(ax) == ["knn(k=5)", "Bayes (inevitable)"]
    assert_points(ax.lines[0].get_xydata(), [30, 60], knn.test_error.mean("rep"))
    limits = get_band_limits(ax.collections[0])
    assert_normal_limits(limits, knn.test_error_mean, knn.test_error_mcse)
    assert get_labels(ax)[:2] == ("training rows", "mean squared error")


def test_sampling_distribution_draws_histogram_and_population_value(study):
    ax = es.plot.sampling_distribution(study, **CELL, terms=["x1"])
    slope = study.sel(CELL).sel(term="x1")
    counts, edges = np.histogram(slope.coef, bins=5)
    [outline] = find_artist(ax, "x1").get_paths()
    centres = (edges[:-1] + edges[1:]) / 2
    heights = [
        sum(outline.contains_point((centre, level + 0.5)) for level in range(24))
        for centre in centres
    ]
    assert heights == counts.tolist()
    assert_close(outline.get_extents().intervalx, edges[[0, -1]])
    assert_close(ax.lines[0].get_xdata(), [slope.coef_true.item()] * 2)


def test_sampling_distribution_requires_coefficients(ridge_study):
    with pytest.raises(es.InputError, match=r"Include LeastSquares\(\)"):
        es.plot.sampling_distribution(ridge_study)


@pytest.mark.parametrize("function", [*CELL_PLOT_FUNCTIONS, es.plot.learning_curve])
def test_ambiguous_scenario_is_rejected(study, function):
    with pytest.raises(es.InputError, match=r"scenario=None.*Choose scenario"):
        function(study)


@pytest.mark.parametrize("function", CELL_PLOT_FUNCTIONS)
def test_unknown_sample_size_is_rejected(study, function):
    with pytest.raises(es.InputError, match=r"n=45 .* Choose n from \[30, 60\]"):
        function(study, scenario="mixture", n=45)


@pytest.mark.parametrize("function", [es.plot.error_curve, es.plot.bias_variance])
def test_unknown_family_is_rejected(study, function):
    with pytest.raises(es.InputError, match="families='tree'"):
        function(study, **CELL, families=["tree"])
