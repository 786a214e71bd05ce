"""Other people's measurements of physical GPUs, as options for warptime and figures to compare.

Each run gets the flags that were published for it, and its release.
"""

import csv
import json
import math
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Result, shared_file

Row = dict[str, str]
Request = tuple[float, int, int, list[int]]

# The power runs did not publish their prompts.
ASSUMED_PROMPT_TOKENS = "256:768"
LLMSERVINGSIM_CACHE = "--num-gpu-blocks-override 2588"
# An open loop is saturated if it completes less than this share of the rate that it is offered.
SATURATED_BELOW = 0.8


@dataclass(frozen=True)
class Point:
    row: Row
    figure: str
    predicted: float
    measured: float

    @property
    def error(self) -> float:
        return 100 * (self.predicted / self.measured - 1)


@dataclass(frozen=True)
class Table:
    name: str
    load: Callable[[Row, Path], tuple[list[object], str]]
    """The options of a row's load, and the engine's flags."""
    figures: Callable[[Row, Result], dict[str, tuple[float, str]]]
    """Each prediction, with the cell that has its measurement."""

    def rows(self) -> list[Row]:
        with open(shared_file(f"serving/{self.name}.csv")) as file:
            return [row for row in csv.DictReader(file) if row["core"] == "true"]

    def deployment(self, row: Row) -> list[object]:
        layout = [f"--{name} {row[name]}" for name in ("tp", "pp", "dp", "ep") if row.get(name)]
        model = ["--model", shared_file(f"models/{row['model_config']}")]
        return [*model, f"--gpu {row['gpu']} --engine {row['engine']}", *layout]

    def load_and_flags(self, row: Row, scratch: Path) -> list[object]:
        load, flags = self.load(row, scratch)
        if row["dtype"] == "fp8" and "FP8" not in row["model_config"]:
            flags += " --quantization fp8"
        # As paths, the flags stay whole.
        return [*load, "--", *map(Path, shlex.split(flags))]

    def options(self, row: Row, scratch: Path) -> list[object]:
        release = f"--engine-version {row['engine_version']}"
        return [*self.deployment(row), release, *self.load_and_flags(row, scratch)]

    def points(self, row: Row, result: Result) -> list[Point]:
        figures = self.figures(row, result).items()
        return [Point(row, name, ours, float(cell)) for name, (ours, cell) in figures if cell]


def write_trace(path: Path, requests: list[Request]) -> Path:
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    path.write_text("".join(json.dumps(dict(zip(keys, request, strict=True))) + "\n" for request in requests))
    return path


def recorded_requests(run_id: str) -> list[Request]:
    """Shared prefixes are rounded down to the trace format's blocks of 512 tokens."""
    requests: list[Request] = []
    with open(shared_file(f"serving/requests/{run_id}.csv")) as file:
        for index, row in enumerate(csv.DictReader(file)):
            prompt, shared = int(row["input_tokens"]), int(row["shared_prefix_tokens"]) // 512
            blocks = [1000 * index + block for block in range(math.ceil(prompt / 512))]
            if shared:
                blocks[:shared] = requests[int(row["shared_with_row"])][3][:shared]
            requests.append((1000 * float(row["queued_s"]), prompt, int(row["output_tokens"]), blocks))
    return requests


def lengths(row: Row, key: str) -> str:
    tokens = round(float(row[key]))
    return f"{math.floor(0.8 * tokens)}:{tokens}" if row["lengths"] == "uniform_0.8_1.0" else str(tokens)


def online_load(row: Row, scratch: Path) -> tuple[list[object], str]:
    """Of ShareGPT runs only the mean lengths are known, so every request gets those."""
    if row["load"] == "replay":
        trace = write_trace(scratch / "trace.jsonl", recorded_requests(row["run_id"]))
        return ["--trace", trace], f"{row['flags']} {LLMSERVINGSIM_CACHE}"
    options = {"num-prompts": "requests", "max-concurrency": "concurrency", "request-rate": "request_rate"}
    return [
        f"--input-len {lengths(row, 'input_tokens')} --output-len {lengths(row, 'output_tokens')}",
        *(f"--{option} {row[key]}" for option, key in options.items() if row[key]),
    ], row["flags"]


