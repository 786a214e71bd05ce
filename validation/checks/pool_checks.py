"""Separate prefill pools and wide experts: `estimate` against the real engine and against published runs."""

import csv
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import disaggregated
from comparison import estimate
from engine_runs import Run, real
from harness import (
    ROOT,
    WARPTIME,
    Figure,
    at_least,
    below,
    engine_on_path,
    equal,
    markdown,
    rewrite_table,
    shared_file,
    within,
    words,
)
from published import Point, Row
from scores import grouped

# What CI holds later versions to, on a sample of the runs.
BASELINE = ROOT / "validation" / "disaggregated_errors.json"
TOLERANCES = {"median_tpot_ms": 5, "output_throughput": 5, "median_ttft_ms": 15}
# Eight layers of Llama-3.1-70B and of Mixtral-8x22B. The GPU's steps are as long as a whole small model's.
MODELS = ROOT / "validation" / "models"
ONE_AND_ONE = Run(
    "1 + 1",
    MODELS / "llama-8-layers",
    "--gpu h100-sxm --prefill-replicas 1",
    "--max-num-seqs 16",
    "--input-len 512:1536 --output-len 64:192 --num-prompts 64 --request-rate 10",
)
TWO_AND_ONE = replace(
    ONE_AND_ONE,
    name="2 + 1",
    deployment="--gpu h100-sxm --prefill-replicas 2 --prefill-gpu h200-sxm --network 8x100",
)
UNEQUAL = replace(
    ONE_AND_ONE, name="1 + TP2", deployment="--gpu h100-sxm --tp 2 --prefill-replicas 1 --prefill-tp 1"
)
WIDE = replace(
    ONE_AND_ONE,
    name="DP4 x EP4",
    model=MODELS / "mixtral-8-layers",
    deployment="--gpu h100-sxm --dp 4 --ep 4",
)
PLAN = (
    "plan --model deepseek-v3 --input-len 1024 --output-len 1024 --request-rate 100 --slo ttft:p99:5000",
    "--slo tpot:p90:40 --gpu h200-sxm,b200,gb200 --json -",
)
# An H100's steps are too long for this TPOT, and it prefills for less than an H200.
TWO_TYPES = (
    "plan --gpu h100-sxm,h200-sxm --tp 1 --prefill-pool only --input-len 512:1536 --output-len 64:192",
    "--request-rate 2 --slo ttft:p90:200 --slo tpot:p90:4.6 --confidence 0.5 --confirm 1 --json -",
)


def agrees(run: Run) -> Iterator[Figure]:
    result, ours = real(run), estimate(*run.options())
    yield equal(f"{run.name}: completed", result["completed"], result["num_prompts"])
    yield below(f"{run.name}: unknown GPU time, %", 100 * result["gpu_time_share"]["unknown"], 3)
    for key, percent in TOLERANCES.items():
        yield within(f"{run.name}: estimated {key}", ours[key], result[key], percent)


def separate_pools(_: Path) -> Iterator[Figure]:
    yield from agrees(ONE_AND_ONE)
    yield from agrees(TWO_AND_ONE)
    yield from agrees(UNEQUAL)


def wide_experts(_: Path) -> Iterator[Figure]:
    yield from agrees(WIDE)


def table(points: list[Point]) -> str:
    def cells(own: list[Point]) -> list[str]:
        biases = [
            statistics.median(p.error for p in own if p.figure == name) for name in disaggregated.FIGURES
        ]
        errors = [disaggregated.median_error(own, name) for name in disaggregated.FIGURES]
        pairs = (f"{error:.1f} ({bias:+.0f})" for error, bias in zip(errors, biases, strict=True))
        return [str(len(grouped(own, "run_id"))), *pairs]

    kinds = {"DP attention": True, "Tensor parallelism": False}
    rows = [
        [name, *cells([p for p in points if (p.row["dp"] != "1") == wide])] for name, wide in kinds.items()
    ]
    return markdown(["Decode pool", "Runs", *disaggregated.FIGURES], [*rows, ["All", *cells(points)]], 1)


