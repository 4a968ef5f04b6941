"""Bias-variance decompositions, with Monte Carlo errors from a grouped jackknife.

Only sums over jackknife groups of replications are kept, so memory does not grow with
their number. A deviation is a prediction minus the true mean. The first axis of an
array of sums runs over groups, and the last over test points. ``group_sizes`` holds
the number of replications in each group.
"""

from collections.abc import Callable

import numpy as np

from .._numerics import Floats
from ..scenarios.scenario import compute_excess_error

_MIN_JACKKNIFE_GROUPS = 3
_MAX_GROUPS = 100  # when groups are formed from single replications


def decompose_mse(
    group_sizes: Floats,
    deviation_sums: Floats,
    squared_sums: Floats,
    noise: Floats,
    *,
    has_random_points: bool,
) -> dict[str, Floats]:
    """Return squared bias, variance, test MSE and noise, averaged over the test points.

    Each has a standard error ``<name>_mcse``. With ``has_random_points`` it includes
    the sampling error of the test points.
    """
    sums = [group_sizes, deviation_sums, squared_sums]
    variances = _compute_jackknife_variance(
        lambda *totals: _decompose_pointwise(*totals).mean(axis=-1), sums
    )
    # The jackknife counts the second-order term of the squared bias twice, which
    # matters for a model with little bias.
    second_order = _estimate_second_order_variance(group_sizes, deviation_sums)
    variances[0] = np.maximum(variances[0] - second_order, second_order)
    pointwise = _decompose_pointwise(*_sum_first_axes(sums))
    pointwise[2] += noise
    point_count = pointwise.shape[-1]
    if has_random_points and point_count > 1:
        variances += pointwise.var(axis=-1, ddof=1) / point_count
    noise_mcse = noise.std(axis=-1) / np.sqrt(point_count) if has_random_points else 0.0
    names = ["bias2", "variance", "test_mse"]
    return _label_estimates(names, pointwise.mean(axis=-1), variances) | {
        "noise": np.broadcast_to(noise.mean(axis=-1), second_order.shape),
        "noise_mcse": np.broadcast_to(noise_mcse, second_order.shape),
    }


def decompose_deviations(deviations: Floats) -> dict[str, Floats]:
    """Apply `decompose_mse`, with zero noise, to deviations shaped (replications, ...).

    Each element of the remaining axes is decomposed separately.
    """
    groups = np.array_split(deviations[..., None], min(len(deviations), _MAX_GROUPS))
    return decompose_mse(
        group_sizes=np.array([len(group) for group in groups], float),
        deviation_sums=np.array(_sum_first_axes(groups)),
        squared_sums=np.array([(group**2).sum(axis=0) for group in groups]),
        noise=np.zeros(1),
        has_random_points=False,
    )


def decompose_error_rate(
    group_sizes: Floats,
    deviation_sums: Floats,
    excess_error_sums: Floats,
    *,
    posterior: Floats,
    thresholds: Floats,
) -> dict[str, Floats]:
    """Split the excess error rate into that of the average fit and the remainder.

    ``excess_error_sums`` holds the sums of the test error minus the Bayes error, shaped
    (groups, models). ``thresholds`` is shaped (models, 1).
    """

    def decompose(
        rep_count: Floats, deviation_sum: Floats, excess_sum: Floats
    ) -> Floats:
        mean_fit = posterior + deviation_sum / rep_count
        mean_fit_excess = compute_excess_error(posterior, mean_fit > thresholds)
        return np.array([mean_fit_excess, excess_sum / rep_count - mean_fit_excess])

    sums = [group_sizes, deviation_sums, excess_error_sums]
    return _label_estimates(
        ["wrong_model_error", "sampling_error"],
        decompose(*_sum_first_axes(sums)),
        _compute_jackknife_variance(decompose, sums),
    )


def _sum_first_axes(arrays: list[Floats]) -> list[Floats]:
    return [array.sum(axis=0) for array in arrays]


def _label_estimates(
    names: list[str], estimates: Floats, variances: Floats
) -> dict[str, Floats]:
    """Return each estimate under its name, and its standard error as ``name_mcse``."""
    variables = {}
    for name, estimate, variance in zip(names, estimates, variances):
        variables[name] = estimate
        variables[f"{name}_mcse"] = np.sqrt(variance)
    return variables


def _decompose_pointwise(
    rep_count: Floats, deviation_sum: Floats, squared_sum: Floats
) -> Floats:
    """Return squared bias, variance and their sum, stacked on a new first axis."""
    mse = squared_sum / rep_count
    bessel_correction = rep_count / (rep_count - 1) if rep_count > 1 else np.nan
    variance = (mse - (deviation_sum / rep_count) ** 2) * bessel_correction
    # Unlike the squared mean deviation, mse - variance is not inflated by the
    # sampling variance of a mean of finitely many fits.
    return np.array([mse - variance, variance, mse])


def _compute_jackknife_variance(
    statistic: Callable[..., Floats], sums: list[Floats]
) -> Floats:
    """Return the delete-one-group jackknife variance of ``statistic``.

    ``statistic`` takes the total over groups of each array in ``sums``, the first of
    which holds the group sizes. The formula for unequal groups is from Busing, Meijer
    and van der Leeden (1999).
    """
    totals = _sum_first_axes(sums)
    estimate = statistic(*totals)
    group_count = len(sums[0])
    if group_count < _MIN_JACKKNIFE_GROUPS:
        return np.full(estimate.shape, np.nan)
    replicates = [statistic(*map(np.subtract, totals, group)) for group in zip(*sums)]
    size_ratios = (totals[0] / sums[0]).reshape(-1, *[1] * estimate.ndim)
    pseudovalues = (size_ratios - 1) * (estimate - replicates)
    mean = (pseudovalues / size_ratios).sum(axis=0)
    return ((pseudovalues - mean) ** 2 / (size_ratios - 1)).sum(axis=0) / group_count


def _estimate_second_order_variance(
    group_sizes: Floats, deviation_sums: Floats
) -> Floats:
    """Estimate the variance that the squared bias has even if the true bias is zero."""
    rep_count = group_sizes.sum()
    group_count = len(group_sizes)
    sizes = group_sizes.reshape(-1, *[1] * (deviation_sums.ndim - 1))
    centred = deviation_sums - sizes * deviation_sums.sum(axis=0) / rep_count
    scaled = np.moveaxis(centred / np.sqrt(sizes), 0, -2)
    squared_gram = (scaled @ scaled.mT / scaled.shape[-1]) ** 2
    off_diagonal = squared_gram.sum(axis=(-1, -2)) - np.linalg.trace(squared_gram)
    pair_mean = off_diagonal / max((group_count - 1) * (group_count - 2), 1)
    return 2 * pair_mean / max(rep_count * (rep_count - 1), 1)
