"""Reserved terms, cached prompts, and the blend of owned, reserved and rented GPUs, worked out on paper."""

import functools
import itertools
import json
import math
import random

import pytest
from cost_results import assumed, cost_of, near, warns

# An owned GPU costs its price over 3 x 8760 hours, and nothing else.
ONLY_CAPITAL = dict.fromkeys(("discount_rate", "usd_per_kwh", "hosting_usd_per_kw_month", "opex_fraction"), 0)
HOURS = 3 * 8760


@pytest.fixture
def cost(warptime):
    return functools.partial(cost_of, warptime)


def write_list(folder, *rows):
    path = folder / "prices.csv"
    lines = [f"h100-sxm,no,{row}\n" for row in rows]
    path.write_text("gpu,bare,gpus,kind,usd,term_months,seller,date\n" + "".join(lines))
    return path


def write_plan(folder, hours, replica_gpus=1, **changes):
    """A plan whose fleet needs so many GPUs in each hour."""
    usage = [{"gpus": gpus, "share": hours.count(gpus) / len(hours)} for gpus in set(hours)]
    pool = {"gpu": "h100-sxm", "gpus": max(hours), "power_per_gpu_w": 600, "replica_gpus": replica_gpus}
    earlier = {"output_tokens_per_s": 1000, "pools": [pool | {"usage": usage} | changes]}
    path = folder / "plan.json"
    path.write_text(json.dumps({"candidates": [{"meets_slo": True, "cost": earlier}]}))
    return path


def parts(result):
    return [result["blend"][way]["gpus"] for way in ("owned", "reserved", "on_demand")]


TERMS = ("1,rent_per_hour,4", "1,reserved_per_hour,3,12", "1,reserved_per_hour,2,36")
FLEET = {"gpu": "h100-sxm", "gpus": 8, "output_tokens_per_s": 10000}


def test_a_reservation_is_paid_for_in_every_hour(cost, tmp_path):
    prices = write_list(tmp_path, *TERMS)
    result = cost(**FLEET, prices=prices)
    assert [result["reserve"][key] for key in ("usd_per_hour", "term_months")] == [16, 36]
    assert result["cheapest"] == "reserve" and result["blend"] is None
    assert [row["line"] for row in result["passed_over"]] == [3]
    seldom = cost(**FLEET, prices=prices, utilization=0.4)
    assert seldom["reserve"]["usd_per_hour"] == 16 and seldom["cheapest"] == "rent"


def test_no_term_outlasts_the_years(cost, tmp_path):
    result = cost(**FLEET, prices=write_list(tmp_path, *TERMS), years=1)
    assert [result["reserve"][key] for key in ("usd_per_hour", "term_months")] == [24, 12]
    assert warns(result, "prices.csv:4") and warns(result, "longer than --years")


def test_a_rent_with_a_term_is_not_on_demand(cost, tmp_path):
    result = cost(**FLEET, prices=write_list(tmp_path, "1,rent_per_hour,2,12"))
    assert result["rent"]["usd_per_hour"] is None and result["reserve"]["usd_per_hour"] == 16


def test_a_discount_stands_for_a_reserved_price(cost):
    result = cost(**FLEET, rent_usd_per_gpu_hour=4, reserved_discount=0.25)
    assert result["reserve"]["usd_per_hour"] == 24 and result["reserve"]["term_months"] is None


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,reserved_per_hour,2", "needs its term"),
        ("1,reserved_per_hour,2,-12", "term_months -12 is not from"),
        ("1,reserved_per_hour,2,1 year", "term_months '1 year' is not a number"),
        ("8,buy_new,250000,36", "a purchase has no term_months"),
    ],
)
def test_a_bad_term_is_refused(warptime, tmp_path, row, cause):
    options = ("--gpu=h100-sxm", "--output-tokens-per-s=1", "--prices", write_list(tmp_path, row))
    said = warptime("cost", *options, status=2).stderr
    assert "prices.csv:2: " in said and cause in said


def test_cached_prompts_have_their_own_rate(cost, tmp_path):
    """An hour has 14.4 million prompt tokens, three quarters of them cached, and 3.6 million of output."""
    served = tmp_path / "served.json"
    totals = {"total_input_tokens": 4000, "total_output_tokens": 1000, "prefix_cache_hit_rate": 0.75}
    served.write_text(json.dumps({"gpu": "h100-sxm", "gpus": 1, "output_throughput": 1000} | totals))
    api = {"api_usd_per_million_input": 1, "api_usd_per_million_output": 2}
    in_full = cost(served, **api)
    assert in_full["api"]["usd_per_hour"] == near(14.4 + 7.2) and warns(in_full, "75% of the prompts")
    api["api_usd_per_million_cached_input"] = 0.1
    cached = cost(served, **api)
    assert cached["api"]["usd_per_hour"] == near(3.6 + 1.08 + 7.2)
    assert assumed(cached, "cached_input_fraction")["value"] == 0.75
    assert cost(served, **api, cached_input_fraction=0.5)["api"]["usd_per_hour"] == near(7.2 + 0.72 + 7.2)
    assert warns(cost(**FLEET, input_tokens_per_s=1, **api), "no prompt is known to be cached")


