"""Alternatives of the lack-of-fit test: nonlinearity, interaction, local structure."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._numerics import Floats

LOCAL_STRUCTURE = "local structure"
# The significance level is divided among the kinds of departure. The most common kinds
# get the largest shares.
_ALPHA_SHARES = {"quadratic": 0.35, "cosine": 0.1, "interaction": 0.3, "local": 0.25}
_MAX_Z_SCORE = 3.0  # so that a single outlier is not reported as nonlinearity
_MAX_INTERACTION_LEVELS = 12
_MAX_INTERACTIONS = 60
_MAX_LOCAL_INPUTS = 6
_MAX_RADIAL_CENTRES = 60
# In standard deviations, for two inputs. The bandwidth grows with the number of inputs.
_RADIAL_BANDWIDTH = 0.37
_MIN_ROWS_PER_FREQUENCY = 25
# The cosines between consecutive edges are tested jointly.
_FREQUENCY_BAND_EDGES = (0, 1, 2, 4, 8, 16)

type InputValues = Mapping[str, Floats | pd.Categorical]


class Departure(NamedTuple):
    """Columns that the formula may lack, which are tested jointly."""

    term: str
    inputs: tuple[str, ...]
    kind: str  # a key of _ALPHA_SHARES
    columns: Floats  # of shape (rows, columns)


def _encode_categorical(values: pd.Categorical) -> Floats | None:
    """Return centred indicator columns, or None for one level or too many levels."""
    levels = np.unique(values.codes)
    if not 1 < len(levels) <= _MAX_INTERACTION_LEVELS:
        return None
    indicators = values.codes[:, None] == levels
    centred = indicators - indicators.mean(axis=0)
    return centred[:, :1] if len(levels) == 2 else centred


def _generate_nonlinearities(name: str, x: Floats, z: Floats) -> Iterator[Departure]:
    """Yield the square of the z-scores ``z``, and cosine series in the ranks of ``x``.

    Nothing is yielded if ``x`` has fewer than three distinct values.
    """
    values, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) < 3:
        return
    yield Departure(name, (name,), "quadratic", z**2)
    quantiles = (np.cumsum(counts) - counts / 2) / len(x)
    max_frequency = min(
        len(values) - 1,
        max(len(x) // _MIN_ROWS_PER_FREQUENCY, 4),
        _FREQUENCY_BAND_EDGES[-1],
    )
    frequencies = np.arange(1, max_frequency + 1)
    cosines = np.cos(np.pi * np.outer(quantiles[codes], frequencies))
    for start, stop in pairwise(_FREQUENCY_BAND_EDGES):
        if start < max_frequency:
            yield Departure(name, (name,), "cosine", cosines[:, start:stop])


def _screen_pairs(blocks: list[Floats], residuals: Floats) -> list[int]:
    """Return the indices of the pairs of ``blocks`` with the largest score statistics.

    The indices are ascending, and refer to ``combinations(blocks, 2)``.
    """
    Z = np.hstack(blocks)
    weighted = Z.T * residuals
    # The constant avoids 0 / 0 for a product that is identically zero.
    statistics = (weighted @ Z) ** 2 / (weighted**2 @ Z**2 + 1e-300)
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    for axis in (0, 1):
        statistics = np.maximum.reduceat(statistics, starts, axis=axis)
    ranking = np.argsort(-statistics[np.triu_indices(len(blocks), 1)], kind="stable")
    return sorted(ranking[:_MAX_INTERACTIONS])


def _generate_interactions(
    encoded: Mapping[str, Floats], residuals: Floats
) -> Iterator[Departure]:
    """Yield the products of pairs of inputs, after screening if there are too many."""
    pairs = list(combinations(encoded, 2))
    if len(pairs) > _MAX_INTERACTIONS:
        pairs = [pairs[i] for i in _screen_pairs(list(encoded.values()), residuals)]
    for first, second in pairs:
        products = np.einsum("ij,ik->ijk", encoded[first], encoded[second])
        columns = products.reshape(len(residuals), -1)
        yield Departure(f"{first}:{second}", (first, second), "interaction", columns)


def _compute_radial_basis(Z: Floats) -> Floats:
    """Compute Gaussian radial basis functions centred on a subset of the rows of Z.

    The centres are evenly spaced in the order of distance from the origin.
    """
    row_count, input_count = Z.shape
    squared_norms = np.sum(Z**2, axis=1)
    order = np.argsort(squared_norms.round(9), kind="stable")
    centre_count = min(_MAX_RADIAL_CENTRES, row_count)
    centre_rows = order[np.linspace(0, row_count - 1, centre_count, dtype=int)]
    squared_distances = (
        squared_norms[:, None] + squared_norms[centre_rows] - 2 * Z @ Z[centre_rows].T
    )
    squared_width = _RADIAL_BANDWIDTH**2 * input_count * (input_count / 2)
    basis = np.exp(-squared_distances / squared_width)
    # Scale each function by the root of its sum, so dense regions do not dominate.
    return basis / np.sqrt(basis.sum(axis=0))


def build_feature_matrix(inputs: InputValues, row_count: int) -> Floats:
    """Stack the numeric inputs and the indicators of the categoricals with few levels.

    The first column is zero, so that the matrix is never empty.
    """
    blocks: list[Floats] = [np.zeros(row_count)]
    for values in inputs.values():
        if not isinstance(values, pd.Categorical):
            blocks.append(values)
        elif (indicators := _encode_categorical(values)) is not None:
            blocks.append(indicators)
    return np.column_stack(blocks)


def build_departures(
    inputs: InputValues, residuals: Floats
) -> tuple[list[Departure], Floats, bool]:
    """Build the departures to test.

    Return them, the share of the significance level of each, and whether screening on
    ``residuals`` discarded any interaction.
    """
    candidates: list[Departure] = []
    encoded = {}
    for name, values in inputs.items():
        if isinstance(values, pd.Categorical):
            if (indicators := _encode_categorical(values)) is not None:
                encoded[name] = indicators
        elif np.ptp(values) > 0:
            z_scores = (values - values.mean()) / values.std()
            encoded[name] = z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)[:, None]
            candidates += _generate_nonlinearities(name, values, encoded[name])
    continuous_names = tuple(dict.fromkeys(departure.term for departure in candidates))
    candidates += _generate_interactions(encoded, residuals)
    if 2 <= len(continuous_names) <= _MAX_LOCAL_INPUTS:
        Z = np.hstack([encoded[name] for name in continuous_names])
        basis = _compute_radial_basis(Z)
        candidates.append(Departure(LOCAL_STRUCTURE, continuous_names, "local", basis))

    kinds = [departure.kind for departure in candidates]
    counts = Counter(kinds)
    # The interactions that screening discarded also count towards multiplicity.
    counts["interaction"] = math.comb(len(encoded), 2)
    total_share = math.fsum(_ALPHA_SHARES[kind] for kind in set(kinds))
    shares = [_ALPHA_SHARES[kind] / counts[kind] / total_share for kind in kinds]
    return candidates, np.array(shares), counts["interaction"] > _MAX_INTERACTIONS
