"""Normalized function source, independent of formatting and the Python version."""

import __future__

import ast
import dis
import inspect
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_IGNORED_FIELDS = {
    "annotation",
    "returns",
    "type_params",
    "type_comment",
    "kind",
    "ctx",
    "simple",
}
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def find_function_node(function: FunctionType) -> FunctionNode | None:
    """Return the syntax tree from which ``function`` was compiled.

    Return None if there is no source, as after `exec`, or if the source file has
    changed since it was imported.
    """
    try:
        lines, _ = inspect.findsource(function)
    except OSError:
        return None
    code = function.__code__
    return _map_code_to_nodes("".join(lines), code.co_flags & _FUTURE_FLAGS).get(code)


@lru_cache(maxsize=32)
def _map_code_to_nodes(source: str, future_flags: int) -> dict[CodeType, FunctionNode]:
    """Compile ``source``, and map each function's code object to its syntax tree.

    Each top-level statement is also compiled separately, as in a notebook, because that
    can produce different code objects.
    """
    flags = future_flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # Any syntax warnings were already shown when the source was first compiled.
    with warnings.catch_warnings(action="ignore"):
        try:
            module = ast.parse(source)
            units = [module, *(ast.Module([statement]) for statement in module.body)]
            compiled = [
                compile(unit, "", "exec", flags, dont_inherit=True) for unit in units
            ]
        except SyntaxError, ValueError:
            return {}
    # The keys compare equal to dis.Positions.
    nodes: dict[object, FunctionNode] = {
        (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset): node
        for node in ast.walk(module)
        if isinstance(node, _FUNCTION_NODES)
    }
    return {
        instruction.argval: nodes[instruction.positions]
        for code in compiled
        for instruction in iterate_instructions(code)
        if isinstance(instruction.argval, CodeType) and instruction.positions in nodes
    }


def iterate_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of ``code`` and nested functions, except annotations."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name != "__annotate__":
            yield from iterate_instructions(constant)


def get_body(node: FunctionNode) -> Sequence[ast.AST]:
    return [node.body] if isinstance(node, ast.Lambda) else node.body


def iterate_fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each field of ``node`` that can affect results.

    Empty fields are omitted, because new Python versions add fields that are empty.
    """
    for name, value in ast.iter_fields(node):
        if value and name not in _IGNORED_FIELDS:
            yield name, value


def normalize_function(node: FunctionNode) -> list[Any]:
    """Convert the parameters and body of a function to nested built-in containers.

    The name is omitted. So are the decorators and defaults, which are fingerprinted by
    value instead.
    """
    _, parameters = _normalize_node(node.args)
    parameters.pop("defaults", None)
    parameters.pop("kw_defaults", None)
    return [parameters, _normalize_node(get_body(node))]


def _is_constant_statement(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _normalize_node(node: Any) -> Any:
    match node:
        case list():
            return [
                _normalize_node(item)
                for item in node
                if not _is_constant_statement(item)
            ]
        case ast.Constant():
            return ascii(node.value)
        case ast.AnnAssign(value=ast.expr() as value):
            return _normalize_node(ast.Assign([node.target], value))
        case ast.AST():
            fields = sorted(iterate_fields(node))
            children = {name: _normalize_node(value) for name, value in fields}
            return [type(node).__name__, children]
    return node
