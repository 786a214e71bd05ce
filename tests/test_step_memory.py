"""From a config to shapes and memory, with cases worked by hand, and what is refused."""

import json
import subprocess

import pytest
from conftest import PROGRAMS
from step_configs import COMPRESSED, DEEPSEEK, HYBRID, INDEXED, MIXTRAL, NEMOTRON, TINY, shapes

MATRICES, NORMS, TABLE = 4 * 15_204_352, 9 * 1024, 32000 * 1024
ROTARY_BYTES = 4096 * 128 * 2
BLOCK_FP8 = {"quant_method": "fp8", "weight_block_size": [128, 128]}


def compressed(weights, inputs=None, **more):
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}, **more}


def mixed(mlps, others=()):
    layers = {
        f"model.layers.{i}.mlp.{name}_proj": kind for i, kind in mlps.items() for name in ("up", "down")
    }
    listed = {name: {"quant_algo": kind} for name, kind in (layers | dict(others)).items()}
    return {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": listed}


INT4, INT8, FP8 = ({"type": t, "num_bits": n} for t, n in [("int", 4), ("int", 8), ("float", 8)])


def test_a_dense_model(step, tiny):
    result = step(tiny())
    assert result["parameters"] == MATRICES + NORMS + 2 * TABLE
    assert result["weight_bytes_per_gpu"] == 2 * result["parameters"] + ROTARY_BYTES
    assert result["kv_bytes_per_token"] == 4 * 2 * 2 * 128 * 2


def test_tied_embeddings_count_once_but_twice_in_a_pipeline(step, tiny):
    model = tiny(tie_word_embeddings=True)
    assert step(model)["parameters"] == MATRICES + NORMS + TABLE
    last_stage = MATRICES // 2 + 5 * 1024 + TABLE
    assert step(model, "--pp 2")["weight_bytes_per_gpu"] == 2 * last_stage + ROTARY_BYTES


def test_a_later_stage_has_room_for_what_it_receives(step, tiny):
    """Against a model as deep as that stage: two tensors of a full step, as received and as copied."""
    flags = "--tp 2 -- --max-num-seqs 8 --max-num-batched-tokens 8192"
    alone = step(tiny(tie_word_embeddings=True, num_hidden_layers=2), flags)
    staged = step(tiny(tie_word_embeddings=True), f"--pp 2 {flags}")
    lost_bytes = (alone["kv_cache_tokens"] - staged["kv_cache_tokens"]) * staged["kv_bytes_per_token"]
    nccl_bytes = (24 + 32) * 12 * 2**20
    assert lost_bytes == 4 * 8192 * 1024 * 2 + nccl_bytes


def test_a_declared_head_dim_wins(step, tiny):
    result = step(tiny(head_dim=64))
    assert shapes(result, "qkv_proj") == [(4, 1, 12 * 64, 1024, 1)]
    assert shapes(result, "o_proj") == [(4, 1, 1024, 8 * 64, 1)]
    assert result["kv_bytes_per_token"] == 4 * 2 * 2 * 64 * 2


def test_kv_heads_are_repeated_on_more_ranks_than_there_are(step, tiny):
    results = {tp: step(tiny(), f"--tp {tp}") for tp in (2, 8)}
    assert [result["kv_bytes_per_token"] for result in results.values()] == [4 * 2 * 128 * 2] * 2
    assert shapes(results[8], "qkv_proj") == [(4, 1, 3 * 128, 1024, 1)]
    layer = 1024 * (3 * 128 + 128 + 3 * 512)
    assert results[8]["weight_bytes_per_gpu"] == 2 * (4 * layer + NORMS + 2 * TABLE // 8) + ROTARY_BYTES


def test_experts_are_divided_either_way(step, tiny):
    layer = 1024 * (1536 + 1024) // 2 + 8 * 1024 + 8 * 3 * 1024 * 4096 // 2
    for options in ("--tp 2", "--tp 2 --ep 2"):
        result = step(tiny(**MIXTRAL), options)
        assert result["weight_bytes_per_gpu"] == 2 * (4 * layer + NORMS + TABLE) + ROTARY_BYTES


def test_latent_attention_caches_one_vector_on_every_rank(step, tiny):
    for tp in (1, 4):
        assert step(tiny(**DEEPSEEK), f"--tp {tp}")["kv_bytes_per_token"] == 4 * (512 + 64) * 2


@pytest.mark.parametrize(
    ("config", "flags", "name", "bytes_per_weight"),
    [
        (None, "--quantization fp8", "fp8", 1),
        (None, "--quantization fp8_per_channel", "fp8", 1),
        (None, "--quantization gptq", "int4_wo", 0.5 + 2 / 128),
        (None, "--quantization awq", "int4_wo", 0.5 + 4 / 128),
        (None, "--quantization modelopt_fp4", "nvfp4", 0.5 + 1 / 16),
        (BLOCK_FP8, "", "fp8_block", 1 + 4 / 128**2),
        (BLOCK_FP8, "--quantization fp8", "fp8_block", 1 + 4 / 128**2),
        ({"quant_method": "awq", "bits": 4, "group_size": 64}, "", "int4_wo", 0.5 + 4 / 64),
        ({"quant_method": "awq", "bits": 4, "group_size": 32}, "", "int4_wo", 0.5 + 2.5 / 32),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, "", "int8_wo", 1),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, "", "nvfp4", 0.5 + 1 / 16),
        (compressed(INT4 | {"group_size": 32}), "", "int4_wo", 0.5 + 2 / 32),
        (compressed(INT8, INT8), "", "int8", 1),
        (compressed(FP8, FP8, ignore=["lm_head", "re:.*gate$"]), "", "fp8", 1),
    ],
)
def test_quantised_weights(step, tiny, config, flags, name, bytes_per_weight):
    result = step(tiny(quantization_config=config), flags=flags)
    assert result["quantization"] == name
    assert (
        result["weight_bytes_per_gpu"] == MATRICES * bytes_per_weight + 2 * (NORMS + 2 * TABLE) + ROTARY_BYTES
    )


