"""The cells of a parameter grid, and the random stream of each replication."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._numerics import Indices
from ..errors import InputError

# Dimensions and variables that every study's Dataset may contain.
RESERVED_NAMES = ("rep", "failed", "failure")
_MAX_CELL_COUNT = 1_000_000

type Label = str | int | float | None


class Cell(NamedTuple):
    """One combination of grid values. Both dicts are keyed by parameter name."""

    arguments: dict[str, Any]
    labels: dict[str, Any]
    key: str  # a hash of the labels, independent of the cell's position in the grid

    def format_replication(self, rep: int) -> str:
        """Return a phrase such as "replication 3 with n=15"."""
        values = ", ".join(f"{name}={label!r}" for name, label in self.labels.items())
        return f"replication {rep}" + (f" with {values}" if values else "")


def compute_entropy(*parts: object) -> Indices:
    """Hash the string forms of ``parts`` into eight 32-bit words for use as a seed."""
    digest = hashlib.sha256(" ".join(map(str, parts)).encode()).digest()
    return np.frombuffer(digest, "<u4").astype(np.uint32)


def create_rng(
    seed: int, cell_key: str, rep: int, *analysis: str
) -> np.random.Generator:
    """Create the generator of replication ``rep``, or of one ``analysis`` within it."""
    entropy = compute_entropy(seed, cell_key, rep, *analysis)
    return np.random.Generator(np.random.PCG64(entropy))


class Grid:
    """The Cartesian product of named lists of parameter values.

    A parameter given as a dict maps labels to arbitrary objects. In a list, each value
    is its own label.
    """

    def __init__(self, grid: Mapping[str, Any] | None) -> None:
        if not isinstance(grid, Mapping | None):
            raise InputError(
                f"grid={grid!r} is not valid. Pass a dict of lists, as in "
                "{'n': [15, 60]}."
            )
        self.coordinates: dict[str, np.ndarray] = {}
        # Keyed by "parameter=label". None for a value that is its own label.
        self.objects: dict[str, Any] = {}
        self._labels: dict[str, list[Label]] = {}
        self._values: dict[str, list[Any]] = {}
        for name, values in (grid or {}).items():
            self._add_parameter(name, values)
        self.cell_count = math.prod(map(len, self._values.values()))
        if self.cell_count > _MAX_CELL_COUNT:
            raise InputError(
                f"The grid has {self.cell_count:,} cells; the limit is "
                f"{_MAX_CELL_COUNT:,}. Use fewer values."
            )

    def _add_parameter(self, name: str, values: Any) -> None:
        if not isinstance(name, str) or name in RESERVED_NAMES:
            raise InputError(
                f"A grid parameter cannot be named {name!r}. Use a string other than "
                "'rep', 'failed' or 'failure'."
            )
        if isinstance(values, str) or not np.iterable(values):
            values = [values]
        raw_labels = list(values)
        labels = [_normalize_label(label, name) for label in raw_labels]
        if not labels or len(set(map(str, labels))) < len(labels):
            raise InputError(
                f"Grid parameter {name!r} is empty or repeats a value. List at least "
                "one value, with no duplicates."
            )
        values = list(values.values()) if isinstance(values, Mapping) else raw_labels
        self._labels[name] = labels
        self._values[name] = values
        self.coordinates[name] = _create_coordinate(labels, raw_labels)
        for label, raw_label, value in zip(labels, raw_labels, values):
            self.objects[f"{name}={label!r}"] = None if raw_label is value else value

    def list_cells(self) -> list[Cell]:
        """Return every cell, with the last parameter varying fastest."""
        combinations = zip(
            _iterate_product(self._values), _iterate_product(self._labels)
        )
        return [
            Cell(arguments, labels, _hash_labels(labels))
            for arguments, labels in combinations
        ]

    def get_labels(self) -> dict[str, list[Label]]:
        """Return the normalized labels of each parameter."""
        return self._labels


def _normalize_label(value: Any, parameter: str) -> Label:
    """Convert ``value`` to canonical form: 15, 15.0 and np.int64(15) all become 15."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list):
        return str(tuple(_normalize_label(item, parameter) for item in value))
    if not isinstance(value, str | int | float | None):
        raise InputError(
            f"Grid value {value!r} of {parameter!r} has no stable label. Pass a dict "
            f"from labels to values, as in {{{parameter!r}: "
            "{'first': ..., 'second': ...}}."
        )
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _create_coordinate(labels: list[Label], raw_labels: list[Any]) -> np.ndarray:
    """Return the labels as a numeric array if possible, and otherwise as strings."""
    if all(isinstance(label, int | float) for label in labels):
        numbers = np.array(raw_labels)
        if numbers.dtype != object:  # integers beyond 64 bits have no numeric dtype
            return numbers
    return np.array(list(map(str, labels)))


def _iterate_product(lists: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    for combination in itertools.product(*lists.values()):
        yield dict(zip(lists, combination))


def _hash_labels(labels: dict[str, Label]) -> str:
    return hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:32]
