"""The four assumption checks of a fit, and the conclusion about its slopes."""

from dataclasses import dataclass

import pandas as pd

from ..data.terms import Term
from ..errors import InputError, format_list, join_words
from ..inference.covariance.choice import CovarianceChoice
from ..inference.fit_statistics import OLSStatistics
from .check import Check, skip_check
from .independence import check_independence
from .influence import check_influence
from .linearity import check_linearity
from .variance import check_equal_variance

_CHECK_NAMES = ("linearity", "equal variance", "independence", "influence")
_MIN_RESIDUAL_DF = 5
_MAX_LISTED_SLOPES = 8


@dataclass(frozen=True)
class CheckReport:
    """The checks of a fit, and the fit under the covariance that they recommend."""

    fit: OLSStatistics
    checks: dict[str, Check]
    # None unless a check recommends another covariance.
    corrected_fit: OLSStatistics | None = None

    @property
    def recommended_fit(self) -> OLSStatistics:
        return self.corrected_fit or self.fit

    @property
    def failed_checks(self) -> dict[str, Check]:
        return {name: check for name, check in self.checks.items() if not check.passed}

    @property
    def _has_general_basis(self) -> bool:
        """Whether the columns are those of a basis, other than plain powers."""
        linear_fit = self.fit.linear_fit
        return linear_fit.expansion is not None and linear_fit.coef_transform is None

    @property
    def _spline_terms(self) -> list[Term]:
        return [t for t in self.fit.spec.terms if t.is_spline and len(t.columns) > 1]

    @property
    def _unreliable_columns(self) -> set[str]:
        return {name for c in self.checks.values() for name in c.unreliable_columns}

    @property
    def interpretable_slopes(self) -> list[str]:
        """The slopes that are not part of a basis, and that no failed check affects."""
        fit = self.fit
        excluded = self._unreliable_columns | {
            fit.spec.column_names[j] for t in self._spline_terms for j in t.columns
        }
        slopes = (
            [] if self._has_general_basis else fit.column_names[fit.first_slope_index :]
        )
        return [name for name in slopes if name not in excluded]

    def to_frame(self) -> pd.DataFrame:
        fields = ["passed", "p_value", "finding", "remedy"]
        rows = [[getattr(c, field) for field in fields] for c in self.checks.values()]
        return pd.DataFrame(rows, pd.Index(self.checks, name="check"), fields)

    def format_outcomes(self) -> list[str]:
        """Return each failed check with its remedy, then the names of the others."""
        failed = self.failed_checks
        lines = [f"FAILED {k}: {c.finding} {c.remedy}" for k, c in failed.items()]
        skipped = [name for name, check in self.checks.items() if check.is_skipped]
        passed = [k for k, c in self.checks.items() if c.passed and not c.is_skipped]
        if passed:
            lines.append(f"Checks passed: {join_words(passed)}.")
        if skipped:
            lines.append(f"Not checked: {join_words(skipped)}.")
        return lines

    def format_conclusion(self, alpha: float = 0.05) -> str:
        """State which slopes differ from zero, under the recommended covariance."""
        fit = self.recommended_fit
        slope_names = fit.column_names[fit.first_slope_index :]
        p_values = (
            fit.build_truncated_coefficient_table(alpha).loc[slope_names, "p"].dropna()
        )
        if p_values.empty:
            return ""
        unreliable = p_values.index[p_values.index.isin(self._unreliable_columns)]
        causes = [name for name, c in self.checks.items() if c.unreliable_columns]
        if len(unreliable) == len(p_values):
            return (
                f"Nothing is concluded about the slopes until {join_words(causes)} is "
                "corrected."
            )
        if self._has_general_basis:
            return "Basis coefficients are not interpretable; use the curve or anova()."
        sentences = []
        p_values = p_values[p_values.index.isin(self.interpretable_slopes)]
        if len(p_values):
            significant = p_values[p_values < alpha].sort_values().index
            names = format_list(significant, _MAX_LISTED_SLOPES) or "none of the slopes"
            clusters = [grouping.name for grouping in fit.covariance_choice.groupings]
            clustering = f" clustered by {join_words(clusters)}" if clusters else ""
            sentences.append(
                f"With {fit.cov_type} standard errors{clustering}, the "
                f"{100 * (1 - alpha):g}% interval excludes zero for {names}."
            )
            if "linearity" in self.failed_checks:
                sentences.append(
                    "They describe the best fit of this formula, and not the true "
                    "shape."
                )
        if self._spline_terms:
            names = join_words(term.name for term in self._spline_terms)
            sentences.append(
                f"The spline coefficients of {names} are not interpretable separately."
            )
        if len(unreliable):
            sentences.append(
                f"Nothing is concluded about {format_list(unreliable)}, because of "
                f"{join_words(causes)}."
            )
        return " ".join(sentences)


def _apply_covariance(fit: OLSStatistics, choice: CovarianceChoice) -> OLSStatistics:
    """Return ``fit`` under ``choice``, or under CR1 if CR2 exceeds its size limit."""
    corrected = fit.with_covariance(choice)
    try:
        corrected.column_se  # noqa: B018  computed on first access
    except InputError:
        return fit.with_covariance(choice._replace(name="CR1"))
    return corrected


def run_checks(fit: OLSStatistics) -> CheckReport:
    if fit.df_resid < _MIN_RESIDUAL_DF or not fit.ssr:
        is_perfect = fit.df_resid and not fit.ssr
        reason = "all residuals are zero" if is_perfect else "there are too few rows"
        return CheckReport(fit, dict.fromkeys(_CHECK_NAMES, skip_check(reason)))
    fit.model_data.verify_checksum()
    independence, series = check_independence(fit)
    groupings = (independence.covariance or fit.covariance_choice).groupings
    linearity = check_linearity(fit, groupings[0].codes if groupings else None, series)
    equal_variance = check_equal_variance(fit)
    # A covariance that allows for dependence also allows for unequal variances.
    choice = (
        independence.covariance or equal_variance.covariance or linearity.covariance
    )
    corrected = None
    if choice is not None and not independence.unreliable_columns:
        corrected = _apply_covariance(fit, choice)
    checks = linearity, equal_variance, independence, check_influence(corrected or fit)
    return CheckReport(fit, dict(zip(_CHECK_NAMES, checks)), corrected)