def test_a_blend_on_paper(cost, tmp_path):
    """A server of 8 costs $12 an hour to own. GPUs 9 and 10 work two thirds of the day, which would cost
    $2.67 an hour on demand against $2.50 reserved. The other four work a third of it."""
    plan = write_plan(tmp_path, [8, 10, 14])
    prices = write_list(
        tmp_path, "1,rent_per_hour,4", "1,reserved_per_hour,2.5,12", f"8,buy_new,{12 * HOURS}"
    )
    result = cost(plan, prices=prices, **ONLY_CAPITAL)
    assert parts(result) == [8, 2, 4] and result["cheapest"] == "blend"
    assert result["blend"]["usd_per_hour"] == near(12 + 5 + 16 / 3)
    assert result["blend"]["on_demand"]["mean_gpus"] == near(4 / 3)
    assert [result[way]["usd_per_hour"] for way in ("rent", "reserve", "buy")] == near([128 / 3, 35, 24])
    assert result["rent"]["fixed_usd_per_hour"] == 56
    assert result["over_time"][-1]["blend_usd"] == near(result["blend"]["total_usd"])


def test_owned_gpus_draw_less_while_they_idle(cost, tmp_path):
    """Two GPUs work half of the time and two always: 1.8 kW and 0.1 kW, at $1 a kWh."""
    power = {"usd_per_kwh": 1, "pue": 1, "host_power_per_gpu_w": 0, "idle_power_per_gpu_w": 100}
    prices = write_list(tmp_path, "1,rent_per_hour,9", f"1,buy_new,{HOURS}")
    result = cost(write_plan(tmp_path, [2, 4]), prices=prices, **ONLY_CAPITAL | power)
    assert parts(result) == [4, 0, 0] and result["cheapest"] == "buy"
    assert [result[way]["usd_per_hour"] for way in ("buy", "blend")] == near([5.9, 5.9])


def test_a_stale_price_stays_out_of_a_blend(cost, tmp_path):
    prices = write_list(tmp_path, "1,rent_per_hour,4,,A,2026-11", "1,reserved_per_hour,1,12,B,2025-11")
    result = cost(write_plan(tmp_path, [2, 4]), prices=prices)
    assert parts(result) == [0, 0, 4] and warns(result, "reserved price of h100-sxm is stale")


@pytest.mark.parametrize("seed", range(25))
def test_no_other_blend_is_cheaper(cost, tmp_path, seed):
    draw = random.Random(seed)
    replica = draw.choice([1, 2, 4])
    hours = [replica * draw.randint(1, 12) for _ in range(24)]
    own, reserve, rent = ((draw.choice([1, 2, 8]), draw.randint(10, top) / 10) for top in (30, 30, 60))

    def usd(way, gpus):
        return math.ceil(max(gpus, 0) / way[0]) * way[0] * way[1]

    least = min(
        usd(own, owned)
        + usd(reserve, reserved)
        + sum(usd(rent, gpus - owned - reserved) for gpus in hours) / 24
        for owned, reserved in itertools.product(range(0, 56, replica), repeat=2)
    )
    prices = write_list(
        tmp_path,
        f"{own[0]},buy_new,{usd(own, 1) * HOURS:.2f}",
        f"{reserve[0]},reserved_per_hour,{usd(reserve, 1):.2f},12",
        f"{rent[0]},rent_per_hour,{usd(rent, 1):.2f}",
    )
    result = cost(write_plan(tmp_path, hours, replica), prices=prices, **ONLY_CAPITAL)
    assert result["blend"]["usd_per_hour"] == near(least)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"usage": [{"gpus": 2, "share": 0.5}]}, "add up to 0.5"),
        ({"usage": [{"gpus": 5, "share": 1}]}, "gpus from 0 to 4"),
        ({"replica_gpus": 0}, "replica_gpus is not a count"),
    ],
)
def test_a_damaged_usage_is_refused(warptime, tmp_path, changes, cause):
    said = warptime("cost", write_plan(tmp_path, [2, 4], **changes), status=2).stderr
    assert "plan.json: " in said and cause in said
