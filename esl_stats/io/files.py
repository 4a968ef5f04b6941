"""Validation of output paths, and atomic file writes."""

import os
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError

type PathLike = str | os.PathLike[str]
HTML_SUFFIXES = (".html", ".htm")
NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".h5")
# The content security policy, which the reports of every release have near the start.
_REPORT_SIGNATURE = b"default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def _make_temporary_path(target: Path) -> Path:
    """Return a unique path in the directory of ``target``."""
    # tempfile is avoided: on Windows it retries an unwritable directory almost forever.
    return target.with_name(f".{uuid.uuid4().hex}.tmp")


def validate_output_path(path: PathLike, suffixes: Sequence[str]) -> Path:
    """Resolve ``path``, checking that it is writable and ends in one of ``suffixes``.

    Missing parent directories are created.
    """
    target = Path(path).expanduser().resolve()
    if target.suffix.lower() not in suffixes:
        raise InputError(
            f"'{path}' would overwrite, or be mistaken for, a file of another format. "
            f"Use a name that ends in {' or '.join(suffixes)}."
        )
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "it is a directory or a device, not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = _make_temporary_path(target)
        temporary_path.touch()
        temporary_path.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write '{path}': {error.strerror}. Choose another output path."
        ) from error
    return target


def check_is_report(target: Path, option: str) -> None:
    """Raise an `InputError` if ``target`` exists and is not an esl_stats report.

    This protects a file at a default output path, which the user did not choose.
    ``option`` is the name of the parameter or flag that sets the path.
    """
    if target.exists() and _REPORT_SIGNATURE not in target.read_bytes()[:2000]:
        raise InputError(
            f"'{target.name}' exists and is not an esl_stats report. "
            f"Set the output path with {option}."
        )


def write_bytes(target: Path, content: bytes | memoryview) -> None:
    """Write ``content`` atomically, so that a failure leaves ``target`` unchanged."""
    temporary_path = _make_temporary_path(target)
    try:
        with temporary_path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        error.filename = str(target)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Write ``text`` atomically as UTF-8."""
    write_bytes(target, text.encode(errors="replace"))
