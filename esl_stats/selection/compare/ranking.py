"""Which model predicts best, and whether the difference is significant."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._numerics import Floats, Mask
from .. import uncertainty
from ..losses import BRIER_SCORE, Loss
from .candidates import ScoredModel
from .problem import Problem

# If the minority classes have a smaller share of the rows, error rates barely differ
# between models, so the Brier score decides.
_MIN_MINORITY_SHARE = 0.15
_MAX_RATIO_TO_CONSTANT = 1.05
# The minimum of several errors is biased low, so a near tie spans this many SEs.
_NEAR_TIE_STANDARD_ERRORS = 2.5


class Ranking(NamedTuple):
    table: pd.DataFrame
    differences: pd.DataFrame  # each error minus the error of "linear"
    loss: Loss  # the loss by which models are ranked
    baseline: str  # the linear model that flexible models are compared with
    flexible: list[str]
    best_flexible: str | None  # "additive" in a near tie
    difference_interval: Floats | None  # best_flexible's score minus baseline's
    is_better_than_constant: bool  # the baseline significantly improves on a constant

    @property
    def scores(self) -> pd.Series:
        return self.table["brier" if self.loss is BRIER_SCORE else "error"]

    def is_significantly_better(self, name: str) -> bool:
        return bool(self.table.at[name, "better"])


def _compute_auc(scores: Floats, is_positive: Mask) -> float:
    """Return the area under the ROC curve, from the Mann-Whitney statistic."""
    positive_count = int(is_positive.sum())
    negative_count = len(scores) - positive_count
    if not positive_count or not negative_count:
        return np.nan
    mean_rank = pd.Series(scores).rank().to_numpy()[is_positive].mean()
    return float((mean_rank - (positive_count + 1) / 2) / negative_count)


def _compute_mean_auc(scored: ScoredModel, Y: Floats) -> float:
    """Return the mean AUC of each class indicator in ``Y`` against the rest."""
    if scored.model.name == "constant":  # its fits differ only between folds
        return 0.5
    fits = scored.predictions.values[0]
    return float(np.nanmean(list(map(_compute_auc, fits, Y.T == 1))))


def _build_error_table(
    problem: Problem, scored: dict[str, ScoredModel]
) -> pd.DataFrame:
    Y = problem.data.Y[problem.test_rows]
    rows = []
    for name, entry in scored.items():
        interval = problem.estimate_interval(entry.losses)
        row = dict(zip(("error", "lower", "upper"), interval))
        if problem.data.spec.class_count:
            row["brier"] = entry.compute_losses(BRIER_SCORE).mean()
            row["auc"] = _compute_mean_auc(entry, Y)
        row["df"] = entry.model.df
        row["setting"] = "" if name == "constant" else entry.model.setting_description
        row["undefined"] = entry.undefined_count
        rows.append(row)
    return pd.DataFrame(rows, pd.Index(scored, name="model"))


def _choose_best_flexible(problem: Problem, losses: pd.DataFrame) -> str:
    """Return the model of least error, or the interpretable "additive" if near it."""
    best = str(losses.mean().idxmin())
    if "additive" not in losses:
        return best
    differences = (losses["additive"] - losses[best]).to_numpy()
    se = uncertainty.compute_standard_error(differences[None], problem.units)[0]
    return "additive" if differences.mean() <= _NEAR_TIE_STANDARD_ERRORS * se else best


def rank_models(problem: Problem, scored: dict[str, ScoredModel]) -> Ranking:
    data = problem.data
    table = _build_error_table(problem, scored)
    linear_losses = scored["linear"].losses
    differences = pd.DataFrame(
        [problem.estimate_interval(s.losses, linear_losses) for s in scored.values()],
        index=table.index,
        columns=["estimate", "lower", "upper"],
    )
    differences.loc["linear"] = 0.0
    loss = problem.loss
    max_majority_count = (1 - _MIN_MINORITY_SHARE) * len(data)
    if (
        data.spec.class_count
        and np.bincount(data.class_codes).max() > max_majority_count
    ):
        loss = BRIER_SCORE
    losses = pd.DataFrame({name: s.compute_losses(loss) for name, s in scored.items()})

    def find_improvements(baseline: str, comparison_count: int = 1) -> pd.Series:
        """Return the mask of the models significantly better than ``baseline``."""
        arguments = losses.to_numpy().T, losses[baseline].to_numpy(), problem.units
        _, _, upper = uncertainty.compute_intervals(*arguments, loss.is_binary)
        is_lower = uncertainty.find_better_models(
            *arguments, loss.is_binary, comparison_count
        )
        return pd.Series(is_lower & (upper < 0), losses.columns)

    linear = [name for name, entry in scored.items() if entry.is_linear]
    flexible = [name for name in scored if name not in (*linear, "constant")]
    best_linear = str(losses[linear].mean().idxmin())
    is_replacement = loss is BRIER_SCORE or find_improvements("linear")[best_linear]
    baseline = best_linear if is_replacement else "linear"
    comparison_count = max(len(flexible), 1)
    table["better"] = find_improvements("linear", comparison_count)
    if best_linear != "linear":  # a flexible model must improve on every linear model
        is_better = find_improvements(best_linear, comparison_count)
        table.loc[flexible, "better"] &= is_better[flexible]
    best_flexible = difference_interval = None
    if flexible:
        better_models = [name for name in flexible if table.at[name, "better"]]
        best_flexible = _choose_best_flexible(
            problem, losses[better_models or flexible]
        )
        difference_interval = problem.estimate_interval(
            losses[best_flexible].to_numpy(), losses[baseline].to_numpy(), loss
        )
    return Ranking(
        table=table,
        differences=differences,
        loss=loss,
        baseline=baseline,
        flexible=flexible,
        best_flexible=best_flexible,
        difference_interval=difference_interval,
        is_better_than_constant=bool(find_improvements("constant")[baseline]),
    )


def choose_model(ranking: Ranking, *, is_misspecified: bool) -> str:
    """Return the baseline, unless ``ranking.best_flexible`` is significantly better.

    If ``is_misspecified``, any lower score is sufficient. If the model so chosen is
    worse than a constant, return the model of lowest score instead.
    """
    scores = ranking.scores
    chosen = ranking.baseline
    flexible = ranking.best_flexible
    if flexible is not None:
        is_lower = scores[flexible] < scores[chosen]
        if ranking.is_significantly_better(flexible) or (is_misspecified and is_lower):
            chosen = flexible
    ratio = 1 if ranking.is_significantly_better("constant") else _MAX_RATIO_TO_CONSTANT
    return (
        str(scores.idxmin()) if scores[chosen] > ratio * scores["constant"] else chosen
    )
