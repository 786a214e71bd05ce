"""Other people's runs with separate prefill and decode pools, as options for `estimate`.

The DeepSeek-R1 and Kimi runs did not publish their flags, so all get those that `assumed_flags` gives.
"""

import csv
import statistics
from pathlib import Path

import frontier
from comparison import estimate
from harness import shared_file
from published import Point, Row, lengths

TARGET = 15
FIGURES = ("TPOT", "TTFT")
# Checkpoints with the same shapes, in NVFP4.
FP4_COPIES = {
    "deepseek-ai--DeepSeek-R1": "nvidia--DeepSeek-V3.1-NVFP4",
    "moonshotai--Kimi-K2.5": "nvidia--Kimi-K2.5-NVFP4",
}
# The client sent ten requests for each user. The largest runs get fewer, but three at least.
ROUNDS, FEWEST_ROUNDS, ENOUGH_REQUESTS = 10, 3, 10240


def rows() -> list[Row]:
    with open(shared_file("serving/online.csv")) as file:
        pooled = [row for row in csv.DictReader(file) if row["layout"] == "disaggregated"]
    return [row for row in pooled if row["engine"] in ("vllm", "sglang")]


def sample() -> list[Row]:
    """Every third run of up to 1,024 users."""
    return [row for row in rows() if int(row["concurrency"]) <= 1024][::3]


def pools(row: Row) -> list[str]:
    """Ranks of data-parallel attention are taken to spread their experts, which not all rows say."""
    options = [f"--replicas {row['decode_workers']} --prefill-replicas {row['prefill_workers']}"]
    for pool in ("", "prefill_"):
        tp, dp, ep = (int(row[pool + name]) for name in ("tp", "dp", "ep"))
        degrees = {"tp": tp, "dp": dp, "ep": tp * dp if dp > 1 or ep > 1 else 1}
        options += [f"--{pool.replace('_', '-')}{name} {degree}" for name, degree in degrees.items()]
    return options


def assumed_flags(row: Row) -> str:
    context = int(row["input_tokens"]) + int(row["output_tokens"])
    if row["engine"] == "vllm":
        return (
            f"--kv-cache-dtype fp8 --no-enable-prefix-caching --stream-interval 50 --max-model-len {context}"
        )
    flags = "--kv-cache-dtype fp8_e4m3 --disable-radix-cache --stream-interval 50 --mem-fraction-static 0.95"
    return f"{flags} --cuda-graph-max-bs-decode 1024 --context-length {context}"


def exchange(row: Row, pool: str) -> str:
    """SGLang's DP attention has DeepEP where it spans hosts."""
    host_gpus = 4 if row["gpu"].startswith("gb") else 8
    return f"--moe-a2a-backend {'deepep' if int(row[f'{pool}dp']) > host_gpus else 'none'}"


def options(row: Row) -> list[object]:
    config = row["model_config"]
    model = f"frontier/models/{FP4_COPIES[config]}" if row["dtype"] == "fp4" else f"models/{config}"
    # SGLang shares a chunk out among its ranks.
    prefill_flags = f"--chunked-prefill-size {16384 * int(row['prefill_dp'])} {exchange(row, 'prefill_')}"
    sglang, users = row["engine"] == "sglang", int(row["concurrency"])
    requests = min(ROUNDS * users, max(FEWEST_ROUNDS * users, ENOUGH_REQUESTS))
    return [
        *("--model", shared_file(model)),
        f"--gpu {row['gpu']} --engine {row['engine']} --engine-version {frontier.release_of(row)}",
        *pools(row),
        *(("--prefill-flags", Path(prefill_flags)) if sglang else ()),
        f"--input-len {lengths(row, 'input_tokens')} --output-len {lengths(row, 'output_tokens')}",
        f"--max-concurrency {users} --num-prompts {requests} --",
        assumed_flags(row),
        exchange(row, "") if sglang else "",
    ]


def points(row: Row) -> list[Point]:
    """Raises RuntimeError if the run is refused."""
    result = estimate(*options(row))
    if result["failed"]:
        raise RuntimeError(result["warnings"][-1])
    return [
        Point(row, name, result[f"mean_{name.lower()}_ms"], float(row[f"{name.lower()}_ms"]))
        for name in FIGURES
    ]


def median_error(of: list[Point], figure: str) -> float:
    return statistics.median(abs(point.error) for point in of if point.figure == figure)
