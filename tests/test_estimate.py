"""`warptime estimate`, on cases worked by hand. Without host time, a step takes what its kernels do."""

import json
import re

import pytest

MODEL = "llama-3.2-1b"


@pytest.fixture(scope="module")
def call(warptime):
    def command(options, *more, model=MODEL, gpu="h100-sxm", **settings):
        words = ["--model", model, "--gpu", gpu, "--json", "-", *options.split(), *more]
        return warptime("estimate", *words, **settings)

    return command


@pytest.fixture(scope="module")
def estimate(call):
    return lambda *options, **settings: json.loads(call(*options, **settings).stdout)


@pytest.fixture
def trace(tmp_path):
    """From rows of milliseconds, prompt, output and perhaps prefix blocks."""

    def write(*rows):
        keys, path = ("timestamp", "input_length", "output_length", "hash_ids"), tmp_path / "trace.jsonl"
        path.write_text("".join(json.dumps(dict(zip(keys, row, strict=False))) + "\n" for row in rows))
        return f"--trace {path}"

    return write


def load(prompt, output, count):
    return f"--input-len {prompt} --output-len {output} --num-prompts {count}"


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_a_lone_request_takes_the_price_of_its_steps(warptime, estimate, engine):
    def step_ms(*batch):
        done = warptime("predict", "step", "--model", MODEL, "--gpu", "h100-sxm", *batch, "--json", "-")
        return json.loads(done.stdout)["step_ms"]

    result = estimate(f"{load(1024, 3, 1)} --host-speed inf --engine {engine}")
    assert result["steps"] == 3
    assert result["mean_ttft_ms"] == pytest.approx(step_ms("--prefill", 1024), rel=0.02)
    assert result["mean_tpot_ms"] == pytest.approx(step_ms("--decode", 1025), rel=0.02)
    assert result["gpu_utilization"] == pytest.approx(1)
    assert result["energy_j"] == pytest.approx(result["power_per_gpu_w"] * result["duration"])
    assert 150 < result["power_per_gpu_w"] <= 700
    assert sum(result["gpu_time_share"].values()) == pytest.approx(1)
    assert bool(result["unchecked"]) == (engine == "sglang")


@pytest.mark.parametrize("flags", ["", "--no-async-scheduling", "--enforce-eager"])
def test_steps_taken_in_bulk_give_what_single_ones_do(estimate, flags):
    """With a stream interval each is taken singly. The GPU sets the pace, or both do, or the host."""
    options = f"{load(500, '1500:3000', 12)} --max-concurrency 3 -- {flags}"
    bulk, single = (
        estimate(options, more, model="llama-3.1-8b") for more in ("--seed=0", "--stream-interval=2")
    )
    for key in ("steps", "duration", "gpu_time_s", "energy_j", "mean_tpot_ms"):
        assert bulk[key] == pytest.approx(single[key], rel=5e-4), key
    assert bulk["mean_ttft_ms"] == pytest.approx(single["mean_ttft_ms"], rel=0.05)
    assert bulk["median_itl_ms"] == pytest.approx(single["median_itl_ms"] / 2, rel=2e-3)
    assert bulk["max_output_tokens_per_s"] == pytest.approx(2 * single["max_output_tokens_per_s"], abs=9)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        # 2048 of A; its other 952 and 1096 of B; then A decodes its 9 more tokens, the first beside B's rest.
        ("-- --max-num-batched-tokens 2048", 11),
        ("-- --max_num_batched_tokens=2K", 11),
        # A's decodes wait for B's rest.
        ("--engine sglang -- --chunked-prefill-size 2048", 12),
        ("--engine sglang -- --chunked-prefill-size 2048 --enable-mixed-chunk", 11),
        # Whole prompts: both in one step, or one in each.
        ("--engine sglang -- --chunked-prefill-size -1", 10),
        ("--engine sglang -- --chunked-prefill-size -1 --max-prefill-tokens 4000", 11),
        ("-- --no-enable-chunked-prefill --max-model-len 4000 --max-num-batched-tokens 4000", 10),
        # Both advance by 500 in each of 6 steps.
        ("-- --long-prefill-token-threshold 500", 15),
        # One after the other.
        ("-- --max-num-seqs 1", 12),
        ("--engine sglang -- --max-running-requests 1", 12),
        ("--max-concurrency 1", 12),
        ("-- --kv-cache-memory-bytes 128M", 12),
        ("--engine sglang -- --max-total-tokens 4000", 12),
    ],
)
def test_steps_follow_the_engines_policy(estimate, trace, options, steps):
    result = estimate(f"{trace((0, 3000, 10), (0, 3000, 2))} --host-speed inf {options}")
    assert (result["steps"], result["total_output_tokens"], result["ignored_flags"]) == (steps, 12, [])


