"""Check that the results of a computation fit in memory before it runs."""

from contextlib import suppress
from pathlib import Path

from .errors import InputError

_MAX_UNCHECKED_BYTES = 2**27
_CGROUP_LIMIT_PATHS = (
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
)


def _get_memory_limit() -> int:
    """Return the least of the physical, cgroup and address space limits, in bytes."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMIT_PATHS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(ImportError):  # Windows has no resource module.
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def check_memory(size_bytes: float, remedy: str) -> None:
    """Raise an `InputError` ending with ``remedy`` if ``size_bytes`` is too large.

    Assembling the results copies them, so they may use half of the memory limit.
    """
    if size_bytes > _MAX_UNCHECKED_BYTES and size_bytes > _get_memory_limit() / 2:
        raise InputError(
            f"The results would need at least {size_bytes / 2**30:,.1f} GiB, "
            f"but the limit is {_get_memory_limit() / 2**31:,.1f} GiB (half of the "
            f"memory). {remedy}"
        )
