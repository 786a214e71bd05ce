"""Replays other people's measurements of physical GPUs through `estimate`, and reports its errors."""

import json
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import frontier
import runs
from harness import ROOT, Figure, equal, markdown, rewrite_table
from published import ONLINE, POWER, STATIC, Point, Table, describe
from scatter import draw
from scores import SCORES, far_groups, grouped
from slowdowns import coverage, write_header

# What CI holds later versions to, on a sample of the runs.
BASELINE = ROOT / "validation" / "errors.json"


def scores_table(points: list[Point]) -> str:
    rows = []
    for score in SCORES:
        sources = score.by_source(points)
        worst = max(sources, key=sources.__getitem__)
        error = f"{score.value(points):.1f}%"
        cells = [
            score.title,
            error if score.value(points) <= score.target else f"**{error}**",
            f"{score.target:g}%",
        ]
        mark = "**" if sources[worst] > 2 * score.target else ""
        rows.append([*cells, f"{mark}{sources[worst]:.1f}%{mark}, {worst}" if len(sources) > 1 else ""])
    return markdown(["Figure", "Error", "Target", "Worst source"], rows, 1)


def sources_table(points: list[Point]) -> str:
    def cell(own: list[Point], summary: Callable[[list[Point]], float]) -> str:
        return f"{summary(own):.0f} ({statistics.median(point.error for point in own):+.0f})" if own else ""

    rows = [
        [
            source,
            gpu,
            ", ".join(engine for (engine,) in grouped(group, "engine")),
            str(len(grouped(group, "run_id"))),
            *(cell([point for point in group if point.figure == s.figure], s.of_source) for s in SCORES),
        ]
        for (source, gpu), group in grouped(points, "source", "gpu").items()
    ]
    titles = ("Total", "Decode step", *(score.title for score in SCORES[2:]))
    return markdown(["Source", "GPU", "Engine", "Runs", *titles], rows, 3)


def worst_table(points: list[Point]) -> str:
    rows = []
    for score in SCORES:
        point = max((point for point in points if point.figure == score.figure), key=lambda p: abs(p.error))
        figures = [f"{point.measured:,.1f}", f"{point.predicted:,.1f}", f"{point.error:+.0f}%"]
        rows.append([score.title, f"{point.row['source']}: {describe(point.row)}", *figures])
    return markdown(["Figure", "Run", "Measured", "Predicted", "Error"], rows, 2)


def figures(points: list[Point]) -> Iterator[Figure]:
    """Each row's go to standard error."""
    for (run_id,), own in grouped(points, "run_id").items():
        print(run_id, *(f"| {p.figure} {p.predicted:.4g} for {p.measured:.4g}" for p in own), file=sys.stderr)
    for score in SCORES:
        yield from score.figures(points)


def replay(table: Table) -> Iterator[Figure]:
    yield from figures(runs.estimated(run for run in runs.every_run() if run.table is table))


def measured_servers(_: Path) -> Iterator[Figure]:
    return replay(ONLINE)


def measured_batches(_: Path) -> Iterator[Figure]:
    return replay(STATIC)


def measured_power(_: Path) -> Iterator[Figure]:
    return replay(POWER)


def groups_table(points: list[Point]) -> str:
    rows = [
        [model.split("/")[-1], gpu, engine, str(len(own)), f"{statistics.median(p.error for p in own):+.0f}%"]
        for (model, gpu, engine), own in far_groups(points).items()
    ]
    return markdown(["Model", "GPU", "Engine", "Runs", "TPOT"], rows, 3)


def coverage_table(points: list[Point]) -> str:
    rows = [[source, str(count), f"{share:.0f}%"] for source, (count, share) in coverage(points).items()]
    return markdown(["Source left out", "Runs", "Within the 90% margin"], rows, 1)


def guarded(points: list[Point]) -> dict[str, float]:
    """Every figure that the baseline holds."""
    every = [*(figure for score in SCORES for figure in score.figures(points)), *frontier.figures(points)]
    return {figure.name: round(figure.value, 1) for figure in every}


def published_errors(_: Path) -> Iterator[Figure]:
    """All runs. It also rewrites RESULTS.md's tables and plot, the baseline, and `plan`'s margins."""
    points = runs.every_point()
    tables = {
        "scores": scores_table,
        "sources": sources_table,
        "worst": worst_table,
        "far-groups": groups_table,
        "coverage": coverage_table,
    }
    for mark, table in tables.items():
        rewrite_table(mark, table(points))
    (ROOT / "docs" / "images" / "accuracy.svg").write_text(draw(points))
    BASELINE.write_text(json.dumps(guarded(runs.of_sample(points)), indent=2) + "\n")
    write_header(points)
    yield from figures(points)
    yield equal("Groups that are off by over 15% on TPOT", len(far_groups(points)), 0)
    for source, (_count, share) in coverage(points).items():
        yield Figure(f"Within the 90% margin, {source}", share, "85 to 95%", 85 <= share <= 95)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [
    measured_servers,
    measured_batches,
    measured_power,
    published_errors,
]
