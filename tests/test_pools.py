"""Separate prefill pools, wide experts and the network, in `estimate`, on cases worked by hand."""

import json
import shlex

import disaggregated
import pool_checks
import pytest
from harness import ROOT
from plans import best, write_prices

LLAMA = "--model llama-3.1-8b --host-speed inf --num-prompts 1 --input-len 8000 --output-len 1"
# 8,000 tokens of 128 KiB.
CACHE_GB = 1.048576
DEEPEP = "--all2all-backend deepep_low_latency"


@pytest.fixture(scope="module")
def estimate(warptime):
    def call(options, *more, gpu="h100-sxm", status=0):
        done = warptime("estimate", "--gpu", gpu, "--json", "-", *more, *options.split(), status=status)
        return done.stderr if status else json.loads(done.stdout)

    return call


def test_a_prefill_pool_spares_decodes(estimate):
    load = "--model llama-3.1-8b --input-len 8000 --output-len 200 --num-prompts 8 --request-rate 2"
    mixed, apart, wider = (
        estimate(f"{load} {more}")
        for more in ("", "--prefill-replicas 1", "--prefill-replicas 1 --prefill-tp 2")
    )
    assert apart["p99_itl_ms"] < 15 and apart["mean_tpot_ms"] < 0.8 * mixed["mean_tpot_ms"]
    assert wider["mean_ttft_ms"] < 0.8 * apart["mean_ttft_ms"]
    assert (apart["gpus"], wider["gpus"], wider["prefill_gpus"], mixed["prefill_gpus"]) == (2, 3, 2, None)


@pytest.mark.parametrize(
    ("gpu", "options", "gb_per_s", "route"),
    [
        ("h100-sxm", "", 0.72 * 450, "NVLink"),
        ("h100-sxm", "--replicas 8", 0.9 * 50, "400 Gbit/s"),
        ("h100-sxm", "--replicas 8 --network 2x100", 0.9 * 25 / 8, "25 Gbit/s"),
        ("h100-sxm", "--gpus-per-node 1 --network 1X100Gbps", 0.9 * 12.5, "100 Gbit/s"),
        ("l40s", "", 0.6 * 32, "PCIe"),
        ("l40s", "--replicas 8", 0.9 * 12.5, "100 Gbit/s"),
        ("gb200", "--replicas 100", 0.72 * 900, "NVLink"),
        ("gb200", "--replicas 8 --gpus-per-node 4 --network 4x800", 0.9 * 64, "800 Gbit/s"),
    ],
)
def test_a_cache_is_copied_over_the_link_between_the_pools(estimate, gpu, options, gb_per_s, route):
    """An idle engine hears of the copy after half a millisecond, and its first token takes one more step."""
    alone = estimate(LLAMA.replace("--output-len 1", "--output-len 2"), gpu=gpu)
    apart = estimate(f"{LLAMA} --prefill-replicas 1 {options}", gpu=gpu)
    copy_ms = apart["mean_ttft_ms"] - alone["mean_e2el_ms"] - 0.5
    assert copy_ms == pytest.approx(1000 * CACHE_GB / gb_per_s, abs=0.15)
    assert route in apart["assumptions"][-1]


def test_a_busy_decode_replica_hears_of_a_copy_a_step_sooner_since_it_polls(estimate):
    load = "--model llama-3.1-8b --input-len 500 --output-len 200 --num-prompts 100 --request-rate 4"
    polling, before = (
        estimate(f"{load} --prefill-replicas 1 --engine-version {v}") for v in ("0.36.0", "0.35.0")
    )
    assert before["mean_ttft_ms"] - polling["mean_ttft_ms"] == pytest.approx(
        polling["mean_tpot_ms"], rel=0.15
    )


def test_caches_queue_at_a_port_and_each_rank_has_its_own(estimate):
    def last_ms(options):
        load = LLAMA.replace("prompts 1", "prompts 4")
        return 1000 * max(
            estimate(f"{load} --prefill-replicas 4 --gpus-per-node 1 --network 1x10 {options}")["ttfts"]
        )

    assert last_ms("") - last_ms("--dp 4 --prefill-dp 1") == pytest.approx(3000 * CACHE_GB / 1.125, rel=0.01)


