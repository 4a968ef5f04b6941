"""The formula's error split into three parts: inevitable, wrong model and sampling."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from ..._numerics.rows import select_evenly_spaced_rows
from ...models.smoother import Smoother
from .. import uncertainty
from .candidates import ScoredModel
from .logistic import estimate_bayes_error
from .problem import Problem

_MAX_TRAINING_ERROR_ROWS = 5000
_VARIANCE_SAMPLE_SIZE = 200
# Residuals that retain a smaller share of the noise variance estimate it poorly.
_MIN_RETAINED_NOISE_SHARE = 0.3
# A fit with a smaller ratio of training to held-out error interpolates the rows.
_MIN_TRAINING_ERROR_RATIO = 1e-12


def _compute_training_error(problem: Problem, scored: ScoredModel) -> float:
    is_sampled = len(problem.test_rows) > _MAX_TRAINING_ERROR_ROWS
    rows = problem.test_rows[:_MAX_TRAINING_ERROR_ROWS] if is_sampled else slice(None)
    data = scored.model.model_data
    predictions = scored.model.evaluate(data.X[rows], classify=problem.loss.is_binary)
    error = float(problem.loss.compute(predictions, data.Y[rows]).mean())
    if not is_sampled:
        return error
    # The sample's held-out error is a control variate for its training error.
    sample_error = float(scored.losses[:_MAX_TRAINING_ERROR_ROWS].mean())
    return error + scored.error - sample_error


def _estimate_noise_variance(problem: Problem, scored: ScoredModel) -> float:
    """Return a model's error without its own variance, as the mean of two estimates.

    The estimate from held-out errors is inflated by the model's bias, and the estimate
    from residuals is deflated by tuning, so their biases have opposite signs.
    """
    trained = scored.model.trained
    if not isinstance(trained.model, Smoother):
        return scored.error
    X = scored.model.model_data.X
    queries = X[select_evenly_spaced_rows(_VARIANCE_SAMPLE_SIZE, X)]
    fit_variance = float(
        np.nanmean(trained.fits.compute_variances(queries, trained.setting))
    )
    held_out_estimate = scored.error / (1 + fit_variance)
    retained_share = 1 - 2 * trained.df / len(X) + fit_variance
    if problem.units is not None or retained_share < _MIN_RETAINED_NOISE_SHARE:
        return held_out_estimate
    residual_estimate = _compute_training_error(problem, scored) / retained_share
    return min((held_out_estimate + residual_estimate) / 2, scored.error)


def _estimate_inevitable_error_rate(problem: Problem, reference: ScoredModel) -> float:
    """Estimate the Bayes error from probabilities, which vary less than 0-1 losses.

    Return ``reference.error`` instead if it is over two standard errors lower, if there
    are more than two classes, or if the rows are dependent.
    """
    data = problem.folds.data
    if data.spec.class_count > 2 or problem.units is not None:
        return reference.error
    estimate = estimate_bayes_error(
        Smoother().build_distance_transform(data, True)(data.X), data.y
    )
    se = float(uncertainty.compute_standard_error(reference.losses[None], None)[0])
    return reference.error if estimate > reference.error + 2 * se else estimate


def compute_budget(
    problem: Problem, linear: ScoredModel, reference: ScoredModel
) -> pd.DataFrame:
    """Return each part with its limits. ``reference`` bounds the inevitable error."""
    total = linear.error
    training_error = _compute_training_error(problem, linear)
    # The asymptotic error is between the training error and the held-out error.
    if problem.data.spec.class_count:
        inevitable = min(_estimate_inevitable_error_rate(problem, reference), total)
        asymptotic = max(min((total + training_error) / 2, total), inevitable)
    else:
        asymptotic = min(reference.error, total)
        if training_error > _MIN_TRAINING_ERROR_RATIO * total:
            asymptotic = min(np.sqrt(total * training_error), total)
        inevitable = asymptotic
        if reference is not linear:
            inevitable = min(_estimate_noise_variance(problem, reference), asymptotic)
    if linear.is_mostly_undefined:
        asymptotic = inevitable
    wrong_model = asymptotic - inevitable
    sampling = total - asymptotic
    _, _, reference_upper = problem.estimate_interval(reference.losses)
    difference, lower, upper = problem.estimate_interval(
        reference.losses, linear.losses
    )
    df = max(linear.model.df, 1.0)
    parts = {
        "inevitable": [inevitable, 0.0, max(reference_upper, inevitable)],
        "wrong model": [
            wrong_model,
            max(wrong_model - (upper - difference), 0.0),
            min(wrong_model + (difference - lower), max(total, wrong_model)),
        ],
        "sampling": [sampling, *(sampling * chdtri(df, [0.975, 0.025]) / df)],
    }
    return pd.DataFrame(
        list(parts.values()),
        pd.Index(parts, name="part"),
        ["estimate", "lower", "upper"],
    )
