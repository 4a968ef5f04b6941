"""Conversion of a statsmodels model or result to `ModelData` and a covariance."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data import columns
from ...data.arrays import encode_arrays, wrap_arrays
from ...data.model_data import ModelData, ModelSpec
from ...data.source_table import DesignOptions, SourceTable
from ...data.terms import SPLINE_FUNCTIONS, SourceVariable, Term
from ...errors import InputError
from ...inference.statsmodels_import import import_statsmodels


class ImportedCovariance(NamedTuple):
    """The options of `ols` that reproduce a statsmodels covariance."""

    cov: str
    groups: Sequence[Any] = ()
    maxlags: int | None = None


def is_statsmodels_object(value: Any) -> bool:
    return any(cls.__module__.startswith("statsmodels.") for cls in type(value).__mro__)


def _convert_covariance(result: Any) -> ImportedCovariance:
    name = getattr(result, "cov_type", "nonrobust")
    cov_kwds = getattr(result, "cov_kwds", {})
    kernel_name = getattr(cov_kwds.get("weights_func"), "__name__", "")
    match name.upper():
        case "NONROBUST":
            return ImportedCovariance("classical")
        case "HC0" | "HC1" | "HC2" | "HC3" as cov:
            return ImportedCovariance(cov)
        case "CLUSTER" if cov_kwds["use_correction"]:
            groups = np.asarray(cov_kwds["groups"])
            return ImportedCovariance("CR1", list(groups.reshape(len(groups), -1).T))
        case "HAC" if kernel_name == "weights_bartlett":
            if not cov_kwds["use_correction"]:
                return ImportedCovariance("HAC", maxlags=cov_kwds["maxlags"])
    raise InputError(
        f"The covariance {name!r}, with its cov_kwds, is not supported. Pass "
        "result.model, and set cov."
    )


def _encode_with_patsy(design_info: Any, spec: ModelSpec, new: Any) -> ModelData:
    """Encode new rows as the user's statsmodels model would."""
    import patsy

    frame = columns.to_frame(new)
    try:
        (design,) = patsy.build_design_matrices(
            [design_info], frame.reset_index(drop=True), return_type="dataframe"
        )
    except patsy.PatsyError as error:
        raise InputError(f"Cannot encode the new rows: {error.message}") from error
    return replace(
        wrap_arrays(design.to_numpy()[:, int(spec.has_intercept) :]),
        spec=spec,
        source_row_count=len(frame),
        source_index=frame.index,
        positions=design.index.to_numpy(),
    )


class _FactorCode(NamedTuple):
    """The syntax of a patsy factor."""

    names: list[str]  # the identifiers and Q("...") names that are not called
    function: str | None  # if the factor is a call
    column_name: str | None  # if the factor, or its first argument, is a name


def _get_column_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            return name
    return None


def _parse_factor(code: str) -> _FactorCode:
    root = ast.parse(code, mode="eval").body
    nodes = list(ast.walk(root))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [_get_column_name(node) for node in nodes if node not in called]
    function = None
    if isinstance(root, ast.Call) and root.args and _get_column_name(root) is None:
        function = ast.unparse(root.func)
        root = root.args[0]
    return _FactorCode(list(filter(None, names)), function, _get_column_name(root))