def test_vllm_preempts_the_newest_and_recomputes_what_was_overwritten(estimate):
    """Each fills 4 of the 8 blocks with its 17th token. B then waits for A's 40th, and needs 23 steps."""
    options = f"{load(48, 40, 2)} --host-speed inf -- --block-size 16 --num-gpu-blocks-override 8"
    result = estimate(options)
    assert (result["kv_cache_tokens"], result["preemptions"], result["steps"]) == (128, 1, 63)
    assert result["ttfts"][0] == result["ttfts"][1]
    assert result["e2els"][1] / result["e2els"][0] == pytest.approx(63 / 40, rel=0.03)
    assert result["p99_itl_ms"] > 5 * result["median_itl_ms"]
    long = f"{load(4000, 400, 2)} --host-speed inf -- --num-gpu-blocks-override 130"
    assert estimate(long)["gpu_time_s"] < estimate(f"{long} --no-enable-prefix-caching")["gpu_time_s"]


def test_sglang_reserves_room_for_output_and_retracts_when_that_was_too_little(estimate, trace):
    """A holds 100 tokens and wants 900 more. B's 1,000 leave it 600, so its share must be under 2/3."""
    rows = trace((0, 100, 900), (1, 100, 900))
    options = (
        f"{rows} --host-speed inf --engine sglang -- --max-total-tokens 1700 --schedule-conservativeness"
    )
    careful, bold = estimate(f"{options} 1"), estimate(f"{options} 0.5")
    assert (careful["preemptions"], bold["preemptions"]) == (0, 1)
    assert careful["ttfts"][1] > 0.9 * careful["e2els"][0] > 100 * bold["ttfts"][1]


@pytest.mark.parametrize(
    ("options", "hit_tokens"),
    [
        ("", 960),
        ("-- --block-size 16", 992),
        ("--engine sglang", 1000),
        ("--engine sglang -- --page-size 256", 768),
        ("-- --no-enable-prefix-caching", 0),
        ("--engine sglang -- --disable-radix-cache", 0),
    ],
)
def test_whole_blocks_of_a_common_prefix_are_cached(estimate, options, hit_tokens):
    result = estimate(f"{load(50, 2, 5)} --prefix-len 1000 --max-concurrency 1 {options}")
    assert result["prefix_cache_hit_tokens"] == 4 * hit_tokens


@pytest.mark.parametrize(("between", "hit_tokens"), [(1024, 960), (1536, 512), (1792, 256), (2040, 0)])
def test_the_end_of_the_oldest_prompt_is_overwritten_first(estimate, trace, between, hit_tokens):
    """The cache has 2,048 tokens. A prompt's last token is always computed, and so is its block."""
    rows = trace((0, 1024, 1, [1, 2]), (1000, between, 1, []), (2000, 1024, 1, [1, 2]))
    assert estimate(f"{rows} -- --num-gpu-blocks-override 32")["prefix_cache_hit_tokens"] == hit_tokens


def test_a_block_is_shared_only_after_the_same_blocks(estimate, trace):
    rows = trace((0, 1500, 1, [1, 2, 3]), (1000, 1500, 1, [1, 4, 3]), (2000, 1500, 1, [5, 2, 3]))
    assert estimate(rows)["prefix_cache_hit_tokens"] == 512


def test_a_sliding_window_frees_what_it_has_passed(estimate):
    """Each holds about 4,200 tokens while it decodes. Whole, two of them would not fit in 16,000."""
    flags = "--num-gpu-blocks-override 250 --max-num-batched-tokens 1024 --max-model-len 10000"
    result = estimate(f"{load(9000, 500, 3)} -- {flags}", model="mistral-7b")
    assert max(result["ttfts"]) < min(result["e2els"])
    assert result["preemptions"] == 0


def test_batches_are_padded_to_a_graph(estimate):
    def step_ms(count, flags=""):
        options = f"{load(1, 30, count)} --host-speed inf -- {flags}"
        return estimate(options, model="llama-3.1-8b")["median_itl_ms"]

    no_graphs = '-cc {"cudagraph_mode":"NONE"}'
    assert step_ms(257) != step_ms(257, no_graphs) == step_ms(257, "--max-cudagraph-capture-size 256")
    assert step_ms(272) == step_ms(272, no_graphs)


