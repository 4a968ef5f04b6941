"""Classical and robust intervals, computed from a smoother's row weights."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..._numerics import Floats
from ..._numerics.rows import select_evenly_spaced_rows, sum_by_group
from ...data.model_data import ModelData
from ...errors import warn
from ..fits import iter_query_blocks
from .limits import (
    MAX_BAND_POINTS,
    IntervalLimits,
    compute_band_alpha,
    compute_t_critical_value,
)
from .noise import MAX_NOISE_MODEL_ROWS, NoiseModel

_GROUP_FOLD_COUNT = 10
# The setting (such as k or a span) and the noise variance are estimated from the same
# rows as the fit, which increases its variance.
_SE_INFLATION_FACTOR = 1.04


class TrainedSmoother(Protocol):
    """The interface of a fitted smoother that the interval classes use."""

    model: Any  # the Smoother
    training: ModelData
    scaled: bool

    @property
    def setting(self) -> Any: ...

    @property
    def df(self) -> float: ...

    def predict(self, Q: Floats) -> Floats: ...

    def compute_variances(self, Q: Floats) -> Floats: ...


class ClassicalIntervals:
    """Intervals for the expected fit, which assume a constant noise variance."""

    def __init__(self, trained: TrainedSmoother) -> None:
        self._trained = trained
        X = trained.training.X
        rss = np.sum((trained.training.Y[:, 0] - trained.predict(X)) ** 2)
        df = len(X) - 2 * trained.df + trained.compute_variances(X).sum()
        self._df = df if df > 1e-9 * len(X) else np.nan
        self._sigma = float(np.sqrt(rss / self._df))

    @property
    def sigma(self) -> float:
        if np.isnan(self._sigma):
            warn(
                "The noise standard deviation is undefined (NaN): the fit interpolates "
                "the training rows. Use a less flexible model."
            )
        return self._sigma

    def compute_limits(self, Q: Floats, kind: str, alpha: float) -> IntervalLimits:
        """Return the interval of the given ``kind`` at each query."""
        sigma = self.sigma
        se = sigma * np.sqrt(self._trained.compute_variances(Q))
        total_se = np.hypot(se, sigma) if kind == "prediction" else se
        return IntervalLimits.from_half_width(
            self._trained.predict(Q),
            se,
            compute_t_critical_value(self._df, alpha) * total_se,
        )


class RobustIntervals:
    """Intervals for the true function, robust to bias, heteroskedasticity and groups.

    They are centred on a less biased smoother of the same rows, whose variance accounts
    for the bias correction, and are widened if necessary to contain the original fit.
    Variances come from held-out residuals, smoothed over the inputs or summed by group.
    """

    def __init__(self, trained: TrainedSmoother) -> None:
        self._trained = trained
        self._training = trained.training
        self._X = trained.training.X
        self._y = trained.training.Y[:, 0]
        self._model = trained.model
        refitted = self._model.refit_if_oversmoothed(trained)
        self._low_bias_fits, self._setting = refitted.model.make_low_bias_fits(refitted)
        self._group_splits = self._training.split_by_group(_GROUP_FOLD_COUNT)

    @cached_property
    def _group_residuals(self) -> Floats:
        """Residuals from fits without each row's group; from the mean if undefined."""
        trained = self._trained
        predictions = np.full(len(self._y), np.nan)
        for train, test in self._group_splits:
            fits = self._model.make_fits(
                self._training.select_rows(train), trained.scaled
            )
            predictions[test] = fits.predict(self._X[test], [trained.setting])[0, 0]
        return self._y - np.where(np.isnan(predictions), self._y.mean(), predictions)

    @cached_property
    def _noise_model(self) -> NoiseModel:
        rows = select_evenly_spaced_rows(
            MAX_NOISE_MODEL_ROWS, self._X, self._training.Y
        )
        X = self._X[rows]
        if self._group_splits:
            squared_residuals = self._group_residuals[rows] ** 2
        else:
            fits = self._low_bias_fits
            residuals = (
                self._y[rows] - fits.predict_held_out([self._setting], rows)[0, 0]
            )
            squared_residuals = residuals**2 / (
                1 + fits.compute_variances(X, self._setting)
            )
        return NoiseModel(self._build_noise_features(X), squared_residuals)

    def _predict_low_bias(self, Q: Floats) -> Floats:
        return self._low_bias_fits.predict(Q, [self._setting])[0, 0]

    def _build_noise_features(self, Q: Floats) -> Floats:
        """Return the fitted value followed by the inputs, as `NoiseModel` expects."""
        # With one input, the fitted value adds no information.
        fit = np.zeros(len(Q)) if Q.shape[1] == 1 else self._predict_low_bias(Q)
        return np.column_stack([fit, Q])

    @cached_property
    def _row_variances(self) -> Floats:
        return self._noise_model(self._build_noise_features(self._X))

    def _compute_scores(self, weights: Floats) -> Floats:
        """Return S, shaped (queries, groups or rows), with S S' the fit covariance."""
        if self._group_splits:
            return sum_by_group(
                (weights * self._group_residuals).T, self._training.groups
            ).T
        return weights * np.sqrt(self._row_variances)

    def _compute_clustered_se(self, Q: Floats) -> tuple[Floats, Floats]:
        """Return the cluster-robust standard errors and their Satterthwaite df."""
        se, df = np.empty((2, len(Q)))
        for block in iter_query_blocks(len(Q), len(self._X)):
            weights = self._low_bias_fits.compute_weights(Q[block], self._setting)
            se[block] = np.linalg.norm(self._compute_scores(weights), axis=1)
            variances = sum_by_group(weights.T, self._training.groups) ** 2
            df[block] = 1 + variances.sum(axis=0) ** 2 / (variances**2).sum(axis=0)
        return se, df

    @cached_property
    def _band_points(self) -> Floats:
        """Evenly spaced distinct training inputs, at which a band is calibrated."""
        distinct = np.unique(self._X, axis=0)
        # Use fewer points on large data, to bound the size of their weight matrix.
        point_count = min(MAX_BAND_POINTS, max(2**25 // len(self._X), 50))
        return distinct[select_evenly_spaced_rows(point_count, distinct)]

    def compute_limits(self, Q: Floats, kind: str, alpha: float) -> IntervalLimits:
        """Return the interval of the given ``kind`` at each query."""
        fit = self._trained.predict(Q)
        centre = self._predict_low_bias(Q)
        df: Floats | float
        if self._group_splits:
            se, df = self._compute_clustered_se(Q)
        else:
            se = _SE_INFLATION_FACTOR * np.sqrt(
                self._low_bias_fits.compute_variances(
                    Q, self._setting, self._row_variances
                )
            )
            df = self._noise_model.df
        if kind == "prediction":
            noise_variance = self._noise_model(self._build_noise_features(Q))
            total_se = np.sqrt(noise_variance + se**2 + (centre - fit) ** 2)
            return IntervalLimits.from_half_width(
                fit,
                se,
                compute_t_critical_value(self._noise_model.df, alpha) * total_se,
            )
        if kind == "band":
            weights = self._low_bias_fits.compute_weights(
                self._band_points, self._setting
            )
            scores = self._compute_scores(weights[~np.isnan(weights[:, 0])])
            alpha = compute_band_alpha(scores @ scores.T, alpha)
        half_width = compute_t_critical_value(df, alpha) * se
        return IntervalLimits(
            fit,
            se=np.where(np.isnan(fit), np.nan, se),
            lower=np.minimum(centre - half_width, fit),
            upper=np.maximum(centre + half_width, fit),
        )
