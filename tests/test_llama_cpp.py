"""Unmodified llama.cpp, built for CUDA 12, on GGUF files that warptime writes."""

import collections
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import engine_folder

HIDDEN, WIDE, KEYS, VOCAB, LAYERS = 2048, 5632, 512, 4096, 2
PROMPT = 512


@pytest.fixture(scope="module")
def llama_bin():
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        pytest.skip("llama.cpp comes from conda-forge, and there is no micromamba, mamba or conda")
    return engine_folder("llama.cpp")


@pytest.fixture
def sized(tiny):
    sizes = {"hidden_size": HIDDEN, "intermediate_size": WIDE, "vocab_size": VOCAB, "head_dim": 128}
    sizes |= {"num_attention_heads": 16, "num_key_value_heads": 4, "num_hidden_layers": LAYERS}
    return lambda **changes: tiny(**sizes | changes)


@pytest.fixture
def gguf(warptime, sized):
    return lambda kind, **changes: warptime(
        "gguf", "--model", sized(**changes), "--gguf-type", kind
    ).stdout.strip()


@pytest.fixture
def llama_bench(run, llama_bin, tmp_path):
    def call(file, options, gpu="a40"):
        timeline = tmp_path / "timeline.json"
        words = f"--no-warmup -r 1 -o json {options}".split()
        done = run(llama_bin / "llama-bench", "-m", file, *words, gpu=gpu, flags=["--timeline", timeline])
        result = done.result
        assert result["unknown_kernels"] == [] and result["warnings"] == []
        assert result["unsupported_calls"] == result["uncomputed"] == result["synthesised"] == {}
        done.ops = [event for event in json.loads(timeline.read_text())["traceEvents"] if event["ph"] == "X"]
        done.rows = json.loads(done.stdout)
        return done

    return call


def shapes(done, name):
    return collections.Counter(
        tuple(op["args"][axis] for axis in "mnk") for op in done.ops if op["name"] == name
    )


@pytest.mark.parametrize(
    ("model", "kind", "gib"),
    [("llama-3.1-8b", "F16", 14.96), ("llama-3.1-8b", "q8_0", 7.95), ("llama-3.1-8b", "Q4_K", 4.58)],
)
def test_a_file_is_as_large_as_the_published_one_and_takes_little_disk(warptime, model, kind, gib):
    result = json.loads(warptime("gguf", "--model", model, "--gguf-type", kind, "--json", "-").stdout)
    assert round(result["weight_bytes"] / 2**30, 2) == gib
    size = Path(result["file"]).stat()
    assert size.st_size > result["weight_bytes"] and size.st_blocks * 512 < 16 << 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model llama-3.1-8b --gguf-type q3", "expected f16, q8_0 or q4_k_m"),
        ("--model mixtral-8x7b", "not for mixtral"),
        ("--gguf-type f16", "needs --model"),
    ],
)
def test_what_cannot_be_written_is_refused(warptime, options, cause):
    assert cause in warptime("gguf", *options.split(), status=2).stderr


@pytest.mark.engine
@pytest.mark.parametrize(
    ("kind", "tokens", "kernel"),
    [
        ("q4_k", PROMPT, "mul_mat_q"),
        ("q8_0", 4, "mul_mat_vec_q"),
        ("f16", 12, "mul_mat_f"),
        ("f16", PROMPT, "cublasGemmEx"),
    ],
)
def test_a_prompts_products_have_the_models_shapes(llama_bench, gguf, kind, tokens, kernel):
    """The last layer's MLP is run for the last token alone."""
    assert shapes(llama_bench(gguf(kind), f"-p {tokens} -n 0 -fa 1"), kernel).items() >= {
        ((tokens, HIDDEN, HIDDEN), 2 * LAYERS),
        ((tokens, KEYS, HIDDEN), 2 * LAYERS),
        ((tokens, WIDE, HIDDEN), 2 * (LAYERS - 1)),
        ((tokens, HIDDEN, WIDE), LAYERS - 1),
    }


