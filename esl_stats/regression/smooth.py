"""`smooth`: any smoother on a table."""

from collections.abc import Mapping
from typing import Any

from ..data.design import encode_formula
from ..data.indicators import replace_contrasts
from ..data.response import ResponseTask
from ..data.source_table import DesignOptions, SourceTable
from ..errors import InputError
from ..models.additive.model import Additive
from ..models.sweeps import Sweep, build_model_group
from .table_model import TableModel, fit_table_models

_MIN_ROWS = 5


def smooth(
    formula: str,
    data: Any,
    model: Any = None,
    groups: Any = None,
    *,
    context: Mapping[str, Any] | None = None,
) -> TableModel:
    """Fit a smoother to a table, which is encoded as by `ols`.

    Parameters
    ----------
    formula : str
        Names the inputs, as in ``"ozone ~ temp + wind"``; the model estimates the
        functional form.
    data : pandas or Polars frame
    model : Smoother, optional
        By default `Additive`. Distances are in standard deviations, unless a bandwidth
        is given.
    groups : column name or values, optional
        Labels of groups of dependent rows. Tuning holds out whole groups, and intervals
        account for the dependence.
    context : dict, optional
        Functions and constants that the formula may use.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> x = np.linspace(0, 6, 200)
    >>> y = np.sin(x) + 0.2 * np.random.default_rng(0).normal(size=200)
    >>> curve = es.smooth("y ~ x", {"x": x, "y": y})
    >>> band = curve.predict_interval({"x": [3.14]}, kind="band")
    >>> bool(band.lower[0] < 0 < band.upper[0])
    True
    """
    if isinstance(model, Sweep):
        raise InputError("smooth fits one model. To fit several, use compare.")
    model_group = build_model_group(None, Additive() if model is None else model)
    options = DesignOptions(groups=[] if groups is None else [groups])
    task = (
        ResponseTask.CLASSIFICATION
        if model_group.classifies
        else ResponseTask.INFER_FROM_TYPE
    )
    model_data = encode_formula(formula, SourceTable(data, options, context), task=task)
    if not model_data.X.shape[1] or len(model_data) < _MIN_ROWS:
        raise InputError(
            f"smooth needs a predictor and at least {_MIN_ROWS} complete rows, as in "
            "'y ~ a + b'."
        )
    if model_group.has_only_smoothers:
        model_data = replace_contrasts(model_data)
    return fit_table_models(model_group, model_data, seed=0)[0]
