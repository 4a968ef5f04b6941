"""Assembly of the Dataset that `simulate` returns."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from .._numerics import Floats
from ..data import arrays
from ..models.groups import ModelGroup
from ..replication.grid import Cell, create_rng
from ..replication.monte_carlo import compute_mean_and_mcse
from .performance import performance
from .summary import GroupSummary
from .trial import EXAMPLE_COUNT, LATTICE_SIZE, Conditions, TrialSampler

_MAX_EXAMPLE_ROWS = 1000
_CELL_DIMS = ("scenario", "n")
_LATTICE_DIMS = ("lattice_2", "lattice_1")
_MODEL_REP_DIMS = (*_CELL_DIMS, "model", "rep")


def build_dataset(
    groups: list[ModelGroup],
    raw_datasets: list[xr.Dataset],
    summaries: list[list[GroupSummary]],
    conditions: Conditions,
) -> xr.Dataset:
    """Combine the results of all model groups.

    ``raw_datasets`` holds each group's results by replication, and ``summaries`` holds
    each group's summary of every grid cell.
    """
    ds = xr.concat(
        map(_build_group_dataset, groups, raw_datasets, summaries),
        "model",
        data_vars="all",
        coords="minimal",
        compat="override",
        join="outer",
    )
    members = [member for group in groups for member in group.members]
    ds = ds.assign_coords(
        {dim: raw_datasets[0][dim].values for dim in (*_CELL_DIMS, "rep")}
    ).assign_coords(
        model=[member.label for member in members],
        family=("model", [member.family for member in members]),
        setting=("model", [member.setting for member in members]),
    )
    for name in ("train_error", "test_error"):
        ds[f"{name}_mean"], ds[f"{name}_mcse"] = compute_mean_and_mcse(ds[name])
    ds["df"], ds["df_mcse"] = compute_mean_and_mcse(ds["trace"])
    ds["n_undefined"] = ds["undefined"].sum("rep").astype(int)
    ds = ds.drop_vars(["trace", "undefined"])
    # One condition per scenario is enough, because these values do not depend on n.
    by_scenario = list(conditions.values())[:: ds.sizes["n"]]
    ds["bayes_error"] = "scenario", [condition.bayes_error for condition in by_scenario]
    is_classification = xr.DataArray(
        [condition.scenario.classifies for condition in by_scenario], dims="scenario"
    )
    ds["test_error_mcse"] = ds.test_error_mcse.where(
        is_classification, ds.test_mse_mcse
    )
    failed = np.any([raw.failed for raw in raw_datasets], axis=0)
    ds["failed"] = (*_CELL_DIMS, "rep"), failed
    ds.attrs["n_failed"] = int(failed.sum())
    for name in ("failure", "warning"):
        if any(name in raw for raw in raw_datasets):
            no_messages = np.full(failed.shape, "", object)
            messages = np.stack(
                [raw.get(name, no_messages) for raw in raw_datasets], axis=2
            )
            member_counts = [len(group.members) for group in groups]
            ds[name] = _MODEL_REP_DIMS, messages.repeat(member_counts, axis=2)
    for raw in raw_datasets:
        if "coef" in raw:
            return ds.assign(_summarise_coefficients(raw, conditions))
    return ds


def add_examples(
    ds: xr.Dataset, cells: Sequence[Cell], data_function: TrialSampler, seed: int
) -> None:
    """Add the training sets, lattice and posterior for plotting ``example_margin``."""
    training_sets = {}
    lattice_axes = {}
    posteriors = {}
    for index, condition in enumerate(data_function.conditions.values()):
        if condition.lattice_axes is None:
            continue
        lattice_axes[index] = condition.lattice_axes
        cell = cells[index]
        examples = []
        for rep in range(EXAMPLE_COUNT):
            training = data_function(
                create_rng(seed, cell.key, rep), **cell.arguments
            ).training
            examples.append(np.hstack([training.X, training.Y])[:_MAX_EXAMPLE_ROWS])
        training_sets[index] = np.array(examples)
        if hasattr(condition.scenario, "posterior"):
            posterior = condition.scenario.posterior(condition.lattice_points)
            posteriors[index] = posterior.reshape(LATTICE_SIZE, LATTICE_SIZE)
    for name, dims, cell_arrays in (
        ("example_rows", ("example", "row", "column"), training_sets),
        ("lattice", ("input", "lattice_1"), lattice_axes),
        ("lattice_posterior", _LATTICE_DIMS, posteriors),
    ):
        if cell_arrays:
            ds[name] = _CELL_DIMS + dims, _stack_cells(cell_arrays, ds)


def _stack_cells(cell_arrays: dict[int, Floats], ds: xr.Dataset) -> Floats:
    """Stack arrays, keyed by flat cell index, into the (scenario, n) grid of ``ds``.

    Missing cells and the ends of shorter arrays are filled with NaN.
    """
    grid_shape = ds.failed.shape[:2]
    values = list(cell_arrays.values())
    max_shape = np.max([array.shape for array in values], axis=0)
    stacked = np.full((*grid_shape, *max_shape), np.nan, values[0].dtype)
    for index, array in cell_arrays.items():
        cell = stacked[np.unravel_index(index, grid_shape)]
        cell[tuple(map(slice, array.shape))] = array
    return stacked


def _build_group_dataset(
    group: ModelGroup, raw: xr.Dataset, summaries: list[GroupSummary]
) -> xr.Dataset:
    """Return a Dataset of one model group's per-replication results and summaries."""
    ds = xr.Dataset(coords={"model": group.labels})
    # A result is absent if the group failed in every replication.
    all_nan = np.full((*raw.failed.shape, len(group.members)), np.nan)
    for name in ("train_error", "test_error", "trace", "undefined"):
        ds[name] = _MODEL_REP_DIMS, np.asarray(raw.get(name, all_nan)).mT.copy()
    arrays_by_name: dict[str, dict[int, Floats]] = {}
    for index, summary in enumerate(summaries):
        for name, values in summary.items():
            arrays_by_name.setdefault(name, {})[index] = values
    for name, cell_arrays in arrays_by_name.items():
        values = _stack_cells(cell_arrays, raw)
        dims = ("example", *_LATTICE_DIMS) if name == "example_margin" else ("point",)
        ds[name] = (*_CELL_DIMS, "model", *dims)[: values.ndim], values
    return ds


