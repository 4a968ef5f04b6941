"""Random generators that a user's function accesses other than through ``rng``.

An unseeded global generator would make each replication depend on the previous ones,
and every worker's copy of it would produce the same draws. The engine therefore seeds
the global generators for each replication, and restores their states afterwards.
"""

import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .grid import compute_entropy

# Do not reorder: the indices are part of the seeds, on which stored results depend.
GLOBAL_GENERATORS: tuple[Any, ...] = (
    np.random.random.__self__,  # type: ignore[attr-defined]
    random.random.__self__,  # type: ignore[attr-defined]
)
NUMPY_GLOBAL_INDEX = 0
PYTHON_GLOBAL_INDEX = 1
GLOBAL_GENERATOR_INDICES = (NUMPY_GLOBAL_INDEX, PYTHON_GLOBAL_INDEX)


def get_global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]


def is_generator(value: object) -> bool:
    return (
        isinstance(value, np.random.BitGenerator | np.random.RandomState)
        or type(value) is random.Random
    )


def seed_global_generators(indices: Iterable[int], *parts: object) -> None:
    """Seed the global generators at ``indices`` from a hash of ``parts``."""
    for index in indices:
        entropy = compute_entropy("shared", index, *parts)
        GLOBAL_GENERATORS[index].seed(
            entropy.tobytes() if index == PYTHON_GLOBAL_INDEX else entropy
        )


def _get_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.state


def _is_same_state(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_is_same_state(first[key], second[key]) for key in first)
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    return first == second


class GeneratorSnapshot:
    """The states of a sequence of generators at the time of construction."""

    def __init__(self, generators: Sequence[Any]) -> None:
        self._generators = generators
        self._states = list(map(_get_state, generators))

    def find_changed_indices(self) -> set[int]:
        return {
            index
            for index, generator in enumerate(self._generators)
            if not _is_same_state(_get_state(generator), self._states[index])
        }

    def restore_states(self, indices: Iterable[int]) -> None:
        """Restore the generators at ``indices``, which must be global generators."""
        for index in indices:
            generator = self._generators[index]
            is_python = isinstance(generator, random.Random)
            set_state = generator.setstate if is_python else generator.set_state
            set_state(self._states[index])
