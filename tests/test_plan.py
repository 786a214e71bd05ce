"""`warptime plan`, held against `warptime estimate`."""

import csv
import json
import math
import os
import random
import shlex

import pytest
from conftest import records
from plans import best, write_prices, write_trace
from test_vllm import write_config

MODEL = ("--model", "llama-3.1-8b")
LOAD = ("--workload", "chat", "--num-prompts", 1500, "--request-rate", 20)
SLO = ("--slo", "ttft:p99:1000")
LONG = ("--num-prompts", 12000)
A100 = ("--gpu", "a100-sxm-80gb")
ONE_POOL = ("--prefill-pool", "never")
PLAIN = (*ONE_POOL, "--tp", 1, "--pp", 1)
THREE = (*MODEL, *LOAD, *SLO, "--gpu", "h100-sxm,a100-sxm-80gb,rtx-4090")


@pytest.fixture(scope="module")
def three(plan):
    return plan(*THREE)


@pytest.fixture(scope="module")
def plain(plan):
    return best(plan(*MODEL, *LOAD, *SLO, *A100, *PLAIN))


def test_candidates_are_cheapest_first_and_a_long_estimate_repeats_their_figures(three, replay):
    prices = [fleet["usd_per_hour"] for fleet in three["candidates"]]
    assert prices == sorted(prices)
    assert {fleet["gpu"] for fleet in three["candidates"]} == {"h100-sxm", "a100-sxm-80gb", "rtx-4090"}
    for fleet in (fleet for fleet in three["candidates"] if fleet["kind"] == "uniform"):
        again = replay(fleet, *MODEL, *LOAD, *SLO, *LONG)
        assert again["meets_slo"] and fleet["meets_slo"]
        assert fleet["p99_ttft_ms"] == pytest.approx(again["p99_ttft_ms"], rel=0.1)
        assert fleet["median_tpot_ms"] == pytest.approx(again["median_tpot_ms"], rel=0.05)
        assert fleet["gpus"] == again["gpus"]
        assert fleet["gpus_range"][0] <= fleet["gpus"] <= fleet["gpus_range"][1]
        tokens_per_hour = 3600 * 20 * three["workload"]["mean_output_tokens"]
        assert fleet["usd_per_million_output_tokens"] == pytest.approx(
            1e6 * fleet["usd_per_hour"] / tokens_per_hour
        )
    assert all(entry["reason"] for entry in three["rejected"]) and three["rejected"]


def test_one_core_gives_the_same_plan(three, plan):
    progress = {"stderr": ""}
    assert (
        plan(*THREE, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) | progress
        == three | progress
    )


def test_the_table_leads_with_the_answer(three):
    table = [line for line in three["stderr"].splitlines() if line and not line.startswith("warptime:")]
    assert table[0].startswith(best(three)["label"])
    assert any(best(three)["launch"] in line for line in table)
    assert len(table) < 30


