"""Fits the prices of counted host work, and writes them into counts.h. Run it on an idle machine.

    PYTHONPATH=validation/lib python validation/tools/count_fit.py FOLDER

It keeps the runs in the folder, and makes only those that are missing. No check uses these models or loads.
"""

import json
import math
import re
import sys
from pathlib import Path

from harness import ROOT, Result, bench, engine_on_path
from host_fit import CONFIG

HEADER = ROOT / "sim/emulator/clock/counts.h"
DENSE = CONFIG | {"num_hidden_layers": 8, "hidden_size": 4096, "num_attention_heads": 32}
EXPERTS = DENSE | {
    "architectures": ["MixtralForCausalLM"],
    "model_type": "mixtral",
    "num_hidden_layers": 4,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
}
MIXED = "--input-len 50:1500 --output-len 20:120 --num-prompts 40 --request-rate 2,30,inf"
SHORT = "--input-len 16 --output-len 80 --num-prompts 250 --request-rate 100,inf"
LONG = "--input-len 4000:12000 --output-len 1:8 --num-prompts 60 --request-rate 5,inf"
FEW = "--input-len 50:1500 --output-len 10:40 --num-prompts 20 --request-rate 5,inf"
SERVERS: dict[str, tuple[str | Result, str, str]] = {
    "vllm-whole": ("qwen3-8b", "vllm", MIXED),
    "vllm-short": (DENSE, "vllm", SHORT),
    "vllm-long": (DENSE, "vllm", LONG),
    "vllm-eager": (DENSE, "vllm", f"{FEW} -- --enforce-eager"),
    "vllm-experts": (EXPERTS, "vllm", MIXED),
    "sglang-mixed": (DENSE, "sglang", MIXED),
    "sglang-short": (DENSE, "sglang", SHORT),
    "sglang-long": (DENSE, "sglang", LONG),
}
# A loop of calls must take some time, or one that watches the clock would never end.
LEAST_NS = {"device_calls": 50, "looks": 50, "reads": 50, "sends": 50}
# Less is noise.
SHORTEST_S = 0.1


def serve(name: str, folder: Path) -> None:
    model, engine, load = SERVERS[name]
    if not isinstance(model, str):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "config.json").write_text(json.dumps(model))
    path = model if isinstance(model, str) else folder / name
    with engine_on_path(engine):
        result = bench("--gpu h100-sxm --host-time counted --engine", engine, "--model", path, load)
    (folder / f"{name}.json").write_text(json.dumps(result))


def counted_s(process: Result, prices: dict[str, float]) -> float:
    return float(sum(process["counts"][kind] * ns for kind, ns in prices.items()) / 1e9)


def fit(processes: list[Result]) -> dict[str, float]:
    """Least squares of the relative errors, weighted by time, one price at a time and none below its floor.

    That comes out low, so the prices are then scaled to give the measured total.
    """
    prices = {kind: float(LEAST_NS.get(kind, 0)) for kind in processes[0]["counts"]}
    roots = [math.sqrt(p["measured_s"]) for p in processes]
    rows = [
        {kind: p["counts"][kind] / 1e9 / root for kind in prices}
        for p, root in zip(processes, roots, strict=True)
    ]
    errors = [counted_s(p, prices) / root - root for p, root in zip(processes, roots, strict=True)]
    for kind in list(prices) * 20000:
        slope = sum(error * row[kind] for error, row in zip(errors, rows, strict=True))
        step = max(-slope / sum(row[kind] ** 2 for row in rows), LEAST_NS.get(kind, 0) - prices[kind])
        prices[kind] += step
        errors = [error + step * row[kind] for error, row in zip(errors, rows, strict=True)]
    scale = sum(p["measured_s"] for p in processes) / sum(counted_s(p, prices) for p in processes)
    return {kind: scale * ns for kind, ns in prices.items()}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    processes = []
    for name in SERVERS:
        if not (folder / f"{name}.json").exists():
            serve(name, folder)
        for run in json.loads((folder / f"{name}.json").read_text())["runs"]:
            label = {"label": f"{name} at {run['request_rate']}"}
            processes += [p | label for p in run["host_processes"] if p["measured_s"] > SHORTEST_S]
    prices, header = fit(processes), HEADER.read_text()
    for p in processes:
        error = 100 * (counted_s(p, prices) / p["measured_s"] - 1)
        print(f"{error:+6.1f}% of {p['measured_s']:5.2f} s  {p['label']}: {p['name']}")
    for kind, ns in prices.items():
        header = re.sub(rf'("{kind}", )[^)]*', rf"\g<1>{float(f'{ns:.3g}'):g}", header)
    HEADER.write_text(header)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
