"""The linearity check: whether the formula lacks a nonlinear term or an interaction."""

from .._numerics import Indices
from ..data.model_data import ModelData
from ..data.terms import AddedTerm
from ..display import format_percent
from ..inference.covariance.choice import CovarianceChoice
from ..inference.estimates import OLSEstimates
from .check import MAX_TEST_ROWS, Check, skip_check
from .lack_of_fit import LOCAL_STRUCTURE, Finding, compute_lack_of_fit
from .series import ResidualSeries

_ALPHA = 0.02
_MIN_VARIANCE_SHARE = 0.02  # of the residual variance, for the check to fail


def propose_term(data: ModelData, finding: Finding) -> AddedTerm:
    """Return the square of the finding's variable, or the product of its pair."""
    expressions = [data.spec.variables[name].to_formula() for name in finding.variables]
    return AddedTerm(
        ":".join(expressions) if len(expressions) == 2 else f"I({expressions[0]}**2)"
    )


def _format_remedy(data: ModelData, finding: Finding) -> str:
    spec = data.spec
    if data.source is None or spec.is_order_dependent:
        return (
            "Add a column for the omitted term, such as a square or a product; "
            "es.compare can select the term."
        )
    call = f"es.compare({spec.formula!r}, data)"
    if finding.term == LOCAL_STRUCTURE:
        return f"Use a flexible model: {call}."
    factors = set(finding.variables)
    if len(factors) == 1:
        factors = {f"I({finding.term} ** 2)"}
    if any(term.factors == factors for term in spec.terms):
        return f"Let {call}.repair choose a more flexible term."
    formula = spec.to_formula([propose_term(data, finding)])
    return f"Try {formula!r}; es.compare looks for a better repair."


def check_linearity(
    fit: OLSEstimates, groups: Indices | None, series: ResidualSeries | None
) -> Check:
    """Test for lack of fit, given the row dependence in ``groups`` and ``series``."""
    data = fit.model_data
    test = compute_lack_of_fit(
        data,
        design=data.X if fit.spec.absorbed else fit.design,
        residuals=fit.linear_fit.solution.resid[0],
        max_rows=MAX_TEST_ROWS,
        groups=groups,
        series=series,
    )
    if not test.findings:
        return skip_check(
            "the formula omits no testable nonlinear term or interaction, or there are "
            "too few rows"
        )
    significant = test.select_significant(_ALPHA)
    if not significant:
        return Check(
            p_value=test.p_value,
            finding=f"Searched {test.describe_search()}, and found none significant.",
        )
    substantial = [f for f in significant if f.gain >= _MIN_VARIANCE_SHARE]
    finding = (substantial or significant)[0]
    share = f"{format_percent(finding.gain)} of the residual variance"
    if not substantial:
        return Check(
            p_value=test.p_value,
            finding=f"There is {finding.description}, but it is only {share}.",
        )
    return Check(
        p_value=test.p_value,
        finding=f"The formula misses {finding.description}, which is {share}.",
        remedy=_format_remedy(data, finding),
        covariance=CovarianceChoice("robust") if fit.cov_type == "classical" else None,
    )