def test_a_fleet_keeps_up_with_a_trace_by_the_blocks_that_it_shares(plan, tmp_path):
    def replicas(blocks_of):
        rows = [
            {"timestamp": 33 * i, "input_length": 2048, "output_length": 20, "hash_ids": blocks_of(i)}
            for i in range(600)
        ]
        (tmp_path / "trace.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        load = ("--trace", tmp_path / "trace.jsonl", "--slo", "ttft:p99:600000")
        return best(plan(*MODEL, *load, *A100, *PLAIN))["replicas"]

    # An A100 has 312 TFLOPS, and 30 prompts of 2048 tokens a second take 860.
    assert replicas(lambda i: [1, 2, 3, 10 + i]) < 3 <= replicas(lambda i: [4 * i + k for k in range(4)])


def test_batches_get_time_to_reach_their_lasting_size(plan, replay):
    load = (*MODEL, "--input-len", 100, "--output-len", 1000, "--request-rate", 10, "--slo", "tpot:median:14")
    fleet = best(plan(*load, "--num-prompts", 20, *A100, *PLAIN, "--", "--max-num-seqs", 256))
    assert replay(fleet, *load, "--num-prompts", 20, fewer=1)["meets_slo"]
    assert replay(fleet, *load, "--num-prompts", 2000)["meets_slo"]


def test_headroom_is_a_rate_that_the_fleet_meets(plain, replay):
    rate = 20 + plain["headroom_requests_per_s"]
    assert rate == pytest.approx(plain["max_request_rate"]) and rate > 20
    assert replay(plain, *MODEL, *LOAD, *SLO, "--request-rate", rate)["meets_slo"]
    assert not replay(plain, *MODEL, *LOAD, *SLO, "--request-rate", 1.25 * rate)["meets_slo"]


def test_the_curve_runs_from_light_load_to_overload(plain):
    curve = plain["curve"]
    assert [point["request_rate"] for point in curve] == sorted({point["request_rate"] for point in curve})
    assert curve[0]["meets_slo"] and not curve[-1]["meets_slo"]
    assert curve[0]["power_per_gpu_w"] < curve[-1]["power_per_gpu_w"]
    assert curve[0]["usd_per_million_output_tokens"] == pytest.approx(
        10 * plain["usd_per_million_output_tokens"]
    )


def test_spares_are_paid_for_and_idle(plan, plain):
    fleet = best(plan(*MODEL, *LOAD, *SLO, *A100, *PLAIN, "--spare", 2))
    assert (fleet["gpus"], fleet["spare_replicas"]) == (plain["gpus"] + 2, 2)
    assert fleet["gpus_range"] == [end + 2 for end in plain["gpus_range"]]
    assert fleet["usd_per_hour"] == pytest.approx(plain["usd_per_hour"] * fleet["gpus"] / plain["gpus"])
    assert fleet["p99_ttft_ms"] == plain["p99_ttft_ms"]
    assert fleet["power_per_gpu_w"] < plain["power_per_gpu_w"]


def test_growth_sizes_for_tomorrow_and_costs_today(plan, plain):
    grown = best(plan(*MODEL, *LOAD, *SLO, *A100, *PLAIN, "--growth", 2))
    assert grown["gpus"] == best(plan(*MODEL, *LOAD, *SLO, *A100, *PLAIN, "--request-rate", 40))["gpus"]
    assert grown["gpus"] > plain["gpus"]
    assert grown["output_throughput"] == pytest.approx(plain["output_throughput"])


def test_a_power_cap_rules_fleets_out(plan, three):
    least = min(fleet["peak_kw"] for fleet in three["candidates"])
    capped = plan(*THREE, "--max-kw", least)
    assert {fleet["peak_kw"] for fleet in capped["candidates"]} == {least}
    assert "power_cap" in {entry["cause"] for entry in capped["rejected"]}
    closest = plan(*MODEL, *LOAD, *SLO, *A100, *PLAIN, "--max-kw", 0.1, status=3)["closest"]
    assert closest["cause"] == "power_cap"


def test_prices_decide_the_order_and_no_price_is_not_free(plan, tmp_path):
    prices = write_prices(
        tmp_path,
        ("h100-sxm", "rent_per_hour", 1, 1),
        ("h200-sxm", "rent_per_hour", 9, 1),
        ("h100-sxm", "buy_new", 90000, 1),
        ("h200-sxm", "buy_new", 9000, 1),
    )
    options = (*MODEL, *LOAD, *SLO, *PLAIN, "--prices", prices)
    rented = plan(*options)
    assert [fleet["gpu"] for fleet in rented["candidates"]] == ["h100-sxm", "h200-sxm"]
    assert {entry["gpu"]: entry["cause"] for entry in rented["rejected"]}["b200"] == "no_price"
    owned = plan(*options, "--rank-by", "buy", "--gpu", "b200,h100-sxm,h200-sxm")
    assert [fleet["gpu"] for fleet in owned["candidates"]] == ["h200-sxm", "h100-sxm", "b200"]
    assert best(owned)["usd_per_hour"] == best(owned)["cost"]["buy"]["usd_per_hour"]
    assert owned["candidates"][-1]["usd_per_hour"] is None
    assert (
        best(plan(*options, "--rank-by", "buy", "--years", 6))["usd_per_hour"] < best(owned)["usd_per_hour"]
    )


def test_quantisation_is_searched_only_when_asked_for(plan, three):
    assert {fleet["quantization"] for fleet in three["candidates"]} == {None}
    result = plan(*MODEL, *LOAD, *SLO, "--gpu", "l40s", *PLAIN, "--quantization", "none,fp8")
    assert {fleet["quantization"] for fleet in result["candidates"]} == {None, "fp8"}
    assert best(result)["launch"].endswith("--quantization fp8")


def test_batch_limits_are_searched_unless_the_user_fixes_them(plan):
    options = (*MODEL, *LOAD, "--slo", "itl:p99:25", "--gpu", "h100-sxm", *PLAIN)
    searched = best(plan(*options))
    assert "--max-num-batched-tokens 512" in searched["launch"]
    fixed = plan(*options, "--", "--max_num_batched_tokens=8192", "--max-num-seqs", 300)
    assert {tuple(fleet["engine_flags"]) for fleet in fixed["candidates"]} == {
        ("--max_num_batched_tokens=8192", "--max-num-seqs", "300")
    }
    assert best(fixed)["gpus"] > searched["gpus"]


def test_the_command_survives_a_shell(plan):
    flags = ["-tp", "2", "--served-model-name", "it's $HOME; `a` b"]
    fleet = best(plan(*MODEL, *LOAD, *SLO, *A100, *ONE_POOL, "--", *flags))
    assert fleet["tp"] == 2
    assert shlex.split(fleet["launch"])[:7] == ["vllm", "serve", "meta-llama/Llama-3.1-8B", *flags]


def test_a_small_cache_gets_a_context_that_the_engine_starts_with(three):
    fleet = next(
        fleet
        for fleet in three["candidates"]
        if (fleet["gpu"], fleet["tp"], fleet["pp"]) == ("rtx-4090", 1, 1)
    )
    assert (
        int(fleet["engine_flags"][fleet["engine_flags"].index("--max-model-len") + 1])
        < fleet["kv_cache_tokens"]
    )
    assert fleet["failed"] == 0


def test_a_large_model_is_spread_over_gpus_and_nodes(plan):
    options = (
        "--model",
        "llama-3.1-70b",
        *LOAD,
        "--request-rate",
        1,
        "--num-prompts",
        200,
        "--slo",
        "ttft:p99:9000",
        *A100,
        *ONE_POOL,
    )
    result = plan(*options, "--engine", "sglang", "--confirm", 1, env=os.environ | {"PATH": "/nonexistent"})
    assert best(result)["tp"] > 1 and f"--tp-size {best(result)['tp']}" in best(result)["launch"]
    assert "does_not_fit" in {entry["cause"] for entry in result["rejected"]}
    assert best(result)["confirmation"]["status"] == "not_confirmable"
    staged = best(plan(*options, "--gpus-per-node", 1))
    assert staged["tp"] == 1 and f"--pipeline-parallel-size {staged['pp']}" in staged["launch"]


def test_experts_are_spread_only_where_the_user_lets_them_be(plan):
    options = (
        "--model",
        "mixtral-8x7b",
        *LOAD,
        "--num-prompts",
        200,
        "--slo",
        "ttft:p99:1",
        *A100,
        *ONE_POOL,
        "--pp",
        1,
    )

    def spread(*flags):
        return {
            "ep " in entry["label"]
            for entry in plan(*options, "--", *flags, status=3)["rejected"]
            if "tp" in entry["label"]
        }

    assert spread() == {True, False}
    assert spread("--enable-expert-parallel") == {True}
    assert spread("--no-enable-expert-parallel") == {False}


def test_gpus_that_are_not_named_are_pruned_without_losing_the_cheapest(plan, tmp_path):
    rents = {"h100-sxm": 9, "a100-sxm-80gb": 5, "l40s": 0.5}
    prices = write_prices(tmp_path, *((gpu, "rent_per_hour", usd, 1) for gpu, usd in rents.items()))
    options = (
        *MODEL,
        *LOAD,
        "--request-rate",
        4,
        "--num-prompts",
        300,
        "--slo",
        "tpot:p90:20",
        "--prices",
        prices,
        *ONE_POOL,
    )
    pruned = best(plan(*options))
    assert pruned == best(plan(*options, "--gpu", ",".join(rents)))
    assert pruned["gpu"] == "l40s" and pruned["tp"] > 1


def test_a_prefill_pool_is_sized(plan, replay):
    load = (*MODEL, *LOAD, "--num-prompts", 10000, "--request-rate", 8, *SLO, "--slo", "itl:p99:25")
    fleet = best(plan(*load, *A100, "--tp", 1, "--prefill-pool", "only"))
    prefill, decode = fleet["pools"]
    assert (fleet["kind"], prefill["role"], decode["role"]) == ("prefill_decode", "prefill", "decode")
    assert fleet["gpus"] == prefill["gpus"] + decode["gpus"]
    assert not any("pools" in phrase for phrase in fleet["unchecked"])
    assert "--kv-transfer-config" in shlex.split(prefill["launch"])
    pool = ("--prefill-tp", prefill["tp"], "--prefill-replicas")
    assert replay(decode, *load, *pool, prefill["replicas"])["p99_ttft_ms"] == pytest.approx(
        fleet["p99_ttft_ms"], rel=0.1
    )
    assert not replay(decode, *load, *pool, prefill["replicas"] // 2)["meets_slo"]
    assert (
        best(plan(*load, *A100, "--tp", 1))["gpus"]
        == fleet["gpus"]
        < best(plan(*load, *A100, *PLAIN))["gpus"]
    )


def test_a_mix_sends_short_prompts_to_the_cheap_gpu(plan, tmp_path):
    rng = random.Random(2)
    rows = [(i / 60, 8000 if rng.random() < 0.04 else 1000, 20) for i in range(3000)]
    prices = write_prices(tmp_path, ("h100-sxm", "rent_per_hour", 4, 1), ("l40s", "rent_per_hour", 0.2, 1))
    options = ("--trace", write_trace(tmp_path, rows), "--slo", "ttft:p99:550", "--prices", prices, "--mix")
    result = plan(*MODEL, *options, *PLAIN)
    fleet = best(result)
    sizes = {pool["gpu"]: [bucket["prompt_tokens"] for bucket in pool["requests"]] for pool in fleet["pools"]}
    assert fleet["kind"] == "mix" and sizes["l40s"] == [[1, 1024]] and [1025, 8192] in sizes["h100-sxm"]
    assert fleet["completed"] == 3000 and fleet["p99_ttft_ms"] <= 550
    assert fleet["usd_per_hour"] == pytest.approx(
        sum(pool["gpus"] * {"l40s": 0.2, "h100-sxm": 4}[pool["gpu"]] for pool in fleet["pools"])
    )
    assert fleet["usd_per_hour"] < result["candidates"][1]["usd_per_hour"]


def test_a_closed_loop_has_no_headroom_in_requests(plan):
    options = (
        *MODEL,
        "--workload",
        "chat",
        "--slo",
        "tpot:median:25",
        *A100,
        *PLAIN,
        "--max-concurrency",
        100,
    )
    fleet, grown = best(plan(*options)), best(plan(*options, "--growth", 3))
    assert fleet["headroom_requests_per_s"] is None and grown["gpus"] > fleet["gpus"]


@pytest.mark.parametrize(
    ("options", "cause", "words"),
    [
        (("--slo", "ttft:p99:1", "--gpu", "l40s,h100-sxm"), "misses_slo", "closest is h100-sxm"),
        (("--model", "llama-3.1-70b", "--gpu", "l4,l40s", *PLAIN, *SLO), "does_not_fit", "closest is l40s"),
        (("--gpu", "v100-sxm-32gb", *SLO), "unsupported", "compute capability"),
        ((*A100, *SLO, "--", "--max-model-len", 1024), "requests_too_long", "longer than"),
    ],
)
def test_when_nothing_will_do_it_says_what_came_closest(plan, tmp_path, options, cause, words):
    result = plan("--report", tmp_path / "plan.html", *MODEL, *LOAD, *options, status=3)
    assert (result["candidates"], result["recommended"], result["closest"]["cause"]) == ([], None, cause)
    assert words in result["stderr"]
    assert result["closest"]["label"] in (tmp_path / "plan.html").read_text()


def test_a_request_that_is_too_long_counts_as_failed(plan, tmp_path):
    rows = [(i / 2, 200000 if i == 7 else 100, 1 + i % 2) for i in range(400)]
    options = (*MODEL, "--trace", write_trace(tmp_path, rows), *A100, *PLAIN)
    fleet = best(plan(*options, *SLO))
    assert (fleet["failed"], fleet["completed"]) == (1, 399)
    assert any("fail" in caveat for caveat in fleet["caveats"])
    assert plan(*options, "--slo", "ttft:max:1000", status=3)["closest"]["cause"] == "requests_too_long"


@pytest.mark.parametrize("rate", ["inf", 0.001, 5000])
def test_one_request_of_one_token_has_a_plan(plan, rate):
    load = ("--input-len", 1, "--output-len", 1, "--num-prompts", 1, "--request-rate", rate)
    fleet = best(plan(*MODEL, *load, *SLO, "--slo", "tpot:p99:50", *A100, *PLAIN))
    assert math.isfinite(fleet["usd_per_million_output_tokens"]) and fleet["p99_tpot_ms"] is None


def test_the_csv_has_the_candidates_whatever_their_text(plan, warptime, tmp_path):
    spec = next(
        gpu for gpu in json.loads(warptime("gpus", "--json", "-").stdout)["gpus"] if gpu["gpu"] == "h100-sxm"
    )
    (tmp_path / "card.json").write_text(json.dumps(spec | {"gpu": "my-card"}))
    options = ("--gpu", tmp_path / "card.json", "--csv", tmp_path / "plan.csv", *PLAIN)
    fleet = best(plan(*MODEL, *LOAD, *SLO, *options, "--", "--served-model-name", 'a,"b"\nc'))
    with open(tmp_path / "plan.csv", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["gpu"], row["launch"], row["usd_per_hour"]) == ("my-card", fleet["launch"], "")
    assert [int(row["gpus_low"]), int(row["gpus_high"])] == fleet["gpus_range"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "needs an objective"),
        ((*SLO, "--gpu", "h100-sxm,h100-sxn"), "h100-sxm"),
        ((*SLO, "--gpu", "l4,l4"), "twice"),
        ((*SLO, "--rank-by", "lease"), "rent, buy or blend"),
        ((*SLO, "--engine", "llama.cpp"), "vllm, sglang"),
        ((*SLO, "--router", "random"), "random"),
        ((*SLO, "--confidence", 90), "a share from 0.1 to 0.99"),
        ((*SLO, "--growth", 0.3), "from 1"),
        ((*SLO, "--request-rate", "inf", "--mix"), "needs a rate"),
        ((*SLO, "--request-rate", "inf", "--growth", 2), "needs a load"),
        ((*SLO, "--quantization", "fp7"), "fp7"),
        ((*SLO, "--quantization", "fp8", "--", "--quantization", "fp8"), "only one"),
        ((*SLO, "--tp", 2, "--", "-tp", 4), "contradicts"),
        ((*SLO, "--", "--max-num-seqs", "many"), "many"),
        ((*SLO, "--csv", "/nonexistent/plan.csv"), "--csv"),
        ((*SLO, "--csv", "same", "--report", "same"), "same file"),
        ((*SLO, "--confirm", 1), "vllm is not on PATH"),
    ],
)
def test_bad_input_is_refused(warptime, tmp_path, options, words):
    done = warptime(
        "plan", *MODEL, *LOAD, *options, status=2, cwd=tmp_path, env=os.environ | {"PATH": "/nonexistent"}
    )
    assert words in done.stderr


