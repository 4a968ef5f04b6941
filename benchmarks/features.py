"""Benchmark cases for every public feature and interface, on inputs of varied shape."""

import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyfixest
import scipy.linalg
import seaborn as sns
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from pygam import LinearGAM
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.neighbors import KNeighborsClassifier

import esl_stats as es

from . import estimator_features
from .harness import Case, create_r_peers, run_process
from .workloads import (
    build_formula_and_frame,
    draw_linear,
    draw_nonlinear,
    get_coef_and_se,
)


def generate_array_cases():
    def solve_with_scipy():  # returns None, because it computes no standard errors
        scipy.linalg.lstsq(design, y, lapack_driver="gelsy")

    X_tall, y_tall = draw_linear(100_000, 20, seed=1)
    datasets = {
        "30 x 2": draw_linear(30, 2, seed=1),
        "10,000 x 20": draw_linear(10_000, 20, seed=1),
        "100,000 x 20, float32": (X_tall.astype(np.float32), y_tall),
        "100,000 x 20, column-major": (np.asfortranarray(X_tall), y_tall),
        "100,000 x 20, ill-conditioned": (X_tall[:, :1] + 1e-5 * X_tall, y_tall),
        "wide, 3,000 x 1,000": draw_linear(3000, 1000, seed=1),
    }
    for name, (X, y) in datasets.items():
        design = sm.add_constant(X.astype(float))
        repeats = 201 if len(X) < 100 else 1
        yield Case(
            f"ols, arrays, {name}",
            lambda: get_coef_and_se(es.ols(X=X, y=y)),
            {
                "statsmodels": lambda: get_coef_and_se(sm.OLS(y, design).fit()),
                "SciPy lstsq, no errors": solve_with_scipy,
                **create_r_peers("summary(lm(y ~ X))", repeats=repeats, X=X, y=y),
            },
            tolerance=1e-5,
        )


def _compute_pyfixest_se(formula, frame, vcov="iid"):
    return pyfixest.feols(formula, frame, vcov=vcov).se()


def generate_formula_cases():
    def fit_statsmodels(**options):
        return smf.ols(formula, frame).fit(**options)

    rng = np.random.default_rng(2)
    formula = "y ~ g + v0 + np.exp(v1) + v0:v2"
    absorbed_formula = "y ~ v0 + np.exp(v1) + v0:v2 | g"
    for n, level_count in ((200, 4), (20_000, 8), (50_000, 300)):
        _, frame = build_formula_and_frame(*draw_linear(n, 3, seed=2))
        frame["g"] = rng.integers(level_count, size=n).astype(str)
        frame["g"] = "level" + frame.g
        frame["c"] = rng.integers(40, size=n)
        peers = {
            "statsmodels": lambda: fit_statsmodels().bse["v0"],
            "pyfixest": lambda: _compute_pyfixest_se(formula, frame)["v0"],
        }
        if level_count > 100:
            peers["pyfixest, levels absorbed"] = lambda: (
                _compute_pyfixest_se(absorbed_formula, frame).v0
            )
        yield Case(
            f"ols, formula, {n:,} rows, {level_count} levels",
            lambda: es.ols(formula, frame).bse["v0"],
            peers,
        )
    formula, frame = build_formula_and_frame(*draw_linear(100_000, 10, seed=3))
    frame["c"] = rng.integers(500, size=len(frame))
    polars_frame = pl.from_pandas(frame)
    fit = es.ols(formula, frame)
    peer_fit = fit_statsmodels()
    yield Case(
        "ols, Polars, 100,000 x 10",
        lambda: es.ols(formula, polars_frame).bse,
        {"pyfixest": lambda: _compute_pyfixest_se(formula, polars_frame)},
    )
    yield Case(
        "ols, clustered, 100,000 x 10",
        lambda: es.ols(formula, frame, cov="CR1", cluster="c").bse,
        {"pyfixest": lambda: _compute_pyfixest_se(formula, frame, vcov={"CRV1": "c"})},
    )
    hac_options = {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}}
    yield Case(
        "ols, HAC, 100,000 x 10",
        lambda: es.ols(formula, frame, cov="HAC", maxlags=5).bse,
        {"statsmodels": lambda: fit_statsmodels(**hac_options).bse},
    )
    yield Case(
        "predict_interval, 100,000 x 10",
        lambda: fit.predict_interval(frame).se,
        {"statsmodels": lambda: peer_fit.get_prediction(frame).se_mean},
    )
    yield Case(
        "anova, 100,000 x 10",
        lambda: fit.anova().F[:-1],
        {"statsmodels": lambda: sm.stats.anova_lm(peer_fit, typ=2).F[:-1]},
    )
    yield Case(
        "t_test",
        lambda: fit.t_test("v0 = v1").tvalue,
        {"statsmodels": lambda: peer_fit.t_test("v0 = v1").tvalue},
    )
    yield Case(
        "fit and influence, 100,000 x 10",
        lambda: es.ols(formula, frame).influence().cooks_d,
        {"statsmodels": lambda: fit_statsmodels().get_influence().cooks_distance[0]},
    )