@pytest.mark.parametrize(("sequences", "engines_ms"), [(1, 1.59), (8, 1.86)])
def test_without_overlap_a_step_is_as_long_as_in_the_engine(estimate, tmp_path, sequences, engines_ms):
    """The steps are those of the `serial` loads of validation/tools/host_fit.py, and mostly host time. They
    were counted on a host of 0.625 times the reference's speed."""
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 16, "vocab_size": 32000}
    heads = {"num_attention_heads": 8, "num_key_value_heads": 2, "max_position_embeddings": 32768}
    kind = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "torch_dtype": "bfloat16"}
    (tmp_path / "config.json").write_text(json.dumps(sizes | heads | kind))
    result = estimate(
        f"{load(64, 150, sequences)} --host-speed 0.625 -- --no-async-scheduling", model=tmp_path
    )
    assert result["median_itl_ms"] == pytest.approx(engines_ms, rel=0.1)


def test_host_time_hides_behind_the_gpu_only_with_overlap(estimate):
    def tpot_ms(options):
        return estimate(f"{load(100, 200, 1)} {options}", model="llama-3.1-8b")["median_itl_ms"]

    gpu_ms = tpot_ms("--host-speed inf")
    assert tpot_ms("") == pytest.approx(gpu_ms, rel=0.003)
    host_ms = tpot_ms("-- --no-async-scheduling") - gpu_ms
    assert host_ms > 0.5
    assert tpot_ms("--host-speed 2 -- --no-async-scheduling") - gpu_ms == pytest.approx(host_ms / 2, rel=0.03)
    assert tpot_ms("--engine sglang -- --disable-overlap-schedule") > gpu_ms + 0.5
    assert tpot_ms("-- --enforce-eager") > 1.3 * gpu_ms
    assert tpot_ms("--engine sglang -- --disable-decode-cuda-graph") > 1.3 * gpu_ms


def test_all_reduces_cost_host_time_only_outside_graphs(estimate):
    """The host is so slow that the GPU always waits. A prompt of 600 tokens is beyond the largest graph."""

    def ttft_ms(tokens, tp):
        options = f"{load(tokens, 1, 1)} --host-speed 0.1 --tp {tp}"
        return estimate(options, model="llama-3.1-8b")["median_ttft_ms"]

    assert ttft_ms(500, 2) == ttft_ms(500, 1)
    assert ttft_ms(600, 4) == ttft_ms(600, 2) > 1.1 * ttft_ms(600, 1)


@pytest.mark.parametrize(("model", "least"), [("qwen3.5-397b-a17b", 1.15), ("glm-5-fp8", 2.5)])
def test_vllm_launches_recent_families_without_a_compiler(estimate, model, least):
    def ttft_ms(flags):
        options = f"{load(600, 1, 1)} --host-speed 0.1 --tp 8 {flags} --max-model-len 8192"
        return estimate(options, model=model, gpu="h200-sxm")["median_ttft_ms"]

    assert ttft_ms("--") == ttft_ms("-- --enforce-eager") > least * ttft_ms("--engine-version 0.35.0 --")


def test_the_api_server_limits_a_small_model(estimate):
    one, four = (estimate(f"{load(16, 2, 1000)} -- --api-server-count {count}") for count in (1, 4))
    assert one["gpu_utilization"] < 0.6
    assert four["output_throughput"] > 1.3 * one["output_throughput"]


@pytest.mark.parametrize(("threads", "overtakes"), [("", False), ("-- --renderer-num-workers 5", True)])
def test_a_short_prompt_waits_for_one_of_four_tokenisers(estimate, trace, threads, overtakes):
    """Each long one takes 22 ms there, and then much longer on the GPU."""
    *_, short = estimate(f"{trace(*[(0, 12000, 1)] * 4, (0, 16, 1))} {threads}")["ttfts"]
    assert (short < 0.022) == overtakes


def test_routers(estimate, trace):
    """The third request finds the first still running, and has the second's prompt."""
    rows = trace((0, 600, 2000, [1, 2]), (100, 600, 1, [3, 4]), (200, 600, 1, [3, 4]), (300, 600, 1, [1, 2]))

    def hits(router):
        return estimate(f"{rows} --replicas 2 --router {router}")["prefix_cache_hit_tokens"]

    assert [hits(router) for router in ("round-robin", "least-loaded", "prefix-aware")] == [0, 576, 1152]


@pytest.mark.parametrize(
    ("layout", "least_gain"), [("--replicas 2", 1.9), ("--dp 2", 1.9), ("--pp 2", 1.6), ("--tp 2", 1.2)]
)
def test_twice_the_gpus_give_up_to_twice_the_throughput(estimate, layout, least_gain):
    one, two = (
        estimate(f"{load(4000, 4, 64)} --host-speed inf {more}", model="llama-3.1-8b")
        for more in ("", layout)
    )
    assert least_gain < two["request_throughput"] / one["request_throughput"] < 2.05
    assert (two["gpus"], one["unchecked"]) == (2, [])


