"""The result of `compare`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...diagnostics.lack_of_fit import LackOfFit
from ...display import Summary, SummaryMixin, Table, format_number
from ...inference.fitted_model import format_row_counts
from ...regression.ols_result import OLSResult
from ...regression.table_model import TableModel
from ..losses import choose_loss


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(SummaryMixin):
    """The result of `compare`.

    Parameters
    ----------
    formula : str
    task : {"regression", "classification"}
    sentences : list of str
        One sentence each on the error decomposition, the lack of fit, and what to do.
        ``verdict`` joins them.
    budget : DataFrame
        The formula's error as "inevitable", "wrong model" and "sampling", each with
        ``estimate``, ``lower`` and ``upper``. The inevitable error has no estimable
        lower bound, so its ``lower`` is 0.
    test : LackOfFit
        ``lack_of_fit`` shows it as a frame.
    repair : str or None
        A formula for `ols` that corrects the lack of fit. Its p-values do not allow
        for the search that found it.
    repair_error : float
        The repair's error on the same folds.
    table : DataFrame
        ``error`` with its interval, ``df``, ``setting``, the count of ``undefined``
        predictions, and whether the model is significantly ``better`` than a linear
        one. For classification, also ``brier`` and ``auc``.
    differences : DataFrame
        ``estimate``, ``lower`` and ``upper`` (95%) of each error minus that of
        "linear".
    best : TableModel
        The chosen model, fitted to all rows; ``models`` holds all of them.
    rival : str or None
        The name of the best flexible model.
    least_squares : OLSResult
        The formula as `ols` fits it. For two classes the response is the indicator of
        the second class; for more, the indicator of the most frequent class.
    loss : DataFrame
        Held-out losses by row and model; ``folds`` gives each row's fold.
    confusion : DataFrame or None
        Held-out counts for ``best``, with the true classes in rows.
    left_out : dict
        The reason for each model that did not apply, or was screened out.
    notes : list of str
    seed : int

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> x = np.linspace(-3, 3, 80)
    >>> y = x**2 + np.random.default_rng(0).normal(size=80)
    >>> es.compare("y ~ x", {"x": x, "y": y}).repair
    'y ~ x + I(x**2)'
    """

    formula: str
    task: str
    sentences: list[str]
    budget: pd.DataFrame
    test: LackOfFit
    repair: str | None
    repair_error: float
    table: pd.DataFrame
    differences: pd.DataFrame
    best: TableModel
    rival: str | None
    models: dict[str, TableModel]
    least_squares: OLSResult
    loss: pd.DataFrame
    folds: pd.Series
    confusion: pd.DataFrame | None
    left_out: dict[str, str]
    notes: list[str]
    seed: int

    @property
    def verdict(self) -> str:
        return " ".join(self.sentences)

    @property
    def lack_of_fit(self) -> pd.DataFrame:
        """The overall test, then each term by decreasing evidence.

        ``p_value`` allows for the search; ``gain`` is the term's share of the residual
        variance.
        """
        return self.test.to_frame()

    @property
    def errors(self) -> pd.Series:
        return self.table["error"]

    @property
    def nobs(self) -> int:
        return self.best.nobs

    @property
    def n_dropped(self) -> int:
        return self.best.n_dropped

    @property
    def measure(self) -> str:
        """The name of the error measure in ``errors``."""
        return choose_loss(self.best.model_data).mean_name

    def describe_repair(self) -> str:
        if self.repair is None:
            return ""
        return (
            f"Repair: {self.repair} has {self.measure} "
            f"{format_number(self.repair_error, 3)} on the same folds. It was found by "
            "searching these rows, so this error is biased low, and its p-values in "
            "ols are too small."
        )

    def format_model_table(self) -> Table:
        scores = {"brier": "Brier", "auc": "AUC"} if "auc" in self.table else {}
        differences = self.differences.map(format_number, digits=3)
        rows = []
        for name, row in self.table.iterrows():
            estimate, lower, upper = differences.loc[str(name)]
            cells = [
                f"{name} *" if row["better"] else str(name),
                format_number(row["error"]),
                *(["", ""] if name == "linear" else [estimate, f"{lower} to {upper}"]),
                *(format_number(row[column], 3) for column in scores),
                "" if np.isnan(row["df"]) else f"{row['df']:.1f}",
                row["setting"],
            ]
            rows.append(cells)
        header = ["model", self.measure, "minus linear", "95% interval"]
        return Table([*header, *scores.values(), "df", "setting"], rows)

    def format_budget_table(self) -> Table:
        cells = self.budget.map(format_number, digits=3).reset_index()
        return Table(list(cells), cells.to_numpy(str).tolist())

    def summary(self) -> Summary:
        """Return the verdict and the tables, for a terminal or a notebook."""
        has_better_model = self.table["better"].any()
        legend = ["* Clearly better than a linear fit."] if has_better_model else []
        row_counts = format_row_counts(self.best.model_data)
        return Summary(
            title=f"Comparison: {self.formula}",
            statistics=[("task", self.task), *row_counts, ("chosen", self.best.name)],
            table=self.format_model_table(),
            notes=legend + self.notes,
            conclusions=list(filter(None, [*self.sentences, self.describe_repair()])),
            second_table=self.format_budget_table(),
        )
