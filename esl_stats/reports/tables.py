"""Publication tables of results, as a DataFrame or as LaTeX, Markdown, HTML or CSV."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from .. import options
from ..display import escape_control_characters, format_estimate, format_number
from ..errors import InputError, format_list, join_words
from ..io.files import HTML_SUFFIXES, PathLike, validate_output_path, write_text
from ..regression.ols_result import OLSResult
from ..selection.compare.comparison import Comparison
from .predictions import escape_spreadsheet_formula

# Characters that pandas' escape="latex" leaves unescaped.
_LATEX_ESCAPES = str.maketrans(
    {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
    }
)
_MARKDOWN_SPECIAL_PATTERN = re.compile(r"([\\`*_\[\]<>|$&~])")


def _format_fit_statistics(fit: OLSResult, digits: int) -> dict[str, str]:
    """Return the rows that follow the coefficients in the column of ``fit``."""
    absorbed_effects = fit.spec.absorbed if fit.level_coefficients is None else []
    return {
        "Response": fit.spec.response_name,
        "Absorbed": ", ".join(effect.name for effect in absorbed_effects),
        "N": str(fit.nobs),
        "R-squared": format_number(fit.rsquared, digits),
        "Adjusted R-squared": format_number(fit.rsquared_adj, digits),
        "Residual standard error": format_number(fit.sigma, digits),
        "Standard errors": fit.covariance_choice.description,
        "Failed checks": join_words(fit.check_report.failed_checks or ["none"]),
    }


def _format_fits(
    fits: Sequence[OLSResult], names: Sequence[str] | None, digits: int
) -> pd.DataFrame:
    """Return one column per fit, with its coefficients followed by its statistics."""
    fit_count = len(fits)
    names = [f"({i + 1})" for i in range(fit_count)] if names is None else list(names)
    if not len(names) == len(set(names)) == fit_count:
        raise InputError(
            f"names={names!r} is not valid. Pass {fit_count} distinct names, one for "
            "each fit."
        )
    coefficients = []
    statistics = []
    for fit in fits:
        estimates = [
            format_estimate(estimate, se, digits, error_digits=digits)
            for estimate, se in zip(fit.params, fit.bse)
        ]
        coefficients.append(pd.Series(estimates, index=fit.names))
        statistics.append(pd.Series(_format_fit_statistics(fit, digits)))
    frame = pd.concat(
        pd.concat(columns, axis=1, keys=names, sort=False).fillna("")
        for columns in (coefficients, statistics)
    )
    return frame[(frame != "").any(axis=1)]


def format_measures(ds: xr.Dataset, names: Sequence[str], digits: int) -> pd.DataFrame:
    """Format the variables ``names`` as columns of text, with one row per cell.

    A variable that has a ``<name>_mcse`` is formatted as "estimate (MCSE)".
    """
    variables = [key for name in names for key in (name, f"{name}_mcse") if key in ds]
    ds = ds[variables].reset_coords(drop=True)
    if not ds.dims:
        ds = ds.expand_dims(cell=["all"])
    values = ds.to_dataframe()
    columns = {}
    for name in names:
        if f"{name}_mcse" in values:
            columns[name] = [
                format_estimate(estimate, mcse, digits)
                for estimate, mcse in zip(values[name], values[f"{name}_mcse"])
            ]
        else:
            columns[name] = [format_number(value, digits) for value in values[name]]
    return pd.DataFrame(columns, index=values.index)


def _format_results(
    results: Sequence[Any], names: Sequence[str] | None, digits: int
) -> pd.DataFrame:
    match results:
        case [_, *_] if all(isinstance(result, OLSResult) for result in results):
            return _format_fits(results, names, digits)
        case [Comparison() as comparison]:
            models = comparison.format_model_table()
            return pd.DataFrame(models.rows, columns=models.header).set_index("model")
        case [xr.Dataset() as ds] if "rep" not in ds.dims:
            measures = [str(name) for name in ds if f"{name}_mcse" in ds]
            for name in names or ():
                options.validate_choice("names", name, measures)
            if measures:
                return format_measures(ds, names or measures, digits)
    type_names = format_list(type(result).__name__ for result in results)
    raise InputError(
        f"Cannot tabulate results of types [{type_names}]. Pass results of ols, or a "
        "single result of compare or performance."
    )


def _escape_cells(frame: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    """Convert the index to columns, and apply ``escape`` to all cells and headers."""

    def escape_cell(cell: object) -> str:
        return escape(escape_control_characters(str(cell)))

    index_headers = ["" if name is None else name for name in frame.index.names]
    frame = frame.reset_index(names=index_headers, allow_duplicates=True)
    return frame.map(escape_cell).rename(columns=escape_cell)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_PATTERN.sub(r"\\\1", text)


def _escape_latex(text: Any) -> str:
    return text.translate(_LATEX_ESCAPES)


def _serialize_table(frame: pd.DataFrame, suffix: str) -> str:
    """Return ``frame`` as text in the file format that ``suffix`` names."""
    if suffix == ".csv":
        cells = _escape_cells(frame, escape_spreadsheet_formula)
        return cells.to_csv(index=False, lineterminator="\n")
    if suffix == ".md":
        cells = _escape_cells(frame, _escape_markdown)
        return cells.to_markdown(index=False, disable_numparse=True) + "\n"
    cells = _escape_cells(frame, str)  # pandas escapes HTML and most of LaTeX.
    if suffix in HTML_SUFFIXES:
        return '<meta charset="utf-8">\n' + cells.to_html(index=False, border=0)
    alignment = "l" * frame.index.nlevels + "r" * frame.shape[1]
    return (
        cells.style.hide()
        .format(_escape_latex, escape="latex")
        .format_index(_escape_latex, escape="latex", axis=1)
        .to_latex(hrules=True, column_format=alignment)
    )


def table(
    *results: Any,
    to: PathLike | None = None,
    names: Sequence[str] | None = None,
    digits: int = 3,
) -> pd.DataFrame:
    """Format results as a DataFrame of text, and optionally write it to a file.

    Parameters
    ----------
    *results
        Results of `ols`, shown side by side as "estimate (standard error)"; or one
        result of `performance`, shown as "estimate (MCSE)"; or one result of `compare`.
    to : str or Path, optional
        The output file. Its suffix must be ``.tex`` (requires the booktabs package),
        ``.md``, ``.html`` or ``.csv``.
    names : list of str, optional
        The column header of each fit, or the performance measures to include.
    digits : int
        The number of significant digits.

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 7]})
    >>> es.table(fit).loc["x", "(1)"]
    '1.90 (0.265)'
    """
    path = (
        None
        if to is None
        else validate_output_path(to, (".tex", ".md", ".csv", *HTML_SUFFIXES))
    )
    frame = _format_results(results, names, options.validate_integer("digits", digits))
    if path is not None:
        write_text(path, _serialize_table(frame, path.suffix.lower()))
    return frame
