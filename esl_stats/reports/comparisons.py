"""The report of `compare`."""

from .. import plot
from ..diagnostics.lack_of_fit import LOCAL_STRUCTURE
from ..display import Table, format_p_value, format_percent
from ..effects.partial import has_partial_effects, rank_numeric_inputs
from ..plot.comparisons import (
    BUDGET_SIZE_INCHES,
    choose_boundary_inputs,
    list_main_models,
)
from ..selection.compare.comparison import Comparison
from ..selection.compare.repair import LACK_OF_FIT_ALPHA
from . import fits
from .blocks import Article, Section, render_plot

_MAX_EFFECTS = 4
_MAX_LISTED_TESTS = 10
_TYPICAL_VALUES_CAPTION = "Other inputs, if any, are at typical values."


def _build_effect_sections(comparison: Comparison) -> list[Section]:
    """Draw the terms that the lack-of-fit test found, or else the main inputs."""
    if not has_partial_effects(comparison.best):
        return []
    findings = comparison.test.select_significant(LACK_OF_FIT_ALPHA)
    if not findings or comparison.rival is None:
        figures = [
            render_plot(_TYPICAL_VALUES_CAPTION, plot.partial_fits, comparison, name)
            for name in rank_numeric_inputs(comparison.best.model_data)[:2]
        ]
        return [Section("The fitted curves", figures=figures)] if figures else []
    effects = [
        finding.variables for finding in findings if finding.term != LOCAL_STRUCTURE
    ]
    model = comparison.models[comparison.rival]
    if effects and "additive" in comparison.models:
        # With correlated inputs, one interaction is significant for many pairs.
        # The additive model has selected the relevant pairs.
        model = comparison.models["additive"]
        pairs = [model.term_variables[pair] for pair in model.pairs[:2]]
        effects = [*pairs, *(names for names in effects if len(names) == 1)] or effects
    if not effects and (names := choose_boundary_inputs(comparison)):
        effects = [tuple(names)]
    title = "Where the formula is wrong"
    section = fits.build_effects_section(title, model, effects[:_MAX_EFFECTS])
    section.paragraphs.append(f"As fitted by the model {model.name!r}.")
    return [section]


def _build_classification_section(comparison: Comparison) -> Section:
    figures = [
        render_plot("Off-diagonal counts are errors.", plot.confusion, comparison)
    ]
    if len(choose_boundary_inputs(comparison)) == 2:
        figures += [
            render_plot(_TYPICAL_VALUES_CAPTION, plot.table_boundary, comparison, name)
            for name in list_main_models(comparison)
        ]
    return Section("Classification", figures=figures)


def _build_error_section(comparison: Comparison) -> Section:
    section = fits.build_summary_section(
        "Errors on held-out rows", comparison.summary()
    )
    section.facts.insert(0, ("formula", comparison.formula))
    section.figures = [
        render_plot(
            "Models are compared on the same rows, so use these paired intervals to "
            "rank them.",
            plot.differences,
            comparison,
        ),
        render_plot(
            "More degrees of freedom make a more flexible model. Bars are 95% "
            "intervals.",
            plot.error_curve,
            comparison,
        ),
    ]
    return section


def _build_detail_sections(comparison: Comparison) -> list[Section]:
    tests = comparison.lack_of_fit.dropna().head(_MAX_LISTED_TESTS)
    rows = [
        [str(term), format_p_value(p_value), format_percent(gain)]
        for term, (p_value, gain) in tests.iterrows()
    ]
    header = ["term", "p, adjusted for the search", "share of the residual variance"]
    sections = [
        Section(
            "The budget, with 95% intervals", table=comparison.format_budget_table()
        ),
        Section("The lack-of-fit test", table=Table(header, rows)),
    ]
    fit = comparison.least_squares
    spec = comparison.best.spec
    if spec.class_count <= 2:
        summary = fit.summary()
        section = fits.build_summary_section("The least-squares fit", summary)
        if spec.classes is not None:
            section.paragraphs.append(
                f"The response is 1 where {spec.response_name} is {spec.classes[1]}, "
                "and 0 otherwise."
            )
        section.paragraphs += summary.conclusions
        sections.append(section)
    sections.append(fits.build_singularity_section(fit))
    for section in sections:
        section.is_collapsed = True
    return sections


def build_article(comparison: Comparison) -> Article:
    sections = _build_effect_sections(comparison)
    if comparison.repair is not None:
        paragraphs = [comparison.describe_repair()]
        sections.append(Section("The repair", paragraphs, command=comparison.repair))
    if comparison.best.classes is not None:
        sections.append(_build_classification_section(comparison))
    sections += [
        _build_error_section(comparison),
        *_build_detail_sections(comparison),
        fits.build_versions_section(seed=comparison.seed),
    ]
    caption = (
        "Inevitable: the noise that these inputs cannot explain. Wrong model: the "
        "further error of the formula with unlimited rows. Sampling: the further error "
        "from having only these rows."
    )
    response = comparison.best.spec.response_name
    return Article(
        title=f"Wrong model or inevitable? The error in {response}",
        findings=comparison.sentences,
        sections=sections,
        lead_figure=render_plot(
            caption, plot.budget, comparison, size=BUDGET_SIZE_INCHES
        ),
    )
