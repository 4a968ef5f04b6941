"""Least-squares predictions, their standard errors, and the noise variance."""

from collections.abc import Callable

import numpy as np

from .._numerics import Floats
from .._numerics.rows import select_evenly_spaced_rows
from ..data.model_data import ModelData
from ..models.intervals.limits import MAX_BAND_POINTS, compute_band_alpha
from .covariance.regression import Regression
from .covariance.standard_errors import ClassicalStandardErrors

# The maximum relative error with which a row satisfies a linear dependency.
_DEPENDENCY_TOLERANCE = 1e-8


def predict_with_absorbed_effects(
    regression: Regression, training: ModelData, rows: ModelData
) -> Floats:
    """Return the prediction at ``rows``; NaN where it is not estimable."""
    fit = regression.fit
    absorbed = regression.absorbed
    assert absorbed is not None

    def predict_effects(values: Floats) -> Floats:
        return absorbed.sum_effects(absorbed.fit_effects(values), rows.absorbed_codes)

    slopes = fit.compute_zero_filled_coef()[0, : rows.X.shape[1]]
    predictions = rows.X @ slopes + predict_effects(training.y - training.X @ slopes)
    is_estimable = absorbed.is_estimable(rows.absorbed_codes)
    if slopes.size and fit.aliased.size and not fit.drops_aliased:
        for null_vector in fit.solution.factor.null_vectors.T:
            violation = rows.X @ null_vector - predict_effects(training.X @ null_vector)
            scale = np.abs(training.X).max(axis=0) @ np.abs(null_vector)
            is_estimable &= np.abs(violation) <= _DEPENDENCY_TOLERANCE * scale
    return np.where(is_estimable, predictions, np.nan)


def _compute_directions(regression: Regression, X: Floats) -> Floats:
    """Return the prediction at each row of ``X`` in orthonormal coordinates."""
    return regression.solution.to_orthonormal_basis(regression.fit.build_columns(X))


def compute_prediction_se(
    standard_errors: ClassicalStandardErrors, X: Floats
) -> tuple[Floats, Floats]:
    """Return the standard error and degrees of freedom of the mean at each row."""
    regression = standard_errors.regression
    to_orthonormal = regression.solution.factor.to_orthonormal
    blocks = regression.solution.map_row_blocks(
        lambda Z, _: standard_errors.compute_se(Z @ to_orthonormal),
        regression.fit.build_columns(X),
    )
    df: Floats = np.full(len(X), float(standard_errors.default_df))
    if standard_errors.has_small_sample_df:
        df = standard_errors.compute_df(_compute_directions(regression, X))
    return np.concatenate(blocks), df


def compute_pointwise_alpha(
    standard_errors: ClassicalStandardErrors, training: ModelData, alpha: float
) -> float:
    """Return the pointwise alpha of a band with family-wise error rate ``alpha``."""
    training.verify_checksum()
    rows = select_evenly_spaced_rows(MAX_BAND_POINTS, training.X, training.y)
    directions = _compute_directions(standard_errors.regression, training.X[rows])
    return compute_band_alpha(
        np.nan_to_num(standard_errors.compute_covariance(directions)), alpha
    )


def fit_noise_variance(
    regression: Regression, training: ModelData, fitted: Floats
) -> tuple[Callable[[Floats], Floats], float]:
    """Smooth the squared residuals along the fitted value and the inputs.

    Return the variance as a function of rows [fitted value, X], and its df.
    """
    # Imported here, because importing numba is slow.
    from ..models.intervals.noise import (
        MAX_NOISE_MODEL_ROWS,
        NoiseModel,
    )

    training.verify_checksum()
    rows = select_evenly_spaced_rows(MAX_NOISE_MODEL_ROWS, fitted, training.y)
    leverage = regression.leverage[rows]
    one_minus_leverage = np.where(leverage < 1, 1 - leverage, np.nan)
    squared_residuals = regression.residuals[rows] ** 2 / one_minus_leverage
    inputs = np.column_stack([fitted[rows], training.X[rows]])
    noise = NoiseModel(inputs, squared_residuals)
    return noise, noise.df
