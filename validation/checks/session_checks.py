"""Sessions, with and without a KV cache in host memory: `estimate` against unmodified vLLM, and at scale."""

import json
import os
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from comparison import estimate
from engine_runs import kept_bench
from harness import WARPTIME, Figure, Result, below, equal, within, words

TOLERANCES = {"median_tpot_ms": 5, "output_throughput": 5, "median_ttft_ms": 15, "mean_ttft_ms": 15}
HIT_POINTS = 2
DEPLOYMENT = "--model llama-3.1-8b --gpu h100-sxm"
# Room for 180,000 tokens, and a session that is under way has about 10,000.
SMALL_CACHE = "--max-model-len 32768 --max-num-seqs 32 --kv-cache-memory-bytes 22G"


def write_conversations(path: Path) -> Path:
    """40 sessions of 4 to 10 turns, which share a system prompt and grow from about 8,000 tokens."""
    draw, lines = random.Random(0), []
    for session in range(40):
        tokens = draw.randint(4000, 12000)
        for turn in range(draw.randint(4, 10)):
            ids = [block if block < 4 else 1000 * (session + 1) + block for block in range(tokens // 512)]
            line = {"session_id": session, "input_length": tokens, "output_length": draw.randint(40, 160)}
            lines.append(line | {"hash_ids": ids, "delay": draw.expovariate(1 / 3000) if turn else 0})
            tokens += draw.randint(300, 1200)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def later_ttft_ms(result: Result) -> float:
    """The mean without each user's first turn. Those come all at once, and outweigh the others."""
    in_order = sorted(zip(result["start_times"], result["ttfts"], strict=True))
    return 1000 * statistics.fmean(ttft for _, ttft in in_order[result["users"] :])


def agree(name: str, load: str, flags: str, trace: Path | None = None) -> Iterator[Figure]:
    options = [DEPLOYMENT, load, *(["--trace", trace] if trace else []), "--", flags]
    real, ours = kept_bench(name, f"{DEPLOYMENT} {load} -- {flags}", options), estimate(*options)
    yield equal("requests that the engine failed", real["failed"], 0)
    for key, percent in TOLERANCES.items():
        yield within(key, ours[key], real[key], percent)
    yield within("mean TTFT after the opening wave", later_ttft_ms(ours), later_ttft_ms(real), 15)
    for key in ("prefix_cache_hit_rate", "offload_hit_rate"):
        if key in real:
            found, expected = 100 * ours[key], 100 * real[key]
            target = f"within {HIT_POINTS} points of {expected:.1f}"
            yield Figure(f"{key}, %", found, target, abs(found - expected) <= HIT_POINTS)
    yield below("the simulator's host memory, GB", real["peak_host_memory_bytes"] / 1e9, 4)


def sessions(scratch: Path) -> Iterator[Figure]:
    """Some turns find their history gone. With 24 users the cache thrashes, and no two runs are alike."""
    yield from agree("Sessions", "--users 20", SMALL_CACHE, write_conversations(scratch / "trace.jsonl"))


def sessions_offloaded(scratch: Path) -> Iterator[Figure]:
    trace = write_conversations(scratch / "trace.jsonl")
    yield from agree("Sessions offloaded", "--users 24", f"{SMALL_CACHE} --kv-offloading-size 100", trace)


def agents_offloaded(_: Path) -> Iterator[Figure]:
    """Long prompts, which queue for a cache that holds a third of them. Short pauses fill the batches."""
    load = "--workload agent --users 20 --think-time 8 --num-prompts 200"
    yield from agree(
        "Agents offloaded", load, "--max-num-seqs 32 --kv-cache-memory-bytes 22G --kv-offloading-size 160"
    )


def fits_in_memory(name: str, scratch: Path, *load: object) -> Iterator[Figure]:
    """The result lists every turn, which is much of the memory."""
    result = scratch / "result.json"
    command = [WARPTIME, *words("estimate --replicas 100 --json", result, DEPLOYMENT, *load)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(WARPTIME, command, os.environ, file_actions=quiet), 0)
    yield equal(f"{name}: exit status", status, 0)
    yield equal(f"{name}: completed", json.loads(result.read_text())["completed"], 10**6)
    yield below(f"{name}: memory, GB", usage.ru_maxrss * 1024 / 1e9, 2)
    yield below(f"{name}: CPU time, s", usage.ru_utime + usage.ru_stime, 180)


def million_turns(scratch: Path) -> Iterator[Figure]:
    with open(trace := scratch / "trace.jsonl", "w") as file:
        for session in range(50000):
            for blocks in range(4, 24):
                ids = list(range(100 * session, 100 * session + blocks))
                lengths = {"input_length": 512 * blocks + 9, "output_length": 30}
                print(
                    json.dumps({"session_id": session, "delay": 3000, "hash_ids": ids} | lengths), file=file
                )
    yield from fits_in_memory("a file", scratch, "--users 3000 --trace", trace)
    agents = "--workload agent --users 1500 --num-prompts 1000000 -- --kv-offloading-size 160"
    yield from fits_in_memory("agents", scratch, agents)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [
    sessions,
    sessions_offloaded,
    agents_offloaded,
    million_turns,
]
