"""The registry of covariance estimators for `ols`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ..._numerics import Floats, Indices
from ..._numerics.rows import sum_by_group
from ...errors import InputError
from ..statsmodels_import import import_statsmodels


class Dependence(NamedTuple):
    """The dimensions of a regression and the dependence structure of its rows."""

    rows: int  # the number of observations
    rank: int  # of the design matrix, including absorbed fixed effects
    groups: Sequence[Indices] = ()  # zero-based cluster codes of each cluster variable
    time_order: Indices | slice = slice(None)  # sorts the rows by time
    lags: int = 0  # the maximum lag of a HAC estimator


@dataclass(frozen=True)
class Covariance:
    """A sandwich covariance estimator, for `register_covariance`.

    Parameters
    ----------
    meat : function
        ``meat(scores, dependence)`` estimates the covariance of the column sums of
        ``scores``, which has shape (rows, columns). ``dependence`` has the attributes
        ``rows``, ``rank``, ``groups``, ``time_order`` and ``lags``.
    leverage_power : float
        Residuals are first multiplied by ``(I - H) ** -leverage_power``, where H is
        the leverage of the row, or the cluster's block of the hat matrix.
    small_sample_df : bool
        Whether tests use Bell-McCaffrey degrees of freedom, which assume
        ``leverage_power=0.5``.
    uses : {None, "cluster", "maxlags"}
        The option of `ols` that the estimator requires.
    additive : bool
        Whether ``meat`` can be evaluated on blocks of rows and summed, which saves
        memory.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.Covariance(lambda scores, dependence: scores.T @ scores).leverage_power
    0.0
    """

    meat: Callable[[Floats, Dependence], Floats]
    leverage_power: float = 0.0
    small_sample_df: bool = False
    uses: str | None = None
    additive: bool = False


def _compute_hc_meat(scores: Floats, dependence: Dependence) -> Floats:
    """Compute White's heteroskedasticity-consistent meat."""
    return scores.T @ scores


def _compute_hc1_meat(scores: Floats, dependence: Dependence) -> Floats:
    """Compute White's meat with the correction n / (n - rank)."""
    df_resid = max(dependence.rows - dependence.rank, 1)
    return scores.T @ scores * (dependence.rows / df_resid)


def _compute_cluster_meat(scores: Floats, dependence: Dependence) -> Floats:
    """Compute the one-way cluster-robust meat, with no correction."""
    sums = sum_by_group(scores, dependence.groups[0])
    return sums.T @ sums


def _compute_cr1_meat(scores: Floats, dependence: Dependence) -> Floats:
    """Compute the cluster-robust meat with Stata's small-sample correction.

    The two-way meat is the sum of the one-way meats, minus the meat for the
    intersection of the two clusterings (Cameron, Gelbach and Miller).
    """

    def compute_one_way_meat(groups: Indices) -> Floats:
        sums = sum_by_group(scores, groups)
        return sums.T @ sums * (len(sums) / max(len(sums) - 1, 1))

    meat = compute_one_way_meat(dependence.groups[0])
    if len(dependence.groups) == 2:
        first, second = dependence.groups
        intersection, _ = pd.factorize(first * (second.max() + 1) + second)
        meat += compute_one_way_meat(second)
        meat -= compute_one_way_meat(intersection)
    return meat * ((dependence.rows - 1) / max(dependence.rows - dependence.rank, 1))


def _compute_hac_meat(scores: Floats, dependence: Dependence) -> Floats:
    """Compute the Newey-West meat, with Bartlett weights."""
    sandwich = import_statsmodels("stats.sandwich_covariance")
    return sandwich.S_hac_simple(scores[dependence.time_order], dependence.lags)


COVARIANCES: dict[str, Covariance | None] = {
    "classical": None,
    "robust": Covariance(
        _compute_hc_meat, leverage_power=0.5, small_sample_df=True, additive=True
    ),
    "HC0": Covariance(_compute_hc_meat, additive=True),
    "HC1": Covariance(_compute_hc1_meat, additive=True),
    "HC2": Covariance(_compute_hc_meat, leverage_power=0.5, additive=True),
    "HC3": Covariance(_compute_hc_meat, leverage_power=1.0, additive=True),
    "HAC": Covariance(_compute_hac_meat, uses="maxlags"),
    "CR1": Covariance(_compute_cr1_meat, uses="cluster"),
    "CR2": Covariance(
        _compute_cluster_meat, leverage_power=0.5, small_sample_df=True, uses="cluster"
    ),
}
_RESERVED_NAMES = {*COVARIANCES, "cluster"}


def register_covariance(name: str, covariance: Covariance) -> None:
    """Register a custom covariance estimator for ``ols(..., cov=name)``.

    Parameters
    ----------
    name : str
        Must differ from the names of the built-in estimators.
    covariance : Covariance

    Examples
    --------
    >>> import esl_stats as es
    >>> doubled = es.Covariance(lambda scores, _: 2 * scores.T @ scores)
    >>> es.register_covariance("doubled", doubled)
    >>> es.ols(X=[0, 1, 2, 3], y=[1, 0, 3, 2], cov="doubled").cov_type
    'doubled'
    """
    if name in _RESERVED_NAMES:
        raise InputError(f"name={name!r} is a built-in covariance. Use another name.")
    if not isinstance(covariance, Covariance):
        raise InputError(
            f"covariance={covariance!r} is not a Covariance. Pass Covariance(meat)."
        )
    COVARIANCES[name] = covariance
