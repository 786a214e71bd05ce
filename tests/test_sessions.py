"""Sessions and offloaded caches in `estimate`, `plan`, `cost`, and the load generator."""

import json

import pytest
from conftest import records
from plans import best

MODEL = ("--model", "llama-3.1-8b", "--gpu", "h100-sxm")
TOKEN_BYTES = 2 * 32 * 8 * 128 * 2


def write_sessions(path, sessions=6, turns=4, first=2048, more=512, output=20, delay_ms=2000):
    lines = [
        {"session_id": f"s{session}", "input_length": first + more * turn, "output_length": output}
        | ({"delay": delay_ms} if turn else {})
        for session in range(sessions)
        for turn in range(turns)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def trace(tmp_path):
    return write_sessions(tmp_path / "trace.jsonl")


@pytest.fixture
def estimate(warptime):
    def call(*options, flags=(), status=0):
        done = warptime("estimate", *MODEL, "--json", "-", *options, "--", *flags, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return call


def pauses(result, turns=4):
    ends = [start + latency for start, latency in zip(result["start_times"], result["e2els"], strict=True)]
    return [start - ends[i - 1] for i, start in enumerate(result["start_times"]) if i % turns]


def most_sessions_at_once(result, turns=4):
    starts = result["start_times"][::turns]
    ends = [
        result["start_times"][i] + result["e2els"][i] for i in range(turns - 1, result["completed"], turns)
    ]
    return max(
        sum(begun <= at < end - 1e-6 for begun, end in zip(starts, ends, strict=True)) for at in starts
    )


def test_each_turn_waits_and_finds_the_one_before_in_the_cache(estimate, trace):
    result = estimate("--trace", trace, "--users", 2)
    assert pauses(result) == pytest.approx([2] * 18, abs=1e-6)
    assert most_sessions_at_once(result) == 2 and (result["users"], result["sessions"]) == (2, 6)
    assert result["prefix_cache_hit_tokens"] == 6 * (2048 + 2560 + 3072)
    assert most_sessions_at_once(estimate("--trace", trace)) == 6
    # A user spends 6 s of each session's four turns in pauses.
    assert result["sustained_request_throughput"] == pytest.approx(
        2 * 4 / (6 + 4 * result["mean_e2el_ms"] / 1000), rel=0.03
    )
    assert result["keeps_up"] is None and result["unchecked"] == []


def test_sessions_stay_on_their_replica_unless_told_otherwise(estimate, trace):
    fleet = ("--trace", trace, "--users", 5, "--replicas", 4)
    result = estimate(*fleet)
    assert result["router"] == "session-affine"
    assert result["prefix_cache_hit_tokens"] == 6 * (2048 + 2560 + 3072)
    assert estimate(*fleet, "--router", "round-robin")["prefix_cache_hit_rate"] < 0.6


def test_more_users_than_sessions_get_copies_that_share_nothing(estimate, trace):
    result = estimate("--trace", trace, "--users", 18)
    assert result["completed"] == 72 and result["prefix_cache_hit_tokens"] == 18 * (2048 + 2560 + 3072)


def test_users_of_single_requests_are_a_closed_loop(estimate):
    load = ("--input-len", 500, "--output-len", 50, "--num-prompts", 200)
    users, limited = estimate(*load, "--users", 8), estimate(*load, "--max-concurrency", 8)
    assert users["duration"] == pytest.approx(limited["duration"], rel=0.01)
    assert estimate(*load, "--users", 8, "--think-time", 3)["duration"] > 24 * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--workload agent --users 4 --request-rate 3", "neither --request-rate nor --burstiness"),
        ("--workload agent --users 40 --num-prompts 3", "less than one for each of 40 --users"),
        ("--workload chat --think-time 3", "--think-time needs --users"),
        ("--workload agent --users 4 -- --kv-offloading-size lots", "a number of GiB above 0"),
        ("--workload chat -- --kv-offloading-size 9 --kv-offloading-backend lmcache", "is not modelled"),
        ("--workload chat --prefill-replicas 1 -- --kv-offloading-size 9", "cannot go with a prefill pool"),
    ],
)
def test_options_that_do_not_go_together_are_refused(warptime, options, message):
    assert message in warptime("estimate", *MODEL, *options.split(), status=2).stderr


