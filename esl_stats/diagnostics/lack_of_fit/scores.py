"""Studentised score tests of many departures, calibrated together by one bootstrap."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..._numerics import Floats, Indices
from ..._numerics.rows import compute_canonical_order
from ...data.model_data import ModelData
from ...errors import join_words
from ..series import ResidualSeries
from .departures import LOCAL_STRUCTURE, build_departures, build_feature_matrix
from .nulls import LinearNullModel, LogisticNullModel

_KINDS = ("nonlinear terms", "interactions", LOCAL_STRUCTURE)
_BOOTSTRAP_DRAW_COUNT = 1999
# With more rows or groups, scores are nearly normal and Bonferroni's bound is tight.
_MAX_BOOTSTRAP_UNITS = 2000
_BOOTSTRAP_TIE_TOLERANCE = 1e-4  # the draws are in single precision
_MIN_RESIDUAL_DF = 8
_MAX_CLASS_PAIRS = 5
_SPECIFIC_TERM_ALPHA = 0.05
# A departure with a smaller share of its sum of squares left is already in the model.
_MIN_UNEXPLAINED_SHARE = 1e-9


class Finding(NamedTuple):
    """The test of one departure from the formula."""

    term: str
    variables: tuple[str, ...]
    p_value: float  # adjusted for multiplicity over all the departures
    gain: float  # the share of the residual sum of squares that it explains
    evidence: float  # about -log(p), without the bootstrap's limit of resolution

    @property
    def kind(self) -> str:
        return (
            LOCAL_STRUCTURE
            if self.term == LOCAL_STRUCTURE
            else _KINDS[len(self.variables) - 1]
        )

    @property
    def description(self) -> str:
        if self.term == LOCAL_STRUCTURE:
            return "local structure in several inputs at once"
        if len(self.variables) == 1:
            return f"nonlinearity in {self.term}"
        return f"an interaction of {' and '.join(self.variables)}"


@dataclass(frozen=True)
class LackOfFit:
    findings: list[Finding]  # by decreasing evidence; empty if nothing is testable
    row_count: int

    @property
    def p_value(self) -> float:
        return self.findings[0].p_value if self.findings else np.nan

    @property
    def specific_findings(self) -> list[Finding]:
        """The findings, without "local structure" if a named term is significant.

        Any misspecification also shows as local structure.
        """
        named = [
            finding for finding in self.findings if finding.term != LOCAL_STRUCTURE
        ]
        is_significant = named and named[0].p_value < _SPECIFIC_TERM_ALPHA
        return named if is_significant else self.findings

    def select_significant(self, alpha: float) -> list[Finding]:
        return [
            finding for finding in self.specific_findings if finding.p_value < alpha
        ]

    def to_frame(self) -> pd.DataFrame:
        gain = self.findings[0].gain if self.findings else np.nan
        rows = [("overall", self.p_value, gain)]
        rows += [(f.term, f.p_value, f.gain) for f in self.specific_findings]
        return pd.DataFrame(rows, columns=["term", "p_value", "gain"]).set_index("term")

    def describe_search(self) -> str:
        """Name the kinds of departure that were tested."""
        tested = {finding.kind for finding in self.findings}
        return join_words(kind for kind in _KINDS if kind in tested)


def _compute_evidence(ratio: Floats, df: Floats, alpha_shares: Floats) -> Floats:
    """Approximate log(share / p) for chi-square / df, by Wilson and Hilferty."""
    z = np.maximum((np.cbrt(ratio) - 1 + 2 / (9 * df)) * np.sqrt(4.5 * df), 0)
    return z * (z / 2 + 0.5) + np.log(alpha_shares)


def _compute_satterthwaite_df(contributions: Floats) -> float:
    """Return the df of a sum of squared scores, from each unit's contributions."""
    if contributions.shape[1] == 1:
        return 1.0
    gram = contributions.T @ contributions
    return float(gram.trace() ** 2 / np.sum(gram**2)) if gram.any() else 1.0


