"""Tensor parallelism over slower links: PCIe, and the network between nodes."""

from collections.abc import Iterator
from pathlib import Path

from engine_runs import Run, real, served
from harness import Figure, Result, at_least

PCIE = Run("TP2 over PCIe", "llama-3.1-8b", "--gpu l40s --tp 2", "--max-model-len 8192 --max-num-seqs 16")
NVLINK = Run("TP2 over NVLink", "llama-3.1-8b", "--gpu h100-sxm --tp 2", PCIE.flags)
NETWORK = Run("TP2 across nodes", "llama-3.1-8b", "--gpu h100-sxm --tp 2 --gpus-per-node 1", PCIE.flags)
RUNS = [NVLINK, PCIE, NETWORK]


def collective_s(result: Result) -> float:
    return float(result["gpu_time_by_kind_s"]["collective"])


def pcie(_: Path) -> Iterator[Figure]:
    yield from served(NVLINK)
    yield from served(PCIE)
    yield at_least(
        "time in collectives, PCIe over NVLink", collective_s(real(PCIE)) / collective_s(real(NVLINK)), 3
    )


def nodes(_: Path) -> Iterator[Figure]:
    yield from served(NETWORK)
    for key in ("median_tpot_ms", "median_ttft_ms"):
        yield at_least(f"{key}, two nodes over one", real(NETWORK)[key] / real(NVLINK)[key], 1.2)


CHECKS = [pcie, nodes]
