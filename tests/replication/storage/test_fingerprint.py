"""Fingerprints change with every edit that can alter results, and with no other."""

import ast
import linecache
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import esl_stats as es
from esl_stats.replication.storage import fingerprint
from esl_stats.replication.storage.fingerprint import (
    compute_digest,
    compute_fingerprint,
)

IMPORTS = """
import collections, contextlib, dataclasses, enum, functools
import math, pathlib, types, typing
import numpy as np, pandas as pd, scipy.stats, xarray as xr, esl_stats as es
import helpers, statsmodels.formula.api as smf
"""

# Each case is module-level setup code and the expression that the function returns.
# "$" is replaced by 1 in the original and by 2 in the edited version.
DEFINITION_CASES = [
    ("", "helpers.get_effect()"),
    ("", "getattr(helpers, 'get_' + 'effect')()"),
    ("def g(): return $", "globals()['g']()"),
    ("def g(a=$): return a", "g()"),
    ("g, h = (lambda: 1), (lambda: $)", "h()"),
    ("g = lambda: lambda: $\nh = g()", "h()"),
    ("A = $", "sum(A for _ in 'a')"),
    ("class A:\n def __len__(self): return $", "len(A())"),
    ("class A:\n @property\n def v(self): return $", "A().v"),
    ("class A:\n @functools.cached_property\n def v(self): return $", "A().v"),
    ("class A:\n @classmethod\n def v(cls): return $", "A.v()"),
    ("class A:\n g = staticmethod([np.mean, np.max][$ - 1])", "A.g([0, 1])"),
    ("@dataclasses.dataclass(frozen=True, slots=True)\nclass A:\n v: int = $", "A().v"),
    ("@dataclasses.dataclass\nclass A:\n v: int\na = A($)", "a.v"),
    ("class A(typing.NamedTuple):\n v: int\n def g(self): return $\na = A(0)", "a.g()"),
    ("class A(enum.Enum):\n V = $\na = A.V", "a.value"),
    ("@functools.cache\ndef g(): return $", "g()"),
    ("@contextlib.contextmanager\ndef g(): yield $", "g().__enter__()"),
    ("g = functools.partial(round, ndigits=$)", "g(0.123)"),
    ("g = [np.sin, np.cos][$ - 1]", "g(1)"),
    ("g = [math.sin, math.cos][$ - 1]", "g(1)"),
    ("a = types.SimpleNamespace(v=$)", "a.v"),
    ("a = pathlib.Path('$')", "int(a.name)"),
    ("a = xr.DataArray([1, 2], {'i': [$, 3 - $]})", "a.sel(i=1)"),
    ("a = pd.Categorical([1], [$, 3 - $])", "a.codes[0]"),
    ("a = pd.DataFrame({'u': [$], 'v': ['text']})", "a.u[0]"),
    ("a = collections.deque([$])", "a[0]"),
    ("def g(): return g.mu\ng.mu = $", "g()"),
    ("m = es.KNN($)", "m.k"),
    ("m = es.LeastSquares(es.Polynomial($))", "m.basis.degree"),
    ("m = es.sweep(es.KNN(), k=[$])", "next(iter(m)).k"),
    ("s = es.scenario1(variance=$)", "s.variance"),
    ("s = scipy.stats.t($)", "s.rvs(random_state=rng)"),
    ("@np.vectorize\ndef g(x): return x + $", "g(1)"),
    ("a = collections.defaultdict(lambda: $)", "a.default_factory()"),
    ("class A(dict): pass\na = A()\na.v = $", "a.v"),
    (
        "class A:\n def f(self, v): return v\n g = functools.partialmethod(f, $)",
        "A().g()",
    ),
    ("a = xr.DataArray([1], {'c': ('i', [$])}, 'i')", "a.c[0]"),
]
# Objects with private or cached state, and names that are referenced only in strings.
STATE_CASES = [
    ("m = es.KNN(1).fit([[0]], [$])", "m.predict([[0]])"),
    ("m = es.KNN($)", "m.fit([[0], [1]], [0, 1]).predict([[0]])"),
    ("m = es.ols(X=[0, 1, 2], y=[0, $, 5])", "m.params"),
    ("g = np.frompyfunc(lambda x: $, 1, 1)", "g(1)"),
    ("a = pd.DataFrame({'u': [1, 2]})\nLIMIT = $", "len(a.query('u > @LIMIT'))"),
    (
        "def g(x): return $ * x\nF = 'y ~ g(x)'\n"
        "a = {'x': np.r_[0, 1, 2], 'y': [0, 1, 5]}",
        "smf.ols(F, pd.DataFrame(a)).fit().params.values",
    ),
    (
        "class A:\n @functools.cached_property\n def v(self): return $\na = A()",
        "a.v",
    ),
]


@pytest.fixture
def define_function(import_source):
    """Return a function that imports one case, with "$" replaced by ``value``."""

    def define(setup, expression, value):
        import_source(f"def get_effect(): return {value}", "helpers")
        source = f"{IMPORTS}{setup}\ndef draw(rng): return {{'x': {expression}}}"
        return import_source(source.replace("$", str(value))).draw

    return define


@pytest.mark.parametrize(("setup", "expression"), DEFINITION_CASES)
def test_fingerprint_is_stable_across_imports(setup, expression, define_function):
    expected = compute_fingerprint(define_function(setup, expression, 1))
    assert compute_fingerprint(define_function(setup, expression, 1)) == expected