def _convert_terms(
    design_info: Any, first_slope_index: int, source: SourceTable | None
) -> tuple[list[Term], dict[str, SourceVariable]]:
    """Return patsy's terms after the intercept, and the variables that they use."""
    factors = {
        factor: _parse_factor(factor.code) for factor in design_info.factor_infos
    }
    declared = {code.column_name for code in factors.values() if code.function == "C"}
    variables = {}
    for name in {name for code in factors.values() for name in code.names}:
        if source is not None and name in source.names:
            values = source.frame[name]
            is_categorical = name in declared or columns.to_floats(values) is None
            variables[name] = SourceVariable(
                name,
                source.names.index(name),
                is_categorical=is_categorical,
                is_declared=is_categorical,
                time_unit=columns.get_time_unit(values),
            )
    terms = []
    for term, span in list(design_info.term_slices.items())[first_slope_index:]:
        codes = [factors[factor] for factor in term.factors]
        names = [name for code in codes for name in code.names if name in variables]
        categorical = [
            factor
            for factor in term.factors
            if design_info.factor_infos[factor].type == "categorical"
        ]
        levels = ()
        contrasts = None
        if len(categorical) == len(codes) == 1:
            levels = design_info.factor_infos[categorical[0]].categories
            (coding,) = design_info.term_codings[term]
            contrasts = coding.contrast_matrices[categorical[0]].matrix
        factor_expressions = tuple(factor.name() for factor in term.factors)
        converted = Term(
            name=term.name(),
            columns=range(
                span.start - first_slope_index, span.stop - first_slope_index
            ),
            factors=frozenset(factor_expressions),
            variables=tuple(dict.fromkeys(names)),
            categorical_factors=frozenset(factor.name() for factor in categorical),
            factor_expressions=factor_expressions,
            is_variable=term.name() in variables,
            is_spline=any(code.function in SPLINE_FUNCTIONS for code in codes),
            levels=levels,
            contrasts=contrasts,
        )
        terms.append(converted)
    return terms, variables


def _attach_patsy_design(data: ModelData, statsmodels_data: Any) -> ModelData:
    """Add the terms, table and encoder that a model made from a formula keeps."""
    design_info = getattr(statsmodels_data, "model_spec", None)
    frame = getattr(statsmodels_data, "frame", None)
    if not hasattr(design_info, "factor_infos") or frame is None:
        return data
    frame = columns.to_frame(frame)
    dropped_count = len(frame) - data.source_row_count
    source = None  # unless the rows that statsmodels kept can be identified
    if not dropped_count:
        source = SourceTable(frame)
    elif frame.index.is_unique:
        source = SourceTable(frame.loc[statsmodels_data.row_labels])
        data = data.add_notes(f"statsmodels had dropped {dropped_count:,} of the rows.")
    terms, variables = _convert_terms(design_info, int(data.spec.has_intercept), source)
    spec = replace(
        data.spec,
        encoder=partial(_encode_with_patsy, design_info),
        formula_terms=terms,
        formula_variables=variables,
    )
    return replace(data, spec=spec, source=source)


def convert_statsmodels_object(
    model_or_result: Any, options: DesignOptions
) -> tuple[ModelData, ImportedCovariance]:
    """Convert an OLS or WLS model or result.

    ``options`` may name columns of a formula's table, or give one value per row.
    """
    linear_model = import_statsmodels("regression.linear_model")
    model = getattr(model_or_result, "model", model_or_result)
    is_result = model is not model_or_result
    is_least_squares = isinstance(model, linear_model.WLS)
    if not is_least_squares or (is_result and not hasattr(model_or_result, "ssr")):
        raise InputError(
            "ols takes a statsmodels OLS or WLS model or its fit() result, not "
            f"{type(model_or_result if is_least_squares else model).__name__}."
        )
    covariance = _convert_covariance(model_or_result)
    first_slope_index = int((model.exog[:, 0] == 1).all())
    X = pd.DataFrame(
        model.exog[:, first_slope_index:],
        index=model.data.row_labels,
        columns=model.exog_names[first_slope_index:],
        copy=True,
    )
    y = pd.Series(model.endog, X.index, name=model.endog_names)

    def resolve_option(option: Any) -> Any:
        is_column_name = isinstance(option, str) and hasattr(model.data, "frame")
        return model.data.frame[option] if is_column_name else option

    is_weighted = not isinstance(model, linear_model.OLS)
    options = DesignOptions(
        weights=np.broadcast_to(model.weights, len(y)) if is_weighted else None,
        groups=list(map(resolve_option, options.groups)) or covariance.groups,
        time=resolve_option(options.time),
    )
    data = encode_arrays(X, y, options, has_intercept=bool(first_slope_index))
    if is_result and not model_or_result.use_t:
        data = data.add_notes("Tests use t and F, where the statsmodels result used z.")
    formula = getattr(model, "formula", None)
    spec = replace(
        data.spec,
        formula=formula if isinstance(formula, str) else None,
        intercept_name=model.exog_names[0],
    )
    return _attach_patsy_design(replace(data, spec=spec), model.data), covariance
