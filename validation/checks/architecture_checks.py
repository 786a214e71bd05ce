"""Every architecture of ../shared, cut to a few layers, and structured output."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import grammar_client
from engine_runs import kept_bench
from few_layers import write_few_layers
from harness import Figure, Result, Server, at_least, below, engine_on_path, equal, shared_file

PROMPT, OUTPUT, REQUESTS = 2304, 32, 8
# The prompts are longer than the 2,048 keys that sparse attention chooses.
LOAD = f"--input-len {PROMPT} --output-len {OUTPUT} --num-prompts {REQUESTS}"
FLAGS = "--max-num-seqs 8 --max-model-len 4096"
TOOL_FLAGS = f"{FLAGS} --enable-auto-tool-choice --tool-call-parser hermes"
SGLANG_FLAGS = "--cuda-graph-max-bs-prefill 64 --cuda-graph-max-bs-decode 8 --context-length 4096"
BEFORE_HOPPER = ["qwen35", "gptoss", "Qwen3-30B-A3B-FP8"]


def models() -> list[Path]:
    folders = ("models", "frontier/models", "../cases/files/models")
    return [path.parent for folder in folders for path in sorted(shared_file(folder).glob("*/config.json"))]


def short_name(model: Path) -> str:
    return model.name.rpartition("--")[2]


def serves(model: Path, gpu: str, scratch: Path, flags: str = FLAGS) -> Iterator[Figure]:
    """`gpu` may go on with other options."""
    name = f"{short_name(model)} on {gpu}"
    options = f"--gpu {gpu} {LOAD} -- {flags}"
    try:
        result = kept_bench(
            name, options, ("--model", write_few_layers(model, scratch / model.name), options)
        )
    except subprocess.CalledProcessError as error:
        yield equal(f"{name}: exit status", error.returncode, 0)
        return
    lengths = zip(result["input_lens"], result["output_lens"], strict=True)
    yield equal(f"{name}: exact requests", list(lengths).count((PROMPT, OUTPUT)), REQUESTS)
    yield below(f"{name}: unknown GPU time, %", 100 * result["gpu_time_share"]["unknown"], 3)


def architectures_on_hopper(scratch: Path) -> Iterator[Figure]:
    for model in models():
        yield from serves(model, "h200-sxm", scratch)


def architectures_on_blackwell(scratch: Path) -> Iterator[Figure]:
    for model in models():
        yield from serves(model, "b200", scratch)


def model_named(name: str) -> Path:
    return next(model for model in models() if short_name(model) == name)


def architectures_before_hopper(scratch: Path) -> Iterator[Figure]:
    for gpu in ("a100-sxm-80gb", "l40s"):
        for name in BEFORE_HOPPER:
            yield from serves(model_named(name), gpu, scratch)


def sglang_architectures(scratch: Path) -> Iterator[Figure]:
    yield from serves(model_named("qwen35"), "h200-sxm --engine sglang", scratch, SGLANG_FLAGS)
    yield from serves(model_named("llama"), "b200 --engine sglang", scratch, SGLANG_FLAGS)


def follows_schema(text: str | None) -> bool:
    try:
        value = json.loads(text or "")
    except ValueError:
        return False
    kinds = {key: type(item) for key, item in value.items()}
    return kinds == {"city": str, "days": int, "unit": str} and value["unit"] in ("C", "F")


def is_as_asked(kind: str, reply: Result) -> bool:
    message = reply["choices"][0]["message"]
    if kind == "tool":
        calls = [call["function"] for call in message["tool_calls"] or []]
        return bool(calls) and all(
            one["name"] == "weather" and follows_schema(one["arguments"]) for one in calls
        )
    return (
        follows_schema(message["content"]) if kind == "schema" else reply["usage"]["completion_tokens"] == 20
    )


def few_layers_of(name: str, scratch: Path) -> Path:
    return write_few_layers(model_named(name), scratch / name)


def under_grammars(engine: str, flags: str, scratch: Path, model: str = "Qwen3-0.6B") -> Iterator[Figure]:
    with engine_on_path(engine):
        server = Server(few_layers_of(model, scratch), scratch, engine)
        server.command += flags.split()
        client = [sys.executable, grammar_client.__file__, server.url, str(scratch / "replies.json")]
        server.serve("h200-sxm", [client])
    replies = json.loads((scratch / "replies.json").read_text())
    for asked in grammar_client.ASKED:
        right = sum(is_as_asked(kind, reply) for kind, reply in replies if kind == asked)
        yield equal(f"{engine}: valid replies, {asked}", right, grammar_client.EACH)
    prompts = {kind: reply["usage"]["prompt_tokens"] for kind, reply in replies}
    yield at_least(f"{engine}: prompt tokens of the tool's definition", prompts["tool"] - prompts["free"], 50)


def structured_output(scratch: Path) -> Iterator[Figure]:
    yield from under_grammars("vllm", TOOL_FLAGS, scratch)


def speculative_structured_output(scratch: Path) -> Iterator[Figure]:
    """It also shows that experts start under plain `run`, though the host may have nvcc."""
    drafting = {
        "method": "draft_model",
        "model": str(Server(few_layers_of("Mistral-7B-v0.1", scratch), scratch).folder),
        "num_speculative_tokens": 3,
        "rejection_sample_method": "synthetic",
        "synthetic_acceptance_rates": [0.8, 0.6, 0.4],
    }
    config = json.dumps(drafting, separators=(",", ":"))
    flags = f"{TOOL_FLAGS} --enforce-eager --speculative-config {config}"
    yield from under_grammars("vllm", flags, scratch, "Mixtral-8x7B-v0.1")


def sglang_structured_output(scratch: Path) -> Iterator[Figure]:
    yield from under_grammars("sglang", f"{SGLANG_FLAGS} --sleep-on-idle --tool-call-parser qwen", scratch)


CHECKS = [
    architectures_on_hopper,
    architectures_on_blackwell,
    architectures_before_hopper,
    sglang_architectures,
    structured_output,
    speculative_structured_output,
    sglang_structured_output,
]
