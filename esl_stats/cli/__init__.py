"""The ``esl-stats`` command line.

Commands import the numerical libraries lazily, which keeps ``--help`` fast.
"""

import atexit
import gc
import io
import sys
import warnings
from typing import Annotated

from typer import Exit, Option, Typer, echo

from .. import __version__
from ..display import join_escaped_lines
from ..errors import EslStatsError, EslStatsWarning
from . import studies, tables

app = Typer(
    description="Least squares, nearest neighbours and other linear smoothers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("fit")(tables.fit_ols)
app.command("compare")(tables.compare_models)
app.command("smooth")(tables.fit_smoother)
app.command("scenarios")(studies.run_scenario_study)
app.command("dimension")(studies.run_dimension_study)
app.command("report")(studies.write_report)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        echo(f"esl-stats {__version__}")
        raise Exit


@app.callback()
def _define_global_options(
    version: Annotated[
        bool,
        Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            description="Show the version.",
        ),
    ] = False,
) -> None:
    """Declare the options that precede the command name."""


def main() -> None:
    """Run a command, reporting an expected error as one message with exit status 1."""
    # By default, garbage collection takes a fifth of the time of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The package's warnings are printed as notes in the result's summary instead.
    with warnings.catch_warnings(action="ignore", category=EslStatsWarning):
        try:
            app()
        except (EslStatsError, OSError, MemoryError) as error:
            message = str(error) or "There is not enough memory."
            echo("Error: " + join_escaped_lines(message.splitlines()), err=True)
            sys.exit(1)
