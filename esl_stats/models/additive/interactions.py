"""Detection of pairwise interactions in the residuals of an additive model."""

import math

import numpy as np
from scipy.special import chdtrc

from ..._numerics import Floats, Indices
from ..._numerics.rows import sum_by_group
from .penalised import PenalisedFit
from .terms import AdditiveDesign, Pair

_MAX_CANDIDATE_PAIRS = 12
_MAX_PAIRS_PER_ROUND = 3
_FAMILYWISE_ALPHA = 0.05
_TESTED_SPLINE_COLUMNS = 2  # the linear column and the smoothest nonlinear one


def _screen_pairs(design: AdditiveDesign, B: Floats, residuals: Floats) -> list[Pair]:
    """Return the new pairs with the largest score statistic of any column product."""
    blocks = [
        design.get_leading_columns(B, j, _TESTED_SPLINE_COLUMNS)
        for j in range(len(design.main_effects))
    ]
    U = np.hstack(blocks)
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    squared_scores = sum(((U.T * column) @ U) ** 2 for column in residuals.T)
    squared_columns = U * U
    variances = (squared_columns.T * np.sum(residuals**2, axis=1)) @ squared_columns
    statistics = squared_scores / (variances + 1e-300)
    for axis in (0, 1):  # take the maximum over the columns of each input
        statistics = np.maximum.reduceat(statistics, starts, axis)
    pairs = np.triu_indices(len(blocks), 1)
    order = np.argsort(-statistics[pairs], kind="stable")
    top_pairs = np.transpose(pairs)[order[: _MAX_CANDIDATE_PAIRS + len(design.pairs)]]
    new_pairs = [(a, b) for a, b in top_pairs.tolist() if (a, b) not in design.pairs]
    return new_pairs[:_MAX_CANDIDATE_PAIRS]


def _compute_score_p_value(
    columns: Floats, residuals: Floats, groups: Indices | None
) -> float:
    """Return the heteroskedasticity- and cluster-robust p-value of ``columns``."""
    scores = sum_by_group(
        np.einsum("ij,ik->ijk", columns, residuals).reshape(len(columns), -1), groups
    )
    total = scores.sum(axis=0)
    centred = scores - total / len(scores)
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
    is_kept = eigenvalues > 1e-10 * eigenvalues[-1]
    df = is_kept.sum()
    if not df or len(scores) < 3 * df:
        return 1.0
    statistic = np.sum((total @ eigenvectors[:, is_kept]) ** 2 / eigenvalues[is_kept])
    return chdtrc(df, statistic)


def find_interactions(
    fit: PenalisedFit, X: Floats, Y: Floats, groups: Indices | None
) -> list[Pair]:
    """Return the most significant new pairs, with a Bonferroni correction."""
    design = fit.design
    B = design.build_matrix(X)
    residuals = Y - fit.gram.response_mean - B @ fit.coef
    if np.sum(residuals**2) <= 1e-14 * fit.gram.YY:  # the fit is exact
        return []
    candidates = _screen_pairs(design, B, residuals)
    if not candidates:
        return []
    blocks = [
        design.build_interaction(B, pair, _TESTED_SPLINE_COLUMNS) for pair in candidates
    ]
    new_columns = np.hstack(blocks)
    # Remove the part of the new columns that the model can already fit.
    new_columns -= B @ (fit.T @ (fit.T.T @ (B.T @ new_columns)))
    stops = np.cumsum([block.shape[1] for block in blocks])
    p_values = {}
    for pair, columns in zip(candidates, np.hsplit(new_columns, stops)):
        p_value = _compute_score_p_value(columns, residuals, groups)
        if all(design.main_effects[j].spline is not None for j in pair):
            # Also test the linear-by-linear product, the most common interaction.
            linear_p_value = _compute_score_p_value(columns[:, :1], residuals, groups)
            p_value = 2 * min(p_value, linear_p_value)
        p_values[pair] = p_value
    candidates.sort(key=p_values.__getitem__)
    # A much weaker pair may be an artefact of the strongest, so it is deferred to the
    # next round.
    max_p_value = min(
        _FAMILYWISE_ALPHA / math.comb(len(design.main_effects), 2),
        max(p_values[candidates[0]], 1e-300) ** 0.5,
    )
    return [
        pair
        for pair in candidates[:_MAX_PAIRS_PER_ROUND]
        if p_values[pair] <= max_p_value
    ]
