"""`estimate` from a learned file against `bench`, for architectures that it has no code for."""

import json
import resource
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from comparison import estimate
from harness import ROOT, WARPTIME, Figure, below, bench, engine_folder, engine_on_path, equal, within, words

LOADS = "--input-len 200:2000 --output-len 50:200 --num-prompts 100 --request-rate 4,12,36"
COMMAND_R_7B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 132096,
}
FALCON_H1_7B = {
    "hidden_size": 3072,
    "intermediate_size": 12288,
    "num_hidden_layers": 44,
    "num_attention_heads": 12,
    "num_key_value_heads": 2,
    "head_dim": 128,
    "mamba_d_ssm": 3072,
    "mamba_n_heads": 24,
    "mamba_d_head": 128,
    "mamba_rms_norm": True,
    "mamba_norm_before_gate": False,
    "vocab_size": 130049,
    "max_position_embeddings": 262144,
}


def write_config(family: str, sizes: dict[str, int], scratch: Path) -> Path:
    folder = scratch / family
    script = ROOT / "validation/tools/write_config.py"
    arguments = [f"{family}ForCausalLM", f"{family}Config", json.dumps(sizes)]
    subprocess.run([engine_folder("vllm") / "python", script, folder, *arguments], check=True)
    return folder


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def learn_and_compare(model: Path, layout: str = "", flags: str = "", of_bench: str = "") -> Iterator[Figure]:
    deployment, learned = words("--model", model, "--gpu h100-sxm", layout), model / "learned.json"
    refusal = subprocess.run(
        [WARPTIME, "estimate", *deployment, *LOADS.split()], capture_output=True, text=True
    )
    yield equal("refusals without a file that name learn", refusal.stderr.count("`warptime learn`"), 1)
    with engine_on_path("vllm"):
        wall, cpu = time.monotonic(), cpu_seconds()
        subprocess.run([WARPTIME, "learn", *deployment, *words("--out", learned, "--", flags)], check=True)
        yield below("learn: wall seconds", time.monotonic() - wall, 300)
        yield below("learn: CPU seconds", cpu_seconds() - cpu, 300)
        real = bench("--model", model, "--gpu h100-sxm", layout, of_bench, LOADS, "--", flags)["runs"]
    ours = estimate("--model", model, "--gpu h100-sxm", layout, "--learned", learned, LOADS, "--", flags)[
        "runs"
    ]
    yield within("kv_cache_tokens", ours[0]["kv_cache_tokens"], real[0]["kv_cache_tokens"], 3)
    for estimated, served in zip(ours, real, strict=True):
        for key in ("mean_tpot_ms", "output_throughput"):
            yield within(f"{served['request_rate']:g} a second: {key}", estimated[key], served[key], 5)


def learned_dense(scratch: Path) -> Iterator[Figure]:
    """Attention and the MLP side by side, with LayerNorm and sliding windows."""
    yield from learn_and_compare(write_config("Cohere2", COMMAND_R_7B, scratch))


def learned_experts(scratch: Path) -> Iterator[Figure]:
    """The class's own sizes are those of ERNIE 4.5 21B-A3B."""
    yield from learn_and_compare(write_config("Ernie4_5_Moe", {}, scratch))


def learned_hybrid(scratch: Path) -> Iterator[Figure]:
    """Mamba 2 beside attention in each layer. vLLM has no room for the states of 1,024 requests."""
    yield from learn_and_compare(write_config("FalconH1", FALCON_H1_7B, scratch), flags="--max-num-seqs 256")


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [learned_dense, learned_experts, learned_hybrid]
