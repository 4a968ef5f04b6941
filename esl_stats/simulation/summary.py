"""Reduction of one grid cell's sums over replications to summary statistics."""

import numpy as np

from .._numerics import Floats
from ..models.groups import ModelGroup
from ..replication.engine import AnalysisResults
from .decomposition import decompose_error_rate, decompose_mse
from .trial import (
    DEVIATION_KEY,
    EXAMPLE_COUNT,
    EXAMPLE_KEY_FORMAT,
    LATTICE_SIZE,
    PARTITION_COUNT,
    PARTITION_EXCESS_KEY,
    SQUARED_DEVIATION_KEY,
    TEST_ERROR_KEY,
    Condition,
)

_MAX_REPORTED_POINTS = 1000

type GroupSummary = dict[str, Floats]  # the first axis of each array runs over models


def summarise_group(
    results: AnalysisResults, condition: Condition, model_group: ModelGroup
) -> GroupSummary:
    """Summarise ``model_group`` in a finished cell; clear ``results.group_totals``."""
    group_totals = results.group_totals
    if not group_totals:
        return {}
    results.group_totals = []
    truth = condition.truth
    group_sizes = np.array(results.group_sizes, float)
    deviation_sums = _stack_totals(group_totals, DEVIATION_KEY)
    squared_sums = _stack_totals(group_totals, SQUARED_DEVIATION_KEY)
    summary = decompose_mse(
        group_sizes,
        deviation_sums,
        squared_sums,
        truth.noise,
        has_random_points=truth.origin == "random",
    )
    if condition.scenario.classifies:
        error_sums = _stack_totals(group_totals, TEST_ERROR_KEY)
        summary |= decompose_error_rate(
            group_sizes,
            deviation_sums,
            error_sums - group_sizes[:, None] * condition.bayes_error,
            posterior=truth.mean,
            thresholds=np.array([[member.threshold] for member in model_group.members]),
        )
        if PARTITION_EXCESS_KEY in group_totals[0]:  # absent from stores of format 1
            summary |= _summarise_classifiers(group_totals, rep_count=group_sizes.sum())
    elif (
        getattr(condition.scenario, "at", None) is not None
        and len(truth.mean) <= _MAX_REPORTED_POINTS
    ):
        # With a new last axis, each point is decomposed as a test set of its own.
        pointwise = decompose_mse(
            group_sizes,
            deviation_sums[..., None],
            squared_sums[..., None],
            truth.noise[:, None],
            has_random_points=False,
        )
        for name in ("noise", "bias2", "variance", "test_mse"):
            summary[f"{name}_at"] = pointwise[name]
            summary[f"{name}_at_mcse"] = pointwise[f"{name}_mcse"]
    return summary


def _stack_totals(group_totals: list[dict[str, Floats]], key: str) -> Floats:
    return np.array([totals[key] for totals in group_totals])


def _summarise_classifiers(
    group_totals: list[dict[str, Floats]], rep_count: float
) -> GroupSummary:
    """Return the integration error of the test error, and any example margins."""
    excess_errors = (
        _stack_totals(group_totals, PARTITION_EXCESS_KEY).sum(axis=0) / rep_count
    )
    integration_se = excess_errors.std(axis=1, ddof=1) * np.sqrt(PARTITION_COUNT)
    summary = {"test_error_integration_se": integration_se}
    shape = (len(excess_errors), EXAMPLE_COUNT, LATTICE_SIZE, LATTICE_SIZE)
    margins = np.full(shape, np.nan, np.float32)
    for rep in range(EXAMPLE_COUNT):
        key = EXAMPLE_KEY_FORMAT.format(rep)
        for totals in group_totals:
            if key in totals:
                margins[:, rep] = totals[key].reshape(-1, LATTICE_SIZE, LATTICE_SIZE)
                summary["example_margin"] = margins
    return summary
