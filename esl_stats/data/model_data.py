"""`ModelSpec` and `ModelData`: how a table is encoded, and the encoded rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import labels
from .._numerics import Floats, Indices, Labels, Mask
from .._numerics.array_checks import compute_checksum
from .._numerics.rows import (
    assign_group_folds,
    compute_canonical_order,
    decode_indicators,
)
from ..errors import InputError
from . import outliers
from .source_table import SourceTable
from .terms import (
    AbsorbedEffect,
    AddedTerm,
    SourceVariable,
    Term,
    build_column_terms,
)
from .time_order import TimeIndex

type RowSelector = Indices | Mask | slice


class Split(NamedTuple):
    """The row positions of one cross-validation fold."""

    train_rows: Indices
    test_rows: Indices


class Grouping(NamedTuple):
    """A partition of the rows, such as into clusters."""

    name: str
    codes: Indices  # each row's group, numbered from 0

    @property
    def group_count(self) -> int:
        return int(self.codes.max()) + 1

    def select_rows(self, rows: RowSelector) -> Grouping:
        """Return the grouping of some rows, with the groups renumbered from 0."""
        codes = self.codes[rows]
        new_codes = np.cumsum(np.bincount(codes) > 0) - 1
        return Grouping(self.name, new_codes[codes])


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """The structure of a model: how a table becomes a design matrix and a response.

    Parameters
    ----------
    column_names : list of str
        The names of the design columns, excluding the intercept.
    encoder : function
        Implements `encode_rows`. It holds the levels, contrasts and transform state.
    formula : str or None
        The formula as the user wrote it; None for arrays.
    response_name : str
    classes : array or None
        The class labels, for classification.

    Examples
    --------
    >>> import esl_stats as es
    >>> data = es.encode_table("y ~ log(x)", {"x": [1, 2, 4], "y": [0, 1, 3]})
    >>> data.spec.input_names, data.spec.encode_rows({"x": [1]}).X
    (['x'], array([[0.]]))
    """

    column_names: list[str]
    encoder: Callable[[ModelSpec, Any], ModelData] = field(repr=False)
    formula: str | None = None
    response_name: str = "y"
    classes: Labels | None = None
    has_feature_names: bool = True  # False if column_names are generated
    has_intercept: bool = True
    intercept_name: str = "Intercept"
    formula_terms: list[Term] | None = None
    formula_variables: Mapping[str, SourceVariable] | None = None
    response_variables: tuple[str, ...] = ()
    has_categorical_response: bool = False
    absorbed: Sequence[AbsorbedEffect] = ()
    is_order_dependent: bool = False  # a term reads neighbouring rows, as a lag does
    empty_cells: Sequence[str] = ()  # level combinations of an interaction with no rows

    @cached_property
    def terms(self) -> list[Term]:
        if self.formula_terms is None:
            return build_column_terms(self.column_names)
        return self.formula_terms

    @cached_property
    def variables(self) -> Mapping[str, SourceVariable]:
        """The source variables by name. Without a formula, the design columns."""
        if self.formula_variables is not None:
            return self.formula_variables
        names = self.column_names
        return {name: SourceVariable(name, j) for j, name in enumerate(names)}

    @cached_property
    def input_names(self) -> list[str]:
        """The names of the source variables that the terms depend on."""
        names = (name for term in self.terms for name in term.variables)
        return list(dict.fromkeys(names))

    @cached_property
    def categorical_terms(self) -> list[Term]:
        """The terms that encode one categorical factor against a reference level."""
        return [
            term for term in self.terms if len(term.columns) == len(term.levels) - 1 > 0
        ]

    @property
    def feature_names(self) -> list[str] | None:
        return self.column_names if self.has_feature_names else None

    @property
    def class_count(self) -> int:
        """The number of classes; 0 for a numeric response."""
        return 0 if self.classes is None else len(self.classes)

    def encode_rows(self, new: Any) -> ModelData:
        """Encode the complete rows of ``new`` as the training rows were encoded."""
        return self.encoder(self, new)

    def to_formula(self, added_terms: Sequence[AddedTerm] = ()) -> str:
        """Return the formula with ``added_terms``, in a form that `ols` accepts.

        A categorical response becomes the indicator of its last class.
        """
        from .formula import split_formula  # importing formulaic is slow

        if self.formula is None:
            raise InputError("A model fitted to arrays has no formula.")
        response, summands, absorbed, is_plain_sum = split_formula(self.formula)
        if self.has_categorical_response and self.classes is not None:
            response = f"I({response} == {self.classes.tolist()[-1]!r})"
        for expression, replaced in added_terms:
            if is_plain_sum and replaced in summands:
                summands[summands.index(replaced)] = expression
                continue
            if replaced is not None:
                summands[-1] += f" - {replaced}"
            summands.append(expression)
        return f"{response} ~ {' + '.join(summands)}{absorbed}"


@dataclass(frozen=True, eq=False, repr=False)
class ModelData:
    """Encoded and validated rows: the input of every fit, check and prediction.

    Parameters
    ----------
    X : array of shape (rows, columns)
        The design matrix, without the intercept.
    Y : array of shape (rows, responses)
        The response: one column if it is numeric or binary, one indicator per class
        if it is multiclass, and no column for prediction rows.
    spec : ModelSpec
    weights : array of shape (rows,) or None
    offset : array of shape (rows,) or None
        For models with a link function. Least squares and smoothers do not use it.
    groupings : list of Grouping
    time : TimeIndex or None
    notes : list of str
        Messages on the rows dropped and the columns converted during encoding.

    Examples
    --------
    >>> import esl_stats as es
    >>> data = es.encode_table("y ~ x", {"x": [1, None, 4, 5], "y": [0, 1, 3, 2]})
    >>> data.select_rows([0, 2]).index.tolist(), data.dropped_row_count
    ([0, 3], 1)
    """

    X: Floats
    Y: Floats
    spec: ModelSpec
    source_row_count: int
    source_index: pd.Index | None = None
    positions: Indices | None = None  # of the rows in the source; None for all
    source: SourceTable | None = None  # None for arrays
    weights: Floats | None = None
    offset: Floats | None = None
    groupings: Sequence[Grouping] = ()
    time: TimeIndex | None = None
    absorbed_codes: Sequence[Indices] = ()  # each row's level in each of spec.absorbed
    notes: Sequence[str] = ()
    checksum: list[int] | None = None  # set if X is the caller's array, not a copy

    def __len__(self) -> int:
        return len(self.X)

    @property
    def y(self) -> Floats:
        """The numeric response, or the indicator of the last class."""
        return self.Y[:, -1]

    @cached_property
    def class_codes(self) -> Indices:
        """Each row's position in ``spec.classes``."""
        return decode_indicators(self.Y)

    @property
    def groups(self) -> Indices | None:
        """The codes of the first grouping."""
        return self.groupings[0].codes if self.groupings else None

    @property
    def dropped_row_count(self) -> int:
        used_count = np.count_nonzero(np.bincount(self.source_positions))
        return self.source_row_count - int(used_count)

    @property
    def source_positions(self) -> Indices:
        return np.arange(len(self)) if self.positions is None else self.positions

    @property
    def index(self) -> pd.Index:
        """The labels of the rows."""
        index = self.source_index
        if index is None:
            index = pd.RangeIndex(self.source_row_count)
        return self.select_source_rows(index)

    @cached_property
    def outlier_rows(self) -> Mask:
        """The mask of the rows with an outlier in a column of X."""
        return outliers.find_outlier_rows(self.X)

    @cached_property
    def extreme_rows(self) -> Mask:
        """The mask of the rows in the extreme tail of a column of X."""
        return outliers.find_extreme_rows(self.X)

    @cached_property
    def _winsorized_response(self) -> Floats:
        return outliers.winsorize_response(self.Y)

    def winsorize_response(self) -> ModelData:
        """Return the data with outlying responses clipped, or else ``self``."""
        Y = self._winsorized_response
        return self if Y is self.Y else replace(self, Y=Y)

    @cached_property
    def table(self) -> pd.DataFrame:
        """These rows of the source table, with all columns in their original types."""
        if self.source is None:
            self.verify_checksum()
            return pd.DataFrame(self.X, self.index, self.spec.column_names, copy=False)
        frame = self.source.frame.rename(columns=str)
        return frame if self.positions is None else frame.iloc[self.positions]

    def get_variable(self, name: str) -> Floats | pd.Categorical:
        """Return the values of a source variable, as numbers or categories."""
        variable = self.spec.variables[name]
        if self.source is None:
            return self.X[:, variable.position]
        column = self.source.decode_column(
            variable.position, is_declared=variable.is_declared
        )
        return self.select_source_rows(column.values)

    def verify_checksum(self) -> None:
        """Raise InputError if X is the caller's array and has been modified."""
        if self.checksum is not None and compute_checksum(self.X) != self.checksum:
            raise InputError(
                "X was edited after the fit, which shares its memory. Fit again, or "
                "pass X.copy()."
            )

    def select_rows(self, rows: RowSelector) -> ModelData:
        """Return a copy of ``rows``: a mask, a slice, or positions that may repeat."""
        self.verify_checksum()
        rows = np.arange(len(self))[rows]  # a slice would share the memory of X
        time = self.time
        return replace(
            self,
            X=self.X[rows],
            Y=self.Y[rows],
            positions=self.source_positions[rows],
            weights=None if self.weights is None else self.weights[rows],
            offset=None if self.offset is None else self.offset[rows],
            groupings=[grouping.select_rows(rows) for grouping in self.groupings],
            time=None if time is None else time._replace(values=time.values[rows]),
            absorbed_codes=[codes[rows] for codes in self.absorbed_codes],
            checksum=None,
        )

    def select_source_rows(self, values: Any) -> Any:
        """Reduce ``values``, which has one entry per source row, to these rows."""
        return values if self.positions is None else values[self.positions]

    def expand_to_source_rows(self, values: Any, fill_value: Any = np.nan) -> Any:
        """Return one value per source row, with ``fill_value`` for dropped rows."""
        if self.positions is None:
            return values
        expanded = np.full((self.source_row_count, *values.shape[1:]), fill_value)
        expanded[self.positions] = values
        return expanded

    def reset_positions(self, source: SourceTable | None = None) -> ModelData:
        """Return the same rows as if they were all the rows of ``source``."""
        return replace(
            self,
            source=source,
            source_row_count=len(self),
            source_index=self.index,
            positions=None,
        )

    def add_notes(self, *notes: str) -> ModelData:
        return replace(self, notes=[*self.notes, *notes]) if notes else self

    def format_row_labels(self, rows: RowSelector) -> str:
        """Format the source index labels of the first few of ``rows``."""
        return labels.format_row_labels(self.source_index, self.source_positions[rows])

    def split_by_group(self, fold_count: int) -> list[Split]:
        """Return grouped folds, or none unless 1 < group count < row count."""
        groups = self.groups
        if groups is None or not 1 < len(np.unique(groups)) < len(groups):
            return []
        order = compute_canonical_order(self.X, self.Y)
        return build_splits(order, assign_group_folds(groups[order], fold_count))


def build_splits(rows: Indices, folds: Indices) -> list[Split]:
    """Return one split per fold. ``folds`` has the fold number of each of ``rows``."""
    return [
        Split(rows[folds != fold], rows[folds == fold])
        for fold in range(folds.max() + 1)
    ]