@pytest.mark.parametrize(
    ("flags", "bytes_per_weight", "widened"),
    [("-q awq", 0.5 + 2.5 / 128, False), ("-q fp8", 1, False), ("-q fp8_per_block", 1 + 2 / 128, True)],
)
def test_formats_before_hopper_are_those_of_marlin(step, tiny, flags, bytes_per_weight, widened):
    result = step(tiny(), flags=flags, gpu="l40s")
    assert (
        result["weight_bytes_per_gpu"] == MATRICES * bytes_per_weight + 2 * (NORMS + 2 * TABLE) + ROTARY_BYTES
    )
    assert any("multiplied in 16 bits" in sentence for sentence in result["assumptions"]) == widened
    assert any("no measurements" in sentence for sentence in result["assumptions"]) == (flags != "-q fp8")


@pytest.mark.parametrize(
    ("config", "flags", "passes", "activation_blocks"),
    [
        (None, "-q fp8", 1, 16),
        (None, "-q modelopt", 1, 64),
        (BLOCK_FP8, "", 1, 64),
        (None, "-q fp8_per_block", 3, 64),
        (compressed(INT8, INT8), "", 4, 64),
        (None, "-q awq", 0, 64),
    ],
)
def test_inputs_are_quantised_where_the_engine_does_it(step, tiny, config, flags, passes, activation_blocks):
    ops = step(tiny(quantization_config=config), "--decode 16x100", flags)["ops"]
    assert sum(op["count"] for op in ops if op["name"] == "quantise input") == 4 * passes
    assert next(op["shape"]["blocks"] for op in ops if op["name"] == "activation") == activation_blocks


@pytest.mark.parametrize(("gpu", "launches"), [("h100-sxm", 3 * 32), ("l40s", 0)])
def test_machete_clears_counters_unless_its_last_wave_is_half_full(step, gpu, launches):
    ops = step("llama-3.1-8b", "--decode 16x100", "-q gptq", gpu)["ops"]
    assert sum(op["count"] for op in ops if op["name"] == "clear counters") == launches