def compute_definition_hashes(function):
    return [digest.definition for digest in compute_fingerprint(function).values()]


@pytest.mark.parametrize(("setup", "expression"), DEFINITION_CASES)
def test_edit_changes_a_definition_hash(setup, expression, define_function):
    original = compute_definition_hashes(define_function(setup, expression, 1))
    edited = compute_definition_hashes(define_function(setup, expression, 2))
    assert None not in original
    assert edited != original


@pytest.mark.parametrize(("setup", "expression"), DEFINITION_CASES[:1] + STATE_CASES)
def test_store_rejects_only_an_edited_function(
    setup, expression, define_function, tmp_path
):
    options = {"reps": 2, "store": tmp_path / "store"}
    draw = define_function(setup, expression, 1)
    expected = es.replicate(draw, **options)
    np.random.rand()  # the global generator's state must not affect the fingerprint
    assert es.replicate(draw, **options).equals(expected)
    reimported = define_function(setup, expression, 1)
    assert es.replicate(reimported, **options).equals(expected)
    with pytest.raises(es.StoreError, match="has changed"):
        es.replicate(define_function(setup, expression, 2), **options)


ORIGINAL_SOURCE = """
import helpers
def draw(rng, scale=2):
    sample = rng.normal(size=5)
    return {"x": scale * sample.mean() + helpers.get_effect()}
"""
REFORMATTED_SOURCE = '''
import helpers
mean = sample = "globals with the names of an attribute and a local"
TWO = 2

def renamed(
    rng: Undefined,
    scale: float = TWO,
) -> dict:
    """A docstring."""
    sample: Undefined = rng.normal(size=0x5)  # a comment
    return {'x': (scale * sample.mean()) + helpers.get_effect(),}
'''


def test_formatting_annotations_and_unused_names_are_ignored(import_source):
    import_source("def get_effect(): return 1", "helpers")
    original = compute_fingerprint(import_source(ORIGINAL_SOURCE).draw)
    import_source("UNUSED = 1\ndef get_effect():\n    return 1", "helpers")
    assert compute_fingerprint(import_source(REFORMATTED_SOURCE).renamed) == original
    assert original["code"].definition is not None


SINE_SOURCE = "import math\ndef draw(rng): return {'x': math.sin(rng.normal())}\n"


def test_fingerprint_in_a_notebook_cell_matches_a_file(import_source, monkeypatch):
    expected = compute_fingerprint(import_source(SINE_SOURCE).draw)
    lines = SINE_SOURCE.splitlines(keepends=True)
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, lines, "<cell>"))
    namespace = {"__name__": "__main__"}
    # IPython compiles each statement of a cell separately.
    for statement in ast.parse(SINE_SOURCE).body:
        exec(compile(ast.Module([statement]), "<cell>", "exec"), namespace)
    assert compute_fingerprint(namespace["draw"]) == expected


def test_fingerprint_on_the_command_line_matches_a_file(import_source):
    expected = compute_fingerprint(import_source(SINE_SOURCE).draw)
    script = (
        f"from {compute_fingerprint.__module__} import compute_fingerprint\n"
        f"{SINE_SOURCE}print(compute_fingerprint(draw))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == str(expected)


def test_unread_namespace_attribute_is_ignored():
    settings = SimpleNamespace(scale=2, reps=10)

    def draw(rng):
        return {"x": settings.scale * rng.normal()}

    expected = compute_fingerprint(draw)
    settings.reps = 20
    assert compute_fingerprint(draw) == expected


def test_fitted_state_is_ignored_if_the_function_refits_the_model():
    model = Ridge()

    def draw(rng):
        model.fit(rng.normal(size=(3, 1)), [0, 1, 2])
        return {"x": model.coef_}

    expected = compute_fingerprint(draw)
    draw(np.random.default_rng(0))
    assert compute_fingerprint(draw) == expected


def test_each_helper_is_described_once(import_source, monkeypatch):
    helpers = [f"def f{i}(): return f{i - 1}() + f{i - 2}()" for i in range(2, 16)]
    lines = ["def f0(): return 0", "def f1(): return 1", *helpers]
    module = import_source("\n".join(lines))
    find_node = Mock(wraps=fingerprint.find_function_node)
    monkeypatch.setattr(fingerprint, "find_function_node", find_node)
    assert compute_digest(module.f15).definition is not None
    assert find_node.call_count == 16


def test_model_digest_ignores_private_module_names(monkeypatch):
    models = [es.KNN(5), es.scenario1(), Ridge(2.0)]
    expected = compute_digest(models).definition
    moved_module = "sklearn.linear_model._moved"
    monkeypatch.setitem(sys.modules, moved_module, sys.modules[Ridge.__module__])
    monkeypatch.setattr(Ridge, "__module__", moved_module)
    monkeypatch.setattr(es.KNN, "__module__", "esl_stats.moved")
    assert compute_digest(models).definition == expected


def test_new_parameter_changes_a_model_digest_only_if_it_is_set(monkeypatch):
    original_digest = compute_digest(es.KNN(5)).definition
    original_init = es.KNN.__init__

    def init_with_new_parameter(self, k="loo", added=None):
        original_init(self, k)
        self.added = added

    monkeypatch.setattr(es.KNN, "__init__", init_with_new_parameter)
    assert compute_digest(es.KNN(5)).definition == original_digest
    assert compute_digest(es.KNN(5, added=1)).definition != original_digest
