"""Reports of Datasets other than complete results of `simulate`.

Results of `cross_validate` and `dimension_study` have dedicated reports. Any other
Dataset, such as a result of `replicate` or `performance`, gets the generic report.
"""

import math
from collections import defaultdict
from itertools import batched

import xarray as xr

from .. import plot
from ..display import Table, format_estimate, format_number
from ..errors import format_count
from ..plot.measures import MAX_CURVES, choose_hue_factor, choose_x_factor
from ..provenance import read_json_attribute
from ..replication.assembly import describe_failures_and_warnings
from ..replication.monte_carlo import compute_mean_and_mcse
from .blocks import (
    MONTE_CARLO_NOTE,
    Article,
    Section,
    SvgFigure,
    build_settings_section,
    render_figure,
    render_plot,
)
from .tables import format_measures

_MAX_TABLE_ROWS = 200
_MAX_VARIABLES_PER_TABLE = 4
_MAX_UNCOLLAPSED_ROWS = 12
_MAX_DESCRIBED_VARIABLES = 8
_MAX_FIGURES = 16
_MAX_MULTIFACTOR_CURVES = 5
_MAX_FACET_PANELS = 12
_MAX_PLOTTED_CELLS = 5000
_MEASURE_CAPTIONS = {
    "bias": "The mean estimate minus the true value.",
    "empirical_se": "The standard deviation of the estimates.",
    "mse": "The mean squared error of the estimates.",
    "model_se": "The root mean square of the reported standard errors.",
    "relative_error": (
        "The percentage by which the model standard error exceeds the empirical one."
    ),
    "coverage": (
        "The proportion of intervals that contain the true value. The dotted line is "
        "the nominal level."
    ),
    "bias_eliminated_coverage": (
        "The proportion of intervals that contain the mean estimate."
    ),
    "interval_width": "The mean width of the intervals.",
    "rejection_rate": "The proportion of intervals that exclude the null value.",
}


def _build_table(summary: xr.Dataset, names: list[str]) -> Table:
    """Tabulate the first cells of the variables ``names``, which share dimensions."""
    summary = summary.head(dict.fromkeys(summary[names[0]].dims, _MAX_TABLE_ROWS))
    frame = format_measures(summary, names, digits=4)
    count_names = [f"{name}_n" for name in names if f"{name}_n" in summary]
    if count_names:
        counts = summary[count_names].to_dataarray().broadcast_like(summary[names[0]])
        counts = counts.transpose(*frame.index.names, "variable", missing_dims="ignore")
        frame["replications"] = [
            f"{low:,}" if low == high else f"{low:,} to {high:,}"
            for low, high in zip(
                counts.min("variable").values.flat, counts.max("variable").values.flat
            )
        ]
    frame = frame.head(_MAX_TABLE_ROWS).reset_index()
    return Table(list(map(str, frame)), frame.map(str).to_numpy().tolist())


def _render_variable(ds: xr.Dataset, summary: xr.Dataset, name: str) -> SvgFigure:
    """Render the variable ``name`` with the simplest plot that can show every cell."""
    if "rep" in ds[name].dims:
        caption = f"The mean of {name}."
    elif name.endswith("_difference"):
        caption = "Differences from the reference, paired by replication."
    else:
        caption = _MEASURE_CAPTIONS.get(name, "")
    values = summary[name]
    if values.size > _MAX_PLOTTED_CELLS:
        level_count = int(_MAX_PLOTTED_CELLS ** (1 / values.ndim))
        summary = summary.head(dict.fromkeys(values.dims, level_count))
        values = summary[name]
        caption += f" Only the first {level_count} levels of each factor are drawn."
    x = choose_x_factor(values)
    curve_count = values.size // values.sizes.get(x, 1)
    if curve_count <= (MAX_CURVES if values.ndim == 2 else _MAX_MULTIFACTOR_CURVES):
        return render_plot(caption, plot.measure, summary, name)
    panel_count = curve_count // values.sizes.get(choose_hue_factor(values, x), 1)
    if panel_count <= _MAX_FACET_PANELS:
        return render_figure(
            caption,
            lambda figure: plot.facets(summary, name, figure=figure),
            size=(7, 5),
        )
    height = 4 + 0.4 * values.ndim
    return render_plot(caption, plot.nested_loop, summary, name, size=(8, height))


