"""`report`: results to one self-contained HTML file."""

import itertools
from pathlib import Path

import jinja2
import xarray as xr

from ..errors import InputError
from ..inference.fitted_model import FittedModel
from ..io.files import (
    HTML_SUFFIXES,
    PathLike,
    check_is_report,
    validate_output_path,
    write_text,
)
from ..regression.ols_result import OLSResult
from ..selection.compare.comparison import Comparison
from . import comparisons, datasets, fits, simulation
from .blocks import Article


def _build_article(result: object) -> Article:
    match result:
        case OLSResult():
            return fits.build_ols_article(result)
        case FittedModel():
            return fits.build_model_article(result)
        case Comparison():
            return comparisons.build_article(result)
        case xr.Dataset() if simulation.is_complete_study(result):
            return simulation.build_article(result)
        case xr.Dataset():
            return datasets.build_article(result)
    raise InputError(
        f"Cannot report a {type(result).__name__}. Pass results of ols, smooth or "
        "compare, or a study's Dataset."
    )


def report(
    *results: object,
    to: PathLike | None = None,
    title: str | None = None,
    source: str | None = None,
) -> Path:
    """Write fits, comparisons and studies as one offline page, and return its path.

    Parameters
    ----------
    *results
        Results of `ols`, `smooth` and `compare`, any other `FittedModel`, and Datasets
        of any study.
    to : str or Path, optional
        The output file, with the suffix ``.html``. By default "report.html", which is
        overwritten only if it is an earlier report.
    title : str, optional
    source : str, optional
        The name of the data, shown under the title.

    Examples
    --------
    >>> import esl_stats as es
    >>> fit = es.ols("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 7]})
    >>> es.report(fit, to="fit.html").name
    'fit.html'
    """
    if not results:
        raise InputError(
            "There is nothing to report. Pass a fit, a comparison or a study."
        )
    path = validate_output_path("report.html" if to is None else to, HTML_SUFFIXES)
    if to is None:
        check_is_report(path, "to=")
    articles = [_build_article(result) for result in results]
    loader = jinja2.PackageLoader("esl_stats.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("page.html").render(
        title=title or articles[0].title,
        source=source,
        articles=articles,
        next_figure_id=itertools.count().__next__,
    )
    write_text(path, page)
    return path
