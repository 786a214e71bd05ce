"""Plans whose replicas follow a load curve or the hours of a trace."""

import csv
import json
import math
import random

import pytest
from cost_results import near
from harness import words
from plans import best, write_prices, write_trace

# A replica serves one request at a time, and they come evenly. So its full rate is easy to measure.
SERIAL = words("--model llama-3.2-1b --gpu h100-sxm --input-len 64 --output-len 4 --burstiness inf")
ONE_AT_A_TIME = ("--", "--max-num-seqs", 1)
ONE_LAYOUT = words("--tp 1 --pp 1 --prefill-pool never")
ONLY_CAPITAL = words("--discount-rate 0 --usd-per-kwh 0 --hosting-usd-per-kw-month 0 --opex-fraction 0")
PAPER_DAY = [8] * 8 + [14] * 8 + [10] * 8
CHAT = words("--model llama-3.1-8b --gpu l40s --input-len 200:1200 --output-len 8:40 --slo ttft:p99:500")


def write_curve(folder, rates):
    path = folder / "curve.csv"
    path.write_text("time,request_rate\n" + "".join(f"{hour},{rate}\n" for hour, rate in enumerate(rates)))
    return path


def column(result, key):
    return [row[key] for row in result["schedule"]]


@pytest.fixture(scope="module")
def call(warptime):
    return lambda command, *options: json.loads(warptime(command, "--json", "-", *options).stdout)


@pytest.fixture(scope="module")
def on_paper(call, tmp_path_factory):
    """Plans a day whose hours would each fill so many replicas, less half of one."""
    folder = tmp_path_factory.mktemp("paper")
    question = (*SERIAL, *ONE_LAYOUT, "--slo", "ttft:p99:1000")
    slowdown = best(call("plan", *question, "--request-rate", 1, *ONE_AT_A_TIME))["margin"]["slowdown"]
    full_rate = call("estimate", *SERIAL, *ONE_AT_A_TIME)["request_throughput"] / slowdown
    prices = folder / "prices.csv"
    prices.write_text(
        "gpu,gpus,kind,usd,term_months\nh100-sxm,1,rent_per_hour,4\nh100-sxm,1,reserved_per_hour,2.5,12\n"
        f"h100-sxm,8,buy_new,{12 * 3 * 8760}\n"
    )

    def plan(replicas, *options):
        curve = write_curve(folder, [max(count - 0.5, 0) * full_rate for count in replicas])
        given = ("--load-curve", curve, "--prices", prices, *ONLY_CAPITAL, *options)
        return call("plan", *question, *given, *ONE_AT_A_TIME)

    return plan


def test_a_day_on_paper(on_paper, call, tmp_path):
    """The blend is that of docs/internals/costing.md, but for half an hour's start of four rented GPUs."""
    files = {name: tmp_path / name for name in ("csv", "schedule-csv", "report")}
    result = on_paper(PAPER_DAY, "--startup-s", 1800, *(f"--{name}={path}" for name, path in files.items()))
    assert column(result, "replicas") == PAPER_DAY and column(result, "time") == list(range(24))
    assert column(result, "on_demand_gpus") == [0] * 8 + [4] * 8 + [0] * 8
    assert column(result, "new_replicas") == [0] * 8 + [6] + [0] * 15
    blend, fleet = result["blend"], best(result)
    assert [blend[way]["gpus"] for way in ("owned", "reserved", "on_demand")] == [8, 2, 4]
    usd_per_hour = 12 + 2 * 2.5 + 4 * 4 * 8.5 / 24
    assert result["rank_by"] == "blend" and fleet["usd_per_hour"] == near(usd_per_hour)
    assert fleet["cost"]["rent"]["usd_per_hour"] == near(4 * (sum(PAPER_DAY) + 6 * 0.5) / 24)
    tokens_per_hour = 4 * 3600 * sum(column(result, "request_rate")) / 24
    assert fleet["usd_per_million_output_tokens"] == near(1e6 * usd_per_hour / tokens_per_hour)

    (row,) = csv.DictReader(files["csv"].open())
    assert [row[f"{way}_gpus"] for way in ("owned", "reserved", "on_demand")] == ["8", "2", "4"]
    assert [int(row["replicas"]) for row in csv.DictReader(files["schedule-csv"].open())] == PAPER_DAY
    page = files["report"].read_text()
    assert "Reserve 2 x h100-sxm for 12 months: $5.00 an hour" in page and page.count('"Replicas">') == 3
    (tmp_path / "plan.json").write_text(json.dumps(result))
    assert call("cost", tmp_path / "plan.json")["blend"]["usd_per_hour"] == near(usd_per_hour)