def generate_table_cases():
    def summarise_with_statsmodels():
        return str(smf.ols(formula, frame).fit().summary())

    def smooth_with_pygam():
        return LinearGAM().gridsearch(X, y, progress=False).confidence_intervals(X)

    for n in (200, 50_000):
        formula, frame = build_formula_and_frame(*draw_nonlinear(n, 3))
        frame["c"] = np.arange(n) % 40
        yield Case(
            f"ols and summary with checks, {n:,} x 3",
            lambda: str(es.ols(formula, frame)),
            {"statsmodels, no checks": summarise_with_statsmodels},
            tolerance=None,
        )
        vcov = {"CRV3": "c"}
        yield Case(
            f"ols, CR2 with its df, {n:,} x 3",
            lambda: es.ols(formula, frame, cluster="c").pvalues,
            {"pyfixest, CRV3": lambda: _compute_pyfixest_se(formula, frame, vcov)},
            tolerance=None,
        )
        X = frame[["v0", "v1", "v2"]].to_numpy()
        y = frame.y.to_numpy()
        yield Case(
            f"smooth with intervals, {n:,} x 3",
            lambda: es.smooth(formula, frame).predict_interval(),
            {"pyGAM": smooth_with_pygam},
            tolerance=None,
        )


def _estimate_mean(rng):
    x = rng.normal(size=50)
    return {"estimate": x.mean(), "se": x.std(ddof=1) / np.sqrt(50)}


def _replicate_with_joblib():
    tasks = (
        joblib.delayed(_estimate_mean)(np.random.default_rng([1, rep]))
        for rep in range(20_000)
    )
    return pd.DataFrame(joblib.Parallel(n_jobs=1)(tasks))


def _render_png(plot, *arguments, **options):
    """Call ``plot`` on new axes, and save the figure to a temporary file."""
    figure = Figure((4.8, 3.6), layout="constrained")
    plot(*arguments, ax=figure.subplots(), **options)
    with tempfile.TemporaryFile() as file:
        figure.savefig(file)


def _generate_replication_cases(directory):
    yield Case(
        "replicate, 20,000 means",
        lambda: es.replicate(_estimate_mean, reps=20_000),
        {"joblib": _replicate_with_joblib},
        tolerance=None,
    )
    ds = es.replicate(_estimate_mean, reps=20_000)
    yield Case(
        "performance, 20,000 replications",
        lambda: es.performance(ds.estimate, truth=0, se=ds.se),
    )
    path = Path(directory, "study.nc")
    yield Case(
        "save and load, 20,000 replications",
        lambda: (es.save(ds, path), es.load(path)),
    )


def _generate_input_output_cases(directory):
    def run_python(*arguments):
        return run_process(sys.executable, *arguments, cwd=directory)

    path = Path(directory, "table.csv")
    for n in (200, 300_000):
        formula, frame = build_formula_and_frame(*draw_linear(n, 8, seed=11))
        frame.to_csv(path, index=False)
        peers = {
            "pandas": lambda: pd.read_csv(path),
            "Polars": lambda: pl.read_csv(path).to_numpy(),
        }
        yield Case(f"read_table, {n:,} x 9", lambda: es.read_table(path), peers)
    script = (
        "import pandas, statsmodels.formula.api as smf\n"
        f"print(smf.ols({formula!r}, pandas.read_csv('table.csv')).fit().summary())"
    )
    yield Case(
        "esl-stats fit, 300,000 x 8",
        lambda: run_python("-m", "esl_stats", "fit", "table.csv", formula),
        {"a statsmodels script": lambda: run_python("-c", script)},
        tolerance=None,
    )
    fit = es.ols(formula, frame)
    yield Case(
        "plot.residuals, 300,000 rows",
        lambda: _render_png(es.plot.residuals, fit),
        {
            "seaborn": lambda: _render_png(
                sns.scatterplot, x=fit.fittedvalues, y=fit.resid
            )
        },
    )
    X, y = es.scenario2().sample(200, seed=1)
    classifier = es.Classifier(es.KNN(15)).fit(X, y)
    sklearn_classifier = KNeighborsClassifier(15).fit(X, y)

    def plot_with_sklearn():
        plot = DecisionBoundaryDisplay.from_estimator
        _render_png(plot, sklearn_classifier, X, grid_resolution=220)

    yield Case(
        "plot.decision_boundary, 15-NN",
        lambda: _render_png(es.plot.decision_boundary, classifier),
        {"scikit-learn": plot_with_sklearn},
    )
    yield Case(
        "report of a fit, 300,000 rows",
        lambda: es.report(fit, to=Path(directory, "report.html")),
    )


def generate_workflow_cases():
    with tempfile.TemporaryDirectory() as directory:
        yield from _generate_replication_cases(directory)
        yield from _generate_input_output_cases(directory)
    formula, frame = build_formula_and_frame(*draw_nonlinear(500, 4, seed=12))
    yield Case("default compare, 500 x 4", lambda: es.compare(formula, frame))


# The keys are the values of --only.
GROUPS = {
    "table_features": generate_table_cases,
    "arrays": generate_array_cases,
    "formulas": generate_formula_cases,
    "bases": estimator_features.generate_basis_cases,
    "neighbours": estimator_features.generate_neighbour_cases,
    "local": estimator_features.generate_local_cases,
    "workflow": generate_workflow_cases,
}
