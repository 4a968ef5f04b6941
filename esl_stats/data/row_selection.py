"""Attaching weights, groups and time to the rows, and dropping the unusable rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import labels
from .._numerics import Mask
from ..errors import InputError, format_count, format_list
from . import columns
from .alignment import align_numbers, align_values, get_argument_name
from .model_data import Grouping, ModelData
from .source_table import DesignOptions, find_missing_rows
from .time_order import TimeIndex

type MissingRows = Mapping[str, Mask | None]  # by column name; None if it is complete


def _build_time_index(time: Any, data: ModelData) -> TimeIndex:
    name = get_argument_name(time, "time")
    aligned = align_values(time, "time", len(data), data.source_index)
    values = pd.Series(aligned, name=name)
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        values = values.cat.codes.where(values.notna()).rename(name)
    remedy = "The option time must contain dates or numbers."
    numbers = columns.require_floats(values, remedy)
    return TimeIndex(name, numbers, has_dates=columns.get_time_unit(values) is not None)


def _attach_options(
    data: ModelData, options: DesignOptions
) -> tuple[ModelData, MissingRows]:
    """Return ``data`` with weights, groupings and time, and their missing rows."""
    index = data.source_index
    missing = {}
    if options.weights is not None:
        weights = align_numbers(options.weights, "weights", len(data), index).copy()
        if (weights < 0).any():
            cells = labels.format_cells(weights, index, weights < 0)
            raise InputError(f"weights must not be negative: {cells}.")
        missing["weights"] = find_missing_rows(weights, "weights", index)
        data = replace(data, weights=weights)
    if options.time is not None:
        time = _build_time_index(options.time, data)
        missing[time.name] = find_missing_rows(time.values, time.name, index)
        data = replace(data, time=time)
    for groups in options.groups:
        name = get_argument_name(groups, "the grouping")
        aligned = align_values(groups, "cluster", len(data), index)
        codes, _ = columns.factorize_labels(aligned, name)
        data = replace(data, groupings=[*data.groupings, Grouping(name, codes)])
        if codes.min() < 0:
            missing[name] = codes < 0
    return data, missing


def _collect_masks(*sources: MissingRows) -> dict[str, Mask]:
    """Merge the masks by column name, omitting the complete columns."""
    masks: dict[str, Mask] = {}
    for missing in sources:
        for name, mask in missing.items():
            if mask is not None:
                masks[name] = mask | masks.get(name, False)
    return masks


def drop_incomplete_rows(data: ModelData, missing: MissingRows) -> ModelData:
    """Return ``data`` without the rows marked in ``missing``."""
    masks = list(_collect_masks(missing).values())
    return data.select_rows(~np.logical_or.reduce(masks)) if masks else data


def select_training_rows(
    data: ModelData,
    options: DesignOptions,
    *missing: MissingRows,
    row_mask: Mask | None = None,
) -> ModelData:
    """Attach ``options``, and drop the rows with a missing value or a zero weight.

    The result's notes count those rows. ``row_mask`` marks the only rows to keep.
    """
    if not len(data):
        raise InputError("The data are empty. Pass at least one row.")
    data, missing_options = _attach_options(data, options)
    masks = _collect_masks(*missing, missing_options)
    if not masks and data.weights is None and row_mask is None:
        return data
    is_kept = np.ones(len(data), bool)
    if masks:
        is_kept = ~np.logical_or.reduce(list(masks.values()))
        dropped = format_count(int((~is_kept).sum()), "row")
        counts = format_list(f"{name} ({mask.sum():,})" for name, mask in masks.items())
        data = data.add_notes(
            f"Dropped {dropped} of {len(data):,} with missing values in {counts}."
        )
    if data.weights is not None and (data.weights[is_kept] == 0).any():
        dropped = format_count(int((data.weights[is_kept] == 0).sum()), "row")
        data = data.add_notes(f"Dropped {dropped} with a weight of zero.")
        is_kept &= data.weights != 0
    if row_mask is not None:
        is_kept &= row_mask
    if not is_kept.any():
        remedy = "Give at least one row a positive weight."
        if masks:
            remedy = "Remove the columns that are mostly missing."
        raise InputError(" ".join(["No row is left to fit.", *data.notes, remedy]))
    return data if is_kept.all() else data.select_rows(is_kept)
