"""The package has the structure that docs/architecture.md describes."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.helpers import ROOT

PACKAGE_DIRECTORY = ROOT / "esl_stats"
ARCHITECTURE_PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


@pytest.fixture(scope="module")
def syntax_trees():
    """Return the tree of each module, keyed by its name with any ``.__init__``."""
    trees = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        trees[name] = ast.parse(path.read_text("utf-8"))
    return trees


@pytest.fixture(scope="module")
def imports(syntax_trees):
    """Return each module's internal imports, including lazy and typing-only ones."""
    graph = {}
    for name, tree in syntax_trees.items():
        graph[name] = set()
        for node in ast.walk(tree):
            if not isinstance(node, ast.ImportFrom) or not node.level:
                continue
            relative_name = "." * node.level + (node.module or "")
            source = resolve_name(relative_name, name.rpartition(".")[0])
            for alias in node.names:
                member = f"{source}.{alias.name}"
                targets = member, f"{member}.__init__", source, f"{source}.__init__"
                graph[name].add(next(x for x in targets if x in syntax_trees))
    return graph


def read_layer_depths():
    """Return the row of each package in the page's table of layers."""
    table = ARCHITECTURE_PAGE.partition("| layer |")[2].partition("\n\n")[0]
    first_cells = [row.split("|")[1] for row in table.splitlines()[2:]]
    return {
        package: depth
        for depth, cell in enumerate(first_cells)
        for package in re.findall(r"`(\w+)`", cell)
    }


def test_every_package_is_a_documented_layer():
    packages = {path.parent.name for path in PACKAGE_DIRECTORY.glob("*/__init__.py")}
    assert set(read_layer_depths()) == packages


def test_layers_import_only_from_below(imports):
    depths = read_layer_depths()
    upward_imports = [
        (importer, imported)
        for importer, targets in imports.items()
        for imported in targets
        if depths.get(imported.split(".")[1], len(depths))
        < depths.get(importer.split(".")[1], 0)
    ]
    assert upward_imports == []


def test_modules_have_no_import_cycle(imports):
    assert set(TopologicalSorter(imports).static_order()) == set(imports)


def test_class_names_are_unique(syntax_trees):
    counts = Counter(
        node.name
        for tree in syntax_trees.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in counts.items() if count > 1] == []


def test_page_names_only_files_that_exist():
    names = re.findall(r"`([\w/]+\.pyi?)`", ARCHITECTURE_PAGE)
    paths = [*PACKAGE_DIRECTORY.rglob("*.py*"), *(ROOT / "tests").rglob("*.py")]
    assert names
    assert [x for x in names if not any(path.match(x) for path in paths)] == []
