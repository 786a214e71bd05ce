"""Replays other people's measurements of physical servers through `estimate`, and reports its errors.

Nothing is fitted to these rows. Each gets the flags that were published for it, and otherwise the defaults of
the modelled engine, although it ran an older release.
"""

import csv
import json
import math
import shlex
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from comparison import estimate
from harness import Figure, Result, equal, shared_file

Row = dict[str, str]
# The estimate and the measurement of each figure.
Pairs = dict[str, tuple[float, str]]

# The power runs did not publish their prompts.
ASSUMED_PROMPT_TOKENS = "256:768"
LLMSERVINGSIM_CACHE = "--block-size 16 --num-gpu-blocks-override 2588"


def replay(row: Row, load: list[object], flags: str) -> Result:
    model = shared_file(f"models/{row['model_config']}")
    layout = [f"--{name} {row[name]}" for name in ("tp", "pp", "dp", "ep") if row.get(name)]
    if row["dtype"] == "fp8" and "FP8" not in row["model_config"]:
        flags += " --quantization fp8"
    hardware = f"--gpu {row['gpu']} --engine {row['engine']}"
    # As paths, the flags stay whole.
    return estimate("--model", model, hardware, *layout, *load, "--", *map(Path, shlex.split(flags)))


def write_trace(path: Path, requests: list[tuple[float, int, int, list[int]]]) -> Path:
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    path.write_text("".join(json.dumps(dict(zip(keys, request, strict=True))) + "\n" for request in requests))
    return path


def recorded_requests(run_id: str) -> list[tuple[float, int, int, list[int]]]:
    """Shared prefixes are rounded down to the trace format's blocks of 512 tokens."""
    requests: list[tuple[float, int, int, list[int]]] = []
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


def online(row: Row, scratch: Path) -> Pairs:
    """Of ShareGPT runs only the mean lengths are known, so every request gets those."""
    flags = row["flags"]
    load: list[object]
    if row["load"] == "replay":
        load = ["--trace", write_trace(scratch / "trace.jsonl", recorded_requests(row["run_id"]))]
        flags += f" {LLMSERVINGSIM_CACHE}"
    else:
        load = [f"--input-len {lengths(row, 'input_tokens')} --output-len {lengths(row, 'output_tokens')}"]
        options = {
            "num-prompts": "requests",
            "max-concurrency": "concurrency",
            "request-rate": "request_rate",
        }
        load += [f"--{option} {row[key]}" for option, key in options.items() if row[key]]
    result = replay(row, load, flags)
    statistic = {"p50": "median", "mean": "mean"}[row["statistic"]]
    return {
        "TPOT": (result[f"{statistic}_tpot_ms"], row["tpot_ms"]),
        "TTFT": (result[f"{statistic}_ttft_ms"], row["ttft_ms"]),
        "throughput": (result["output_throughput"], row["output_tokens_per_s"]),
    }


def static(row: Row, scratch: Path) -> Pairs:
    """These had no HTTP server, and SGLang's had no scheduler either: its whole batch is one step."""
    requests: list[tuple[float, int, int, list[int]]] = [
        (0, int(prompt), int(row["output_tokens"]), []) for prompt in row["input_lengths"].split()
    ]
    one_step = "--chunked-prefill-size -1 --max-prefill-tokens 1m --mem-fraction-static 0.95"
    trace = write_trace(scratch / "trace.jsonl", requests)
    result = replay(row, ["--host-speed inf --trace", trace], one_step if row["engine"] == "sglang" else "")
    return {
        "total": (1000 * result["duration"], row["total_ms"]),
        "prefill": (1000 * max(result["ttfts"]), row["prefill_ms"]),
        "decode step": (result["median_itl_ms"], row["decode_step_ms"]),
    }


def power(row: Row, _: Path) -> Pairs:
    """The batch is held at the size that the run reached. Filling and draining it count too."""
    batch, output = round(float(row["mean_batch"])), float(row["mean_output_tokens"])
    load = f"--input-len {ASSUMED_PROMPT_TOKENS} --output-len {round(output / 2)}:{round(1.5 * output)}"
    flags = f"--max-num-seqs {row['max_num_seqs']} --max-num-batched-tokens 8192"
    result = replay(row, [load, f"--max-concurrency {batch} --num-prompts {10 * batch}"], flags)
    return {
        "power": (result["power_per_gpu_w"], row["power_per_gpu_w"]),
        "energy a token": (result["joules_per_output_token"], row["joules_per_output_token"]),
        "median ITL": (result["median_itl_ms"], row["itl_p50_ms"]),
    }


def replay_table(predict: Callable[[Row, Path], Pairs], scratch: Path) -> Iterator[Figure]:
    """Each row's figures go to standard error."""
    with open(shared_file(f"serving/{predict.__name__}.csv")) as file:
        rows = [row for row in csv.DictReader(file) if row["core"] == "true"]
    errors: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        try:
            pairs = {
                name: (ours, float(text)) for name, (ours, text) in predict(row, scratch).items() if text
            }
        except RuntimeError as error:
            yield Figure(f"not replayed: {row['run_id']}", math.nan, str(error), False)
            continue
        for name, (ours, measured) in pairs.items():
            errors[f"{row['source']}, {row['engine']}: {name}"].append(100 * (ours / measured - 1))
        errors["replayed"].append(0)
        print(
            row["run_id"],
            *(f"| {name} {a:.4g} for {b:.4g}" for name, (a, b) in pairs.items()),
            file=sys.stderr,
        )
    yield equal("rows replayed", len(errors.pop("replayed", [])), len(rows))
    tpots = [percent for name, percents in errors.items() if name.endswith("TPOT") for percent in percents]
    if len(tpots) > 1:
        deciles = statistics.quantiles((100 / (100 + percent) for percent in tpots), n=10)
        for percentile in (10, 50, 90):
            ratio = deciles[percentile // 10 - 1]
            yield Figure(
                f"measured over estimated TPOT, p{percentile}", ratio, "no target", math.isfinite(ratio)
            )
    for name, percents in sorted(errors.items()):
        error_percent, bias = statistics.mean(map(abs, percents)), statistics.mean(percents)
        detail = f"mean absolute %, with a bias of {bias:+.1f}% over {len(percents)} rows; no target yet"
        yield Figure(name, error_percent, detail, math.isfinite(error_percent))


def measured_servers(scratch: Path) -> Iterator[Figure]:
    yield from replay_table(online, scratch)


def measured_batches(scratch: Path) -> Iterator[Figure]:
    yield from replay_table(static, scratch)


def measured_power(scratch: Path) -> Iterator[Figure]:
    yield from replay_table(power, scratch)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [measured_servers, measured_batches, measured_power]