def _summarize_variables(ds: xr.Dataset) -> tuple[xr.Dataset, list[str]]:
    """Return the numeric variables, averaged over ``rep``, and the names to report.

    The names exclude the MCSE and the replication count of another variable.
    """
    summary = xr.Dataset(attrs=ds.attrs)
    names = []
    for name in map(str, ds):
        values = ds[name]
        if values.dtype.kind not in "fiub" or name == "failed" or not values.size:
            continue
        if "rep" in values.dims:
            summary[name], summary[f"{name}_mcse"] = compute_mean_and_mcse(
                values.astype(float)
            )
            summary[f"{name}_n"] = values.count("rep")
        else:
            if name not in summary:
                summary[name] = values
            if name.endswith(("_mcse", "_n")) and name.rpartition("_")[0] in ds:
                continue
        names.append(name)
    return summary, names


def _describe_range(ds: xr.Dataset, summary: xr.Dataset, name: str) -> str:
    subject = f"The mean of {name}" if "rep" in ds[name].dims else name
    low = format_number(float(summary[name].min()))
    high = format_number(float(summary[name].max()))
    if low == high:
        return f"{subject} is {low}."
    return f"{subject} ranges from {low} to {high}."


def _build_table_sections(summary: xr.Dataset, names: list[str]) -> list[Section]:
    """Build one table for each batch of variables that have the same dimensions."""
    names_by_dims = defaultdict(list)
    for name in names:
        names_by_dims[frozenset(summary[name].dims)].append(name)
    sections = []
    for group in names_by_dims.values():
        row_count = summary[group[0]].size
        notes = []
        if row_count > _MAX_TABLE_ROWS:
            notes = [f"The first {_MAX_TABLE_ROWS} of {row_count:,} rows are shown."]
        sections += [
            Section(
                ", ".join(batch).replace("_", " "),
                table=_build_table(summary, list(batch)),
                notes=notes,
                is_collapsed=row_count > _MAX_UNCOLLAPSED_ROWS,
            )
            for batch in batched(group, _MAX_VARIABLES_PER_TABLE, strict=False)
        ]
    return sections


def _format_title(ds: xr.Dataset) -> str:
    titles = {"performance": "Performance measures", "ols": "Least squares"}
    title = titles.get(str(ds.attrs.get("kind")), "Simulation study")
    function_name = read_json_attribute(ds.attrs).get("function", "<lambda>")
    return title if function_name == "<lambda>" else f"{title}: {function_name}"


def _build_generic_article(ds: xr.Dataset) -> Article:
    summary, names = _summarize_variables(ds)
    defined_names = [name for name in names if summary[name].count()]
    findings = describe_failures_and_warnings(ds)
    if "rep" in ds.dims:
        replications = format_count(ds.sizes["rep"], "replication")
        findings.append(f"The study has {replications} of each cell.")
    ranges = " ".join(
        _describe_range(ds, summary, name)
        for name in defined_names[:_MAX_DESCRIBED_VARIABLES]
    )
    findings.append(ranges or "The Dataset contains no numeric values.")
    findings += str(ds.attrs.get("notes", "")).splitlines()

    plotted_names = [name for name in defined_names if f"{name}_mcse" in summary]
    figures = [
        _render_variable(ds, summary, name) for name in plotted_names[:_MAX_FIGURES]
    ]
    sections = [Section("Figures", [MONTE_CARLO_NOTE], figures)] if figures else []
    sections += _build_table_sections(summary, names)
    return Article(_format_title(ds), findings, sections)


