"""Assembly of a study's chunks into a labelled Dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..errors import InputError, format_count, format_list, warn
from ..memory import check_memory
from .chunks import Chunk, ResultLayout
from .engine import CellState
from .grid import RESERVED_NAMES, Grid

# Chunks, each with its index along the grid's dimensions and any analysis dimension.
type IndexedChunks = list[tuple[tuple[int, ...], Chunk]]

_MESSAGE_PHRASES = {"failure": "failed, giving NaN", "warning": "issued a warning"}


class _ResultAxes:
    """The dimensions of each result, and the union of the labels along each."""

    def __init__(
        self, layouts: Iterable[ResultLayout], reserved_names: set[str]
    ) -> None:
        self.dims: dict[str, tuple[str, ...]] = {}  # by result name
        self.label_indices: dict[str, dict[Any, int]] = {}  # by dimension and label
        # For each layout and each of its dimensions, the indices of its labels.
        self.layout_indices = {layout: self._add_layout(layout) for layout in layouts}
        name_counts = Counter([*reserved_names, *self.dims, *self.label_indices])
        if duplicates := [name for name, count in name_counts.items() if count > 1]:
            raise InputError(
                f"The name {min(duplicates)!r} is used twice among the results, their "
                "dimensions and the grid. Rename one of the two."
            )

    def _add_layout(self, layout: ResultLayout) -> list[list[int]]:
        """Register ``layout``, and return its labels' indices along each dimension."""
        name, dims, labels_by_dim = layout
        if self.dims.setdefault(name, dims) != dims:
            raise InputError(
                f"Result {name!r} has dimensions {self.dims[name]} and also {dims}. "
                "Return the same dimensions in every replication."
            )
        indices = []
        for dim, labels in zip(dims, labels_by_dim):
            axis = self.label_indices.setdefault(dim, {})
            all_labels = range(labels) if isinstance(labels, int) else labels
            indices.append([axis.setdefault(label, len(axis)) for label in all_labels])
        return indices


def assemble_dataset(
    grid: Grid,
    cell_states: list[CellState],
    rep_count: int,
    analysis_names: Sequence[str],
    *,
    by_analysis: bool,
) -> xr.Dataset:
    """Build a Dataset with one variable per result of the named analyses.

    A value is NaN where a replication failed or did not return that result. With
    ``by_analysis`` the Dataset has an ``analysis`` dimension; without it, exactly one
    analysis must be named.
    """
    coords = grid.coordinates.copy()
    if by_analysis:
        coords["analysis"] = np.array(analysis_names)
    coords["rep"] = np.arange(rep_count)
    shape = tuple(map(len, coords.values()))
    analysis_results = (
        state.results[name] for state in cell_states for name in analysis_names
    )
    chunks = [
        (index, chunk)
        for index, results in zip(np.ndindex(shape[:-1]), analysis_results)
        for chunk in results.chunks
    ]
    layouts = dict.fromkeys(layout for _, chunk in chunks for layout in chunk.blocks)
    axes = _ResultAxes(layouts, reserved_names={*coords, *RESERVED_NAMES})

    arrays = _assemble_results(chunks, axes, shape)
    arrays["failed"] = np.zeros(shape, bool)
    if any(chunk.failures for _, chunk in chunks):
        arrays["failure"] = _assemble_messages(chunks, "failures", shape)
        arrays["failed"] = arrays["failure"] != ""
    if by_analysis or any(chunk.warnings for _, chunk in chunks):
        variable_name = "warning_text" if "warning" in arrays else "warning"
        arrays[variable_name] = _assemble_messages(chunks, "warnings", shape)

    variables = {
        name: ((*coords, *axes.dims.get(name, ())), values)
        for name, values in arrays.items()
    }
    for dim, labels in axes.label_indices.items():
        coords[dim] = np.array(list(labels))
    return xr.Dataset(variables, coords, {"n_failed": int(arrays["failed"].sum())})


def _assemble_results(
    chunks: IndexedChunks, axes: _ResultAxes, leading_shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """Return one array per result, aligned by label and padded with NaN."""
    shapes = {
        name: (*leading_shape, *(len(axes.label_indices[dim]) for dim in dims))
        for name, dims in axes.dims.items()
    }
    value_count = sum(np.prod(shape, dtype=float) for shape in shapes.values())
    check_memory(8.0 * value_count, "Use the same labels in every replication.")
    arrays = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    for index, chunk in chunks:
        for layout, (reps, values) in chunk.blocks.items():
            selection = np.ix_(reps, *axes.layout_indices[layout])
            arrays[layout.name][index][selection] = values
    return arrays


def _assemble_messages(
    chunks: IndexedChunks, attribute: str, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the chunks' "failures" or "warnings" as an array of strings."""
    messages = np.full(shape, "", object)
    for index, chunk in chunks:
        for rep, message in getattr(chunk, attribute).items():
            messages[index][rep] = message
    return messages


def describe_failures_and_warnings(ds: xr.Dataset) -> list[str]:
    """Return one sentence for the failures in ``ds`` and one for warnings, if any."""
    sentences = []
    for name, phrase in _MESSAGE_PHRASES.items():
        if name not in ds or ds[name].dtype.kind not in "OUT":  # not a string dtype
            continue
        messages = ds[name].fillna("")
        message_counts = Counter(filter(None, messages.values.flat))
        if not message_counts:
            continue
        noun = "replication"
        breakdown = ""
        if method_dims := [
            dim for dim in ("analysis", "model") if dim in messages.dims
        ]:
            other_dims = set(messages.dims) - {method_dims[0]}
            counts = (messages != "").sum(other_dims).to_series()
            entries = (f"{label}: {n:,}" for label, n in counts.items() if n)
            noun = "fit"
            breakdown = f" ({format_list(entries)})"
        sentences.append(
            f"{format_count(message_counts.total(), noun)} of {messages.size:,} "
            f"{phrase}{breakdown}; see the variable {name!r}. Most frequent message: "
            f"{message_counts.most_common(1)[0][0]}"
        )
    return sentences


def report_failures_and_warnings(ds: xr.Dataset) -> None:
    """Issue one warning that summarizes the failures and warnings in ``ds``, if any."""
    if sentences := describe_failures_and_warnings(ds):
        warn("\n".join(sentences))
