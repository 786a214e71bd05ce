"""`estimate` against the real engine, on recent architectures: cut to a few layers, and whole."""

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
WHOLE_LOAD = "--input-len 1536:3072 --output-len 96:288 --num-prompts 24 --max-concurrency 8"
WHOLE_FLAGS = "--max-num-seqs 8 --max-model-len 8192"
# vLLM's warm-up misses what FlashAttention 3 allocates for a sparse prefill: see docs/engines.md.
ROOM_FOR_SPLITS = f"{WHOLE_FLAGS} --gpu-memory-utilization 0.95"
WHOLE = [
    Run("Qwen3.5-397B, TP8", "qwen3.5-397b-a17b", "--gpu h200-sxm --tp 8", WHOLE_FLAGS, WHOLE_LOAD),
    Run("GLM-5 in FP8, TP8", "glm-5-fp8", "--gpu h200-sxm --tp 8", ROOM_FOR_SPLITS, WHOLE_LOAD),
    Run("Kimi-K2.5, TP8", "kimi-k2.5", "--gpu h200-sxm --tp 8", WHOLE_FLAGS, WHOLE_LOAD),
]
BLACKWELL = Run("GLM-5 in FP8, TP8, B200", "glm-5-fp8", "--gpu b200 --tp 8", WHOLE_FLAGS, WHOLE_LOAD)


def recent_layers(scratch: Path) -> Iterator[Figure]:
    for name, folder in MODELS.items():
        model = write_few_layers(shared_file(folder), scratch / Path(folder).name)
        yield from served(Run(f"{name}, a few layers", model, "--gpu h200-sxm", FLAGS, LOAD))


def recent_models(_: Path) -> Iterator[Figure]:
    for run in WHOLE:
        yield from served(run)
    # There bench has FlashMLA's cache in place of production's, and says that it is smaller.
    yield from (figure for figure in served(BLACKWELL) if not figure.name.endswith("kv_cache_tokens"))


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [recent_layers, recent_models]