@pytest.mark.parametrize(
    "pattern", ["re:.*self_attn.*", r"re:model\.layers\.\d+\.self_attn", "*self_attn*", "self_attn"]
)
def test_ignored_layers_stay_wide(step, tiny, pattern):
    result = step(tiny(quantization_config=compressed(FP8, FP8, ignore=[pattern])))
    mlp = 4 * 3 * 1024 * 4096
    assert result["weight_bytes_per_gpu"] == 2 * result["parameters"] - mlp + ROTARY_BYTES


@pytest.mark.parametrize(
    "changes",
    [
        {"compression_config": compressed(INT8, INT8)},
        {"quantization_config": compressed(INT8, INT8, sparsity_config={"format": "dense", "targets": []})},
    ],
)
def test_other_ways_to_save_a_quantised_config(step, tiny, changes):
    usual = step(tiny("usual", quantization_config=compressed(INT8, INT8)))
    assert step(tiny(**changes))["weight_bytes_per_gpu"] == usual["weight_bytes_per_gpu"]


@pytest.mark.parametrize(
    ("changes", "left", "weights"),
    [
        ({}, "o_proj", 1024 * 1024),
        ({}, "[qkv]_proj", 1536 * 1024),
        ({}, "down_proj", 1024 * 4096),
        (DEEPSEEK, "o_proj", None),
    ],
)
def test_each_matrix_may_be_left_wide(step, tiny, changes, left, weights):
    def model(name, ignore):
        return step(tiny(name, **changes, quantization_config=compressed(FP8, FP8, ignore=ignore)))

    whole, partial = model("whole", []), model("partial", [f"re:.*{left}"])
    _, _, n, k, _ = shapes(whole, "o_proj")[0]
    assert partial["weight_bytes_per_gpu"] - whole["weight_bytes_per_gpu"] == 4 * (weights or n * k)


MLP, ATTENTION, NVFP4_SAVES = 3 * 1024 * 4096, 2560 * 1024, 1.5 - 1 / 16
TWO_GROUPS = compressed(FP8, FP8)
TWO_GROUPS["config_groups"] = {"mlp": {"targets": ["re:.*mlp.*"], "weights": INT8}} | TWO_GROUPS[
    "config_groups"
]


@pytest.mark.parametrize(
    ("config", "saved_bytes"),
    [
        (compressed(FP8, FP8, ignore=["model.layers.0.mlp"]), 3 * MLP + 4 * ATTENTION),
        (compressed(FP8, FP8, ignore=["model.language_model.layers.1*"]), 3 * (MLP + ATTENTION)),
        ({"quant_method": "gptq", "bits": 8, "dynamic": {"-:.*attn.*": {}}}, 4 * MLP),
        (mixed({0: "FP8", 1: "NVFP4", 2: "NVFP4", 3: "NVFP4"}), MLP + 3 * MLP * NVFP4_SAVES),
        (mixed({0: "FP8"}, {"lm_head": "W4A16_NVFP4"}), MLP + TABLE * NVFP4_SAVES),
        (TWO_GROUPS, 4 * (MLP + ATTENTION)),
    ],
)
def test_layers_may_differ_in_format(step, tiny, config, saved_bytes):
    result = step(tiny(quantization_config=config), gpu="b200")
    assert result["weight_bytes_per_gpu"] == 2 * result["parameters"] - saved_bytes + ROTARY_BYTES


def test_each_layer_is_priced_in_its_own_format(step, tiny):
    def products(name, config):
        ops = step(tiny(name, quantization_config=config), "--prefill 2048")["ops"]
        return [(op["count"], op["predicted_us"]) for op in ops if op["name"] == "down_proj"]

    [(_, wide_us)], [(_, narrow_us)] = products("wide", None), products("narrow", compressed(FP8, FP8))
    assert products("partly", compressed(FP8, FP8, ignore=["layers.2.mlp"])) == [(3, narrow_us), (1, wide_us)]


