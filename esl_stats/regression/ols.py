"""`ols`: least squares from a formula, arrays or a statsmodels model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import options
from ..data.arrays import encode_arrays
from ..data.model_data import ModelData
from ..data.source_table import DesignOptions, SourceTable
from ..errors import InputError
from ..inference.covariance.choice import choose_covariance
from ..inference.covariance.registry import COVARIANCES
from ..inference.covariance.regression import solve_regression
from ..models.linear_fit import ON_SINGULAR_CHOICES, choose_basis
from .bridge import convert
from .ols_result import OLSResult


def ols(
    formula: Any = None,
    data: Any = None,
    weights: Any = None,
    cov: str = "classical",
    cluster: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    intercept: bool = True,
    basis: Any = None,
    maxlags: int | None = None,
    time: Any = None,
    on_singular: str = "warn",
    context: Mapping[str, Any] | None = None,
) -> OLSResult:
    """Fit least squares with inference (ESL equations 2.6 and 3.8).

    Rows with a missing value are dropped and counted. A statistic that the data do not
    identify is NaN, with the reason in ``notes`` and one warning. ``checks`` tests
    the assumptions of the model.

    Parameters
    ----------
    formula : str, or a statsmodels OLS or WLS model or result
        Such as ``"y ~ a + log(b) + g * c"``, ``"y ~ ."``, or ``"y ~ x | firm + year"``
        to absorb categories. It is evaluated as Python code; column names never are.
    data : pandas or Polars frame
    weights : column name or values, optional
        Inversely proportional to each row's variance. A weight of zero removes the row.
    cov : {"classical", "robust", "HC0", "HC1", "HC2", "HC3", "HAC", "CR1", "CR2"}
        "robust" is HC2 with Bell and McCaffrey's degrees of freedom.
    cluster : column name or values, or a list of two, optional
        One variable selects cov="CR2", and two select cov="CR1".
    X : array or frame of shape (rows, inputs)
        The inputs, without an intercept column.
    y : array or Series of shape (rows,)
    intercept : bool
        Only for X and y. In a formula, write ``0 +`` to omit the intercept.
    basis : Polynomial, Spline, RadialBasis or function, optional
        A basis expansion of X. Only for X and y.
    maxlags : int, optional
        The maximum lag for cov="HAC". By default floor(4 (n / 100)^(2/9)).
    time : column name or values, optional
        The order of the rows, for "HAC" and the check of independence. By default the
        table's dates, or else the order given.
    on_singular : {"warn", "drop", "raise"}
        With dependent columns: give NaN for non-estimable coefficients, drop the later
        columns, or raise SingularDesignError.
    context : dict, optional
        Functions and constants that the formula may use.

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3], "y": [1.0, 2.9, 5.1, 7.0]})
    >>> fit.params.round(2).to_dict()
    {'Intercept': 0.97, 'x': 2.02}
    """
    options.validate_choice("cov", cov, (*COVARIANCES, "cluster"))
    options.validate_choice("on_singular", on_singular, ON_SINGULAR_CHOICES)
    options.validate_choice("intercept", intercept, (True, False))
    design_options = DesignOptions(weights, _list_clusterings(cluster), time)
    has_table_arguments = not (formula is None and data is None and context is None)
    has_no_arrays = X is None and y is None
    has_array_options = basis is not None or not intercept
    if X is not None and y is not None and not has_table_arguments:
        row_options = (weights, time, *design_options.groups)
        if any(isinstance(option, str) for option in row_options):
            raise InputError(
                "With X and y, give weights, cluster and time as values, not names."
            )
        model_data = encode_arrays(X, y, design_options, has_intercept=bool(intercept))
    elif isinstance(formula, str) and data is not None and has_no_arrays:
        if has_array_options:
            raise InputError(
                "basis and intercept apply only to X and y. In a formula, write "
                "poly(x, 3), bs(x, 5) or '0 +'."
            )
        from ..data.design import encode_formula  # importing formulaic is slow

        source = SourceTable(data, design_options, context)
        model_data = encode_formula(formula, source, allow_absorption=True)
    elif (
        convert.is_statsmodels_object(formula)
        and has_no_arrays
        and not has_array_options
        and data is None
        and weights is None
    ):
        model_data, covariance = convert.convert_statsmodels_object(
            formula, design_options
        )
        if cov == "classical" and cluster is None:
            cov, _, maxlags = covariance
    else:
        raise InputError(
            "Call ols('y ~ x', data), ols(X=X, y=y) with keywords, or "
            "ols(statsmodels_model)."
        )
    choice = choose_covariance(model_data, cov, maxlags)
    if basis is not None:
        model_data, basis = _tune_basis(model_data, basis)
    regression = solve_regression(model_data, basis=basis, on_singular=on_singular)
    result = OLSResult(model_data, regression, choice)
    result.warn_of_undefined_statistics()
    return result


def _list_clusterings(cluster: Any) -> list[Any]:
    """Return one column name or vector of labels for each cluster variable."""
    if cluster is None:
        return []
    if isinstance(cluster, pd.DataFrame):
        clusterings = [values for _, values in cluster.items()]
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        clusterings = list(cluster.T)
    elif (
        isinstance(cluster, list | tuple)
        and len(cluster) in (1, 2)
        and all(isinstance(entry, str) or np.ndim(entry) for entry in cluster)
    ):
        clusterings = list(cluster)
    else:
        clusterings = [cluster]
    if len(clusterings) > 2:
        raise InputError(f"cluster has {len(clusterings)} columns. Pass one or two.")
    return clusterings


def _tune_basis(data: ModelData, basis: Any) -> tuple[ModelData, Any]:
    """Return the data, with a note if the basis was tuned, and the basis to use."""
    # Tuning on folds of groups does not support weights.
    training = data if data.weights is None else replace(data, groupings=())
    tuning = choose_basis(
        training, basis, weights=data.weights, intercept=data.spec.has_intercept
    )
    if tuning.candidates:
        data = data.add_notes(
            f"{tuning.setting} was chosen on held-out rows; the tests do not account "
            "for that selection."
        )
    return data, tuning.setting
