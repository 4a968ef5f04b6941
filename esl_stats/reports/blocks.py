"""The building blocks of a report. Their text is unescaped; the templates escape it."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

from ..display import Table
from ..errors import format_list
from ..provenance import read_json_attribute
from .panel import BoundaryPlot, InteractivePanel

MONTE_CARLO_NOTE = (
    "Monte Carlo standard errors are in parentheses. Bands are 95% Monte Carlo "
    "intervals."
)
_RC_PARAMS = {
    **sns.axes_style(
        "whitegrid", {"grid.color": "#ececec", "axes.edgecolor": "#999999"}
    ),
    "font.size": 11,
    "axes.titlesize": 12,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "svg.fonttype": "none",  # Emit text elements, which use the browser's fonts.
    "svg.hashsalt": "esl_stats",
    "text.usetex": False,
    "text.parse_math": True,
}
_MAX_SINGLE_COLUMN_INCHES = 6.0
_MAX_LISTED_VALUES = 40
_TAG_PATTERN = re.compile(r"<[^>]*>")
_ID_PREFIX_PATTERN = re.compile(r'( id="|href="#|url\(#)')
# Keys of attrs["settings"], the arguments of the call that produced a result.
_HIDDEN_SETTINGS = ("command", "scenarios", "estimators", "coefficients_balanced")


@dataclass
class SvgFigure:
    """A figure rendered as SVG. A wide figure spans all columns of the page."""

    svg: str
    caption: str
    is_wide: bool

    def prefix_ids(self, figure_number: int) -> str:
        """Return the SVG with its element ids prefixed, to make them unique."""
        return _TAG_PATTERN.sub(
            lambda tag: _ID_PREFIX_PATTERN.sub(rf"\1f{figure_number}-", tag[0]),
            self.svg,
        )


@dataclass
class Section:
    """A heading and its content.

    The content is rendered in this order: paragraphs, facts (name-value pairs), table,
    notes, interactive panel, boundary plots, figures and command.
    """

    title: str
    paragraphs: list[str] = field(default_factory=list)
    figures: list[SvgFigure] = field(default_factory=list)
    table: Table | None = None
    notes: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    command: str = ""
    heading_level: int = 2
    is_collapsed: bool = False
    boundary_plots: list[BoundaryPlot] = field(default_factory=list)
    panel: InteractivePanel | None = None


@dataclass
class Article:
    """The report of one result, rendered as an ``<article>`` element."""

    title: str
    findings: list[str]
    sections: list[Section]
    lead_figure: SvgFigure | None = None


def render_figure(
    caption: str, draw: Callable[[Figure], object], size: tuple[float, float]
) -> SvgFigure:
    """Call ``draw`` with a new figure of ``size`` inches, and render it as SVG.

    The user's pyplot figures and rcParams are not modified.
    """
    buffer = io.StringIO()
    with mpl.rc_context(_RC_PARAMS), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser supplies the glyphs that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, layout="constrained")
        draw(figure)
        empty_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", dpi=130, metadata=empty_metadata)
    document = buffer.getvalue()
    return SvgFigure(
        svg=document[document.index("<svg") :],
        caption=caption,
        is_wide=figure.get_figwidth() > _MAX_SINGLE_COLUMN_INCHES,
    )


def render_plot(
    caption: str,
    plot: Callable[..., object],
    *args: Any,
    size: tuple[float, float] = (4.8, 4.2),
    **options: Any,
) -> SvgFigure:
    """Call ``plot(*args, ax=ax, **options)`` with a new Axes, and render it as SVG."""
    return render_figure(
        caption, lambda figure: plot(*args, ax=figure.subplots(), **options), size
    )


def build_settings_section(attrs: Mapping[Any, Any]) -> Section:
    """Build the section that lists the call arguments and versions in ``attrs``."""
    section = Section("Settings")
    settings = read_json_attribute(attrs)
    for name, value in settings.items():
        if isinstance(value, list):
            value = format_list(value, _MAX_LISTED_VALUES)
        if name not in _HIDDEN_SETTINGS and value is not None:
            section.facts.append((name, str(value)))
    versions = ", ".join(
        f"{library} {version}"
        for library, version in read_json_attribute(attrs, "versions").items()
    )
    if versions:
        section.notes.append(f"Versions: {versions}.")
    if "command" in settings:
        section.notes.append("This command reproduces the report:")
        section.command = str(settings["command"])
    return section
