"""Correct digits on NIST's problems, integration error, and interval coverage."""

import shutil

import numpy as np
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import esl_stats as es
from esl_stats.scenarios.scenario import compute_excess_error
from esl_stats.simulation.simulate import STANDARD_K
from tests.helpers import NIST_DATASETS, count_correct_digits, load_nist_dataset

from .harness import format_header, format_row, run_process


def _fit_lm_in_r(design, y):
    """Return the coefficients of R's ``lm``, with zero for aliased columns."""
    values = np.column_stack([y, design]).T.ravel().tolist()
    literals = ",\n".join(map(float.hex, values))
    code = (
        f"D <- matrix(c({literals}), {len(y)})\n"
        'cat(sprintf("%.17g", coef(lm(D[, 1] ~ 0 + D[, -1]))))'
    )
    tokens = run_process("Rscript", "-", input=code, text=True).split()
    return [0.0 if token == "NA" else float(token) for token in tokens]


def _count_correct_digits(fit, certified):
    """Return the correct digits of the coefficients and of the standard errors."""
    return [
        count_correct_digits(fit.params, certified[:, 0]),
        count_correct_digits(fit.bse, certified[:, 1]),
    ]


def generate_nist_table():
    """Yield the correct digits on each of NIST's certified linear regressions."""
    yield from format_header(
        "set",
        "coefficients",
        "standard errors",
        "statsmodels",
        "scikit-learn",
        "R `lm`",
    )
    for name in NIST_DATASETS:
        X, y, has_intercept, certified = load_nist_dataset(name)
        design = sm.add_constant(X) if has_intercept else X
        sklearn_fit = LinearRegression(fit_intercept=has_intercept).fit(X, y)
        intercept = [sklearn_fit.intercept_] if has_intercept else []
        peer_coefs = [sm.OLS(y, design).fit().params, [*intercept, *sklearn_fit.coef_]]
        if shutil.which("Rscript"):
            peer_coefs.append(_fit_lm_in_r(design, y))
        fit = es.ols(X=X, y=y, intercept=has_intercept)
        digits = _count_correct_digits(fit, certified)
        digits += [count_correct_digits(coef, certified[:, 0]) for coef in peer_coefs]
        yield format_row(name, *(f"{max(count, 0):z.1f}" for count in digits))
    X, y, _, certified = load_nist_dataset("Filip")
    fit = es.ols(X=X[:, 0], y=y, basis=es.Polynomial(10))
    cells = [f"{count:.1f}" for count in _count_correct_digits(fit, certified)]
    yield format_row("Filip, `Polynomial(10)`", *cells, "", "", "")


def _integrate_excess_errors(classifiers, truth):
    predicts_one = classifiers.predict(truth.points).to_numpy().T == 1
    return compute_excess_error(truth.mean, predicts_one)


def generate_integration_table():
    """Yield the RMS error of the default test points, relative to 2**17 points."""
    yield from format_header("scenario", *(f"k={k}" for k in STANDARD_K))
    for name, scenario in {"1": es.scenario1(), "2": es.scenario2()}.items():
        default_truth = scenario.truth(n=200, points=None)
        fine_truth = scenario.truth(n=200, points=2**17)
        differences = []
        for seed in range(100):
            classifiers = es.sweep(es.Classifier(es.KNN()), k=STANDARD_K)
            classifiers = classifiers.fit(*scenario.sample(200, seed))
            differences.append(
                _integrate_excess_errors(classifiers, default_truth)
                - _integrate_excess_errors(classifiers, fine_truth)
            )
        rms_errors = np.sqrt(np.mean(np.square(differences), axis=0))
        yield format_row(name, *(f"{error:.4f}" for error in rms_errors))


def _compute_coverage(interval, values):
    return np.mean((interval.lower <= values) & (values <= interval.upper))


def _run_coverage_trial(rng, model):
    """Return the coverage of the classical, default and prediction intervals."""
    x = np.linspace(0, 1, 200)
    y = np.sin(6 * x) + 0.3 * rng.normal(size=len(x))
    fitted = clone(model).fit(x[:, None], y)
    queries = np.linspace(0.05, 0.95, 19)[:, None]
    true_mean = np.sin(6 * queries[:, 0])
    new_y = true_mean + 0.3 * rng.normal(size=len(queries))
    default = fitted.predict_interval(queries)
    prediction = fitted.predict_interval(queries, "prediction")
    classical = fitted.predict_interval(queries, method="classical")
    return {
        "coverage": [
            _compute_coverage(classical, true_mean),
            _compute_coverage(default, true_mean),
            _compute_coverage(prediction, new_y),
        ]
    }


def generate_coverage_table(reps=500):
    """Yield the percent coverage of each smoother's intervals, and its MCSE."""
    models = [
        es.KNN(15),
        es.KernelSmoother(0.03),
        es.LocalRegression(0.2),
        es.LocalRegression(0.5),
        es.LeastSquares(es.Spline(6)),
        es.KNN(),
        es.KernelSmoother(),
        es.LocalRegression(),
    ]
    named_models = {repr(model): model for model in models}
    ds = es.replicate(_run_coverage_trial, {"model": named_models}, reps)
    yield from format_header("model", "classical", "default", "a new response")
    for name, percentages in zip(named_models, 100 * ds.coverage.values):
        means = percentages.mean(axis=0)
        standard_errors = percentages.std(axis=0) / np.sqrt(reps)
        cells = [
            f"{mean:.1f} ({mcse:.1f})" for mean, mcse in zip(means, standard_errors)
        ]
        yield format_row(f"`{name}`", *cells)
