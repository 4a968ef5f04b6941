import numpy as np
import pandas as pd
import pytest

import esl_stats as es
from tests.helpers import assert_close
from tests.plot.artists import (
    assert_points,
    find_artist,
    get_horizontal_limits,
    get_image_grid,
    get_legend_labels,
    get_texts,
)


@pytest.fixture(scope="module")
def class_data(data):
    labels = pd.qcut(data.y, 3, labels=["c0", "c1", "c2"]).astype(str)
    return data.assign(y=labels)


@pytest.fixture(scope="module")
def class_comparison(class_data):
    return es.compare("y ~ a + b", class_data, {"knn": es.KNN(5)})


def test_budget_stacks_error_components(comparison):
    ax = es.plot.budget(comparison)
    estimates = comparison.budget.estimate
    assert_close([bar.get_width() for bar in ax.patches], estimates)
    assert_close(
        [bar.get_x() for bar in ax.patches], estimates.cumsum().shift(fill_value=0)
    )
    labels = {f"{name}: {value:#.3g}" for name, value in estimates.items()}
    assert labels <= set(get_legend_labels(ax))


def test_differences_are_relative_to_least_squares(comparison):
    ax = es.plot.differences(comparison)
    models = get_texts(ax.get_yticklabels())
    bars, markers = ax.collections
    assert set(models) == set(comparison.errors.index) - {"linear"}
    expected = comparison.errors[models] - comparison.errors["linear"]
    assert_points(markers.get_offsets(), expected, range(len(models)))
    limits = comparison.differences.loc[models, ["lower", "upper"]]
    assert_close(get_horizontal_limits(bars), limits)


@pytest.mark.parametrize("model", ["linear", "knn"])
def test_partial_fits_hold_other_inputs_at_median(comparison, data, model):
    ax = es.plot.partial_fits(comparison, "a", models=["linear", "knn"])
    points = find_artist(ax, model).get_xydata()
    x, y = points[~np.isnan(points[:, 1])].T
    assert len(x) > 10
    queries = pd.DataFrame({"a": x, "b": data.b.median()})
    assert_close(y, comparison.models[model].predict(queries))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "y")


def test_table_boundary_regions_equal_predictions(class_comparison):
    ax = es.plot.table_boundary(class_comparison, "knn")
    [image] = ax.images
    columns = [ax.get_xlabel(), ax.get_ylabel()]
    queries = pd.DataFrame(get_image_grid(image), columns=columns)
    plotted_labels = [f"c{code}" for code in image.get_array().ravel()]
    assert plotted_labels == class_comparison.models["knn"].predict(queries).tolist()


def test_table_boundary_draws_rows_by_class(class_comparison, class_data):
    ax = es.plot.table_boundary(class_comparison)
    columns = [ax.get_xlabel(), ax.get_ylabel()]
    for label, rows in class_data.groupby("y"):
        assert_close(find_artist(ax, f"class {label}").get_offsets(), rows[columns])


def test_confusion_draws_held_out_counts(class_comparison):
    ax = es.plot.confusion(class_comparison)
    counts = class_comparison.confusion.to_numpy()
    assert_close(ax.collections[0].get_array(), counts)
    assert get_texts(ax.texts) == [str(count) for count in counts.flat]
    assert get_texts(ax.get_yticklabels()) == ["c0", "c1", "c2"]


@pytest.mark.parametrize("arguments", [{"column": "tree"}, {"models": ["tree"]}])
def test_partial_fits_reject_unknown_name(comparison, arguments):
    with pytest.raises(es.InputError, match="='tree'"):
        es.plot.partial_fits(comparison, **arguments)


def test_partial_fits_reject_three_classes(class_comparison):
    with pytest.raises(es.InputError, match="numeric"):
        es.plot.partial_fits(class_comparison)


def test_table_boundary_rejects_unknown_model(class_comparison):
    with pytest.raises(es.InputError, match="model='tree'"):
        es.plot.table_boundary(class_comparison, "tree")


@pytest.mark.parametrize("function", [es.plot.table_boundary, es.plot.confusion])
def test_classification_plot_rejects_regression(comparison, function):
    with pytest.raises(es.InputError, match="class"):
        function(comparison)
