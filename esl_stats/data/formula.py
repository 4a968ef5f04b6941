"""Parsing and evaluating formulas. This is the only module that imports formulaic."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import formulaic
import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Term, Token
from formulaic.transforms import TRANSFORMS, stateful_transform
from formulaic.utils.constraints import LinearConstraints
from formulaic.utils.stateful_transforms import stateful_eval

from .._numerics import Floats, Mask
from ..errors import InputError, format_list
from .rewriting import PLACEHOLDER_PATTERN, FormulaRewriter

type FormulaTerm = Term
type MatrixSpec = formulaic.ModelSpec


@stateful_transform
def _build_extended_spline(x: Any, *args: Any, _state: Any = None, **kw: Any) -> Any:
    """Call formulaic's ``bs``, with extrapolation enabled by default."""
    options = {"extrapolation": "extend"} | kw
    return TRANSFORMS["bs"](x, *args, _state=_state, **options)


@stateful_transform
def _build_centred_spline(x: Any, *args: Any, _state: Any = None, **kw: Any) -> Any:
    """Call formulaic's ``cr``, with the centring constraint enabled by default."""
    options = {"constraints": "center"} | kw
    return TRANSFORMS["cr"](x, *args, _state=_state, **options)


def _convert_to_boolean(values: Any) -> Mask:
    if not np.isin(values, (0, 1)).all():
        raise ValueError(
            "&, | and ~ require booleans. Put each comparison in parentheses"
        )
    return values != 0


_FUNCTIONS = {
    **TRANSFORMS,
    "bs": _build_extended_spline,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "exp10": lambda x: 10.0**x,  # formulaic's exp10 computes x**10
    "lag": lambda x, offset=1: pd.Series(x).shift(offset),
    "diff": lambda x, offset=1: pd.Series(x).diff(offset),
    "cumsum": lambda x: pd.Series(x).cumsum(),
    "_logical_and": lambda *xs: reduce(np.logical_and, map(_convert_to_boolean, xs)),
    "_logical_or": lambda *xs: reduce(np.logical_or, map(_convert_to_boolean, xs)),
    "_logical_not": lambda x: ~_convert_to_boolean(x),
}


@dataclass(frozen=True)
class ParsedFormula:
    """A formula in which placeholders stand for columns and derived expressions."""

    rewriter: FormulaRewriter
    response: FormulaTerm
    terms: list[FormulaTerm]  # without the intercept
    has_intercept: bool
    absorbed: list[str]  # placeholders of the categories after "|"
    _placeholders: dict[str, list[str]] = field(default_factory=dict)  # cached by code

    def restore_names(self, code: object) -> str:
        """Return ``code`` as text, with the user's names in place of placeholders."""
        return self.rewriter.restore_names(code)

    def find_placeholders(self, *terms: object) -> list[str]:
        """Return the placeholders that appear in ``terms``, in order."""
        code = " ".join(map(str, terms))
        if code not in self._placeholders:
            keys = dict.fromkeys(PLACEHOLDER_PATTERN.findall(code))
            self._placeholders[code] = [
                key
                for key in keys
                if key in self.rewriter.variables or key in self.rewriter.expressions
            ]
        return self._placeholders[code]

    def find_dependencies(self, *terms: object) -> list[str]:
        """Return every placeholder that ``terms`` need, in order of evaluation."""
        keys = []
        for key in self.find_placeholders(*terms):
            if key in self.rewriter.expressions:
                keys += self.find_dependencies(self.rewriter.expressions[key].code)
            keys.append(key)
        return list(dict.fromkeys(keys))


@lru_cache(maxsize=1024)
def find_called_function(code: str) -> str | None:
    """Return the function's name if the factor ``code`` is a call, as in ``bs(x)``."""
    match ast.parse(code, mode="eval").body:
        case ast.Call(func=ast.Name(id=name)):
            return name
    return None


def _is_operator(token: Token, *symbols: str) -> bool:
    return token.kind is Token.Kind.OPERATOR and token.token.startswith(symbols)


def _reject_power_of_single_term(tokens: list[str]) -> None:
    """Reject ``x^2``: a formula power crosses terms, so it would silently equal x."""
    for i, token in enumerate(tokens):
        if not i or not token.startswith(("^", "**")):
            continue
        start = i - 1
        depth = int(tokens[start] == ")")
        while depth and start:
            start -= 1
            depth += (tokens[start] == ")") - (tokens[start] == "(")
        base = set(tokens[start:i])
        factor_count = sum(bool(PLACEHOLDER_PATTERN.search(part)) for part in base)
        if factor_count < 2 or not {"+", "*"} & base:
            raise InputError(
                f"In a formula, x{token}2 means x itself, not its square. Write "
                "I(x**2), or poly(x, 2)."
            )


