"""Encoding of a response as a numeric column or as class indicators."""

from dataclasses import replace
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from .. import labels
from .._numerics import Floats, Indices, Labels
from .._numerics.rows import encode_indicators
from ..errors import InputError
from .alignment import align_values, check_unambiguous_alignment
from .model_data import ModelData

_MAX_CLASSES = 100
# Up to this many distinct integers, a note says that a response may be class codes.
_MAX_AMBIGUOUS_VALUES = 12
_MAX_CLASS_CODE_RANGE = 30
_MIN_ROWS_PER_CLASS_CODE = 10


class ResponseTask(StrEnum):
    """The rule that selects regression or classification for a table's response."""

    REGRESSION = auto()
    CLASSIFICATION = auto()
    INFER_FROM_TYPE = auto()  # only a categorical response is classified
    INFER_FROM_VALUES = auto()  # also classifies binary values and balanced codes


def _encode_class_labels(
    y: Any, row_count: int, index: pd.Index | None
) -> tuple[Labels, Indices]:
    """Return the sorted classes of ``y``, and each row's position among them."""
    check_unambiguous_alignment(y, index, check_response_index=True)
    values = np.asarray(align_values(y, "y", row_count, index))
    is_float = values.dtype.kind == "f"
    is_missing = ~np.isfinite(values) if is_float else pd.isna(values)
    if is_missing.any():
        cells = labels.format_cells(values, index, is_missing)
        raise InputError(f"y has no label (NaN or inf): {cells}. Drop those rows.")
    try:
        classes, codes = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise InputError(
            "Unknown label type: y mixes labels such as text and numbers. Use one type."
        ) from error
    if len(classes) < 2:
        raise InputError(
            f"y has only one class, {classes.tolist()[0]!r}. Classification "
            "requires at least two classes."
        )
    has_fractions = is_float and (classes % 1).any()
    if has_fractions and len(classes) > max(2, min(row_count, 40) / 2):
        raise InputError(
            f"y looks continuous ({len(classes):,} values), not like class labels. Use "
            "a regressor."
        )
    return classes, codes


def _attach_indicators(data: ModelData, classes: Labels, codes: Indices) -> ModelData:
    Y = encode_indicators(codes, len(classes))
    return replace(data, Y=Y, spec=replace(data.spec, classes=classes))


def attach_class_labels(data: ModelData, y: Any) -> ModelData:
    """Return ``data`` with the class labels ``y`` as its response."""
    classes, codes = _encode_class_labels(y, len(data), data.source_index)
    return _attach_indicators(data, classes, codes)


def _has_balanced_class_codes(y: Floats) -> bool:
    """Return whether ``y`` holds the integers from 0 or 1 to K equally often."""
    if (y % 1).any() or y.min() not in (0, 1) or np.ptp(y) >= _MAX_CLASS_CODE_RANGE:
        return False
    counts = np.bincount(y.astype(int))[int(y.min()) :]
    return bool(counts.min() == counts.max() >= _MIN_ROWS_PER_CLASS_CODE)


def _infer_task(
    name: str, y: Floats, value_count: int
) -> tuple[ResponseTask, list[str]]:
    """Return the task for a numeric response, with a note if it is ambiguous."""
    if value_count == 2:
        return ResponseTask.CLASSIFICATION, []
    if _has_balanced_class_codes(y):
        return ResponseTask.CLASSIFICATION, [
            f"{name} holds equally frequent codes, treated as classes. To treat them "
            "as numbers, set the task to regression."
        ]
    if value_count <= _MAX_AMBIGUOUS_VALUES and not (y % 1).any():
        return ResponseTask.REGRESSION, [
            f"{name} has {value_count} integer values, treated as numbers. To treat "
            "them as classes, set the task to classification."
        ]
    return ResponseTask.REGRESSION, []


def attach_table_response(
    data: ModelData, y: Floats | pd.Categorical, task: ResponseTask
) -> ModelData:
    """Return ``data`` with the response ``y`` encoded for ``task``."""
    name = data.spec.response_name
    value_count = len(pd.unique(np.asarray(y)))
    if value_count < 2:
        raise InputError(
            f"The response {name!r} has only one class or value, so there is nothing "
            "to predict."
        )
    if not isinstance(y, pd.Categorical):
        if task is ResponseTask.INFER_FROM_VALUES:
            task, notes = _infer_task(name, y, value_count)
            data = data.add_notes(*notes)
        if task is not ResponseTask.CLASSIFICATION:
            return replace(data, Y=y[:, None])
    elif task is ResponseTask.REGRESSION:
        raise InputError(
            f"The response {name!r} holds categories. Set the task to classification, "
            "or make it numeric."
        )
    if value_count > _MAX_CLASSES:
        raise InputError(
            f"The response {name!r} has {value_count:,} classes; the limit is "
            f"{_MAX_CLASSES}. Merge rare classes."
        )
    if isinstance(y, pd.Categorical):
        return _attach_indicators(data, np.array(y.categories.tolist()), y.codes)
    values = y if (y % 1).any() else y.astype(np.int64)
    return _attach_indicators(data, *_encode_class_labels(values, len(y), None))