def is_limited_by_the_server(row: Row) -> bool:
    """Otherwise its throughput is only the offered load's."""
    if row["load"] != "open":
        return True
    offered = float(row["request_rate"]) * float(row["output_tokens"])
    return float(row["output_tokens_per_s"]) < SATURATED_BELOW * offered


def online_figures(row: Row, result: Result) -> dict[str, tuple[float, str]]:
    statistic = {"p50": "median", "mean": "mean"}[row["statistic"]]
    throughput = row["output_tokens_per_s"] if is_limited_by_the_server(row) else ""
    return {
        "TPOT": (result[f"{statistic}_tpot_ms"], row["tpot_ms"]),
        "throughput": (result["output_throughput"], throughput),
        "TTFT": (result[f"{statistic}_ttft_ms"], row["ttft_ms"]),
        "p99 TTFT": (result["p99_ttft_ms"], row["ttft_p99_ms"]),
    }


def static_load(row: Row, scratch: Path) -> tuple[list[object], str]:
    """The whole batch is prefilled in one step, and with no host time, which would part it."""
    requests: list[Request] = [
        (0, int(prompt), int(row["output_tokens"]), []) for prompt in row["input_lengths"].split()
    ]
    one_step = {
        "sglang": "--chunked-prefill-size -1 --max-prefill-tokens 1000000 --mem-fraction-static 0.95",
        "vllm": "--no-enable-chunked-prefill --max-num-batched-tokens 131072",
    }
    return ["--host-speed inf --trace", write_trace(scratch / "trace.jsonl", requests)], one_step[
        row["engine"]
    ]


def static_figures(row: Row, result: Result) -> dict[str, tuple[float, str]]:
    return {
        "total": (1000 * result["duration"], row["total_ms"]),
        "prefill": (1000 * max(result["ttfts"]), row["prefill_ms"]),
        "decode step": (result["median_itl_ms"], row["decode_step_ms"]),
    }


def power_load(row: Row, _: Path) -> tuple[list[object], str]:
    """The batch is held at the size that the run reached. Filling and draining it count too."""
    batch, output = round(float(row["mean_batch"])), float(row["mean_output_tokens"])
    load = f"--input-len {ASSUMED_PROMPT_TOKENS} --output-len {round(output / 2)}:{round(1.5 * output)}"
    flags = f"--max-num-seqs {row['max_num_seqs']} --max-num-batched-tokens 8192 --async-scheduling"
    return [load, f"--max-concurrency {batch} --num-prompts {10 * batch}"], flags


def power_figures(row: Row, result: Result) -> dict[str, tuple[float, str]]:
    return {
        "power": (result["power_per_gpu_w"], row["power_per_gpu_w"]),
        "energy a token": (result["joules_per_output_token"], row["joules_per_output_token"]),
        "median ITL": (result["median_itl_ms"], row["itl_p50_ms"]),
    }


ONLINE = Table("online", online_load, online_figures)
STATIC = Table("static", static_load, static_figures)
POWER = Table("power", power_load, power_figures)


def describe(row: Row) -> str:
    layout = f"TP{row['tp']}" + (f" x PP{row['pp']}" if row.get("pp", "1") != "1" else "")
    loads = {
        "concurrency": "{:g} at a time",
        "request_rate": "{:g}/s",
        "batch": "batch of {:g}",
        "mean_batch": "batch of {:.0f}",
        "requests": "{:g} at once",
    }
    load = next(text.format(float(row[key])) for key, text in loads.items() if row.get(key))
    if row.get("input_tokens"):
        load += f", {float(row['input_tokens']):.0f} in and {float(row['output_tokens']):.0f} out"
    model = row["run_id"].removeprefix(f"{row['source']}.").partition(f".{row['gpu']}.")[0]
    return f"{model} {row['dtype']}, {row['gpu']} {layout}, {row['engine']} {row['engine_version']}, {load}"