@pytest.mark.parametrize(
    ("options", "replicas", "paid"),
    [
        ("--startup-s 0", [3, 1, 1, 1], 6),
        ("--startup-s 900", [3, 1, 1, 1], 6.5),
        ("--startup-s 5400 --min-replicas 0", [3, 1, 0, 0], 3 + 1 + 1.5 + 3),
        ("--startup-s 86400", [3, 1, 1, 1], 12),
        ("--startup-s 0 --min-replicas 2 --spare 1", [4, 3, 3, 3], 13),
        ("--startup-s 0 --growth 1.5", [4, 1, 1, 1], 7),
    ],
)
def test_the_hours_that_are_paid_for(on_paper, options, replicas, paid):
    result = on_paper([3, 1, 0, 0], "--rank-by", "rent", *options.split())
    assert column(result, "replicas") == replicas and best(result)["usd_per_hour"] == near(4 * paid / 4)


def test_a_month_of_rows_is_never_short_and_hardly_over(on_paper):
    needed = random.Random(1).choices(range(1, 41), k=720)
    replicas = column(on_paper(needed), "replicas")
    assert all(have >= need for have, need in zip(replicas, needed, strict=True))
    assert sum(replicas) < 1.04 * sum(needed)


def test_each_hour_holds_when_it_is_that_much_slower(call, tmp_path):
    """Slower hardware is the same as that much more load, under limits that much tighter."""
    rates = [round(32 - 28 * math.cos(hour * math.pi / 12), 1) for hour in range(24)]
    result = call("plan", *CHAT, *ONE_LAYOUT, "--load-curve", write_curve(tmp_path, rates))
    fleet = best(result)
    slowdown = fleet["margin"]["slowdown"]

    def p99_ms(rate, replicas):
        load = ("--request-rate", rate * slowdown, "--replicas", replicas, "--num-prompts", 4000, "--seed", 7)
        return slowdown * call("estimate", *CHAT, *load, "--", *fleet["engine_flags"])["p99_ttft_ms"]

    rows = set(zip(rates, column(result, "replicas"), strict=True))
    assert max(p99_ms(*row) for row in rows) < 500 and len({count for _, count in rows}) > 3
    assert all(p99_ms(rate, count - 2) > 500 for rate, count in rows if count > 2)


def test_fleets_are_ranked_by_their_whole_day(call, tmp_path):
    """The larger GPU is the cheaper at the peak, but a whole one is too much for the other hours."""
    prices = tmp_path / "prices.csv"
    prices.write_text("gpu,gpus,kind,usd\nh100-sxm,1,rent_per_hour,2\nl40s,1,rent_per_hour,1\n")
    question = (*CHAT[:2], *CHAT[4:], *ONE_LAYOUT, "--prices", prices)
    assert best(call("plan", *question, "--request-rate", 60))["gpu"] == "h100-sxm"
    result = call("plan", *question, "--load-curve", write_curve(tmp_path, [60] + [1] * 23))
    assert best(result)["gpu"] == "l40s" and best(result)["schedule_checked"]


def test_both_pools_follow_the_load(call, tmp_path):
    pools = ("--tp", 1, "--pp", 1, "--prefill-pool", "only")
    result = call("plan", *CHAT, *pools, "--load-curve", write_curve(tmp_path, [2, 60]))
    quiet, busy = result["schedule"]
    assert (quiet["prefill_replicas"], quiet["replicas"], quiet["gpus"]) == (1, 1, 2)
    assert busy["prefill_replicas"] + busy["replicas"] == best(result)["gpus"] > 4


def test_each_type_of_a_mix_has_its_own_blend(call, tmp_path):
    draw = random.Random(2)
    trace = write_trace(tmp_path, [(i / 60, 8000 if draw.random() < 0.04 else 1000, 20) for i in range(3000)])
    prices = write_prices(tmp_path, ("h100-sxm", "rent_per_hour", 4, 1), ("l40s", "rent_per_hour", 0.2, 1))
    question = ("--model", "llama-3.1-8b", "--trace", trace, "--slo", "ttft:p99:550", "--prices", prices)
    curve = ("--load-curve", write_curve(tmp_path, [60, 30]), "--startup-s", 0, "--reserved-discount", 0.25)
    result = call("plan", *question, *ONE_LAYOUT, "--mix", *curve)
    busy, quiet = column(result, "pool_replicas")
    rents = [{"h100-sxm": 4, "l40s": 0.2}[pool["gpu"]] for pool in best(result)["pools"]]
    assert sum(quiet) < sum(busy) == best(result)["replicas"]
    assert [pool["reserved"]["gpus"] for pool in result["blend"]["pools"]] == quiet
    usd = sum(
        rent * (0.75 * low + (high - low) / 2) for rent, high, low in zip(rents, busy, quiet, strict=True)
    )
    assert best(result)["usd_per_hour"] == near(usd)


