"""Fits the constants of a usual server on a sample of the runs, with each source left out in turn."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import runs
from harness import ROOT, Figure, markdown, rewrite_table
from published import POWER, STATIC, Point, Row
from runs import Run
from scores import SCORES


@dataclass(frozen=True)
class Constant:
    neutral: float
    """Its value if no run had been seen. Where the other sources say nothing, the fit returns to it."""
    matters: Callable[[Run], bool]


def is_served_by(engine: str) -> Callable[[Run], bool]:
    return lambda run: run.row["engine"] == engine and run.table is not STATIC


CONSTANTS = {
    "sync_us": Constant(0, lambda run: run.row["tp"] != "1"),
    "sustained_exponent": Constant(0, lambda run: True),
    "low_limit_exponent": Constant(0, lambda run: run.row["gpu"] in ("h100-nvl", "a100-pcie-80gb")),
    "unfused_launches": Constant(0, lambda run: run.row["engine"] == "sglang"),
    "unfused_host_factor": Constant(1, is_served_by("sglang")),
    "tokeniser_wait_ms": Constant(2, is_served_by("vllm")),
}
TIMES = [score for score in SCORES if score.figure != "power"]
Values = dict[str, float]
Key = tuple[str, str]


def built_in() -> Values:
    listed = re.findall(r"X\((\w+), ([\d.]+),", (ROOT / "model/price/conditions.h").read_text())
    return {name: float(value) for name, value in listed if name in CONSTANTS}


def points_with(values: Values, chosen: list[Run]) -> list[Point]:
    def points(run: Run, scratch: Path) -> list[Point]:
        file = {"format": "warptime-calibration", "version": 1, "gpu": run.row["gpu"], "constants": values}
        (scratch / "constants.json").write_text(json.dumps(file))
        return run.points(scratch, "--calibration", scratch / "constants.json")

    return [point for own in runs.in_parallel(points, chosen) for point in own]


def logarithms(points: list[Point]) -> dict[Key, float]:
    return {(p.row["run_id"], p.figure): math.log(p.predicted / p.measured) for p in points}


def fit(points: list[Point], slopes: dict[str, dict[Key, float]]) -> Values:
    """Errors are taken as linear in each constant's way from its built-in value, 0, to its neutral one, 1.

    They count in units of their targets, by Cauchy's loss, and a large source for little more than a
    small one.
    """
    errors, parts = logarithms(points), dict.fromkeys(CONSTANTS, 0.0)
    targets = {score.figure: score.target / 100 for score in TIMES}
    rows: dict[Key, Row] = {(p.row["run_id"], p.figure): p.row for p in points if p.figure in targets}
    groups = [(row["source"], figure) for (_, figure), row in rows.items()]
    weights = {key: max(groups.count(group), 8) ** -0.75 for key, group in zip(rows, groups, strict=True)}
    for _ in range(50):
        for name, slope in slopes.items():
            pull, stiffness = 0.01 * (parts[name] - 1), 0.01
            for key in rows.keys() & slope.keys():
                weight = weights[key] / (targets[key[1]] ** 2 + errors[key] ** 2)
                pull += weight * slope[key] * errors[key]
                stiffness += weight * slope[key] ** 2
            step = min(-pull / stiffness, 1 - parts[name])
            parts[name] += step
            errors |= {key: errors[key] + step * slope[key] for key in rows.keys() & slope.keys()}
    return {
        name: value + parts[name] * (CONSTANTS[name].neutral - value) for name, value in built_in().items()
    }


def server_constants(_: Path) -> Iterator[Figure]:
    """It also rewrites RESULTS.md's table. A left-out source's errors are those of real estimates."""
    sample, usual = [run for run in runs.sample() if run.table is not POWER], built_in()
    points = runs.estimated(sample)
    before, slopes = logarithms(points), {}
    for name, constant in CONSTANTS.items():
        after = logarithms(points_with({name: constant.neutral}, list(filter(constant.matters, sample))))
        slopes[name] = {key: after[key] - before[key] for key in after}

    def line(title: str, values: Values | None, of: list[Point]) -> list[str]:
        errors = [f"{score.value(of):.1f}" if score.by_source(of) else "" for score in TIMES]
        return [title, *(f"{values[name]:.2g}" if values else "" for name in CONSTANTS), *errors]

    lines, left_out = [line("Built in", usual, points), line("None", fit(points, slopes), [])], []
    for source in sorted({run.row["source"] for run in sample}):
        values = fit([point for point in points if point.row["source"] != source], slopes)
        own = points_with(values, [run for run in sample if run.row["source"] == source])
        lines.append(line(source, values, own))
        left_out += own
    lines.append(line("**Each in turn**", None, left_out))
    titles = ["Total", "Decode step", *(score.title for score in TIMES[2:])]
    rewrite_table(
        "constants", markdown(["Left out", *(f"`{name}`" for name in CONSTANTS), *titles], lines, 1)
    )
    for score in TIMES:
        yield next(score.figures(left_out))


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [server_constants]