def _compute_gain(directions: Floats, residuals: Floats) -> float:
    """Return the adjusted R-squared of ``residuals`` on ``directions``, at least 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(directions.T @ directions)
    is_kept = eigenvalues > 1e-4 * eigenvalues[-1]
    scores = residuals @ directions @ eigenvectors[:, is_kept]
    share = np.sum(scores**2 / eigenvalues[is_kept]) / (residuals @ residuals)
    null_share = is_kept.sum() / len(directions)
    if null_share >= 1:
        return 0.0
    return max(float((share - null_share) / (1 - null_share)), 0.0)


def _test_departures(
    null_model: LinearNullModel, data: ModelData, rows: Indices
) -> list[Finding]:
    """Return the strongest finding for each term, by decreasing evidence."""
    if null_model.df_resid < _MIN_RESIDUAL_DF:
        return []
    variables = _get_variables(data, rows)
    candidates, alpha_shares, was_screened = build_departures(
        variables, null_model.residuals
    )
    if not candidates:
        return []
    null_model.smooth_variances(build_feature_matrix(variables, len(rows)))
    columns = np.hstack([departure.columns for departure in candidates])
    directions = null_model.residualize(columns)
    total_squares = np.sum(null_model.whiten(columns) ** 2, axis=0)
    is_in_model = np.sum(directions**2, axis=0) < _MIN_UNEXPLAINED_SHARE * total_squares
    directions[:, is_in_model] = 0.0
    column_counts = [departure.columns.shape[1] for departure in candidates]
    bounds = np.cumsum([0, *column_counts])
    slices = [slice(start, stop) for start, stop in pairwise(bounds)]

    def sum_by_departure(values: Floats) -> Floats:
        return np.add.reduceat(values, bounds[:-1], axis=-1)

    contributions = null_model.compute_score_contributions(directions)
    variance = sum_by_departure(np.sum(contributions**2, axis=0))
    is_testable = variance > 0
    variance[~is_testable] = np.inf
    df = np.array([_compute_satterthwaite_df(contributions[:, s]) for s in slices])
    ratio = sum_by_departure((null_model.residuals @ directions) ** 2) / variance
    evidence = _compute_evidence(ratio, df, alpha_shares)
    p_values = np.minimum(chdtrc(df, df * ratio) / alpha_shares, 1.0)  # Bonferroni
    unit_count = len(contributions)
    if unit_count <= _MAX_BOOTSTRAP_UNITS and not was_screened:
        studentised = contributions / np.repeat(np.sqrt(variance), column_counts)
        multipliers = null_model.draw_multipliers(
            np.random.default_rng(0), unit_count, _BOOTSTRAP_DRAW_COUNT
        )
        null_ratios = sum_by_departure(
            (multipliers @ studentised.astype(np.float32)) ** 2
        )
        null_evidence = _compute_evidence(
            null_ratios, df.astype(np.float32), alpha_shares.astype(np.float32)
        )
        p_values = _compute_bootstrap_p_values(evidence, null_evidence, p_values)
    findings = {}
    for i in np.argsort(-evidence, kind="stable"):
        departure = candidates[i]
        if is_testable[i] and departure.term not in findings:
            findings[departure.term] = Finding(
                term=departure.term,
                variables=departure.inputs,
                p_value=float(p_values[i]),
                gain=_compute_gain(directions[:, slices[i]], null_model.residuals),
                evidence=float(evidence[i]),
            )
    return list(findings.values())


def _compute_bootstrap_p_values(
    evidence: Floats, null_evidence: Floats, bonferroni_p_values: Floats
) -> Floats:
    """Compare each departure's evidence with the maximum in each bootstrap draw.

    Beyond the largest draw, Bonferroni's bound is used if it is smaller.
    """
    maxima = np.sort(null_evidence.max(axis=1))
    smaller_count = np.searchsorted(maxima, evidence - _BOOTSTRAP_TIE_TOLERANCE)
    p_values = (len(maxima) - smaller_count + 1) / (len(maxima) + 1)
    is_resolved = smaller_count < len(maxima)
    return np.where(is_resolved, p_values, np.minimum(p_values, bonferroni_p_values))


def _get_variables(
    data: ModelData, rows: Indices
) -> dict[str, Floats | pd.Categorical]:
    """Return the inputs to test for departures, at ``rows``."""
    if data.source is None or data.spec.is_order_dependent:
        return dict(zip(data.spec.column_names, data.X[rows].T))
    variables = {name: data.get_variable(name)[rows] for name in data.spec.input_names}
    # A transform such as fillna lets a used row have a missing input.
    return {name: x for name, x in variables.items() if not pd.isna(x).any()}


def _subsample_rows(
    residuals: Floats, level_codes: Indices | None, max_rows: int
) -> Indices:
    """Return about ``max_rows`` rows, independently of the table's row order.

    If there are many absorbed levels, whole levels are kept.
    """
    order = compute_canonical_order(np.abs(residuals))
    if len(order) <= max_rows:
        return order
    if level_codes is None or level_codes.max() < max_rows / 20:
        return order[np.linspace(0, len(order) - 1, max_rows).astype(int)]
    stride = math.ceil(len(order) / max_rows)
    return order[pd.factorize(level_codes[order])[0] % stride == 0]


def _build_whitener(
    data: ModelData, rows: Indices, rho: float
) -> Callable[[Floats], Floats]:
    """Return a function that demeans, weights and decorrelates columns at ``rows``."""
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    root_weights = np.sqrt(weights)
    projector = None
    if data.absorbed_codes:
        # Deferred, because the module imports scipy.sparse.
        from ..._numerics.lstsq.absorb import FixedEffectProjector

        codes = [pd.factorize(codes[rows])[0] for codes in data.absorbed_codes]
        projector = FixedEffectProjector(codes, root_weights**2)

    def whiten(V: Floats) -> Floats:
        V = V if projector is None else projector.compute_residuals(V)
        V = V * root_weights[:, None]
        if not rho:
            return V
        return np.vstack([V[:1] * np.sqrt(1 - rho**2), V[1:] - rho * V[:-1]])

    return whiten


def compute_lack_of_fit(
    data: ModelData,
    design: Floats,
    residuals: Floats,
    *,
    max_rows: int,
    groups: Indices | None = None,
    series: ResidualSeries | None = None,
) -> LackOfFit:
    """Test the linear model on ``design``: logistic if the response is categorical.

    ``design`` lacks the intercept. ``groups`` and ``series`` give the dependence
    between rows that the test allows for.
    """
    spec = data.spec
    level_codes = max(data.absorbed_codes, key=np.max, default=None)
    if series is None or spec.class_count:
        rows = _subsample_rows(residuals, level_codes, max_rows)
        rho = 0.0
    else:
        stride = math.ceil(len(data) / max_rows)
        rows = series.order[::stride]
        rho = max(series.effective_rho, 0.0) ** stride
    # Demeaning makes the rows of a level dependent if the level has few rows.
    if (
        groups is None
        and level_codes is not None
        and level_codes.max() > len(data) / 30
    ):
        groups = level_codes
    X = design[rows]
    if spec.has_intercept:
        X = X - X.mean(axis=0)
        if not spec.absorbed:
            X = np.column_stack([np.ones(len(rows)), X])
    if spec.class_count:
        return LackOfFit(_test_class_pairs(data, X, rows, groups), len(rows))
    units = None if groups is None else pd.factorize(groups[rows])[0]
    null_model = LinearNullModel(
        X, residuals[rows], units, _build_whitener(data, rows, rho)
    )
    return LackOfFit(_test_departures(null_model, data, rows), len(rows))


def _test_class_pairs(
    data: ModelData, X: Floats, rows: Indices, groups: Indices | None
) -> list[Finding]:
    """Test the most frequent class against up to `_MAX_CLASS_PAIRS` other classes."""
    codes = pd.factorize(data.class_codes[rows])[0]
    by_frequency = np.argsort(-np.bincount(codes), kind="stable")
    reference, *others = by_frequency[: 1 + _MAX_CLASS_PAIRS]
    findings = []
    for other in others:
        is_in_pair = (codes == reference) | (codes == other)
        pair_rows = rows[is_in_pair]
        units = None if groups is None else pd.factorize(groups[pair_rows])[0]
        null_model = LogisticNullModel(
            X[is_in_pair], 1.0 * (codes[is_in_pair] == other), units
        )
        findings += _test_departures(null_model, data, pair_rows)
    strongest: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.evidence):
        p_value = min(finding.p_value * len(others), 1.0)
        strongest.setdefault(finding.term, finding._replace(p_value=p_value))
    return list(strongest.values())
