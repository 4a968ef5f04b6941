"""Encoding of a table as `ModelData`, by a formula.

Transforms are evaluated on the whole table. Then one mask drops the incomplete rows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import labels
from .._numerics import Floats, Mask
from ..errors import InputError
from . import columns, derived
from .derived import Column, Columns, DerivedExpression
from .encoder import FormulaEncoder, PlaceholderValues, check_finite, create_row_data
from .formula import FormulaTerm, ParsedFormula, parse_formula
from .model_data import ModelData, ModelSpec
from .response import ResponseTask, attach_table_response
from .row_selection import select_training_rows
from .source_table import DesignOptions, SourceTable
from .terms import AbsorbedEffect, AddedTerm
from .time_order import find_time_indexes

# From this many levels, demeaning by a category is faster than fitting its indicators.
_MIN_ABSORBED_LEVELS = 200


def encode_formula(
    formula: str,
    source: SourceTable,
    *,
    task: ResponseTask | None = None,
    allow_absorption: bool = False,
    row_mask: Mask | None = None,
) -> ModelData:
    """Encode the table ``source`` by ``formula``.

    Without a ``task`` the response must be numeric, and may be constant.
    ``allow_absorption`` lets categorical terms become absorbed effects. ``row_mask``
    marks the only rows that may be used.
    """
    parsed = parse_formula(
        formula, source.names, source.option_positions, source.context
    )
    if parsed.absorbed and not allow_absorption:
        raise InputError(
            "Only ols supports absorbed effects after |. Add them as terms: + C(g)."
        )
    encoder = FormulaEncoder(parsed, source.context)
    all_terms = [parsed.response, *parsed.terms, *parsed.absorbed]
    table = _evaluate_placeholders(encoder, source, all_terms, task is not None)
    rows = select_training_rows(
        create_row_data(source.frame.index),
        source.options,
        encoder.find_missing_rows(table, *all_terms),
        row_mask=row_mask,
    )
    _check_row_order(encoder, source.frame, rows)
    if rows.positions is not None:
        _fit_stateful_transforms(encoder, table, rows.source_row_count)
    keys = parsed.find_placeholders(*all_terms)
    values = {key: table[key].select_rows(rows.positions) for key in keys}
    _learn_levels(encoder, values)

    absorbed_term = _find_absorbable_term(encoder) if allow_absorption else None
    design_terms = [term for term in parsed.terms if term is not absorbed_term]
    X = encoder.fit_transform(design_terms, values, rows)
    y = _evaluate_response(encoder, values, rows, task is not None)
    # If a column appears both plain and in C(), it counts as categorical.
    variables = sorted(encoder.variables.values(), key=lambda v: v.is_declared)
    spec = ModelSpec(
        column_names=encoder.column_names,
        encoder=encoder.encode_rows,
        formula=formula,
        response_name=parsed.restore_names(parsed.response),
        has_intercept=parsed.has_intercept,
        formula_terms=encoder.terms,
        formula_variables={variable.name: variable for variable in variables},
        response_variables=encoder.find_variable_names(parsed.response),
        has_categorical_response=isinstance(y, pd.Categorical),
        absorbed=_build_absorbed_effects(encoder, absorbed_term),
        is_order_dependent=any(
            d.depends_on_row_order for d in encoder.derived.values()
        ),
        empty_cells=_find_empty_cells(parsed, values) if encoder.levels else (),
    )
    data = replace(
        rows,
        X=X,
        spec=spec,
        source=source,
        absorbed_codes=[values[k].codes.astype(np.intp) for k in encoder.absorbed_keys],
        notes=[*rows.notes, *_describe_encoding(encoder)],
    )
    if task is None:
        return replace(data, Y=y[:, None])
    return attach_table_response(data, y, task)


def encode_table(
    formula: str,
    data: Any,
    groups: Any = None,
    *,
    weights: Any = None,
    context: Mapping[str, Any] | None = None,
) -> ModelData:
    """Encode a table as `smooth` does, to fit a `FittedModel` of your own.

    Parameters
    ----------
    formula : str
        A response of text or categories, or written as ``C(y)``, is encoded as classes.
    data : pandas or Polars frame
    groups, weights : column name or values, optional
    context : dict, optional
        Functions and constants that the formula may use.

    Examples
    --------
    >>> import esl_stats as es
    >>> data = es.encode_table("y ~ g", {"g": ["a", "b", "a"], "y": [1, 5, 2]})
    >>> data.spec.column_names, data.X.shape, data.y
    (['g[T.b]'], (3, 1), array([1., 5., 2.]))
    """
    options = DesignOptions(weights, groups=[] if groups is None else [groups])
    source = SourceTable(data, options, context)
    return encode_formula(formula, source, task=ResponseTask.INFER_FROM_TYPE)


def add_terms(data: ModelData, added_terms: Sequence[AddedTerm]) -> ModelData:
    """Return the same rows and response, with ``added_terms`` in the design."""
    assert data.source is not None
    extended = encode_formula(
        data.spec.to_formula(added_terms),
        data.source,
        row_mask=data.expand_to_source_rows(np.ones(len(data), bool), False),
    )
    spec = replace(extended.spec, classes=data.spec.classes)
    return replace(data, X=extended.X, spec=spec)


def _evaluate_placeholders(
    encoder: FormulaEncoder, source: SourceTable, terms: list[Any], allow_classes: bool
) -> Columns:
    """Return every column and derived expression that ``terms`` need, for all rows."""
    parsed = encoder.parsed
    table: Columns = {}
    for key in parsed.find_dependencies(*terms):
        expression = parsed.rewriter.expressions.get(key)
        if expression is None:
            requires_numbers = key == str(parsed.response) and not allow_classes
            table[key] = _read_column(encoder, source, key, requires_numbers)
        else:
            inputs = {k: table[k] for k in parsed.find_placeholders(expression.code)}
            encoder.derived[key] = DerivedExpression(
                expression, encoder.evaluator, inputs, len(source.frame)
            )
            table[key] = encoder.derived[key].column
    return table


def _read_column(
    encoder: FormulaEncoder, source: SourceTable, key: str, requires_numbers: bool
) -> Column:
    reference = encoder.parsed.rewriter.variables[key]
    if reference.is_from_wildcard and not source.frame.columns.is_unique:
        labels.find_column(reference.name, source.names)  # rejects a duplicate name
    remedy = "Correct those cells; for a categorical response, use compare."
    variable, values, missing_rows = source.decode_column(
        reference.column_index,
        is_declared=reference.is_declared_categorical,
        numeric_remedy=remedy if requires_numbers else None,
    )
    is_implicit = reference.is_from_wildcard and len(encoder.parsed.terms) > 1
    if is_implicit and columns.is_identifier_column(variable.name, values):
        quoted = labels.quote_name(variable.name)
        raise InputError(
            f"Column {variable.name!r} looks like an identifier, and '.' would make it "
            f"a predictor. Add '- {quoted}' to the formula to leave it out, or "
            f"'+ {quoted}' to keep it."
        )
    encoder.variables[key] = variable
    return Column(values, missing_rows)


def _check_row_order(
    encoder: FormulaEncoder, frame: pd.DataFrame, rows: ModelData
) -> None:
    """Reject a lag or cumulative sum unless the rows are one sorted series."""
    names = [
        column.expression.name
        for column in encoder.derived.values()
        if column.depends_on_row_order and "groupby" not in column.expression.code
    ]
    if not names:
        return
    candidates = find_time_indexes(frame) if rows.time is None else [rows.time]
    times = [time for time in candidates if time.is_calendar or time is rows.time]
    if times and not any(time.is_ascending for time in candidates):
        raise InputError(
            f"{names[0]} depends on the row order, but the rows are not sorted by "
            f"{times[0].name}. Sort the table by it. If the table holds "
            "several series, write x.groupby(unit).shift(1)."
        )
    is_panel = encoder.parsed.absorbed or rows.groupings
    if is_panel and times and not any(time.is_unique for time in candidates):
        raise InputError(
            f"{names[0]} would use rows of other units, as {times[0].name} repeats. "
            "Write I(x.groupby(unit).shift(1)), or I(x.groupby(unit).diff())."
        )


def _fit_stateful_transforms(
    encoder: FormulaEncoder, table: Columns, row_count: int
) -> None:
    """Fit each stateful transform, such as scale, to all rows that have its inputs."""
    for code in encoder.parsed.rewriter.stateful_calls:
        keys = encoder.parsed.find_placeholders(code)
        if all(key in table for key in keys):
            inputs = {key: table[key] for key in keys}
            complete_rows = derived.find_complete_rows(inputs, row_count)
            encoder.evaluator.evaluate(
                code, derived.build_namespace(inputs, complete_rows)
            )


def _learn_levels(encoder: FormulaEncoder, values: PlaceholderValues) -> None:
    """Record each category's levels, after removing the unused ones from ``values``."""
    for key, column in values.items():
        if isinstance(column, pd.Categorical):
            if not np.bincount(column.codes, minlength=len(column.categories)).all():
                values[key] = column.remove_unused_categories()
            encoder.levels[key] = values[key].categories


