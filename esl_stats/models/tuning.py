"""Selection of a setting, such as k or a span, by its held-out squared error."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._numerics import Floats, Indices
from .._numerics.local.binned import BinnedFits
from .._numerics.rows import select_evenly_spaced_rows
from ..data import outliers
from ..data.model_data import ModelData
from ..errors import InputError
from .fits import Fits, Settings

# Errors within this relative distance differ only by rounding, and count as tied.
_TIE_TOLERANCE = 1e-10
_MAX_RESIDUALS_PER_BLOCK = 2**23
_GROUP_FOLD_COUNT = 5
# With groups, a simpler setting is selected unless its excess error is above this.
_MAX_EXCESS_STANDARD_ERRORS = 1.5


class TuningResult(NamedTuple):
    """The selected setting and, if it was tuned, each candidate's held-out error."""

    setting: Any
    candidates: Settings = ()
    errors: Sequence[float] = ()


class TuningPath:
    """The held-out errors of the settings scored so far.

    To limit the influence of a single outlier, the response is winsorized and rows
    with an extreme input are not scored. At most ``max_rows`` evenly spaced rows are
    scored. Grouped data use grouped folds; other data use leave-one-out.
    """

    def __init__(
        self,
        make_fits: Callable[[ModelData], Fits],
        training: ModelData,
        max_rows: int | None = None,
    ) -> None:
        if len(training.X) < 2:
            raise InputError(
                "Leave-one-out cannot choose a setting from 1 sample. Pass more rows, "
                "or a fixed setting."
            )
        training = training.winsorize_response()
        splits = training.split_by_group(_GROUP_FOLD_COUNT)
        fold_fits = [make_fits(training.select_rows(train)) for train, _ in splits]
        # The fits of the first fold, or of all rows. Callers derive grids from them.
        self.fits: Any = fold_fits[0] if splits else make_fits(training)
        self._X = training.X
        self._Y = training.Y
        if not splits and isinstance(self.fits, BinnedFits):  # score the bin means
            self.fits = self.fits.bin_fits
            self._X = self.fits.X
            self._Y = self.fits.Y
            is_extreme = outliers.find_extreme_rows(self._X)
        else:
            is_extreme = training.extreme_rows

        scored_rows = np.flatnonzero(~is_extreme)
        if max_rows is not None and len(scored_rows) > max_rows:
            scored_rows = scored_rows[
                select_evenly_spaced_rows(
                    max_rows, self._X[scored_rows], self._Y[scored_rows]
                )
            ]
        # Each fold is a `Fits` and the rows on which it is scored.
        self._folds: list[tuple[Fits, Indices]] = [
            (fits, rows)
            for fits, (_, test) in zip(fold_fits, splits)
            if (rows := np.intersect1d(test, scored_rows)).size
        ]
        if splits:
            self._groups = training.groups
            self.min_training_rows = min(len(fits.X) for fits in fold_fits)
        else:
            self._groups = None
            self._folds = [(self.fits, scored_rows)]
            self.min_training_rows = len(self._X) - 1
        self.settings: list[Any] = []
        self.errors: list[float] = []
        self._group_rss: list[Floats] = []  # per setting, the RSS of each group

    def _compute_residuals(
        self, fits: Fits, settings: Settings, rows: Indices
    ) -> Floats:
        """Return prediction minus response, shaped (settings, responses, rows)."""
        if self._groups is None:
            return fits.predict_held_out(settings, rows) - self._Y[rows].T
        return fits.predict(self._X[rows], settings) - self._Y[rows].T

    def skip_undefined_rows(self, setting: Any) -> None:
        """Stop scoring the rows that ``setting`` cannot predict, unless none remain."""
        folds = []
        for fits, rows in self._folds:
            is_defined = ~np.isnan(self._compute_residuals(fits, [setting], rows)[0, 0])
            if is_defined.any():
                folds.append((fits, rows[is_defined]))
        self._folds = folds or self._folds

    def score(self, settings: Settings) -> Floats:
        """Record and return each setting's held-out MSE; inf if it is undefined."""
        rss = np.zeros(len(settings))
        group_count = 0 if self._groups is None else self._groups.max() + 1
        group_rss = np.zeros((group_count, len(settings)))
        for fits, rows in self._folds:
            residual_count = len(settings) * len(rows) * self._Y.shape[1]
            for block in np.array_split(
                rows, 1 + residual_count // _MAX_RESIDUALS_PER_BLOCK
            ):
                residuals = self._compute_residuals(fits, settings, block)
                rss += np.einsum("smr,smr->s", residuals, residuals)
                if self._groups is not None:
                    row_rss = np.sum(residuals**2, axis=1)
                    np.add.at(group_rss, self._groups[block], row_rss.T)
        row_count = sum(len(rows) for _, rows in self._folds)
        errors = np.where(np.isnan(rss), np.inf, rss / row_count)
        self._group_rss.extend(group_rss.T)
        self.settings += settings
        self.errors += errors.tolist()
        return errors

    def _is_comparable_to_best(self, group_rss: Floats) -> bool:
        """Return whether a setting's errors do not significantly exceed the best."""
        excess = group_rss - self._group_rss[np.argmin(self.errors)]
        return excess.sum() <= (
            _MAX_EXCESS_STANDARD_ERRORS * excess.std() * np.sqrt(len(excess))
        )

    def select_best(self, name: str, *, simplest_first: bool = False) -> TuningResult:
        """Select the setting with the least error. ``name`` is for the error message.

        Ties select the smoothest setting: the largest, or the first scored if
        ``simplest_first``. Groups are few and their errors noisy, so with groups and
        ``simplest_first``, every setting that is not significantly worse is tied.
        """
        min_error = min(self.errors)
        if min_error == np.inf:
            raise InputError(
                f"No {name} gives all {len(self._X):,} rows a held-out prediction: "
                f"some row is not estimable from the others. Pass a fixed {name}, "
                "lower the degree, or remove rare levels and outliers."
            )
        if simplest_first and self._groups is not None:
            is_tied = list(map(self._is_comparable_to_best, self._group_rss))
        else:
            absolute_tolerance = _TIE_TOLERANCE**2 * float(self._Y.var(axis=0).sum())
            max_error = min_error * (1 + _TIE_TOLERANCE) + absolute_tolerance
            is_tied = [error <= max_error for error in self.errors]
        tied = compress(self.settings, is_tied)
        best = next(tied) if simplest_first else max(tied)
        return TuningResult(best, self.settings, self.errors)
