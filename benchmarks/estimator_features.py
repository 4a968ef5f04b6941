"""The cases of the feature benchmark that fit an estimator and predict."""

import faiss
import numpy as np
import pandas as pd
import statsmodels.api as sm
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import esl_stats as es

from .harness import Case, create_r_peers
from .workloads import draw_nonlinear, make_fit_predict


def _create_prediction_case(
    name, model, data, *, sklearn_model=None, other_peers=(), **options
):
    """Return a case that fits and predicts. ``data`` is (X, y, queries)."""
    peers = {}
    if sklearn_model is not None:
        peers["scikit-learn"] = make_fit_predict(sklearn_model, *data)
    peers.update(other_peers)
    return Case(name, make_fit_predict(model, *data), peers, **options)


def generate_basis_cases():
    for n in (100, 100_000):
        X, y = draw_nonlinear(n, 4, seed=4)
        yield _create_prediction_case(
            f"LeastSquares, {n:,} x 4",
            es.LeastSquares(),
            (X, y, X),
            sklearn_model=LinearRegression(),
        )
        yield _create_prediction_case(
            f"Polynomial(3), {n:,} x 4",
            es.LeastSquares(es.Polynomial(3)),
            (X, y, X),
            sklearn_model=make_pipeline(PolynomialFeatures(3), LinearRegression()),
        )
        spline = SplineTransformer(5, knots="quantile", include_bias=False)
        yield _create_prediction_case(
            f"Spline(6), {n:,} x 4",
            es.LeastSquares(es.Spline(6, natural=False)),
            (X, y, X),
            sklearn_model=make_pipeline(spline, LinearRegression()),
            tolerance=None,
        )
    labels = np.random.default_rng(4).integers(40, size=len(X))
    yield _create_prediction_case(
        "linear Classifier, 100,000 x 4, 40 classes",
        es.Classifier(),
        (X, labels, X),
        sklearn_model=RidgeClassifier(1e-9),
    )


def _create_knn_case(n, p, k, variant=None):
    """Return a k-NN case. ``variant`` is None, "float32" or "heavy ties"."""
    X, y = draw_nonlinear(n, p, seed=5)
    queries, _ = draw_nonlinear(n, p, seed=6)
    if variant == "heavy ties":
        X = X.round()
        queries = queries.round()
    elif variant == "float32":
        X = X.astype(np.float32)
        queries = queries.astype(np.float32)

    def average_neighbours(query_result):
        _, indices = query_result
        return y[indices].reshape(n, -1).mean(axis=1)

    def search_with_faiss():
        faiss.knn(queries.astype(np.float32), X.astype(np.float32), k)

    tree_peers = {
        "SciPy": lambda: average_neighbours(cKDTree(X).query(queries, k, workers=-1)),
        "pykdtree": lambda: average_neighbours(KDTree(X).query(queries, k)),
    }
    name = f"KNN({k}), {n:,} x {p}"
    return _create_prediction_case(
        f"{name}, {variant}" if variant else name,
        es.KNN(k),
        (X, y, queries),
        sklearn_model=KNeighborsRegressor(k, n_jobs=-1 if n > 100 else 1),
        other_peers={"faiss": search_with_faiss} if p > 10 else tree_peers,
        tolerance=None if variant else 1e-9,
    )


def generate_neighbour_cases():
    yield _create_knn_case(n=100, p=2, k=5)
    yield _create_knn_case(n=5000, p=3, k=10)
    yield _create_knn_case(n=50_000, p=3, k=1)
    yield _create_knn_case(n=50_000, p=3, k=100)
    yield _create_knn_case(n=20_000, p=5, k=10, variant="float32")
    yield _create_knn_case(n=10_000, p=14, k=10)
    yield _create_knn_case(n=5000, p=100, k=10)
    yield _create_knn_case(n=50_000, p=3, k=10, variant="heavy ties")
    X, y = draw_nonlinear(20_000, 4, seed=7)
    queries, _ = draw_nonlinear(20_000, 4, seed=8)
    yield _create_prediction_case(
        "KNN, Manhattan, weighted, 20,000 x 4",
        es.KNN(10, "distance", metric="manhattan"),
        (X, y, queries),
        sklearn_model=KNeighborsRegressor(10, weights="distance", p=1, n_jobs=-1),
    )
    frame = pd.DataFrame(X).add_prefix("v")
    query_frame = pd.DataFrame(queries).add_prefix("v")
    labels = (y * 99).astype(int) % 50
    yield _create_prediction_case(
        "KNN Classifier, frame, 20,000 x 4, 50 classes",
        es.Classifier(es.KNN(15)),
        (frame, labels, query_frame),
        sklearn_model=KNeighborsClassifier(15, n_jobs=-1),
        tolerance=None,
    )
    folds = KFold(10)
    for name, model, sklearn_model in (
        ("KNN(10)", es.KNN(10), KNeighborsRegressor(10, n_jobs=-1)),
        ("LeastSquares", es.LeastSquares(), LinearRegression()),
    ):
        yield Case(
            f"cross_validate, {name}, 20,000 x 4",
            lambda: es.cross_validate(model, X, y, folds).fit,
            {"scikit-learn": lambda: cross_val_predict(sklearn_model, X, y, cv=folds)},
        )


def _create_loess_peers(X, y):
    """Return R's loess with an interpolated surface and, for few rows, an exact one."""
    surfaces = {"R": "direct"} if len(X) < 10_000 else {}
    surfaces["R, interpolated"] = "interpolate"
    peers = {}
    for name, surface in surfaces.items():
        expression = (
            f'loess(y ~ X, span=0.2, degree=2, normalize=FALSE, surface="{surface}", '
            'statistics="none")'
        )
        repeats = 51 if len(X) < 1000 else 1
        if r_peers := create_r_peers(expression, repeats=repeats, X=X, y=y):
            peers[name] = r_peers["R"]
    return peers


def generate_local_cases():
    for n, p in ((100, 1), (100_000, 1), (3000, 2)):
        X, y = draw_nonlinear(n, p, seed=9)
        yield _create_prediction_case(
            f"LocalRegression, degree 2, {n:,} x {p}",
            es.LocalRegression(0.2, degree=2),
            (X, y, X),
            other_peers=_create_loess_peers(X, y),
        )
    X, y = draw_nonlinear(3000, 2, seed=10)

    def fit_statsmodels():
        model = sm.nonparametric.KernelReg(y, X, "cc", reg_type="lc", bw=[0.3, 0.3])
        return model.fit()[0]

    yield _create_prediction_case(
        "KernelSmoother, Gaussian, 3,000 x 2",
        es.KernelSmoother(0.3),
        (X, y, X),
        other_peers={"statsmodels": fit_statsmodels},
    )
    X, y = draw_nonlinear(30_000, 2, seed=10)
    yield _create_prediction_case(
        "KernelSmoother, box, 30,000 x 2",
        es.KernelSmoother(0.1, "box"),
        (X, y, X),
        sklearn_model=RadiusNeighborsRegressor(0.1, n_jobs=-1),
    )