def test_four_bit_experts_are_padded_as_marlin_does(step):
    result, matrices = step("gpt-oss-20b", gpu="l40s"), 24 * 32 * 3
    others = 2 * (result["parameters"] - matrices * 2880 * 2880)
    padded = matrices * 3072 * 2944 * (0.5 + 1 / 32)
    assert result["weight_bytes_per_gpu"] == pytest.approx(others + padded, rel=0.002)


def test_a_file_beside_the_config_quantises_weights_and_cache(step, tiny):
    model = tiny()
    declared = {"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}
    (model / "hf_quant_config.json").write_text(json.dumps(declared))
    result = step(model)
    assert (result["quantization"], result["kv_cache_dtype"], result["kv_bytes_per_token"]) == (
        "fp8",
        "fp8",
        2048,
    )
    assert step(model, flags="--kv-cache-dtype bfloat16")["kv_bytes_per_token"] == 4096


def test_a_gpu_without_the_type_falls_back_as_engines_do(step, tiny):
    assert step(tiny(torch_dtype="bfloat16"), gpu="t4")["dtype"] == "fp16"
    assert step(tiny(torch_dtype="float32"))["dtype"] == "bf16"
    plain, narrow = (
        step("llama-3.1-8b", "--prefill 2048", flags, "a100-sxm-80gb") for flags in ("", "--quantization fp8")
    )
    assert "multiplied in 16 bits" in narrow["assumptions"][0]
    assert narrow["floor_ms"] == pytest.approx(plain["floor_ms"], rel=0.01)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mamba", "state_size": 16}, "Mamba"),
        ({"model_type": "bamba", "mamba_d_state": 128, "time_step_limit": [0, float("inf")]}, "Mamba"),
        ({"model_type": "falcon"}, "'falcon'"),
        ({"model_type": "llava", "text_config": TINY}, "'llava'"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"layer_types": ["full_attention", "linear_attention"] * 2}, "linear_attention"),
        (DEEPSEEK | {"index_topk": 2048}, "indexer"),
        ({"is_causal": False}, "not causal"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
        ({"quantization_config": {"quant_method": "gptq", "bits": 3}}, "3 bits"),
        ({"quantization_config": compressed(INT4, FP8)}, "4-bit weights and 8-bit activations"),
        ({"quantization_config": BLOCK_FP8 | {"ignored_layers": ["model.layers.*"]}}, "none of the matrices"),
        ({"quantization_config": mixed({0: "FP8", 1: "NVFP4"})}, "three formats"),
        ({"quantization_config": mixed({0: "W4A8_AWQ"})}, "W4A8_AWQ"),
        (HYBRID | {"layer_types": ["linear_attention"] * 4}, "no layer has a KV cache"),
        (COMPRESSED | {"compress_ratios": [0, 2, 2, 2]}, "compressed 2 times"),
        ({"model_type": "gemma4_text", "num_kv_shared_layers": 2}, "layers share"),
        ({"model_type": "gemma4_text", "per_layer_config": {"0": {"head_dim": 64}}}, "per_layer_config"),
        ({"quantization_config": BLOCK_FP8 | {"kv_cache_scheme": INT4}}, "KV cache"),
    ],
)
def test_what_is_not_modelled_is_named(step, tiny, changes, named):
    message = step(tiny(**changes), status=2)
    assert named in message and "warptime bench" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"intermediate_size": ...}, 'no "intermediate_size"'),
        ({"intermediate_size": "4096"}, '"intermediate_size" must be a whole number'),
        ({"hidden_size": 2**30}, '"hidden_size" must be a whole number'),
        ({"hidden_size": 1001}, 'no "head_dim"'),
        ({"num_key_value_heads": 3}, "cannot share 3 KV heads"),
        ({"tie_word_embeddings": "yes"}, "true or false"),
        ({"layer_types": ["full_attention"]}, "all 4 layers"),
        (MIXTRAL | {"num_experts_per_tok": 9}, "from 1 to 8"),
        ({"quantization_config": {}}, "quant_method"),
        ({"quantization_config": compressed(FP8, FP8, sparsity_config={"targets": ["Linear"]})}, "sparse"),
    ],
)
def test_a_faulty_config_is_refused(step, tiny, changes, cause):
    model = tiny(**changes)
    message = step(model, status=2)
    assert cause in message and str(model) in message


