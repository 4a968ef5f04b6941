"""Single-pass range checks and checksums of large arrays."""

import numpy as np
import xxhash

from . import Floats
from .jit import compile_function
from .threads import map_blocks

_BLOCK_ELEMENTS = 2**20


@compile_function("(Array(float64, 1, 'C', readonly=True), f8, f8)", vectorise=True)
def _count_out_of_range(values: Floats, smallest: float, largest: float) -> int:
    """Count NaNs and nonzero values with a magnitude outside [smallest, largest]."""
    count = 0
    for i in range(len(values)):
        magnitude = abs(values[i])
        is_too_small = (magnitude < smallest) & (magnitude != 0)
        count += (not magnitude <= largest) | is_too_small
    return count


def is_within_magnitude(X: Floats, smallest: float, largest: float) -> bool:
    """Return whether every value is zero or has a magnitude in [smallest, largest].

    The result is False if X contains NaN.
    """
    if X.size <= _BLOCK_ELEMENTS:
        return not _count_out_of_range(X.ravel(order="K"), smallest, largest)
    rows = X.T if X.flags.f_contiguous else X
    counts = map_blocks(
        lambda block: _count_out_of_range(rows[block].ravel(), smallest, largest),
        length=len(rows),
        block_size=1 + _BLOCK_ELEMENTS * len(rows) // X.size,
    )
    return not any(counts)


def compute_checksum(X: Floats) -> list[int]:
    """Return one hash for each block of the bytes of the contiguous array X."""
    raw_bytes = X.ravel(order="K").view(np.uint8)
    return map_blocks(
        lambda block: xxhash.xxh3_64_intdigest(raw_bytes[block].data),
        length=len(raw_bytes),
        block_size=8 * _BLOCK_ELEMENTS,
    )
