"""Replays some of the published runs on the real engines, and rewrites their table in RESULTS.md."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from comparison import estimate
from engine_runs import kept_bench
from harness import Figure, at_least, equal, markdown, rewrite_table, words
from published import ONLINE, POWER, STATIC, Point, Row, Table, describe
from scores import SCORES

# Chosen for their spread and for being short, before any was run.
RUN_IDS = (
    "gpustack.qwen3-8b.h100-sxm.vllm.tp1.004",
    "gpustack.qwen3-8b.h100-sxm.vllm.tp1.001",
    "gpustack.qwen3-8b.h100-sxm.sglang.tp1.001",
    "gpustack.qwen3-14b.a100-sxm-80gb.vllm.tp1.006",
    "gpustack.qwen3-14b.a100-sxm-80gb.vllm.tp1.004",
    "llmservingsim.llama-3.1-8b.rtx-4090.vllm.tp1.001",
    "vllm-cost-meter.llama-3.1-8b.h100-nvl.vllm.tp1.002",
    "vllm-cost-meter.llama-3.1-8b.h100-nvl.vllm.tp1.001",
    "vllm-cost-meter.llama-3.1-8b.h100-nvl.vllm.tp1.008",
    "vllm-cost-meter.mixtral-8x7b.a100-pcie-80gb.vllm.tp2.006",
    "vllm-cost-meter.mixtral-8x7b.a100-pcie-80gb.vllm.tp2.002",
    "vllm-cost-meter.qwen3-30b-a3b.a100-pcie-80gb.vllm.tp1.006",
    "inferencex.llama-3.1-70b.h200-sxm.vllm.tp1.015",
    "inferencex.llama-3.1-70b.h200-sxm.vllm.tp1.006",
    "inferencex.llama-3.1-70b.h100-sxm.vllm.tp2.006",
    "inferencex.llama-3.1-70b.h200-sxm.vllm.tp2.010",
    "inferencex.llama-3.1-70b.h100-sxm.vllm.tp4.009",
    "pipeweave.qwen2.5-14b.a40.sglang.tp1.002",
    "pipeweave.qwen3-32b.a100-sxm-80gb.sglang.tp2.002",
    "ml-energy.qwen3-14b.h100-sxm.vllm.tp1.007",
    "ml-energy.llama-3.1-70b.h100-sxm.vllm.tp4.002",
)
# What the real engine needs in order to fit, beyond the published flags.
UNPUBLISHED_FLAGS = {
    "vllm-cost-meter.qwen3-30b-a3b.a100-pcie-80gb.vllm.tp1.006": ["--max-model-len 8192"],
    "pipeweave.qwen2.5-14b.a40.sglang.tp1.002": ["--mem-fraction-static 0.82"],
    "pipeweave.qwen3-32b.a100-sxm-80gb.sglang.tp2.002": ["--mem-fraction-static 0.82"],
}
# `bench` runs the pinned vLLM, so flags restore its earlier defaults. Each has the last release that had it.
EARLIER_DEFAULTS = {
    "--no-async-scheduling": (0, 13),
    "--gpu-memory-utilization 0.9": (0, 19),
    "--block-size 16": (0, 19),
}
COLUMNS = ("TPOT", "throughput", "TTFT", "p99 TTFT", "total", "power")


def replay(table: Table, row: Row, scratch: Path) -> tuple[list[Point], list[Point], int]:
    """The points of the engine and of `estimate`, and the engine's failed requests."""
    release = tuple(map(int, row["engine_version"].split(".")[:2]))
    earlier = [flag for flag, last in EARLIER_DEFAULTS.items() if row["engine"] == "vllm" and release <= last]
    options = [
        *table.deployment(row),
        *table.load_and_flags(row, scratch, " ".join(earlier)),
        *UNPUBLISHED_FLAGS.get(row["run_id"], []),
    ]
    signature = " ".join(Path(word).name for word in words(*options))
    result = kept_bench(row["run_id"], signature, options)
    return table.points(row, result), table.points(row, estimate(*options)), result["failed"]


def published_on_engines(scratch: Path) -> Iterator[Figure]:
    rows = {row["run_id"]: (table, row) for table in (ONLINE, STATIC, POWER) for row in table.rows()}
    points: list[Point] = []
    lines, failed = [], 0
    for table, row in map(rows.__getitem__, RUN_IDS):
        try:
            real, estimated, failures = replay(table, row, scratch)
        except subprocess.CalledProcessError as error:
            yield Figure(f"not served: {row['run_id']}", error.returncode, "= 0", False)
            continue
        cells = {a.figure: f"{a.error:+.0f} ({b.error:+.0f})" for a, b in zip(real, estimated, strict=True)}
        lines.append([row["source"], describe(row), *(cells.get(column, "") for column in COLUMNS)])
        points, failed = points + real, failed + failures
    header = ["Source", "Run", "TPOT", "Throughput", "TTFT", "p99 TTFT", "Total", "Power"]
    summary = {score.figure: f"**{score.value(points):.1f}**" for score in SCORES if score.by_source(points)}
    last = ["**Error**", "", *(summary.get(column, "") for column in COLUMNS)]
    rewrite_table("engines", markdown(header, [*lines, last], 2))
    yield at_least("runs", len(lines), 20)
    yield equal("failed requests", failed, 0)
    for score in SCORES:
        yield from score.figures(points)


CHECKS = [published_on_engines]