def _parse_absorbed(tokens: list[Token], rewriter: FormulaRewriter) -> list[str]:
    """Return the placeholders of the categories in the tokens after "|"."""
    keys = []
    for token in tokens:
        if token.kind is Token.Kind.NAME:
            keys.append(rewriter.register_column(token.token, is_declared=True))
        elif re.fullmatch(r"C\([^,()]+\)", token.token):
            keys += PLACEHOLDER_PATTERN.findall(rewriter.rewrite_code(token.token))
        elif token.token != "+":
            raise InputError(
                "Only column names may follow |, as in 'y ~ x | firm + year'."
            )
    if not keys:
        raise InputError("Name a categorical column after |, as in 'y ~ x | firm'.")
    return list(dict.fromkeys(keys))


def _rewrite_tokens(
    tokens: list[Token], rewriter: FormulaRewriter, excluded_positions: Sequence[int]
) -> list[str]:
    """Replace column names by placeholders, and "." by the remaining columns."""
    rewritten: list[str] = []
    excluded = set(excluded_positions)
    for token in tokens:
        text = token.token
        if text == ".":
            keys = [
                rewriter.register_column(name, column_index=position)
                for position, name in enumerate(rewriter.column_names)
                if position not in excluded
            ]
            rewritten += ["(", *" + ".join(keys or ["1"]).split(), ")"]
        elif token.kind is Token.Kind.NAME:
            rewritten.append(rewriter.register_column(text))
        elif token.kind is Token.Kind.PYTHON:
            rewritten.append(rewriter.rewrite_code(text))
        else:
            rewritten.append(text)
        if token.kind is Token.Kind.OPERATOR and "~" in text:
            response_tokens = set(rewritten[:-1]) - {"(", ")"}
            if not text.startswith("~") or len(response_tokens) > 1:
                raise InputError(
                    "A formula needs one response. For arithmetic, write I(a - b) ~ x."
                )
            excluded |= {
                variable.column_index for variable in rewriter.variables.values()
            }
    _reject_power_of_single_term(rewritten)
    return rewritten


def parse_formula(
    formula: str,
    column_names: tuple[str, ...],
    excluded_positions: tuple[int, ...],
    context: Mapping[str, Any],
) -> ParsedFormula:
    """Parse ``formula``. "." omits the response and ``excluded_positions``."""
    if not isinstance(formula, str):
        raise InputError(
            f"The formula must be a string, such as 'y ~ x', not {formula!r:.60}."
        )
    stateful_names = tuple(
        name
        for name, value in context.items()
        if getattr(value, "__is_stateful_transform__", False)
    )
    return _parse_with_cache(
        formula, column_names, excluded_positions, tuple(context), stateful_names
    )


@lru_cache(maxsize=128)
def _parse_with_cache(
    formula: str,
    column_names: tuple[str, ...],
    excluded_positions: tuple[int, ...],
    context_names: tuple[str, ...],
    stateful_names: tuple[str, ...],
) -> ParsedFormula:
    rewriter = FormulaRewriter(
        column_names, tuple(_FUNCTIONS), context_names, stateful_names
    )
    absorbed = []
    try:
        tokens = list(tokenize(formula))
        for i, token in enumerate(tokens):
            if token.kind is Token.Kind.OPERATOR and token.token == "|":
                absorbed = _parse_absorbed(tokens[i + 1 :], rewriter)
                del tokens[i:]
        tree = Formula(" ".join(_rewrite_tokens(tokens, rewriter, excluded_positions)))
    except (FormulaicError, SyntaxError) as error:
        reason = rewriter.restore_names(str(error).splitlines()[0])
        raise InputError(f"Cannot parse the formula {formula!r}: {reason}") from error
    left = getattr(tree, "lhs", None)
    right = getattr(tree, "rhs", None)
    has_both_sides = isinstance(left, SimpleFormula) and isinstance(
        right, SimpleFormula
    )
    if not has_both_sides or len(tree.lhs) != 1:
        raise InputError(
            f"The formula {formula!r} needs one response, a ~ and the predictors, as "
            "in 'y ~ a + b'."
        )
    terms = [term for term in tree.rhs if str(term) != "1"]
    if tree.lhs[0] in terms:
        raise InputError(
            f"The formula {formula!r} has its response on both sides. Remove it from "
            "the right."
        )
    has_intercept = len(terms) < len(tree.rhs) or bool(absorbed)
    return ParsedFormula(rewriter, tree.lhs[0], terms, has_intercept, absorbed)


class FormulaText(NamedTuple):
    """The parts of a formula, as the user wrote them."""

    response: str
    summands: list[str]  # the right-hand side, split at each + operator
    absorbed: str  # from the "|" on, with a leading space; empty if there is none
    is_plain_sum: bool  # has only names, + and :, so that each summand is one term


