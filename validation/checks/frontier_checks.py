"""Replays other people's runs of recent models and engines through `estimate`."""

import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import frontier
import runs
from harness import Figure, markdown, rewrite_table
from published import Point
from scores import grouped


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


def frontier_errors(_: Path) -> Iterator[Figure]:
    """It also rewrites RESULTS.md's table. A run that is refused fails it."""
    points = [point for point in runs.every_point() if "family" in point.row]
    rewrite_table("frontier", table(points))
    yield from frontier.figures(points)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [frontier_errors]
