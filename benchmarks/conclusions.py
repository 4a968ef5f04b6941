"""Error rates of `compare` and the diagnostic checks, on seeds not used in tuning."""

import numpy as np
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import esl_stats as es
from esl_stats.data.response import attach_class_labels
from esl_stats.diagnostics.lack_of_fit import compute_lack_of_fit
from tests.helpers import REFERENCE_DIRECTORY

from . import truths
from .harness import format_header, format_percentages, format_row

SEED = 2027
MIXTURES = {"Scenario 1": es.scenario1(), "Scenario 2": es.scenario2()}
REAL_DATA_FORMULAS = {
    "advertising.csv": "Sales ~ .",
    "airquality.csv": "Ozone ~ Solar.R + Wind + Temp",
    "auto.csv": "mpg ~ .",
    "boston.csv": "medv ~ .",
    "default.csv.gz": "default ~ .",
    "mcycle.csv": "accel ~ times",
}


def _run_study(function, grid, reps):
    ds = es.replicate(function, grid, reps, SEED, progress=False)
    assert not ds.failed.any(), ds.failure.max().item()
    return ds


def _compare_models(data, **options):
    return es.compare("y ~ .", data, progress=False, **options)


def _draw_sum_of_inputs(rng, n, p):
    """Draw a frame whose response is the sum of ``p`` inputs plus noise."""
    return truths.RegressionTruth(
        truths.sum_inputs, truths.make_normal_sampler(p)
    ).draw(rng, n)


def run_budget_trial(rng, truth):
    """Return the true MSE of least squares and of ``comparison.best``.

    Also return the estimated inevitable error, whose true value is 1.
    """
    n, distribution = truth
    comparison = _compare_models(distribution.draw(rng, n))
    queries = distribution.inputs(rng, 4000)

    def compute_true_mse(model):
        deviations = model.predict(truths.to_frame(queries)) - distribution.mean(
            queries
        )
        return 1 + np.mean(np.square(deviations.to_numpy()))

    estimate, _, upper = comparison.budget.loc["inevitable"]
    return {
        "linear": compute_true_mse(comparison.models["linear"]),
        "best": compute_true_mse(comparison.best),
        "inevitable": estimate,
        "covered": upper >= 1,
    }


def generate_budget_table(reps=50):
    ds = _run_study(run_budget_trial, {"truth": truths.BUDGET_CASES}, reps).mean("rep")
    yield from format_header(
        "truth", "n", "least squares", "chosen model", "inevitable", "limit covers"
    )
    for name, (n, _) in truths.BUDGET_CASES.items():
        means = ds.sel(truth=name)
        errors = [means.linear, means.best, means.inevitable]
        cells = [f"{error.item():.3f}" for error in errors]
        yield format_row(name, n, *cells, f"{means.covered.item():.0%}")


def run_bayes_error_trial(rng, scenario, n):
    """Return the absolute error of the estimated Bayes error."""
    X, y = scenario.draw(rng, n, balanced=False)
    comparison = _compare_models(truths.to_frame(X).assign(y=y))
    estimate = comparison.budget.at["inevitable", "estimate"]
    return {"absolute_error": abs(estimate - scenario.bayes_error())}


def generate_bayes_table(reps=60):
    ds = _run_study(
        run_bayes_error_trial, {"scenario": MIXTURES, "n": [200, 1000]}, reps
    )
    yield from format_header("mean miss of the Bayes error", "n=200", "n=1,000")
    for name in MIXTURES:
        absolute_errors = ds["absolute_error"].sel(scenario=name)
        means = absolute_errors.mean("rep").values
        standard_errors = absolute_errors.std("rep").values / np.sqrt(reps)
        cells = [
            f"{mean:.4f} ({mcse:.4f})" for mean, mcse in zip(means, standard_errors)
        ]
        yield format_row(name, *cells)


def run_lack_of_fit_trial(rng, truth, n):
    """Return whether the lack-of-fit test rejects at the 5% level.

    ``truth`` is a `RegressionTruth`, a (group count, input count) pair, or a
    classification scenario.
    """
    groups = None
    classes = None
    if isinstance(truth, truths.RegressionTruth):
        data = truth.draw(rng, n)
    elif isinstance(truth, tuple):
        data, groups = truths.draw_grouped_data(rng, n, *truth)
    else:
        X, classes = truth.draw(rng, n, balanced=False)
        data = truths.to_frame(X).assign(y=classes.astype(float))
    fit = es.ols("y ~ .", data)
    model_data = fit.model_data
    if classes is not None:
        model_data = attach_class_labels(model_data, classes)
    test = compute_lack_of_fit(
        model_data, fit.design, fit.resid.to_numpy(), max_rows=n, groups=groups
    )
    return {"rejects": test.p_value < 0.05}


