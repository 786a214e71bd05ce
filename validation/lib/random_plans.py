"""Seeded questions for `plan`, and replays of its answers on loads that it has not seen."""

import json
import math
import random
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from comparison import estimate
from harness import WARPTIME, Result, words

REPLAYED_REQUESTS, MORE_LOAD = 40000, 1.08
# Each with a number that scales its loads.
MODELS = {
    "llama-3.2-3b": 2.0,
    "llama-3.1-8b": 1.0,
    "qwen3-30b-a3b": 0.7,
    "qwen3-32b": 0.3,
    "mixtral-8x7b": 0.4,
    "llama-3.1-70b": 0.2,
}
GPUS = ("h100-sxm", "h200-sxm", "b200", "a100-sxm-80gb", "h100-pcie", "h100-nvl", "l40s", "rtx-4090")
LENGTHS = (
    "--workload chat",
    "--workload code",
    "--workload summarize",
    "--input-len 100:3000 --output-len 20:400",
    "--input-len 1000 --output-len 100",
)
FIRST_TOKEN = ("ttft:p99:1000", "ttft:p99:2000", "ttft:p99:5000", "ttft:p90:1000", "ttft:mean:600")
LATER_TOKENS = ("tpot:p90:50", "tpot:p50:40", "tpot:p99:100", "itl:p99:200", "e2el:p95:30000")


@dataclass(frozen=True)
class Load:
    options: list[object]
    counts: Callable[[int], bool] | None = None
    """Of requests by their index. The objectives must hold over these: a peak, or all after the opening."""
    as_a_whole: bool = True


LoadMaker = Callable[[int, float, bool], Load]
"""From a seed, a factor on the load, and whether it is for the replay."""


def drawn(lengths: str, rate: float, burstiness: float, seed: int, more: float, replay: bool) -> Load:
    options = f"{lengths} --request-rate {rate * more} --burstiness {burstiness} --seed {seed}"
    return Load([options, f"--num-prompts {REPLAYED_REQUESTS}" * replay])


def closed(lengths: str, users: int, seed: int, more: float, replay: bool) -> Load:
    users = math.ceil(users * more)
    options = f"{lengths} --max-concurrency {users} --seed {seed}"
    return Load([options, f"--num-prompts {REPLAYED_REQUESTS}" * replay], lambda index: index >= users, False)


def peaked(path: Path, rate: float, height: float, day: int, seed: int, more: float, replay: bool) -> Load:
    """In each `day` of requests, a quarter come at `height` times the rate."""

    def in_peak(index: int) -> bool:
        return 0.5 <= index % day / day < 0.75

    rng, at_s, lines = random.Random(seed), 0.0, ["arrived_at,num_prefill_tokens,num_decode_tokens"]
    for index in range(REPLAYED_REQUESTS if replay else day):
        at_s += rng.expovariate(rate * more * (height if in_peak(index) else 1))
        prompt, output = min(rng.lognormvariate(6.5, 0.9), 12000), min(rng.lognormvariate(4.8, 0.7), 2000)
        lines.append(f"{at_s:.6f},{math.ceil(prompt)},{math.ceil(output)}")
    path.write_text("\n".join(lines))
    return Load(["--trace", path], in_peak)


def question(seed: int, scratch: Path) -> tuple[str, str, LoadMaker]:
    """The model with its engine and objectives, the GPU, and the load."""
    rng = random.Random(seed)
    model, lengths = rng.choice(list(MODELS)), rng.choice(LENGTHS)
    size = MODELS[model] * 2 ** rng.uniform(0, 6)
    loads: list[LoadMaker] = [
        partial(drawn, lengths, round(3 * size, 2), 1),
        partial(drawn, lengths, round(3 * size, 2), rng.choice((0.2, 0.5))),
        partial(closed, lengths, math.ceil(16 * size)),
        partial(peaked, scratch / f"{seed}.csv", 1.5 * size, rng.choice((2, 3, 5)), rng.choice((4000, 8000))),
    ]
    first, later = rng.choice(FIRST_TOKEN), rng.choice(LATER_TOKENS)
    slos = " ".join(f"--slo {slo}" for slo in rng.choice(([first], [first, later], [first, later], [later])))
    engine = rng.choice(("vllm", "vllm", "vllm", "sglang"))
    return f"--model {model} --engine {engine} {slos}", rng.choice(GPUS), loads[seed % len(loads)]


def value_ms(result: Result, slo: Result, counts: Callable[[int], bool]) -> float:
    columns = zip(result["ttfts"], result["e2els"], result["output_lens"], strict=True)
    values = [
        math.inf
        if first is None
        else {"ttft": first, "e2el": last, "tpot": (last - first) / max(tokens - 1, 1)}[slo["metric"]]
        for index, (first, last, tokens) in enumerate(columns)
        if counts(index)
    ]
    if slo["statistic"] == "mean":
        return 1000 * statistics.fmean(values)
    return float(1000 * sorted(values)[len(values) * int(slo["statistic"][1:]) // 100])


def meets(fleet: Result, part: float, asked: str, load: Load) -> bool:
    """With that part of each pool's replicas."""
    *prefill, serving = fleet.get("pools", [fleet])
    layout = [f"--{key} {serving[key]}" for key in ("gpu", "tp", "pp", "dp", "ep")]
    layout.append(f"--replicas {max(1, int(serving['replicas'] * part))}")
    for pool in prefill:
        layout += [f"--prefill-{key} {pool[key]}" for key in ("gpu", "tp", "dp", "ep")]
        layout.append(f"--prefill-replicas {max(1, int(pool['replicas'] * part))}")
    result = estimate(asked, *layout, *load.options, "--", *map(Path, serving["engine_flags"]))

    def is_met(slo: Result) -> bool:
        if not load.counts or slo["metric"] == "itl":
            return bool(slo["met"])
        return (slo["met"] or not load.as_a_whole) and value_ms(result, slo, load.counts) <= slo["limit_ms"]

    return result["keeps_up"] is not False and all(map(is_met, result["slos"]))


@dataclass(frozen=True)
class Outcome:
    seed: int
    command: str
    label: str
    replicas: int
    holds: bool
    half_would_do: bool


def outcome(scratch: Path, seed: int) -> Outcome | None:
    """None if no fleet will do."""
    asked, gpu, make_load = question(seed, scratch)
    options = words("plan --json - --gpu", gpu, asked, *make_load(seed, 1, False).options)
    done = subprocess.run([WARPTIME, *options], capture_output=True, text=True)
    if done.returncode == 3:
        return None
    if done.returncode:
        raise RuntimeError(f"{' '.join(options)}: {done.stderr}")
    plan = json.loads(done.stdout)
    fleet, load = plan["candidates"][plan["recommended"]], make_load(seed + 10**6, MORE_LOAD, True)
    replicas = sum(pool["replicas"] for pool in fleet.get("pools", [fleet]))
    holds, half_would_do = meets(fleet, 1, asked, load), replicas > 3 and meets(fleet, 0.5, asked, load)
    return Outcome(seed, " ".join(options), fleet["label"], replicas, holds, half_would_do)


def outcomes(wanted: int, scratch: Path, first_seed: int = 0) -> list[Outcome]:
    found: list[Outcome] = []
    seeds = count(first_seed)
    with ThreadPoolExecutor(2) as pool:
        while len(found) < wanted:
            batch = [next(seeds) for _ in range(wanted - len(found))]
            found += filter(None, pool.map(partial(outcome, scratch), batch))
    return found
