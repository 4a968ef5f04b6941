"""Plots of results.

No function fits a model. All except `facets` accept ``ax`` and return the Axes.
"""

from .comparisons import budget, confusion, differences, partial_fits, table_boundary
from .coverage import zip_plot
from .diagnostics import coefficients, influence, qq, residuals
from .dimensions import dimension
from .effects import effect
from .measures import facets, measure, nested_loop
from .rates import error_by_threshold, roc
from .smoothers import decision_boundary, fitted_curve, kernel_weights
from .studies import (
    bias_variance,
    error_curve,
    error_split,
    learning_curve,
    sampling_distribution,
)

__all__ = [
    "bias_variance",
    "budget",
    "coefficients",
    "confusion",
    "decision_boundary",
    "differences",
    "dimension",
    "effect",
    "error_by_threshold",
    "error_curve",
    "error_split",
    "facets",
    "fitted_curve",
    "influence",
    "kernel_weights",
    "learning_curve",
    "measure",
    "nested_loop",
    "partial_fits",
    "qq",
    "residuals",
    "roc",
    "sampling_distribution",
    "table_boundary",
    "zip_plot",
]
