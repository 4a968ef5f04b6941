"""The verdict in three sentences: the error's parts, the lack of fit, and advice."""

from typing import NamedTuple

import pandas as pd

from ...diagnostics.lack_of_fit import LackOfFit
from ...display import format_number, format_p_value, format_percent
from ...errors import join_words
from ..losses import BRIER_SCORE, Loss
from .ranking import Ranking
from .repair import LACK_OF_FIT_ALPHA

_MIN_ACTIONABLE_SHARE = 0.1  # a share of the total error
_MAX_NAMED_FINDINGS = 3
# A squared error below this share of the response's variance is floating-point error.
_ROUNDING_ERROR_SHARE = 1e-24
_MODEL_DESCRIPTIONS = {
    "constant": "a constant",
    "linear": "least squares",
    "logistic": "logistic regression",
    "additive": "the additive model",
}


class VerdictContext(NamedTuple):
    """The results that the verdict is rendered from."""

    ranking: Ranking
    chosen: str
    budget: pd.DataFrame
    test: LackOfFit
    loss: Loss  # the loss of the budget
    is_mostly_undefined: bool  # most held-out predictions of the formula are undefined

    def format_score(self, name: str) -> str:
        return self.ranking.loss.format_mean(self.ranking.scores[name])

    @property
    def shares(self) -> pd.Series:
        return self.budget["estimate"] / (self.budget["estimate"].sum() or 1.0)


def _describe_model(name: str) -> str:
    return _MODEL_DESCRIPTIONS.get(name, name)


def _describe_budget(context: VerdictContext) -> str:
    shares = context.shares.map(format_percent)
    format_error = context.loss.format_mean
    inevitable, _, upper = map(format_error, context.budget.loc["inevitable"])
    subject = "the formula has a mean squared error"
    if context.loss.is_binary:
        subject = "least squares on the formula has an error rate"
    return (
        f"On new rows {subject} of {format_error(context.budget['estimate'].sum())}: "
        f"{shares['wrong model']} of it comes from a wrong model, {shares['sampling']} "
        f"from sampling, and {shares['inevitable']} looks inevitable with these inputs "
        f"(about {inevitable} and at most {upper}; a better model than those tried "
        "could lower it)."
    )


def _describe_lack_of_fit(context: VerdictContext) -> str:
    test = context.test
    if not test.findings:
        return (
            "Lack of fit could not be tested: the residuals are zero, the formula "
            "omits no testable term, or there are too few rows."
        )
    p_value = format_p_value(test.p_value)
    significant = test.select_significant(LACK_OF_FIT_ALPHA)
    if not significant:
        defect = "boundary nonlinearity" if context.loss.is_binary else "lack of fit"
        return (
            f"A search of {test.describe_search()} found no significant {defect} "
            f"(p {p_value}), though a small departure could be missed in "
            f"{test.row_count:,} rows."
        )
    names = [finding.description for finding in significant[:_MAX_NAMED_FINDINGS]]
    if len(significant) > len(names):
        names.append(f"{len(significant) - len(names)} more")
    return f"The formula is wrong: it misses {join_words(names)} (p {p_value})."


def _describe_best_flexible(context: VerdictContext, name: str) -> str:
    ranking = context.ranking
    assert ranking.difference_interval is not None
    measure = "Brier score" if ranking.loss is BRIER_SCORE else "error"
    scale, unit = (100, " points") if ranking.loss.is_binary else (1, "")
    _, lower, upper = (format_number(scale * x, 2) for x in ranking.difference_interval)
    return (
        f"{_describe_model(name)} has {measure} {context.format_score(name)} "
        f"against {context.format_score(ranking.baseline)} for "
        f"{_describe_model(ranking.baseline)} (95% interval of the difference: {lower} "
        f"to {upper}{unit})"
    )


def _suggest_next_step(context: VerdictContext) -> str:
    """Suggest how to reduce the error if a flexible model does not reduce it."""
    baseline = context.ranking.baseline
    if baseline != "linear" and context.ranking.is_significantly_better(baseline):
        return (
            f"But fit it by {_describe_model(baseline)}, which is significantly "
            "better than least squares."
        )
    if context.shares["sampling"] >= _MIN_ACTIONABLE_SHARE:
        return "More rows, or fewer inputs, would help."
    return "Only new inputs would help much."


def _format_advice(context: VerdictContext) -> str:
    ranking = context.ranking
    chosen = context.chosen
    scores = ranking.scores
    baseline_score = scores[ranking.baseline]
    is_misspecified = context.test.p_value < LACK_OF_FIT_ALPHA
    is_overfitted = chosen != ranking.baseline and scores["constant"] < baseline_score
    if chosen == "constant" or (is_overfitted and not is_misspecified):
        return (
            f"Least squares overfits: {_describe_model(chosen)} predicts better, with "
            f"{context.format_score(chosen)} against {context.format_score('linear')}"
            ". More rows, or fewer inputs, would help."
        )
    next_step = _suggest_next_step(context)
    if ranking.best_flexible is None:
        return f"No flexible model was in the comparison. {next_step}"
    gain = 1 - scores[ranking.best_flexible] / (baseline_score or 1.0)
    is_significant = ranking.is_significantly_better(ranking.best_flexible)
    details = _describe_best_flexible(context, ranking.best_flexible)
    subject = f"A straight {'boundary' if context.loss.is_binary else 'line'}"
    if is_significant and gain >= _MIN_ACTIONABLE_SHARE / 2:
        return f"{subject} is not enough, and a better model helps: {details}."
    if is_misspecified and gain >= _MIN_ACTIONABLE_SHARE:
        return f"A better model probably helps, by {format_percent(gain)}: {details}."
    if (is_misspecified or is_significant) and gain > 0:
        return (
            f"Correcting it gains only {format_percent(gain)}: {details}. {next_step}"
        )
    if is_misspecified:
        return (
            f"Yet no model tried predicts better: {details}. More rows would help to "
            "correct it."
        )
    if gain >= _MIN_ACTIONABLE_SHARE:
        return (
            f"The evidence for a better model is inconclusive: {details}. More rows "
            "would help to decide."
        )
    if not ranking.is_better_than_constant:
        next_step = (
            "It is not significantly better than a constant "
            f"({context.format_score('constant')}), so the inputs may be weak. "
            f"{next_step}"
        )
    return f"{subject} is enough: {details}. {next_step}"


def format_verdict(context: VerdictContext) -> list[str]:
    if context.is_mostly_undefined:
        return [
            "The formula has too many columns for these rows, or a categorical with "
            "levels absent from training: most of its predictions are not estimable.",
            "So its error cannot be split, and lack of fit cannot be tested.",
            f"Until the formula is reduced, {_describe_model(context.chosen)} "
            f"predicts best, with {context.format_score(context.chosen)}.",
        ]
    errors = context.ranking.table["error"]
    is_exact = errors["linear"] < _ROUNDING_ERROR_SHARE * errors["constant"]
    if is_exact and not context.loss.is_binary:
        return [
            "The formula predicts new rows exactly, apart from rounding, so there is "
            "no error to split.",
            "The residuals are zero, so lack of fit cannot be tested.",
            "If this is unexpected, check whether the response was computed from the "
            "inputs.",
        ]
    return [
        _describe_budget(context),
        _describe_lack_of_fit(context),
        _format_advice(context),
    ]
