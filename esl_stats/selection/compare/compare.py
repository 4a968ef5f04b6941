"""`compare`: cross-validate a formula against flexible models, and split its error."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import options
from ...data.model_data import ModelData
from ...data.response import ResponseTask
from ...data.source_table import DesignOptions, SourceTable
from ...diagnostics.lack_of_fit import LackOfFit
from ...errors import format_list
from ...models import sweeps
from ...progress import create_progress_bar
from ..losses import BRIER_SCORE
from ..splitters import compute_fold_indices
from .budget import compute_budget
from .candidates import (
    ScoredModel,
    create_formula_candidate,
    list_candidates,
    score_candidate,
)
from .comparison import Comparison
from .problem import Problem, encode_on_common_rows
from .ranking import Ranking, choose_model, rank_models
from .repair import LACK_OF_FIT_ALPHA, find_repair, run_lack_of_fit_test
from .screening import ScreeningTrial
from .verdict import VerdictContext, format_verdict

_MAX_TIE_ERROR_RATIO = 1.15  # sampling variation seldom explains a larger ratio
_MAX_LACK_OF_FIT_ROWS = 10_000


def compare(
    formula: str,
    data: Any,
    models: Any = None,
    groups: Any = None,
    seed: int = 0,
    *,
    time: Any = None,
    task: str | None = None,
    folds: int = 10,
    context: Mapping[str, Any] | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Find whether a formula's error is a wrong model or inevitable, and where.

    A lack-of-fit test decides whether the formula is misspecified. Cross-validation
    decides which model predicts best.

    Parameters
    ----------
    formula : str
    data : pandas or Polars frame
    models : dict of estimators, sweeps or formulas, optional
        By default "additive", "spline", "knn", "kernel" and "local", each tuned inside
        every fold. "constant" and "linear" are always included; classification adds
        "logistic" unless it would have over 3,000 coefficients.
    groups : column name or values, optional
        Rows of one group are held out together.
    seed : int
    time : column name or values, optional
        Each fold trains on earlier times and tests on later times. This is the default
        if the rows are detected to be a time series.
    task : {"regression", "classification"}, optional
        By default, classification for a response of text, two values, or equally
        frequent codes.
    folds : int
    context : dict, optional
        Functions and constants that the formula may use.
    progress : bool, optional

    Examples
    --------
    >>> import numpy as np, esl_stats as es
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> result = es.compare("y ~ a + b", {"a": a, "b": b, "y": a + 2 * a * b + noise})
    >>> result.lack_of_fit.index[1], result.budget.estimate.idxmax()
    ('a:b', 'wrong model')
    """
    seed = options.validate_integer("seed", seed, minimum=0)
    folds = options.validate_integer("folds", folds, minimum=2)
    options.validate_choice("task", task, (None, "regression", "classification"))
    formulas = [formula]
    for name, model in [] if models is None else sweeps.list_named_models(models):
        if isinstance(model, str):
            formulas.append(model)
        elif task is None and sweeps.build_model_group(name, model).classifies:
            task = "classification"
    design = DesignOptions(groups=[] if groups is None else [groups], time=time)
    encoded, row_notes = encode_on_common_rows(
        SourceTable(data, design, context),
        formulas,
        ResponseTask(task or ResponseTask.INFER_FROM_VALUES),
    )
    problem = Problem(encoded[formula], fold_count=folds, seed=seed)
    scored, left_out = _score_models(problem, models, encoded, progress)
    linear = scored["linear"]
    ranking = rank_models(problem, scored)
    test = run_lack_of_fit_test(
        problem, problem.data, problem.residuals, _MAX_LACK_OF_FIT_ROWS
    )
    is_misspecified = test.p_value < LACK_OF_FIT_ALPHA
    # In a time series, past lack of fit need not persist, so only the folds decide.
    chosen = choose_model(
        ranking, is_misspecified=is_misspecified and not problem.series
    )
    if chosen == "linear" and linear.is_mostly_undefined:
        chosen = "constant"
    repair = _score_repair(problem, test, linear)
    reference = _choose_budget_reference(problem, ranking, scored, repair)
    budget = compute_budget(problem, linear, reference)
    notes = [*problem.describe_folds(), *problem.data.notes, *row_notes]
    notes += _describe_results(problem, ranking, left_out)
    if is_misspecified and repair is None:
        notes.append(
            "No short formula both corrects the lack of fit and predicts as well."
        )
    verdict_context = VerdictContext(
        ranking, chosen, budget, test, problem.loss, linear.is_mostly_undefined
    )
    fold_indices = compute_fold_indices(problem.splits)
    return Comparison(
        formula=formula,
        task="classification" if problem.data.spec.class_count else "regression",
        sentences=format_verdict(verdict_context),
        budget=budget,
        test=test,
        repair=None if repair is None else repair.model.formula,
        repair_error=np.nan if repair is None else repair.error,
        table=ranking.table,
        differences=ranking.differences,
        best=scored[chosen].model,
        rival=ranking.best_flexible,
        models={name: entry.model for name, entry in scored.items()},
        least_squares=problem.least_squares,
        loss=problem.tabulate_by_row({k: entry.losses for k, entry in scored.items()}),
        folds=problem.tabulate_by_row({"fold": fold_indices})["fold"],
        confusion=_build_confusion_matrix(problem, scored[chosen]),
        left_out=left_out,
        notes=notes,
        seed=seed,
    )


