"""Replays other people's runs of recent models and engines through `estimate`."""

import json
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import frontier
from harness import ROOT, Figure, equal, markdown, rewrite_table
from published import Point
from scores import grouped

# What CI holds later versions to, on a sample of the runs.
BASELINE = ROOT / "validation" / "frontier_errors.json"


def cells(points: list[Point]) -> list[str]:
    def cell(figure: str, target: float) -> str:
        errors = [point.error for point in points if point.figure == figure]
        error = statistics.median(map(abs, errors))
        mark = "**" if error > target else ""
        return f"{mark}{error:.1f}{mark} ({statistics.median(errors):+.0f})"

    return [str(len(grouped(points, "run_id"))), *(cell(*item) for item in frontier.TARGETS.items())]


def table(points: list[Point]) -> str:
    def listed(own: list[Point], column: str) -> str:
        return ", ".join(name for (name,) in grouped(own, column))

    rows = [
        [family, listed(own, "engine"), listed(own, "gpu"), *cells(own)]
        for (family,), own in grouped(points, "family").items()
    ]
    return markdown(
        ["Family", "Engines", "GPUs", "Runs", *frontier.TARGETS], [*rows, ["All", "", "", *cells(points)]], 3
    )


def frontier_errors(scratch: Path) -> Iterator[Figure]:
    """It also rewrites RESULTS.md's table and the baseline. Each run's figures go to standard error."""
    points, refused = [], 0
    for row in frontier.rows():
        try:
            own = frontier.points(row, scratch)
        except RuntimeError as error:
            print(row["run_id"], error, file=sys.stderr)
            refused += 1
            continue
        print(
            row["run_id"],
            *(f"| {p.figure} {p.predicted:.4g} for {p.measured:.4g}" for p in own),
            file=sys.stderr,
        )
        points += own
    yield equal("Runs that are refused", refused, 0)
    if refused:
        return
    rewrite_table("frontier", table(points))
    sampled = {row["run_id"] for row in frontier.sample()}
    errors = frontier.figures([point for point in points if point.row["run_id"] in sampled])
    BASELINE.write_text(
        json.dumps({figure.name: round(figure.value, 1) for figure in errors}, indent=2) + "\n"
    )
    yield from frontier.figures(points)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [frontier_errors]
