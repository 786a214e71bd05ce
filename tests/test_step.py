"""The ops and time of a step, and the quick prices."""

import os
import re

import pytest
from conftest import ROOT
from step_checks import compare_steps, quick_errors
from step_configs import DEEPSEEK, MIXTRAL, shapes

ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, SEND = 0, 1, 2, 4


def time_of(result, name):
    return sum(op["total_ms"] for op in result["ops"] if op["name"] == name)


def test_the_ops_add_up_to_the_step(step):
    result = step("llama-3.1-8b", "--prefill 2048,100+900 --decode 3x500,900")
    assert (result["sequences"], result["tokens"], result["padded_tokens"]) == (6, 2152, 2152)
    assert result["step_ms"] == pytest.approx(
        sum(op["count"] * op["predicted_us"] for op in result["ops"]) / 1e3
    )
    assert sum(result["gpu_time_share"].values()) == pytest.approx(1)
    assert shapes(result, "gate_up_proj") == [(32, 2152, 28672, 4096, 1)]
    assert shapes(result, "attention") == [(32, 6, 2152, 2048 + 1000 + 1500 + 900, 32)]
    assert shapes(result, "lm_head") == [(1, 6, 128256, 4096, 1)]


def test_no_step_outruns_the_hardware(step):
    """Llama-3.1-8B has 6,979,321,856 weights in its layers' matrices, and 128 KiB of cache for a token."""
    decode, prefill = step("llama-3.1-8b", "--decode 64x2000"), step("llama-3.1-8b", "--prefill 4096")
    assert decode["step_ms"] > decode["floor_ms"] > (2 * 6_979_321_856 + 64 * 2000 * 2**17) / 3352e6
    assert prefill["step_ms"] > prefill["floor_ms"] > 2 * 6_979_321_856 * 4096 / 989e9
    assert decode["power_per_gpu_w"] < prefill["power_per_gpu_w"] <= 700.001


def test_the_layers_run_at_a_graphs_size_and_the_logits_do_not(step, tiny):
    result = step(tiny(), "--decode 17x100")
    assert (shapes(result, "o_proj")[0][1], shapes(result, "lm_head")[0][1]) == (24, 17)
    assert step(tiny(), "--decode 17x100", "--enforce-eager")["padded_tokens"] == 17


def test_a_window_bounds_attention(step, tiny):
    model = tiny(model_type="gemma2", sliding_window=256)
    short, long = (step(model, f"--decode 64x{context}") for context in (1000, 4000))
    assert time_of(long, "attention") > 2 * time_of(short, "attention")
    assert time_of(long, "windowed attention") == pytest.approx(
        time_of(short, "windowed attention"), rel=0.25
    )


def test_chunked_attention_restarts(step, tiny):
    model = tiny(**MIXTRAL | {"model_type": "llama4_text", "attention_chunk_size": 1000})
    result = step(model, "--decode 2001 --prefill 2500+900")
    assert shapes(result, "attention") == [(1, 2, 2501, 2001 + 3400, 8)]
    # The decode sees only itself. The prefill ends one chunk, fills two, and starts another.
    assert shapes(result, "chunked attention") == [(3, 5, 2501, 1 + 1000 + 2000 + 400, 8)]


def test_hopper_absorbs_short_prefills_too(step, tiny):
    model, lengths = tiny(**DEEPSEEK), "--decode 700 --prefill 512"
    assert shapes(step(model, lengths), "latent attention") == [(4, 2, 513, 1212, 8)]
    for other in (step(model, lengths, "--kv-cache-dtype fp8"), step(model, lengths, gpu="a100-sxm-80gb")):
        assert shapes(other, "latent attention") == [(4, 1, 1, 700, 8)]


def test_padding_goes_to_no_expert(step, tiny):
    result = step(tiny(**MIXTRAL), "--decode 9x100")
    assert (shapes(result, "router")[0][1], shapes(result, "experts")[0][1]) == (16, 9)


def test_latent_attention_has_a_form_for_each_phase(step, tiny):
    result = step(tiny(**DEEPSEEK), "--decode 3x700 --prefill 600+400")
    assert shapes(result, "latent attention") == [(4, 3, 3, 2100, 8)]
    assert shapes(result, "absorb key weights") == [(4, 3, 512, 128, 8)]
    assert shapes(result, "attention") == [(4, 1, 600, 1000, 8)]
    assert shapes(result, "kv_b_proj") == [(4, 1000, 8 * 256, 512, 1)]
    counts = [shapes(result, name)[0][0] for name in ("down_proj", "experts", "shared down_proj")]
    assert counts == [1, 3, 3]


def test_tensor_parallel_ranks_add_up_twice_a_layer(step, tiny):
    near, far = (step(tiny(), f"--prefill 1000 --tp 4 --gpus-per-node {gpus}") for gpus in (8, 2))
    assert shapes(near, "all-reduce") == [(2 * 4 + 1, 1000 * 1024 * 2, ALL_REDUCE, 4, 4)]
    assert shapes(near, "all-gather") == [(1, 32000 * 2, ALL_GATHER, 4, 4)]
    assert time_of(far, "all-reduce") > 2 * time_of(near, "all-reduce")
    assert (len(near["assumptions"]), len(far["assumptions"])) == (0, 1)


