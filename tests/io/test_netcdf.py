import json
import os
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import esl_stats as es
from tests.helpers import ROOT, assert_close, load_case

FIXTURE_DIRECTORY = ROOT / "tests" / "fixtures"


def test_attribute_types_are_preserved():
    data, _, expected = load_case("netcdf-attributes")
    attrs = expected["attributes"] | {
        "pair": (1, 2),
        "keys": {1: "a"},
        "single": np.float32(0.1),
    }
    ds = data.set_index("replicate").to_xarray().assign_attrs(attrs)
    ds.mse.attrs["flag"] = False
    es.save(ds, "study.nc")
    loaded = es.load("study.nc")
    assert repr(loaded.attrs) == repr(attrs)
    assert loaded.mse.attrs["flag"] is False
    xr.testing.assert_equal(loaded, ds)


def test_save_does_not_modify_dataset():
    ds = xr.Dataset(
        {"x": ("i", [1.5], {"units": "m"})},
        coords={"i": ("i", [0], {"role": "index"})},
        attrs={"title": "lengths"},
    )
    original = ds.copy(deep=True)
    es.save(ds, "study.nc")
    xr.testing.assert_identical(ds, original)


@pytest.mark.parametrize(
    "invalid",
    [
        xr.Dataset(attrs={"f": len}),
        xr.Dataset({"x": ("i", np.array([{}, 1], object))}),
        xr.Dataset({"a/b": 1}),
    ],
    ids=["attribute", "dtype", "variable name"],
)
def test_invalid_dataset_leaves_existing_file_unchanged(invalid):
    original = xr.Dataset({"x": 1.5})
    es.save(original, "study.nc")
    with pytest.raises(es.InputError, match="cannot be saved|Cannot save"):
        es.save(invalid, "study.nc")
    xr.testing.assert_identical(es.load("study.nc"), original)
    assert os.listdir() == ["study.nc"]


def test_longer_labels_added_after_load_are_not_truncated():
    *tables, expected = load_case("netcdf-string-coordinates")
    first, second = (
        xr.Dataset(
            {"mse": ("method", table.mse.to_numpy())},
            coords={"method": table.method.to_list()},
        )
        for table in tables
    )
    es.save(first, "study.nc")
    es.save(xr.concat([es.load("study.nc"), second], "method"), "study.nc")
    loaded = es.load("study.nc")
    assert loaded.method.values.tolist() == expected["method"]
    assert loaded.mse.values.tolist() == expected["mse"]


def test_simulation_round_trip():
    ds = es.simulate(reps=4)
    es.save(ds, "study.nc")
    xr.testing.assert_identical(es.load("study.nc"), ds)


def test_format_version_1_loads():
    ds = es.load(FIXTURE_DIRECTORY / "study-v1.nc")
    expected = json.loads((FIXTURE_DIRECTORY / "study-v1.json").read_text())
    assert sorted(ds.variables) == sorted(expected["variables"])
    assert_close(ds.test_error, expected["test_error"], rtol=0)
    assert json.loads(ds.attrs["settings"])["seed"] == 1


def test_format_version_1_can_be_reported():
    report_path = es.report(es.load(FIXTURE_DIRECTORY / "study-v1.nc"))
    assert "knn(k=3)" in report_path.read_text("utf-8")


def test_future_format_version_is_rejected():
    ds = xr.Dataset(attrs={"esl_stats_format_version": 99})
    ds.to_netcdf("future.nc", engine="h5netcdf")
    with pytest.raises(es.StoreError, match="version 99"):
        es.load("future.nc")


def test_file_of_another_format_is_rejected():
    Path("text.nc").write_text("hello")
    with pytest.raises(es.StoreError, match="not a netCDF"):
        es.load("text.nc")


def test_missing_file_is_rejected():
    with pytest.raises(es.StoreError, match="no file 'absent.nc'"):
        es.load("absent.nc")
