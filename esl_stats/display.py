"""Formatting of numbers, tables and summaries for terminals and notebooks."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import batched
from typing import Any, SupportsFloat

_LINE_WIDTH = 100
_STATISTICS_PER_LINE = 3


def format_number(value: Any, digits: int = 4) -> str:
    """Format ``value`` to ``digits`` significant digits, or NaN as "undefined".

    A magnitude below 1e7 with more than ``digits`` integer digits keeps all of them.
    """
    if math.isnan(value):
        return "undefined"
    if value == 0:
        return "0"
    if 10**digits - 1 < abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".replace(".e", "e").rstrip(".")


def format_estimate(
    value: SupportsFloat,
    standard_error: SupportsFloat,
    digits: int = 3,
    error_digits: int = 2,
) -> str:
    """Return "estimate (standard error)", or "undefined" if ``value`` is NaN."""
    if math.isnan(value):
        return "undefined"
    estimate = format_number(float(value), digits)
    return f"{estimate} ({format_number(float(standard_error), error_digits)})"


def format_p_value(value: float) -> str:
    """Format a p-value to three significant digits, or as a bound near underflow."""
    return "<1e-300" if value < 1e-300 else format_number(value, digits=3)


def format_percent(proportion: float) -> str:
    """Format a proportion as a percentage, with one decimal place below 10%.

    A nonzero value that would round to 0.0% is formatted as "under 0.1%".
    """
    if 0 < abs(proportion) < 0.0005:
        return "under 0.1%"
    return f"{proportion:.1%}" if abs(proportion) < 0.0995 else f"{proportion:.0%}"


def escape_control_characters(text: str) -> str:
    """Escape non-printable characters, which a terminal would otherwise interpret."""
    return "".join(
        char if char.isprintable() else char.encode("unicode_escape").decode()
        for char in text
    )


def join_escaped_lines(lines: Iterable[str]) -> str:
    """Join ``lines`` with newlines, escaping the control characters within each."""
    return "\n".join(map(escape_control_characters, lines))


def _format_html_elements(tag: str, texts: Iterable[str]) -> str:
    """Return one ``tag`` element for each of ``texts``, with its content escaped."""
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _wrap_paragraph(text: str) -> str:
    return textwrap.fill(
        escape_control_characters(text),
        width=_LINE_WIDTH,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )


@dataclass(frozen=True)
class Table:
    """A table of formatted cells, whose first column holds the row labels."""

    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        rows = [
            list(map(escape_control_characters, row))
            for row in (self.header, *self.rows)
        ]
        widths = [max(map(len, column)) for column in zip(*rows)]
        rows.insert(1, ["-" * width for width in widths])
        lines = []
        for label, *cells in rows:
            padded_cells = [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
            lines.append("  ".join(padded_cells).rstrip())
        return "\n".join(lines)

    def to_html(self) -> str:
        """Render the table as an HTML ``table`` element."""
        header = _format_html_elements("th", self.header)
        body = ""
        for label, *cells in self.rows:
            data_cells = _format_html_elements("td", cells)
            body += f'<tr><th scope="row">{escape(label)}</th>{data_cells}</tr>'
        return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


@dataclass(frozen=True, repr=False)
class Summary:
    """A result's summary, rendered as text by ``print`` and as HTML in a notebook.

    The sections are the title, the conclusions, the statistics (pairs of a name and a
    formatted value), the tables and the notes, in that order.
    """

    title: str
    statistics: list[tuple[str, str]]
    table: Table
    notes: list[str]
    conclusions: Sequence[str] = ()
    second_table: Table | None = None

    def _format_statistics(self) -> list[str]:
        return [f"{name}: {value}" for name, value in self.statistics]

    def __repr__(self) -> str:
        batches = batched(self._format_statistics(), _STATISTICS_PER_LINE, strict=False)
        sections = [
            escape_control_characters(self.title),
            "\n".join(map(_wrap_paragraph, self.conclusions)),
            join_escaped_lines(map("   ".join, batches)),
            str(self.table),
            str(self.second_table or ""),
            join_escaped_lines(f"- {note}" for note in self.notes),
        ]
        return "\n\n".join(filter(None, sections))

    def to_html(self) -> str:
        """Render the summary as an HTML ``div`` element."""
        conclusions = _format_html_elements("p", self.conclusions)
        statistics = " &middot; ".join(map(escape, self._format_statistics()))
        tables = self.table.to_html()
        if self.second_table:
            tables += self.second_table.to_html()
        notes = _format_html_elements("li", self.notes)
        # The CSS classes stop MathJax from parsing dollar signs in names as TeX.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self.title)}</strong></p>"
            f"{conclusions}<p>{statistics}</p>{tables}<ul>{notes}</ul></div>"
        )

    _repr_html_ = to_html


class SummaryMixin:
    """Base class of results that are displayed as their `Summary`."""

    def summary(self) -> Summary:
        """Return the summary of the result."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()