def test_a_pipeline_is_as_slow_as_its_fullest_stage(step):
    one, three = (step("llama-3.1-8b", f"--prefill 1000 --pp {pp} --gpus-per-node 2") for pp in (1, 3))
    assert shapes(three, "send to next stage") == [(2, 1000 * 4096 * 2, SEND, 2, gpus) for gpus in (2, 1)]
    assert three["kv_bytes_per_token"] == one["kv_bytes_per_token"] * 11 / 32
    assert one["step_ms"] < three["step_ms"] < 3 * three["slowest_stage_ms"] < 1.2 * one["step_ms"]


def test_data_parallel_ranks_pool_their_tokens_for_the_experts(step, tiny):
    result = step(tiny(**MIXTRAL), "--prefill 1000 --dp 4 --ep 4")
    assert shapes(result, "experts") == [(4, 4000, 1024, 4096, 8)]
    assert shapes(result, "dispatch tokens") == [(4, 4000 * 1024 * 2, ALL_GATHER, 4, 4)]
    assert shapes(result, "return tokens") == [(4, 4000 * 1024 * 2, REDUCE_SCATTER, 4, 4)]
    assert step(tiny(), "--dp 4")["step_ms"] == step(tiny())["step_ms"]


def test_skewed_routing_reads_fewer_experts(step):
    even, skewed = (step("qwen3-30b-a3b", f"--decode 16x100 --routing-skew {skew}") for skew in (0, 1.2))
    assert time_of(skewed, "experts") < 0.9 * time_of(even, "experts")


def test_a_skew_that_was_not_measured_is_priced_like_the_nearest(step):
    def experts(skew):
        result = step("deepseek-v3", f"--prefill 4096 --tp 8 --ep 8 --routing-skew {skew}", gpu="h200-sxm")
        return next(op for op in result["ops"] if op["name"] == "experts")

    measured, near = experts(1.2), experts(1.21)
    assert (measured["provenance"], near["provenance"]) == ("learned", "extrapolated")
    assert near["predicted_us"] == pytest.approx(measured["predicted_us"], rel=0.03)


def test_narrow_types_save_time_where_they_apply(step):
    plain, narrow = (
        step("llama-3.1-8b", "--decode 64x4000", flags)
        for flags in ("", "--quantization fp8 --kv-cache-dtype fp8")
    )
    for name in ("gate_up_proj", "attention"):
        assert time_of(narrow, name) < 0.9 * time_of(plain, name)
    assert time_of(narrow, "lm_head") == time_of(plain, "lm_head")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--decode 0", "'0' is not a length"),
        ("--decode 5,,6", "'' is not a length"),
        ("--decode 5,", "'' is not a length"),
        ("--decode 5+6", "'5+6' is not a length"),
        ("--prefill 1.5", "'1.5' is not a length"),
        ("--prefill 8x", "'8x' is not a length"),
        ("--prefill 4000+97", "context of 4096"),
        ("--decode 99999999999999999999", "context of 4096"),
        ("--prefill 99999999999x4096", "at most"),
    ],
)
def test_bad_lengths_are_refused(step, tiny, options, cause):
    assert cause in step(tiny(), options, status=2)


def test_a_step_that_the_engine_would_not_take_is_priced_with_a_warning(step):
    assert not step("llama-3.1-8b", "--decode 8x1000").get("warnings")
    assert "KV cache" in step("llama-3.1-8b", "--decode 8x100000")["warnings"][0]
    assert "would split" in step("llama-3.1-8b", "--prefill 20000")["warnings"][0]
    assert "--no-such" in step("llama-3.1-8b", "--ignore-flag no-such", "--no-such")["warnings"][0]


def test_the_manual_lists_every_key(step):
    result = step("llama-3.1-8b")
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "estimate.md").read_text()))
    assert {*result, *result["ops"][0]} - {"schema_version", "warptime_version"} <= named


@pytest.mark.parametrize(
    ("model", "gpu", "tp"),
    [
        ("llama-3.1-8b", "h100-sxm", 1),
        ("llama-3.1-70b", "a100-sxm-80gb", 4),
        ("gpt-oss-20b", "b200", 1),
        ("deepseek-v3", "h200-sxm", 8),
    ],
)
def test_quick_prices_follow_the_exact_ones(model, gpu, tp):
    result = quick_errors(model, gpu, tp, 1000)
    for kind in ("decodes", "mixed", "energy", "steps_of_runs"):
        assert result[kind]["mean"] < 0.2
        assert result[kind]["worst"] < 1
    assert result["steps_per_run"] > 20


@pytest.mark.engine
def test_a_step_takes_what_the_real_engines_launches_do(step, tiny, engine_bin, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{engine_bin}:{os.environ['PATH']}")
    sizes = {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    }
    model = tiny(
        architectures=["LlamaForCausalLM"],
        num_hidden_layers=2,
        max_position_embeddings=16384,
        torch_dtype="bfloat16",
        bos_token_id=1,
        eos_token_id=2,
        **sizes,
    )
    result, steps = compare_steps(model, "h100-sxm", tmp_path)
    assert {each.phase for each in steps} == {"prefill", "decode", "mixed"}
    assert max(abs(each.error_percent) for each in steps) < 3
    assert step(model)["weight_bytes_per_gpu"] == pytest.approx(result["weight_bytes_per_gpu"], rel=0.01)
