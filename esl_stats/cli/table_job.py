"""The arguments, input and output that the commands fit, compare and smooth share."""

import inspect
import json
import math
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

import esl_stats as es

from ..display import SummaryMixin, escape_control_characters
from ..errors import InputError
from ..io.files import HTML_SUFFIXES, validate_output_path, write_text

if TYPE_CHECKING:
    from pandas import DataFrame

_LINE_RANGE_PATTERN = r"(-?\d+)(?:(?:-|:|\.\.)(-?\d+))?"
_MAX_LINES_PER_RANGE = 10_000_000


def _parse_line_ranges(arguments: Iterable[str]) -> list[int]:
    """Expand ``--skip`` arguments such as "3", "-1" and "1-12" to line numbers."""
    line_numbers: list[int] = []
    for argument in arguments:
        line_range = range(0)
        if match := re.fullmatch(_LINE_RANGE_PATTERN, argument.strip()):
            line_range = range(int(match[1]), int(match[2] or match[1]) + 1)
        if not 0 < len(line_range) <= _MAX_LINES_PER_RANGE:
            raise InputError(
                f"--skip {argument!r} is not valid. Use a line number, or an ascending "
                f"range of at most {_MAX_LINES_PER_RANGE:,} lines, such as 1-12."
            )
        line_numbers += line_range
    return line_numbers


def _to_json_value(value: Any) -> Any:
    """Recursively convert pandas objects to dicts, and non-finite floats to None."""
    if hasattr(value, "to_dict"):
        value = value.to_dict("index") if value.ndim == 2 else value.to_dict()
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass
class TableJob:
    """The shared command-line arguments. The field names determine the flag names."""

    table: Annotated[
        Path,
        Argument(
            description="A CSV or TSV file (optionally gzipped), an Excel or Parquet "
            "file, or - for standard input."
        ),
    ]
    formula: Annotated[
        str,
        Argument(
            description="The model formula, such as 'y ~ a + log(b)', or 'y ~ .' for "
            "all other columns."
        ),
    ]
    as_json: Annotated[
        bool, Option("--json", description="Print JSON. Undefined values are null.")
    ] = False
    out: Annotated[
        Path | None, Option(description="Also write an HTML report to this file.")
    ] = None
    predict: Annotated[
        Path | None, Option(description="A table of new rows to predict.")
    ] = None
    predictions: Annotated[
        Path | None, Option(description="The output CSV file for --predict.")
    ] = None
    sep: Annotated[
        str | None, Option(description="The field separator. Detected by default.")
    ] = None
    encoding: Annotated[
        str, Option(description="The text encoding, such as cp1252 or utf-16.")
    ] = "utf-8-sig"
    skip: Annotated[
        list[str] | None,
        Option(
            description="A line to skip, counted from 1 or backwards from -1, or a "
            "range such as 1-12. Repeatable."
        ),
    ] = None
    names: Annotated[
        str | None,
        Option(description="Comma-separated column names that replace the header."),
    ] = None
    decimal: Annotated[
        str | None, Option(description="The decimal mark, either '.' or ','.")
    ] = None
    thousands: Annotated[
        str | None, Option(description="The thousands separator in numbers.")
    ] = None
    dayfirst: Annotated[
        bool | None,
        Option("--dayfirst/--monthfirst", description="How to read 01/02/2024."),
    ] = None
    na: Annotated[
        list[str] | None,
        Option(description="A string that denotes a missing value. Repeatable."),
    ] = None
    text: Annotated[
        list[str] | None,
        Option(description="A column to read as text, unconverted. Repeatable."),
    ] = None
    sheet: Annotated[str | None, Option(description="The worksheet to read.")] = None
    quotes: Annotated[
        bool | None,
        Option("--quotes/--no-quotes", description="Whether quotes enclose cells."),
    ] = None

    def validate_paths(self) -> None:
        """Check that the output paths are writable and are not input files."""
        if (self.predict is None) != (self.predictions is None):
            raise InputError(
                "--predict (the new rows) and --predictions (the output file) must be "
                "used together."
            )
        if str(self.predict) == "-":
            raise InputError("--predict needs a file, not standard input.")
        input_paths = [
            path.expanduser().resolve() for path in (self.table, self.predict) if path
        ]
        for path, suffixes in ((self.out, HTML_SUFFIXES), (self.predictions, [".csv"])):
            if path and validate_output_path(path, suffixes) in input_paths:
                raise InputError(
                    f"Writing '{path}' would overwrite an input file. Choose another "
                    "output path."
                )

    def _read_table(self, path: Path, **options: Any) -> DataFrame:
        """Read ``path`` with the format options that apply to both input tables."""
        return es.read_table(
            path,
            sep=self.sep,
            encoding=self.encoding,
            decimal=self.decimal,
            thousands=self.thousands,
            dayfirst=self.dayfirst,
            quotes=self.quotes,
            na=self.na or (),
            **options,
        )

    def read_training_data(self) -> DataFrame:
        """Read the table to which the formula is fitted."""
        names = None
        if self.names is not None:
            names = [name.strip() for name in self.names.split(",")]
        return self._read_table(
            self.table,
            text=self.text or (),
            skip=_parse_line_ranges(self.skip or ()),
            names=names,
            sheet=self.sheet,
        )

    def _format_predictions(self, model: es.FittedModel, path: Path) -> str:
        """Return the predictions for the rows in ``path`` as CSV, printing warnings."""
        from ..reports.predictions import format_predictions_csv

        new_rows = self._read_table(path)
        if verbatim_names := [name for name in self.text or () if name in new_rows]:
            new_rows = self._read_table(path, text=verbatim_names)
        with warnings.catch_warnings(record=True, action="always") as caught:
            verbatim_rows = self._read_table(path, text=list(new_rows))
            csv_text = format_predictions_csv(model, new_rows, verbatim_rows)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            echo(escape_control_characters(message), err=True)
        return csv_text

    def write_outputs(
        self,
        result: SummaryMixin,
        model: es.FittedModel,
        get_json_fields: Callable[[], dict[str, Any]],
    ) -> None:
        """Write the predictions of ``model`` and the report, then print ``result``.

        The files are written first, so that a closed pipe cannot prevent the writes.
        """
        if self.predict and self.predictions:
            csv_text = self._format_predictions(model, self.predict)
            write_text(validate_output_path(self.predictions, [".csv"]), csv_text)
        if self.out:
            es.report(result, to=self.out, source=self.table.name)
        if self.as_json:
            echo(json.dumps(_to_json_value(get_json_fields()), indent=2))
        else:
            echo(result.summary())
        for path in filter(None, (self.out, self.predictions)):
            echo(f"Wrote {path}", err=True)


def add_table_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Expand the first parameter of ``command``, a `TableJob`, into its fields."""
    job_parameters = inspect.signature(TableJob).parameters
    table, formula, *job_options = job_parameters.values()
    _, *command_options = inspect.signature(command).parameters.values()
    parameters = [table, formula, *command_options, *job_options]

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        job = TableJob(**{name: arguments.pop(name) for name in job_parameters})
        job.validate_paths()
        command(job, **arguments)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return run_command
