"""`bench` with a prefill pool: what it refuses, and the pinned vLLM with its NIXL connector."""

import json
import os

import pytest
from conftest import read_msgpack
from test_vllm import LAYERS, START_S, write_config

LOAD = "--input-len 3000 --output-len 8 --num-prompts 3 --max-concurrency 1"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--prefill-tp 2", "--prefill-tp needs --prefill-replicas"),
        ("--prefill-replicas 1 --engine sglang", "cannot run SGLang in separate pools"),
        ("--prefill-replicas 1 --prefill-ep 2", "with the prefill pool, llama-3.1-8b: it has no experts"),
        ("--prefill-replicas 8 --tp 8", "72 GPUs"),
        ("--prefill-replicas 1 --prefill-tp 1 -- --tensor-parallel-size 2", "both pools one layout"),
        ("--prefill-replicas 1 -- --port 8123", "each needs its own"),
    ],
)
def test_refusals(warptime, engine_environment, options, said):
    words = f"bench --model llama-3.1-8b --gpu h100-sxm {LOAD} {options}".split()
    assert said in warptime(*words, env=engine_environment, status=2).stderr


@pytest.mark.engine
def test_each_pool_does_its_part_on_its_own_gpu_and_the_copy_takes_its_time(warptime, engine_bin, tmp_path):
    """3,008 tokens of 8 KiB take 219 ms at 90% of 1 Gbit/s."""
    pools = "--gpu h100-sxm --prefill-replicas 1 --prefill-gpu h200-sxm --network 8x1"
    files = ("--model", write_config(tmp_path), "--timeline", tmp_path / "ops.msgpack", "--json", "-")
    done = warptime(
        *("bench", *files, *f"{pools} {LOAD} -- --enforce-eager --max-num-seqs 8".split()),
        env=os.environ | {"PATH": f"{engine_bin}:{os.environ['PATH']}"},
        timeout=START_S,
    )
    result = json.loads(done.stdout)
    assert (result["completed"], result["gpus"], result["prefill_gpu"]) == (3, 2, "h200-sxm")
    assert all(0.219 < ttft < 0.219 + 0.06 for ttft in result["ttfts"])
    assert result["peak_memory_bytes"] > 100e9
    rows = {0: [], 1: []}
    for op in read_msgpack(tmp_path / "ops.msgpack"):
        if op["kind"] == "gemm" and op["start_ns"] >= 0 and op["shape"]["n"] == 2 * 14336:
            rows[op["gpu"]].append(op["shape"]["m"])
    assert rows == {0: [1] * 3 * 8 * LAYERS, 1: [3000] * 3 * LAYERS}
