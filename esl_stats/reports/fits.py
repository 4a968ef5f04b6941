"""The report of one `FittedModel`, with extra sections for least squares."""

import json
from collections.abc import Sequence

import numpy as np

from .. import plot
from ..display import Summary, format_number, format_p_value
from ..effects.partial import has_partial_effects
from ..errors import InputError, format_count, format_list
from ..inference.fitted_model import FittedModel
from ..inference.parametric_model import ParametricModel
from ..plot.style import MAX_POINTS
from ..provenance import get_versions
from ..regression.ols_result import OLSResult
from ..regression.table_model import TableModel
from .blocks import Article, Section, build_settings_section, render_plot

_MAX_EFFECTS = 8
_MAX_LISTED_VIFS = 10
_COEFFICIENTS_CAPTION = "An interval that contains zero does not determine the sign."


def build_versions_section(**settings: object) -> Section:
    """Return the section that lists the keyword arguments and library versions."""
    versions = json.dumps(get_versions())
    return build_settings_section(
        {"settings": json.dumps(settings), "versions": versions}
    )


def build_effects_section(
    title: str, model: FittedModel, effects: Sequence[Sequence[str]]
) -> Section:
    """Draw ``effects``, each given as the names of one or two inputs."""
    section = Section(title)
    for names in effects[:_MAX_EFFECTS]:
        caption = "Drawn only where there are data."
        if len(model.spec.input_names) > len(names):
            caption += " Other inputs are at their median or most frequent level."
        try:
            section.figures.append(render_plot(caption, plot.effect, model, names))
        except InputError as error:
            section.notes.append(f"{':'.join(names)} cannot be drawn. {error}")
    if omitted := effects[_MAX_EFFECTS:]:
        section.notes.append(f"Not drawn: {format_list(map(':'.join, omitted))}.")
    return section


def build_summary_section(title: str, summary: Summary) -> Section:
    table = summary.table if summary.table.rows else None
    return Section(title, table=table, facts=summary.statistics, notes=summary.notes)


def _build_checks_section(fit: OLSResult) -> Section:
    section = Section("Checks")
    for name, check in fit.check_report.checks.items():
        outcome = "passed" if check.passed else "FAILED"
        if check.is_skipped:
            outcome = "not checked"
        if not np.isnan(check.p_value):
            outcome += f" (p {format_p_value(check.p_value)})"
        section.paragraphs.append(
            f"{name.capitalize()}: {outcome}. {check.finding} {check.remedy}"
        )
    return section


def build_singularity_section(fit: OLSResult) -> Section:
    section = Section("Singularity check", fit.singularity.format_findings())
    vifs = fit.singularity.vif.sort_values(ascending=False, kind="stable")
    section.facts = [
        (str(name), "infinite" if np.isinf(vif) else format_number(vif, 3))
        for name, vif in vifs.head(_MAX_LISTED_VIFS).items()
    ]
    if section.facts:
        section.paragraphs.append(
            "Variance inflation, largest first (1 means unrelated to the other "
            "columns):"
        )
    return section


def _build_diagnostics_section(fit: OLSResult) -> Section:
    section = Section("Diagnostics")
    if fit.nobs > MAX_POINTS:
        section.paragraphs.append(
            f"The figures show {MAX_POINTS:,} random rows and the most extreme ones."
        )
    if fit.check_report.interpretable_slopes:
        section.figures.append(
            render_plot(_COEFFICIENTS_CAPTION, plot.coefficients, fit, standardise=True)
        )
    if fit.ssr:
        section.figures += [
            render_plot(
                "A trend suggests a wrong model. A changing spread suggests "
                "unequal variances.",
                plot.residuals,
                fit,
            ),
            render_plot(
                "Points far from the line would mean that the errors are not normal.",
                plot.qq,
                fit,
            ),
            render_plot(
                "The rows labelled with their index have the largest Cook's distance.",
                plot.influence,
                fit,
            ),
        ]
    return section


def _describe_rows(model: FittedModel) -> str:
    rows = format_count(model.nobs, "row")
    return f"The fit uses {rows} ({model.n_dropped:,} dropped)"


def _list_drawable_effects(model: FittedModel) -> list[tuple[str, ...]]:
    return model.list_effects() if has_partial_effects(model) else []


def build_ols_article(fit: OLSResult) -> Article:
    summary = fit.summary()
    sections = [
        build_summary_section("Coefficients", summary),
        _build_checks_section(fit),
        build_singularity_section(fit),
        _build_diagnostics_section(fit),
        build_versions_section(),
    ]
    if effects := _list_drawable_effects(fit):
        recommended = fit.check_report.recommended_fit
        sections.insert(0, build_effects_section("The fit", recommended, effects))
        sections[0].paragraphs.append(
            "Bands assume that the formula is correct. Their standard errors are "
            f"{recommended.covariance_choice.description}."
        )
    overview = _describe_rows(fit)
    if not np.isnan(fit.rsquared):
        overview += f" and has an R-squared of {format_number(fit.rsquared, 3)}"
    findings = [
        *summary.conclusions,
        f"{overview}.",
        *fit.undefined_reasons,
        *fit.singularity.format_near_dependencies(),
    ]
    return Article(summary.title, findings, sections)


def build_model_article(model: FittedModel) -> Article:
    summary = model.summary()
    effects = _list_drawable_effects(model)
    findings = [*summary.conclusions, f"{_describe_rows(model)}."]
    if isinstance(model, TableModel) and len(effects) > 1:
        names = format_list(map(":".join, effects), _MAX_EFFECTS)
        findings.append(f"From the largest effect to the smallest: {names}.")
    terms = build_summary_section("Terms", summary)
    if isinstance(model, ParametricModel):
        terms.figures.append(
            render_plot(_COEFFICIENTS_CAPTION, plot.coefficients, model)
        )
    curves = build_effects_section("The curves", model, effects)
    return Article(summary.title, findings, [curves, terms, build_versions_section()])
