"""`estimate` against the real engine, on recent architectures that are cut to a few layers."""

from collections.abc import Callable, Iterator
from pathlib import Path

from engine_runs import Run, served
from few_layers import write_few_layers
from harness import Figure, shared_file

# So few layers would wait for the host. Most prompts are longer than what sparse attention chooses.
LOAD = "--input-len 1536:3072 --output-len 128:384 --num-prompts 24 --max-concurrency 8 --host-speed 100"
FLAGS = "--max-num-seqs 8 --max-model-len 4096 --language-model-only"
MODELS = {
    "Qwen3.5-122B": "frontier/models/Qwen--Qwen3.5-122B-A10B",
    "GLM-5": "models/zai-org--GLM-5-FP8",
    "Nemotron-H": "../cases/files/models/nemotronh",
    "Kimi-K2.5": "models/moonshotai--Kimi-K2.5",
}


def recent_layers(scratch: Path) -> Iterator[Figure]:
    for name, folder in MODELS.items():
        model = write_few_layers(shared_file(folder), scratch / Path(folder).name)
        yield from served(Run(f"{name}, a few layers", model, "--gpu h200-sxm", FLAGS, LOAD))


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [recent_layers]
