"""The contract that every smoother satisfies."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import esl_stats as es
from tests.helpers import assert_close


def format_test_id(model):
    """Return the repr without function addresses, which differ between workers."""
    return repr(model).partition(" at 0x")[0]


def build_fourier_columns(X):
    return np.column_stack([np.sin(X), np.cos(X)])


def predict_by_refitting(model, X, y):
    """Predict each row from a clone of ``model`` fitted to the other rows."""
    predictions = []
    for i in range(len(X)):
        refit = clone(model).fit(np.delete(X, i, axis=0), np.delete(y, i))
        predictions.extend(refit.predict(X[[i]]))
    return predictions


# For these models, leave-one-out equals a complete refit.
EXACT_REFIT_MODELS = [
    es.LeastSquares(),
    es.LeastSquares(es.Polynomial(3)),
    es.LeastSquares(build_fourier_columns),
    es.KNN(1),
    es.KNN(6),
    es.KNN(6, "distance"),
    es.KNN(6, metric="manhattan"),
    *(
        es.KernelSmoother(2.5, kernel)
        for kernel in ("gaussian", "tricube", "epanechnikov", "box")
    ),
    es.KernelSmoother(0.1),
    *(es.LocalRegression(0.6, degree=degree) for degree in (0, 1, 2)),
    es.LocalRegression(0.4, kernel="box"),
    es.LocalRegression(bandwidth=0.8, kernel="gaussian"),
]
# For these, leave-one-out holds the setting, knots, centres or scales fixed.
DATA_DEPENDENT_MODELS = [
    es.LeastSquares(es.Spline(df=4)),
    es.LeastSquares(es.Spline(df=5, natural=False)),
    es.LeastSquares(es.Spline()),
    es.LeastSquares(es.RadialBasis(6)),
    es.KNN(),
    es.KNN(6, scale=True),
    es.KNN(6, metric="mahalanobis"),
    es.KernelSmoother(scale=True),
    es.LocalRegression(),
    es.Additive(),
]
DEFAULT_MODELS = [
    es.LeastSquares(),
    es.LeastSquares(es.Spline()),
    es.KNN(),
    es.KernelSmoother(),
    es.LocalRegression(),
    es.Additive(),
]


@pytest.fixture(params=[1, 2], ids=["1 input", "2 inputs"])
def data(request, rng):
    """Inputs X, responses y and queries Q. Rounding creates many tied distances."""
    X = rng.uniform(-2, 2, size=(70, request.param)).round(1)
    y = np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=70)
    Q = rng.uniform(-2, 2, size=(25, request.param)).round(1)
    return X, y, Q


@pytest.mark.parametrize(
    "model", EXACT_REFIT_MODELS + DATA_DEPENDENT_MODELS, ids=format_test_id
)
class TestEverySmoother:
    @pytest.fixture
    def fitted_model(self, model, data):
        X, y, _ = data
        return clone(model).fit(X, y)

    def test_prediction_is_linear_in_y(self, fitted_model, data):
        _, y, Q = data
        assert_close(
            fitted_model.predict(Q), fitted_model.smoother_matrix(Q) @ y, atol=1e-10
        )

    def test_df_is_trace_of_smoother_matrix(self, fitted_model, data):
        X, _, _ = data
        assert_close(fitted_model.df_, np.trace(fitted_model.smoother_matrix(X)))

    def test_pickling_preserves_predictions(self, fitted_model, data):
        _, _, Q = data
        restored = pickle.loads(pickle.dumps(fitted_model))
        assert_close(restored.predict(Q), fitted_model.predict(Q), rtol=0)

    def test_classical_standard_errors_match_weights(self, fitted_model, data):
        X, y, Q = data
        residual_matrix = np.eye(len(X)) - fitted_model.smoother_matrix(X)
        sigma = np.linalg.norm(residual_matrix @ y) / np.linalg.norm(residual_matrix)
        expected = sigma * np.linalg.norm(fitted_model.smoother_matrix(Q), axis=1)
        limits = fitted_model.predict_interval(Q, method="classical")
        assert_close(limits.se, expected, rtol=1e-7)

    def test_invariance_to_row_order_and_origin(self, fitted_model, data, rng):
        X, y, Q = data
        order = rng.permutation(len(X))
        shift = 1000 * np.pi
        transformed = clone(fitted_model).fit(X[order] + shift, y[order])
        assert_close(transformed.predict(Q + shift), fitted_model.predict(Q), atol=1e-7)

    def test_fit_copies_training_data(self, fitted_model, data):
        X, y, Q = data
        # Predict with a second model, so that fitted_model caches nothing beforehand.
        expected = clone(fitted_model).fit(X, y).predict(Q)
        X[:] = 0
        y[:] = 0
        assert_close(fitted_model.predict(Q), expected, rtol=0)


@pytest.mark.parametrize("model", EXACT_REFIT_MODELS, ids=format_test_id)
def test_leave_one_out_equals_refitting(model, data):
    X, y, _ = data
    expected = predict_by_refitting(model, X, y)
    assert_close(clone(model).fit(X, y).loo_predict(), expected, atol=1e-9)


@pytest.mark.parametrize("basis", [es.Spline(df=4), es.RadialBasis(6)], ids=repr)
def test_leave_one_out_equals_refitting_with_fixed_basis(basis, data):
    X, y, _ = data
    expansion = basis.expand(X, names=["a", "b"][: X.shape[1]], intercept=True)
    expected = predict_by_refitting(es.LeastSquares(), expansion.build(X), y)
    assert_close(es.LeastSquares(basis).fit(X, y).loo_predict(), expected, atol=1e-9)


@pytest.mark.filterwarnings(
    "ignore::esl_stats.EslStatsWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
@pytest.mark.parametrize(
    "model",
    [*DEFAULT_MODELS, es.KNN(3), es.Classifier(), es.Classifier(es.KNN())],
    ids=repr,
)
def test_scikit_learn_estimator_checks(model):
    results = check_estimator(model, on_fail=None)
    failures = [
        (result["check_name"], result["exception"])
        for result in results
        if result["status"] == "failed"
    ]
    assert len(results) > 40
    assert failures == []


@pytest.mark.parametrize(
    ("model", "parameter", "best_value", "oversmoothing_value"),
    [
        (es.KNN(), "k", 5, 45),
        (es.KernelSmoother(), "bandwidth", 0.2, 30),
        (es.LocalRegression(), "span", 0.4, 9),
        (es.LeastSquares(es.Spline()), "basis__df", 6, 1),
        (es.Classifier(es.KNN()), "estimator__k", 5, 45),
    ],
)
def test_grid_search_in_pipeline(
    model, parameter, best_value, oversmoothing_value, data
):
    X, y, _ = data
    if isinstance(model, es.Classifier):
        y = y > 0
    pipeline = make_pipeline(StandardScaler(), model)
    step_name, _ = pipeline.steps[-1]
    key = f"{step_name}__{parameter}"
    search = GridSearchCV(pipeline, {key: [oversmoothing_value, best_value]}, cv=3)
    assert search.fit(X, y).best_params_[key] == best_value


@pytest.mark.parametrize("model", DEFAULT_MODELS, ids=repr)
class TestDataFrameInputs:
    @pytest.fixture
    def frame(self, rng):
        return pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])

    @pytest.fixture
    def y(self, rng):
        return rng.normal(size=40)

    @pytest.fixture
    def fitted_model(self, model, frame, y):
        return clone(model).fit(frame, y)

    def test_columns_are_matched_by_name(self, fitted_model, frame):
        reordered = frame[["b", "a"]].assign(extra="text")
        expected = fitted_model.predict(frame.to_numpy())
        assert_close(fitted_model.predict(reordered), expected, rtol=0)

    def test_extrapolated_rows_are_flagged(self, fitted_model):
        assert fitted_model.extrapolated([[0, 0], [0, 9]]).tolist() == [False, True]

    def test_missing_column_raises(self, fitted_model, frame):
        with pytest.raises(es.InputError, match="no column 'b'"):
            fitted_model.predict(frame[["a"]])

    def test_infinite_value_raises(self, model, frame, y):
        frame.loc[2, "b"] = np.inf
        with pytest.raises(es.InputError, match="'b' is infinite.*row 3"):
            clone(model).fit(frame, y)

    def test_empty_frame_raises(self, model, frame, y):
        with pytest.raises(es.InputError, match="empty"):
            clone(model).fit(frame[:0], y[:0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (es.KNN(41), "k=41 exceeds the 40"),
        (es.KNN(2.5), "an integer"),
        (es.KNN(3, "inverse"), "weights='inverse'"),
        (es.KernelSmoother(-1), "above 0"),
        (es.LocalRegression(span=0.5, bandwidth=1.0), "only one"),
        (es.LocalRegression(degree=2), "1,326 terms"),
        (es.LeastSquares(es.Polynomial(10)), "75,394,027,566 columns"),
        (es.LeastSquares(es.Spline(knots=[99])), "inside the range"),
        (es.LeastSquares(lambda X: X - X.mean(axis=0)), "depends on the other rows"),
    ],
)
def test_invalid_parameter_raises(model, message, rng):
    with pytest.raises(es.InputError, match=message):
        model.fit(rng.normal(size=(40, 50)), rng.normal(size=40))
