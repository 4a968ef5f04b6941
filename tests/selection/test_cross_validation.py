"""Folds, losses and model selection in `cross_validate`."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier

import esl_stats as es
from tests.helpers import assert_close, load_case


@pytest.mark.parametrize("model", [es.LeastSquares(), LinearRegression()], ids=repr)
@pytest.mark.parametrize(
    ("create_cv", "key_prefix"),
    [
        (lambda _: "loo", "loo"),
        (lambda folds: folds, "fold"),
        (PredefinedSplit, "fold"),
    ],
    ids=["leave-one-out", "fold labels", "splitter"],
)
def test_error_is_pooled_over_rows(model, create_cv, key_prefix):
    data, _, expected = load_case("cross-validation-pooling")
    result = es.cross_validate(model, data[["x"]], data.y, cv=create_cv(data.fold))
    assert_close(result.error.item(), expected[f"{key_prefix}_mse"])
    assert_close(result.loss.mean(), expected[f"{key_prefix}_mse"])
    assert_close(result.r2.item(), expected[f"{key_prefix}_r2"])


@pytest.mark.parametrize(
    "model", [es.Classifier(es.KNN(5)), KNeighborsClassifier(5)], ids=repr
)
def test_classification_loss_matches_scikit_learn(model):
    X, y = es.scenario2().sample(120, 1)
    predictions = cross_val_predict(KNeighborsClassifier(5), X, y, cv=KFold(4))
    assert_close(es.cross_validate(model, X, y, cv=KFold(4)).loss[0], predictions != y)


@pytest.fixture
def duplicated_rows(rng):
    """Return X, y and groups for 30 groups of three identical rows."""
    groups = np.repeat(np.arange(30), 3)
    return rng.normal(size=(30, 2))[groups], rng.normal(size=30)[groups], groups


def test_groups_prevent_leakage_between_duplicates(duplicated_rows):
    X, y, groups = duplicated_rows
    assert es.cross_validate(es.KNN(1), X, y).error < 1e-20
    assert es.cross_validate(es.KNN(1), X, y, cv=5, groups=groups).error > 0.5


def test_default_with_groups_is_leave_one_group_out(duplicated_rows):
    X, y, groups = duplicated_rows
    expected = cross_val_predict(es.KNN(1), X, y, groups=groups, cv=LeaveOneGroupOut())
    assert_close(es.cross_validate(es.KNN(1), X, y, groups=groups).fit[0], expected)


def test_folds_that_split_group_are_rejected(duplicated_rows):
    X, y, groups = duplicated_rows
    with pytest.raises(es.InputError, match="same group"):
        es.cross_validate(es.KNN(1), X, y, cv=KFold(4).split(X), groups=groups)


def test_shuffled_folds_are_invariant_to_row_order_and_class_labels(rng):
    X, y = es.scenario2().sample(90, 1)
    order = rng.permutation(90)
    model = es.Classifier(es.KNN())
    expected = es.cross_validate(model, X, y, cv=5).loss[0, order]
    assert_close(
        es.cross_validate(model, X[order], 1 - y[order], cv=5).loss[0], expected
    )


@pytest.fixture
def sweep_result(rng):
    X = rng.normal(size=(200, 1))
    y = X[:, 0] + rng.normal(size=200)
    return es.cross_validate(es.sweep(es.KNN(), k=range(1, 80)), X, y)


def test_error_se_is_standard_error_of_mean_loss(sweep_result):
    losses = sweep_result.loss.to_numpy()
    assert_close(sweep_result.error_se, losses.std(axis=1, ddof=1) / np.sqrt(200))


def test_best_model_has_minimum_error(sweep_result):
    assert sweep_result.attrs["best"] == sweep_result.error.idxmin("model")


def test_one_se_rule_selects_largest_k_within_one_standard_error(sweep_result):
    best = sweep_result.sel(model=sweep_result.attrs["best"])
    is_eligible = sweep_result.error <= best.error + best.error_se
    assert sweep_result.attrs["one_se"] == sweep_result.model[is_eligible][-1]
    assert sweep_result.attrs["one_se"] != best.model


class FloatLabelClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the first column of X, as floats, although the labels are integers."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.round(X[:, 0])


def test_float_predictions_match_integer_labels():
    y = np.arange(30) % 3
    X = y[:, None].copy()
    X[:6] = (X[:6] + 1) % 3  # six misclassified rows
    assert_close(es.cross_validate(FloatLabelClassifier(), X, y, cv=5).error, [6 / 30])