@pytest.mark.parametrize(
    ("changes", "options", "flags", "gpu", "status", "cause"),
    [
        ({}, "--tp 16", "", "h100-sxm", 3, "8 attention heads"),
        ({}, "--tp 3", "", "h100-sxm", 3, "2 KV heads"),
        ({}, "--pp 5", "", "h100-sxm", 3, "4 layers"),
        ({"intermediate_size": 4098}, "--tp 4", "", "h100-sxm", 3, "4098 MLP columns"),
        (
            {"intermediate_size": 384, "quantization_config": BLOCK_FP8},
            "--tp 2",
            "",
            "h100-sxm",
            3,
            "groups of 128",
        ),
        ({}, "--tp 2 --ep 2", "", "h100-sxm", 2, "no experts"),
        (MIXTRAL, "--tp 4 --ep 2", "", "h100-sxm", 2, "tp x dp"),
        (MIXTRAL, "--dp 16 --ep 16", "", "h100-sxm", 3, "8 experts"),
        ({}, "", "--dtype bfloat16", "t4", 3, "bfloat16"),
        ({}, "", "--dtype float32", "h100-sxm", 2, "float32"),
        ({}, "", "--kv-cache-dtype fp8", "t4", 3, "fp8 KV cache"),
        ({}, "", "--quantization fp8", "v100-sxm-32gb", 3, "no fp8 kernels"),
        ({"model_type": "gemma2"}, "", "--dtype half", "h100-sxm", 3, "float16"),
        ({"quantization_config": BLOCK_FP8}, "", "--quantization awq", "h100-sxm", 2, "already quantised"),
        ({"num_hidden_layers": 1000}, "", "", "l4", 3, "does not fit"),
    ],
)
def test_a_layout_that_engines_refuse(step, tiny, changes, options, flags, gpu, status, cause):
    assert cause in step(tiny(**changes), options, flags, gpu, status)


def test_every_preset_works(step, warptime):
    published = {
        "llama-3.1-8b": 8_030_261_248,
        "mixtral-8x7b": 46_702_792_704,
        "qwen3-30b-a3b": 30_532_122_624,
    }
    for preset in json.loads(warptime("models", "--json", "-").stdout)["models"]:
        parameters = step(preset["name"], "--pp 16", gpu="b200")["parameters"]
        assert parameters == preset["parameters"]
        assert parameters == published.pop(preset["name"], parameters)
    assert not published


@pytest.mark.parametrize(
    "folder",
    [
        *(
            f"models/{name}"
            for name in ("MiniMaxAI--MiniMax-M2.5", "Qwen--Qwen3.5-397B-A17B", "google--gemma-3-27b-it")
        ),
        *(f"models/{name}" for name in ("moonshotai--Kimi-K2.5", "zai-org--GLM-5", "zai-org--GLM-5-FP8")),
        *(f"models/meta-llama--Llama-4-{name}-Instruct" for name in ("Scout-17B-16E", "Maverick-17B-128E")),
        *(f"frontier/models/Qwen--{name}" for name in ("Qwen3-Next-80B-A3B", "Qwen3.5-122B-A10B")),
        "frontier/models/deepseek-ai--DeepSeek-V4-Flash",
    ],
)
def test_a_preset_runs_as_its_published_config(step, shared_data, folder):
    names = (folder.rpartition("/")[2].replace("--", "/"), shared_data / folder)
    ours, theirs = (step(name, "--tp 2 --pp 8 --prefill 9000 --decode 4x20000", gpu="b200") for name in names)
    assert ours | {"model": ""} == theirs | {"model": ""}


def test_every_published_config_works(step, shared_data):
    for models in ("models", "frontier/models", "../cases/files/models"):
        for folder in (shared_data / models).iterdir():
            layout = "--tp 8 --pp 2" if folder.name.endswith(("405B", "GLM-5", "Pro-NVFP4")) else "--pp 8"
            assert step(folder, "--tp 4" if "cases" in models else layout, gpu="b200")["step_ms"] > 0


EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 256}
LLAMA4 = {"model_type": "llama4_text", "num_local_experts": 4, "num_experts_per_tok": 1}
GRANITE = {"model_type": "granitemoehybrid", "layer_types": ["mamba", "attention"] * 2}
KIMI_LINEAR = {
    "model_type": "kimi_linear",
    "num_key_value_heads": 8,
    "num_experts": 8,
    "num_experts_per_token": 2,
    "pad_token_id": 0,
    "linear_attn_config": {"kda_layers": [1, 2, 3], "full_attn_layers": [4], "num_heads": 8, "head_dim": 64},
}
GEMMA4 = {"model_type": "gemma4_text", "num_hidden_layers": 6, "vocab_size_per_layer_input": 32000}
FAMILIES = [
    {"num_key_value_heads": ..., "attention_bias": True, "mlp_bias": True},
    {"model_type": "mistral", "num_key_value_heads": ...},
    {"model_type": "phi3", "sliding_window": 256, "pad_token_id": 0},
    {"model_type": "qwen2", "sliding_window": 256},
    {"model_type": "qwen2", "sliding_window": 256, "use_sliding_window": True, "max_window_layers": 3},
    {"model_type": "qwen3", "hidden_size": 512},
    {"model_type": "gemma"},
    {"model_type": "gemma2"},
    {"model_type": "gemma3", "text_config": {"num_hidden_layers": 13}, "vocab_size": ...},
    MIXTRAL,
    EXPERTS | {"model_type": "qwen3_moe", "num_experts": 8, "decoder_sparse_step": 2, "mlp_only_layers": [1]},
    EXPERTS | {"model_type": "glm4_moe", "n_routed_experts": 8, "attention_bias": True, "use_qk_norm": True},
    MIXTRAL | {"model_type": "minimax_m2"},
    MIXTRAL | {"model_type": "gpt_oss"},
    LLAMA4,
    LLAMA4 | {"interleave_moe_layer_step": 2, "no_rope_layers": [0, 1, 0, 1]},
    DEEPSEEK,
    DEEPSEEK | {"model_type": "deepseek_v2", "q_lora_rank": None},
    DEEPSEEK | {"model_type": "glm4_moe_lite"},
    {"model_type": "granite"},
    MIXTRAL | {"model_type": "granitemoe"},
    HYBRID,
    HYBRID | EXPERTS | {"model_type": "qwen3_5_moe_text", "num_experts": 8, "intermediate_size": ...},
    HYBRID | EXPERTS | {"model_type": "qwen3_next", "num_experts": 8, "full_attention_interval": 2},
    NEMOTRON,
    NEMOTRON | {"moe_latent_size": 256},
    MIXTRAL | GRANITE,
    GRANITE | {"num_local_experts": 0, "num_experts_per_tok": 0},
    KIMI_LINEAR,
    INDEXED,
    INDEXED | {"model_type": "glm_moe_dsa", "index_topk_freq": 2},
]
# The count of these leaves out some vectors.
NEARLY = [
    COMPRESSED,
    GEMMA4,
    GEMMA4 | {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "hidden_size_per_layer_input": 0},
    GEMMA4 | {"enable_moe_block": True, "num_experts": 8, "top_k_experts": 2, "moe_intermediate_size": 256},
]


@pytest.mark.engine
def test_every_family_is_what_transformers_builds(step, tiny, engine_bin):
    folders = [tiny(f"model-{i}", **changes) for i, changes in enumerate(FAMILIES + NEARLY)]
    output = subprocess.check_output([engine_bin / "python", PROGRAMS / "count_parameters.py", *folders])
    results = [step(folder) for folder in folders]
    full_layers = [
        sum(op["count"] for op in r["ops"] if op["name"] in ("attention", "latent attention"))
        for r in results
    ]
    ours = [
        {"parameters": r["parameters"], "full_layers": n} for r, n in zip(results, full_layers, strict=True)
    ]
    theirs = json.loads(output)
    assert ours[: len(FAMILIES)] == theirs[: len(FAMILIES)]
    assert ours == [pytest.approx(counts, rel=0.001) for counts in theirs]