def test_the_prefill_pool_has_its_own_gpu_and_is_priced_as_that(warptime, estimate, tmp_path):
    slow, fast = (estimate(f"{LLAMA} --prefill-replicas 2 --prefill-gpu {gpu}") for gpu in ("l40s", "b200"))
    assert slow["mean_ttft_ms"] > 3 * fast["mean_ttft_ms"]
    assert (slow["gpu"], slow["prefill_gpu"], slow["gpus"]) == ("h100-sxm", "l40s", 3)
    assert "same attention backend" in fast["assumptions"][-1]
    (tmp_path / "result.json").write_text(json.dumps(slow))
    printed = warptime("cost", tmp_path / "result.json").stdout
    assert "2 x l40s" in printed and "1 x h100-sxm" in printed


def test_the_prefill_pool_has_its_own_layout_and_flags(estimate):
    load = "--model qwen3-30b-a3b --input-len 4096 --output-len 2 --num-prompts 1"
    pools = f"{load} --dp 4 --ep 4 --prefill-replicas 1"
    keys = ("prefill_tp", "prefill_dp", "prefill_ep", "gpus")
    for options, layout in {
        "": [1, 4, 4, 8],
        "--prefill-dp 2": [1, 2, 2, 6],
        "--prefill-dp 1 --prefill-tp 2 --prefill-ep 1": [2, 1, 1, 6],
    }.items():
        result = estimate(f"{pools} {options}")
        assert [result[key] for key in keys] == layout
    chunked = estimate(pools, "--prefill-flags", "--max-num-batched-tokens 1024")
    assert (chunked["steps"], chunked["max_step_tokens"]) == (4 + 2, 8192)


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("--prefill-gpu b200", 2, "--prefill-gpu needs --prefill-replicas"),
        ("--prefill-replicas 1 --prefill-gpu b2000", 2, "did you mean b200"),
        ("--prefill-replicas 1 --prefill-ep 2", 2, "in the prefill pool, llama-3.1-8b: it has no experts"),
        ("--prefill-replicas 1 --prefill-gpu t4", 3, "in the prefill pool, "),
        ("--prefill-replicas 1 --prefill-flags --gpu-memory-utilization=0.15", 3, "has --prefill-tp 2"),
        ("--prefill-replicas 1 --prefill-flags --kv-cache-dtype=fp8", 2, "does not convert it"),
        ("--prefill-replicas 1 --prefill-flags '--dtype", 2, "with every quote closed"),
        ("--prefill-replicas 1 --prefill-flags --cpu-offload-gb=4", 2, "is not modelled"),
        *((f"--network {text}", 2, "such as 8x400") for text in ("400", "0x400", "8x", "8xnan", "8x50GB/s")),
        ("-- --enable-dbo", 2, "is not modelled"),
    ],
)
def test_refusals(estimate, options, status, said):
    assert said in estimate(f"{LLAMA} {options}", status=status)


def each_us(result, name):
    return next(op["predicted_us"] for op in result["ops"] if op["name"] == name)


def test_an_all_reduce_between_servers_uses_all_their_ports(step):
    """Twice 15/16 of 8,192 x 8,192 x 2 bytes pass eight ports of 100 Gbit/s."""
    result = step("llama-3.1-70b", "--tp 16 --prefill 8192 --network 8x100")
    assert each_us(result, "all-reduce") == pytest.approx(65 + 2 * 15 / 16 * 2**27 / (0.9 * 100e3), rel=0.03)


def test_an_all_to_all_between_servers_takes_what_deepep_measured(step):
    """On 32 H100s, with 128 tokens each, it took 143 us to dispatch and 263 us to combine."""
    result = step("deepseek-v3", "--dp 32 --ep 32 --decode 128x100", DEEPEP)
    assert each_us(result, "dispatch tokens") == pytest.approx(143, rel=0.15)
    assert each_us(result, "return tokens") == pytest.approx(263, rel=0.15)


