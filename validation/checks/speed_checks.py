"""How fast the emulator is, against the engine's own CPU time. The machine should be idle."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import (
    WARPTIME,
    Figure,
    Result,
    at_least,
    below,
    bench,
    equal,
    markdown,
    rewrite_table,
    shared_file,
    words,
)

LOAD = "--input-len 512:1536 --output-len 64:192 --num-prompts 24"
FLAGS = "--max-model-len 8192 --max-num-seqs 32"
# Each with a low rate, at which about two requests are in flight, and one that fills it.
DEPLOYMENTS = {
    "8B, H100": ("--model llama-3.1-8b --gpu h100-sxm", 2, ""),
    "8B, H100, TP4": ("--model llama-3.1-8b --gpu h100-sxm --tp 4", 4, ""),
    "70B in FP8, H200": ("--model llama-3.1-70b --gpu h200-sxm", 0.6, "--quantization fp8"),
    "70B, H100, TP4": ("--model llama-3.1-70b --gpu h100-sxm --tp 4", 0.8, ""),
}


def floor_s(result: Result) -> float:
    """The engine's own CPU time. All else is ours: shim, interpreter, bridge, clock and load generator."""
    return float(result["program_cpu_s"] - result["load_generator_cpu_s"])


def speed_table(_: Path) -> Iterator[Figure]:
    rows = []
    for name, (deployment, rate, flags) in DEPLOYMENTS.items():
        for result in bench(deployment, LOAD, f"--request-rate {rate},inf --", FLAGS, flags)["runs"]:
            load = "24 at once" if result["request_rate"] == "inf" else f"{rate:g} a second"
            wall_s = result["wall_s"]
            seconds = (f"{value:.1f}" for value in (result["virtual_s"], wall_s, floor_s(result)))
            rows.append(
                [name, load, *seconds, f"{result['speedup']:.2f}", f"{1 - floor_s(result) / wall_s:.0%}"]
            )
            yield equal(f"{name}, {load}: completed", result["completed"], result["num_prompts"])
    header = ["Deployment", "Load", "Virtual s", "Wall s", "Floor s", "Speed-up", "warptime's share"]
    rewrite_table("deployments", markdown(header, rows, 2))


def trace_speed(_: Path) -> Iterator[Figure]:
    """The first run fills the caches."""
    command = ("--model llama-3.1-8b --gpu h100-sxm --trace", shared_file("traces/azure_2023_conv.csv"))
    bench(*command, "--num-prompts 5")
    result = bench(*command, "--num-prompts 300")
    yield below("wall time over the floor", result["wall_s"] / floor_s(result), 1)
    yield at_least("speed-up", result["speedup"], 2.5)
    yield at_least("speed-up that the floor allows", result["virtual_s"] / floor_s(result), 2.5)
    yield below("seconds until a second bench is ready", result["startup_wall_s"], 21)


def big_model_speed(_: Path) -> Iterator[Figure]:
    load = "--input-len 1024 --output-len 1024 --num-prompts 12 --max-concurrency 4"
    result = bench("--model llama-3.1-70b --gpu h200-sxm", load, "-- --quantization fp8", FLAGS)
    yield at_least("speed-up", result["speedup"], 7)
    yield at_least("speed-up that the floor allows", result["virtual_s"] / floor_s(result), 7)


def launch_speed(_: Path) -> Iterator[Figure]:
    program = Path(WARPTIME).parent.parent / "tests" / "launch_speed"
    costs = json.loads(subprocess.check_output([WARPTIME, *words("run --gpu h100-sxm --", program)]))
    yield below("a launch, us", costs["launch_us"], 1)
    yield below("a replay of 500 kernels, us", costs["replay_us"], 30)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [speed_table, trace_speed, big_model_speed, launch_speed]
