"""Quasi-Monte Carlo integration points for a mixture of Gaussians."""

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from .._numerics import Floats
from .._numerics.threads import map_blocks

_QUANTILE_TOLERANCE = 1e-7  # on the standard normal scale
_MAX_NEWTON_STEPS = 100
_BLOCK_ROWS = 2048


def generate_mixture_points(
    weights: Floats, centres: Floats, cholesky_factors: Floats, point_count: int
) -> Floats:
    """Map scrambled Sobol points to the mixture by the inverse Rosenblatt transform.

    Unlike a separate point set for each component, the result is evenly spread where
    components overlap. The first axis of each array runs over components, and
    ``cholesky_factors`` holds the Cholesky factors of their covariances.
    """
    from scipy.stats import qmc

    sobol = qmc.Sobol(centres.shape[1], rng=2)
    uniform = sobol.random_base2((point_count - 1).bit_length())[:point_count]
    normal_scores = ndtri(uniform.clip(1e-12, 1 - 1e-12))  # clipped to stay finite

    def transform_block(rows: slice) -> Floats:
        points = normal_scores[rows].copy()
        # The components' weights and means, conditional on the coordinates before j.
        log_weights = np.tile(np.log(weights), (len(points), 1))
        means = np.tile(centres, (len(points), 1, 1))
        for j in range(points.shape[1]):
            scales = cholesky_factors[:, j, j]
            points[:, j] = _compute_mixture_quantiles(
                points[:, j], softmax(log_weights, axis=1), means[:, :, j], scales
            )
            z = (points[:, j, None] - means[:, :, j]) / scales
            log_weights -= z**2 / 2 + np.log(scales)
            means += z[:, :, None] * cholesky_factors[:, :, j]
        return points

    return np.concatenate(map_blocks(transform_block, point_count, _BLOCK_ROWS))


def _compute_mixture_quantiles(
    normal_scores: Floats, weights: Floats, means: Floats, scales: Floats
) -> Floats:
    """Solve ndtri(F(x)) = normal score, where F is each row's univariate mixture CDF.

    ``weights`` and ``means`` are shaped (rows, components), and ``scales`` holds the
    components' standard deviations. The left side is nearly linear in x, so Newton's
    method converges quickly. A step that leaves the bracket is replaced by bisection.
    """
    component_quantiles = means + normal_scores[:, None] * scales
    lower = component_quantiles.min(axis=1)
    upper = component_quantiles.max(axis=1)
    quantiles = np.sum(weights * component_quantiles, axis=1)
    active = np.arange(len(quantiles))  # the rows that have not converged
    for _ in range(_MAX_NEWTON_STEPS):
        x = quantiles[active]
        z = (x[:, None] - means[active]) / scales
        cdf = np.sum(weights[active] * ndtr(z), axis=1)
        scores = ndtri(cdf.clip(1e-300, 1 - 1e-16))  # clipped to stay finite
        residuals = scores - normal_scores[active]
        density_ratios = np.exp((scores[:, None] ** 2 - z**2) / 2)
        slopes = np.sum(weights[active] / scales * density_ratios, axis=1)
        lower = np.where(residuals < 0, x, lower)
        upper = np.where(residuals > 0, x, upper)
        proposal = x - residuals / np.maximum(slopes, 1e-300)
        is_bracketed = (lower <= proposal) & (proposal <= upper)
        quantiles[active] = np.where(is_bracketed, proposal, (lower + upper) / 2)
        is_active = np.abs(residuals) > _QUANTILE_TOLERANCE
        if not is_active.any():
            break
        active = active[is_active]
        lower = lower[is_active]
        upper = upper[is_active]
    return quantiles
