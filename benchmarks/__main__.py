"""Run benchmarks and print Markdown tables; --write also updates them in docs/."""

import argparse
import math
import re
import warnings

from tests.helpers import ROOT

from . import (
    accuracy,
    calibration,
    conclusions,
    fast_paths,
    features,
    growth,
    intervals,
    startup,
    targets,
)
from .harness import (
    format_duration,
    format_header,
    format_megabytes,
    format_row,
    measure_case,
)


def _measure_groups(groups, selected_group):
    """Measure the cases of ``selected_group``, or of every group if it is None."""
    for name, generate_cases in groups.items():
        if selected_group in (None, name):
            yield from map(measure_case, generate_cases())


def _format_speedup(speedup):
    if speedup >= 10:
        return f"{speedup:,.0f}x"
    return f"{speedup:.2g}x" if speedup < 1 else f"{speedup:.1f}x"


def _format_target(speedup, target):
    if target is None:
        return ""
    return f"{target}x" if speedup >= target else f"{target}x, **missed**"


def generate_target_table(selected_group):
    """Yield a row for each peer of each case, with its target speedup."""
    yield from format_header(
        "work", "time", "MB", "peer", "its time", "ratio", "target"
    )
    for result in _measure_groups(targets.GROUPS, selected_group):
        case_cells = [
            result.name,
            format_duration(result.seconds),
            "" if result.peak_bytes is None else format_megabytes(result.peak_bytes),
        ]
        for peer in result.peers:
            speedup = peer.seconds / result.seconds
            yield format_row(
                *case_cells,
                peer.name,
                format_duration(peer.seconds),
                _format_speedup(speedup),
                _format_target(speedup, peer.target_speedup),
            )
            case_cells = ["", "", ""]
        if not result.peers:
            yield format_row(*case_cells, "", "", "", "")


def generate_feature_table(selected_group):
    """Yield a row per case, in ascending order of speedup over its fastest peer."""
    ranked_lines = []
    for result in _measure_groups(features.GROUPS, selected_group):
        peer_cells = ["", "", ""]
        speedup = math.inf
        if result.peers:
            fastest, *others = sorted(result.peers, key=lambda peer: peer.seconds)
            speedup = fastest.seconds / result.seconds
            other_speedups = ", ".join(
                f"{peer.name} {_format_speedup(peer.seconds / result.seconds)}"
                for peer in others
            )
            peer_cells = [fastest.name, _format_speedup(speedup), other_speedups]
        memory = format_megabytes(result.peak_bytes)
        line = format_row(
            result.name, format_duration(result.seconds), memory, *peer_cells
        )
        ranked_lines.append((speedup, line))
    yield from format_header(
        "work", "time", "MB", "fastest peer", "ratio", "other peers"
    )
    for _, line in sorted(ranked_lines):
        yield line


GROUPED_TABLES = {"targets": generate_target_table, "features": generate_feature_table}
TABLES = GROUPED_TABLES | {
    "growth": growth.generate_tables,
    "startup": startup.generate_table,
    "nist": accuracy.generate_nist_table,
    "integration": accuracy.generate_integration_table,
    "coverage": accuracy.generate_coverage_table,
    "calibration": calibration.generate_table,
    "fast-paths": fast_paths.run,
    "budget": conclusions.generate_budget_table,
    "bayes": conclusions.generate_bayes_table,
    "test": conclusions.generate_size_and_power_table,
    "tables": conclusions.generate_real_data_table,
    "dependence": conclusions.generate_dependence_table,
    "checks": conclusions.generate_false_positive_table,
    "coefficients": intervals.generate_coefficient_table,
    "curves": intervals.generate_curve_table,
}


def write_table(name, lines):
    """Replace the text between ``<!-- name -->`` and ``<!-- end -->`` in docs/."""
    for page in (ROOT / "docs").glob("*.md"):
        text = page.read_text("utf-8")
        if match := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.S):
            start, end = match.span(1)
            page.write_text(
                text[:start] + "\n".join(lines) + "\n" + text[end:], "utf-8"
            )


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = ", ".join(TABLES)
    parser.add_argument(
        "tables", nargs="*", help=f"any of {names}; by default the first four"
    )
    parser.add_argument(
        "--only", help="one group of targets.py or features.py, such as neighbours"
    )
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    if set(arguments.tables) - set(TABLES) or (arguments.only and arguments.write):
        parser.error(f"choose tables from {names}; do not combine --write with --only")
    return arguments


def main():
    arguments = parse_arguments()
    warnings.simplefilter("ignore")  # the peers emit many warnings
    for name in arguments.tables or list(TABLES)[:4]:
        generate = TABLES[name]
        lines = []
        for line in generate(arguments.only) if name in GROUPED_TABLES else generate():
            print(line, flush=True)
            lines.append(line)
        if arguments.write:
            write_table(name, lines)
        print()


if __name__ == "__main__":
    main()