@pytest.mark.parametrize(
    ("options", "flags", "kind"),
    [
        ("--gpu gb200 --dp 16 --ep 16", "", "all_to_all"),
        ("--gpu b200 --dp 8 --ep 8", "", "all_to_all"),
        ("--gpu b200 --dp 16 --ep 16", "", "collective"),
        ("--gpu h200-sxm --dp 16 --ep 16", "", "collective"),
        ("--gpu gb200 --dp 16 --ep 16", "--moe-backend triton", "collective"),
    ],
)
def test_vllm_has_an_all_to_all_unasked_within_blackwells_nvlink(warptime, options, flags, kind):
    done = warptime(*f"predict step --model deepseek-v3 --decode 8x100 --json - {options} -- {flags}".split())
    assert [op["kind"] for op in json.loads(done.stdout)["ops"] if op["name"] == "dispatch tokens"] == [kind]


@pytest.mark.parametrize(
    ("engine", "flags", "flag"),
    [("vllm", DEEPEP, "--enable-dbo"), ("sglang", "--moe-a2a-backend deepep", "--enable-two-batch-overlap")],
)
def test_overlap_hides_the_network_and_reads_the_weights_twice(estimate, engine, flags, flag):
    def gain(layout, users):
        load = (
            f"--model deepseek-v3 --engine {engine} --input-len 16 --output-len 200 --host-speed inf {layout}"
        )
        plain, halved = (
            estimate(f"{load} --num-prompts {users} -- {flags} {more}", gpu="h200-sxm")["median_itl_ms"]
            for more in ("", flag)
        )
        return plain / halved

    assert 1.1 < gain("--dp 32 --ep 32", 32 * 192) < 2
    assert gain("--dp 16 --ep 16 --gpus-per-node 16", 16 * 32) < 1
    assert gain("--dp 16 --ep 16", 16) == 1


@pytest.mark.parametrize(
    ("gpu", "ranks", "said"),
    [
        ("h200-sxm", 16, []),
        ("h200-sxm", 24, ["128 on 24 GPUs need redundant ones"]),
        ("l40s", 16, ["may not run on l40s"]),
    ],
)
def test_what_deepep_cannot_run_has_a_warning(estimate, gpu, ranks, said):
    load = f"--model qwen3-30b-a3b --input-len 8 --output-len 2 --num-prompts 1 --dp {ranks} --ep {ranks}"
    warnings = estimate(f"{load} -- {DEEPEP}", gpu=gpu)["warnings"]
    assert len(warnings) == len(said) and all(map(str.__contains__, warnings, said))


def test_the_manuals_rack_serves_its_users(warptime):
    example = (ROOT / "docs" / "pools.md").read_text().split("```")[1].replace("\\\n", "")
    result = json.loads(warptime("estimate", "--json", "-", *shlex.split(example)[2:]).stdout)
    assert (result["gpus"], result["failed"]) == (48, 0) and 15 < result["median_tpot_ms"] < 40


def test_a_decode_replica_does_not_fetch_a_prefix_that_it_has(estimate):
    load = "--model llama-3.1-8b --prefix-len 8000 --input-len 64 --output-len 1 --num-prompts 2"
    pools = f"{load} --max-concurrency 1 --prefill-replicas 1 --gpus-per-node 1 --network 1x10"
    copy_s = CACHE_GB / 1.125
    first, second = estimate(pools)["ttfts"]
    assert first > copy_s > 10 * second
    assert estimate(f"{pools} --engine sglang")["ttfts"][1] > copy_s


def test_no_published_error_grows_by_more_than_two_points(shared_data):
    points = [point for row in disaggregated.sample() for point in disaggregated.points(row)]
    before = json.loads(pool_checks.BASELINE.read_text())
    now = {figure: disaggregated.median_error(points, figure) for figure in disaggregated.FIGURES}
    assert {name: (before[name], error) for name, error in now.items() if error > before[name] + 2} == {}


def test_published_splits_are_in_the_measured_order(shared_data, tmp_path):
    tpots, throughputs = pool_checks.pool_splits(tmp_path)
    assert tpots.met and throughputs.value >= 7


