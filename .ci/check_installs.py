"""Check that the committed package installs and runs outside the checkout.

    python .ci/check_installs.py [--python PATH ...]

For each interpreter, a wheel and a `git+file://` URL are installed into new virtual
environments, and each must generate the scenario report. The wheel's installation is
made read-only first. The git installation is then upgraded to a release that differs in
one inlined numba function.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GIT_URL = f"git+{ROOT.as_uri()}"
DATA_FILES = (
    "py.typed",
    "__init__.pyi",
    "reports/templates/page.html",
    "reports/templates/page.css",
)
# Without NUMBA_CACHE_DIR, numba caches next to the installed source, as for users.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"
}
PREDICTION_SCRIPT = """
import numpy as np, esl_stats as es
X = np.random.default_rng(0).normal(size=(2000, 30))
print(es.KNN(3).fit(X, X[:, 0]).predict(X[:3] + 0.1))
"""
# The old and new text of each file in the upgraded release.
UPGRADE_EDITS = {
    "_numerics/neighbours/kd_tree.py": (
        "indices[slot] = index\n",
        "indices[slot] = index // 2\n",
    ),
    "__init__.py": ('__version__ = "', '__version__ = "1'),
}


def run_command(
    *command: object, cwd: Path | None = None, env: dict[str, str] = ENVIRONMENT
) -> str:
    """Run a command and return its standard output; raise an error if it fails."""
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=env, text=True)


def create_virtual_environment(python: str, directory: Path) -> Path:
    """Create a virtual environment in ``directory``, and return its bin directory."""
    run_command(python, "-m", "venv", directory / "env")
    return directory / "env/bin"


def locate_package(bin_directory: Path, directory: Path) -> Path:
    """Return the installed package's directory, after checking its data files."""
    script = "import esl_stats; print(esl_stats.__path__[0])"
    output = run_command(bin_directory / "python", "-c", script, cwd=directory)
    package = Path(output.strip())
    for name in DATA_FILES:
        if not (package / name).is_file():
            sys.exit(f"{name} is missing from {package}")
    return package


def make_read_only(package: Path) -> None:
    """Prevent writes to ``package``, including its cache directories."""
    for cache_directory in list(package.rglob("__pycache__")):
        shutil.rmtree(cache_directory)
    # Permissions do not apply to root, so also block each cache path with a file.
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    run_command("chmod", "-R", "a-w", package)


def check_report(bin_directory: Path, directory: Path, *, read_only: bool) -> None:
    """Check that the installed command generates the scenario report."""
    package = locate_package(bin_directory, directory)
    environment = ENVIRONMENT.copy()
    if read_only:
        make_read_only(package)
        environment["HOME"] = environment["XDG_CACHE_HOME"] = os.devnull
        environment["MPLCONFIGDIR"] = str(directory)
    command = bin_directory / "esl-stats", "scenarios", "--reps", 40
    run_command(*command, cwd=directory, env=environment)
    run_command("chmod", "-R", "u+w", package)
    report = directory / "reports/scenarios.html"
    title = "Least squares or nearest neighbours?"
    if title not in report.read_text("utf-8"):
        sys.exit(f"{report} does not contain the title {title!r}")


def check_upgrade(bin_directory: Path, directory: Path) -> None:
    """Check that an upgrade invalidates numba's cache.

    The cache survives an upgrade, and numba does not detect a change to a callee.
    """
    command = bin_directory / "python", "-c", PREDICTION_SCRIPT
    old_output = run_command(*command, cwd=directory)
    checkout = directory / "next"
    run_command("git", "clone", "--quiet", ROOT, checkout)
    for name, (old_text, new_text) in UPGRADE_EDITS.items():
        path = checkout / "esl_stats" / name
        source = path.read_text("utf-8")
        if old_text not in source:
            sys.exit(f"{name} does not contain {old_text!r}. Update UPGRADE_EDITS.")
        path.write_text(source.replace(old_text, new_text), "utf-8")
    pip = bin_directory / "pip"
    run_command(pip, "install", "--quiet", "--upgrade", "--no-deps", checkout)
    if run_command(*command, cwd=directory) == old_output:
        sys.exit("The upgraded package ran the previous release's cached machine code")


def check_wheel_install(bin_directory: Path, directory: Path) -> None:
    pip = bin_directory / "pip"
    run_command(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", directory, GIT_URL)
    run_command(pip, "install", "--quiet", *directory.glob("*.whl"))
    check_report(bin_directory, directory, read_only=True)


def check_git_install(bin_directory: Path, directory: Path) -> None:
    run_command(bin_directory / "pip", "install", "--quiet", GIT_URL)
    check_report(bin_directory, directory, read_only=False)
    check_upgrade(bin_directory, directory)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--python", nargs="+", default=[sys.executable])
    checks = {"wheel": check_wheel_install, "git": check_git_install}
    for python in parser.parse_args().python:
        version = run_command(python, "--version").strip()
        for source, check_install in checks.items():
            with tempfile.TemporaryDirectory() as name:
                directory = Path(name)
                check_install(create_virtual_environment(python, directory), directory)
            print(f"{version}, {source}: ok", flush=True)


if __name__ == "__main__":
    main()