def test_host_memory_keeps_what_the_gpu_has_lost(estimate, tmp_path):
    """Sessions take turns on a cache that holds one of them."""
    trace = write_sessions(
        tmp_path / "trace.jsonl", sessions=4, turns=3, first=32768, output=2, delay_ms=20000
    )
    load = ("--trace", trace, "--request-rate", 0.6, "--burstiness", "inf")
    small = ("--kv-cache-memory-bytes", 36000 * TOKEN_BYTES, "--max-model-len", 35000)
    plain = estimate(*load, flags=small)
    kept = estimate(*load, flags=(*small, "--kv-offloading-size", 20))
    assert kept["offload_tokens"] == 20 * 2**30 // TOKEN_BYTES and plain["prefix_cache_hit_tokens"] == 0
    assert kept["offload_hit_tokens"] == 4 * (32768 + 33280)
    # PCIe 5 carries at most 64 GB/s, and some 50 in practice.
    copy_s = kept["ttfts"][1] - estimate(*load)["ttfts"][1]
    assert 40e9 < 32768 * TOKEN_BYTES / copy_s < 64e9 and kept["ttfts"][1] < plain["ttfts"][1] / 3
    assert estimate(*load, flags=(*small, "--kv-offloading-size", 8))["offload_hit_tokens"] == 0


def test_loads_that_fill_the_cache_all_end(estimate):
    flags = ("--kv-cache-memory-bytes", "20G", "--kv-offloading-size", 300)
    result = estimate(
        "--workload", "agent", "--users", 30, "--think-time", 0, "--num-prompts", 600, flags=flags
    )
    assert result["completed"] == 600 and result["offload_hit_rate"] > 0.3


@pytest.fixture(scope="module")
def agents_plan(warptime, tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "plan.json"
    load = ("--workload", "agent", "--users", 72, "--slo", "ttft:p90:2000", "--tp", 1, "--pp", 1)
    warptime("plan", *MODEL, *load, "--prefill-pool", "never", "--json", path)
    return path, json.loads(path.read_text())


def test_a_plan_for_users_offloads_where_that_is_cheaper(agents_plan, estimate):
    result = agents_plan[1]
    first = best(result)
    plain = next(one for one in result["candidates"] if "--kv-offloading-size" not in one["launch"])
    assert "--kv-offloading-size" in first["launch"] and first["gpus"] < plain["gpus"]
    assert result["workload"]["users"] == 72 and result["router"] == "session-affine"
    load = ("--workload", "agent", "--users", 72, "--num-prompts", 12000, "--slo", "ttft:p90:2000")
    assert estimate(*load, "--replicas", first["replicas"], flags=first["engine_flags"])["meets_slo"]
    assert not estimate(*load, "--replicas", first["replicas"])["meets_slo"]


def test_host_memory_is_paid_for(agents_plan, warptime):
    path, result = agents_plan
    first = best(result)
    paid, free = (
        json.loads(warptime("cost", path, "--json", "-", *more).stdout)
        for more in ((), ("--host-memory-usd-per-gib", 0))
    )
    usd = 19 * first["offload_gib_per_gpu"] * first["gpus"]
    assert usd > 0 and paid["buy"]["purchase_usd"] - free["buy"]["purchase_usd"] == pytest.approx(usd)
    # Three years at 8% are worth 2.577, and upkeep is 12% a year.
    hourly = usd * (1 / 2.577 + 0.12) / 8760
    assert paid["rent"]["usd_per_hour"] - free["rent"]["usd_per_hour"] == pytest.approx(hourly, rel=1e-3)
    assert first["usd_per_hour"] == pytest.approx(paid["rent"]["usd_per_hour"])


def test_a_plan_of_sessions_asks_for_its_users(warptime, trace):
    assert (
        "needs --users N"
        in warptime("plan", *MODEL, "--trace", trace, "--slo", "ttft:p90:900", status=2).stderr
    )


def test_bench_sends_turns_as_their_answers_come(warptime, engine_environment, tmp_path):
    trace = write_sessions(tmp_path / "trace.jsonl", first=40, more=30, output=99)
    load = ("--trace", trace, "--users", 3, "--replicas", 2)
    result = json.loads(warptime("bench", *MODEL, *load, "--json", "-", env=engine_environment).stdout)
    assert pauses(result) == pytest.approx([2] * 18, abs=0.05) and most_sessions_at_once(result) == 3
    assert result["router"] == "session-affine" and all(
        count % 4 == 0 for count in result["replica_requests"]
    )
    seen = [entry["request"] for entry in records(tmp_path) if "request" in entry]
    prompts = [request["prompt"] for request in seen if request["max_tokens"] == 99]
    assert sum(later.startswith(first) for first in prompts for later in prompts if later != first) == 6 * 6


def test_a_plan_for_users_is_confirmed_on_their_sessions(plan, engine_environment, tmp_path):
    trace = write_sessions(tmp_path / "trace.jsonl", first=40, more=30, output=5, delay_ms=100)
    load = ("--trace", trace, "--users", 4, "--slo", "ttft:p90:1000", "--tp", 1, "--confirm", 1)
    first = best(plan(*MODEL, *load, env=engine_environment))
    assert first["confirmation"]["status"] == "passed", first["confirmation"]["reason"]
    assert sum(start < 0.1 for start in first["confirmed"]["start_times"]) == 4
