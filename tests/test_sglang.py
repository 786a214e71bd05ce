"""The pinned SGLang, unmodified, with two layers of experts spread over two GPUs."""

from collections import Counter

import pytest
from harness import engine_on_path
from test_vllm import CONFIG, LAYERS, REQUESTS, serve_requests, write_config

pytestmark = pytest.mark.engine

EXPERTS = {
    "architectures": ["Qwen3MoeForCausalLM"],
    "model_type": "qwen3_moe",
    "head_dim": 128,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 768,
    "norm_topk_prob": True,
}
STEP_TOKENS = 8192
FLAGS = "--cuda-graph-max-bs-prefill 64 --cuda-graph-max-bs-decode 4 --max-total-tokens 50000"


@pytest.fixture(scope="module")
def served(warptime, tmp_path_factory):
    folder = write_config(tmp_path_factory.mktemp("sglang"), **EXPERTS)
    options = f"--engine sglang --gpu h100-sxm --tp 2 --ep 2 -- {FLAGS}".split()
    with engine_on_path("sglang"):
        return serve_requests(warptime, folder, "--model", folder, *options)


def shapes(served, kind):
    return [op["shape"] for op in served["ops"] if op["kind"] == kind and op["gpu"] == 0]


def test_every_request_gets_exactly_its_tokens(served):
    assert (served["engine"], served["engine_version"], served["failed"]) == ("sglang", "0.5.23", 0)
    assert served["input_lens"] == [row[1] for row in REQUESTS]
    assert served["output_lens"] == [row[2] for row in REQUESTS]
    assert served["prefix_cache_hit_tokens"] == sum(row[4] for row in REQUESTS)
    assert (served["kv_cache_tokens"], served["preemptions"]) == (50000, 0)


def test_nothing_is_unknown_unsupported_or_stale(served):
    assert served["unknown_kernels"] == served["warnings"] == []
    assert served["unsupported_calls"] == served["startup_unsupported_calls"] == served["uncomputed"] == {}


def test_attention_is_priced_at_the_true_lengths(served):
    """A request is decoded once more before its end is seen, and a padding row has one token."""
    contexts = 0
    for _, prompt, output, _, cached in REQUESTS:
        chunk_ends = [*range(cached + STEP_TOKENS, prompt, STEP_TOKENS), prompt]
        contexts += sum(chunk_ends) + sum(range(prompt + 1, prompt + output + 1))
    priced = shapes(served, "attention")
    padding = sum(shape["query_tokens"] for shape in priced) - LAYERS * sum(
        prompt - cached + output for _, prompt, output, _, cached in REQUESTS
    )
    assert 0 <= padding <= len(priced)
    assert sum(shape["context_tokens"] for shape in priced) == LAYERS * contexts + padding
    assert {shape["heads"] for shape in priced} == {CONFIG["num_attention_heads"] // 2}


def test_each_layer_prices_its_half_of_all_experts(served):
    experts = shapes(served, "moe")
    assert len(experts) == len(shapes(served, "attention"))
    assert {(e["experts"], e["top_k"], e["ep"], e["intermediate"]) for e in experts} == {(128, 8, 2, 768)}


def test_ranks_meet_twice_a_layer_and_gather_the_logits(served):
    steps = len(shapes(served, "attention")) // LAYERS
    names = Counter(op["name"] for op in served["ops"] if op["kind"] == "collective" and op["gpu"] == 0)
    assert names["sgl_kernel::all_reduce"] + names["ncclAllReduce"] == steps * (2 * LAYERS + 1)
    assert names["triton::_all_gather_kernel_inner"] == steps