@pytest.mark.engine
def test_a_finalist_is_confirmed_once(plan, engine_bin, tmp_path):
    """A new seed keeps it from finding the confirmation of an earlier test run."""
    load = (
        "--model",
        write_config(tmp_path),
        "--input-len",
        "100:900",
        "--output-len",
        8,
        "--num-prompts",
        300,
        "--request-rate",
        1,
    )
    options = (*load, *SLO, "--gpu", "h100-sxm", "--confirm", 1, "--seed", random.getrandbits(62))
    env = os.environ | {"PATH": f"{engine_bin}:{os.environ['PATH']}"}
    first, second = (best(plan(*options, env=env, timeout=900)) for _ in range(2))
    assert (first["confirmation"]["status"], first["confirmation"]["reused"]) == ("passed", False)
    assert first["confirmed"]["completed"] == first["confirmation"]["window"]["requests"] == 60
    assert first["confirmation"]["slos"][0]["measured_ms"] == first["confirmed"]["p99_ttft_ms"]
    assert second["confirmation"]["reused"] and second["confirmed"] == first["confirmed"]


def test_a_finalist_is_confirmed_in_its_own_layout(plan, engine_environment, tmp_path):
    """With the small server in place of the engine."""
    load = (*MODEL, *A100, *ONE_POOL, "--input-len", 20, "--output-len", 2, "--request-rate", 1, *SLO)
    options = (*load, "--num-prompts", 50, "--confirm", 1, "--pp", 2)
    for tp in (2, 4):
        fleet = best(plan(*options, "--tp", tp, env=engine_environment))
        assert (fleet["confirmation"]["status"], fleet["confirmation"]["reused"]) == ("passed", False)
        assert (fleet["confirmed"]["tp"], fleet["confirmed"]["gpus"]) == (tp, 2 * tp)
        argv = [entry["argv"] for entry in records(tmp_path) if "argv" in entry][-1]
        assert {f"--tensor-parallel-size={tp}", "--pipeline-parallel-size=2"} <= set(argv)
