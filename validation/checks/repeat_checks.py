"""The same answer however busy the machine is. It should be idle to begin with."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Figure, Result, bench, engine_on_path, within

CHAT = "--gpu h100-sxm --workload chat"
# None of these is among the loads that the prices of counted work are fitted to.
LOADS = {
    "The demo": ("vllm", f"--model llama-3.1-8b {CHAT} --num-prompts 200 --request-rate 5"),
    "Qwen3-0.6B": ("vllm", f"--model qwen3-0.6b {CHAT} --num-prompts 100 --request-rate 20"),
    "Experts": ("vllm", f"--model qwen3-30b-a3b {CHAT} --num-prompts 60 --request-rate 5"),
    "SGLang": ("sglang", f"--model llama-3.1-8b {CHAT} --num-prompts 60 --request-rate 5"),
}
TOLERANCES = {"median_tpot_ms": 0.5, "median_ttft_ms": 2, "p99_ttft_ms": 2}
CHURN = "a, b = bytearray(64 << 20), bytearray(64 << 20)\nwhile True: a[:] = b"


@contextlib.contextmanager
def churning_loops() -> Iterator[None]:
    loops = [subprocess.Popen([sys.executable, "-c", CHURN]) for _ in range(4)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def agrees(name: str, result: Result, idle: Result) -> Iterator[Figure]:
    for key, percent in TOLERANCES.items():
        yield within(f"{name}: {key}", result[key], idle[key], percent)


def repeatable(_: Path) -> Iterator[Figure]:
    """The first run fills the caches."""
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    for name, (engine, load) in LOADS.items():
        options = ("--engine", engine, load)
        with engine_on_path(engine):
            bench(load.split(" --num-prompts")[0], "--num-prompts 5 --engine", engine)
            idle, pinned = bench(*options), bench(*options, prefix=one_core)
            with churning_loops():
                crowded = bench(*options)
        yield from agrees(f"{name}, one core", pinned, idle)
        yield from agrees(f"{name}, crowded", crowded, idle)
        for process in idle["host_processes"]:
            if process["counts"]["python_objects"]:
                label = f"{name}: counted s of {process['name']}"
                yield within(label, process["counted_s"], process["measured_s"], 10)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [repeatable]
