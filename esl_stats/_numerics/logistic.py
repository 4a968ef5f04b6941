"""Logistic regression with a ridge penalty, by Newton's method."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from . import Floats

_MAX_ITERATIONS = 50
# Iteration stops when the predicted reduction in deviance falls below this.
_CONVERGENCE_TOLERANCE = 1e-7


class LogisticFit(NamedTuple):
    """The result of `fit_logistic`."""

    coef: Floats
    probability: Floats  # fitted P(y = 1) of each row
    hessian: Floats  # second derivatives of ``loss`` with respect to ``coef``
    loss: float  # negative penalised log-likelihood


def fit_logistic(
    B: Floats, y: Floats, ridge: Floats, start: Floats | None = None
) -> LogisticFit:
    """Maximise the log-likelihood of 0/1 responses y minus sum(ridge * coef^2) / 2.

    B is the design matrix, ``ridge`` has one penalty per column, and ``start`` holds
    the initial coefficients (zero by default).
    """

    def compute_loss(coef: Floats) -> float:
        log_odds = B @ coef
        row_losses = np.logaddexp(0, log_odds) - y * log_odds
        return float(row_losses.sum() + ridge @ coef**2 / 2)

    coef = np.zeros(B.shape[1]) if start is None else start
    loss = compute_loss(coef)
    for _ in range(_MAX_ITERATIONS):
        p = expit(B @ coef)
        weighted_design = B * np.sqrt(p * (1 - p))[:, None]
        hessian = weighted_design.T @ weighted_design + np.diag(ridge)
        score = B.T @ (y - p) - ridge * coef
        step = np.linalg.solve(hessian, score)
        if score @ step < _CONVERGENCE_TOLERANCE:
            break
        while compute_loss(coef + step) > loss and abs(step).max() > 1e-10:
            step /= 2
        coef = coef + step
        loss = compute_loss(coef)
    return LogisticFit(coef=coef, probability=p, hessian=hessian, loss=loss)
