"""`warptime bench` on several GPUs, with the small server in place of the engine: layouts and routing."""

import json
from pathlib import Path

import pytest
from conftest import records

LOAD_TOKENS = 99
LOAD = f"--input-len 20:40 --output-len {LOAD_TOKENS} --num-prompts 6"
LAYOUT_KEYS = ("tp", "pp", "dp", "ep", "replicas", "router", "gpus")


@pytest.fixture
def bench(warptime, engine_environment):
    """Returns the result, or with another `status` the error."""

    def call(options, model="llama-3.1-8b", load=LOAD, status=0, command="bench", **variables):
        words = f"{command} --gpu h100-sxm --model {model} --json - {load} {options}".split()
        done = warptime(*words, env=engine_environment | variables, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return call


def requests(folder, of_load):
    seen = [entry for entry in records(folder) if "request" in entry]
    return [entry for entry in seen if (entry["request"]["max_tokens"] == LOAD_TOKENS) == of_load]


def write_trace(folder, rows):
    """A row is milliseconds, output tokens and the ids of the prompt's blocks."""
    lines = [
        {"timestamp": ms, "input_length": 512 * len(ids), "output_length": tokens, "hash_ids": ids}
        for ms, tokens, ids in rows
    ]
    (folder / "trace.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return f"--trace {folder / 'trace.jsonl'}"


def test_a_fleet_is_laid_out_warmed_and_summed(bench, tmp_path):
    options = f"--tp 2 --ep 4 --replicas 2 --routing-skew 0.5 --engine-log {tmp_path}/log"
    flags = "-- -dp 2 --pipeline_parallel_size=3"
    fleet = f"{options} --gpus-per-node 16 {flags}"
    result = bench(fleet, "qwen3-30b-a3b", CUDA_VISIBLE_DEVICES="7")
    estimated = bench(fleet.replace(f"--engine-log {tmp_path}/log", ""), "qwen3-30b-a3b", command="estimate")
    assert [result[key] for key in LAYOUT_KEYS] == [estimated[key] for key in LAYOUT_KEYS]
    assert (result["gpus"], result["gpus_per_node"], result["routing_skew"]) == (24, 12, 0.5)
    assert result["replica_requests"] == [3, 3] and result["assumptions"] == []

    starts = [entry for entry in records(tmp_path) if "argv" in entry]
    places = [",".join(map(str, range(first, first + 12))) for first in (0, 12)]
    assert [start["gpus"] for start in starts] == places
    for start in starts:
        parallel = [word for word in start["argv"] if "parallel" in word]
        assert parallel == ["--tensor-parallel-size=2", "--enable-expert-parallel", flags.split()[-1]]
    warmed = [
        (entry["gpus"], entry["headers"]["X-data-parallel-rank"]) for entry in requests(tmp_path, False)
    ]
    assert {warmed.count((gpus, rank)) for gpus in places for rank in "01"} == {len(warmed) / 4}
    assert all("X-data-parallel-rank" not in entry["headers"] for entry in requests(tmp_path, True))

    assert result["prefix_cache_hit_tokens"] == pytest.approx(result["total_input_tokens"] / 4, abs=0.5)
    assert (result["kv_cache_tokens"], result["weight_bytes_per_gpu"]) == (1234560, 14.5 * 2**30)
    assert result["energy_j"] == pytest.approx(24 * result["power_per_gpu_w"] * result["duration"])
    assert result["backends"] == {
        "attention": ["FLASH_ATTN version 3"],
        "linear": ["unquantized", "MacheteLinearKernel"],
        "moe": ["TritonExperts"],
        "mla_prefill": ["FLASH_ATTN"],
        "all_reduce": ["CUSTOM", "PYNCCL"],
        "all_to_all": ["AgRsAll2AllManager"],
    }
    assert all("KV cache size" in (tmp_path / name).read_text() for name in ("log", "log.1"))


@pytest.mark.parametrize(
    ("router", "counts"), [("round-robin", [3, 3]), ("least-loaded", [1, 5]), ("prefix-aware", [4, 2])]
)
def test_each_router_spreads_requests_its_own_way(bench, tmp_path, router, counts):
    """The first request outlasts the others, which do not overlap. Three of them share its prefix."""
    rows = [(0, 500, [1])] + [(1000 * i, 2, [1 if i > 2 else 2, 10 + i]) for i in range(1, 6)]
    result = bench(f"--replicas 2 --router {router}", load=write_trace(tmp_path, rows))
    assert (result["router"], result["replica_requests"]) == (router, counts)


def test_guesses_are_stated_and_no_shared_memory_is_left(bench, tmp_path):
    result = bench("--tp 4 --gpus-per-node 2 --num-prompts 1", "mixtral-8x7b", SERVER_FAULT="leaks memory")
    assert not Path(records(tmp_path)[0]["shared"]).exists()
    assert result["routing_skew"] == 1.2
    assert ["1.2" in text for text in result["assumptions"]] == [True, False]
    assert "between nodes" in result["assumptions"][1]


@pytest.mark.parametrize(
    ("fault", "status", "messages"),
    [
        ("raises torch.OutOfMemoryError: CUDA", 3, ["replica 1 of vLLM ran out of GPU", "from EngineCore"]),
        ("dies under load", 1, ["replica 1 of vLLM exited under load", "AssertionError"]),
        ("loses a worker", 1, ["Worker_TP1 (pid", "was ended by a signal: Killed. The host may have"]),
        ("uses one GPU", 2, ["uses only 1 of the 4 GPUs"]),
    ],
)
def test_a_failure_says_which_and_why(bench, fault, status, messages):
    options = "--tp 2 --replicas 2 --num-prompts 2"
    errors = bench(options, status=status, SERVER_FAULT=fault, SERVER_FAULT_GPUS="2,3")
    assert all(message in errors for message in messages), errors


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--tp 3", 3),
        ("--pp 33", 3),
        ("--tp 2 --ep 2", 2),
        ("--tp 2 -- --enable-expert-parallel", 2),
        ("--dp 2 -- --data-parallel-size 4", 2),
        ("-- -tp two", 2),
        ("--router random", 2),
    ],
)
def test_a_bad_layout_is_refused_as_estimate_refuses_it(bench, tmp_path, options, status):
    assert bench(options, status=status).strip() in bench(options, status=status, command="estimate")
    assert not (tmp_path / "record").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tp 8 --replicas 9", "has 72 GPUs, and bench runs at most 64"),
        ("--replicas 2 -- --port 8123", "--port cannot go with --replicas"),
        ("--tp 4 --pp 3 --replicas 2", "replicas of 12 GPUs do not fill whole nodes of 8"),
        ("--tp 2 --ep 2 -- --no-enable-expert-parallel", "the engine flags make it 1"),
        ("--dp 2 -- -dpn 1", "--data-parallel-rank cannot go with bench"),
        ("-- --nnodes 2", "--nnodes cannot go with bench"),
    ],
)
def test_what_bench_cannot_start_is_refused(bench, options, message):
    assert message in bench(options, "mixtral-8x7b", status=2)