def test_stages_do_not_hasten_a_lone_request(estimate):
    one, four = (estimate(f"{load(100, 50, 1)} --pp {pp}", model="llama-3.1-8b") for pp in (1, 4))
    assert 1 < four["mean_tpot_ms"] / one["mean_tpot_ms"] < 1.1
    assert four["gpu_utilization"] == pytest.approx(0.25, abs=0.03)


def test_ranks_that_share_experts_wait_for_each_others_prefills(estimate, trace):
    rows = trace((0, 10, 20), (20, 8000, 1))
    shared, apart = (
        estimate(f"{rows} {layout}", model="qwen3-30b-a3b") for layout in ("--dp 2 --ep 2", "--replicas 2")
    )
    assert shared["p99_itl_ms"] > 5 * apart["p99_itl_ms"]
    assert shared["weight_bytes_per_gpu"] < 0.6 * apart["weight_bytes_per_gpu"]


def test_shared_experts_serve_the_tokens_that_the_ranks_have(warptime, estimate):
    """`predict step` gives both ranks the batch. Beside an idle rank, the experts get half of that."""

    def priced(tokens):
        options = f"--model qwen3-30b-a3b --gpu h100-sxm --dp 2 --ep 2 --prefill {tokens} --json -"
        result = json.loads(warptime("predict", "step", *options.split()).stdout)
        pooled = [op for op in result["ops"] if "expert" in op["name"]]
        return result["step_ms"], sum(op["total_ms"] for op in pooled)

    alone = estimate(f"{load(4096, 1, 1)} --dp 2 --ep 2 --host-speed inf", model="qwen3-30b-a3b")
    (step_ms, experts_ms), (_, half_ms) = priced(4096), priced(2048)
    assert alone["mean_ttft_ms"] == pytest.approx(step_ms - experts_ms + half_ms, rel=0.01)
    assert half_ms < 0.7 * experts_ms


def test_the_host_paces_a_short_prefill_through_many_small_experts(estimate):
    """Above 512 tokens there is no graph, and each of 48 layers takes a slow host about a millisecond."""

    def ttft_ms(tokens, layout):
        return estimate(f"{load(tokens, 1, 1)} {layout} --host-speed 0.5", model="qwen3-30b-a3b")[
            "mean_ttft_ms"
        ]

    assert ttft_ms(520, "--dp 2 --ep 2") > ttft_ms(520, "--tp 1") > 1.3 * ttft_ms(512, "--tp 1")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("-- --max-model-len 1024", "longer than the context"),
        ("--engine sglang -- --context-length 1024", "longer than the context"),
        ("-- --num-gpu-blocks-override 16", "longer than the KV cache"),
        ("--engine sglang -- --max-total-tokens 1024", "longer than the KV cache"),
    ],
)
def test_a_request_that_is_too_long_fails_and_misses_the_slo(call, trace, options, error):
    done = call(f"{trace((0, 1000, 24), (1, 1000, 25), (2, 1, 1))} --slo ttft:p90:1e6 {options}")
    result = json.loads(done.stdout)
    assert (result["errors"], result["output_lens"]) == (["", error, ""], [24, 0, 1])
    assert (result["completed"], result["failed"], result["meets_slo"]) == (2, 1, False)
    assert "request 2, with 1000 prompt and 25 output tokens" in done.stderr
    needed = [(setting["name"], setting["value"]) for setting in result["engine_settings"]]
    assert needed == ([("--max-model-len", "1024")] if "override" in options else [])


def test_when_all_fail_there_is_a_result_without_nan(call):
    done = call(f"{load(200000, 1, 3)} --slo tpot:mean:50", status=3)
    result = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (result["failed"], result["mean_ttft_ms"], result["meets_slo"]) == (3, None, False)
    assert not re.search(r"\bnan\b", done.stderr, re.I)


