"""Other people's runs of recent models and engines, as options for `estimate`, and their errors by family."""

import csv
import json
import re
import shlex
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import Figure, shared_file
from published import Point, Row, lengths, write_trace

# The median absolute error of each family, in percent.
TARGETS = {"TPOT": 8, "TTFT": 20}
FAMILIES = (
    "DeepSeek-R1",
    "DeepSeek-V4",
    "GLM-5",
    "gpt-oss",
    "Kimi-K2.5",
    "Llama-3.3",
    "MiniMax-M2.5",
    "Qwen3-235B",
    "Qwen3-Coder-30B",
    "Qwen3-Coder-Next",
    "Qwen3.5",
    "Qwen3.6",
)
# The releases that unpinned images are taken to be, each from its first day.
RELEASES = {
    "vllm": {"2025-10-02": "0.11.0", "2026-02-04": "0.15.1", "2026-02-26": "0.16.0", "2026-06-01": "0.22.0"},
    "sglang": {"2026-01-23": "0.5.8", "2026-02-24": "0.5.9"},
}
# Variables of older releases that chose the experts' kernel, as values of today's --moe-backend.
# That for int4 came with 0.16. Earlier releases did not read it, and had only Marlin.
EXPERT_KERNELS = {
    "VLLM_MXFP4_USE_MARLIN=1": "marlin",
    "VLLM_USE_FLASHINFER_MOE_FP8=0 VLLM_MOE_USE_DEEP_GEMM=0": "triton",
    "VLLM_USE_FLASHINFER_MOE_INT4=1": "flashinfer_trtllm",
    "VLLM_USE_FLASHINFER_MOE_MXFP4_MXFP8=1": "flashinfer_trtllm_afp8",
}
BLOCK_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True}
AWQ["modules_to_not_convert"] = ["visual"]


def rows() -> list[Row]:
    with open(shared_file("frontier/online.csv")) as file:
        return [row | {"family": family_of(row)} for row in csv.DictReader(file) if not row["doubt"]]


def family_of(row: Row) -> str:
    return next(family for family in FAMILIES if family in row["model"])


def release_of(row: Row) -> str:
    if numbered := re.match(r"\d+\.\d+\.\d+", row["engine_version"]):
        return numbered[0]
    return [release for day, release in RELEASES[row["engine"]].items() if day <= row["date"]][-1]


def checkpoint(row: Row, scratch: Path) -> Path:
    """A folder has the model's shapes, but perhaps not its quantisation. Then the usual one is put in."""
    own = shared_file("frontier/models") / row["model_config"]
    folder = own if own.exists() else shared_file(f"models/{row['model_config']}")
    config = json.loads((folder / "config.json").read_text())
    declared = "quantization_config" in config | config.get("text_config", {})
    if "AWQ" not in row["model"] and (row["dtype"] != "fp8" or declared):
        return folder
    config["quantization_config"] = AWQ if "AWQ" in row["model"] else BLOCK_FP8
    path = scratch / f"{row['model_config']}-{row['dtype']}.json"
    path.write_text(json.dumps(config))
    return path


def load(row: Row, scratch: Path) -> list[object]:
    if row["lengths_file"]:
        with open(shared_file(f"frontier/requests/{Path(row['lengths_file']).name}")) as file:
            listed = [(int(own["input_tokens"]), int(own["output_tokens"])) for own in csv.DictReader(file)]
        return ["--trace", write_trace(scratch / "trace.jsonl", [(0, *pair, []) for pair in listed])]
    sizes = f"--input-len {lengths(row, 'input_tokens')} --output-len {lengths(row, 'output_tokens')}"
    return [sizes, f"--num-prompts {row['requests']}"]


def expert_flags(row: Row) -> list[str]:
    if "MOE_INT4" in row["env"] and int(release_of(row).split(".")[1]) < 16:
        return ["--moe-backend marlin"]
    return [f"--moe-backend {kernel}" for words, kernel in EXPERT_KERNELS.items() if words in row["env"]]


def options(row: Row, scratch: Path) -> list[object]:
    return [
        "--model",
        checkpoint(row, scratch),
        f"--gpu {row['gpu']} --engine {row['engine']} --engine-version {release_of(row)}",
        *(f"--{name} {row[name]}" for name in ("tp", "pp", "dp", "ep")),
        *load(row, scratch),
        f"--max-concurrency {row['concurrency']} --",
        *map(Path, shlex.split(row["flags"])),
        *expert_flags(row),
    ]


def errors(of: list[Point], family: str, figure: str) -> list[float]:
    return [point.error for point in of if (point.row.get("family"), point.figure) == (family, figure)]


def figures(of: list[Point]) -> Iterator[Figure]:
    for family in FAMILIES:
        for figure, target in TARGETS.items():
            error = statistics.median(map(abs, errors(of, family, figure)))
            yield Figure(f"{family}, {figure}", error, f"<= {target}%", error <= target)
