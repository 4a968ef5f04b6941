"""Logistic fits: the linear classification baseline, and a Bayes error estimate."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from ..._numerics import Floats, Labels
from ..._numerics.logistic import fit_logistic
from ..._numerics.metrics import CoordinateTransform
from ..._numerics.rows import select_evenly_spaced_rows

# Applies to whitened inputs, and keeps the coefficients finite for separable classes.
_RIDGE_PENALTY = 1e-3
_MAX_KERNEL_ROWS = 3000
_MAX_KERNEL_CENTRES = 100
_MIN_KERNEL_EIGENVALUE = 1e-3
_KERNEL_BANDWIDTHS = (0.3, 0.5, 0.85)  # times the square root of the number of inputs
# Prior standard deviations of the log odds about a linear function.
_KERNEL_AMPLITUDES = (0.7, 1.5, 3.0, 6.0)
_LINEAR_PRIOR_PRECISION = 0.1


class Logistic(ClassifierMixin, BaseEstimator):
    """Logistic regression on whitened inputs, invariant to units and collinearity."""

    def _build_design(self, X: Any) -> Floats:
        return np.column_stack([np.ones(len(X)), self.whitener_(np.asarray(X, float))])

    def fit(self, X: Any, y: Any) -> Self:
        self.whitener_ = CoordinateTransform.fit_whitened(np.asarray(X, float))
        self.classes_ = np.unique(y)
        class_count = len(self.classes_)
        design = self._build_design(X)
        if class_count > 2:
            from sklearn.linear_model import LogisticRegression  # slow to import

            model = LogisticRegression(alpha=0.1, solver="newton-cg", tol=1e-6)
            model.fit(design[:, 1:], y)
            self.coef_ = np.vstack([model.intercept_, model.coef_.T])
        else:
            penalties = np.full(design.shape[1], _RIDGE_PENALTY)
            coef = fit_logistic(design, 1.0 * (y == self.classes_[-1]), penalties).coef
            # A training fold may have only one class.
            self.coef_ = np.column_stack([-coef / 2, coef / 2])[:, -class_count:]
        return self

    def predict_proba(self, X: Any) -> Floats:
        return softmax(self._build_design(X) @ self.coef_, axis=1)

    def predict(self, X: Any) -> Labels:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _compute_nystroem_features(Z: Floats, centres: Floats, bandwidth: float) -> Floats:
    """Return features whose inner products approximate a Gaussian kernel."""

    def compute_kernel(A: Floats) -> Floats:
        squared_norms = np.sum(A**2, axis=1)[:, None] + np.sum(centres**2, axis=1)
        return np.exp(-(squared_norms - 2 * A @ centres.T) / (2 * bandwidth**2))

    eigenvalues, eigenvectors = np.linalg.eigh(compute_kernel(centres))
    is_kept = eigenvalues > _MIN_KERNEL_EIGENVALUE
    return compute_kernel(Z) @ (
        eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
    )


class _BayesianFit(NamedTuple):
    log_marginal_likelihood: float  # by Laplace's approximation
    error_rate: float  # the mean of min(p, 1 - p)
    coef: Floats


def _fit_bayesian_logistic(
    design: Floats, y: Floats, precisions: Floats, initial_coef: Floats | None
) -> _BayesianFit:
    fit = fit_logistic(design, y, precisions, initial_coef)
    log_determinants = np.log(precisions).sum() - np.linalg.slogdet(fit.hessian)[1]
    error_rate = float(np.mean(expit(-np.abs(design @ fit.coef))))
    return _BayesianFit(log_determinants / 2 - fit.loss, error_rate, fit.coef)


def estimate_bayes_error(Z: Floats, y: Floats) -> float:
    """Average the error rates of kernel logistic fits, weighted by marginal likelihood.

    ``Z`` holds scaled inputs, and ``y`` is 0 or 1.
    """
    squared_norms = np.sum(Z**2, axis=1).round(9)
    rows = select_evenly_spaced_rows(_MAX_KERNEL_ROWS, squared_norms, Z)
    Z = Z[rows]
    y = y[rows]
    centre_count = min(_MAX_KERNEL_CENTRES, len(Z))
    centres = Z[np.linspace(0, len(Z) - 1, centre_count).astype(int)]
    linear_design = np.column_stack([np.ones(len(Z)), Z])
    linear_precisions = np.full(linear_design.shape[1], _LINEAR_PRIOR_PRECISION)
    fits = [_fit_bayesian_logistic(linear_design, y, linear_precisions, None)]
    for bandwidth in _KERNEL_BANDWIDTHS:
        features = _compute_nystroem_features(
            Z, centres, bandwidth * np.sqrt(Z.shape[1])
        )
        design = np.hstack([linear_design, features])
        initial_coef = None
        for amplitude in _KERNEL_AMPLITUDES:
            precisions = np.append(
                linear_precisions, [amplitude**-2] * features.shape[1]
            )
            fits.append(_fit_bayesian_logistic(design, y, precisions, initial_coef))
            initial_coef = fits[-1].coef
    log_weights = np.array([fit.log_marginal_likelihood for fit in fits])
    # The linear boundary has as much prior weight as all the others together.
    log_weights[1:] -= np.log(len(fits) - 1)
    return float(softmax(log_weights) @ [fit.error_rate for fit in fits])
