"""`FittedModel`: the interface that predictions, effects, plots and reports use."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import options
from .._numerics import Floats, Indices, Labels, Mask
from ..data.arrays import find_extrapolated_rows
from ..data.model_data import ModelData, ModelSpec
from ..display import Summary, SummaryMixin, Table, format_number
from ..errors import InputError, format_count, format_list, warn
from ..models import votes
from ..models.intervals.limits import INTERVAL_KINDS


def validate_shape(values: ArrayLike, shape: tuple[int, int], method: str) -> Floats:
    """Return a subclass's result as a matrix of ``shape``. A vector is one column."""
    matrix = np.asarray(values, float)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.shape != shape:
        raise InputError(
            f"{method} returned shape {np.shape(values)}. Return shape {shape}."
        )
    return matrix


class FittedModel(SummaryMixin, ABC):
    """A model fitted to a table. Results of `ols` and `smooth` are instances.

    A subclass defines `predict_encoded` and `refit`, and `compute_limits` if it has
    intervals. It then predicts from tables, and works in `plot.effect`,
    `plot.residuals` and `report`.

    Parameters
    ----------
    model_data : ModelData
        The training rows, as `encode_table` returns them.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> class Median(es.FittedModel):
    ...     def predict_encoded(self, rows):
    ...         return np.full(len(rows), np.median(self.model_data.y))
    ...     def refit(self, model_data):
    ...         return Median(model_data)
    >>> model = Median(es.encode_table("y ~ x", {"x": [1, 2, 3], "y": [1, 2, 9]}))
    >>> model.predict({"x": [5]}).tolist()
    [2.0]
    """

    should_warn_on_missing_inputs: ClassVar[bool] = True

    def __init__(self, model_data: ModelData) -> None:
        self.model_data = model_data
        self.name = type(self).__name__

    @abstractmethod
    def predict_encoded(self, rows: ModelData) -> Floats:
        """Predict the columns of Y at one or more complete rows; NaN if not estimable.

        The result is shaped (rows, responses), or (rows,) for one response. For two
        classes it is the probability of the second.
        """

    @abstractmethod
    def refit(self, model_data: ModelData) -> Self:
        """Fit the same model, with the same options, to other rows or another response.

        ``model_data`` is derived from ``self.model_data``, as by `select_rows`.
        """

    def _predict_columns(self, rows: ModelData) -> Floats:
        shape = len(rows), self.model_data.Y.shape[1]
        return validate_shape(self.predict_encoded(rows), shape, "predict_encoded")

    def compute_limits(
        self, rows: ModelData, kind: str, alpha: float
    ) -> Sequence[Floats]:
        """Return the fit, standard error, lower limit and upper limit of each row."""
        raise InputError(f"The model {self.name!r} has no intervals. Use predict.")

    def classify_encoded(self, rows: ModelData) -> Indices:
        """Return each row's position in `classes`, or -1 if it has no prediction."""
        probabilities = votes.compute_probabilities(self._predict_columns(rows).T)
        return np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))

    def find_supported_rows(self, rows: ModelData) -> Mask:
        """Return the mask of the rows near enough to the training data to plot."""
        return np.ones(len(rows), bool)

    def list_effects(self) -> list[tuple[str, ...]]:
        """Return the inputs, singly or in pairs, whose effects a report draws."""
        return [(name,) for name in self.spec.input_names]

    @property
    def has_intervals(self) -> bool:
        return type(self).compute_limits is not FittedModel.compute_limits

    @property
    def spec(self) -> ModelSpec:
        return self.model_data.spec

    @property
    def formula(self) -> str | None:
        return self.spec.formula

    @property
    def classes(self) -> Labels | None:
        return self.spec.classes

    @property
    def nobs(self) -> int:
        return len(self.model_data)

    @property
    def n_dropped(self) -> int:
        return self.model_data.dropped_row_count

    @property
    def undefined_reasons(self) -> list[str]:
        """The reason for each statistic of the fit that is NaN."""
        return []

    @property
    def notes(self) -> list[str]:
        """Messages on the encoding, such as dropped rows, and `undefined_reasons`."""
        return [*self.model_data.notes, *self.undefined_reasons]

    @cached_property
    def fitted(self) -> Floats:
        """The prediction of ``model_data.y`` at each training row."""
        return self._predict_columns(self.model_data)[:, -1]

    @property
    def fittedvalues(self) -> pd.Series:
        return pd.Series(self.fitted, self.model_data.index, copy=True)

    @property
    def resid(self) -> pd.Series:
        """The unweighted residual at each training row."""
        return self.model_data.y - self.fittedvalues

    def encode_rows(self, new: Any = None) -> ModelData:
        """Encode the table ``new``; by default, return the training rows."""
        if new is not None:
            return self.spec.encode_rows(new)
        self.model_data.verify_checksum()
        return self.model_data.reset_positions()

    def _warn_undefined_rows(self, rows: ModelData, is_undefined: Mask) -> None:
        """Warn once about the source rows that ``is_undefined`` marks."""
        positions = np.flatnonzero(is_undefined)
        if not positions.size:
            return
        index = rows.source_index
        row_labels = format_list(positions if index is None else index[positions])
        cause = "the fit is not estimable there."
        if np.setdiff1d(positions, rows.source_positions).size:
            cause = f"an input is missing, or {cause}"
        reasons = " ".join([cause, *self.undefined_reasons[:1]])
        count = format_count(len(positions), "row")
        warn(f"No prediction for {count} (index {row_labels}): {reasons}")

    def _predict_source_rows(self, rows: ModelData, *, classify: bool) -> Floats:
        """Return fitted columns, or class codes in one column, for each source row."""
        column_count = 1 if classify else self.model_data.Y.shape[1]
        values: Floats = np.empty((0, column_count))
        if len(rows) and classify:
            codes = self.classify_encoded(rows)[:, None]
            values = np.where(codes < 0, np.nan, codes)
        elif len(rows):
            values = self._predict_columns(rows)
        is_undefined = rows.expand_to_source_rows(
            np.isnan(values[:, 0]), self.should_warn_on_missing_inputs
        )
        self._warn_undefined_rows(rows, is_undefined)
        return rows.expand_to_source_rows(values)

    def predict(self, new: Any = None) -> Any:
        """Return a Series of values or classes; an array for values without row labels.

        A prediction is NaN if an input is missing or, with a warning, if not estimable.
        """
        rows = self.encode_rows(new)
        index = rows.source_index
        classes = self.classes
        values = self._predict_source_rows(rows, classify=classes is not None)[:, 0]
        if classes is None:
            return values if index is None else pd.Series(values, index)
        predicted = pd.Series(classes[np.nan_to_num(values).astype(int)], index)
        return predicted.mask(np.isnan(values))

    def predict_proba(self, new: Any = None) -> pd.DataFrame:
        """Return the probability of each class, with one column per class."""
        if self.classes is None:
            raise InputError(
                "predict_proba requires a categorical response; "
                f"{self.spec.response_name!r} is numeric. Use predict, or encode the "
                "response as classes with C(...)."
            )
        rows = self.encode_rows(new)
        fitted_columns = self._predict_source_rows(rows, classify=False)
        probabilities = votes.compute_probabilities(fitted_columns.T)
        return pd.DataFrame(probabilities, rows.source_index, self.classes)

    def predict_interval(
        self, new: Any = None, kind: str = "confidence", *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return ``fit``, its standard error ``se``, ``lower`` and ``upper`` by row.

        A "confidence" interval is for the mean at one row, a "band" for the mean at
        all rows at once, and a "prediction" interval for a new response. For two
        classes the mean is the probability of the second.
        """
        return self._build_interval_table(self.encode_rows(new), kind, alpha)

    def _build_interval_table(
        self, rows: ModelData, kind: str, alpha: float
    ) -> pd.DataFrame:
        kinds = INTERVAL_KINDS if self.classes is None else ("confidence", "band")
        options.validate_choice("kind", kind, kinds)
        options.validate_number("alpha", alpha, 0, 1)
        if self.spec.class_count > 2:
            raise InputError("Intervals need a numeric or binary response.")
        limits = np.empty((0, 4))
        if len(rows):
            limits = np.column_stack(self.compute_limits(rows, kind, alpha))
        is_undefined = rows.expand_to_source_rows(np.isnan(limits[:, 0]), False)
        self._warn_undefined_rows(rows, is_undefined)
        table = pd.DataFrame(
            rows.expand_to_source_rows(limits),
            index=rows.source_index,
            columns=["fit", "se", "lower", "upper"],
        )
        return table if self.classes is None else table.clip(0, 1)

    def extrapolated(self, new: Any) -> Mask:
        """Return the mask of the rows outside the training range of a design column."""
        rows = self.encode_rows(new)
        is_outside = find_extrapolated_rows(rows.X, self.encode_rows().X)
        return rows.expand_to_source_rows(is_outside, False)

    def summary(self) -> Summary:
        """Return the measures of fit, for a terminal or a notebook."""
        statistics = format_row_counts(self.model_data)
        if self.classes is None:
            rsquared = 1 - np.mean(self.resid**2) / self.model_data.y.var()
            statistics.append(("R-squared", format_number(rsquared)))
        terms = Table(["term"], [[term.name] for term in self.spec.terms])
        return Summary(f"{self.name}: {self.formula}", statistics, terms, self.notes)


def format_row_counts(data: ModelData) -> list[tuple[str, str]]:
    """Return the counts of used and dropped rows, as summary statistics."""
    return [
        ("rows used", f"{len(data):,}"),
        ("rows dropped", f"{data.dropped_row_count:,}"),
    ]