def _score_models(
    problem: Problem,
    models: Any,
    encoded: Mapping[str, ModelData],
    progress: bool | None,
) -> tuple[dict[str, ScoredModel], dict[str, str]]:
    """Return the scored models, and the reason for each model that is left out."""
    candidates, left_out = list_candidates(problem, models, encoded)
    scored: dict[str, ScoredModel] = {}
    trial = None
    fits_per_model = len(problem.splits) + 1
    with create_progress_bar(len(candidates) * fits_per_model, "fit", progress) as bar:
        for candidate in candidates:
            group = candidate.group
            try:
                reason = None if trial is None else trial.find_reason_to_skip(group)
                if reason is None:
                    scored |= score_candidate(problem, candidate, bar.update)
            except ValueError as error:
                if group.name in ("constant", "linear"):
                    raise
                reason = str(error).rstrip(".")
            if reason is not None:
                left_out |= dict.fromkeys(group.labels, reason)
                bar.update(fits_per_model)
            elif models is None and group.name == "additive":
                trial = ScreeningTrial(problem, scored["additive"])
    return scored, left_out


def _score_repair(
    problem: Problem, test: LackOfFit, linear: ScoredModel
) -> ScoredModel | None:
    """Return the scored repair, or None if it is absent or much less accurate."""
    data = find_repair(problem, test)
    if data is None:
        return None
    candidate = create_formula_candidate(problem, "repair", data)
    repair = score_candidate(problem, candidate)["repair"]
    return repair if repair.error <= _MAX_TIE_ERROR_RATIO * linear.error else None


def _choose_budget_reference(
    problem: Problem,
    ranking: Ranking,
    scored: dict[str, ScoredModel],
    repair: ScoredModel | None,
) -> ScoredModel:
    """Return the model of least error, allowing for selection bias.

    The bias affects near ties among the flexible models, and the repair search.
    """
    best = str(ranking.table["error"].idxmin())
    if problem.data.spec.class_count:
        return scored[best]
    if repair is not None and _MAX_TIE_ERROR_RATIO * repair.error < scored[best].error:
        return repair
    return scored[(ranking.best_flexible or best) if best in ranking.flexible else best]


def _describe_results(
    problem: Problem, ranking: Ranking, left_out: dict[str, str]
) -> list[str]:
    table = ranking.table
    notes = [f"{name} is left out: {reason}." for name, reason in left_out.items()]
    if ranking.loss is BRIER_SCORE:
        notes.append(
            "Nearly all rows are of one class, so models are ranked by Brier score."
        )
    counts = [f"{name} ({n:,})" for name, n in table["undefined"].items() if n]
    if counts:
        notes.append(
            "Held-out predictions that were not estimable are scored with the training "
            f"mean: {format_list(counts)}."
        )
    if problem.units is None and (table["better"] & (table["setting"] == "k=1")).any():
        notes.append(
            "A single neighbour predicts best, as happens when rows repeat a subject. "
            "If they do, these errors are too low for new subjects; name the subject "
            "column as groups."
        )
    return notes


def _build_confusion_matrix(
    problem: Problem, scored: ScoredModel
) -> pd.DataFrame | None:
    classes = problem.data.spec.classes
    if classes is None:
        return None
    counts = np.zeros((len(classes), len(classes)), int)
    true_codes = problem.data.class_codes[problem.test_rows]
    np.add.at(counts, (true_codes, scored.predictions.classes[0]), 1)
    return pd.DataFrame(
        counts, pd.Index(classes, name="true"), pd.Index(classes, name="predicted")
    )
