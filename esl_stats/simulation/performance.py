"""Performance measures of estimators, with Monte Carlo standard errors.

The measures follow Morris, White and Crowther (2019), Table 6.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri, stdtrit
from xarray import DataArray

from .. import options
from ..errors import InputError
from ..provenance import build_provenance
from ..replication.monte_carlo import compute_mean_and_mcse, count_replications

type _InputArrays = dict[str, DataArray]


class _Measure(NamedTuple):
    value: DataArray
    mcse: DataArray
    influence: DataArray  # the influence function by replication; NaN if excluded


def performance(
    estimate: Any,
    truth: Any,
    se: Any = None,
    *,
    df: Any = None,
    lower: Any = None,
    upper: Any = None,
    alpha: float = 0.05,
    null: Any = 0.0,
    versus: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """Summarise estimates over their ``rep`` dimension.

    Parameters
    ----------
    estimate : DataArray
    truth : number or DataArray
    se : DataArray, optional
        Model standard errors. The intervals are then estimate +- z se, or
        estimate +- t se if ``df`` is given.
    lower, upper : DataArray, optional
        The interval limits, if the intervals have another form.
    alpha : float
        The significance level of the intervals that are built from ``se``.
    null : number or DataArray
        The rejection rate is the proportion of intervals that exclude this value.
    versus : dict, optional
        A reference such as ``{"estimator": "ols"}``. Adds ``<name>_difference``, paired
        by replication.

    Returns
    -------
    xarray.Dataset
        ``bias``, ``empirical_se`` and ``mse``; with ``se`` also ``model_se`` and
        ``relative_error`` (in percent); with intervals also ``coverage``,
        ``bias_eliminated_coverage``, ``interval_width`` and ``rejection_rate``. Each
        has a standard error ``<name>_mcse`` and a replication count ``<name>_n``, which
        excludes NaN.

    Examples
    --------
    >>> import esl_stats as es
    >>> float(es.performance([0.4, 0.6, 0.8], truth=0.5).bias.round(3))
    0.1
    """
    options.validate_number("alpha", alpha, 0, 1)
    estimate = _to_data_array("estimate", estimate)
    if "rep" not in estimate.dims:
        raise InputError(
            f"estimate has dimensions {estimate.dims}, but none is 'rep'. Rename the "
            "dimension of the replications to 'rep'."
        )
    if (lower is None) != (upper is None):
        raise InputError("Pass both lower and upper, or neither.")
    arguments = {
        "truth": truth,
        "se": se,
        "df": df,
        "lower": lower,
        "upper": upper,
        "null": null,
    }
    inputs = {"estimate": estimate}
    for name, value in arguments.items():
        if value is not None:
            inputs[name] = _align_with_estimate(name, value, estimate)
    _validate_values(inputs)
    if se is not None and lower is None:
        level = 1 - alpha / 2
        quantile = ndtri(level) if df is None else stdtrit(inputs["df"], level)
        half_width = quantile * inputs["se"]
        inputs.update(lower=estimate - half_width, upper=estimate + half_width)
    measures = _compute_measures(inputs)
    if versus is not None:
        measures |= _compute_differences(inputs, dict(versus))
    variables = {}
    for name, measure in measures.items():
        variables[name] = measure.value
        variables[name + "_mcse"] = measure.mcse
        variables[name + "_n"] = measure.influence.count("rep")
    settings = {"alpha": alpha, "reps": estimate.sizes["rep"]}
    return xr.Dataset(variables, attrs=build_provenance("performance", settings))


def _to_data_array(name: str, value: Any, like: DataArray | None = None) -> DataArray:
    """Convert the parameter ``name`` to floats, with dimensions taken from ``like``."""
    if isinstance(value, pd.Series):
        matching_dims = (
            dim
            for dim, labels in getattr(like, "indexes", {}).items()
            if dim == value.index.name or labels.isin(value.index).all()
        )
        dim = next(matching_dims, "rep")
        return DataArray(value.to_numpy(float), {dim: value.index.to_numpy()})
    if isinstance(value, DataArray):
        return value.astype(float)
    array = np.array(value, float)
    if not array.ndim:
        return DataArray(array)
    if like is None and array.ndim == 1:
        return DataArray(array, dims="rep")
    if like is not None and array.shape == like.shape:
        return like.copy(data=array)
    raise InputError(
        f"{name} has shape {array.shape} but no labels. Pass a number or a DataArray."
    )


def _align_with_estimate(name: str, value: Any, estimate: DataArray) -> DataArray:
    """Align by label, raising where xarray would silently drop unmatched labels."""
    array = _to_data_array(name, value, like=estimate)
    for dim in array.coords.keys() & estimate.coords:
        label = estimate[dim]
        if not label.ndim and (array[dim] != label).any():
            raise InputError(
                f"estimate is for {dim}={label.item()!r}, but {name} is not. Select "
                "the same label in both."
            )
    for dim in array.indexes.keys() & estimate.indexes:
        missing_labels = estimate.indexes[dim].difference(
            array.indexes[dim], sort=False
        )
        if len(missing_labels):
            raise InputError(
                f"{name} has no value for {dim}={missing_labels[0]!r}. Give it the "
                "same labels as estimate."
            )
        array = array.sel({dim: estimate[dim]})
    return array


def _validate_values(inputs: _InputArrays) -> None:
    for name in ("estimate", "truth", "se"):
        if np.isinf(inputs.get(name, 0)).any():
            raise InputError(
                f"{name} has infinite values. Set them to NaN to exclude them."
            )
    if np.any(inputs.get("se", 0) < 0):
        raise InputError("se has negative values. Set them to NaN to exclude them.")
    if "lower" in inputs and (inputs["lower"] > inputs["upper"]).any():
        raise InputError("lower exceeds upper in some replications. Check their order.")


def _compute_measures(inputs: _InputArrays) -> dict[str, _Measure]:
    """Compute every measure for which ``inputs`` has the required arrays."""
    estimate = inputs["estimate"]
    truth = inputs["truth"]
    errors = estimate - truth
    measures = {
        "bias": _compute_mean(errors),
        "empirical_se": _compute_empirical_se(errors),
        "mse": _compute_mean(errors**2),
    }
    if "se" in inputs:
        is_complete = estimate.notnull() & inputs["se"].notnull()
        model_se = _compute_root_mean(inputs["se"].where(is_complete) ** 2)
        empirical_se = _compute_empirical_se(errors.where(is_complete))
        ratio = model_se.value / empirical_se.value.where(empirical_se.value > 0)
        influence = model_se.influence - ratio * empirical_se.influence
        measures["model_se"] = model_se
        measures["relative_error"] = _build_measure(
            100 * (ratio - 1), influence=100 * influence / empirical_se.value
        )
    if "lower" in inputs:
        lower = inputs["lower"]
        upper = inputs["upper"]
        null = inputs["null"]
        is_complete = lower.notnull() & upper.notnull() & estimate.notnull()
        for name, target in (
            ("coverage", truth),
            ("bias_eliminated_coverage", truth + measures["bias"].value),
        ):
            covers = (lower <= target) & (target <= upper)
            measures[name] = _compute_proportion(covers, is_complete & target.notnull())
        width = upper - lower
        measures["interval_width"] = _compute_mean(
            width.where(is_complete & np.isfinite(width))
        )
        rejects = (null < lower) | (upper < null)
        measures["rejection_rate"] = _compute_proportion(rejects, is_complete)
    return measures


def _compute_differences(
    inputs: _InputArrays, versus: dict[str, Any]
) -> dict[str, _Measure]:
    """Subtract the reference's measures, using the replications present in both."""
    candidates = xr.Dataset(dict(zip(inputs, xr.broadcast(*inputs.values()))))
    try:
        reference = candidates.sel(versus, drop=True).broadcast_like(candidates)
    except (KeyError, ValueError) as error:
        raise InputError(
            f"versus={versus} matches no label. Pass a dimension and a label on it."
        ) from error
    is_paired = candidates.notnull() & reference.notnull()
    candidate_measures, reference_measures = (
        _compute_measures({name: ds[name].where(is_paired[name]) for name in inputs})
        for ds in (candidates, reference)
    )
    return {
        name + "_difference": _build_measure(
            measure.value - reference_measures[name].value,
            influence=measure.influence - reference_measures[name].influence,
        )
        for name, measure in candidate_measures.items()
    }