@pytest.mark.engine
@pytest.mark.parametrize(("kind", "kernel"), [("q4_k", "mul_mat_vec_q"), ("f16", "mul_mat_vec_f")])
def test_each_token_reads_every_weight_once(llama_bench, gguf, kind, kernel):
    tokens = 6
    read = shapes(llama_bench(gguf(kind), f"-p 0 -n {tokens} -fa 1"), kernel)
    weights = HIDDEN * (LAYERS * (2 * HIDDEN + 2 * KEYS + 3 * WIDE) + VOCAB)
    assert sum(m * n * k * count for (m, n, k), count in read.items()) == tokens * weights


@pytest.mark.engine
def test_narrower_weights_decode_faster(llama_bench, gguf):
    def products_s(kind):
        return llama_bench(gguf(kind), "-p 0 -n 4").result["gpu_time_by_kind_s"]["gemm"]

    assert products_s("f16") > 1.5 * products_s("q8_0") > 1.5 * 1.3 * products_s("q4_k")


@pytest.mark.engine
@pytest.mark.parametrize("options", ["", "-ctk q8_0 -ctv q8_0"])
def test_attention_covers_the_cache_in_whole_pages(llama_bench, gguf, options):
    done = llama_bench(gguf("q8_0"), f"-p 0 -n 1 -d 600 -fa 1 {options}", gpu="h100-sxm")
    seen = [
        (op["args"]["query_tokens"], op["args"]["context_tokens"])
        for op in done.ops
        if op["cat"] == "attention"
    ]
    assert seen == [(512, 512)] * LAYERS + [(88, 768)] * LAYERS + [(1, 768)] * LAYERS


@pytest.mark.engine
@pytest.mark.parametrize("family", ["qwen2", "qwen3"])
def test_other_architectures_load(llama_bench, gguf, family):
    config = {
        "model_type": family,
        "architectures": [f"{family.title()}ForCausalLM"],
        "tie_word_embeddings": True,
    }
    (row,) = llama_bench(gguf("q4_k", **config), "-p 16 -n 0").rows
    assert row["model_type"].startswith(family) and row["avg_ts"] > 0


@pytest.fixture
def bench(warptime, llama_bin, sized):
    def call(options="", model=None, status=0):
        load = "--input-len 50:700 --output-len 4:24 --num-prompts 12"
        words = f"--engine llama.cpp --gpu rtx-4090 --json - {load} {options}"
        path = {"PATH": f"{llama_bin}:{os.environ['PATH']}"}
        done = warptime(
            "bench",
            "--model",
            model or sized(),
            *words.split(),
            status=status,
            env=os.environ | path,
            timeout=300,
        )
        return done.stderr if status else json.loads(done.stdout)

    return call


@pytest.mark.engine
def test_bench_serves_every_token(bench):
    result = bench("--gguf-type q4_k_m --request-rate 2 -- -c 8192")
    assert (result["completed"], result["engine_version"], result["kv_cache_tokens"]) == (12, "7880", 8192)
    assert result["unknown_kernels"] == [] and result["warnings"] == [] and result["unsupported_calls"] == {}
    weights = HIDDEN * (LAYERS * (2 * HIDDEN + 2 * KEYS + 3 * WIDE) + VOCAB)
    assert 4.5 < 8 * result["weight_bytes_per_gpu"] / weights < 5.5
    # The GPU is idle nearly all the time, but for want of requests.
    assert result["time_by_limit_s"]["host"] < 0.2 * result["gpu_idle_s"]


@pytest.mark.engine
def test_layers_are_spread_over_gpus(bench):
    result = bench("--pp 2 -- -c 8192")
    assert (result["completed"], result["gpus"], result["unsupported_calls"]) == (12, 2, {})


@pytest.mark.engine
@pytest.mark.parametrize(
    ("options", "model", "status", "cause"),
    [
        ("", "llama-3.1-70b", 3, "llama.cpp ran out of GPU memory during start-up"),
        ("-- -c 1024 -np 4", None, 2, "longer than the room in one of the server's slots of 255 tokens"),
        ("--tp 2", None, 2, "only by layers"),
        ("-- -m mine.gguf", None, 2, "bench --url"),
        ("-- --no-such-flag", None, 1, "The first error: error: invalid argument: --no-such-flag"),
    ],
)
def test_bench_says_why_it_cannot_serve(bench, options, model, status, cause):
    assert cause in bench(options, model, status)
