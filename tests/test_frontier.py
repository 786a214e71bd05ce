"""Recent architectures and structured output: single calls of vLLM's, and a small Qwen3.5 under `bench`."""

import json
import os

import pytest
from conftest import PROGRAMS, read_msgpack
from harness import engine_on_path
from test_feature_kernels import section
from test_vllm import REQUESTS, serve_requests

pytestmark = pytest.mark.engine

QWEN = {
    "architectures": ["Qwen3_5ForConditionalGeneration"],
    "model_type": "qwen3_5",
    "text_config": {
        "model_type": "qwen3_5_text",
        "dtype": "bfloat16",
        "eos_token_id": 2,
        "vocab_size": 32000,
        "max_position_embeddings": 16384,
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "hidden_size": 1024,
        "intermediate_size": 2048,
        "linear_num_key_heads": 16,
        "linear_num_value_heads": 32,
    },
    "vision_config": {"depth": 1, "out_hidden_size": 1024},
}


@pytest.fixture(scope="module")
def done(run, engine_bin, tmp_path_factory):
    """DeepGEMM is given no toolkit."""
    timeline = tmp_path_factory.mktemp("frontier") / "timeline.msgpack"
    done = run(
        *(engine_bin / "python", "-B", PROGRAMS / "frontier_kernels.py"),
        gpu="h200-sxm",
        flags=["--timeline", timeline],
        timeout=600,
    )
    done.result["ops"] = sorted(read_msgpack(timeline), key=lambda op: op["start_ns"])
    return done


def shapes(result, kind):
    return [op["shape"] for op in result["ops"] if op["kind"] == kind]


def test_a_router_in_the_cute_dsl_is_a_gemm(done):
    assert section(done, "router") == [3, 256]
    assert [(shape["m"], shape["n"], shape["k"]) for shape in shapes(done.result, "gemm")] == [(3, 256, 4096)]
    assert done.result["unknown_kernels"] == []


def test_each_query_gets_distinct_keys_that_it_can_see(done):
    chosen = section(done, "chosen_keys")
    assert [len(row) for row in chosen["rows"]] == chosen["counts"] == [2048, 2048, 5]
    assert all(
        row[0] >= 0 and row[-1] < seen for row, seen in zip(chosen["rows"], (2999, 3000, 5), strict=True)
    )
    assert [shape["query_tokens"] for shape in shapes(done.result, "sparse_attention")] == [3, 3]


def test_a_replayed_update_counts_only_the_rows_in_use(done):
    section(done, "replayed_updates")
    assert [shape["tokens"] for shape in shapes(done.result, "linear_attention")] == [0, 3, 5]


def test_a_mask_binds_its_own_row_and_only_once(done):
    tokens = section(done, "sampled_under_a_mask")
    assert {row[2] for row in tokens["masked"]} == {7, 31999}
    free = [token for row in tokens["masked"] for token in row[:2]] + tokens["after"]
    assert all(7000 < token < 16000 for token in free)


def test_a_draft_that_a_mask_forbids_is_rejected(done):
    free, masked, after = section(done, "drafted_under_masks")
    assert masked == [5, 9]
    assert free[:2] == after[:2] == [5, 6] and len(free) == len(after) == 3


def test_cuda_python_can_use_the_shared_runtime(run, engine_bin):
    program = """
from cuda.bindings import runtime as rt
_, stream = rt.cudaStreamCreate()
rt.cudaStreamBeginCapture(stream, rt.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal)
print(*(value.name for value in rt.cudaStreamGetCaptureInfo(stream)[:2]))
"""
    done = run(engine_bin / "python", "-c", program, env=os.environ | {"WARPTIME_SHARED_RUNTIME": "1"})
    assert done.stdout == "cudaSuccess cudaStreamCaptureStatusActive\n"
    assert done.result["warnings"] == []


@pytest.fixture(scope="module")
def served(warptime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen")
    (folder / "config.json").write_text(json.dumps(QWEN))
    flags = "--gpu h200-sxm -- --max-num-seqs 4 --no-enable-prefix-caching"
    with engine_on_path("vllm"):
        return serve_requests(warptime, folder, "--model", folder, *flags.split())


def test_a_multimodal_hybrid_is_served_as_text(served):
    assert served["input_lens"] == [row[1] for row in REQUESTS]
    assert served["output_lens"] == [row[2] for row in REQUESTS]
    assert served["unknown_kernels"] == served["warnings"] == []
    assert served["unsupported_calls"] == served["uncomputed"] == {}


def test_every_token_is_convolved_and_changes_the_state_once(served):
    tokens = sum(prompt + output - 1 for _, prompt, output, _, _ in REQUESTS)
    assert sum(shape["tokens"] for shape in shapes(served, "linear_attention")) == 2 * tokens
