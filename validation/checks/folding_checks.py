"""Folded ranks against `--every-rank`: the same figures, and for the price of one rank."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from engine_runs import Run, real
from expert_checks import write_fewer_layers
from harness import Figure, at_least, below, bench, equal, within
from parallel_checks import BIG, FEW_GRAPHS, TP2_PP2, TP4
from sglang_checks import FEW_GRAPHS as FEW_SGLANG_GRAPHS

TP8 = Run("TP8, few graphs", BIG, "--gpu h100-sxm --tp 8", FEW_GRAPHS)
EP4 = Run("Experts, EP4", "qwen3-30b-a3b", "--gpu h100-sxm --tp 4 --ep 4", FEW_GRAPHS)
SGLANG_TP4 = Run("SGLang, TP4, few graphs", BIG, "--engine sglang --gpu h100-sxm --tp 4", FEW_SGLANG_GRAPHS)
TOLERANCES = {"median_tpot_ms": 2, "median_ttft_ms": 5, "gpu_time_s": 2, "power_per_gpu_w": 2}
LONG_LOAD = "--input-len 1024 --output-len 1024 --num-prompts 12 --max-concurrency 4"

# Each kind of deployment that is folded, on two layers and with next to no host time.
SHORT_LOAD = "--input-len 200:1800 --output-len 16:48 --num-prompts 32 --request-rate 60 --host-speed 100"
SMALL_ENGINE = "--max-num-seqs 4 --max-model-len 2048"
FP8 = "--quantization fp8 --kv-cache-dtype fp8"
OTHER_KERNELS = "--disable-custom-all-reduce --attention-backend TRITON_ATTN"
KINDS = [
    (BIG, "h100-sxm --tp 8", ""),
    (BIG, "h100-sxm --tp 2 --pp 2", ""),
    (BIG, "h100-sxm --tp 4 --gpus-per-node 2", ""),
    (BIG, "h100-sxm --tp 2 --gpus-per-node 1 --replicas 2 --router round-robin", FP8),
    ("qwen3-235b-a22b", "h100-sxm --tp 4 --ep 4", ""),
    ("qwen3-235b-a22b", "h100-sxm --tp 2 --dp 2 --ep 4", ""),
    ("deepseek-v3", "h100-sxm --tp 2", ""),
    (BIG, "a100-sxm-80gb --tp 2", ""),
    (BIG, "b200 --tp 2", ""),
    (BIG, "l40s --tp 2", ""),
    (BIG, "l40s --tp 4", "--enforce-eager"),
    (BIG, "h100-sxm --tp 2 --dp 2", "--enforce-eager"),
    (BIG, "h100-sxm --tp 2 --speculative-tokens 2 --acceptance-rate 0.7 --lora-adapters 2", ""),
    ("qwen3-30b-a3b", "h100-sxm --tp 2 --dp 2", f"--enforce-eager {OTHER_KERNELS}"),
    ("qwen3-30b-a3b", "b200 --tp 2 --ep 2", "--enforce-eager"),
]


def every_rank(run: Run) -> Run:
    return replace(run, name=f"{run.name}, every rank", deployment=f"{run.deployment} --every-rank")


def agrees(run: Run) -> Iterator[Figure]:
    folded, reference = real(run), real(every_rank(run))
    yield equal(f"{run.name}: real ranks", folded["real_ranks"], reference["real_ranks"] / folded["tp"])
    yield equal(f"{run.name}: kv_cache_tokens", folded["kv_cache_tokens"], reference["kv_cache_tokens"])
    yield equal(f"{run.name}: the same backends", folded["backends"] == reference["backends"], True)
    for key, percent in TOLERANCES.items():
        yield within(f"{run.name}: {key}", folded[key], reference[key], percent)


def folding_is_faithful(_: Path) -> Iterator[Figure]:
    for run in (TP4, TP8, TP2_PP2, EP4, SGLANG_TP4):
        yield from agrees(run)


def folded_kinds(scratch: Path) -> Iterator[Figure]:
    for model, layout, flags in KINDS:
        write_fewer_layers(model, scratch / model, 2)
        deployment, flags = f"--gpu {layout}", f"{SMALL_ENGINE} {flags}"
        yield from agrees(
            Run(f"Two layers of {model} {layout}", scratch / model, deployment, flags, SHORT_LOAD)
        )


def folding_is_free(_: Path) -> Iterator[Figure]:
    """Wall time counts, so the machine should be idle. The 70B needs H200s at TP2."""
    results = {}
    for gpu, tp in (("h200-sxm", 2), ("h200-sxm", 8), ("h100-sxm", 4), ("h100-sxm", 8)):
        deployment = f"--model {BIG} --gpu {gpu} --tp {tp}"
        bench(deployment, "--input-len 8 --output-len 2 --num-prompts 1 --", FEW_GRAPHS)  # Fills the caches.
        results[gpu, tp] = bench(deployment, LONG_LOAD, "--", FEW_GRAPHS)
    two, eight = results["h200-sxm", 2], results["h200-sxm", 8]
    for key in ("startup_wall_s", "wall_s"):
        yield below(f"TP8 over TP2: {key}", eight[key] / two[key], 1.15)
    yield below("TP8: host memory, GB", eight["peak_host_memory_bytes"] / 1e9, 4)
    yield at_least("TP4: speed-up", results["h100-sxm", 4]["speedup"], 5)
    yield at_least("TP8: speed-up", results["h100-sxm", 8]["speedup"], 3.5)


def folded_deepseek(scratch: Path) -> Iterator[Figure]:
    """With empty caches."""
    with mock.patch.dict(os.environ, WARPTIME_CACHE=str(scratch)):
        result = bench("--model deepseek-v3 --gpu h200-sxm --tp 8", LONG_LOAD, "--", FEW_GRAPHS)
    yield equal("completed", result["completed"], result["num_prompts"])
    yield below("seconds to start", result["startup_wall_s"], 300)
    yield at_least("speed-up", result["speedup"], 1)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [
    folding_is_faithful,
    folded_kinds,
    folding_is_free,
    folded_deepseek,
]
