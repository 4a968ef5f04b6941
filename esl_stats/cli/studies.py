"""The commands that run a simulation study or write the report of a saved one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import esl_stats as es

from ..errors import InputError, StoreError
from ..io.files import (
    HTML_SUFFIXES,
    NETCDF_SUFFIXES,
    check_is_report,
    validate_output_path,
)

OutOption = Annotated[
    Path | None,
    Option(
        description="The HTML report, by default in reports/. The study is saved to "
        "the same path with the suffix .nc."
    ),
]
RepsOption = Annotated[int, Option(description="The number of replications.")]
SeedOption = Annotated[int, Option(description="The random seed.")]
WorkersOption = Annotated[
    int | None, Option(description="The number of cores to use; by default all.")
]


def _choose_report_path(out: Path | None, default: Path) -> Path:
    """Return ``out``, or else ``default``, after checking that it may be written."""
    report_path = out or default
    target = validate_output_path(report_path, HTML_SUFFIXES)
    if out is None:
        check_is_report(target, option="--out")
    return report_path


def _check_can_overwrite(study_path: Path, command_name: str) -> None:
    """Raise an `InputError` if ``study_path`` exists and is an unrelated file.

    The user did not choose this path, so only a study from an earlier run of the
    command ``command_name`` may be overwritten.
    """
    from ..provenance import read_json_attribute

    if not study_path.exists():
        return
    with suppress(StoreError):
        command = read_json_attribute(es.load(study_path).attrs).get("command")
        if str(command).startswith(f"esl-stats {command_name}"):
            return
    raise InputError(
        f"The study would overwrite '{study_path}', which was not written by this "
        "command. Set --out to another path."
    )


@contextmanager
def _report_interrupt(message: str) -> Iterator[None]:
    """Print ``message`` to standard error if Ctrl-C interrupts the block."""
    try:
        yield
    except KeyboardInterrupt:
        echo(f"{message} Run the command again to restart the study.", err=True)
        raise


def _run_study(
    command_name: str, study: Callable[..., Any], out: Path | None, **arguments: Any
) -> None:
    """Run ``study(**arguments)``, save its Dataset and write its report."""
    report_path = _choose_report_path(out, Path(f"reports/{command_name}.html"))
    study_path = report_path.with_suffix(".nc")
    _check_can_overwrite(
        validate_output_path(study_path, NETCDF_SUFFIXES), command_name
    )
    with _report_interrupt("Interrupted before any file was written."):
        ds = study(**arguments)
    with _report_interrupt(
        f"Interrupted before '{report_path}' was written, so it may not match "
        f"'{study_path}'."
    ):
        es.save(ds, study_path)
        es.report(ds, to=report_path)
    echo(f"Wrote {report_path} and {study_path}")


def run_scenario_study(
    reps: RepsOption = 1000,
    seed: SeedOption = 1,
    n: Annotated[
        int, Option(description="The number of training rows, at least 40.")
    ] = 200,
    prior: Annotated[
        float, Option(description="The prior probability of class 1.")
    ] = 0.5,
    variance: Annotated[
        float | None,
        Option(description="The variance of each Gaussian; by default 1 and 0.2."),
    ] = None,
    out: OutOption = None,
    workers: WorkersOption = None,
) -> None:
    """Run the two-scenario study and write its report."""
    _run_study(
        "scenarios",
        es.scenario_study,
        out,
        reps=reps,
        seed=seed,
        workers=workers,
        n=n,
        prior=prior,
        variance=variance,
    )


def run_dimension_study(
    reps: RepsOption = 2000,
    seed: SeedOption = 1,
    out: OutOption = None,
    workers: WorkersOption = None,
) -> None:
    """Run the curse-of-dimensionality study and write its report."""
    _run_study(
        "dimension", es.dimension_study, out, reps=reps, seed=seed, workers=workers
    )


def write_report(
    study: Annotated[Path, Argument(description="A study saved as a .nc file.")],
    out: Annotated[
        Path | None,
        Option(description="The HTML report, by default in the study's directory."),
    ] = None,
) -> None:
    """Write the report of a saved study, without running it again."""
    ds = es.load(study)
    report_path = _choose_report_path(out, study.with_suffix(".html"))
    es.report(ds, to=report_path, source=study.name)
    echo(f"Wrote {report_path}")
