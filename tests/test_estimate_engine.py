"""`estimate` against real vLLM with two layers. Neither has host time, so a busy machine does not count."""

import json
import os

import pytest
from conftest import read_msgpack
from test_vllm import START_S, write_config

pytestmark = pytest.mark.engine

# Milliseconds, prompt, output, prefix blocks. The long prompt is chunked beside two decodes, the fourth waits
# for a place, and the last repeats two blocks of the first.
REQUESTS = [
    (0, 1100, 200, [1, 2, 3]),
    (20, 333, 150, [4]),
    (40, 9000, 120, list(range(10, 28))),
    (60, 700, 60, [5, 6]),
    (1000, 3000, 40, [1, 2, 30, 31, 32, 33]),
]


def test_both_serve_a_trace_alike(warptime, engine_bin, tmp_path):
    keys, trace = ("timestamp", "input_length", "output_length", "hash_ids"), tmp_path / "trace.jsonl"
    trace.write_text("".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in REQUESTS))
    options = [
        "--model",
        write_config(tmp_path),
        "--gpu",
        "h100-sxm",
        "--trace",
        trace,
        "--host-speed",
        "inf",
    ]
    options += ["--json", "-", "--", "--max-num-seqs", 3, "--max-num-batched-tokens", 2048]
    path = {"PATH": f"{engine_bin}:{os.environ['PATH']}"}
    real = json.loads(warptime("bench", *options, env=os.environ | path, timeout=START_S).stdout)
    ours = json.loads(warptime("estimate", *options).stdout)
    assert ours["prefix_cache_hit_tokens"] == real["prefix_cache_hit_tokens"] == 1024
    assert ours["kv_cache_tokens"] == pytest.approx(real["kv_cache_tokens"], rel=0.03)
    assert ours["weight_bytes_per_gpu"] == pytest.approx(real["weight_bytes_per_gpu"], rel=0.03)
    for key in ("gpu_time_s", "energy_j", "mean_tpot_ms", "e2els"):
        assert ours[key] == pytest.approx(real[key], rel=0.1), key
    # An arrival may catch one step or the next.
    assert ours["ttfts"] == pytest.approx(real["ttfts"], rel=0.1, abs=0.002)


def test_both_fetch_offloaded_sessions_alike(warptime, engine_bin, tmp_path):
    """Three sessions take turns on a cache that holds one. Such small pages come back through a kernel."""
    lines = [
        {"session_id": session, "input_length": 6000 + 1000 * turn, "output_length": 10}
        | ({"delay": 3000} if turn else {"timestamp": 1000 * session})
        for session in range(3)
        for turn in range(3)
    ]
    (trace := tmp_path / "trace.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    model = write_config(tmp_path, num_key_value_heads=2)
    options = ["--model", model, "--gpu", "h100-sxm", "--trace", trace, "--host-speed", "inf", "--json", "-"]
    flags = "--enforce-eager --block-size 16 --num-gpu-blocks-override 560 --max-model-len 8192"
    options += ["--", *flags.split(), "--kv-offloading-size", 64]
    path = {"PATH": f"{engine_bin}:{os.environ['PATH']}"}
    timeline = ["--timeline", tmp_path / "ops"]
    real = json.loads(warptime("bench", *timeline, *options, env=os.environ | path, timeout=START_S).stdout)
    ours = json.loads(warptime("estimate", *options).stdout)
    fetched = sum(
        op["shape"]["bytes"] for op in read_msgpack(tmp_path / "ops") if "swap_blocks" in op["name"]
    )
    assert fetched == real["offload_hit_tokens"] * 2048  # Two layers of keys and values, in two heads of 128.
    assert real["offload_hit_tokens"] == pytest.approx(3 * (6000 + 7000), rel=0.01)
    assert ours["offload_hit_tokens"] == pytest.approx(real["offload_hit_tokens"], rel=0.01)
    assert real["offload_gib_per_gpu"] == 64 and real["peak_host_memory_bytes"] < 4e9
    assert real["gpu_time_share"]["unknown"] == 0
    assert ours["ttfts"] == pytest.approx(real["ttfts"], rel=0.1, abs=0.002)
