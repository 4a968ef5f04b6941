"""Conversion between classes and fits of 0/1 indicators, with tie-breaking.

A margin is the fit of an indicator minus the classification threshold. A setting is a
value of the flexibility parameter, such as k.
"""

import numpy as np

from .._numerics import Floats, Indices, Mask
from .._numerics.threads import map_blocks
from .fits import Fits, Settings

# Fits of indicators are of order one, so values this close differ only by rounding.
_TIE_TOLERANCE = 1e-12
# argmax transposes its input, which is fast only while a block fits in the cache.
_ARGMAX_BLOCK_QUERIES = 2048
_MAX_TIE_BREAK_BATCH_SIZE = 64


def select_classes(margins: Floats) -> Indices:
    """Return each query's class code from margins shaped (..., indicators, queries)."""
    if margins.shape[-2] == 1:
        return (margins[..., 0, :] > 0).view(np.int8)
    blocks = map_blocks(
        lambda block: margins[..., block].argmax(axis=-2),
        margins.shape[-1],
        _ARGMAX_BLOCK_QUERIES,
    )
    return np.concatenate(blocks, axis=-1)


def compute_probabilities(values: Floats) -> Floats:
    """Clip and normalise fits shaped (indicators, queries) to (queries, classes)."""
    clipped = values.clip(0, 1)
    if len(clipped) == 1:
        return np.column_stack([1 - clipped[0], clipped[0]])
    return (clipped / clipped.sum(axis=0)).T


def predict_or_hold_out(
    fits: Fits, settings: Settings, Q: Floats | None, rows: Indices | None = None
) -> Floats:
    """Predict at Q, or by leave-one-out if Q is None. ``rows`` selects a subset."""
    if Q is None:
        return fits.predict_held_out(settings, rows)
    return fits.predict(Q if rows is None else Q[rows], settings)


def compute_margins(
    fits: Fits, settings: Settings, values: Floats, threshold: float, Q: Floats | None
) -> Floats:
    """Return ``values - threshold``, with each tie moved one ulp toward its winner.

    ``values`` is shaped (settings, indicators, queries). It holds predictions at Q, or
    leave-one-out predictions if Q is None.
    """
    margins = values - threshold
    if margins.shape[1] == 1:
        is_tied = (margins[:, 0] <= _TIE_TOLERANCE) & (margins[:, 0] >= -_TIE_TOLERANCE)
    else:
        is_tied = _find_top_classes(margins).sum(axis=1) > 1

    for i in np.flatnonzero(is_tied.any(axis=1)).tolist():
        rows = np.flatnonzero(is_tied[i])
        block = margins[i][:, rows]
        is_top = _find_top_classes(_to_class_scores(block))
        is_candidate = is_top.copy()
        # Refit the undecided queries with increasingly local settings, in batches.
        remaining_settings = fits.get_tie_break_settings(settings[i])
        batch_size = 2
        while len(remaining_settings):
            undecided = np.flatnonzero(is_candidate.sum(axis=0) > 1)
            if not undecided.size:
                break
            batch = remaining_settings[:batch_size]
            for refit in predict_or_hold_out(fits, batch, Q, rows[undecided]):
                scores = np.nan_to_num(_to_class_scores(refit - threshold))
                scores[~is_candidate[:, undecided]] = -np.inf
                is_candidate[:, undecided] = _find_top_classes(scores)
            remaining_settings = remaining_settings[batch_size:]
            batch_size = min(2 * batch_size, _MAX_TIE_BREAK_BATCH_SIZE)

        winner = is_candidate.argmax(axis=0)
        if len(block) == 1:
            ulp = np.spacing(max(abs(threshold), 1e-300))
            block[0] = np.where(winner, ulp, -ulp)
            block[0, is_candidate.all(axis=0)] = 0.0  # the tie was never broken
        else:
            top_margin = block.max(axis=0)
            block = np.where(is_top, top_margin, block)
            block[winner, np.arange(len(rows))] = np.nextafter(top_margin, np.inf)
        margins[i][:, rows] = block
    return margins


def _to_class_scores(margins: Floats) -> Floats:
    """Return one row per class. With a single indicator, the first class scores 0."""
    if len(margins) == 1:
        return np.vstack([np.zeros_like(margins), margins])
    return margins


def _find_top_classes(scores: Floats) -> Mask:
    """Mark the classes tied for the maximum of scores shaped (..., classes, rows)."""
    return scores >= scores.max(axis=-2, keepdims=True) - _TIE_TOLERANCE
