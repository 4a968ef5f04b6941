"""Rewriting of the Python code in a formula before formulaic evaluates it.

Every column reference is replaced by a placeholder, so a name from a file is never
evaluated, and a column named ``C`` or ``Intercept`` cannot shadow anything. Calls that
may depend on other rows, and booleans that are used as numbers, are also replaced by
placeholders, which the `derived` module evaluates on the whole table.
"""

import ast
import builtins
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from keyword import iskeyword
from typing import Any

import numpy as np

from .. import labels
from ..errors import InputError, format_count

# The last letter is v for a variable, c for a variable declared categorical, and d for
# a derived expression.
PLACEHOLDER_PATTERN = re.compile(r"_esl\d+[vcd]_")
# String literals are matched so that the words inside them are skipped.
_TOKEN_PATTERN = re.compile(r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]*)`|(?P<word>\w+)""")
# These transforms store parameters that they estimate from the training rows.
_STATEFUL_TRANSFORMS = {
    "bs",
    "cr",
    "cs",
    "cc",
    "poly",
    "scale",
    "center",
    "standardize",
}
_ROWWISE_FUNCTIONS = {"I", "C", "hashed", "exp10", "abs", *_STATEFUL_TRANSFORMS}
_UNKNOWN_COLUMN_HINT = (
    " Quote a name with spaces or symbols in backticks; pass other variables with "
    "context=, and an index level with reset_index()."
)
_R_FUNCTION_REMEDIES = {
    "factor": "For a categorical variable, write C(x).",
    "as.factor": "For a categorical variable, write C(x).",
    "relevel": "Write C(x, contr.treatment('level')).",
    "ns": "For a natural spline, write cr(x, df=3).",
    "s": "For a spline, write cr(x, df=4), or use smooth to select one.",
    "offset": "Subtract the offset from the response, as in I(y - z) ~ x.",
    "ifelse": "Write np.where(condition, a, b).",
}
# Boolean columns are stored as 0.0 and 1.0, which the logical operators do not support,
# so each operator is replaced by a call to one of these functions of the evaluator.
_LOGICAL_FUNCTIONS: dict[type, str] = {
    ast.BitAnd: "_logical_and",
    ast.And: "_logical_and",
    ast.BitOr: "_logical_or",
    ast.Or: "_logical_or",
    ast.Invert: "_logical_not",
    ast.Not: "_logical_not",
}


@dataclass(frozen=True)
class Variable:
    """A reference from a formula to a column of the table."""

    name: str  # as written in the formula
    column_index: int
    is_declared_categorical: bool  # by C(), or as an absorbed effect after "|"
    is_from_wildcard: bool  # included only by the "." wildcard


@dataclass(frozen=True)
class Expression:
    """A part of a term that is evaluated on the whole table."""

    name: str  # the source text, with column names
    code: str  # the source text, with placeholders
    is_numeric_operand: bool  # booleans are converted to 0 and 1


@dataclass
class FormulaRewriter:
    """Replaces columns and derived expressions by placeholders, and records them."""

    column_names: Sequence[str]
    function_names: Collection[str]  # names of the built-in formula functions
    context_names: Collection[str]  # names that the user supplied
    stateful_names: Collection[str]  # names of the stateful transforms in the context
    variables: dict[str, Variable] = field(default_factory=dict)
    # Inner expressions precede the expressions that contain them.
    expressions: dict[str, Expression] = field(default_factory=dict)
    stateful_calls: list[str] = field(default_factory=list)  # the code of each call
    # Temporary identifiers for column names that are not valid Python.
    _aliases: dict[str, str] = field(default_factory=dict)

    def register_column(
        self, name: str, *, is_declared: bool = False, column_index: int | None = None
    ) -> str:
        """Record a reference to the column ``name``, and return its placeholder.

        ``is_declared`` marks the column as categorical. ``column_index`` is given only
        when the "." wildcard is expanded.
        """
        is_wildcard = column_index is not None
        if column_index is None:
            column_index = labels.require_column(
                name, self.column_names, _UNKNOWN_COLUMN_HINT
            )
        placeholder = f"_esl{column_index}{'c' if is_declared else 'v'}_"
        if not is_wildcard or placeholder not in self.variables:
            self.variables[placeholder] = Variable(
                name,
                column_index,
                is_declared_categorical=is_declared,
                is_from_wildcard=is_wildcard,
            )
        return placeholder

    def restore_names(self, text: object) -> str:
        """Replace each placeholder in ``str(text)`` by the name that the user wrote."""

        def get_name(match: re.Match[str]) -> str:
            entry = self.variables.get(match[0]) or self.expressions.get(match[0])
            return entry.name if entry else match[0]

        return PLACEHOLDER_PATTERN.sub(get_name, str(text))

    def rewrite_code(self, text: str) -> str:
        """Rewrite one Python token of a formula into the text to pass to formulaic."""
        source = _TOKEN_PATTERN.sub(self._create_alias, text).strip()
        node = self._replace_columns(ast.parse(source, mode="eval").body)
        node = self._extract_expressions(node, parent=None)
        code = ast.unparse(node)
        return code if isinstance(node, ast.Name | ast.Call) else f"{{{code}}}"

    def _create_alias(self, match: re.Match[str]) -> str:
        """Return an identifier for a column name that is backquoted or a keyword."""
        word = match["word"]
        name = (
            word if iskeyword(word) and word in self.column_names else match["quoted"]
        )
        if name is None:
            return match[0]
        alias = f"_quoted{len(self._aliases)}"
        self._aliases[alias] = name
        return alias

    def _get_column_name(self, node: ast.AST) -> str | None:
        """Return the name of the column to which ``node`` refers, if any."""
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return name
            case ast.Name(id=name) if name in self._aliases:
                return self._aliases[name]
            case ast.Name(id=name) if name in self.column_names or not self._is_defined(
                name
            ):
                return name
            case ast.Attribute():  # a column name may contain dots
                name = ast.unparse(node)
                if labels.find_column(name, self.column_names) is not None:
                    return name
        return None

    def _is_defined(self, name: str) -> bool:
        """Return whether ``name`` has a meaning other than a column in formula code."""
        return (
            name in self.context_names
            or name in self.function_names
            or hasattr(builtins, name)
        )

    def _replace_columns(self, node: Any) -> Any:
        """Replace the column references under the AST ``node`` by placeholders."""
        name = self._get_column_name(node)
        if name is not None:
            return ast.Name(self.register_column(name))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
            raise InputError(
                "Inside a function, ^ is not a power. Write ** instead, as in I(x**2)."
            )
        if not isinstance(node, ast.Call):
            return _transform_children(node, self._replace_columns)
        function = ast.unparse(node.func)
        self._validate_call(function, len(node.args))
        if not isinstance(node.func, ast.Name) and not function.startswith("np."):
            node.func = self._replace_columns(node.func)
        for i, argument in enumerate(node.args):
            if function == "C" and i == 0 and (name := self._get_column_name(argument)):
                node.args[i] = ast.Name(self.register_column(name, is_declared=True))
            else:
                node.args[i] = self._replace_columns(argument)
        node.keywords = list(map(self._replace_columns, node.keywords))
        return node

    def _validate_call(self, function: str, argument_count: int) -> None:
        """Reject R functions, and ufunc calls with too many positional arguments."""
        name = re.sub(r"_quoted\d+", lambda match: self._aliases[match[0]], function)
        if name in _R_FUNCTION_REMEDIES and name not in self.context_names:
            raise InputError(
                f"{name}() is an R function, which formulas do not support. "
                f"{_R_FUNCTION_REMEDIES[name]}"
            )
        ufunc = self._get_ufunc(function)
        # NumPy would use the extra argument as the output array, and overwrite it.
        if ufunc and argument_count > ufunc.nin:
            hint = " For another base, use log10 or log2." if ufunc is np.log else ""
            raise InputError(
                f"{ufunc.__name__} takes {format_count(ufunc.nin, 'argument')}, not "
                f"{argument_count}.{hint}"
            )

    def _get_ufunc(self, function: str) -> np.ufunc | None:
        """Return the NumPy ufunc named ``function``, unless the context shadows it."""
        attribute = getattr(np, function.removeprefix("np."), None)
        if isinstance(attribute, np.ufunc) and function not in self.context_names:
            return attribute
        return None

    def _is_rowwise(self, node: ast.AST) -> bool:
        """Return whether ``node`` is known to map each row independently.

        Stateful transforms qualify, because their parameters are fixed by training.
        """
        if not isinstance(node, ast.Call):
            return not isinstance(node, ast.Subscript)
        function = ast.unparse(node.func)
        if function in self.context_names:
            return function in self.stateful_names
        ufunc = self._get_ufunc(function)
        return function in _ROWWISE_FUNCTIONS or ufunc not in (None, np.isnan)

    def _extract_expressions(self, node: Any, parent: ast.AST | None) -> Any:
        """Replace the derived expressions under the AST ``node`` by placeholders."""
        _transform_children(node, lambda child: self._extract_expressions(child, node))
        code = ast.unparse(node)
        if not isinstance(node, ast.expr) or not PLACEHOLDER_PATTERN.search(code):
            return node
        if isinstance(node, ast.Call):
            function = ast.unparse(node.func)
            if function in _STATEFUL_TRANSFORMS or function in self.stateful_names:
                self.stateful_calls.append(code)

        is_operand = isinstance(
            parent, ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp
        )
        is_numeric_operand = is_operand or (
            isinstance(parent, ast.Call)
            and self._is_rowwise(parent)
            and ast.unparse(parent.func) != "C"
        )
        is_receiver = isinstance(parent, ast.Attribute)
        logical_call = _convert_logical_operator(node)
        name = self.restore_names(code)
        if logical_call or (isinstance(node, ast.Compare) and is_numeric_operand):
            if is_operand or is_receiver:
                name = f"({name})"
        elif is_receiver or self._is_rowwise(node):
            # The receiver of a method, such as x.rolling(3), need not be a column.
            return node
        expression = Expression(name, logical_call or code, is_numeric_operand)
        return ast.Name(self._register_expression(expression))

    def _register_expression(self, expression: Expression) -> str:
        """Return the placeholder of ``expression``, and create it on first use."""
        for placeholder, existing in self.expressions.items():
            if existing == expression:
                return placeholder
        placeholder = f"_esl{len(self.expressions)}d_"
        self.expressions[placeholder] = expression
        return placeholder


def _transform_children(node: ast.AST, transform: Callable[..., ast.AST]) -> ast.AST:
    """Replace each child of ``node`` by ``transform(child)``, and return ``node``."""
    transformer = ast.NodeTransformer()
    transformer.visit = transform  # type: ignore[method-assign]
    return transformer.generic_visit(node)


def _convert_logical_operator(node: ast.expr) -> str | None:
    """Return the code of the call that replaces a logical operation, or else None."""
    function = _LOGICAL_FUNCTIONS.get(type(getattr(node, "op", None)))
    if function is None:
        return None
    operands = [
        child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)
    ]
    return ast.unparse(ast.Call(ast.Name(function), operands))