def _describe_encoding(encoder: FormulaEncoder) -> list[str]:
    """Return notes on the units of times, and on categories with one level."""
    restore_names = encoder.parsed.restore_names
    unit_notes = [
        f"{restore_names(key)} is measured in {variable.time_unit}."
        for key, variable in encoder.variables.items()
        if variable.time_unit
    ]
    return unit_notes + [
        f"{restore_names(key)} has the single level {levels[0]!r} in the rows used."
        for key, levels in encoder.levels.items()
        if len(levels) == 1
    ]


def _find_absorbable_term(encoder: FormulaEncoder) -> FormulaTerm | None:
    """Return the categorical term with the most levels, or None if none qualifies.

    It needs `_MIN_ABSORBED_LEVELS` levels, and its variable must be in no other term.
    """
    parsed = encoder.parsed
    if not encoder.levels or not parsed.has_intercept or parsed.absorbed:
        return None
    usage = Counter(k for term in parsed.terms for k in parsed.find_placeholders(term))
    largest_term = None
    min_level_count = _MIN_ABSORBED_LEVELS
    for term in parsed.terms:
        key = encoder.find_default_coded_category(term)
        if key and usage[key] == 1 and len(encoder.levels[key]) >= min_level_count:
            largest_term = term
            min_level_count = len(encoder.levels[key]) + 1
    return largest_term


