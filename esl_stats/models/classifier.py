"""Classification by regression on class indicators."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_regressor

from .. import options
from .._numerics import Floats, Labels
from ..data import arrays
from ..data.response import attach_class_labels
from ..errors import InputError, warn
from . import votes
from .external import ExternalFits
from .least_squares import LeastSquares, is_plain_least_squares
from .smoother import Smoother, TrainedModel
from .tuning import TuningResult
from .validation import (
    describe_nan_rows,
    get_fitted_attribute,
    start_fit,
    validate_queries,
)


class Boundary(NamedTuple):
    """The hyperplane intercept + coef'x = threshold. The second class lies above it."""

    intercept: float
    coef: Floats
    threshold: float


class Classifier(ClassifierMixin, BaseEstimator):
    """A smoother fitted to 0/1 class indicators and thresholded (ESL equation 2.7).

    With `KNN` this is the majority vote, and nearer rows break a tie. With more than
    two classes, the class with the largest fit is predicted. Tuning minimises the
    Brier score.

    Parameters
    ----------
    estimator : smoother or scikit-learn regressor, optional
        By default `LeastSquares`.
    threshold : float
        For two classes: the fit above which the second sorted label is predicted.

    Attributes
    ----------
    classes_ : array
    estimator_
        The fitted smoother.
    boundary_ : Boundary
        The decision boundary, for `LeastSquares` without a basis and two classes.

    Examples
    --------
    >>> import esl_stats as es
    >>> classifier = es.Classifier(es.KNN(1)).fit([[0], [1]], ["no", "yes"])
    >>> classifier.predict([[0.9]]).tolist()
    ['yes']
    """

    n_features_in_: int
    estimator_: Any

    def __init__(self, estimator: Any = None, threshold: float = 0.5) -> None:
        self.estimator = estimator
        self.threshold = threshold

    @property
    def regressor(self) -> BaseEstimator:
        """The unfitted model of the indicators."""
        regressor = LeastSquares() if self.estimator is None else self.estimator
        if not isinstance(regressor, BaseEstimator) or not is_regressor(regressor):
            raise InputError(
                f"Classifier needs a regressor such as KNN(15), not {regressor!r}. "
                "To sweep, use sweep(Classifier(...), ...)."
            )
        return regressor

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to X, shaped (rows, inputs), and one label per row.

        With ``groups``, tuning holds out whole groups.
        """
        inputs = start_fit(self, X, y)
        regressor = clone(self.regressor)
        training = arrays.attach_groups(attach_class_labels(inputs, y), groups)
        self.classes_ = np.asarray(training.spec.classes)
        self._threshold = validate_threshold(self.threshold, len(self.classes_))
        if isinstance(regressor, Smoother):
            self.estimator_ = regressor.fit_training(training)
            self.trained_ = regressor.trained_
        else:
            fits = ExternalFits(regressor, training)
            self.estimator_ = fits.models[0] if len(fits.models) == 1 else fits.models
            self.trained_ = TrainedModel(regressor, training, fits, TuningResult(None))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "trained_" in vars(self)

    def _compute_margins(self, Q: Floats | None, *, allow_nan: bool) -> Floats:
        """Return margins shaped (indicators, queries); leave-one-out if Q is None.

        An undefined margin gives a warning if ``allow_nan``, and otherwise an error.
        """
        fits = get_fitted_attribute(self).fits
        settings = [self.trained_.setting]
        values = votes.predict_or_hold_out(fits, settings, Q)
        margins = votes.compute_margins(fits, settings, values, self._threshold, Q)[0]
        if row_description := describe_nan_rows(margins[0]):
            reason = getattr(
                self.estimator_, "undefined_reason", "the estimator returned NaN."
            )
            message = f"The fit is undefined for {row_description}: {reason}"
            if not allow_nan:
                raise InputError(message)
            warn(message)
        return margins

    def _predict_labels(self, Q: Floats | None) -> Labels:
        margins = self._compute_margins(Q, allow_nan=False)
        return self.classes_[votes.select_classes(margins)]

    def decision_function(self, X: Any) -> Floats:
        """Return the fit minus the threshold.

        The shape is (rows,) for two classes, and otherwise (rows, classes).
        """
        Q = validate_queries(self, X).X
        margins = self._compute_margins(Q, allow_nan=True)
        return margins[0] if len(margins) == 1 else margins.T

    def predict_proba(self, X: Any) -> Floats:
        """Return the fits clipped to [0, 1] and normalised, shaped (rows, classes)."""
        Q = validate_queries(self, X).X
        margins = self._compute_margins(Q, allow_nan=True)
        probabilities = votes.compute_probabilities(margins + self._threshold)
        if self._threshold == 0.5:
            # Add one ulp to the winner of a tie, so that argmax agrees with predict.
            winner_index = np.arange(len(Q)), votes.select_classes(margins)
            winner_probabilities = probabilities[winner_index]
            is_tied = (probabilities >= winner_probabilities[:, None]).sum(axis=1) > 1
            probabilities[winner_index] = np.where(
                is_tied,
                np.nextafter(probabilities.max(axis=1), 1),
                winner_probabilities,
            )
        return probabilities

    def predict(self, X: Any) -> Labels:
        """Return the class of each row. Raise `InputError` if any fit is undefined."""
        return self._predict_labels(validate_queries(self, X).X)

    def loo_predict(self) -> Labels:
        """Classify each training row from the other rows, without retuning."""
        if isinstance(get_fitted_attribute(self).model, Smoother):
            self.trained_.validate_leave_one_out()
        return self._predict_labels(None)

    @property
    def df_(self) -> float:
        return get_fitted_attribute(self, "estimator_").df_

    @property
    def coef_(self) -> Floats:
        return get_fitted_attribute(self, "estimator_").coef_

    @property
    def intercept_(self) -> float | Floats:
        return get_fitted_attribute(self, "estimator_").intercept_

    @property
    def boundary_(self) -> Boundary:
        estimator: LeastSquares = get_fitted_attribute(self, "estimator_")
        if not is_plain_least_squares(estimator) or len(self.classes_) > 2:
            raise AttributeError(
                "boundary_ exists only for LeastSquares() without a basis, and two "
                "classes."
            )
        fit = estimator.linear_fit
        [coef] = (
            fit.compute_zero_filled_coef() if fit.drops_aliased else fit.compute_coef()
        )
        return Boundary(float(coef[0]), coef[1:], self._threshold)


def validate_threshold(threshold: Any, class_count: int) -> float:
    """Return ``threshold`` as a float. It must be 0.5 for more than two classes."""
    if options.validate_number("threshold", threshold) != 0.5 and class_count > 2:
        raise InputError(
            f"threshold={threshold} applies to two classes, but y has {class_count}. "
            "Leave it at 0.5."
        )
    return float(threshold)
