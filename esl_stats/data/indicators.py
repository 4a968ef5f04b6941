"""Recoding the categorical terms and absorbed effects of encoded data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.lstsq.solver import check_design_size
from .columns import encode_known_levels
from .model_data import ModelData, ModelSpec
from .terms import Term, format_indicator_names

# Converts rows to another spec of the same table.
type _Recoder = Callable[[ModelData, ModelSpec], ModelData]


def _encode_and_recode(
    original_spec: ModelSpec, recode: _Recoder, spec: ModelSpec, new: Any
) -> ModelData:
    return recode(original_spec.encode_rows(new), spec)


def _recode_data(data: ModelData, recode: _Recoder, **spec_changes: Any) -> ModelData:
    """Apply ``recode`` to ``data``, and to every row that its new spec encodes."""
    encoder = partial(_encode_and_recode, data.spec, recode)
    return recode(data, replace(data.spec, encoder=encoder, **spec_changes))


def _insert_indicators(data: ModelData, spec: ModelSpec) -> ModelData:
    X = data.X
    for effect, codes in zip(data.spec.absorbed, data.absorbed_codes):
        start = X.shape[1] if effect.position is None else effect.position
        indicators = codes[:, None] == np.arange(1, len(effect.levels))
        X = np.hstack([X[:, :start], indicators, X[:, start:]])
    return replace(data, X=X, spec=spec, absorbed_codes=())


def expand_absorbed_effects(data: ModelData) -> ModelData:
    """Return ``data`` with indicator columns in place of its absorbed effects."""
    spec = data.spec
    level_count = sum(len(effect.levels) for effect in spec.absorbed)
    remedy = "This operation needs an indicator column for every absorbed level."
    check_design_size(len(data), data.X.shape[1] + level_count, remedy)
    names = list(spec.column_names)
    terms = list(spec.terms)
    for effect in spec.absorbed:
        start = len(names) if effect.position is None else effect.position
        width = len(effect.levels) - 1
        names[start:start] = format_indicator_names(effect.name, effect.levels)
        factors = frozenset([effect.name])
        inserted_term = Term(
            effect.name,
            range(start, start + width),
            factors,
            effect.variables,
            categorical_factors=factors,
            levels=tuple(effect.levels),
        )
        earlier_terms = [term for term in terms if term.columns.start < start]
        shifted_terms = [
            term._replace(
                columns=range(term.columns.start + width, term.columns.stop + width)
            )
            for term in terms[len(earlier_terms) :]
        ]
        terms = [*earlier_terms, inserted_term, *shifted_terms]
    return _recode_data(
        data, _insert_indicators, column_names=names, formula_terms=terms, absorbed=()
    )


def _convert_contrasts(
    terms: list[Term], data: ModelData, spec: ModelSpec
) -> ModelData:
    X = data.X.copy(order="K")
    for term in terms:
        # A row's block is its level indicators times [1, contrasts], which is square.
        coding = np.insert(np.asarray(term.contrasts), 0, 1.0, axis=1)
        block = np.insert(X[:, term.columns], 0, 1.0, axis=1)
        X[:, term.columns] = (block @ np.linalg.inv(coding))[:, 1:] > 0.5
    return replace(data, X=X, spec=spec)


def replace_contrasts(data: ModelData) -> ModelData:
    """Return ``data`` with indicators in place of any other contrast coding.

    The design spans the same space. Smoothers need indicators to measure distances
    between levels and to treat a factor's columns as one term.
    """
    spec = data.spec
    recoded = {t.name: t for t in spec.categorical_terms if t.contrasts is not None}
    if not recoded:
        return data
    names = list(spec.column_names)
    for name, term in recoded.items():
        span = slice(term.columns.start, term.columns.stop)
        names[span] = format_indicator_names(name, term.levels)
    terms = [t._replace(contrasts=None) if t.name in recoded else t for t in spec.terms]
    recode = partial(_convert_contrasts, list(recoded.values()))
    return _recode_data(data, recode, column_names=names, formula_terms=terms)


def _renumber_absorbed_levels(data: ModelData, spec: ModelSpec) -> ModelData:
    """Return ``data`` under ``spec``, whose absorbed effects have fewer levels."""
    all_codes = []
    for old, new, codes in zip(data.spec.absorbed, spec.absorbed, data.absorbed_codes):
        values = pd.Series(old.levels[codes], data.index, name=new.name)
        all_codes.append(encode_known_levels(values, new.levels).codes.astype(np.intp))
    return replace(data, spec=spec, absorbed_codes=all_codes)


def remove_unused_absorbed_levels(data: ModelData) -> ModelData:
    """Return ``data`` without the absorbed levels that have no rows."""
    if not data.spec.absorbed:
        return data
    absorbed = [
        effect._replace(levels=effect.levels[np.unique(codes)])
        for effect, codes in zip(data.spec.absorbed, data.absorbed_codes)
    ]
    return _recode_data(data, _renumber_absorbed_levels, absorbed=absorbed)
