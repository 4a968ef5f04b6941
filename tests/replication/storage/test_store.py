"""The chunk files and the lock of a store."""

import shutil

import numpy as np
import pytest
import xarray as xr
from filelock import FileLock

import esl_stats as es

from ..functions import draw_normal


def test_fewer_replications_are_a_prefix_of_the_stored_ones(tmp_path):
    stored = es.replicate(draw_normal, reps=40, store=tmp_path)
    prefix = es.replicate(draw_normal, reps=10, store=tmp_path)
    xr.testing.assert_equal(prefix, stored.isel(rep=slice(10)))


def test_locked_store_is_rejected(tmp_path):
    with FileLock(tmp_path / "lock"), pytest.raises(es.StoreError, match="in use"):
        es.replicate(draw_normal, reps=40, store=tmp_path)


def test_chunk_with_pickled_data_is_rejected(tmp_path):
    es.replicate(draw_normal, reps=1, store=tmp_path)
    (chunk_path,) = tmp_path.glob("chunk-*")
    np.savez(chunk_path, np.array([{}], dtype=object))
    with pytest.raises(es.StoreError, match="corrupt"):
        es.replicate(draw_normal, reps=1, store=tmp_path)


def test_renamed_copy_of_a_chunk_is_ignored(tmp_path):
    expected = es.replicate(draw_normal, reps=5, store=tmp_path)
    chunk_path = next(tmp_path.glob("chunk-*"))
    shutil.copy(chunk_path, chunk_path.with_stem(f"{chunk_path.stem} (1)"))
    assert es.replicate(draw_normal, reps=5, store=tmp_path).equals(expected)
