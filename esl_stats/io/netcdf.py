"""Lossless storage of a Dataset in a netCDF file."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError, StoreError
from .files import NETCDF_SUFFIXES, PathLike, validate_output_path, write_bytes

FORMAT_VERSION = 1
_VERSION_KEY = "esl_stats_format_version"
_ATTRIBUTES_KEY = "esl_stats_attributes"
_TYPE_KEY = "__esl_stats_type__"


def _encode_value(value: object) -> object:
    """Make ``value`` JSON-serializable, tagging the types that JSON does not keep."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        shape = value.shape if isinstance(value, np.ndarray) else None
        return {_TYPE_KEY: "numpy", "value": [value.tolist(), value.dtype.str, shape]}
    if isinstance(value, dict):
        pairs = list(map(list, value.items()))
        return {_TYPE_KEY: "dict", "value": _encode_value(pairs)}
    if isinstance(value, tuple):
        return {_TYPE_KEY: "tuple", "value": _encode_value(list(value))}
    if isinstance(value, list):
        return list(map(_encode_value, value))
    if isinstance(value, str | int | float | None):
        return value
    raise InputError(
        f"An attribute holds a {type(value).__name__}, {value!r:.60}, which cannot be "
        "saved. Convert it to a string."
    )


def _decode_value(tagged_value: dict[str, Any]) -> object:
    """Restore a value that `_encode_value` tagged with its type."""
    match tagged_value[_TYPE_KEY], tagged_value["value"]:
        case "numpy", [elements, dtype, shape]:
            array = np.array(elements, dtype)
            return array[()] if shape is None else array.reshape(shape)
        case "dict", pairs:
            return dict(pairs)
    return tuple(tagged_value["value"])


def save(ds: xr.Dataset, path: PathLike) -> None:
    """Write a Dataset to a netCDF file, with a format version.

    Attribute types are preserved and string labels are not truncated. If the write
    fails, an existing file is left unchanged.

    Parameters
    ----------
    ds : xarray.Dataset
        The Dataset to save.
    path : str or Path
        The output path, which must end in ``.nc``, ``.nc4``, ``.cdf`` or ``.h5``.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.save(es.replicate(lambda rng: {"x": rng.normal()}, reps=5), "draws.nc")
    """
    if not isinstance(ds, xr.Dataset):
        raise InputError(
            f"ds must be an xarray Dataset, not {type(ds).__name__}. For a fit, pass "
            "fit.to_xarray()."
        )
    target = validate_output_path(path, NETCDF_SUFFIXES)
    stored = ds.drop_encoding()  # A shallow copy, so ds keeps its attributes.
    variable_attributes = {}
    for name, variable in stored.variables.items():
        if variable.attrs:
            variable_attributes[name] = variable.attrs
            variable.attrs = {}
    attributes = {"dataset": ds.attrs, "variables": variable_attributes}
    stored.attrs = {
        _VERSION_KEY: FORMAT_VERSION,
        _ATTRIBUTES_KEY: json.dumps(_encode_value(attributes)),
    }
    # Serialize in memory, because HDF5 crashes the process if a disk write fails.
    buffer = io.BytesIO()
    try:
        stored.to_netcdf(buffer, engine="h5netcdf")
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"Cannot save '{path}': {error}") from error
    write_bytes(target, buffer.getbuffer())


def load(path: PathLike) -> xr.Dataset:
    """Read a file written by `save` into memory. Nothing is unpickled.

    Parameters
    ----------
    path : str or Path
        The netCDF file to read.

    Examples
    --------
    >>> import esl_stats as es
    >>> es.save(es.replicate(lambda rng: {"x": rng.normal()}, reps=5), "draws.nc")
    >>> es.load("draws.nc").x.shape
    (5,)
    """
    source = Path(path).expanduser()
    if not source.is_file():
        raise StoreError(f"There is no file '{path}'. Use a .nc file written by save.")
    try:
        ds = xr.load_dataset(source, engine="h5netcdf").drop_encoding()
    except (OSError, ValueError) as error:
        raise StoreError(
            f"'{path}' is damaged or is not a netCDF file. Use a .nc file written by "
            "save."
        ) from error
    version = ds.attrs.get(_VERSION_KEY)
    if version is None:
        raise StoreError(
            f"'{path}' has no format version, so it was not written by save. Open it "
            "with xarray.open_dataset."
        )
    if version != FORMAT_VERSION:
        raise StoreError(
            f"'{path}' has format version {version}, but this release reads version "
            f"{FORMAT_VERSION}. Upgrade esl_stats."
        )
    attributes = json.loads(ds.attrs[_ATTRIBUTES_KEY], object_hook=_decode_value)
    ds.attrs = attributes["dataset"]
    for name, variable_attributes in attributes["variables"].items():
        ds.variables[name].attrs = variable_attributes
    return ds
