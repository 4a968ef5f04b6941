import importlib
import math
import sys
import textwrap

import pytest

from esl_stats.replication.storage import repetition


@pytest.fixture(autouse=True)
def disable_repetition_timeout(monkeypatch):
    monkeypatch.setattr(repetition, "_SAMPLE_TIMEOUT_SECONDS", math.inf)


@pytest.fixture
def import_source(tmp_path, monkeypatch):
    """Return a function that writes a module and imports it, bypassing all caches."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module_names = set()

    def write_and_import(source, name="user_study"):
        # Pad each version to a larger size, so that linecache detects the change even
        # if the modification time is the same.
        path = tmp_path / f"{name}.py"
        previous_size = path.stat().st_size if path.exists() else 0
        path.write_text(textwrap.dedent(source).ljust(previous_size + 1, "\n"))
        module_names.add(name)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield write_and_import
    for name in module_names:
        sys.modules.pop(name, None)
