"""Calibrates published deployments on three of their runs, and predicts the others."""

import json
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import runs
from harness import WARPTIME, Figure, Result, markdown, rewrite_table, words
from published import ONLINE, Point
from runs import Run
from scores import SCORES, grouped
from slowdowns import CLOSE_FIT, write_calibrated

TARGETS = {"TPOT": 3, "TTFT": 8}
LOAD_OPTIONS = (
    "--trace",
    "--input-len",
    "--output-len",
    "--num-prompts",
    "--max-concurrency",
    "--request-rate",
)
CONTEXT_FLAG = re.compile("--max-model-len|--context-length")
# Of the large sources, every so many deployments.
STRIDES = {"inferencex": 3, "inferencex-recipes": 5}


def deployments() -> list[list[Run]]:
    """Those with six runs or more. Recipes set their flags' numbers by the load, so those may differ."""
    columns = ("source", "model", "dtype", "gpu", "engine_version", "tp", "pp", "dp", "ep", "env")
    found: dict[tuple[str, ...], list[Run]] = {}
    for run in runs.every_run():
        if run.table is ONLINE:
            flags = re.sub(r" [\d.]+| --no-enable-prefix-caching", "", run.row["flags"])
            found.setdefault((*(run.row.get(column, "") for column in columns), flags), []).append(run)
    sources: dict[str, list[list[Run]]] = {}
    for (source, *_), own in sorted(found.items(), key=lambda item: item[0]):
        if len(own) >= 6:
            sources.setdefault(source, []).append(own)
    return [own for source, every in sources.items() for own in every[:: STRIDES.get(source, 1)]]


def parted(run: Run, scratch: Path) -> tuple[dict[str, str], list[str]]:
    """Its options, and its engine's flags."""
    line = words(*run.options(run.row, scratch))
    end = line.index("--")
    return dict(zip(line[:end:2], line[1:end:2], strict=True)), line[end + 1 :]


def as_saved(run: Run, scratch: Path) -> Result:
    """What `vllm bench serve --save-result` would have written of it."""
    row, (options, _) = run.row, parted(run, scratch)
    statistic = {"p50": "median", "mean": "mean"}[row["statistic"]]
    saved: Result = {
        "completed": int(row["requests"]),
        "request_rate": float(row["request_rate"]) if row["request_rate"] else "inf",
        "max_concurrency": int(row["concurrency"]) if row["concurrency"] else None,
        f"{statistic}_tpot_ms": float(row["tpot_ms"]),
        f"{statistic}_ttft_ms": float(row["ttft_ms"]),
        "output_throughput": float(row["output_tokens_per_s"]) if row["output_tokens_per_s"] else None,
    }
    for side in ("input", "output"):
        if "--trace" in options:
            lines = Path(options["--trace"]).read_text().splitlines()
            saved[f"{side}_lens"] = [json.loads(line)[f"{side}_length"] for line in lines]
        else:
            mean = statistics.mean(map(int, options[f"--{side}-len"].split(":")))
            saved[f"total_{side}_tokens"] = round(mean * saved["completed"])
    return saved


def calibrated(own: list[Run], scratch: Path) -> tuple[list[Point], float | None]:
    """The other runs' points, and the fit's scatter. If the files are refused, they are not calibrated."""
    own = sorted(
        own, key=lambda run: (float(run.row["concurrency"] or run.row["request_rate"]), run.row["run_id"])
    )
    chosen = [own[0], own[len(own) // 2], own[-1]]
    files = [scratch / f"{index}.json" for index in range(len(chosen))]
    for run, file in zip(chosen, files, strict=True):
        file.write_text(json.dumps(as_saved(run, scratch)))
    options, flags = parted(chosen[-1], scratch)
    deployment = [word for pair in options.items() if pair[0] not in LOAD_OPTIONS for word in pair]
    flags = [
        word for i, word in enumerate(flags) if not any(map(CONTEXT_FLAG.match, flags[max(i - 1, 0) : i + 1]))
    ]
    out = scratch / "calibration.json"
    line = [WARPTIME, "calibrate", *deployment, *map(str, files), "--out", str(out), "--", *flags]
    done = subprocess.run(line, capture_output=True, text=True)
    print(own[0].row["run_id"], done.stdout, done.stderr, file=sys.stderr)
    more = [] if done.returncode else ["--calibration", out]
    points = [point for run in own if run not in chosen for point in run.points(scratch, *more)]
    return points, None if done.returncode else json.loads(out.read_text())["scatter"]


def calibrated_errors(_: Path) -> Iterator[Figure]:
    """It also rewrites RESULTS.md's table, and the margin of a calibrated plan."""
    outcomes = runs.in_parallel(calibrated, deployments())
    points = [point for own, _ in outcomes for point in own]
    scores = [score for score in SCORES if score.figure in TARGETS]
    rows = [
        [
            source,
            str(sum(own[0].row["source"] == source for own, _ in outcomes)),
            str(sum(own[0].row["source"] == source and scatter is None for own, scatter in outcomes)),
            str(len(grouped(group, "run_id"))),
            *(f"{score.by_source(points)[source]:.1f}%" for score in scores),
        ]
        for (source,), group in grouped(points, "source").items()
    ]
    pooled = [f"{s.of_source(point for point in points if point.figure == s.figure):.1f}%" for s in scores]
    rows += [["Mean of the sources", "", "", "", *(f"{score.value(points):.1f}%" for score in scores)]]
    rows += [["Median of all runs", "", "", "", *pooled]]
    rewrite_table(
        "calibrated", markdown(["Source", "Deployments", "Refused", "Other runs", *TARGETS], rows, 1)
    )
    close = [own for own, scatter in outcomes if scatter is not None and scatter <= CLOSE_FIT]
    write_calibrated([point for own in close for point in own if point.figure == "TPOT"])
    for score in scores:
        error, target = score.value(points), TARGETS[score.figure]
        yield Figure(f"{score.title} after calibration", error, f"<= {target}%", error <= target)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [calibrated_errors]
