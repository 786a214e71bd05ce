"""The pinned vLLM, unmodified, serving a Llama with the 8B model's widths but two layers."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD, read_msgpack
from harness import Server

pytestmark = pytest.mark.engine

LAYERS, START_S = 2, 900
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "num_hidden_layers": LAYERS,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 32000,
    "max_position_embeddings": 16384,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "torch_dtype": "bfloat16",
}
# Milliseconds, prompt, output, prefix blocks, tokens that are cached by then. The first three overlap, the
# fourth repeats two blocks of the first, and the last is prefilled in chunks.
REQUESTS = [
    (0, 1100, 120, [1, 2, 3], 0),
    (10, 333, 90, [4], 0),
    (20, 17, 60, [5], 0),
    (2000, 1300, 9, [1, 2, 6], 1024),
    (3000, 9000, 5, list(range(10, 28)), 0),
]
STEP_TOKENS = {"h100-sxm": 8192, "a100-sxm-80gb": 2048}


@pytest.fixture(scope="module", autouse=True)
def engine_on_path(engine_bin):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{engine_bin}:{os.environ['PATH']}")
        yield


def write_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("model"))


def serve_requests(warptime, folder, *more):
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    trace, timeline = folder / "trace.jsonl", folder / "timeline.msgpack"
    trace.write_text("".join(json.dumps(dict(zip(keys, row, strict=False))) + "\n" for row in REQUESTS))
    options = ["--trace", trace, "--timeline", timeline, "--json", "-"]
    options += ["--host-speed", "inf"]  # With two layers, the host's noise would hide a prefill.
    result = json.loads(warptime("bench", *options, *more, timeout=START_S).stdout)
    return result | {"ops": sorted(read_msgpack(timeline), key=lambda op: op["start_ns"])}


@pytest.fixture(scope="module", params=list(STEP_TOKENS))
def served(request, warptime, model, tmp_path_factory):
    return serve_requests(
        warptime, tmp_path_factory.mktemp("served"), "--model", model, "--gpu", request.param
    )


def test_every_request_gets_exactly_its_tokens(served):
    assert (served["completed"], served["failed"]) == (len(REQUESTS), 0)
    assert served["input_lens"] == [row[1] for row in REQUESTS]
    assert served["output_lens"] == [row[2] for row in REQUESTS]
    assert served["prefix_cache_hit_tokens"] == sum(row[4] for row in REQUESTS)


def test_nothing_is_unknown_unsupported_or_stale(served):
    assert served["unknown_kernels"] == []
    assert served["unsupported_calls"] == served["startup_unsupported_calls"] == served["uncomputed"] == {}
    assert served["warnings"] == []
    assert len(served["ops"]) == served["launches"]


def true_lengths(step_tokens):
    """The query and context tokens of one layer, summed over all steps."""
    queries = contexts = 0
    for _, prompt, output, _, cached in REQUESTS:
        chunk_ends = [*range(cached + step_tokens, prompt, step_tokens), prompt]
        queries += prompt - cached + output - 1
        contexts += sum(chunk_ends) + sum(range(prompt + 1, prompt + output))
    return queries, contexts


def test_attention_is_priced_at_the_true_lengths(served):
    queries, contexts = true_lengths(STEP_TOKENS[served["gpu"]])
    shapes = [op["shape"] for op in served["ops"] if op["kind"] == "attention"]
    assert sum(shape["query_tokens"] for shape in shapes) == LAYERS * queries
    assert sum(shape["context_tokens"] for shape in shapes) == LAYERS * contexts


def test_replayed_attention_costs_more_at_a_longer_context(served):
    decodes = [op for op in served["ops"] if op["kind"] == "attention" and op["shape"]["query_tokens"] == 1]
    by_context = {op["shape"]["context_tokens"]: op["duration_ns"] for op in decodes}
    assert by_context[9001] > 1.3 * by_context[1301]


def test_a_step_reads_every_weight(served):
    """A decode step has four GEMMs a layer and the output projection, and none beats the memory."""
    bytes_per_ns = {"h100-sxm": 3352, "a100-sxm-80gb": 2039}[served["gpu"]]
    last_step = [op for op in served["ops"] if op["kind"] == "gemm"][-(4 * LAYERS + 1) :]
    widths = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)] * LAYERS + [(32000, 4096)]
    assert [(op["shape"]["m"], op["shape"]["n"], op["shape"]["k"]) for op in last_step] == [
        (1, *w) for w in widths
    ]
    for op, (n, k) in zip(last_step, widths, strict=True):
        assert op["duration_ns"] > 2 * n * k / bytes_per_ns


def test_ttft_grows_with_the_prompt_and_falls_on_a_prefix_hit(served):
    first, _, _, cached, long = served["ttfts"]
    assert cached < first < long


def test_a_model_that_does_not_fit_is_infeasible(warptime, tmp_path):
    huge = write_config(tmp_path, hidden_size=16384, intermediate_size=500_000)
    options = ["--model", huge, "--gpu", "h100-sxm", "--input-len", 8, "--output-len", 8]
    done = warptime("bench", *options, "--engine-log", tmp_path / "log", status=3, timeout=START_S)
    assert "CUDA out of memory" in done.stderr


def test_an_engine_that_dies_shows_its_log(warptime, model, tmp_path):
    options = ["--model", model, "--gpu", "h100-sxm", "--input-len", 8, "--output-len", 8]
    done = warptime("bench", *options, "--engine-log", tmp_path / "log", "--", "--no-such-flag", status=1)
    assert "unrecognized arguments: --no-such-flag" in done.stderr


def processes_with(marker):
    def environment(process):
        try:
            return (process / "environ").read_bytes()
        except OSError:
            return b""

    return {p.name for p in Path("/proc").glob("[0-9]*") if marker.encode() in environment(p)}


def shared_files_of(processes):
    """By inode, since a named semaphore is mapped under a temporary name."""
    lines = [line for pid in processes for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    inodes = {int(line.split()[4]) for line in lines if " /dev/shm/" in line}
    return [Path(entry.path) for entry in os.scandir("/dev/shm") if entry.inode() in inodes]


def test_ctrl_c_under_load_leaves_nothing(model, tmp_path):
    options = "--gpu h100-sxm --input-len 100 --output-len 500 --num-prompts 60 --request-rate 1"
    command = [
        BUILD / "bin" / "warptime",
        "bench",
        "--model",
        model,
        *options.split(),
        "--engine-log",
        f"{tmp_path}.log",
    ]
    scratch = Path(tempfile.mkdtemp())  # Short enough for sockets.
    environment = os.environ | {"TMPDIR": str(scratch), "MARK": str(tmp_path), "SPT_NOENV": "1"}
    environment["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"  # Its semaphores then have names.
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True
    ) as bench:
        assert any("serving the load" in line for line in bench.stderr)
        processes = processes_with(str(tmp_path))
        shared = shared_files_of(processes)
        assert len(processes) >= 3 and shared and list(scratch.iterdir())
        os.killpg(bench.pid, signal.SIGINT)
        assert bench.wait(60) == 128 + signal.SIGINT
    assert processes_with(str(tmp_path)) == set()
    assert [file for file in shared if file.exists()] == []
    assert list(scratch.iterdir()) == []
    scratch.rmdir()


def test_vllms_own_client_runs_on_the_same_clock(model, tmp_path):
    """A minute between requests, which only a client on the virtual clock gets through quickly."""
    server = Server(model, tmp_path)
    pace = "--num-prompts 10 --request-rate 0.016 --burstiness inf"
    ours = server.our_client("ours", f"--input-len 64 --output-len 100 {pace}")
    theirs = server.vllm_client("theirs", f"--random-input-len 64 --random-output-len 100 {pace}")
    server.serve("h100-sxm", [ours, theirs])
    for key in ("completed", "total_input_tokens", "total_output_tokens"):
        assert server.result("theirs")[key] == server.result("ours")[key]
    assert server.result("theirs")["duration"] == pytest.approx(server.result("ours")["duration"], rel=0.01)