def _build_cross_validation_article(ds: xr.Dataset) -> Article:
    best_model = ds.attrs["best"]
    one_se_model = ds.attrs["one_se"]
    loss = ds.attrs["loss"]
    lowest_error = format_number(ds["error"].loc[best_model])
    findings = [f"{best_model} has the lowest cross-validated {loss}: {lowest_error}."]
    if one_se_model != best_model:
        findings.append(
            f"{one_se_model} is the simplest model within one standard error of it."
        )
    results = ds[["error", "error_se", "df"]].reset_coords(drop=True).to_dataframe()
    rows = [
        [str(model), format_estimate(error, se, digits=4), format_number(df, digits=3)]
        for model, error, se, df in results.itertuples()
    ]
    caption = (
        "The bands treat the held-out losses as independent, so they are somewhat too "
        "narrow."
    )
    section = Section(
        "Errors",
        figures=[render_plot(caption, plot.error_curve, ds)],
        table=Table(["model", f"{loss} (standard error)", "df"], rows),
        notes=ds.attrs["notes"].splitlines(),
    )
    return Article("Cross-validation", findings, [section])


def _build_dimension_article(ds: xr.Dataset) -> Article:
    row_count = read_json_attribute(ds.attrs)["n"]
    min_p = int(ds["p"].min())
    max_p = int(ds["p"].max())
    distance = ds["distance"]
    bump = ds.sel(model="1-NN", target="bump", drop=True)
    epe = ds["epe"].sel(p=max_p, target="noisy linear")
    findings = [
        f"With {row_count:,} rows distributed uniformly over the cube from -1 to 1, "
        "the mean distance from the centre to its nearest neighbour is "
        f"{format_number(distance.loc[min_p], 2)} at p = {min_p} and "
        f"{format_number(distance.loc[max_p], 2)} at p = {max_p}. The distance to each "
        "face of the cube is 1.",
        f"On a narrow bump function of height 1, at p = {max_p}, 1-NN has squared bias "
        f"{format_number(bump['bias2'].loc[max_p], 3)} and variance "
        f"{format_number(bump['variance'].loc[max_p], 2)}: a distant neighbour carries "
        "little information about the centre.",
        "If the target is linear, least squares avoids the curse of dimensionality. "
        f"At p = {max_p} its expected prediction error is {epe.loc['linear']:.3f}, "
        f"of which 1 is noise, against {epe.loc['1-NN']:.2f} for 1-NN.",
    ]
    ball_fraction = math.pi ** (max_p / 2) / math.gamma(max_p / 2 + 1) / 2**max_p
    captions = {
        "distance": (
            f"At p = {max_p}, the inscribed ball contains {100 * ball_fraction:.2g}% "
            "of the volume of the cube (ESL Figure 2.7, lower left)."
        ),
        "bump": (
            "Bias dominates as p increases, because the target is almost 0 at a "
            "distant neighbour. A linear model cannot approximate this target (ESL "
            "Figure 2.7)."
        ),
        "cubic": (
            "When the target depends on only one input, variance dominates instead "
            "(ESL Figure 2.8)."
        ),
        "ratio": (
            "With noise of variance 1, the error of 1-NN includes the noise variance "
            "twice, plus a distance term that increases with p. The ratio is smaller "
            "when the linear model is misspecified (ESL Figure 2.9)."
        ),
        "linear": (
            "At the centre the variance is about 1/N in any dimension. Averaged over "
            "the cube it is (p + 1)/N."
        ),
    }
    figures = [
        render_plot(caption, plot.dimension, ds, show)
        for show, caption in captions.items()
    ]
    table = _build_table(bump, ["distance", "bias2", "variance", "mse"])
    table.header[2:] = ["squared bias", "variance", "mean squared error"]
    sections = [
        Section("Prediction at the centre", [MONTE_CARLO_NOTE], figures),
        Section("1-NN on the bump function", table=table),
    ]
    return Article("The curse of dimensionality", findings, sections)


def build_article(ds: xr.Dataset) -> Article:
    """Build the dedicated report of a complete study, or else the generic report."""
    kind = str(ds.attrs.get("kind"))
    has_cv_data = {"error", "error_se", "df"} <= set(ds) and "model" in ds.dims
    has_all_targets = ds.sizes.get("model") == 2 and ds.sizes.get("target") == 4
    if kind == "cross_validate" and has_cv_data and ds.attrs["best"] in ds["model"]:
        article = _build_cross_validation_article(ds)
    elif kind == "dimension" and has_all_targets and "epe" in ds and "p" in ds.dims:
        article = _build_dimension_article(ds)
    else:
        article = _build_generic_article(ds)
    article.sections.append(build_settings_section(ds.attrs))
    return article
