"""Measures vLLM where only its host time counts, for the constants of sim/estimate/host.c.

    python validation/host_loads.py FOLDER && build/tests/host_fit FOLDER/*.json

The models are so narrow that the GPU always waits. None of these loads is used in a check.
"""

import json
import sys
from pathlib import Path

from comparison import serve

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
SERVERS = {
    "deep": (32, "", ALONE | TOGETHER),
    "shallow": (2, "", ALONE | TOGETHER),
    "eager": (32, "--enforce-eager", ALONE),
}


def main(folder: Path, names: list[str]) -> None:
    for name in names or SERVERS:
        layers, flags, loads = SERVERS[name]
        (folder / name).mkdir(parents=True, exist_ok=True)
        config = folder / name / "config.json"
        config.write_text(json.dumps(CONFIG | {"num_hidden_layers": layers}))
        for load, result in serve(config, "h100-sxm", flags, loads, folder / name).items():
            (folder / f"{name}-{load}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
