"""Confidence intervals for cross-validated errors and their differences.

An interval from the standard error of the per-row losses is too narrow for three
reasons, each corrected here: correlation between folds, variation in tuning, and
skewness. The constants were calibrated with benchmarks/calibration.py on one seed, and
docs/accuracy.md reports their coverage on another.

Throughout, the losses of the models have shape (models, rows), those of a baseline have
shape (rows,), and ``groups`` holds the cluster codes of the rows, if any. ``is_binary``
is whether every loss is 0 or 1.
"""

import numpy as np
from scipy.special import stdtrit

from .._numerics import Floats, Indices, Mask
from .._numerics.rows import sum_by_group

_ALPHA = 0.05
# Folds share training rows, so their losses are correlated. In calibration, the true
# standard deviation was up to 1.5 standard errors if a flexible model was better, and
# less if it was not, which is the null hypothesis of the test.
_INTERVAL_SE_INFLATION = 1.4
_TEST_SE_INFLATION = 1.2
# A tuned model may select a linear fit in every fold and show no difference from the
# baseline, although on other samples it would gain or lose the equivalent of a few
# degrees of freedom. These are the allowances below and above the estimate.
_REGRESSION_ALLOWANCES = (6.0, 2.0)  # in units of the mean squared error / n
_CLASSIFICATION_ALLOWANCES = (2.4, 1.6)  # in units of 1 / n
# The lower bound of n above. With fewer groups, the t quantile adds a larger margin.
_MIN_ALLOWANCE_DIVISOR = 30
# A difference below this fraction of the largest error is rounding error.
_RELATIVE_TOLERANCE = 1e-20


def _compute_contributions(losses: Floats, groups: Indices | None) -> Floats:
    """Compute the centred contribution of each row or group to each mean loss."""
    deviations = (losses - losses.mean(axis=1, keepdims=True)) / losses.shape[1]
    return sum_by_group(deviations.T, groups).T


def compute_standard_error(losses: Floats, groups: Indices | None) -> Floats:
    """Compute the standard error of each mean loss, for independent rows or groups."""
    contributions = _compute_contributions(losses, groups)
    unit_count = contributions.shape[1]
    correction = np.sqrt(unit_count / max(unit_count - 1, 1))
    return np.linalg.norm(contributions, axis=1) * correction


def _compute_confidence_limit(
    losses: Floats,
    groups: Indices | None,
    probability: float,
    allowance: Floats | float,
    inflation: float = _INTERVAL_SE_INFLATION,
) -> Floats:
    """Compute the limit that exceeds each model's expected loss with ``probability``.

    ``allowance`` / n is added to the standard error in quadrature, and the result is
    multiplied by ``inflation``.
    """
    contributions = _compute_contributions(losses, groups)
    unit_count = contributions.shape[1]
    tuning_se = allowance / max(unit_count, _MIN_ALLOWANCE_DIVISOR)
    se = np.hypot(compute_standard_error(losses, groups), tuning_se)
    # Hall's (1992) monotone transformation removes the leading effect of the skewness
    # of the losses on the t statistic. These lines invert it.
    standardized = contributions / np.where(se > 0, se, 1.0)[:, None]
    skew = (standardized**3).sum(axis=1) / 6
    quantile = stdtrit(unit_count - 1, 1 - probability) - skew
    root = np.cbrt(1 + 6 * skew * quantile)
    margin = inflation * se * 3 * quantile / (root**2 + root + 1)
    return losses.mean(axis=1) - margin


def _compute_allowances(losses: Floats, baseline: Floats, is_binary: bool) -> Floats:
    """Compute the lower and upper tuning allowances, each per model or a scalar."""
    errors = losses.mean(axis=1)
    rounding_error = _RELATIVE_TOLERANCE * losses.shape[1] * errors.max()
    if is_binary:
        return np.add(_CLASSIFICATION_ALLOWANCES, rounding_error)
    scale = np.minimum(errors, baseline.mean())
    return np.outer(_REGRESSION_ALLOWANCES, scale) + rounding_error


def compute_intervals(
    losses: Floats, baseline: Floats | None, groups: Indices | None, is_binary: bool
) -> tuple[Floats, Floats, Floats]:
    """Compute each model's mean loss and its lower and upper 95% confidence limits.

    If ``baseline`` is given, these are for the difference from its mean loss.
    """
    if baseline is None:
        lower_allowance = upper_allowance = float(is_binary)
    else:
        lower_allowance, upper_allowance = _compute_allowances(
            losses, baseline, is_binary
        )
        losses = losses - baseline
    lower = _compute_confidence_limit(losses, groups, _ALPHA / 2, lower_allowance)
    upper = _compute_confidence_limit(losses, groups, 1 - _ALPHA / 2, upper_allowance)
    if baseline is None:
        lower = lower.clip(0)
        upper = upper.clip(0, 1 if is_binary else None)
    return losses.mean(axis=1), lower, upper


def find_better_models(
    losses: Floats,
    baseline: Floats,
    groups: Indices | None,
    is_binary: bool,
    test_count: int,
) -> Mask:
    """Return the mask of the models with significantly lower loss than ``baseline``.

    The tests are one-sided at 5%, Bonferroni-corrected for ``test_count`` tests.
    """
    _, allowance = _compute_allowances(losses, baseline, is_binary)
    upper = _compute_confidence_limit(
        losses - baseline,
        groups,
        1 - _ALPHA / test_count,
        allowance,
        _TEST_SE_INFLATION,
    )
    return upper < 0