def _summarise_coefficients(raw: xr.Dataset, conditions: Conditions) -> xr.Dataset:
    """Return the least-squares coefficients, with their bias and interval coverage."""
    term_count = raw.coef.shape[-1]
    terms = ["Intercept", *arrays.make_default_names(term_count - 1)]
    ds = xr.Dataset(coords={"term": terms})
    for name in ("coef", "coef_se", "coef_se_hc3"):
        ds[name] = (*_CELL_DIMS, "rep", "term"), raw[name].values
    true_coef = _stack_cells(_compute_population_coef(conditions), raw)
    ds["coef_true"] = (*_CELL_DIMS, "term"), true_coef[..., :term_count]
    ds["df_resid"] = (*_CELL_DIMS, "rep"), raw.df_resid.values
    se = xr.concat([ds.coef_se, ds.coef_se_hc3], "cov")
    df = ds.df_resid.where(ds.df_resid > 0)
    measures = performance(ds.coef, ds.coef_true, se, df=df)
    for suffix in ("", "_mcse"):
        coverage = measures["coverage" + suffix]
        ds["coef_bias" + suffix] = measures["bias" + suffix]
        ds["coef_coverage" + suffix] = coverage.isel(cov=0)
        ds["coef_coverage_hc3" + suffix] = coverage.isel(cov=1)
    return ds


def _compute_population_coef(conditions: Conditions) -> dict[int, Floats]:
    """Return the population coefficients by flat cell index."""
    by_scenario = {}
    by_cell = {}
    for index, ((name, n), condition) in enumerate(conditions.items()):
        # The coefficients depend on n only for a fixed design.
        if name not in by_scenario or condition.truth.origin == "chosen":
            by_scenario[name] = np.asarray(condition.scenario.population_coef(n), float)
        by_cell[index] = by_scenario[name]
    return by_cell
