"""A smoother or other estimator on a table, as a `FittedModel`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._numerics import Floats, Indices, Mask
from .._numerics.neighbours.search import NeighbourSearch
from .._numerics.rows import select_evenly_spaced_rows
from ..data import outliers
from ..data.model_data import ModelData
from ..display import Summary, Table, format_number
from ..effects.partial import compute_partial_effect
from ..inference.fitted_model import FittedModel
from ..models.additive.model import Additive, compute_term_df
from ..models.groups import FittedModelGroup, GroupMember, GroupPredictions, ModelGroup
from ..models.smoother import Smoother

_MAX_LINEAR_DF = 1.05  # a term with fewer degrees of freedom is called linear
_MAX_SUMMARISED_INPUTS = 30
# A distance-based fit supports a row whose distance to a sample of the training rows
# is at most this quantile of the nearest-neighbour distances within the sample.
_SUPPORT_QUANTILE = 0.97
_SUPPORT_SAMPLE_SIZE = 2000


class TableModel(FittedModel):
    """The result of `smooth`, and each model of a comparison.

    Parameters
    ----------
    member, fitted_group, seed
        Supplied by `smooth` or `compare`.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> x = np.linspace(0, 3, 50)
    >>> curve = es.smooth("y ~ x", {"x": x, "y": x**2})
    >>> curve.predict({"x": [2]}).round(1).tolist()
    [4.0]
    """

    def __init__(
        self, member: GroupMember, fitted_group: FittedModelGroup, seed: int
    ) -> None:
        (self.trained,) = fitted_group.members
        super().__init__(self.trained.training)
        self.name = member.label
        self.estimator = self.trained.model
        self._member = member
        self._fitted_group = fitted_group
        self._seed = seed

    def refit(self, model_data: ModelData) -> TableModel:
        group = ModelGroup(self.name, [self._member])
        return fit_table_models(group, model_data, self._seed)[0]

    def evaluate(self, X: Floats, *, classify: bool = False) -> GroupPredictions:
        """Predict at design rows, with the training mean where the fit is undefined."""
        return self._fitted_group.evaluate(X, classify=classify)

    def predict_encoded(self, rows: ModelData) -> Floats:
        predictions = self.evaluate(rows.X)
        return np.where(predictions.is_undefined, np.nan, predictions.values[0]).T

    def classify_encoded(self, rows: ModelData) -> Indices:
        predictions = self.evaluate(rows.X, classify=True)
        return np.where(predictions.is_undefined, -1, predictions.classes)[0]

    def compute_limits(
        self, rows: ModelData, kind: str, alpha: float
    ) -> Sequence[Floats]:
        return self.trained.intervals.compute_limits(rows.X, kind, alpha)

    def find_supported_rows(self, rows: ModelData) -> Mask:
        """Return the mask of rows near a training row, if the fit uses distances."""
        uses_distances = getattr(self.estimator, "uses_distances", False)
        if not uses_distances or len(self.spec.input_names) == 1:
            return super().find_supported_rows(rows)
        X = self.model_data.X
        transform = self.estimator.build_distance_transform(
            self.model_data, self.trained.scaled
        )
        sample = transform(X[select_evenly_spaced_rows(_SUPPORT_SAMPLE_SIZE, X)])
        search = NeighbourSearch(sample)
        radius = np.quantile(search.find_nearest(sample, 2)[0][:, 1], _SUPPORT_QUANTILE)
        return search.find_nearest(transform(rows.X), 1)[0][:, 0] <= radius

    @property
    def has_intervals(self) -> bool:
        return isinstance(self.estimator, Smoother)

    @cached_property
    def fitted(self) -> Floats:
        return self.evaluate(self.model_data.X).values[0, -1]

    @property
    def _is_additive(self) -> bool:
        return isinstance(self.estimator, Additive)

    @property
    def setting(self) -> Any:
        """The hyperparameter (k, bandwidth, span or basis), or additive `pairs`."""
        return self.pairs if self._is_additive else self.trained.setting

    @property
    def setting_description(self) -> str:
        is_smoother = isinstance(self.estimator, Smoother)
        return self.estimator.describe_setting(self.trained) if is_smoother else ""

    @property
    def pairs(self) -> list[str]:
        """The interactions of an additive model, such as "tv:radio"."""
        if not self._is_additive:
            return []
        design = self.trained.setting
        return design.names[len(design.main_effects) :]

    @cached_property
    def term_variables(self) -> dict[str, tuple[str, ...]]:
        """The source variables of each row of `terms`."""
        if not self._is_additive:
            return {name: (name,) for name in self.spec.input_names}
        design = self.trained.setting
        by_column = {j: t.variables for t in self.spec.terms for j in t.columns}
        singles = [by_column[term.source_columns.start] for term in design.main_effects]
        pairs = [tuple(dict.fromkeys(singles[a] + singles[b])) for a, b in design.pairs]
        return dict(zip(design.names, singles + pairs))

    @property
    def df(self) -> float:
        """Effective degrees of freedom; NaN for another library's estimator."""
        return self.trained.df

    @property
    def notes(self) -> list[str]:
        data = self.model_data
        notes = super().notes
        if self._is_additive and data.outlier_rows.any():
            notes.append(
                f"An input at {data.format_row_labels(data.outlier_rows)} is an "
                "outlier, so the row has zero weight."
            )
        is_outlier = outliers.find_outliers(data.Y[:, 0])
        if is_outlier.any():
            notes.append(
                f"The response at {data.format_row_labels(is_outlier)} is an outlier, "
                "and influences the fit."
            )
        return notes

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Each term's ``size``: the standard deviation of its effect over the rows.

        An additive model also has each term's ``df``, which is 1 for a straight line.
        """
        if self._is_additive:
            sizes = self.estimator.compute_term_standard_deviations(self.trained)
            return compute_term_df(self.trained).to_frame().assign(size=sizes)
        names = self.spec.input_names[:_MAX_SUMMARISED_INPUTS]
        if self.spec.class_count > 2:
            names = []
        sizes = [compute_partial_effect(self, [name], None).size for name in names]
        return pd.DataFrame({"size": sizes}, names)

    def list_effects(self) -> list[tuple[str, ...]]:
        """Return the variables of each term, by decreasing effect size."""
        names = self.terms["size"].sort_values(ascending=False).index
        return list(dict.fromkeys(self.term_variables[name] for name in names))

    def _describe_functional_form(self, term_name: str, df: float) -> str:
        if term_name in self.pairs:
            return "interaction"
        if any(term.name == term_name and term.levels for term in self.spec.terms):
            return "categorical"
        return "linear" if df < _MAX_LINEAR_DF else "nonlinear"

    def summary(self) -> Summary:
        """Return the terms and the measures of fit, for a terminal or a notebook."""
        header = ["term", "size of effect"]
        rows = [[name, format_number(x, 3)] for name, x in self.terms["size"].items()]
        if self._is_additive:
            header += ["df", "shape"]
            for row, df in zip(rows, self.terms["df"]):
                row += [f"{df:.1f}", self._describe_functional_form(row[0], df)]
        summary = super().summary()
        if not np.isnan(self.df):
            summary.statistics.insert(2, ("df", f"{self.df:.1f}"))
        if self.setting_description:
            summary.statistics.append(("setting", self.setting_description))
        legend = (
            "The size of an effect is its standard deviation over the rows, in "
            f"units of {self.spec.response_name}."
        )
        return replace(summary, table=Table(header, rows), notes=[legend, *self.notes])


def fit_table_models(group: ModelGroup, data: ModelData, seed: int) -> list[TableModel]:
    """Fit every member of ``group`` to ``data``."""
    group.validate(*data.X.shape, class_count=data.spec.class_count)
    fitted_group = group.fit(data, seed)
    return [
        TableModel(member, fitted_group.select_member(i), seed)
        for i, member in enumerate(group.members)
    ]
