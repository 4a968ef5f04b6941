"""Cross-validation folds by row, group or time.

They depend on neither the order of the rows nor the names of classes and groups.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._numerics import Indices
from .._numerics.rows import assign_group_folds, compute_canonical_order
from ..data.model_data import Grouping, ModelData, Split, build_splits
from ..diagnostics.series import ResidualSeries
from ..errors import InputError, format_count

_INITIAL_TRAINING_SHARE = 0.4  # the earliest times, which are never in a test set
_TUNING_BLOCK_COUNT = 15  # blocks of consecutive times that tuning holds out


def shuffle_rows(data: ModelData, seed: int) -> Indices:
    """Return a random row order that depends only on the values and ``seed``."""
    if data.spec.class_count:
        order = compute_canonical_order(data.X, data.class_codes)
    else:
        order = compute_canonical_order(data.y, data.X)
    return order[np.random.default_rng(seed).permutation(len(order))]


def compute_fold_indices(splits: list[Split]) -> Indices:
    """Return the fold of each test row, for the folds' test rows concatenated."""
    test_sizes = [len(split.test_rows) for split in splits]
    return np.repeat(np.arange(len(splits)), test_sizes)


@dataclass(frozen=True)
class Splitter(ABC):
    """A rule for dividing rows into folds."""

    fold_count: int

    @abstractmethod
    def split(self, data: ModelData, rows: Indices) -> list[Split]:
        """Return at most ``fold_count`` folds of the shuffled ``rows``."""

    @abstractmethod
    def describe(self, data: ModelData, split_count: int) -> str:
        """Return a note on how the folds were made."""

    def find_independent_units(
        self, data: ModelData, splits: list[Split]
    ) -> Indices | None:
        """Return a unit code per test row; losses of different units are independent.

        None means that every row is its own unit.
        """
        return None

    def prepare_for_tuning(self, data: ModelData) -> ModelData:
        """Return ``data`` with the groups that a model's tuning must hold out."""
        return data


def _describe_random_folds(split_count: int, kind: str) -> str:
    return (
        f"Errors come from {format_count(split_count, f'{kind} fold')}; scaling and "
        "tuning are repeated inside each fold."
    )


class RowSplitter(Splitter):
    """Folds of independent rows, stratified by class if there are classes."""

    def split(self, data: ModelData, rows: Indices) -> list[Split]:
        folds = np.arange(len(rows)) % self.fold_count
        if data.spec.class_count:
            classes = pd.factorize(data.class_codes[rows])[0]
            folds[np.argsort(classes, kind="stable")] = folds.copy()
        return build_splits(rows, folds)

    def describe(self, data: ModelData, split_count: int) -> str:
        kind = "stratified" if data.spec.class_count else "shuffled"
        return _describe_random_folds(split_count, kind)


class GroupSplitter(Splitter):
    """Folds of whole groups, with about the same number of rows in each."""

    def split(self, data: ModelData, rows: Indices) -> list[Split]:
        groups = data.groupings[0].codes[rows]
        return build_splits(rows, assign_group_folds(groups, self.fold_count))

    def describe(self, data: ModelData, split_count: int) -> str:
        return _describe_random_folds(split_count, "grouped")

    def find_independent_units(self, data: ModelData, splits: list[Split]) -> Indices:
        test_rows = np.concatenate([split.test_rows for split in splits])
        return pd.factorize(data.groupings[0].codes[test_rows])[0]


@dataclass(frozen=True)
class TimeSplitter(Splitter):
    """Folds that train on earlier times and test on later times."""

    series: ResidualSeries

    def split(self, data: ModelData, rows: Indices) -> list[Split]:
        times = self.series.times[rows]
        distinct_times = np.unique(times)
        initial_count = int(np.ceil(_INITIAL_TRAINING_SHARE * len(distinct_times)))
        test_times = distinct_times[initial_count:]
        return [
            Split(rows[times < run[0]], rows[(times >= run[0]) & (times <= run[-1])])
            for run in np.array_split(test_times, min(self.fold_count, len(test_times)))
        ]

    def describe(self, data: ModelData, split_count: int) -> str:
        note = (
            f"Errors come from {format_count(split_count, 'fold')} in time: each "
            "trains on earlier times and tests on later times, in "
            f"{self.series.order_description}."
        )
        if data.time is not None:
            return note
        return (
            f"{note} A time series was detected: the residuals have lag-1 "
            f"autocorrelation {self.series.rho:.2f}. Pass time or groups to declare "
            "the dependence."
        )

    def find_independent_units(self, data: ModelData, splits: list[Split]) -> Indices:
        return compute_fold_indices(splits)

    def prepare_for_tuning(self, data: ModelData) -> ModelData:
        distinct_times, ranks = np.unique(self.series.times, return_inverse=True)
        time_count = len(distinct_times)
        blocks = ranks * min(_TUNING_BLOCK_COUNT, time_count) // time_count
        return replace(data, groupings=[Grouping("time block", blocks)])


def create_splitter(data: ModelData, fold_count: int) -> Splitter:
    """Return the splitter for rows that are not a time series."""
    return GroupSplitter(fold_count) if data.groupings else RowSplitter(fold_count)


def split_exactly(data: ModelData, fold_count: int, seed: int) -> list[Split]:
    """Return exactly ``fold_count`` random folds of all the rows."""
    splits = create_splitter(data, fold_count).split(data, shuffle_rows(data, seed))
    if len(splits) < fold_count:
        units = "groups" if data.groupings else "rows"
        raise InputError(
            f"{fold_count} folds need at least {fold_count} {units}, but there are "
            f"{len(splits)}. Use fewer folds."
        )
    return splits