def split_formula(formula: str) -> FormulaText:
    """Split ``formula`` at its operators, and not at symbols within names or calls."""
    tokens = list(tokenize(formula))
    start = next(token.source_start for token in tokens if _is_operator(token, "~"))
    bar_positions = (token.source_start for token in tokens if _is_operator(token, "|"))
    stop = next(bar_positions, len(formula))
    right = [token for token in tokens if start < token.source_start < stop]
    is_plain_sum = all(
        token.kind is Token.Kind.NAME or token.token in ("+", ":") for token in right
    )
    splits = [t.source_start for t in right if _is_operator(t, "+")]
    summands = [formula[a + 1 : b].strip() for a, b in pairwise([start, *splits, stop])]
    absorbed = f" {formula[stop:]}".rstrip()
    return FormulaText(formula[:start].strip(), summands, absorbed, is_plain_sum)


@dataclass
class Evaluator:
    """Evaluates a formula's code on columns, and keeps the state of its transforms."""

    parsed: ParsedFormula
    context: Mapping[str, Any]
    transform_state: dict[str, Any]

    def _build_namespace(self) -> dict[str, Any]:
        # With an intercept, an uncentred spline basis would be singular.
        spline = {"cr": _build_centred_spline} if self.parsed.has_intercept else {}
        return {**_FUNCTIONS, **spline, **self.context}

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Re-raise any exception as an InputError that uses the user's names."""
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", DataMismatchWarning)
                yield
        except InputError:
            raise
        except Exception as error:  # the formula is the user's code
            # Drop formulaic's claim that unknown levels become NaN; here they raise.
            reason = self.parsed.restore_names(error).split("They are being")[0]
            raise InputError(f"Cannot evaluate the formula: {reason}") from error

    def evaluate(self, code: str, values: Mapping[str, Any]) -> Any:
        """Evaluate ``code``, given the ``values`` of its placeholders."""
        namespace = self._build_namespace() | dict(values)
        with self._translate_errors():
            return stateful_eval(code, namespace, None, self.transform_state, None)

    def create_matrix_spec(
        self, terms: Sequence[FormulaTerm], *, has_intercept: bool
    ) -> MatrixSpec:
        """Return the specification for the first `build_matrix` of ``terms``."""
        intercept = Formula("1") if has_intercept else []
        return formulaic.ModelSpec(
            SimpleFormula([*intercept, *terms], _ordering="none"),
            na_action="ignore",
            output="numpy",
            transform_state=self.transform_state,
        )

    def build_matrix(
        self, spec: MatrixSpec, values: Mapping[str, Any], row_count: int
    ) -> tuple[Floats, MatrixSpec]:
        """Return the matrix, and the specification that encodes new rows like it."""
        namespace = self._build_namespace()
        table_columns: dict[str, Any] = {}
        for key in self.parsed.find_placeholders(*spec.formula):
            is_column = np.shape(values[key]) == (row_count,)
            (table_columns if is_column else namespace)[key] = values[key]
        with self._translate_errors():
            table = pd.DataFrame(table_columns, pd.RangeIndex(row_count), copy=False)
            matrix = spec.get_model_matrix(table, context=namespace)
            return np.asarray(matrix, np.float64), matrix.model_spec


def parse_constraints(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Parse 'a = b, 2 * c = 1' into weights on ``names`` and a right-hand side."""
    mentioned = sorted((name for name in names if name in text), key=len, reverse=True)
    keys = {name: f"_esl{i}v_" for i, name in enumerate(mentioned)}
    alternatives = "|".join(map(re.escape, mentioned)) or "(?!)"
    pattern = rf"`({alternatives})`|(?<![\w.])({alternatives})(?![\w.\[:])"
    rewritten = re.sub(pattern, lambda match: keys[match[1] or match[2]], text)
    identifier = r"(?<![\w.])[^\W\d][^\s=,+*/-]*"
    if unknown := re.search(identifier, PLACEHOLDER_PATTERN.sub(" ", rewritten)):
        raise InputError(
            f"{unknown[0]!r} in {text!r} is not a coefficient. The coefficients are "
            f"{format_list(names, 30)}."
        )
    try:
        parsed = LinearConstraints.from_spec(rewritten, list(keys.values()))
    except (FormulaicError, ValueError, RuntimeError, KeyError) as error:
        raise InputError(
            f"Cannot parse {text!r}. Write linear constraints such as "
            "'a = b, 2 * c = 1'."
        ) from error
    weights = np.zeros((len(parsed.constraint_matrix), len(names)))
    weights[:, [names.index(name) for name in mentioned]] = parsed.constraint_matrix
    return weights, np.asarray(parsed.constraint_values, float)