def test_a_plan_gives_wide_experts_their_all_to_all_and_each_pool_its_layout(plan):
    load = "--model deepseek-v3 --gpu h100-sxm --input-len 256 --output-len 16 --request-rate 20 --pp 1"
    pools = "--slo ttft:p50:5000 --prefill-pool only -- --max-num-batched-tokens 256"
    fleet = best(plan(*f"{load} {pools}".split()))
    prefill, decode = fleet["pools"]
    assert (decode["tp"], decode["dp"], decode["ep"]) == (1, decode["gpus"], decode["gpus"])
    assert "--all2all-backend deepep_low_latency" in decode["launch"]
    assert "--all2all-backend deepep_high_throughput" in prefill["launch"]
    assert fleet["gpus"] == prefill["gpus"] + decode["gpus"] >= 32


@pytest.mark.parametrize(("cheap", "prefills"), [("h100-pcie", "h100-pcie"), ("a100-sxm-80gb", "h200-sxm")])
def test_a_plan_prefills_on_a_cheaper_type_of_the_same_generation(plan, estimate, tmp_path, cheap, prefills):
    """Only the H200 decodes fast enough."""
    rents = {cheap: 1, "h200-sxm": 5}
    prices = write_prices(tmp_path, *((gpu, "rent_per_hour", usd, 1) for gpu, usd in rents.items()))
    load = "--model llama-3.1-8b --input-len 2000 --output-len 16 --request-rate 20"
    load += " --slo ttft:p90:1000 --slo tpot:p90:9"
    result = plan(*f"{load} --tp 1 --pp 1 --prefill-pool only --spare 1 --prices {prices}".split())
    fleet = best(result)
    prefill, decode = fleet["pools"]
    assert (prefill["gpu"], decode["gpu"]) == (prefills, "h200-sxm")
    assert (" on h100-pcie\n" in result["stderr"]) == (prefills == "h100-pcie")
    assert fleet["usd_per_hour"] == rents[prefills] * prefill["gpus"] + 5 * decode["gpus"]
    assert fleet["usd_per_hour"] == min(one["usd_per_hour"] for one in result["tried"] if one["meets_slo"])
    pools = f"{load} --num-prompts 2000 --replicas {decode['replicas'] - 1} --prefill-gpu {prefills}"
    served = estimate(f"{pools} --prefill-replicas {prefill['replicas'] - 1}", gpu="h200-sxm")
    assert served["meets_slo"] and served["median_ttft_ms"] == pytest.approx(fleet["median_ttft_ms"], rel=0.1)


@pytest.mark.parametrize(
    ("gpu", "unit", "options", "used", "paid"),
    [
        ("h100-sxm", 8, "--tp 1", 8, 8),
        ("gb200", 4, "--tp 2 --prefill-pool only --spare 1", 8, 8),
        ("gb200", 72, "--tp 4 --prefill-pool only", 72, 72),
        # A rack holds four replicas of 16 GPUs, so the ninth takes a third rack.
        ("gb200", 72, "--tp 16 --spare 8", 192, 216),
    ],
)
def test_a_plan_pays_for_whole_servers_and_racks_and_fills_them(
    plan, tmp_path, gpu, unit, options, used, paid
):
    prices = write_prices(tmp_path, (gpu, "rent_per_hour", 10 * unit, unit))
    load = "--model llama-3.1-8b --input-len 64 --output-len 2 --request-rate 20 --slo ttft:p50:1000"
    fleet = best(plan(*f"{load} --pp 1 --prices {prices} {options}".split()))
    assert (fleet["gpus"], fleet["usd_per_hour"]) == (used, 10 * paid)


def test_a_plan_gives_no_deepep_to_gpus_that_lack_it(plan):
    load = "--model qwen3-235b-a22b --gpu l40s --input-len 64 --output-len 2 --request-rate 1"
    result = plan(*f"{load} --slo ttft:p50:5000 --prefill-pool never --pp 1".split(), status=3)
    assert result["closest"]["cause"] == "does_not_fit"
