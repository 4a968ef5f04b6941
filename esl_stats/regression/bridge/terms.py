"""A fit's terms as a patsy DesignInfo, which statsmodels' tests by term require."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import patsy

from ..._numerics import Floats
from ..._numerics.lstsq.factor import compute_added_subspace, compute_term_coordinates
from ...data.terms import Term
from ...inference.estimates import OLSEstimates


def _sort_like_patsy(terms: list[Term]) -> list[Term]:
    """Sort by numeric factors, with purely categorical terms first, then by degree."""
    numeric_factors = [term.factors - term.categorical_factors for term in terms]
    order = list(dict.fromkeys([frozenset(), *numeric_factors]))
    return sorted(
        terms,
        key=lambda t: (order.index(t.factors - t.categorical_factors), len(t.factors)),
    )


class _NamedTerm(patsy.Term):
    """A patsy term that keeps the fit's name for it, and can be pickled."""

    def __init__(self, name: str, factor_names: frozenset[str]) -> None:
        super().__init__(list(map(patsy.LookupFactor, sorted(factor_names))))
        self._name = name
        self._factor_names = factor_names

    def name(self) -> str:
        return self._name

    def __reduce__(self) -> Any:
        return _NamedTerm, (self._name, self._factor_names)


class TermDescription(patsy.DesignInfo):
    """The DesignInfo fields that anova_lm, t_test_pairwise and wald_test_terms use."""

    def __init__(self, fit: OLSEstimates) -> None:
        super().__init__(fit.names)
        self._fit = fit
        offset = fit.first_slope_index
        self.term_slices = {patsy.INTERCEPT: slice(0, 1)} if offset else {}
        self.term_codings: dict[Any, Any] = dict.fromkeys(self.term_slices)
        self.factor_infos = {}
        for term in _sort_like_patsy(fit.column_terms):
            key = _NamedTerm(term.name, term.factors)
            columns = term.columns
            self.term_slices[key] = slice(offset + columns.start, offset + columns.stop)
            self.term_codings[key] = None
            if term.levels:
                (factor,) = key.factors
                coding = {factor: SimpleNamespace(matrix=_get_contrasts(term))}
                self.factor_infos[factor] = SimpleNamespace(categories=term.levels)
                self.term_codings[key] = [SimpleNamespace(contrast_matrices=coding)]
        self.term_name_slices = {
            term.name(): span for term, span in self.term_slices.items()
        }

    def compute_sequential_effects(self) -> Floats:
        """Return values whose squares sum to each term's type I sum of squares."""
        projection = self._fit.projection
        factor = self._fit.linear_fit.solution.factor
        R = compute_term_coordinates(factor)
        spans = [list(range(s.start, s.stop)) for s in self.term_slices.values()]
        order = [j for span in spans for j in span]
        effects = np.zeros(len(order))
        if not factor.aliased.size:
            effects[order] = np.linalg.qr(R[:, order]).Q.T @ projection
            return effects
        for span in filter(None, spans):
            directions = compute_added_subspace(
                factor, R, order[: order.index(span[0])], span
            )
            effects[span[: len(directions)]] = directions @ projection
        return effects


def _get_contrasts(term: Term) -> Floats:
    """Return a categorical term's coding, shaped (levels, columns)."""
    if term.contrasts is not None:
        return term.contrasts
    reference_count = len(term.levels) - len(term.columns)
    return np.eye(len(term.levels), len(term.columns), -reference_count)
