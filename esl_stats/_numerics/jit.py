"""Compilation decorators. This is the only module that imports numba.

Compiled functions are serial and release the GIL, and `threads.map_blocks` runs them in
parallel, because numba's ``parallel=True`` is unsafe when called from several threads.
Callers allocate the output and scratch arrays.
"""

import hashlib
import multiprocessing
import platform
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import numpy as np
from llvmlite import binding

# numba mistakes a directory named "coverage" next to the user's script for the coverage
# package, and then fails to import.
_coverage_spec = None if "coverage" in sys.modules else find_spec("coverage")
_is_coverage_shadowed = _coverage_spec is not None and _coverage_spec.origin is None
if _is_coverage_shadowed:
    sys.modules["coverage"] = None  # type: ignore[assignment]
import numba  # noqa: E402
from numba import extending  # noqa: E402
from numba import types as types  # noqa: E402
from numba.core import cgutils as cgutils  # noqa: E402
from numba.core import event  # noqa: E402

if _is_coverage_shadowed:
    del sys.modules["coverage"]


# The numba type of a matrix in any memory layout, so that one compilation accepts every
# user array without a copy.
ANY_MATRIX = "Array(float64, 2, 'A', readonly=True)"

# These flags let sums vectorise, but preserve NaN and infinity.
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


def _detect_fma() -> bool:
    """Return whether numba's target has a fused multiply-add (FMA) instruction.

    Among 64-bit processors, only x86 may lack it.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return True
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return bool(numba.config.ENABLE_AVX) and "+fma" in features.split(",")


HAS_FMA = not numba.config.DISABLE_JIT and _detect_fma()


@cache
def _compute_source_digest() -> str:
    """Return a short hash of every source file in this subpackage."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    source = b"".join(map(Path.read_bytes, paths))
    return hashlib.sha256(source).hexdigest()[:12]


def compile_function[F: Callable[..., Any]](
    signature: str | None = None, *, vectorise: bool = False
) -> Callable[[F], F]:
    """Return a decorator that compiles a function on its first call from Python.

    The machine code is cached on disk if a cache directory is writable. With a numba
    ``signature``, only that signature is compiled and the arguments must be positional.
    With ``vectorise``, LLVM may reorder sums in order to vectorise scalar loops.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": _FASTMATH_FLAGS if vectorise else False,
    }

    def decorate(function: Any) -> Any:
        if numba.config.DISABLE_JIT:
            return np.errstate(all="ignore")(function)
        # numba keys its cache by the function's name, and detects edits only to the
        # function's own file. The digest also invalidates it when a callee changes.
        function.__qualname__ += f"_{_compute_source_digest()}"
        try:
            dispatcher = numba.njit(function, cache=True, **options)
        except RuntimeError:  # no writable cache directory
            dispatcher = numba.njit(function, **options)
        if signature is None:
            return dispatcher

        lock = threading.Lock()

        @cache
        def compile_signature() -> Any:
            with lock:
                if not dispatcher.signatures:
                    dispatcher.compile(signature)
                    dispatcher.disable_compile()
            return dispatcher

        return lambda *arguments: compile_signature()(*arguments)

    return decorate


def inline_in_numba[F: Callable[..., Any]](function: F) -> F:
    """Mark a helper whose body numba copies into every compiled caller."""
    return cast(F, numba.njit(function, inline="always"))


def inline_in_llvm[F: Callable[..., Any]](function: F) -> F:
    """Mark a helper that numba compiles separately and LLVM inlines.

    With many call sites, this compiles faster than `inline_in_numba`.
    """
    return extending.register_jitable(forceinline=True, error_model="numpy")(function)


def define_intrinsic(fallback: Callable[..., Any]) -> Callable[[Any], Any]:
    """Return a decorator like numba's ``intrinsic``.

    Under NUMBA_DISABLE_JIT, the Python function ``fallback`` replaces the intrinsic.
    """
    return (lambda _: fallback) if numba.config.DISABLE_JIT else extending.intrinsic


class _CompilationListener(event.Listener):
    """Prints one message to a terminal to explain the delay of the first call."""

    has_printed = False

    def on_start(self, compilation: Any) -> None:
        module_name = compilation.data["dispatcher"].py_func.__module__
        if (
            module_name.startswith("esl_stats.")
            and not self.has_printed
            and sys.stderr is not None
            and sys.stderr.isatty()
            and multiprocessing.parent_process() is None
        ):
            self.has_printed = True
            print(
                "esl_stats is compiling its numerical code. This happens once.",
                file=sys.stderr,
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())