def test_flags_set_the_layout_and_the_memory(estimate):
    plain = estimate(load(8, 2, 1))
    assert (plain["max_step_tokens"], plain["max_running_requests"]) == (8192, 1024)
    small = estimate(load(8, 2, 1), gpu="a100-sxm-80gb")
    assert (small["max_step_tokens"], small["max_running_requests"]) == (2048, 256)

    def gain(options):
        return estimate(f"{load(8, 2, 1)} {options}")["kv_cache_tokens"] / plain["kv_cache_tokens"]

    assert gain("-- --kv-cache-dtype fp8") == pytest.approx(2, rel=0.001)
    assert gain("-- -tp 2") == gain("--tp 2") == pytest.approx(2, rel=0.05)
    assert 1 < gain("-- --quantization fp8") < 1.05
    assert gain("-- --gpu-memory-utilization 0.5") == pytest.approx(0.48, abs=0.02)
    assert gain("--engine sglang -- --mem-fraction-static 0.5") == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("gpu", "options", "unchecked"),
    [
        ("h100-sxm", "--replicas 2 -- -q fp8 --kv-cache-dtype fp8", []),
        ("h100-sxm", "-- -q fp8_per_block", []),
        ("a100-sxm-80gb", "-- -q gptq", []),
        ("h100-sxm", "-- -q modelopt_fp4", ["this format of weights"]),
        ("a100-sxm-80gb", "-- -q fp8", ["this format of weights"]),
        ("l40s", "-- --kv-cache-dtype fp8", ["a quantised KV cache"]),
        ("h100-sxm", "--replicas 2 --router prefix-aware", ["routing by prefix"]),
        ("h100-sxm", "--lora-adapters 2", []),
    ],
)
def test_what_no_run_of_the_engine_confirms_is_named(estimate, gpu, options, unchecked):
    assert estimate(f"{load(8, 2, 1)} {options}", gpu=gpu)["unchecked"] == unchecked


def test_experts_are_confirmed_on_one_gpu_only(estimate):
    one, two = (estimate(f"{load(8, 2, 1)} --tp {tp}", model="qwen3-30b-a3b")["unchecked"] for tp in (1, 2))
    assert (one, two) == ([], ["the host time of experts on several GPUs"])


@pytest.mark.parametrize(
    ("layout", "unchecked"),
    [
        ("--dp 4 --ep 4 --host-speed inf", []),
        ("--dp 4 --ep 4 --host-speed 0.2", ["the host time of experts on several GPUs"]),
        (
            "--dp 16 --ep 16 --host-speed inf",
            ["experts with data parallelism beyond one server or one GPU a rank"],
        ),
    ],
)
def test_data_parallel_experts_are_confirmed_within_a_server(estimate, layout, unchecked):
    assert estimate(f"{load(1000, 2, 1)} {layout}", model="qwen3-30b-a3b")["unchecked"] == unchecked


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--model llama-3.1-70b", 3, "The smallest replica that fits has --tp 2 --pp 1"),
        ("--model llama-3.1-405b", 3, "The smallest replica that fits has --tp 8 --pp 2"),
        ("-- --num-gpu-blocks-override 16 --max-model-len 2000", 3, "The most is 1024"),
        ("-- --kv-cache-memory-bytes 1T", 3, "the KV cache is set to 1024.0 GiB"),
        ("--request-rate 1 --host-speed 1e-9", 2, "--host-speed"),
        ("--engine llama.cpp", 2, "no built-in model"),
        ("--router random", 2, "round-robin"),
        ("--prefill-tp 2", 2, "--prefill-replicas"),
        ("--tp 2 -- -tp 4", 2, "--tp is 2"),
        ("-- --max-num-seqs", 2, "needs a value"),
        ("-- --max-num-seqs 0", 2, "--max-num-seqs '0'"),
        ("-- --max-num-seqs 1.5", 2, "whole number"),
        ("-- --max-num-seqs 64 --max-num-batched-tokens 32", 2, "at least --max-num-seqs"),
        ("-- --no-enable-chunked-prefill --max-num-batched-tokens 2048", 2, "at least --max-model-len"),
        ("-- --max-model-len 1M", 2, "above the model's context"),
        ("-- --gpu-memory-utilization nan", 2, "above 0 and at most 1"),
        ("-- --enforce-eager=1", 2, "takes no value"),
        ("-- -cc 3", 2, "JSON object"),
        ("-- stray", 2, "'stray'"),
    ],
)
def test_what_cannot_work_is_refused(call, options, status, words):
    assert words in call(f"{load(8, 2, 1)} {options}", status=status).stderr


def test_several_rates_give_what_each_does_alone(call, estimate, warptime, tmp_path):
    options = "--workload chat --num-prompts 200 --request-rate"
    both = estimate(f"{options} 2,inf")
    assert both["runs"] == [
        estimate(f"{options} {rate}") | {"varied": {"request-rate": rate}} for rate in (2, "inf")
    ]
    assert "'': expected a number above 0" in call(f"{options} 2,", status=2).stderr
    (tmp_path / "both.json").write_text(json.dumps(both))
    assert "results of several loads" in warptime("cost", tmp_path / "both.json", status=2).stderr
