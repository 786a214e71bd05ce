"""Fits the constants of sim/estimate/host.c to vLLM's counted host time, and writes them there.

    PYTHONPATH=validation/lib python validation/tools/host_fit.py FOLDER

It keeps the runs in the folder, and makes only those that are missing. The models are so narrow that the GPU
always waits. No check uses them or these loads.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

from comparison import serve
from harness import ROOT, WARPTIME, Result, engine_on_path

SOURCE = ROOT / "sim/estimate/host.c"
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 32000,
    "max_position_embeddings": 32768,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "torch_dtype": "bfloat16",
}
EXPERTS = CONFIG | {
    "architectures": ["MixtralForCausalLM"],
    "model_type": "mixtral",
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
}
ALONE = {
    f"alone-{n}": f"--input-len {n} --output-len 10 --num-prompts 16 --max-concurrency 1"
    for n in (16, 600, 6000)
}
TOGETHER = {
    "one-token": "--input-len 16 --output-len 1 --num-prompts 300",
    "one-token-closed": "--input-len 1000 --output-len 1 --num-prompts 200 --max-concurrency 40",
    **{f"burst-{n}": f"--input-len 16 --output-len 120 --num-prompts {n}" for n in (8, 32, 100, 250)},
    **{
        f"open-{r}": f"--input-len 50:1500 --output-len 20:200 --num-prompts {5 * r} --request-rate {r}"
        for r in (20, 50)
    },
    "closed": "--input-len 800:1000 --output-len 50:100 --num-prompts 160 --max-concurrency 32",
}
# Without asynchronous scheduling, the GPU waits for just the host time that comes before a step's launch.
IN_TURN = {
    f"closed-{n}": f"--input-len 64 --output-len 150 --num-prompts {3 * n} --max-concurrency {n}"
    for n in (1, 8, 32, 100)
}
# The model, its layers, its GPUs, the engine's flags and the loads.
FEW = "--max-num-seqs 128"
SERVERS: dict[str, tuple[Result, int, int, str, dict[str, str]]] = {
    "deep": (CONFIG, 16, 1, "", ALONE | TOGETHER),
    "shallow": (CONFIG, 2, 1, "", ALONE | TOGETHER),
    "serial": (CONFIG, 16, 1, "--no-async-scheduling", IN_TURN),
    "eager": (CONFIG, 16, 1, "--enforce-eager", ALONE),
    "experts": (EXPERTS, 8, 1, FEW, ALONE),
    "ranks": (CONFIG, 8, 2, f"{FEW} --tensor-parallel-size 2", ALONE),
    "pooled": (EXPERTS, 8, 2, f"{FEW} --data-parallel-size 2 --enable-expert-parallel", ALONE),
}


def measure(name: str, folder: Path) -> None:
    config, layers, gpus, flags, loads = SERVERS[name]
    model = folder / name / "config.json"
    model.parent.mkdir(parents=True, exist_ok=True)
    model.write_text(json.dumps(config | {"num_hidden_layers": layers}))
    with engine_on_path("vllm"):
        results = serve(model, f"h100-sxm --gpus {gpus}", flags, loads, model.parent)
    for load, result in results.items():
        (folder / f"{name}-{load}.json").write_text(json.dumps(result))


def main(folder: Path) -> None:
    for name in SERVERS:
        if not any(folder.glob(f"{name}-*.json")):
            measure(name, folder)
    program = Path(WARPTIME).parent.parent / "tests" / "host_fit"
    report = subprocess.check_output([program, *sorted(folder.glob("*.json"))], text=True)
    print(report, end="")
    source = SOURCE.read_text()
    for member, value in re.findall(r"^    (\.\S+) = (\S+),$", report, flags=re.M):
        source = re.sub(rf"({re.escape(member)} = )[^,]*", rf"\g<1>{value}", source)
    SOURCE.write_text(source)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
