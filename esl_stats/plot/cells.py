"""Accessors for a cell of a `simulate` result: one scenario at one sample size."""

import xarray as xr

from ..errors import InputError


def select_cell(ds: xr.Dataset, **labels: object) -> xr.Dataset:
    """Select one label along each named dimension that ``ds`` has.

    A label may be None if its dimension has length 1.
    """
    for dim, label in labels.items():
        if dim not in ds.dims:
            continue
        choices = ds[dim].values.tolist()
        if label is None and len(choices) == 1:
            label = choices[0]
        if label not in choices:
            raise InputError(
                f"{dim}={label!r} does not select a cell of the study. Choose {dim} "
                f"from {choices}."
            )
        ds = ds.sel({dim: label})
    return ds


def list_families(cell: xr.Dataset) -> list[str]:
    """Return the names of the model families in order of first appearance."""
    return list(dict.fromkeys(cell["family"].values.tolist()))


def is_classification(cell: xr.Dataset) -> bool:
    """Return whether the response of the scenario is a class label."""
    return "wrong_model_error" in cell and bool(cell["wrong_model_error"].count())


def get_error_label(cell: xr.Dataset) -> str:
    """Return the name of the error measure, for use as an axis label."""
    return "error rate" if is_classification(cell) else "mean squared error"


def get_component_names(cell: xr.Dataset) -> tuple[str, str]:
    """Return the variable names of the wrong-model and sampling error components."""
    if is_classification(cell):
        return "wrong_model_error", "sampling_error"
    return "bias2", "variance"
