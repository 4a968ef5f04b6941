"""The report of a `simulate` result. A cell is one scenario at one sample size."""

import numpy as np
import xarray as xr

from .. import plot
from ..display import Table, format_estimate, format_number
from ..errors import format_count
from ..plot.cells import is_classification, list_families
from ..provenance import read_json_attribute
from ..replication.assembly import describe_failures_and_warnings
from . import findings, panel
from .blocks import (
    MONTE_CARLO_NOTE,
    Article,
    Section,
    SvgFigure,
    build_settings_section,
    render_plot,
)
from .findings import find_best_model, format_sample_size

_REQUIRED_VARIABLES = {
    "test_error",
    "train_error",
    "test_error_mean",
    "train_error_mean",
    "df",
    "bias2",
    "variance",
    "noise",
    "bayes_error",
    "n_undefined",
}
_MAX_MAIN_FAMILY_BARS = 16
_MAX_TABULATED_TERMS = 30
# With this many replications, the noise in the average fit adds less than 0.1
# percentage points to the wrong-model component of 1-NN.
_MIN_REPS_FOR_AVERAGE_FIT = 500
# With more cells, only the largest sample size of each scenario gets every figure.
_MAX_DETAILED_CELLS = 4

_BAYES_ERROR_NOTE = (
    "The Bayes error is the lowest error that any rule can achieve, even with "
    "unlimited data."
)
_BIAS_VARIANCE_CAPTION = (
    "Bias is the difference between the true function and the average fit over "
    "training sets. Variance measures how much the fit varies between training sets. "
    "Squared bias, variance and noise sum to the squared error (ESL equation 2.47)."
)
_HC3_NOTE = (
    "HC3 standard errors allow the noise variance to differ between rows. Classical "
    "standard errors assume that it is constant."
)


def is_complete_study(ds: xr.Dataset) -> bool:
    """Return whether ``ds`` is a `simulate` result with all that the report needs."""
    scenario_settings = read_json_attribute(ds.attrs).get("scenarios", ())
    return (
        str(ds.attrs.get("kind")) == "simulate"
        and _REQUIRED_VARIABLES.issubset(ds)
        and {"scenario", "n", "model", "rep"}.issubset(ds.dims)
        and set(ds["scenario"].values).issubset(scenario_settings)
    )


def _list_main_families(cell: xr.Dataset) -> list[str]:
    """Return the first two families, which are the ones that the curves show."""
    return list_families(cell)[:2]


def _add_overview_figures(
    overview: Section, cell: xr.Dataset, title: str, description: str
) -> None:
    """Add the boundary of the best model and the error curve to ``overview``."""
    families = _list_main_families(cell)
    for example in panel.list_examples(cell)[:1]:
        model = find_best_model(cell, *families)
        margin = cell["example_margin"].sel(model=model).values[example]
        boundary_plot = panel.build_boundary_plot(cell, example)._replace(
            region_path=panel.compute_region_path(margin),
            title=title,
            caption=(
                f"{description} Solid: the boundary of {model} on this training set. "
                "Dashed: the Bayes boundary. Compare ESL Figures 2.1, 2.2 and 2.5."
            ),
        )
        overview.boundary_plots.append(boundary_plot)
    caption = (
        f"{title}, with {format_sample_size(cell)}. Hollow markers are training errors "
        "(ESL Figure 2.4)."
    )
    overview.figures.append(
        render_plot(caption, plot.error_curve, cell, families=families)
    )


def _describe_panel(cell: xr.Dataset) -> list[str]:
    """Return the paragraphs that explain the interactive panel."""
    instructions = (
        "Select a method and its parameter with the mouse or the arrow keys. Grey "
        "curves are the other methods."
    )
    if panel.list_examples(cell):
        instructions += (
            " The solid line is the fitted boundary, and the dashed line is the Bayes "
            "boundary."
        )
    definitions = (
        "The wrong-model component is the squared bias, and the sampling component is "
        "the variance."
    )
    if is_classification(cell):
        definitions = (
            "The wrong-model component is the error of the average fit minus the Bayes "
            "error. The sampling component is the remainder, and is negative if "
            "sampling variation reduces the error of a biased rule."
        )
        if cell.sizes["rep"] < _MIN_REPS_FOR_AVERAGE_FIT:
            definitions += (
                f" An average of only {format_count(cell.sizes['rep'], 'fit')} is "
                "noisy, which inflates the wrong-model component, especially for "
                "flexible rules."
            )
    return [instructions, definitions]


