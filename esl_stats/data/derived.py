"""Formula expressions that are evaluated on the whole table, such as lags and ranks.

The rows on which an expression depends are detected by evaluating it on shuffled rows
and on each half of the table. That dependence determines how missing values propagate
through the expression, and which new rows can be encoded.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from .._numerics import Indices, Mask
from ..errors import InputError
from . import columns
from .formula import Evaluator
from .rewriting import Expression

# An expression that calls one of these functions must receive the missing values.
_NAN_AWARE_CALL_PATTERN = re.compile(
    r"(fillna|isna|isnull|notna|notnull|isnan|nan_to_num)\("
)
_MIN_PROBE_ROWS = 4  # two in each half of the table


class RowScope(Enum):
    """The rows on which the value of an expression at one row depends."""

    ROW = auto()  # only that row
    WINDOW = auto()  # adjacent rows, as for a lag
    CUMULATIVE = auto()  # all preceding rows, as for a cumulative sum
    TABLE = auto()  # all rows in any order, as for a mean or a rank


@dataclass(frozen=True)
class Constant:
    """A result that does not have one value per row, such as a mean."""

    value: Any


@dataclass(frozen=True)
class Column:
    """The values of a placeholder, and the mask of its missing rows."""

    values: Any  # an array, a Categorical or a Constant
    missing_mask: Mask | None = None  # None if no row is missing

    def select_rows(self, rows: Indices | Mask | slice | None) -> Any:
        """Return the values at ``rows``, or all values if ``rows`` is None."""
        if isinstance(self.values, Constant):
            return self.values.value
        return self.values if rows is None else self.values[rows]


type Columns = dict[str, Column]  # by placeholder


def find_complete_rows(inputs: Columns, row_count: int) -> Mask:
    """Return the mask of the rows at which no column of ``inputs`` is missing."""
    are_values_valid = np.ones(row_count, bool)
    for column in inputs.values():
        if column.missing_mask is not None:
            are_values_valid &= ~column.missing_mask
    return are_values_valid


def build_namespace(inputs: Columns, rows: Indices | Mask) -> dict[str, Any]:
    """Return the variables for evaluating formula code at ``rows`` of ``inputs``.

    One-dimensional columns become Series, so that the code can call their methods.
    """
    namespace = {}
    for key, column in inputs.items():
        values = column.select_rows(rows)
        is_vector = not isinstance(column.values, Constant) and values.ndim == 1
        namespace[key] = pd.Series(values) if is_vector else values
    return namespace


def _is_close(actual: Any, expected: Any, *, ignore_missing: bool = False) -> bool:
    """Return whether two arrays are equal up to rounding, with the same missing values.

    With ``ignore_missing``, a missing value in ``actual`` matches any value.
    """
    actual = np.asarray(actual)
    expected = np.asarray(expected)
    if actual.shape != expected.shape:
        return False
    is_skipped = pd.isna(actual) & (ignore_missing or pd.isna(expected))
    if actual.dtype.kind in "fiub" and expected.dtype.kind in "fiub":
        scale = np.abs(expected[np.isfinite(expected)], dtype=float).max(initial=0)
        is_match = np.isclose(actual, expected, rtol=1e-9, atol=1e-12 * scale)
        return bool((is_match | is_skipped).all())
    return np.array_equal(actual[~is_skipped], expected[~is_skipped])


class DerivedExpression:
    """An expression, its training values, and the state to evaluate it on new rows."""

    def __init__(
        self,
        expression: Expression,
        evaluator: Evaluator,
        inputs: Columns,
        row_count: int,
    ) -> None:
        self.expression = expression
        self._evaluator = evaluator
        self._is_nan_aware = bool(_NAN_AWARE_CALL_PATTERN.search(expression.code))
        self._scope = self._detect_scope(inputs, row_count)
        self.depends_on_row_order = self._scope in (
            RowScope.WINDOW,
            RowScope.CUMULATIVE,
        )
        self.column = self._compute_column(inputs, row_count)
        self._needs_training_rows = self._scope in (RowScope.CUMULATIVE, RowScope.TABLE)
        self._training_inputs = inputs if self._needs_training_rows else {}
        self._training_row_count = row_count

    def _evaluate(self, inputs: Columns, rows: Indices) -> Any:
        """Evaluate the expression at ``rows``, as an array or a Constant."""
        code = self.expression.code
        result = self._evaluator.evaluate(code, build_namespace(inputs, rows))
        if np.shape(result)[:1] != rows.shape:
            if np.shape(result) == (len(rows) - 1,) and "diff" in code:
                raise InputError(
                    f"{self.expression.name} returns one value fewer than the number "
                    "of rows. Write diff(x) instead."
                )
            return Constant(result)
        if not isinstance(result, pd.Series):
            return np.asarray(result)
        if result.index.nlevels > 1:
            # A grouped rolling window adds the groups to the index, and sorts by them.
            result = result.droplevel(list(range(result.index.nlevels - 1)))
            result = result.sort_index()
        return result.array

    def _detect_scope(self, inputs: Columns, row_count: int) -> RowScope:
        """Classify the expression by evaluating it on shuffled rows and on halves."""
        rows = np.flatnonzero(
            find_complete_rows({} if self._is_nan_aware else inputs, row_count)
        )
        expected = self._evaluate(inputs, rows)
        if isinstance(expected, Constant):
            return RowScope.TABLE
        if len(rows) < _MIN_PROBE_ROWS:
            return RowScope.WINDOW if pd.isna(expected).any() else RowScope.ROW

        def is_reproduced(subset: Indices, *, ignore_missing: bool = False) -> bool:
            actual = self._evaluate(inputs, rows[subset])
            if isinstance(actual, Constant):
                return False
            return _is_close(actual, expected[subset], ignore_missing=ignore_missing)

        halves = np.array_split(np.arange(len(rows)), 2)
        if is_reproduced(np.random.default_rng(0).permutation(len(rows))):
            return RowScope.ROW if all(map(is_reproduced, halves)) else RowScope.TABLE
        if all(is_reproduced(half, ignore_missing=True) for half in halves):
            return RowScope.WINDOW
        return RowScope.CUMULATIVE

    def _compute_column(self, inputs: Columns, row_count: int) -> Column:
        """Evaluate the expression on a whole table, and propagate missing values."""
        uses_all_rows = self.depends_on_row_order or self._is_nan_aware
        is_used = find_complete_rows({} if uses_all_rows else inputs, row_count)
        is_missing = ~is_used
        if is_missing.all():
            return Column(np.full(row_count, np.nan), is_missing)
        values = self._evaluate(inputs, np.flatnonzero(is_used))
        if isinstance(values, Constant):
            return Column(values)
        # Expand to all rows. An unused row copies a used row until it is masked below.
        source_rows = np.maximum(np.cumsum(is_used) - 1, 0)
        values = self._convert_result(values)[source_rows]
        if uses_all_rows or isinstance(values, pd.Categorical):
            is_missing |= pd.isna(values).reshape(row_count, -1).any(axis=1)
        if values.dtype != bool:
            values[is_missing] = np.nan
        return Column(values, is_missing if is_missing.any() else None)

    def _convert_result(self, values: Any) -> Any:
        """Convert ``values`` to a float array, a boolean array or a Categorical."""
        if values.ndim > 1:
            return np.asarray(values, float)
        series = pd.Series(values, name=self.expression.name)
        if series.dtype == bool and not self.expression.is_numeric_operand:
            return series.to_numpy()
        floats = columns.to_floats(series)
        if floats is None:
            return columns.to_categorical(series, is_declared=True)
        return floats

    def evaluate_new_rows(self, inputs: Columns, row_count: int) -> Column:
        """Evaluate the expression on the ``row_count`` new rows in ``inputs``.

        Raise an InputError if the values would be inconsistent with those of the fit.
        """
        if not self._needs_training_rows:
            return self._compute_column(inputs, row_count)
        training_count = self._training_row_count
        prefix = slice(min(row_count, training_count))
        has_same_prefix = all(
            _is_close(inputs[key].select_rows(prefix), training.select_rows(prefix))
            for key, training in self._training_inputs.items()
        )
        is_cumulative = self._scope is RowScope.CUMULATIVE
        if has_same_prefix and (is_cumulative or row_count == training_count):
            return self._compute_column(inputs, row_count)
        if is_cumulative:
            remedy = "Append the new rows to the training table, and predict all rows."
        else:
            # New rows are accepted if appending them changes no training value.
            combined_inputs = {
                key: _concatenate_columns(training, inputs[key])
                for key, training in self._training_inputs.items()
            }
            combined = self._compute_column(combined_inputs, training_count + row_count)
            if _is_close(
                combined.select_rows(slice(training_count)),
                self.column.select_rows(None),
            ):
                return _drop_leading_rows(combined, training_count)
            remedy = "Use center(x) or scale(x), or write the constant in the formula."
        raise InputError(
            f"{self.expression.name} depends on the other rows, so new rows cannot be "
            f"encoded as in the fit. {remedy}"
        )


def _concatenate_columns(first: Column, second: Column) -> Column:
    """Append the rows of ``second`` to ``first``. A Constant is returned unchanged."""
    if isinstance(first.values, Constant):
        return first
    if isinstance(first.values, pd.Categorical):
        values = pd.api.types.union_categoricals([first.values, second.values])
    else:
        values = np.concatenate([first.values, second.values])
    masks = [
        np.zeros(len(column.values), bool)
        if column.missing_mask is None
        else column.missing_mask
        for column in (first, second)
    ]
    return Column(values, np.concatenate(masks))


def _drop_leading_rows(column: Column, count: int) -> Column:
    """Remove the first ``count`` rows. A Constant is returned unchanged."""
    if isinstance(column.values, Constant):
        return column
    is_missing = None if column.missing_mask is None else column.missing_mask[count:]
    return Column(column.values[count:], is_missing)
