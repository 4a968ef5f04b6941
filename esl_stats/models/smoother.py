"""The base class of linear smoothers, whose fit at x is a weighted sum l(x)'y.

A setting is a value of the flexibility parameter, such as k, a span or a basis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from .. import options
from .._numerics import Floats, Mask
from .._numerics.lstsq.solver import MAX_MATRIX_ELEMENTS
from .._numerics.metrics import CoordinateTransform
from .._numerics.rows import select_evenly_spaced_rows
from ..data import arrays
from ..data.model_data import ModelData
from ..errors import InputError, warn
from .fits import Fits, FitsFromWeights, TwicedFits
from .intervals.limits import INTERVAL_KINDS
from .intervals.smoothers import ClassicalIntervals, RobustIntervals
from .tuning import TuningResult
from .validation import (
    describe_nan_rows,
    get_fitted_attribute,
    record_features,
    start_fit,
    validate_queries,
)

# Inputs whose scales are within this ratio of each other gain nothing from scaling.
_MAX_SIMILAR_SCALE_RATIO = 1.3
_MIN_ROWS_TO_RETUNE = 20

# A `Fits`, and the setting at which to evaluate it.
type FitsAndSetting = tuple[Fits, Any]


@dataclass(eq=False)
class TrainedModel:
    """A model fitted to one training set, with its selected setting."""

    model: Any  # a Smoother or a scikit-learn estimator
    training: ModelData
    fits: Fits
    tuning: TuningResult
    scaled: bool = False  # whether distances are in standard deviations

    @property
    def setting(self) -> Any:
        return self.tuning.setting

    def predict(self, Q: Floats) -> Floats:
        """Return the fit of the first response at each query."""
        return self.fits.predict(Q, [self.setting])[0, 0]

    def compute_variances(self, Q: Floats) -> Floats:
        """Return the variance of the fit at each query, for unit noise variance."""
        return self.fits.compute_variances(Q, self.setting)

    def validate_leave_one_out(self) -> None:
        """Raise `InputError` if the setting is invalid with one row held out."""
        self.model.validate_held_out_setting(self.setting, len(self.fits.X))

    @cached_property
    def df(self) -> float:
        return float(self.fits.compute_leverage([self.setting]).sum())

    @cached_property
    def intervals(self) -> RobustIntervals:
        if not isinstance(self.model, Smoother):
            raise InputError(
                "Intervals require an esl_stats.Smoother, such as Additive()."
            )
        return RobustIntervals(self)

    @cached_property
    def classical_intervals(self) -> ClassicalIntervals:
        return ClassicalIntervals(self)


class Smoother(RegressorMixin, BaseEstimator):
    """Base class of regressors whose fit is a weighted sum of the training responses.

    A custom smoother needs only `row_weights`. Set ``uses_distances`` if it should
    receive scaled inputs when fitted to a table. A smoother that tunes itself also
    overrides `is_tuned` and `choose`.

    Parameters
    ----------
    None; a subclass stores its own in ``__init__``.

    Attributes
    ----------
    df_ : float
        Effective degrees of freedom, the trace of the smoother matrix L.
    sigma_ : float
        The noise standard deviation, from RSS / (n - 2 tr L + tr L'L).
    loo_path_ : pandas.Series or None
        The held-out error of each candidate setting, if the setting was tuned.
    scale_ : bool
        Whether distances are in standard deviations.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> class Mean(es.Smoother):
    ...     def row_weights(self, X, Q):
    ...         return np.full((len(Q), len(X)), 1 / len(X))
    >>> Mean().fit([[0], [1]], [2, 4]).predict([[7]])
    array([3.])
    """

    # The "family" coordinate in results. If it is empty, the class name is used.
    family: ClassVar[str] = ""
    uses_distances: ClassVar[bool] = False
    # The cause that the warning about NaN predictions reports.
    undefined_reason: ClassVar[str] = "the row weights are NaN."
    n_features_in_: int
    trained_: TrainedModel

    def row_weights(self, X: Floats, Q: Floats) -> Floats:
        """Return l(x) for each query in Q, shaped (queries, rows of X)."""
        raise NotImplementedError(
            f"{type(self).__name__} must define row_weights or make_fits."
        )

    @property
    def setting_name(self) -> str | None:
        """The name of the parameter whose values one `Fits` evaluates together."""
        return None

    @property
    def is_tuned(self) -> bool:
        """Whether the model selects its own flexibility."""
        name = self.setting_name
        return name is not None and options.is_loo(getattr(self, name))

    @property
    def has_setting_in_input_units(self) -> bool:
        return False

    def validate_parameters(self, row_count: int, p: int) -> None:
        """Raise `InputError` if a parameter is invalid for shape (row_count, p)."""

    def validate_held_out_setting(self, setting: Any, row_count: int) -> None:
        """Raise `InputError` if ``setting`` is invalid with one row held out."""
        if row_count < 2:
            raise InputError("Leave-one-out needs at least 2 training rows.")

    def make_fits(self, training: ModelData, scaled: bool) -> Fits:
        """Return the object that computes fits for any value of the setting."""
        return FitsFromWeights(
            training.X,
            training.Y,
            self.build_distance_transform(training, scaled),
            self.row_weights,
        )

    def choose(self, training: ModelData, scaled: bool) -> TuningResult:
        """Select the setting for ``training``, with or without scaled inputs."""
        name = self.setting_name
        return TuningResult(None if name is None else getattr(self, name))

    def make_tuned_copy(self) -> Smoother | None:
        """Return a copy that tunes its setting, or None if there is no such model."""
        return None

    def refit_if_oversmoothed(self, trained: TrainedModel) -> TrainedModel:
        """Return a tuned fit if it is more flexible than ``trained``, else ``trained``.

        Flexibility is measured by the median variance of the fit.
        """
        X = trained.training.X
        tuned_model = None if self.is_tuned else self.make_tuned_copy()
        if tuned_model is None or len(X) < _MIN_ROWS_TO_RETUNE:
            return trained
        Q = X[select_evenly_spaced_rows(50, X)]
        return max(
            trained,
            tuned_model.train(trained.training),
            key=lambda candidate: np.median(candidate.compute_variances(Q)),
        )

    def make_low_bias_fits(self, trained: TrainedModel) -> FitsAndSetting:
        """Return a less biased smoother of the same rows, to centre intervals on."""
        return TwicedFits(trained.fits, trained.setting), None

    def describe_setting(self, trained: TrainedModel) -> str:
        """Return the selected setting as text, such as "k=5"."""
        if not isinstance(trained.setting, int | float):
            return ""
        return f"{self.setting_name}={trained.setting:.4g}"

    def build_distance_transform(
        self, training: ModelData, scaled: bool
    ) -> CoordinateTransform:
        """Return the coordinate system in which distances are measured."""
        X = training.X
        if not scaled:
            return CoordinateTransform.fit_identity(X)
        has_formula = training.spec.formula is not None
        if getattr(self, "scale", None) and not has_formula:
            return CoordinateTransform.fit_standardised(X)
        categories = [term.columns for term in training.spec.categorical_terms]
        if has_formula:  # treat each other binary column as a category
            is_binary = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
            for columns in categories:
                is_binary[columns] = False
            categories += [range(j, j + 1) for j in np.flatnonzero(is_binary)]
        return CoordinateTransform.fit_standardised(
            X[~training.outlier_rows], categories
        )

    def _list_scaling_candidates(self, training: ModelData) -> list[bool]:
        """Return the values of ``scaled`` to compare by held-out error."""
        scale = getattr(self, "scale", None)
        if scale is not None:
            return [bool(scale)]
        if (
            not self.uses_distances
            or self.has_setting_in_input_units
            or training.X.shape[1] == 1
        ):
            return [False]
        if training.spec.formula is not None:  # a table's units are arbitrary
            return [True]
        if not self.is_tuned:
            return [False]
        factors = Smoother.build_distance_transform(self, training, scaled=True).scale
        min_factor = factors.min(initial=np.inf, where=factors > 0)
        if factors.max() <= _MAX_SIMILAR_SCALE_RATIO * min_factor:
            return [False]
        return [False, True]

    def train(self, training: ModelData) -> TrainedModel:
        """Fit to validated arrays, without modifying ``self``."""
        results = {
            scaled: self.choose(training, scaled)
            for scaled in self._list_scaling_candidates(training)
        }
        scaled = min(results, key=lambda key: min(results[key].errors, default=0.0))
        fits = self.make_fits(training, scaled)
        return TrainedModel(self, training, fits, results[scaled], scaled)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to X, shaped (rows, inputs), and one response per row. Both are copied.

        With ``groups``, tuning holds out whole groups, and intervals account for
        correlation within groups.
        """
        training = arrays.attach_response(start_fit(self, X, y), y)
        return self.fit_training(arrays.attach_groups(training, groups))

    def fit_training(self, training: ModelData) -> Self:
        """Fit to validated arrays, and set the fitted attributes."""
        self.validate_parameters(*training.X.shape)
        self.trained_ = self.train(training)
        record_features(self, training)
        if self.setting_name is not None:
            setattr(self, f"{self.setting_name}_", self.trained_.setting)
        self.scale_ = self.trained_.scaled
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "trained_" in vars(self)

    def _warn_if_undefined(self, values: Floats, subject: str = "The fit") -> Floats:
        """Return ``values``, with a warning if any is NaN."""
        if rows := describe_nan_rows(values):
            warn(f"{subject} is undefined (NaN) for {rows}: {self.undefined_reason}")
        return values

    def predict(self, X: Any) -> Floats:
        """Return the fit at each row; NaN, with a warning, if it is undefined."""
        return self._warn_if_undefined(
            get_fitted_attribute(self).predict(validate_queries(self, X).X)
        )

    def loo_predict(self) -> Floats:
        """Predict each training row from the other rows.

        The result equals refitting without the row, with the setting, knots, centres
        and scaling held fixed.
        """
        trained: TrainedModel = get_fitted_attribute(self)
        trained.validate_leave_one_out()
        return self._warn_if_undefined(
            trained.fits.predict_held_out([trained.setting])[0, 0],
            "The leave-one-out fit",
        )

    def smoother_matrix(self, X: Any = None) -> Floats:
        """Return the weights l(x), shaped (rows of X, training rows).

        By default X is the training inputs.
        """
        trained: TrainedModel = get_fitted_attribute(self)
        Q = trained.training.X if X is None else validate_queries(self, X).X
        row_count = len(trained.training.X)
        if len(Q) * row_count > MAX_MATRIX_ELEMENTS:
            raise InputError(
                f"The smoother matrix would be {len(Q):,} by {row_count:,}, over the "
                f"limit of {MAX_MATRIX_ELEMENTS * 8 // 2**30} GiB. Pass fewer rows of "
                "X per call."
            )
        weights = trained.fits.compute_weights(Q, trained.setting)
        self._warn_if_undefined(weights[:, 0])
        return weights

    def extrapolated(self, X: Any) -> Mask:
        """Return a mask of the rows outside the training range of any input."""
        return arrays.find_extrapolated_rows(
            validate_queries(self, X).X, get_fitted_attribute(self).training.X
        )

    @property
    def loo_path_(self) -> pd.Series | None:
        trained: TrainedModel = get_fitted_attribute(self)
        _, candidates, errors = trained.tuning
        if not candidates:
            return None
        index = pd.Index(
            [value if np.isscalar(value) else repr(value) for value in candidates],
            name=self.setting_name,
        )
        path = pd.Series(errors, index, name="loo_error").replace(np.inf, np.nan)
        return path.sort_index() if index.dtype.kind in "if" else path

    @property
    def df_(self) -> float:
        return get_fitted_attribute(self).df

    @property
    def sigma_(self) -> float:
        return get_fitted_attribute(self).classical_intervals.sigma

    def predict_interval(
        self,
        X: Any,
        kind: str = "confidence",
        *,
        alpha: float = 0.05,
        method: str = "robust",
    ) -> pd.DataFrame:
        """Return a frame of ``fit``, its standard error ``se``, ``lower``, ``upper``.

        A "confidence" interval covers the true function at one point, a "band" covers
        it at all points simultaneously, and a "prediction" interval covers a new
        response. They account for smoothing bias, unequal noise variance and groups,
        so they need not be centred on the fit. ``method="classical"`` accounts for none
        of these: it is the fit plus or minus t sigma |l(x)|, as in R's ``loess``.
        """
        options.validate_choice("method", method, ("robust", "classical"))
        is_robust = method == "robust"
        options.validate_choice(
            "kind", kind, INTERVAL_KINDS if is_robust else ("confidence", "prediction")
        )
        options.validate_number("alpha", alpha, 0, 1)
        queries = validate_queries(self, X)
        trained: TrainedModel = get_fitted_attribute(self)
        intervals = trained.intervals if is_robust else trained.classical_intervals
        limits = intervals.compute_limits(queries.X, kind, alpha)
        self._warn_if_undefined(limits.fit)
        return limits.to_frame(queries.source_index)
