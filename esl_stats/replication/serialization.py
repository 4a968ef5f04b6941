"""Serialization of a study for worker processes."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from .execution import Study, run_task
from .generators import GLOBAL_GENERATORS, get_global_generator, is_generator
from .grid import Cell
from .tasks import Task, TaskResult
from .user_code import copy_without_annotations, is_library, is_user_function

# The study that each thread of a worker deserialized most recently.
_thread_cache = threading.local()
# Guards cloudpickle's process-wide registry of the modules that it pickles by value.
_registry_lock = threading.Lock()


def _is_pickled_by_value(function: FunctionType) -> bool:
    module = function.__module__
    return (
        module in ("__main__", *cloudpickle.list_registry_pickle_by_value())
        or (module not in sys.modules and is_user_function(function))
        or "<locals>" in function.__qualname__
    )


class _StudyPickler(cloudpickle.Pickler):
    """A pickler that lists the random generators it encounters in ``generators``.

    Global generators are pickled by reference instead. Functions pickled by value lose
    their annotations, because cloudpickle would evaluate them.
    """

    def __init__(self, file: io.Writer[bytes]) -> None:
        super().__init__(file)
        self.generators: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        for index, generator in enumerate(GLOBAL_GENERATORS):
            if value is generator:
                return get_global_generator, (index,)
        if isinstance(value, FunctionType) and _is_pickled_by_value(value):
            value = copy_without_annotations(value)
        if is_generator(value):
            self.generators.append(value)
        return super().reducer_override(value)


class _NullWriter:
    """A file-like object that discards its input."""

    def write(self, content: bytes) -> int:
        return 0


@contextmanager
def _register_user_modules() -> Iterator[None]:
    """Make cloudpickle serialize the user's modules by value within the block.

    A worker that imported them from disk would lack attributes assigned at run time.
    """
    with _registry_lock:
        registered_names = cloudpickle.list_registry_pickle_by_value()
        user_modules = [
            module
            for name, module in list(sys.modules.items())
            if _has_source_file(module)
            and module.__name__ == name
            and name not in registered_names
            and not is_library(name)
        ]
        for module in user_modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in user_modules:
                cloudpickle.unregister_pickle_by_value(module)


def _has_source_file(module: object) -> bool:
    if type(module) is not ModuleType:
        return False
    return str(vars(module).get("__file__")).endswith(".py")


def find_captured_generators(*values: object) -> list[Any]:
    """Return the random generators that pickling can reach from ``values``."""
    pickler = _StudyPickler(_NullWriter())
    with _register_user_modules():
        for value in values:
            # The reproducibility checks detect generators inside unpicklable values.
            with suppress(Exception):
                pickler.dump(value)
    return pickler.generators


def _pickle_to_bytes(value: object) -> bytes:
    buffer = io.BytesIO()
    _StudyPickler(buffer).dump(value)
    return buffer.getvalue()


def serialize_study(study: Study, cells: dict[str, Cell]) -> bytes:
    """Pickle ``study`` and ``cells`` together, which preserves shared references.

    The user's modules are pickled by value if possible, and otherwise by reference.
    """
    with suppress(Exception), _register_user_modules():
        return _pickle_to_bytes((study, cells))
    return _pickle_to_bytes((study, cells))


def deserialize_task(payload: bytes, run_id: str, task: Task) -> tuple[Study, Task]:
    """Return the study in ``payload``, and ``task`` with its cell's arguments restored.

    Each thread unpickles the payload once per run, so threads never share an estimator.
    """
    if getattr(_thread_cache, "run_id", None) != run_id:
        _thread_cache.study, _thread_cache.cells = cloudpickle.loads(payload)
        _thread_cache.run_id = run_id
    cell = _thread_cache.cells.get(task.cell.key, task.cell)
    return _thread_cache.study, task._replace(cell=cell)


def run_serialized_task(payload: bytes, run_id: str, task: Task) -> TaskResult:
    return run_task(*deserialize_task(payload, run_id, task))
