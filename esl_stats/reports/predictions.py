"""Predictions as a CSV file, with one output row per input row."""

import re
from typing import Any

import pandas as pd

from ..errors import warn
from ..inference.fitted_model import FittedModel

# Text that starts with = + - or @, unless it is a negative number or "-1.2 (0.3)".
_FORMULA_START_PATTERN = re.compile(r"^(?=\s*[=+\-@])(?!-[\d.,e+-]+( \([\w.,+-]+\))?$)")


def escape_spreadsheet_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return _FORMULA_START_PATTERN.sub("'", cell) if isinstance(cell, str) else cell


def _predict_columns(model: FittedModel, new: pd.DataFrame) -> pd.DataFrame:
    if model.classes is not None:
        frame = model.predict_proba(new).add_prefix("probability of ")
        frame.insert(0, "fit", model.predict(new))
        return frame
    if not model.has_intervals:
        return model.predict(new).to_frame("fit")
    frame = model.predict_interval(new)
    if model.model_data.weights is not None:
        warn(
            "The weights of the new rows are unknown, so prediction intervals are "
            "omitted."
        )
        return frame
    limits = model.predict_interval(new, "prediction")[["lower", "upper"]]
    return pd.concat([frame, limits.add_prefix("prediction_")], axis=1)


def format_predictions_csv(
    model: FittedModel, new: pd.DataFrame, source_text: pd.DataFrame
) -> str:
    """Return CSV of ``new`` with its predictions and an extrapolation flag.

    ``source_text`` holds the same rows as ``new``, with the file's original text.
    """
    added = _predict_columns(model, new).assign(extrapolated=model.extrapolated(new))
    added.columns = [f"{name} (predicted)" if name in new else name for name in added]
    frame = pd.concat([source_text, added], axis=1)
    for name in frame.select_dtypes(exclude=["number", "bool", "datetime"]):
        frame[name] = frame[name].map(escape_spreadsheet_formula)
    frame = frame.rename(columns=escape_spreadsheet_formula)
    return frame.to_csv(index=False, lineterminator="\n")
