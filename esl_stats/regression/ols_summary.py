"""The summary of a least-squares fit: the checks, then the coefficients."""

from ..diagnostics.check_report import CheckReport
from ..display import Summary, format_number, format_p_value
from ..inference.coefficients import format_coefficient_table
from ..inference.fit_statistics import OLSStatistics
from ..inference.fitted_model import format_row_counts
from ..inference.singularity import Singularity

_MAX_LISTED_LEVELS = 5  # of an absorbed category


def summarise_fit(
    fit: OLSStatistics, report: CheckReport, singularity: Singularity, alpha: float
) -> Summary:
    has_df_per_term = fit.standard_errors.has_small_sample_df
    statistics = [
        *format_row_counts(fit.model_data),
        ("df of tests", "by term" if has_df_per_term else f"{fit.df_inference:,}"),
        ("R-squared", format_number(fit.rsquared)),
        ("adjusted", format_number(fit.rsquared_adj)),
        ("sigma", format_number(fit.sigma)),
        ("F", f"{format_number(fit.fvalue)} (p {format_p_value(fit.f_pvalue)})"),
        ("AIC", format_number(fit.aic, 6)),
        ("standard errors", fit.covariance_choice.description),
    ]
    notes = fit.notes + singularity.format_near_dependencies()
    if levels := fit.level_coefficients:
        unlisted_count = len(levels.names) - 1 - _MAX_LISTED_LEVELS
        notes.append(
            f"{unlisted_count:,} more levels of {levels.effect.name} are in params "
            "and bse."
        )
    corrected_limits = None
    if corrected := report.corrected_fit:
        limits = corrected.build_truncated_coefficient_table(
            alpha, max_levels=_MAX_LISTED_LEVELS
        )
        prefix = f"{corrected.cov_type} "
        corrected_limits = limits[["lower", "upper"]].add_prefix(prefix)
    table = format_coefficient_table(
        fit.build_truncated_coefficient_table(alpha, max_levels=_MAX_LISTED_LEVELS),
        alpha,
        show_df=has_df_per_term,
        extra_columns=corrected_limits,
    )
    is_weighted = fit.model_data.weights is not None
    method = "Weighted least squares" if is_weighted else "Least squares"
    conclusions = [*report.format_outcomes(), report.format_conclusion(alpha)]
    return Summary(
        title=f"{method}: {fit.formula or fit.spec.response_name}",
        statistics=statistics,
        table=table,
        notes=notes,
        conclusions=list(filter(None, conclusions)),
    )