def _build_absorbed_effects(
    encoder: FormulaEncoder, absorbed_term: FormulaTerm | None
) -> list[AbsorbedEffect]:
    """Return the effect of ``absorbed_term`` if given, or else those after "|"."""
    parsed = encoder.parsed
    terms = parsed.absorbed
    position = None
    if absorbed_term is not None:
        terms = [absorbed_term]
        earlier_terms = encoder.terms[: parsed.terms.index(absorbed_term)]
        position = sum(len(term.columns) for term in earlier_terms)
    encoder.absorbed_keys = parsed.find_placeholders(*terms)
    return [
        AbsorbedEffect(
            name=parsed.restore_names(term),
            variables=encoder.find_variable_names(key),
            levels=encoder.levels[key],
            position=position,
        )
        for term, key in zip(terms, encoder.absorbed_keys)
    ]


def _find_empty_cells(parsed: ParsedFormula, values: PlaceholderValues) -> list[str]:
    """Return the level combinations that an interaction needs but no row has."""
    cells = []
    for term in parsed.terms:
        factors = {
            key: values[key]
            for key in parsed.find_placeholders(term)
            if isinstance(values[key], pd.Categorical)
        }
        if len(factors) < 2:
            continue
        has_rows = np.zeros([len(x.categories) for x in factors.values()], bool)
        has_rows[tuple(x.codes for x in factors.values())] = True
        for codes in np.argwhere(~has_rows):
            levels = (
                f"{parsed.restore_names(key)}={factors[key].categories[code]}"
                for key, code in zip(factors, codes)
            )
            cells.append(", ".join(levels))
    return list(dict.fromkeys(cells))


def _evaluate_response(
    encoder: FormulaEncoder,
    values: PlaceholderValues,
    rows: ModelData,
    allow_classes: bool,
) -> Floats | pd.Categorical:
    response = encoder.parsed.response
    keys = encoder.parsed.find_placeholders(response)
    is_categorical = allow_classes and encoder.find_default_coded_category(response)
    if is_categorical or str(response) in encoder.variables:
        return values[keys[0]].copy()
    spec = encoder.evaluator.create_matrix_spec([response], has_intercept=False)
    Y, _ = encoder.evaluator.build_matrix(spec, values, len(rows))
    name = encoder.parsed.restore_names(response)
    if Y.shape[1] != 1 or not keys:
        raise InputError(
            f"The response {name} must be a single column of numbers from the table."
        )
    check_finite(Y[:, 0], name, rows)
    return Y[:, 0].copy()
