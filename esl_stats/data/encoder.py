"""The state of a formula's encoding, which encodes training rows and new rows alike."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import labels
from .._numerics import Floats
from .._numerics.lstsq.solver import check_design_size
from .._numerics.threads import map_blocks
from ..errors import InputError
from . import columns
from .arrays import wrap_arrays
from .derived import Column, Columns, DerivedExpression
from .formula import (
    Evaluator,
    FormulaTerm,
    MatrixSpec,
    ParsedFormula,
    find_called_function,
)
from .model_data import ModelData, ModelSpec
from .row_selection import MissingRows, drop_incomplete_rows
from .source_table import are_values_valid, find_missing_rows
from .terms import SPLINE_FUNCTIONS, SourceVariable, Term

# Each placeholder's values, for the retained rows.
type PlaceholderValues = dict[str, Any]

_VALUES_PER_COPY_BLOCK = 2**19


def check_finite(values: Floats, name: str, rows: ModelData) -> None:
    """Reject a transformed column that is not finite or has an unsupported scale."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise InputError(
            f"{name} is infinite or undefined at {rows.format_row_labels(~is_finite)}. "
            "Change the transform or remove those rows."
        )
    columns.find_missing(values, name, None)  # raises if the magnitude is unsupported


def create_row_data(index: pd.Index) -> ModelData:
    """Return data without columns, to track which rows of a table are used."""
    return wrap_arrays(np.empty((len(index), 0)), index=index)