def _render_error_split(cell: xr.Dataset) -> SvgFigure:
    """Render the decomposition for the main families and the best model of each family.

    The main families are subsampled to at most `_MAX_MAIN_FAMILY_BARS` models.
    """
    all_models = cell["model"].values
    main_models = all_models[cell["family"].isin(_list_main_families(cell))]
    selected = set(main_models[:: 1 + len(main_models) // _MAX_MAIN_FAMILY_BARS])
    selected.update(find_best_model(cell, family) for family in list_families(cell))
    models = [model for model in all_models if model in selected]
    caption = f"With {format_sample_size(cell)}. The bars start at the Bayes error."
    height = max(4.2, 1.6 + 0.17 * len(models))
    return render_plot(
        caption, plot.error_split, cell, models=models, size=(4.8, height)
    )


def _format_rate(rate: float, mcse: float) -> str:
    """Format a rate and its MCSE to four decimal places, so that columns align."""
    rate_text, mcse_text = (
        "undefined" if np.isnan(value) else f"{value:z.4f}" for value in (rate, mcse)
    )
    return f"{rate_text} ({'<.0001' if 0 < mcse < 5e-5 else mcse_text})"


def _build_error_table_section(cell: xr.Dataset) -> Section:
    variables = {
        "test error": "test_error",
        "training error": "train_error",
        "squared bias": "bias2",
        "variance": "variance",
    }
    is_rate = is_classification(cell)
    if is_rate:
        variables |= {"wrong model": "wrong_model_error", "sampling": "sampling_error"}
    models = cell["model"].values
    rows = [
        [str(model), format_number(df, digits=3)]
        for model, df in zip(models, cell["df"].values)
    ]
    for name in variables.values():
        means = cell.get(f"{name}_mean", cell[name]).values
        for row, mean, mcse in zip(rows, means, cell[f"{name}_mcse"].values):
            row.append((_format_rate if is_rate else format_estimate)(mean, mcse))
    notes = [
        f"{model}: the training mean replaced "
        f"{format_count(int(count), 'undefined prediction')}."
        for model, count in zip(models, cell["n_undefined"].values)
        if count
    ]
    return Section(
        f"Errors with {format_sample_size(cell)}",
        table=Table(["model", "df", *variables], rows),
        notes=notes,
        is_collapsed=True,
    )


def _build_cell_sections(cell: xr.Dataset, *, is_detailed: bool) -> list[Section]:
    """Build the sections for a cell; ``is_detailed`` adds the panel and the curves."""
    title = f"With {format_sample_size(cell)}"
    figures = [_render_error_split(cell)]
    table_section = _build_error_table_section(cell)
    if not is_detailed:
        return [Section(title, figures=figures, heading_level=3), table_section]
    curves = render_plot(
        _BIAS_VARIANCE_CAPTION,
        plot.bias_variance,
        cell,
        families=_list_main_families(cell),
    )
    return [
        Section(
            title, _describe_panel(cell), heading_level=3, panel=panel.build_panel(cell)
        ),
        Section("Bias and variance", figures=[curves, *figures], heading_level=3),
        table_section,
    ]


def _build_coefficient_table_section(cell: xr.Dataset) -> Section:
    rows = []
    for term in cell["term"].values[:_MAX_TABULATED_TERMS]:
        result = cell.sel(term=term)
        row = [
            str(term),
            format_number(result["coef_true"]),
            format_estimate(result["coef_bias"], result["coef_bias_mcse"], digits=2),
        ]
        for name in ("coef_coverage", "coef_coverage_hc3"):
            row.append(f"{result[name]:.1%} ({100 * result[f'{name}_mcse']:.1f})")
        rows.append(row)
    header = [
        "term",
        "population value",
        "bias",
        "coverage, classical",
        "coverage, HC3",
    ]
    ranks = cell["n"] - cell["df_resid"]
    singular_count = (ranks < cell.sizes["term"]).sum()
    return Section(
        f"Coefficients with {format_sample_size(cell)}",
        table=Table(header, rows),
        notes=[
            f"Singularity check: {singular_count:,} of {ranks.count():,} training sets "
            "had a singular design."
        ],
        is_collapsed=True,
    )


def _build_coefficient_sections(
    scenario: xr.Dataset, *, balanced: bool
) -> list[Section]:
    """Build the sections on the least-squares coefficients, if the study has any."""
    if "coef" not in scenario or not scenario["coef"].count():
        return []
    scenario = scenario.dropna("term", how="all", subset=["coef"])
    cells = [scenario.sel(n=n) for n in sorted(scenario["n"].values)]
    largest_cell = cells[-1]
    paragraphs = [_HC3_NOTE]
    paragraphs += [
        findings.describe_coverage(cell, balanced=balanced) for cell in cells
    ]
    if "balanced_coef_coverage" in scenario:
        paragraphs.append(
            "Standard errors assume independent rows, so this section uses training "
            "sets with random class counts. With fixed counts, the coverage for the "
            f"intercept is {largest_cell['balanced_coef_coverage'][0]:.1%}."
        )
    sample_size = format_sample_size(largest_cell)
    histograms = render_plot(
        f"With {sample_size}. An unbiased estimate is centred on its dashed line.",
        plot.sampling_distribution,
        largest_cell,
    )
    slope = largest_cell.isel(term=-1)
    df = slope["df_resid"]
    zip_plot = render_plot(
        f"With {sample_size}. Classical intervals for {slope['term'].item()}. With 95% "
        "coverage, the red intervals start at the dotted line.",
        plot.zip_plot,
        estimate=slope["coef"],
        truth=slope["coef_true"],
        se=slope["coef_se"],
        df=df.where(df > 0),
    )
    coverage_section = Section(
        "Do the confidence intervals have nominal coverage?",
        paragraphs,
        figures=[histograms, zip_plot],
        heading_level=3,
    )
    return [coverage_section, *map(_build_coefficient_table_section, cells)]


def _add_scenario(
    article: Article, overview: Section, ds: xr.Dataset, name: str
) -> None:
    """Add the findings, overview figures and sections of the scenario ``name``."""
    settings = read_json_attribute(ds.attrs)
    scenario_settings = settings["scenarios"][name]
    title = findings.format_scenario_title(name)
    description = findings.describe_scenario(scenario_settings)
    scenario = ds.sel(scenario=name)
    cells = [
        scenario.sel(n=n).dropna("model", subset=["test_error_mean"])
        for n in sorted(ds["n"].values)
    ]
    article.findings += [findings.describe_cell(name, cell) for cell in cells]
    if cells[-1].sizes["model"]:
        _add_overview_figures(overview, cells[-1], title, description)

    introduction = Section(title, [description])
    article.sections.append(introduction)
    is_small_study = ds.sizes["scenario"] * len(cells) <= _MAX_DETAILED_CELLS
    cells = [cell for cell in cells if cell.sizes["model"]]
    if len(cells) > 1:
        largest_cell = cells[-1]
        learning_curves = render_plot(
            f"The best model of each family with {format_sample_size(largest_cell)}.",
            plot.learning_curve,
            scenario,
            models=[
                find_best_model(largest_cell, family)
                for family in list_families(largest_cell)
            ],
        )
        introduction.figures.append(learning_curves)
    for cell in cells:
        is_detailed = is_small_study or cell is cells[-1]
        article.sections += _build_cell_sections(cell, is_detailed=is_detailed)
    balanced = scenario_settings["kind"] == "mixture" and settings.get(
        "coefficients_balanced", settings["balanced"]
    )
    article.sections += _build_coefficient_sections(scenario, balanced=balanced)


def build_article(ds: xr.Dataset) -> Article:
    """Build the report of a complete `simulate` result."""
    title = "Simulation study"
    if findings.has_linear_and_knn(ds):
        title = "Least squares or nearest neighbours?"
    overview = Section("Overview", [_BAYES_ERROR_NOTE])
    article = Article(
        title, findings=describe_failures_and_warnings(ds), sections=[overview]
    )
    for name in ds["scenario"].values:
        _add_scenario(article, overview, ds, name)
    training_sets = format_count(ds.sizes["rep"], "training set")
    article.findings.append(
        f"Each estimate is an average over {training_sets}. {MONTE_CARLO_NOTE}"
    )
    article.sections.append(build_settings_section(ds.attrs))
    return article
