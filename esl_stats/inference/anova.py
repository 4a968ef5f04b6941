"""Analysis of variance: Wald tests by term, and between nested fits."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._numerics import Floats
from .._numerics.lstsq.factor import compute_added_subspace, compute_term_coordinates
from ..data.terms import Term
from ..errors import InputError, warn
from .covariance.standard_errors import SandwichStandardErrors
from .estimates import OLSEstimates
from .hypotheses import compute_wald_test, warn_undefined_test

# Fits are nested if all their principal cosines are within this tolerance of 1.
_NESTING_TOLERANCE = 1e-10


def _decorrelate_directions(
    fit: OLSEstimates, directions: Floats, higher_directions: Floats
) -> Floats:
    """Make a term's directions uncorrelated with those of the terms that contain it.

    This is the hypothesis of the type II tests in statsmodels and R's car.
    """
    is_empty = not len(directions) or not len(higher_directions)
    if is_empty or not isinstance(fit.standard_errors, SandwichStandardErrors):
        return directions
    weighted = higher_directions @ fit.standard_errors.meat
    slopes = np.linalg.lstsq(weighted @ higher_directions.T, weighted @ directions.T)[0]
    return np.linalg.qr((directions - slopes.T @ higher_directions).T).Q.T


def build_anova_table(fit: OLSEstimates, *, is_sequential: bool) -> pd.DataFrame:
    """Return the type I (``is_sequential``) or type II table."""
    factor = fit.linear_fit.solution.factor
    R = compute_term_coordinates(factor)
    terms = fit.column_terms

    def list_columns(terms: Iterable[Term]) -> list[int]:
        return [fit.first_slope_index + j for term in terms for j in term.columns]

    rows = []
    for i, term in enumerate(terms):
        if is_sequential:
            base_terms = terms[:i]
            higher_terms = []
        else:
            base_terms = [other for other in terms if not other.factors >= term.factors]
            higher_terms = [other for other in terms if other.factors > term.factors]
        base_columns = [*range(fit.first_slope_index), *list_columns(base_terms)]
        columns = list_columns([term])
        if not columns:
            directions = R[:0, : len(R)]
        elif factor.aliased.size or higher_terms:
            directions = compute_added_subspace(factor, R, base_columns, columns)
        elif is_sequential:  # at full rank the directions are the coordinate axes
            directions = np.eye(len(R))[columns]
        else:
            directions = np.linalg.qr(factor.to_orthonormal[columns].T).Q.T
        sum_of_squares = float(np.sum((directions @ fit.projection) ** 2))
        if higher_terms:
            higher_columns = list_columns(higher_terms)
            higher_directions = compute_added_subspace(
                factor, R, base_columns + columns, higher_columns
            )
            directions = _decorrelate_directions(fit, directions, higher_directions)
        df = len(directions)
        F, p_value, _ = compute_wald_test(fit, directions)
        rows.append([df, sum_of_squares, sum_of_squares / (df or np.nan), F, p_value])
    table = pd.DataFrame(
        [*rows, [fit.df_resid, fit.ssr, fit.scale, np.nan, np.nan]],
        index=[*(term.name for term in terms), "Residual"],
        columns=["df", "sum_sq", "mean_sq", "F", "PR(>F)"],
    )
    undefined_terms = [
        term.name for term, (*_, F, _) in zip(terms, rows) if np.isnan(F)
    ]
    if undefined_terms:
        warn(
            f"F is undefined for {', '.join(undefined_terms)}: the term is collinear "
            "with the others, or its variance is undefined."
        )
    return table


def compare_nested_fits(first: OLSEstimates, second: OLSEstimates) -> pd.DataFrame:
    """Test the larger fit against the smaller, under the larger one's covariance."""
    fits = [first, second]
    if len({tuple(effect.name for effect in fit.spec.absorbed) for fit in fits}) > 1:
        fits = [fit.indicator_fit for fit in fits]
    small, large = sorted(fits, key=lambda fit: -fit.df_resid)
    if not small.model_data.index.equals(large.model_data.index):
        raise InputError(
            f"The fits use different rows ({small.nobs:,} and {large.nobs:,}), so they "
            "cannot be compared. Drop the incomplete rows first, and fit both to that "
            "table."
        )
    has_same_weights = np.array_equal(
        small.observation_weights, large.observation_weights
    )
    if not (
        has_same_weights and np.array_equal(small.model_data.y, large.model_data.y)
    ):
        raise InputError(
            "The fits have different rows, responses or weights. Fit both to the same "
            "data."
        )
    for fit in fits:
        fit.model_data.verify_checksum()
    overlap = (
        small.regression.compute_orthonormal_columns().T
        @ large.regression.compute_orthonormal_columns()
    )
    _, cosines, directions = np.linalg.svd(overlap)
    min_cosine = 1 - _NESTING_TOLERANCE - 10 * large.regression.leverage_tolerance
    if small.df_resid == large.df_resid or not (cosines >= min_cosine).all():
        raise InputError(
            "The fits are not nested: the terms of one must be a proper subset of the "
            "other's. Use compare for non-nested models."
        )
    added_directions = directions[len(cosines) :]
    F, p_value, _ = compute_wald_test(large, added_directions)
    if np.isnan(F):
        warn_undefined_test(large, is_estimable=True)
    sum_of_squares = float(np.sum((added_directions @ large.projection) ** 2))
    rows = [
        [small.df_resid, small.ssr, np.nan, np.nan, np.nan, np.nan],
        [large.df_resid, large.ssr, len(added_directions), sum_of_squares, F, p_value],
    ]
    columns = ["df_resid", "ssr", "df_diff", "ss_diff", "F", "Pr(>F)"]
    return pd.DataFrame(rows, columns=columns)