def test_an_api_is_billed_for_the_mean_load_and_its_cached_prompts(call, tmp_path):
    """Three quarters of each prompt are shared. The mean hour has 7,200 requests."""
    lengths = words("--model llama-3.2-1b --gpu l4 --prefix-len 768 --input-len 256 --output-len 4")
    api = [f"--api-usd-per-million-{key}" for key in ("input=1", "cached-input=0.1", "output=0")]
    curve = ("--load-curve", write_curve(tmp_path, [1, 3]), "--slo", "ttft:p99:1000")
    cost = best(call("plan", *lengths, *ONE_LAYOUT, *curve, *api))["cost"]
    assert cost["api"]["usd_per_hour"] == pytest.approx(7200 * (256 + 76.8) / 1e6, rel=0.01)


def test_a_long_trace_is_sized_by_the_hour(call, warptime, tmp_path):
    """Each hour has as many requests. Those of the second take a replica some seconds each."""
    prompts = {0: 100, 1: 16000, 3: 100}
    rows = [(3600 * hour + 2 * i, prompt, 2) for hour, prompt in prompts.items() for i in range(1800)]
    trace = write_trace(tmp_path, rows)
    question = ("--model", "llama-3.1-8b", "--gpu", "a40", "--trace", trace, "--slo", "ttft:p99:8000")
    result = call("plan", *question, *ONE_LAYOUT, "--min-replicas", 0)
    peak = best(result)["replicas"]
    assert column(result, "replicas") == [1, peak, 0, 1] and peak > 1
    assert column(result, "request_rate") == pytest.approx([0.5, 0.5, 0, 0.5], rel=1e-3)
    flags = ("--", *best(result)["engine_flags"])
    assert warptime("estimate", *question, "--replicas", peak, *flags).returncode == 0
    fixed = call("plan", *question, *ONE_LAYOUT, "--fixed-fleet")
    assert fixed["schedule"] is None and best(fixed)["usd_per_hour"] == best(result)["peak_usd_per_hour"]


def test_a_quiet_hour_with_one_slow_request_does_not_get_the_peaks_fleet(call, tmp_path):
    busy = [(i / 4, 3000, 2) for i in range(2000)]
    quiet = [(3600 + 600 * i, 30000 if i == 2 else 100, 2) for i in range(12)]
    question = ("--model", "llama-3.1-8b", "--gpu", "a40", "--slo", "ttft:p99:3000", *ONE_LAYOUT)
    result = call("plan", *question, "--trace", write_trace(tmp_path, busy + quiet))
    assert column(result, "replicas") == [best(result)["replicas"], 1, 1] and best(result)["replicas"] > 1
    assert any("1 of the trace's hours" in warning for warning in result["warnings"])


def test_no_fleet_has_no_schedule(warptime, tmp_path):
    curve = ("--load-curve", write_curve(tmp_path, [1, 2]), "--report", tmp_path / "plan.html")
    done = warptime("plan", *SERIAL, "--slo", "ttft:p99:0.1", *curve, "--json", "-", status=3)
    result = json.loads(done.stdout)
    assert result["schedule"] is None and result["scaling"]["peak_request_rate"] == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--load-curve CURVE --request-rate 2", "leave out --request-rate"),
        ("--load-curve CURVE --max-concurrency 2", "no limit on users"),
        ("--load-curve CURVE --fixed-fleet", "give --request-rate 2 instead"),
        ("--load-curve CURVE --min-replicas 1.5", "a whole number"),
        ("--load-curve CURVE --schedule-csv CURVE", "name the same file"),
        ("--request-rate 2 --startup-s 60", "--startup-s needs a schedule"),
        ("--request-rate 2 --rank-by blend", "--rank-by blend needs a schedule"),
    ],
)
def test_options_that_do_not_go_together(warptime, tmp_path, options, cause):
    given = options.replace("CURVE", str(write_curve(tmp_path, [1, 2]))).split()
    assert cause in warptime("plan", *SERIAL, "--slo", "ttft:p99:1000", *given, status=2).stderr
