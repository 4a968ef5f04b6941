"""Benchmark cases that have a target speedup over a named peer."""

import sys
import tempfile
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from mlxtend.evaluate import bias_variance_decomp
from pygam import LinearGAM
from pykdtree.kdtree import KDTree
from scipy.spatial.distance import cdist
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import esl_stats as es
from esl_stats.simulation.simulate import STANDARD_K
from tests.helpers import REFERENCE_DIRECTORY, load_esl_table

from .harness import Case, Peer, create_r_peers, run_process
from .truths import FRIEDMAN
from .workloads import (
    build_formula_and_frame,
    draw_linear,
    draw_nonlinear,
    get_coef_and_se,
    make_fit_predict,
)


def generate_scenario_study_cases():
    scenario = es.scenario2()
    k_values = np.array(STANDARD_K)
    X, y = scenario.sample(200, seed=1)
    X_test, y_test = scenario.sample(10_000, seed=2)

    def score_with_sklearn():
        labels = [LinearRegression().fit(X, y).predict(X_test) > 0.5]
        labels += [KNeighborsClassifier(k).fit(X, y).predict(X_test) for k in k_values]
        return [np.mean(predicted != y_test) for predicted in labels]

    def score_with_numpy():
        coef = np.linalg.lstsq(np.column_stack([np.ones(200), X]), y)[0]
        neighbours = np.argsort(cdist(X_test, X), axis=1)
        votes = np.cumsum(y[neighbours], axis=1)[:, k_values - 1] / k_values
        fits = np.column_stack([coef[0] + X_test @ coef[1:], votes])
        return ((fits > 0.5) != y_test[:, None]).mean(axis=0)

    # The study averages over other training sets, so results are compared on this one.
    knn = es.sweep(es.Classifier(es.KNN()), k=k_values).fit(X, y)
    linear = es.Classifier().fit(X, y)
    labels = np.column_stack([linear.predict(X_test), knn.predict(X_test)])
    error_rates = np.mean(y_test[:, None] != labels, axis=0)
    np.testing.assert_allclose(error_rates, score_with_sklearn())
    np.testing.assert_allclose(error_rates, score_with_numpy())
    yield Case(
        "scenario study, per replication",
        lambda: es.simulate(progress=False),
        {
            "scikit-learn loop": Peer(score_with_sklearn, target_speedup=200),
            "NumPy loop": Peer(score_with_numpy, target_speedup=10),
        },
        tolerance=None,
        replication_count=2000,
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        command = [sys.executable, "-m", "esl_stats", "scenarios", "--out", path]
        run_process(*command, "--reps", "20")  # compiles the kernels
        yield Case(
            "all of `esl-stats scenarios`, per replication",
            lambda: run_process(*command),
            {"scikit-learn loop": Peer(score_with_sklearn, target_speedup=75)},
            tolerance=None,
            replication_count=2000,
        )
    yield Case(
        "the same on 10,000 test points",
        lambda: es.simulate(reps=400, test_points=10_000, progress=False),
        {
            "scikit-learn loop": Peer(score_with_sklearn, target_speedup=None),
            "NumPy loop": Peer(score_with_numpy, target_speedup=None),
        },
        tolerance=None,
        replication_count=800,
    )


def generate_least_squares_cases():
    def fit_statsmodels(**options):
        return get_coef_and_se(sm.OLS(y, design).fit(**options))

    def fit_pyfixest():
        fit = pyfixest.feols(formula, frame, vcov="iid")
        return fit.coef(), fit.se()

    X, y = draw_linear(500_000, 50)
    design = sm.add_constant(X)
    formula, frame = build_formula_and_frame(X, y)
    yield Case(
        "OLS, 500,000 x 50 (X is 200 MB)",
        lambda: get_coef_and_se(es.ols(X=X, y=y)),
        {"statsmodels": Peer(fit_statsmodels, target_speedup=15)},
    )
    yield Case(
        "the same through a formula",
        lambda: get_coef_and_se(es.ols(formula, frame)),
        {"pyfixest": Peer(fit_pyfixest, target_speedup=5)},
    )
    yield Case(
        "the same with HC3",
        lambda: get_coef_and_se(es.ols(X=X, y=y, cov="HC3")),
        {
            "statsmodels": Peer(
                lambda: fit_statsmodels(cov_type="HC3"), target_speedup=5
            )
        },
    )
    X, y = draw_linear(200, 3)
    design = sm.add_constant(X)
    formula, frame = build_formula_and_frame(X, y)
    yield Case(
        "OLS, 200 x 3",
        lambda: get_coef_and_se(es.ols(X=X, y=y)),
        {"statsmodels": fit_statsmodels},
    )
    peer = Peer(
        lambda: get_coef_and_se(smf.ols(formula, frame).fit()), target_speedup=2
    )
    yield Case(
        "the same through a formula",
        lambda: get_coef_and_se(es.ols(formula, frame)),
        {"statsmodels": peer},
    )


def _create_15nn_case(name, X, y, queries, other_peers):
    sklearn_work = make_fit_predict(KNeighborsRegressor(15, n_jobs=-1), X, y, queries)
    peers = {"scikit-learn": Peer(sklearn_work, target_speedup=2)} | other_peers
    return Case(name, make_fit_predict(es.KNN(15), X, y, queries), peers)


def _read_zip_digits(filename):
    frame = load_esl_table(filename)
    return frame.iloc[:, 1:].to_numpy(float).copy(), frame.y.to_numpy(float)


def generate_neighbour_cases():
    X, y = draw_nonlinear(5000, 4)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": range(1, 51)}, cv=10)
    yield Case(
        "choose k in 1..50, 5,000 x 4",
        lambda: es.cross_validate(es.sweep(es.KNN(), k=range(1, 51)), X, y),
        {"GridSearchCV": Peer(lambda: search.fit(X, y), target_speedup=50)},
        tolerance=None,
    )
    for n, p in ((200_000, 2), (30_000, 8)):
        X, y = draw_nonlinear(n, p)
        queries, _ = draw_nonlinear(n, p, seed=1)
        peers = {"pykdtree": lambda: y[KDTree(X).query(queries, 15)[1]].mean(axis=1)}
        yield _create_15nn_case(f"15-NN, {n:,} x {p}", X, y, queries, peers)
    if REFERENCE_DIRECTORY.exists():
        X, y = _read_zip_digits("zip_train.csv.gz")
        queries, _ = _read_zip_digits("zip_test.csv.gz")
        X32 = X.astype(np.float32)
        queries32 = queries.astype(np.float32)
        peer = Peer(
            lambda: y[faiss.knn(queries32, X32, 15)[1]].mean(axis=1),
            target_speedup=None,
        )
        yield _create_15nn_case("15-NN, zip digits", X, y, queries, {"faiss": peer})


def generate_local_cases():
    X, y = draw_nonlinear(10_000, 1)
    peer = Peer(
        lambda: sm.nonparametric.lowess(y, X[:, 0], 0.3, it=0, return_sorted=False),
        target_speedup=30,
    )
    yield Case(
        "local linear fit, 10,000 rows, span 0.3",
        make_fit_predict(es.LocalRegression(0.3), X, y, queries=X),
        {"statsmodels lowess": peer},
    )
    X = np.random.default_rng(0).uniform(-2, 2, (500, 1))
    y = np.sin(2 * X[:, 0]) + 0.5 * np.random.default_rng(1).normal(size=500)
    models = {  # by statsmodels' reg_type: local constant and local linear
        "lc": es.KernelSmoother(),
        "ll": es.LocalRegression(bandwidth="loo", kernel="gaussian"),
    }
    for reg_type, model in models.items():
        peer = Peer(
            lambda: abs(sm.nonparametric.KernelReg(y, X, "c", reg_type).bw),
            target_speedup=20,
        )
        yield Case(
            f"choose a bandwidth, 500 rows, degree {model.degree}",
            lambda: model.fit(X, y).bandwidth_,
            {"statsmodels KernelReg": peer},
            tolerance=0.01,
        )


def generate_replication_cases():
    # Defined locally, as in a notebook, so that workers do not import this module and
    # with it the peers.
    def run_cpu_bound_trial(rng):
        total = 0
        for i in range(250_000):
            total += i * i
        return {"x": rng.normal() + total}

    def run_study(workers):
        return es.replicate(run_cpu_bound_trial, reps=1000, workers=workers).x

    yield Case(
        "the engine, per empty replication (limit 50 us)",
        lambda: es.replicate(lambda rng: {"x": 0.0}, reps=40_000, workers=1),
        replication_count=40_000,
    )
    yield Case(
        "two workers on Python code",
        lambda: run_study(workers=2),
        {"one worker": Peer(lambda: run_study(workers=1), target_speedup=1.7)},
        tolerance=0,
    )
    scenario = es.RegressionScenario(
        lambda X: np.sin(2 * X[:, 0]), lambda rng, n: rng.normal(size=(n, 2)), noise=0.5
    )
    data = (*scenario.sample(200, seed=1), *scenario.sample(500, seed=2))

    def decompose_with_mlxtend():
        for k in range(1, 51):
            model = KNeighborsRegressor(k)
            bias_variance_decomp(model, *data, loss="mse", num_rounds=100)

    models = es.sweep(es.KNN(), k=range(1, 51))
    yield Case(
        "bias and variance, 50 k x 100 fits",
        lambda: es.simulate(scenario, models, reps=100, test_points=500),
        {"mlxtend": Peer(decompose_with_mlxtend, target_speedup=50)},
        tolerance=None,
    )


def generate_comparison_cases():
    X, y = draw_nonlinear(2000, 5)
    formula, frame = build_formula_and_frame(X, y)
    # KNN() selects k from 1 to 64 by leave-one-out here. The peer uses the same outer
    # folds, and five inner folds.
    folds = PredefinedSplit(es.compare(formula, frame, {"knn": es.KNN()}).folds)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        {"kneighborsregressor__n_neighbors": range(1, 65)},
    )
    peer = Peer(
        lambda: np.mean((cross_val_predict(search, X, y, cv=folds) - y) ** 2),
        target_speedup=20,
    )
    yield Case(
        "compare with tuned KNN, 2,000 x 5",
        lambda: es.compare(formula, frame, {"knn": es.KNN()}).errors["knn"],
        {"nested GridSearchCV": peer},
        tolerance=0.03,
    )
    X, y = draw_nonlinear(100_000, 10)
    formula, frame = build_formula_and_frame(X, y)
    peer = Peer(
        lambda: cross_val_predict(KNeighborsRegressor(15, n_jobs=-1), X, y, cv=10),
        target_speedup=0.1,
    )
    yield Case(
        "default compare, 100,000 x 10",
        lambda: es.compare(formula, frame, progress=False),
        {"10-fold 15-NN in scikit-learn": peer},
        tolerance=None,
    )


