"""A plan is a promise: it holds on loads that it has not seen, and buys no more than that takes."""

import random

import pytest
from plans import best, write_prices, write_trace
from random_plans import outcomes

MODEL = ("--model", "llama-3.1-8b")
PLAIN = ("--prefill-pool", "never", "--tp", 1, "--pp", 1)
H100 = ("--gpu", "h100-sxm", *PLAIN)
FIXED_BATCHES = ("--", "--max-num-batched-tokens", 8192, "--max-num-seqs", 1024)
SLO = ("--slo", "ttft:p99:1000")
UNSEEN = ("--num-prompts", 20000, "--seed", 7)


def test_seeded_plans_hold_without_waste(tmp_path):
    """`./dev accept plans-hold` has 200."""
    found = outcomes(4, tmp_path)
    assert [each for each in found if not each.holds or each.half_would_do] == []


@pytest.mark.parametrize(
    ("load", "rate"),
    [
        (("--workload", "code"), 17),
        (("--workload", "code", "--burstiness", 0.2), 50),
        (("--workload", "chat", "--num-prompts", 5), 100),
    ],
)
def test_a_short_draw_does_not_size_the_fleet(plan, replay, load, rate):
    fleet = best(plan(*MODEL, *load, *SLO, "--request-rate", rate, *H100, *FIXED_BATCHES))
    busier = (*MODEL, *load, *SLO, *UNSEEN, "--request-rate", 1.08 * rate)
    assert replay(fleet, *busier)["meets_slo"]
    assert not replay(fleet, *busier, fewer=(fleet["replicas"] + 1) // 2)["meets_slo"]


@pytest.fixture(scope="module")
def busy(plan):
    question = (*MODEL, "--workload", "chat", "--request-rate", 300, *SLO, *H100)
    return {p: best(plan(*question, "--confidence", p, *FIXED_BATCHES)) for p in (0.5, 0.9, 0.99)}


def test_more_confidence_takes_more_gpus_and_half_is_the_best_guess(busy):
    assert busy[0.5]["gpus"] < busy[0.9]["gpus"] < busy[0.99]["gpus"]
    for fleet in busy.values():
        guess = fleet["best_guess"]
        assert (guess["gpus"], guess["usd_per_hour"]) == (busy[0.5]["gpus"], busy[0.5]["usd_per_hour"])
        assert bool(guess["ways_to_narrow"]) == (fleet is not busy[0.5])
        assert fleet["slos"][0]["value_ms"] < fleet["slos"][0]["bound_ms"] <= 1000
        assert 300 <= fleet["confident_request_rate"] <= fleet["max_request_rate"]
    assert busy[0.9]["max_request_rate"] >= 300 * busy[0.9]["margin"]["slowdown"]


def test_the_figures_are_those_that_the_fleet_settles_at(busy, replay):
    load = (*MODEL, "--workload", "chat", "--request-rate", 300)
    short, long = replay(busy[0.5], *load), replay(busy[0.5], *load, "--num-prompts", 60000)
    assert short["p90_tpot_ms"] < 0.7 * long["p90_tpot_ms"]
    assert busy[0.5]["p90_tpot_ms"] == pytest.approx(long["p90_tpot_ms"], rel=0.15)


def test_the_margin_is_that_of_comparable_runs(plan):
    load = ("--input-len", 100, "--output-len", 10, "--request-rate", 1, "--slo", "ttft:p50:1000", *PLAIN)

    def margins(model):
        fleets = plan("--model", model, *load, "--gpu", "h200-sxm,h100-nvl,rtx-pro-6000")["candidates"]
        return {fleet["gpu"]: fleet["margin"]["slowdown"] for fleet in fleets}

    dense, experts = margins("llama-3.1-8b"), margins("qwen3-30b-a3b")
    for measured in (dense, experts):
        assert 1.08 < measured["h200-sxm"] < experts["rtx-pro-6000"] < dense["h100-nvl"]
    assert dense["h200-sxm"] != experts["h200-sxm"]


def test_the_limit_that_is_offered_lets_the_best_guess_hold(plan):
    question = (*MODEL, "--input-len", 1000, "--output-len", 100, "--request-rate", 60, *H100)
    fleet = best(plan(*question, "--slo", "tpot:p90:12", *FIXED_BATCHES))
    limit = fleet["best_guess"]["ways_to_narrow"][0].split("p90 tpot up to ")[1].split()[0]
    eased = best(plan(*question, "--slo", f"tpot:p90:{limit}", *FIXED_BATCHES))
    assert eased["gpus"] == fleet["best_guess"]["gpus"] < fleet["gpus"]


def test_a_closed_loops_opening_wave_is_not_its_load(plan, replay):
    load = (*MODEL, "--workload", "chat", "--max-concurrency", 200, *SLO)
    fleet = best(plan(*load, *H100, *FIXED_BATCHES))
    assert fleet["gpus"] == 1 and not replay(fleet, *load)["meets_slo"]
    sustained = replay(fleet, *load)["sustained_output_throughput"]
    assert fleet["output_throughput"] == pytest.approx(sustained, rel=0.05)


def test_too_few_users_cannot_bring_the_rate(plan):
    load = ("--workload", "chat", "--max-concurrency", 4, "--request-rate", 100)
    assert plan(*MODEL, *load, *SLO, *H100, status=3)["closest"]["cause"] == "unstable"


def test_a_fleet_that_only_finishes_a_short_load_is_not_enough(plan, replay):
    load = (*MODEL, "--input-len", 2000, "--output-len", 50, "--request-rate", 60, "--slo", "ttft:p99:600000")
    fleet = best(plan(*load, "--num-prompts", 100, *H100, "--confidence", 0.5))
    assert replay(fleet, *load, "--request-rate", 60)["keeps_up"]
    assert not replay(fleet, *load, "--request-rate", 64, fewer=1)["keeps_up"]


@pytest.mark.parametrize("slo", ["ttft:p99:900", "tpot:p50:35", "e2el:mean:6000", "itl:p90:40"])
def test_a_trace_holds_in_its_peak_and_with_a_replica_fewer_does_not(plan, replay, tmp_path, slo):
    rng, at, rows = random.Random(1), 0, []
    for index in range(4800):
        at += rng.expovariate(24 if 3000 <= index < 4200 else 6)
        rows.append((at, rng.randint(50, 2500), rng.randint(1, 150)))
    result = plan(*MODEL, "--trace", write_trace(tmp_path, rows), "--slo", slo, "--gpu", "l40s", *PLAIN)
    fleet, peak = best(result), result["workload"]["peak"]
    assert rows[3000][0] - 9 < peak["start_s"] < peak["end_s"] < rows[4200][0] + 9
    assert peak["request_rate"] == pytest.approx(24, rel=0.15) and "Peak" in result["stderr"]
    worst = fleet["slos"][0]["worst_window"]
    assert worst["start_s"] < rows[4200][0] and worst["end_s"] > rows[3000][0]

    def meets_in_peak(fewer, slower):
        metric, statistic, limit = slo.split(":")
        busier = [((at - rows[3000][0]) / slower, *lengths) for at, *lengths in rows[3000:4200]]
        goal = ("--slo", f"{metric}:{statistic}:{float(limit) / slower}")
        return replay(fleet, *MODEL, "--trace", write_trace(tmp_path, busier), *goal, fewer=fewer)[
            "meets_slo"
        ]

    slowdown = fleet["margin"]["slowdown"]
    assert meets_in_peak(0, slowdown) and not meets_in_peak(1, 1.12 * slowdown)


def test_a_fleet_that_serves_every_request_comes_first(plan, tmp_path):
    rows = [(i, 60000 if i % 50 == 7 else 500, 20) for i in range(200)]
    prices = write_prices(
        tmp_path, ("rtx-4090", "rent_per_hour", 0.1, 1), ("h100-sxm", "rent_per_hour", 4, 1)
    )
    question = (*MODEL, "--trace", write_trace(tmp_path, rows), "--slo", "tpot:p50:100", "--prices", prices)
    result = plan(*question, *PLAIN)
    assert (best(result)["gpu"], best(result)["failed"]) == ("h100-sxm", 0)
    assert any(entry["cause"] == "requests_too_long" for entry in result["rejected"])
    pools = best(plan(*question, "--gpu", "rtx-4090", "--prefill-pool", "only"))
    assert pools["failed"] == 0 and pools["pools"][0]["tp"] > 1
    only = best(plan(*question, *PLAIN, "--gpu", "rtx-4090"))
    assert only["failed"] == 4 and any("4 of 200" in caveat for caveat in only["caveats"])


def test_what_is_paid_for_is_used(plan, tmp_path):
    prices = write_prices(tmp_path, ("h200-sxm", "rent_per_hour", 24, 8))
    load = ("--input-len", 500, "--output-len", 50, "--request-rate", 100, *SLO, "--prices", prices)
    fleet = best(plan(*MODEL, *load, *PLAIN))
    assert (fleet["gpus"], fleet["replicas"], fleet["usd_per_hour"]) == (8, 8, 24)
    assert fleet["gpus_needed"] <= 3 and fleet["max_request_rate"] > 300


def test_a_plan_needs_a_load(warptime, plan, tmp_path):
    untimed = tmp_path / "lengths.csv"
    untimed.write_text("num_prefill_tokens,num_decode_tokens\n100,10\n200,20\n")
    for load in (("--workload", "chat"), ("--trace", untimed)):
        assert "--request-rate R" in warptime("plan", *MODEL, *load, *SLO, *H100, status=2).stderr
    burst = plan(*MODEL, "--trace", untimed, "--request-rate", "inf", *SLO, *H100)
    lasting = plan(*MODEL, "--trace", untimed, "--request-rate", 5, *SLO, *H100)
    assert (best(burst)["completed"], best(lasting)["completed"]) == (2, 10000)
    assert lasting["workload"]["mean_input_tokens"] == 150