def generate_size_and_power_table(reps=1000):
    grouped = {"20 groups, 2 inputs": (20, 2), "25 groups, 10 inputs": (25, 10)}
    cases = (
        truths.LINEAR_DISTRIBUTIONS
        | grouped
        | MIXTURES
        | truths.NONLINEAR_DISTRIBUTIONS
    )
    ds = _run_study(run_lack_of_fit_trial, {"truth": cases, "n": [100, 400]}, reps)
    rejection_rates = ds["rejects"].mean("rep")
    yield from format_header("percent rejected", "n=100", "n=400")
    for name in cases:
        yield format_row(name, *format_percentages(rejection_rates.sel(truth=name)))


def _cross_validate_peers(comparison):
    """Return the errors of boosting and a random forest on the same rows and folds."""
    data = comparison.best.model_data
    indices = data.index.get_indexer(comparison.folds.index)
    X = data.X[indices]
    y = data.y[indices]
    if comparison.task == "classification":
        boosting = HistGradientBoostingClassifier()
        forest = RandomForestClassifier(random_state=0, n_jobs=-1)
    else:
        boosting = HistGradientBoostingRegressor()
        forest = RandomForestRegressor(random_state=0, n_jobs=-1)
    folds = PredefinedSplit(comparison.folds)
    return [
        np.mean((cross_val_predict(peer, X, y, cv=folds) - y) ** 2)
        for peer in (boosting, forest)
    ]


def generate_real_data_table():
    yield from format_header(
        "table", "first fault", "least squares", "our lowest", "boosting", "forest"
    )
    for filename, formula in REAL_DATA_FORMULAS.items():
        data = es.read_table(REFERENCE_DIRECTORY / "tables" / filename)
        comparison = es.compare(formula, data, progress=False)
        is_rejected = comparison.test.p_value < 0.05
        leading_term = comparison.lack_of_fit.index[1] if is_rejected else "none"
        errors = [comparison.errors["linear"], comparison.errors.min()]
        errors += _cross_validate_peers(comparison)
        cells = [f"{error:.3g}" for error in errors]
        yield format_row(filename.split(".")[0], leading_term, *cells)


def run_random_walk_trial(rng, n):
    """Return whether a flexible model is selected on independent random walks."""
    walks = rng.normal(size=(n, 3)).cumsum(axis=0)
    comparison = _compare_models(truths.to_frame(walks[:, :2]).assign(y=walks[:, 2]))
    baselines = ["constant", "linear"]
    is_any_better = comparison.table["better"].drop(baselines).any()
    return {"false_positive": is_any_better and comparison.best.name not in baselines}


def _draw_autoregression(rng, n, p):
    """Draw ``p`` independent AR(1) series with coefficient 0.6 and variance 1."""
    values = rng.normal(size=(n, p))
    for t in range(1, n):
        values[t] = 0.6 * values[t - 1] + 0.8 * values[t]
    return values


def run_difference_trial(rng, design):
    """Return the intervals for the differences in held-out error from least squares."""
    if design == "groups":
        data, groups = truths.draw_grouped_data(rng, n=200, group_count=25, p=2)
        comparison = _compare_models(data, groups=groups)
    elif design == "time":
        series = _draw_autoregression(rng, n=200, p=3)
        data = truths.to_frame(series[:, :2]).assign(y=series.sum(axis=1))
        comparison = _compare_models(data, time=np.arange(200))
    else:
        comparison = _compare_models(_draw_sum_of_inputs(rng, n=200, p=30))
    return dict(comparison.differences.drop("linear"))


def generate_dependence_table(reps=100):
    grid = {"design": ["groups", "time", "30 inputs"]}
    ds = _run_study(run_difference_trial, grid, reps)
    estimand = ds.estimate.mean("rep")
    measures = es.performance(ds.estimate, estimand, lower=ds.lower, upper=ds.upper)
    coverage = measures.coverage.to_pandas()
    yield from format_header("coverage of differences", *coverage.columns)
    for name, proportions in coverage.iterrows():
        yield format_row(name, *format_percentages(proportions))
    random_walks = _run_study(run_random_walk_trial, {"n": [200]}, reps)
    false_positive_rate = random_walks["false_positive"].mean().item()
    yield (
        "\nOn independent random walks of 200 steps, a flexible model wins "
        f"{false_positive_rate:.1%} of the time."
    )


def run_false_positive_trial(rng, n, p):
    """Return whether any diagnostic check fails for a correctly specified model."""
    fit = es.ols("y ~ .", _draw_sum_of_inputs(rng, n, p))
    return {"fails": not fit.checks["passed"].all()}


def generate_false_positive_table(reps=500):
    ds = _run_study(
        run_false_positive_trial, {"n": [30, 200, 5000], "p": [1, 3, 10]}, reps
    )
    rates = ds["fails"].mean("rep").to_pandas()
    yield from format_header(
        "percent failing a check", *(f"p={p}" for p in rates.columns)
    )
    for n, proportions in rates.iterrows():
        yield format_row(f"n={n:,}", *format_percentages(proportions))
