"""The `Additive` estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ... import labels, options
from ..._numerics import Floats
from ..._numerics.lstsq.solver import check_design_size
from ..._numerics.rows import select_evenly_spaced_rows
from ...data.model_data import ModelData
from ...errors import InputError
from ..smoother import FitsAndSetting, Smoother, TrainedModel
from ..tuning import TuningPath, TuningResult
from ..validation import get_fitted_attribute
from .interactions import find_interactions
from .penalised import AdditiveFits, PenalisedFit, compute_gram, estimate_penalties
from .terms import (
    AdditiveDesign,
    MainEffect,
    Pair,
    build_category_effect,
    build_spline_effect,
)

_MAX_INPUT_COLUMNS = 1000
_MAX_COLUMNS_WITH_INTERACTIONS = 2000
_MAX_TOTAL_KNOTS = 600  # over all splines
_MAX_SEARCH_ROUNDS = 6
_MAX_PAIRS = 12
_MAX_SEARCH_ROWS = 6000  # in the searches for interactions and for a penalty divisor
_LOW_BIAS_PENALTY_DIVISOR = 8.0  # for the fit on which intervals are centred
# Rows within a group are correlated, so REML undersmooths them. Held-out groups select
# a divisor of the REML penalties from these, smoothest first.
_GROUPED_PENALTY_DIVISORS = (1e-8, 1e-4, 1e-3, 1e-2, 0.1, 1 / 3, 1.0)


def _choose_knot_count(row_count: int, spline_count: int) -> int:
    """Return enough knots per spline that the penalty is what limits flexibility."""
    knot_count = {1: 30, 2: 20, 3: 15}.get(spline_count, 10)
    if row_count >= 5000 and spline_count <= 3:
        knot_count *= 2
    return max(
        min(knot_count, _MAX_TOTAL_KNOTS // spline_count, max(row_count // 4, 5)), 3
    )


def _choose_marginal_column_count(row_count: int) -> int:
    """Return the number of columns of each spline that enter an interaction."""
    return 4 if row_count < 1500 else 5 if row_count < 200_000 else 6


def _add_interactions(design: AdditiveDesign, training: ModelData) -> AdditiveDesign:
    """Add significant interactions in rounds, using a subsample of large data."""
    if len(training.X) > _MAX_SEARCH_ROWS:
        training = training.select_rows(
            select_evenly_spaced_rows(_MAX_SEARCH_ROWS, training.X, training.Y)
        )
    for _ in range(_MAX_SEARCH_ROUNDS):
        gram = compute_gram(design, training.X, training.Y)
        design = estimate_penalties(design, gram)
        new_pairs = find_interactions(
            PenalisedFit(design, gram), training.X, training.Y, training.groups
        )[: _MAX_PAIRS - len(design.pairs)]
        extended = replace(design, pairs=[*design.pairs, *new_pairs])
        if not new_pairs or extended.column_count > _MAX_COLUMNS_WITH_INTERACTIONS:
            break
        design = extended
    return design


class Additive(Smoother):
    """A sum of penalised splines, one per input, with selected pairwise interactions.

    REML selects the smoothness of each term, and a term without evidence of curvature
    is linear. A row with an outlying input has zero weight.

    Parameters
    ----------
    pairs : "auto", None or list of pairs
        The interactions to include. A pair is two column names or indices.
    knots : int, optional
        The number of knots per input. By default 10, or up to 60 with few inputs.

    Attributes
    ----------
    pairs_ : list of (str, str)
    term_df_ : pandas.Series
        The effective degrees of freedom of each term; 1 means linear.

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 3))
    >>> y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=300)
    >>> es.Additive().fit(X, y).pairs_
    [('x2', 'x3')]
    """

    family = "additive"
    is_tuned = True
    undefined_reason = "the row has leverage 1."

    def __init__(self, pairs: Any = "auto", *, knots: int | None = None) -> None:
        self.pairs = pairs
        self.knots = knots

    def validate_parameters(self, row_count: int, p: int) -> None:
        if not isinstance(self.pairs, list | tuple):
            options.validate_choice("pairs", self.pairs, ("auto", None))
        if self.knots is not None:
            check_design_size(
                row_count,
                options.validate_integer("knots", self.knots, 3) * p,
                "Use fewer knots.",
            )
        if p > _MAX_INPUT_COLUMNS:
            raise InputError(
                f"Additive takes at most {_MAX_INPUT_COLUMNS:,} columns, not {p:,}. "
                "Use fewer inputs, or merge a category's levels."
            )

    def make_fits(self, training: ModelData, scaled: bool = False) -> AdditiveFits:
        return AdditiveFits(training.X, training.Y, ~training.outlier_rows)

    def _build_main_effects(self, training: ModelData) -> list[MainEffect]:
        """Return an effect for each category and each non-constant numeric column."""
        X = training.X
        names = training.spec.column_names
        category_by_column = {
            j: term for term in training.spec.categorical_terms for j in term.columns
        }
        knot_count = self.knots or _choose_knot_count(
            len(X), spline_count=max(len(names) - len(category_by_column), 1)
        )
        effects = []
        for j, name in enumerate(names):
            term = category_by_column.get(j)
            if term is None:
                if effect := build_spline_effect(name, j, X, knot_count):
                    effects.append(effect)
            elif j == term.columns.start:
                effects.append(build_category_effect(term.name, term.columns, X))
        return effects

    def _parse_pairs(
        self, effects: list[MainEffect], column_names: list[str]
    ) -> list[Pair]:
        """Convert an explicit ``pairs`` parameter to distinct indices of effects."""
        if not isinstance(self.pairs, list | tuple):
            return []
        effect_names = [effect.name for effect in effects]
        name_by_index = dict(enumerate(column_names))
        pairs = []
        for pair in self.pairs:
            if isinstance(pair, str) or np.size(pair) != 2 or pair[0] == pair[1]:
                raise InputError(
                    f"pairs contains {pair!r}, which is not two different inputs. "
                    "Write pairs=[('a', 'b')]."
                )
            a, b = sorted(
                labels.require_column(str(name_by_index.get(key, key)), effect_names)
                for key in pair
            )
            pairs.append((a, b))
        return list(dict.fromkeys(pairs))

    def train(self, training: ModelData) -> TrainedModel:
        fits = self.make_fits(training)
        is_outlier = training.outlier_rows
        inliers = training.select_rows(~is_outlier) if is_outlier.any() else training
        winsorized = inliers.winsorize_response()
        effects = self._build_main_effects(inliers)
        design = AdditiveDesign(
            main_effects=effects,
            pairs=self._parse_pairs(effects, training.spec.column_names),
            marginal_column_count=_choose_marginal_column_count(len(inliers.X)),
            penalties=np.empty(0),
        )
        if isinstance(self.pairs, str) and len(effects) > 1:
            design = _add_interactions(design, winsorized)
        gram = compute_gram(design, winsorized.X, winsorized.Y)
        design = estimate_penalties(design, gram)
        if winsorized.split_by_group(2):
            path = TuningPath(self.make_fits, winsorized, _MAX_SEARCH_ROWS)
            path.score(
                [
                    replace(design, penalties=design.penalties / divisor)
                    for divisor in _GROUPED_PENALTY_DIVISORS
                ]
            )
            design = path.select_best("smoothness", simplest_first=True).setting
        # The final fit uses the original response, so it can reuse the Gram matrix only
        # if winsorizing changed nothing.
        fits.get_fit(design, gram if winsorized.Y is inliers.Y else None)
        return TrainedModel(self, training, fits, TuningResult(design))

    def make_low_bias_fits(self, trained: TrainedModel) -> FitsAndSetting:
        design = trained.setting
        # Bound the penalties above: a term made linear may still have slight curvature,
        # which the interval must account for.
        penalties = np.minimum(
            design.penalties / _LOW_BIAS_PENALTY_DIVISOR, 1 / len(trained.training.X)
        )
        return trained.fits, replace(design, penalties=penalties)

    def describe_setting(self, trained: TrainedModel) -> str:
        pairs = trained.setting.names[len(trained.setting.main_effects) :]
        return f"with {', '.join(pairs)}" if pairs else ""

    @staticmethod
    def compute_term_standard_deviations(trained: TrainedModel) -> Floats:
        """Return the standard deviation over the rows of each term's contribution."""
        fit = _get_penalised_fit(trained)
        moments = fit.gram.BB / fit.gram.row_count
        covariance = moments - np.outer(moments[0], moments[0])
        variances = [
            np.sum(fit.coef[term] * (covariance[term, term] @ fit.coef[term]))
            for term in fit.design.term_slices
        ]
        return np.sqrt(np.abs(variances))

    def fit_training(self, training: ModelData) -> Self:
        super().fit_training(training)
        design = self.trained_.setting
        names = design.names
        self.pairs_ = [(names[a], names[b]) for a, b in design.pairs]
        return self

    @property
    def term_df_(self) -> pd.Series:
        return compute_term_df(get_fitted_attribute(self))


def _get_penalised_fit(trained: TrainedModel) -> PenalisedFit:
    assert isinstance(trained.fits, AdditiveFits)
    return trained.fits.get_fit(trained.setting)


def compute_term_df(trained: TrainedModel) -> pd.Series:
    """Return the effective degrees of freedom of each term of an additive model."""
    return pd.Series(
        _get_penalised_fit(trained).term_df, trained.setting.names, name="df"
    )
