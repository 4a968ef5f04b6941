"""The sentences that summarize a cell (scenario and sample size) of a simulation."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..display import format_number
from ..errors import format_count, format_list
from ..plot.cells import get_component_names, is_classification
from ..replication.monte_carlo import compute_mean_and_mcse
from .panel import format_error

_MIN_SIGNIFICANT_Z = 2.0
_NOMINAL_COVERAGE = 0.95
_MAX_NEGLIGIBLE_UNDERCOVERAGE = 0.01
# Intervals are called reliable only if coverage is significantly above this value.
_MIN_ADEQUATE_COVERAGE = 0.91


class _CoverageAssessment(NamedTuple):
    """The coverage of one type of interval. Both flags are False if inconclusive."""

    range_text: str  # The range of the coverage over the terms.
    is_too_low: bool  # At least one term has significant undercoverage.
    is_adequate: bool  # All terms are significantly above _MIN_ADEQUATE_COVERAGE.


def format_scenario_title(name: str) -> str:
    return "The scenario" if name == "scenario" else f"Scenario {name}"


def format_sample_size(cell: xr.Dataset) -> str:
    return f"{int(cell['n']):,} training rows"


def describe_scenario(description: dict[str, Any]) -> str:
    """Describe a scenario from ``description``, the result of `Scenario.describe`."""
    if "text" in description:
        return str(description["text"])
    if "centres" in description:
        components = format_count(
            len(description["centres"]) // 2, "Gaussian component"
        )
        return f"Each class has {components} of variance {description['variance']:g}."
    if description["kind"] == "mixture":
        return "The response is 0 or 1."
    return "The response is numeric."


def find_best_model(cell: xr.Dataset, *families: str) -> str:
    """Return the model with the lowest mean test error, among ``families`` if given."""
    errors = cell["test_error_mean"]
    if families:
        errors = errors.where(cell["family"].isin(families))
    return str(errors.idxmin("model").item())


def has_linear_and_knn(cell: xr.Dataset) -> bool:
    return "linear" in cell["model"] and "knn" in cell["family"]


def _compute_significant_difference(cell: xr.Dataset, first: str, second: str) -> float:
    """Return the mean test error of model ``first`` minus that of model ``second``.

    Return 0 if Monte Carlo, integration or rounding error can explain the difference.
    """
    first_errors = cell["test_error"].sel(model=first, drop=True)
    second_errors = cell["test_error"].sel(model=second, drop=True)
    difference, se = map(float, compute_mean_and_mcse(first_errors - second_errors))
    if "test_error_integration_se" in cell:
        integration_se = cell["test_error_integration_se"].sel(model=[first, second])
        se = np.hypot(se, np.linalg.norm(integration_se.fillna(0)))
    rounding_error = 1e-9 * float(first_errors.mean())
    threshold = np.maximum(_MIN_SIGNIFICANT_Z * se, rounding_error)
    return difference if abs(difference) > threshold else 0.0


def _describe_best_model(cell: xr.Dataset) -> str:
    best_model = find_best_model(cell)
    error = format_error(cell["test_error_mean"].min(), is_classification(cell))
    other_models = [model for model in cell["model"].values if model != best_model]
    if not other_models:
        return f"{best_model} has a test error of {error}."
    tied_models = [
        model
        for model in other_models
        if not _compute_significant_difference(cell, model, best_model)
    ]
    if tied_models:
        return (
            f"{format_list([best_model, *tied_models])} do not differ significantly, "
            f"with a test error of about {error}."
        )
    return f"{best_model} has the lowest test error, {error}."


def _compare_linear_with_knn(cell: xr.Dataset) -> str:
    best_knn = find_best_model(cell, "knn")
    difference = _compute_significant_difference(cell, "linear", best_knn)
    if not difference:
        relation = "does not differ significantly from"
    else:
        relation = "is better than" if difference < 0 else "is worse than"
    linear_error, knn_error = (
        format_error(error, is_classification(cell))
        for error in cell["test_error_mean"].loc[["linear", best_knn]]
    )
    text = (
        f"least squares {relation} the best nearest-neighbour rule, {best_knn}, with a "
        f"test error of {linear_error} against {knn_error}."
    )
    if find_best_model(cell) not in ("linear", best_knn):
        text += f" Among all models, {_describe_best_model(cell)}"
    return text


def _describe_component(model_result: xr.Dataset, name: str, is_rate: bool) -> str:
    """Describe the size of the error component ``name`` as a verb phrase."""
    value = float(model_result[name])
    mcse = float(model_result[f"{name}_mcse"])
    scale = 1 if is_rate else float(model_result["test_error_mean"])
    magnitude = abs(value)
    # A rate below 5e-4 would be printed as 0.0 percentage points.
    if magnitude < 5e-4 * scale or magnitude <= _MIN_SIGNIFICANT_Z * mcse:
        return "adds no measurable error"
    verb = "adds" if value > 0 else "subtracts"
    if is_rate:
        return f"{verb} {100 * magnitude:.1f} percentage points"
    return f"{verb} {format_number(magnitude, digits=2)}"


def describe_cell(scenario_name: str, cell: xr.Dataset) -> str:
    """Compare the models in ``cell``, and decompose the error of one of them.

    ``cell`` must contain only the models whose mean test error is defined.
    """
    prefix = f"{format_scenario_title(scenario_name)}, with {format_sample_size(cell)}"
    if not cell.sizes["model"]:
        return f"{prefix}: every replication failed."
    if has_linear_and_knn(cell):
        model = "linear"
        comparison = _compare_linear_with_knn(cell)
    else:
        model = find_best_model(cell)
        comparison = _describe_best_model(cell)
    is_rate = is_classification(cell)
    bayes_error = format_error(cell["bayes_error"], is_rate)
    text = f"{prefix}: {comparison} The Bayes error is {bayes_error}."

    model_result = cell.sel(model=model)
    wrong_model_name, sampling_name = get_component_names(cell)
    if model_result[wrong_model_name].isnull():
        return text
    return (
        f"{text} For {'least squares' if model == 'linear' else model}, the "
        "wrong-model component "
        f"{_describe_component(model_result, wrong_model_name, is_rate)}, and "
        f"sampling {_describe_component(model_result, sampling_name, is_rate)}."
    )


def _assess_coverage(coverage: xr.DataArray, mcse: float) -> _CoverageAssessment:
    """Assess the per-term ``coverage``, whose standard error is ``mcse``."""
    lowest = float(coverage.min())
    endpoints = dict.fromkeys([f"{lowest:.1%}", f"{coverage.max():.1%}"])
    tolerance = max(2.5 * mcse, _MAX_NEGLIGIBLE_UNDERCOVERAGE)
    return _CoverageAssessment(
        range_text=" to ".join(endpoints),
        is_too_low=lowest < _NOMINAL_COVERAGE - tolerance,
        is_adequate=lowest - _MIN_SIGNIFICANT_Z * mcse >= _MIN_ADEQUATE_COVERAGE,
    )


def describe_coverage(cell: xr.Dataset, *, balanced: bool) -> str:
    """State whether the least-squares intervals in ``cell`` have nominal coverage.

    ``balanced`` is whether the class counts of the training sets were fixed.
    """
    if not cell["coef_coverage"].count() or not cell["coef_coverage_hc3"].count():
        return "The intervals are undefined, so their coverage cannot be assessed."
    rep_count = cell["coef"].count("rep").min().clip(1).item()
    mcse = np.sqrt(_NOMINAL_COVERAGE * 0.05 / rep_count)
    classical = _assess_coverage(cell["coef_coverage"], mcse)
    hc3 = _assess_coverage(cell["coef_coverage_hc3"], mcse)
    if classical.is_adequate and not classical.is_too_low:
        answer = "Yes"
    elif not classical.is_too_low:
        answer = "There are too few replications to decide"
    elif hc3.is_too_low:
        answer = "No"
    elif hc3.is_adequate:
        answer = "Only with HC3"
    else:
        answer = "Not with classical standard errors"
    text = (
        f"{answer}. With {format_sample_size(cell)}, the coverage of 95% intervals for "
        f"the population values is {classical.range_text} with classical standard "
        f"errors, and {hc3.range_text} with HC3."
    )
    exact_fit_count = int((cell["coef_se"] == 0).all("term").sum())
    if exact_fit_count:
        text += (
            f" In {format_count(exact_fit_count, 'training set')} the fit is exact, as "
            "when a class is absent, so the intervals have zero width."
        )
    if balanced:
        text += (
            " The class counts were fixed, which the intervals do not assume. Assess "
            "their coverage with balanced=False."
        )
    return text
