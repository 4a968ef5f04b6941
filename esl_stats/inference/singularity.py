"""Rank, conditioning and linear dependencies of a design."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._numerics.lstsq.factor import compute_term_coordinates
from ..display import format_number
from ..errors import format_list
from .estimates import OLSEstimates

# Belsley, Kuh and Welsch: a near dependency has at least this condition index, and
# involves the columns with at least this variance-decomposition proportion.
_MIN_CONDITION_INDEX = 30.0
_MIN_VARIANCE_SHARE = 0.3
_MAX_LISTED_DEPENDENCIES = 20
_MAX_LISTED_NEAR_DEPENDENCIES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Singularity:
    """The singularity report of a fit.

    Parameters
    ----------
    is_singular : bool
    rank, columns : int
    condition_number : float
        Computed with the design columns scaled, and centred if there is an intercept.
        The condition number of X'X is its square. Infinite for a singular design.
    vif : Series
        Variance inflation of each slope; infinite for a column in an exact dependency.
    dependencies : list of str
        Each exact dependency as an equation.
    near_dependencies : list of (float, list of str)
        The condition index of each near dependency, and the columns involved.
    not_estimable : list of str

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols(X=[[0, 1], [1, 0], [2, 2], [3, 1]], y=[1, 0, 3, 3])
    >>> fit.singularity.is_singular
    False
    """

    is_singular: bool
    rank: int
    columns: int
    condition_number: float
    vif: pd.Series
    dependencies: list[str]
    near_dependencies: list[tuple[float, list[str]]]
    not_estimable: list[str]

    def format_findings(self) -> list[str]:
        """Return the whole report as sentences."""
        if self.is_singular:
            state = f"is singular: rank {self.rank} for {self.columns} columns"
        else:
            condition = format_number(self.condition_number, 3)
            state = f"has full rank ({self.rank}), with condition number {condition}"
        lines = [f"The design {state}."]
        for equation in self.dependencies[:_MAX_LISTED_DEPENDENCIES]:
            lines.append(f"Exact dependency: {equation}")
        unlisted_count = len(self.dependencies) - _MAX_LISTED_DEPENDENCIES
        if unlisted_count > 0:
            lines.append(f"Exact dependencies not listed: {unlisted_count:,}.")
        return lines + self.format_near_dependencies()

    def format_near_dependencies(self) -> list[str]:
        return [
            f"Nearly dependent (condition index {format_number(index, 3)}): "
            f"{format_list(names, 10)}. Their separate effects are poorly determined."
            for index, names in self.near_dependencies[:_MAX_LISTED_NEAR_DEPENDENCIES]
        ]

    def __repr__(self) -> str:
        return "\n".join(self.format_findings())


def diagnose_singularity(estimates: OLSEstimates) -> Singularity:
    """Return the report. Only the rank and column count include absorbed effects."""
    fit = estimates.linear_fit
    factor = fit.solution.factor
    names = np.array(estimates.column_names, dtype=object)
    # With absorbed effects alone, the only aliased column is the solver's placeholder.
    aliased = factor.aliased[: len(names)]
    first_slope_index = estimates.first_slope_index
    slopes = np.delete(np.arange(len(names)), aliased)[first_slope_index:]
    # Below the intercept's row, the triangular factor holds the centred columns.
    norms = np.linalg.norm(
        compute_term_coordinates(factor)[first_slope_index:, slopes], axis=0
    )
    scaled_inverse = factor.to_orthonormal[slopes, first_slope_index:] * norms[:, None]
    vif = np.full(len(names), np.inf)
    vif[slopes] = (scaled_inverse**2).sum(axis=1)
    condition_indices = np.ones(1)
    near_dependencies = []
    if slopes.size:
        vectors, singular_values, _ = np.linalg.svd(scaled_inverse)
        variance_shares = (vectors * singular_values) ** 2 / vif[slopes, None]
        condition_indices = singular_values / singular_values[-1]
        for index, shares in zip(condition_indices.tolist(), variance_shares.T):
            if index >= _MIN_CONDITION_INDEX:  # name at least two columns
                is_involved = shares >= min(_MIN_VARIANCE_SHARE, np.sort(shares)[-2])
                near_dependencies.append((index, names[slopes][is_involved].tolist()))
    is_dependent = fit.is_collinear if aliased.size else np.zeros(len(names), bool)
    vif[is_dependent] = np.inf
    return Singularity(
        is_singular=bool(aliased.size),
        rank=estimates.regression.rank,
        columns=estimates.regression.rank + len(aliased),
        condition_number=np.inf if aliased.size else float(condition_indices[0]),
        vif=pd.Series(vif, estimates.column_names, name="vif")[first_slope_index:],
        dependencies=list(fit.dependencies) if aliased.size else [],
        near_dependencies=near_dependencies,
        not_estimable=names[is_dependent].tolist(),
    )
