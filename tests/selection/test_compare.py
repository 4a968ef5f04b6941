"""Model selection, held-out losses and input validation in `compare`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

import esl_stats as es
from benchmarks import truths
from tests.helpers import assert_close, require_reference_file

pytestmark = pytest.mark.filterwarnings("ignore::esl_stats.EslStatsWarning")


@pytest.fixture(scope="module")
def data():
    """Return 120 rows with a quadratic effect of a, a shift by g and no effect of b."""
    rng = np.random.default_rng(20240229)
    a, b = rng.normal(size=(2, 120))
    g = rng.choice(["u", "v", "w"], 120)
    y = 2 * a**2 + (g == "v") + 0.5 * rng.normal(size=120)
    return pd.DataFrame({"a": a, "b": b, "g": g, "y": y})


@pytest.fixture(scope="module")
def comparison(data):
    return es.compare("y ~ .", data)


def test_default_models_are_compared(comparison):
    expected = ["constant", "linear", "additive", "spline", "knn", "kernel", "local"]
    assert comparison.errors.index.tolist() == expected


def test_flexible_model_is_selected_for_nonlinear_data(comparison):
    assert comparison.differences.upper[comparison.best.name] < 0
    assert "not enough" in comparison.verdict


def test_selected_model_predicts_true_mean(comparison):
    new_row = {"g": "u", "b": 0, "a": 1}
    se = comparison.best.predict_interval(new_row).se.item()
    assert comparison.best.predict(new_row).item() == pytest.approx(2, abs=3 * se)
    assert se < 0.2


def test_selected_model_predicts_nan_for_incomplete_row(comparison):
    predictions = comparison.best.predict({"g": "u", "b": 0, "a": [1, np.nan]})
    assert predictions.isna().tolist() == [False, True]


def test_result_is_invariant_to_units_order_and_level_names(data, comparison):
    transformed = data.assign(
        a=1e6 * data.a + 3e7, g=data.g.map({"u": "z", "v": "a", "w": "m"})
    )
    actual = es.compare("y ~ g + b + a", transformed.sample(frac=1, random_state=1))
    assert_close(actual.differences, comparison.differences, rtol=1e-5)


@pytest.fixture(scope="module")
def custom_comparison(data):
    models = {"knn": es.KNN(), "tree": DecisionTreeRegressor()}
    return es.compare("y ~ a + b", data, models)


@pytest.mark.parametrize(
    ("name", "model"), [("linear", es.LeastSquares()), ("knn", es.KNN(scale=True))]
)
def test_losses_match_refit_on_same_fold(data, custom_comparison, name, model):
    is_held_out = custom_comparison.folds == 3
    train = data[~is_held_out]
    test = data[is_held_out]
    predictions = model.fit(train[["a", "b"]], train.y).predict(test)
    assert_close(custom_comparison.loss[name][is_held_out], (predictions - test.y) ** 2)


def test_differences_are_relative_to_linear_model(custom_comparison):
    errors = custom_comparison.errors
    assert_close(
        custom_comparison.differences.estimate, errors - errors["linear"], atol=1e-12
    )


@pytest.fixture(scope="module")
def class_data(data):
    return data.assign(y=np.where(data.y > 1.5, "high", "low"))


@pytest.fixture(scope="module")
def class_comparison(class_data):
    return es.compare("y ~ .", class_data)


def test_text_response_selects_classification(class_comparison):
    assert class_comparison.task == "classification"


def test_confusion_matrix_matches_error_rate(class_comparison):
    accuracy = np.trace(class_comparison.confusion) / class_comparison.nobs
    assert_close(1 - accuracy, class_comparison.errors[class_comparison.best.name])


def test_selected_classifier_predicts_labels(class_comparison, class_data):
    predictions = class_comparison.best.predict(class_data)
    assert (predictions == class_data.y).mean() > 0.85


def test_task_overrides_classification_of_binary_response(data):
    binary = data.assign(y=data.y > 1)
    comparison = es.compare("y ~ a", binary, {"knn": es.KNN(5)}, task="regression")
    assert comparison.task == "regression"
    assert comparison.confusion is None


@pytest.fixture(scope="module")
def imbalanced_data():
    """Return 1,000 rows of two classes with a linear Bayes boundary."""
    rng = np.random.default_rng(20240229)
    X, y = es.scenario1(priors=[0.9, 0.1]).sample(1000, rng)
    return truths.to_frame(X).assign(y=y)


@pytest.fixture(scope="module")
def logistic_comparison(imbalanced_data):
    return es.compare("y ~ .", imbalanced_data, {"logit": LogisticRegression()})


def test_logistic_regression_counts_as_linear(logistic_comparison):
    assert "not enough" not in logistic_comparison.verdict


def test_logistic_model_matches_scikit_learn(imbalanced_data, logistic_comparison):
    X = imbalanced_data.drop(columns="y")
    y = imbalanced_data.y
    expected = LogisticRegression(alpha=0.0, tol=1e-9).fit(X, y).predict_proba(X)
    # The built-in model has a small ridge penalty, and its AUC is cross-validated.
    assert_close(
        logistic_comparison.models["logistic"].predict_proba(X), expected, atol=0.01
    )
    expected_auc = roc_auc_score(y, expected[:, 1])
    assert_close(logistic_comparison.table.auc["logistic"], expected_auc, atol=0.02)


def test_model_with_invalid_hyperparameter_is_excluded(data):
    comparison = es.compare("y ~ .", data, {"knn": es.KNN(500)})
    assert "k=500 exceeds" in comparison.left_out["knn"]


def test_spline_is_excluded_without_continuous_predictor(data):
    assert "two values" in es.compare("y ~ g", data).left_out["spline"]


def test_too_few_rows_are_rejected(data):
    with pytest.raises(es.InputError, match="at least 20"):
        es.compare("y ~ a + b", data[:10])


def test_constant_response_is_rejected(data):
    with pytest.raises(es.InputError, match="nothing to predict"):
        es.compare("y ~ .", data.assign(y=3.0))


def test_high_cardinality_categorical_is_rejected(rng):
    x, y = rng.normal(size=(2, 20_000))
    data = {"x": x, "y": y, "g": np.arange(20_000) % 5000}
    with pytest.raises(es.InputError, match="groups"):
        es.compare("y ~ x + C(g)", data)


def test_constant_model_is_selected_with_more_columns_than_rows(rng):
    data = pd.DataFrame(rng.normal(size=(200, 501))).add_prefix("x")
    comparison = es.compare("x0 ~ .", data)
    assert comparison.best.name == "constant"
    assert comparison.verdict.startswith("The formula has too many columns")


@pytest.mark.parametrize(
    ("name", "formula", "task", "is_nonlinear", "has_repeated_subjects"),
    [
        ("prostate", "lpsa ~ . - train", "regression", False, False),
        ("saheart", "chd ~ .", "classification", False, False),
        ("ozone", "ozone ~ .", "regression", True, False),
        ("galaxy", "velocity ~ east.west + north.south", "regression", True, False),
        ("vowel_train", "y ~ .", "classification", True, True),
    ],
)
def test_selection_on_esl_data(
    name, formula, task, is_nonlinear, has_repeated_subjects
):
    comparison = es.compare(
        formula, es.read_table(require_reference_file(f"esl/{name}.csv"))
    )
    assert comparison.task == task
    assert (comparison.best.name != "linear") == is_nonlinear
    assert comparison.errors["linear"] < comparison.errors["constant"]
    assert ("repeat a subject" in " ".join(comparison.notes)) == has_repeated_subjects


def test_grouped_selection_on_esl_bone_data():
    data = es.read_table(require_reference_file("esl/bone.csv"))
    comparison = es.compare("spnbmd ~ .", data, groups="idnum")
    assert (comparison.folds.groupby(data["idnum"]).nunique() == 1).all()
    assert comparison.task == "regression"
    assert comparison.best.name != "linear"
    assert comparison.errors["linear"] < comparison.errors["constant"]
    assert "repeat a subject" not in " ".join(comparison.notes)