class FormulaEncoder:
    """Copies untransformed numeric columns, and passes other terms to formulaic.

    Its dictionaries are keyed by the placeholders of the parsed formula.
    """

    def __init__(self, parsed: ParsedFormula, context: Mapping[str, Any]) -> None:
        self.parsed = parsed
        self.evaluator = Evaluator(parsed, context, transform_state={})
        self.variables: dict[str, SourceVariable] = {}
        self.derived: dict[str, DerivedExpression] = {}
        self.levels: dict[str, pd.Index] = {}  # of the categories used in terms
        self.absorbed_keys: list[str] = []
        self.column_names: list[str] = []
        self.terms: list[Term] = []
        self._formula_terms: list[FormulaTerm] = []
        self._matrix_spec: MatrixSpec | None = None
        # For each design column: a placeholder, or a column of formulaic's matrix.
        self._column_sources: list[str | int] = []

    def find_missing_rows(self, table: Columns, *terms: object) -> MissingRows:
        """Return the missing rows of each column or expression in ``terms``."""
        return {
            self.parsed.restore_names(key): table[key].missing_mask
            for key in self.parsed.find_placeholders(*terms)
            if table[key].missing_mask is not None
        }

    def find_variable_names(self, term: object) -> tuple[str, ...]:
        """Return the names of the source variables that ``term`` depends on."""
        keys = self.parsed.find_dependencies(term)
        names = (self.variables[key].name for key in keys if key in self.variables)
        return tuple(dict.fromkeys(names))

    def find_default_coded_category(self, term: FormulaTerm) -> str | None:
        """Return the placeholder of a categorical ``term`` with default contrasts."""
        match self.parsed.find_placeholders(term):
            case [key] if key in self.levels and str(term) in (key, f"C({key})"):
                return key
        return None

    def fit_transform(
        self, terms: list[FormulaTerm], values: PlaceholderValues, rows: ModelData
    ) -> Floats:
        """Learn the encoding of ``terms``, and return their design matrix."""
        parsed = self.parsed
        self._formula_terms = terms
        if self.levels and terms:
            self._check_design_size(len(rows))
        usage = Counter(key for term in terms for key in parsed.find_placeholders(term))
        copied_keys = {k for k in self.variables if usage[k] == 1} - set(self.levels)
        formulaic_terms = [term for term in terms if str(term) not in copied_keys]
        matrix: Floats = np.empty((len(rows), 0))
        matrix_columns = {}
        matrix_names = []
        if formulaic_terms:
            spec = self.evaluator.create_matrix_spec(
                formulaic_terms, has_intercept=parsed.has_intercept
            )
            matrix, spec = self.evaluator.build_matrix(spec, values, len(rows))
            self._matrix_spec = spec
            matrix_columns = spec.term_indices
            matrix_names = spec.column_names
        for term in terms:
            key = str(term)
            sources = [key] if key in copied_keys else matrix_columns[term]
            self.terms.append(self._build_term(term, sources, values, matrix))
            self._column_sources += sources
        self.column_names = [
            parsed.restore_names(key if isinstance(key, str) else matrix_names[key])
            for key in self._column_sources
        ]
        return self._assemble_design(values, matrix, rows)

    def _check_design_size(self, row_count: int) -> None:
        column_counts = [
            math.prod(
                len(self.levels[key])
                for key in self.parsed.find_placeholders(term)
                if key in self.levels
            )
            for term in self._formula_terms
        ]
        largest_term = self._formula_terms[np.argmax(column_counts)]
        name = self.parsed.restore_names(largest_term)
        remedy = f"The largest term is {name!r}; drop it or merge its levels."
        check_design_size(row_count, sum(column_counts), remedy)

    def _build_term(
        self,
        term: FormulaTerm,
        sources: Sequence[Any],
        values: PlaceholderValues,
        matrix: Floats,
    ) -> Term:
        """Return the `Term` for ``term``, whose columns come after those so far."""
        restore_names = self.parsed.restore_names
        names = {factor.expr: restore_names(factor.expr) for factor in term.factors}
        functions = {
            expression: find_called_function(expression) for expression in names
        }
        keys = self.parsed.find_placeholders(term)
        levels = ()
        contrasts = None
        if len(keys) == len(names) == 1 and keys[0] in self.levels:
            levels = tuple(self.levels[keys[0]])
            if self.find_default_coded_category(term) is None:
                _, first_rows = np.unique(values[keys[0]].codes, return_index=True)
                contrasts = matrix[np.ix_(first_rows, sources)]
        start = len(self._column_sources)
        return Term(
            name=restore_names(term),
            columns=range(start, start + len(sources)),
            factors=frozenset(names.values()),
            variables=self.find_variable_names(term),
            categorical_factors=frozenset(
                name
                for expression, name in names.items()
                if expression in self.levels or functions[expression] == "C"
            ),
            factor_expressions=tuple(
                labels.quote_name(name) if expression in self.variables else name
                for expression, name in names.items()
            ),
            is_variable=str(term) in self.variables,
            is_spline=not SPLINE_FUNCTIONS.isdisjoint(functions.values()),
            levels=levels,
            contrasts=contrasts,
        )

    def _assemble_design(
        self, values: PlaceholderValues, matrix: Floats, rows: ModelData
    ) -> Floats:
        """Interleave the copied columns with those of formulaic's ``matrix``."""
        X = np.empty((len(rows), len(self._column_sources)), order="F")

        def copy_columns(block: slice) -> None:
            for j, key in enumerate(self._column_sources[block], block.start):
                X[:, j] = values[key] if isinstance(key, str) else matrix[:, key]

        map_blocks(copy_columns, X.shape[1], 1 + _VALUES_PER_COPY_BLOCK // len(X))
        if matrix.size and not are_values_valid(matrix):
            for column, name in zip(X.T, self.column_names):
                check_finite(column, name, rows)
        return X

    def _read_new_column(self, key: str, frame: pd.DataFrame) -> Column:
        variable = self.variables[key]
        name = variable.name
        series = columns.get_column(
            frame, labels.require_column(name, list(frame.columns))
        )
        values: Floats | pd.Categorical
        if key in self.levels:
            values = columns.encode_known_levels(series, self.levels[key])
        elif variable.is_categorical:
            values = columns.to_categorical(series, is_declared=True)
        elif (
            columns.get_time_unit(series) != variable.time_unit and series.notna().any()
        ):
            expected_type = "dates or durations" if variable.time_unit else "numbers"
            raise InputError(
                f"Column {name!r} contained {expected_type} in the training data, but "
                f"has dtype {series.dtype}. Convert the new column to the same type."
            )
        else:
            values = columns.require_floats(series, "Its training values were numeric.")
        return Column(values, find_missing_rows(values, name, frame.index))

    def _compute_new_column(self, key: str, table: Columns, index: pd.Index) -> Column:
        derived = self.derived[key]
        input_keys = self.parsed.find_placeholders(derived.expression.code)
        column = derived.evaluate_new_rows(
            {k: table[k] for k in input_keys}, len(index)
        )
        if key not in self.levels:
            return column
        series = pd.Series(column.values, index, name=self.parsed.restore_names(key))
        return Column(
            columns.encode_known_levels(series, self.levels[key]), column.missing_mask
        )

    def encode_rows(self, spec: ModelSpec, new: Any) -> ModelData:
        """Encode the complete rows of the table ``new``."""
        frame = columns.to_frame(new)
        terms = [*self._formula_terms, *self.absorbed_keys]
        table: Columns = {}
        for key in self.parsed.find_dependencies(*terms):
            if key in self.derived:
                table[key] = self._compute_new_column(key, table, frame.index)
            else:
                table[key] = self._read_new_column(key, frame)
        missing = self.find_missing_rows(table, *terms)
        rows = drop_incomplete_rows(create_row_data(frame.index), missing)
        keys = self.parsed.find_placeholders(*terms)
        values = {key: table[key].select_rows(rows.positions) for key in keys}
        X: Floats = np.empty((0, len(self.column_names)))
        if len(rows):
            matrix = rows.X
            if self._matrix_spec is not None:
                matrix, _ = self.evaluator.build_matrix(
                    self._matrix_spec, values, len(rows)
                )
            X = self._assemble_design(values, matrix, rows)
        codes = [values[key].codes for key in self.absorbed_keys]
        return replace(rows, X=X, spec=spec, absorbed_codes=codes)