def disaggregated_errors(_: Path) -> Iterator[Figure]:
    """It also rewrites RESULTS.md's table and the baseline. Each run's figures go to standard error."""
    points = []
    for row in disaggregated.rows():
        own = disaggregated.points(row)
        print(
            row["run_id"],
            *(f"| {p.figure} {p.predicted:.4g} for {p.measured:.4g}" for p in own),
            file=sys.stderr,
        )
        points += own
    rewrite_table("disaggregated", table(points))
    sampled = [point for point in points if point.row in disaggregated.sample()]
    errors = {name: round(disaggregated.median_error(sampled, name), 1) for name in disaggregated.FIGURES}
    BASELINE.write_text(json.dumps(errors, indent=2) + "\n")
    error = disaggregated.median_error(points, "TPOT")
    yield Figure("Median TPOT error", error, f"<= {disaggregated.TARGET}%", error <= disaggregated.TARGET)


def split_figures(row: Row) -> dict[str, tuple[float, float]]:
    """Each as estimated and as measured. Answers get from 1 to twice their mean length, which is known."""
    result = estimate(
        *("--model", shared_file(f"models/{row['model_config']}"), "--gpu h200-sxm --engine sglang"),
        *disaggregated.pools(row),
        f"--engine-version 0.5.3 --router round-robin --num-prompts {row['requests']}",
        f"--input-len {float(row['input_tokens']):.0f} --output-len 1:{2 * float(row['output_tokens']):.0f}",
        f"--max-concurrency {row['concurrency']}",
    )
    return {
        "TPOT": (result["median_tpot_ms"], float(row["tpot_ms"])),
        "throughput": (result["output_throughput"], float(row["output_tokens_per_s"])),
    }


def pool_splits(_: Path) -> Iterator[Figure]:
    """Four replicas as 1 + 3, 2 + 2 and 3 + 1, under nine loads."""
    loads: dict[tuple[str, ...], dict[str, dict[str, tuple[float, float]]]] = {}
    with open(shared_file("frontier/online.csv")) as file:
        for row in csv.DictReader(file):
            if row["source"] == "dstack":
                load = tuple(Path(row["origin"]).name.split("_")[1:4])
                loads.setdefault(load, {})[row["prefill_workers"]] = split_figures(row)

    def alike(own: dict[str, dict[str, tuple[float, float]]], figure: str) -> bool:
        ours, theirs = (
            [split for _, split in sorted((own[s][figure][side], s) for s in own)] for side in (0, 1)
        )
        return ours == theirs

    for figure in ("TPOT", "throughput"):
        same = sum(alike(own, figure) for own in loads.values())
        yield equal(f"Loads with the measured order of {figure}", same, len(loads))


def wide_plan(_: Path) -> Iterator[Figure]:
    start = time.monotonic()
    done = subprocess.run([WARPTIME, *words(*PLAN)], capture_output=True, text=True, check=True)
    yield below("Seconds", time.monotonic() - start, 60)
    yield at_least("Lines of progress", done.stderr.count(": estimate "), 1)
    pooled = [fleet for fleet in json.loads(done.stdout)["candidates"] if fleet["kind"] == "prefill_decode"]
    yield at_least("Candidates with a prefill pool", len(pooled), 1)


def pools_confirmed(_: Path) -> Iterator[Figure]:
    command = [WARPTIME, *words(*TWO_TYPES, "--model", ONE_AND_ONE.model, "--", ONE_AND_ONE.flags)]
    with engine_on_path("vllm"):
        fleet = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["candidates"][
            0
        ]
    confirmation, served = fleet["confirmation"], fleet.get("confirmed", {})
    yield equal("The cheapest fleet passed", confirmation["status"] == "passed", True)
    types = served.get("prefill_gpu"), served.get("gpu")
    yield equal("The engine prefilled on H100s and decoded on H200s", types == ("h100-sxm", "h200-sxm"), True)
    for slo in confirmation.get("slos", []):
        percent = TOLERANCES[f"median_{slo['metric']}_ms"]
        yield within(f"Estimated p90 {slo['metric']}", slo["estimated_ms"], slo["measured_ms"], percent)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [
    separate_pools,
    wide_experts,
    disaggregated_errors,
    pool_splits,
    wide_plan,
    pools_confirmed,
]