def _build_measure(value: DataArray, influence: DataArray) -> _Measure:
    """Return a measure whose standard error is that of the mean of ``influence``."""
    return _Measure(value, compute_mean_and_mcse(influence)[1], influence)


def _compute_mean(values: DataArray) -> _Measure:
    mean, mcse = compute_mean_and_mcse(values)
    return _Measure(mean, mcse, influence=values - mean)


def _compute_proportion(events: DataArray, is_included: DataArray) -> _Measure:
    """Compute the proportion of true ``events``, with its binomial standard error."""
    proportion, _, influence = _compute_mean(events.where(is_included))
    variance = proportion * (1 - proportion) / count_replications(influence)
    return _Measure(proportion, variance**0.5, influence)


def _compute_root_mean(squares: DataArray) -> _Measure:
    """Compute the square root of the mean, with a delta-method standard error."""
    mean, mcse, influence = _compute_mean(squares)
    root = mean**0.5
    derivative = 0.5 / root.where(root != 0, np.inf)
    return _Measure(root, mcse * derivative, influence * derivative)


def _compute_empirical_se(errors: DataArray) -> _Measure:
    """Compute the standard deviation of ``errors``.

    Its standard error uses the fourth moment, so it is also valid for heavy tails.
    """
    n = count_replications(errors, 2)
    return _compute_root_mean(_compute_mean(errors).influence ** 2 * n / (n - 1))