def generate_table_cases():
    rng = np.random.default_rng(0)
    for n, target_speedup in {2000: 1, 100_000: 2}.items():
        data = FRIEDMAN.draw(rng, n)
        boosting = HistGradientBoostingRegressor()
        peer = Peer(
            lambda: cross_val_predict(boosting, data.drop(columns="y"), data.y, cv=10),
            target_speedup,
        )
        yield Case(
            f"default compare, Friedman, {n:,} x 10",
            lambda: es.compare("y ~ .", data, progress=False),
            {"10-fold gradient boosting": peer},
            tolerance=None,
        )
    n = 10**6
    _, data = build_formula_and_frame(*draw_linear(n, 2))
    data = data.assign(firm=rng.integers(20_000, size=n), year=rng.integers(20, size=n))
    formula = "y ~ v0 + v1 | firm + year"
    peer = Peer(
        lambda: pyfixest.feols(formula, data, vcov={"CRV1": "firm"}).coef(),
        target_speedup=3,
    )
    yield Case(
        "1,000,000 rows, firms and years absorbed, CR1",
        lambda: get_coef_and_se(es.ols(formula, data, cov="CR1", cluster="firm"))[0],
        {"pyfixest": peer},
        tolerance=1e-6,
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        _, frame = build_formula_and_frame(*draw_linear(300_000, 8))
        frame.round(5).to_csv(path, index=False)
        yield Case(
            "read_table, 300,000 x 9",
            lambda: es.read_table(path),
            {"pandas": lambda: pd.read_csv(path)},
        )


def generate_additive_cases():
    terms = " + ".join(f"s(X{j + 1}, bs='cr')" for j in range(10))
    for n, r_function, r_option, target_speedup in (
        (10_000, "gam", "method='REML'", 50),
        (10**6, "bam", "discrete=TRUE", 2),
    ):
        data = FRIEDMAN.draw(np.random.default_rng(0), n)
        X = data.drop(columns="y").to_numpy()
        y = data.y.to_numpy()
        r_peers = create_r_peers(
            f"{r_function}(y ~ {terms}, data=d, {r_option})",
            setup="library(mgcv); d <- data.frame(X, y = y[, 1])",
            X=X,
            y=y,
        )
        peers = {}
        if r_peers:
            peers[f"mgcv {r_function}"] = Peer(r_peers["R"], target_speedup)
        if r_function == "gam":
            peers["pyGAM's grid search"] = Peer(
                lambda: LinearGAM().gridsearch(X, y, progress=False), target_speedup=20
            )
        yield Case(
            f"Additive(pairs=None), {n:,} x 10",
            lambda: es.Additive(pairs=None).fit(X, y),
            peers,
            tolerance=None,
        )


# The keys are the values of --only.
GROUPS = {
    "study": generate_scenario_study_cases,
    "least_squares": generate_least_squares_cases,
    "neighbours": generate_neighbour_cases,
    "local": generate_local_cases,
    "studies": generate_replication_cases,
    "comparisons": generate_comparison_cases,
    "tables": generate_table_cases,
    "additive": generate_additive_cases,
}
