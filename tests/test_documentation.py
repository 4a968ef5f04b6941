"""The examples in the docstrings, the README and the manual run as written."""

import doctest
import importlib
import pkgutil
import re

import matplotlib.pyplot as plt
import pytest

import esl_stats as es
from tests.helpers import ROOT

PAGES_WITH_EXAMPLES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```python" in page.read_text("utf-8")
]
# A Python code block, optionally followed by a text block with its expected output.
EXAMPLE_PATTERN = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture
def isolate_examples(tmp_path, monkeypatch):
    """Run the test in a temporary directory, and close its figures afterwards."""
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.usefixtures("isolate_examples")
def test_docstring_examples_pass(monkeypatch):
    monkeypatch.setitem(plt.rcParams, "figure.max_open_warning", 0)
    results = [
        doctest.testmod(importlib.import_module(module.name))
        for module in pkgutil.walk_packages(es.__path__, prefix="esl_stats.")
        if "__main__" not in module.name
    ]
    assert sum(result.attempted for result in results) > 30
    assert sum(result.failed for result in results) == 0


@pytest.mark.usefixtures("isolate_examples")
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_manual_examples_print_documented_output(page, capsys):
    namespace = {"__name__": "__main__"}
    for code, expected_output in EXAMPLE_PATTERN.findall(page.read_text("utf-8")):
        exec(compile(code, page.name, "exec"), namespace)
        output = capsys.readouterr().out
        if expected_output:
            assert output.split() == expected_output.split()


def test_public_docstrings_have_parameters_and_example():
    public_objects = [getattr(es, name) for name in es.__all__ if name != "plot"]
    public_objects += [getattr(es.plot, name) for name in es.plot.__all__]
    for public_object in public_objects:
        if isinstance(public_object, type) and issubclass(public_object, Exception):
            continue
        assert "Parameters\n" in public_object.__doc__, public_object
        assert ">>> " in public_object.__doc__, public_object


def test_reference_lists_all_public_names():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    missing_names = [
        name
        for name in (*es.__all__, *es.plot.__all__)
        if not re.search(rf"\b{name}\b", reference)
    ]
    assert missing_names == []
