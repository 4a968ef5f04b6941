"""The data and folds on which `compare` scores every model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._numerics import Floats, Indices
from ...data import outliers
from ...data.design import encode_formula
from ...data.indicators import replace_contrasts
from ...data.model_data import ModelData
from ...data.response import ResponseTask
from ...data.source_table import SourceTable
from ...diagnostics.series import (
    ResidualSeries,
    analyse_residual_series,
    compute_autocorrelation,
    has_monotonic_runs,
)
from ...errors import InputError, format_count
from ...inference.covariance.choice import choose_covariance
from ...inference.covariance.regression import solve_regression
from ...regression.ols_result import OLSResult
from .. import uncertainty
from ..folds import Folds
from ..losses import Loss, choose_loss
from ..splitters import Splitter, TimeSplitter, create_splitter, shuffle_rows

_MIN_ROWS = 20
_MIN_GROUPS = 5
_MIN_TIMES = 8
_MAX_COLUMNS = 1000
_MAX_SCORED_ROWS = 100_000  # errors are for a sample; the final models use all rows
# Without the option time, these thresholds on lag-1 autocorrelation detect a series.
_SERIES_ALPHA = 0.002
_MIN_SERIES_RHO = 0.25
_MIN_RHO_WITHOUT_TIME = 0.55
_MIN_RESPONSE_RHO_WITHOUT_TIME = 0.6
_MIN_RHO_WITH_TIED_TIMES = 0.8


def _validate_size(data: ModelData) -> None:
    row_count, column_count = data.X.shape
    if not data.spec.has_intercept or not column_count:
        raise InputError(
            "compare requires an intercept and at least one predictor, as in 'y ~ a'."
        )
    if row_count < _MIN_ROWS:
        message = f"compare needs at least {_MIN_ROWS} complete rows, not {row_count}."
        raise InputError(" ".join([message, *data.notes]))
    if column_count > _MAX_COLUMNS:
        largest_term = max(data.spec.terms, key=lambda term: len(term.columns))
        remedy = "Remove some terms."
        if largest_term.levels:
            remedy = f"If {largest_term.name} identifies units, pass it as groups."
        raise InputError(
            f"The formula has {column_count:,} columns, but compare accepts at most "
            f"{_MAX_COLUMNS:,}. {remedy}"
        )
    for grouping in data.groupings:
        if grouping.group_count < _MIN_GROUPS:
            raise InputError(
                f"compare needs at least {_MIN_GROUPS} groups, not "
                f"{grouping.group_count}. With so few, use the column as a predictor."
            )
    if data.time is not None and len(np.unique(data.time.values)) < _MIN_TIMES:
        raise InputError(
            f"compare needs at least {_MIN_TIMES} distinct times. Omit the option time."
        )


def encode_on_common_rows(
    source: SourceTable, formulas: list[str], task: ResponseTask
) -> tuple[dict[str, ModelData], list[str]]:
    """Encode each formula on the rows that are complete for all ``formulas``.

    Outliers under ``formulas[0]`` are dropped too. Also return notes on dropped rows.
    """
    main = encode_formula(formulas[0], source, task=task)
    _validate_size(main)
    encoded = {formulas[0]: main}
    is_kept = np.ones(len(main), bool)
    for formula in dict.fromkeys(formulas[1:]):
        encoded[formula] = encode_formula(formula, source, task=task)
        is_kept &= np.isin(main.source_positions, encoded[formula].source_positions)
    notes = []
    if not is_kept.all():
        rows = format_count(int((~is_kept).sum()), "row")
        notes.append(f"Dropped {rows} that another formula cannot use.")
    is_outlier = main.outlier_rows
    if not main.spec.class_count:
        is_outlier = is_outlier | outliers.find_outliers(main.y)
    if is_outlier.any() and (is_kept & ~is_outlier).sum() >= _MIN_ROWS:
        is_kept &= ~is_outlier
        notes.append(
            f"Dropped {main.format_row_labels(is_outlier)}: an extreme outlier would "
            "determine the verdict by itself. Check the values."
        )
    # A dropped row may be the last of its level, so the columns are encoded again.
    row_mask = main.expand_to_source_rows(is_kept, False)
    for formula, data in encoded.items():
        if len(data) > is_kept.sum():
            encoded[formula] = encode_formula(
                formula, source, task=task, row_mask=row_mask
            )
    _validate_size(encoded[formulas[0]])
    return encoded, notes


def _fit_least_squares(data: ModelData) -> OLSResult:
    """Fit the response; with over two classes, the most frequent class indicator."""
    column = int(data.Y.sum(axis=0).argmax())
    cov = "robust" if data.spec.class_count else "classical"
    data = replace(data, Y=data.Y[:, [column]], spec=replace(data.spec, classes=None))
    return OLSResult(data, solve_regression(data), choose_covariance(data, cov))


def _detect_time_series(data: ModelData, residuals: Floats) -> ResidualSeries | None:
    """Return the residual series if time is declared or a series is detected."""
    if data.time is None and data.groupings:
        return None
    y = 1.0 * data.class_codes if data.spec.class_count else data.y
    series = analyse_residual_series(data, y, residuals)
    if series is None or data.time is not None:
        return series
    min_rho = _MIN_SERIES_RHO
    if series.time_name is None:
        # Tables are often sorted by class, or follow the grid of an experiment.
        if data.spec.class_count or any(map(has_monotonic_runs, data.X.T)):
            return None
        if compute_autocorrelation(y) <= _MIN_RESPONSE_RHO_WITHOUT_TIME:
            return None
        min_rho = _MIN_RHO_WITHOUT_TIME
    time_count = len(np.unique(series.times))
    if time_count < len(data) / 2:  # as in a list of cars by model year
        min_rho = _MIN_RHO_WITH_TIED_TIMES
    is_correlated = series.rho > min_rho and series.detrended_rho > _MIN_SERIES_RHO
    is_detected = is_correlated and series.p_value < _SERIES_ALPHA
    return series if is_detected and time_count >= _MIN_TIMES else None


class Problem:
    """The encoded table, its least-squares fit, its loss and its folds."""

    def __init__(self, data: ModelData, fold_count: int, seed: int) -> None:
        self.data = data
        self.seed = seed
        self.loss = choose_loss(data)
        self.least_squares = _fit_least_squares(data)
        self.residuals = self.least_squares.linear_fit.solution.resid[0]
        self.series = _detect_time_series(data, self.residuals)
        self.splitter: Splitter = create_splitter(data, fold_count)
        if self.series is not None:
            self.splitter = TimeSplitter(fold_count, self.series)
        scored_rows = shuffle_rows(data, seed)[:_MAX_SCORED_ROWS]
        self.splits = self.splitter.split(data, scored_rows)
        self.units = self.splitter.find_independent_units(data, self.splits)
        # For the package's smoothers, which need indicators of the levels.
        self.folds = self.create_folds(replace_contrasts(data))
        self.test_rows = self.folds.test_rows

    def create_folds(self, data: ModelData) -> Folds:
        """Return the problem's splits on ``data``, an encoding of the same rows."""
        return Folds(self.splitter.prepare_for_tuning(data), self.splits)

    def estimate_interval(
        self, losses: Floats, baseline: Floats | None = None, loss: Loss | None = None
    ) -> Floats:
        """Return the mean of ``losses - baseline``, then its 95% limits."""
        is_binary = (loss or self.loss).is_binary
        limits = uncertainty.compute_intervals(
            losses[None], baseline, self.units, is_binary
        )
        return np.ravel(limits)

    def describe_folds(self) -> list[str]:
        notes = [self.splitter.describe(self.data, len(self.splits))]
        if len(self.data) > _MAX_SCORED_ROWS:
            notes.append(
                f"Errors are estimated on a random sample of {_MAX_SCORED_ROWS:,} of "
                f"the {len(self.data):,} rows."
            )
        return notes

    def tabulate_by_row(self, columns: dict[str, Floats | Indices]) -> pd.DataFrame:
        """Return values at `test_rows` as a frame in the table's order."""
        frame = pd.DataFrame(columns, self.data.index[self.test_rows])
        return frame.iloc[np.argsort(self.test_rows)]
