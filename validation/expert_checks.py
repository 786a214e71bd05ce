"""Mixtures of experts, latent attention, and the GPUs on which another attention kernel stands in."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engine_runs import BASELINE, KEPT, Run, real, served
from harness import WARPTIME, Figure, below, equal

DEEPSEEK_FOLDER, QWEN_FOLDER = KEPT / "deepseek-v3-5-layers", KEPT / "qwen3-30b-a3b-8-layers"
# The host would set the pace of so few layers.
FAST_HOST = "--gpu h100-sxm --host-speed inf"
FEW_GRAPHS = "--max-model-len 8192 --max-num-seqs 16"

QWEN = Run("Experts, EP2", "qwen3-30b-a3b", "--gpu h100-sxm --tp 2 --ep 2")
MIXTRAL = Run("Experts, TP2", "mixtral-8x7b", "--gpu h100-sxm --tp 2")
POOLED = Run("Experts, DP2 x EP2", QWEN_FOLDER, f"{FAST_HOST} --dp 2 --ep 2", FEW_GRAPHS)
DEEPSEEK = Run("Latent attention and fp8 experts", DEEPSEEK_FOLDER, FAST_HOST)
EVEN = replace(DEEPSEEK, name="Even routing", deployment=f"{FAST_HOST} --routing-skew 0")
B200 = Run("B200", BASELINE.model, "--gpu b200")
RUNS = [QWEN, MIXTRAL, POOLED, DEEPSEEK, EVEN, B200]


def write_fewer_layers(preset: str, folder: Path, layers: int) -> None:
    whole = subprocess.check_output([WARPTIME, "model-folder", "--model", preset], text=True).strip()
    config = json.loads((Path(whole) / "config.json").read_text())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": layers}))


def tpot_ratio(run: Run, other: Run) -> float:
    return float(real(run)["median_tpot_ms"] / real(other)["median_tpot_ms"])


def expert_parallelism(_: Path) -> Iterator[Figure]:
    yield from served(QWEN)


def sliced_experts(_: Path) -> Iterator[Figure]:
    yield from served(MIXTRAL)


def routing_skew(_: Path) -> Iterator[Figure]:
    """Skewed routing leaves more experts without a token, so a decode step reads fewer weights."""
    write_fewer_layers("deepseek-v3", DEEPSEEK_FOLDER, 5)
    yield from served(EVEN)
    yield below("TPOT at a skew of 1.2, over that at 0", tpot_ratio(DEEPSEEK, EVEN), 0.9)


def pooled_experts(_: Path) -> Iterator[Figure]:
    write_fewer_layers("qwen3-30b-a3b", QWEN_FOLDER, 8)
    yield from served(POOLED)


def latent_attention(_: Path) -> Iterator[Figure]:
    """Three dense layers and two of experts."""
    write_fewer_layers("deepseek-v3", DEEPSEEK_FOLDER, 5)
    yield from served(DEEPSEEK)


def blackwell(_: Path) -> Iterator[Figure]:
    yield from served(B200)
    yield below("TPOT on B200, over that on H100", tpot_ratio(B200, BASELINE), 0.8)
    settings = {setting["name"] for setting in real(B200)["engine_settings"]}
    yield equal("B200: the other attention backend is listed", "--attention-backend" in settings, True)


CHECKS = [expert_parallelism, sliced_experts, routing_skew, pooled_experts, latent_attention, blackwell]
