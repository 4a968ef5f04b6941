"""The search for a few added terms that correct a formula's lack of fit."""

import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._numerics import Floats
from ..._numerics.lstsq.solver import solve_least_squares
from ..._numerics.rows import select_evenly_spaced_rows
from ...data.design import add_terms
from ...data.model_data import ModelData
from ...data.terms import AddedTerm
from ...diagnostics.lack_of_fit import (
    LOCAL_STRUCTURE,
    Finding,
    LackOfFit,
    compute_lack_of_fit,
)
from ...diagnostics.linearity import propose_term
from ...errors import EslStatsWarning, InputError
from .problem import Problem

LACK_OF_FIT_ALPHA = 0.05
_MAX_SEARCH_ROWS = 2000
_MAX_STEPS = 6
_MAX_RANKED_FINDINGS = 6
_FINDINGS_PER_STEP = 2
_SPLINE_DF = (4, 6, 9, 14)
_MIN_ROWS_PER_SPLINE_DF = 8
_MIN_BIC_REDUCTION = 0.01  # about 1% of the residual variance


def run_lack_of_fit_test(
    problem: Problem, data: ModelData, residuals: Floats, max_rows: int
) -> LackOfFit:
    """Test least squares on ``data``, allowing for groups or time order."""
    series = problem.series
    groups = data.groups
    if series and (data.spec.class_count or len(np.unique(series.times)) < len(data)):
        # AR(1) does not apply to classification or tied times; cluster by time block.
        groups = problem.folds.data.groups
        series = None
    return compute_lack_of_fit(
        data, data.X, residuals, max_rows=max_rows, groups=groups, series=series
    )


def _propose_terms(data: ModelData, finding: Finding) -> Iterator[AddedTerm]:
    """Yield terms that could account for ``finding``, simplest first."""
    yield propose_term(data, finding)
    if len(finding.variables) == 2:
        return
    (name,) = finding.variables
    expression = data.spec.variables[name].to_formula()
    x = np.asarray(data.get_variable(name))
    is_term = any(t.is_variable and t.variables == (name,) for t in data.spec.terms)
    linear_term = expression if is_term else None
    if x.min() > 0:
        yield AddedTerm(f"log({expression})", replaces=linear_term)
        yield AddedTerm(f"log({expression})")
    df_upper_bound = min(len(np.unique(x)), len(x) / _MIN_ROWS_PER_SPLINE_DF)
    for df in _SPLINE_DF:
        if df < df_upper_bound:
            yield AddedTerm(f"cr({expression}, df={df})", replaces=linear_term)


def _select_findings(test: LackOfFit) -> list[Finding]:
    """Return the findings of largest gain among the significant named terms.

    If only local structure is significant, the strongest named terms are used instead.
    """
    if not test.p_value < LACK_OF_FIT_ALPHA:
        return []
    named = [finding for finding in test.findings if finding.term != LOCAL_STRUCTURE]
    significant = [finding for finding in named if finding.p_value < LACK_OF_FIT_ALPHA]
    ranked = (significant or named)[:_MAX_RANKED_FINDINGS]
    return sorted(ranked, key=lambda finding: -finding.gain)[:_FINDINGS_PER_STEP]


class _FormulaFit(NamedTuple):
    """One formula of the search, fitted to the search rows."""

    added: dict[str, AddedTerm]  # keyed by the term of the finding that each corrects
    data: ModelData
    residuals: Floats
    bic: float  # the Bayesian information criterion, per row
    aliased_count: int


class _RepairSearch:
    """Greedy forward selection, on a sample of a large table."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._data = data = problem.data
        self._is_sampled = len(data) > _MAX_SEARCH_ROWS
        if self._is_sampled:
            assert data.source is not None
            rows = select_evenly_spaced_rows(_MAX_SEARCH_ROWS, problem.residuals)
            sample = data.select_rows(np.sort(rows))
            source = data.source.select_rows(sample.source_positions)
            self._data = sample.reset_positions(source)
        row_count = len(self._data)
        groupings = self._data.groupings
        unit_count = groupings[0].group_count if groupings else row_count
        self._penalty = math.log(row_count) / math.sqrt(row_count * unit_count)

    def _fit_formula(self, added: dict[str, AddedTerm]) -> _FormulaFit | None:
        """Fit the formula plus ``added``; return None if it cannot be evaluated."""
        data = self._data
        if added or self._is_sampled:  # a sample may lack some levels
            try:
                data = add_terms(data, list(added.values()))
            except InputError:
                return None
        solution = solve_least_squares(data.X, data.Y)
        bic = math.log(solution.rss[0] + 1e-300) + solution.rank * self._penalty
        aliased_count = len(solution.factor.aliased)
        return _FormulaFit(added, data, solution.resid[0], bic, aliased_count)

    def encode_all_rows(self, fit: _FormulaFit) -> ModelData:
        if not self._is_sampled:
            return fit.data
        return add_terms(self._problem.data, list(fit.added.values()))

    def _test_fit(self, fit: _FormulaFit) -> LackOfFit:
        data = fit.data
        residuals = fit.residuals
        if self._problem.series and self._is_sampled:  # AR(1) needs consecutive rows
            data = self.encode_all_rows(fit)
            residuals = solve_least_squares(data.X, data.Y).resid[0]
        return run_lack_of_fit_test(self._problem, data, residuals, _MAX_SEARCH_ROWS)

    def find_best_fit(self, test: LackOfFit) -> _FormulaFit | None:
        """Add or replace one term at a time, while the BIC decreases."""
        initial = best = self._fit_formula({})
        if initial is None or best is None:
            return None
        for _ in range(_MAX_STEPS):
            fits = (
                self._fit_formula(best.added | {finding.term: term})
                for finding in _select_findings(test)
                for term in _propose_terms(self._problem.data, finding)
            )
            candidate = min(
                (f for f in fits if f and f.aliased_count <= initial.aliased_count),
                key=lambda fit: fit.bic,
                default=None,
            )
            # The first term is always added, because the test was significant.
            threshold = best.bic - _MIN_BIC_REDUCTION if best.added else math.inf
            if candidate is None or candidate.bic >= threshold:
                break
            best = candidate
            test = self._test_fit(best)
        return best if best.added else None


def find_repair(problem: Problem, test: LackOfFit) -> ModelData | None:
    """Return the data under a corrected formula, or None if no repair is found."""
    spec = problem.data.spec
    if not _select_findings(test) or spec.class_count > 2 or spec.is_order_dependent:
        return None
    with warnings.catch_warnings(action="ignore", category=EslStatsWarning):
        search = _RepairSearch(problem)
        fit = search.find_best_fit(test)
        return fit and search.encode_all_rows(fit)
