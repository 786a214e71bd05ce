"""Quantised models under `bench`, and the kernels of programs/torch_quantised.py against `predict`."""

import json
from pathlib import Path

import pytest
from conftest import PROGRAMS, read_msgpack
from test_bench import records
from test_torch import value
from test_vllm import write_config

N, K = 4096, 14336
INT8 = {"num_bits": 8, "type": "int"}
SCHEME = {"targets": ["Linear"], "weights": INT8, "input_activations": INT8}
CONFIGS = {
    "fp8": {"quant_method": "fp8"},
    "fp8_block": {"quant_method": "fp8", "weight_block_size": [128, 128]},
    "int8": {"quant_method": "compressed-tensors", "config_groups": {"all": SCHEME}},
    "int4_wo": {"quant_method": "gptq", "bits": 4, "group_size": 128},
    "int8_wo": {"quant_method": "gptq", "bits": 8, "group_size": 128},
}
PRODUCTS = {
    "fp8_per_token": "fp8",
    "fp8_per_tensor": "fp8",
    "fp8_cublas": "fp8",
    "fp8_blocks": "fp8_block",
    "fp8_blocks_cublas": "fp8_block",
    "fp8_blocks_triton": "fp8_block",
    "int8": "int8",
    "machete": "int4_wo",
    "marlin_int4": "int4_wo",
    "marlin_fp8": "int8_wo",
}


@pytest.fixture(scope="module")
def done(run, engine_bin, tmp_path_factory):
    timeline = tmp_path_factory.mktemp("quantised") / "timeline.msgpack"
    program = engine_bin / "python", "-B", PROGRAMS / "torch_quantised.py"
    done = run(*program, flags=("--timeline", timeline), timeout=600)
    done.sections = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))
    done.ops = sorted(read_msgpack(timeline), key=lambda op: op["start_ns"])
    return done


def product_at(done, section):
    shape = {"m": value(done, section), "n": N, "k": K, "batch": 1}
    return next(i for i, op in enumerate(done.ops) if op["shape"] == shape)


@pytest.mark.engine
@pytest.mark.parametrize("section", PRODUCTS)
def test_a_product_costs_what_it_does_in_a_predicted_step(done, step, tmp_path, section):
    op = done.ops[product_at(done, section)]
    model = write_config(tmp_path, quantization_config=CONFIGS[PRODUCTS[section]])
    ops = step(model, f"--prefill {op['shape']['m']}", "--enforce-eager")["ops"]
    predicted = next(row for row in ops if row["name"] == "down_proj")
    assert op["duration_ns"] / 1000 == pytest.approx(predicted["predicted_us"], abs=0.002)
    assert op["provenance"] == predicted["provenance"]


@pytest.mark.engine
@pytest.mark.parametrize("section", ["fp8_per_token", "fp8_per_tensor", "fp8_blocks", "int8"])
def test_a_product_and_its_quantising_cost_one_measured_row(done, warptime, tmp_path, section):
    at = product_at(done, section)
    quantising, product = done.ops[at - 1 : at + 1]
    table = tmp_path / "gemm.csv"
    table.write_text(
        f"m,n,k,dtype,engine,timing\n{product['shape']['m']},{N},{K},{PRODUCTS[section]},vllm,graph\n"
    )
    [row] = json.loads(warptime("predict", "gemm", table, "--gpu", "h100-sxm", "--json", "-").stdout)["rows"]
    assert "quant" in quantising["name"]
    launched_us = (quantising["duration_ns"] + product["duration_ns"]) / 1000
    assert launched_us == pytest.approx(row["predicted_us"], rel=0.05)


@pytest.mark.engine
def test_marlins_launches_share_the_tokens(done):
    parts = [op["shape"]["m"] for op in done.ops if op["name"] == "_C::marlin_gemm"][2:]
    assert len(parts) > 1 and sum(parts) == value(done, "marlin_in_parts")


@pytest.mark.engine
@pytest.mark.parametrize(
    ("name", "bytes_per_value"),
    [
        ("rms_norm_static_fp8_quant", [2, 1]),
        ("fused_add_rms_norm_static_fp8_quant", [4, 3]),
        ("rms_norm_dynamic_per_token_quant", [4, 3]),
        ("rms_norm_per_block_quant", [2, 1]),
        ("silu_and_mul_quant", [4, 1]),
        ("silu_and_mul_per_block_quant", [4, 1]),
        ("dynamic_scaled_fp8_quant", [2, 0, 2, 1]),
    ],
)
def test_a_fused_pass_moves_each_tensor_once(done, name, bytes_per_value):
    shapes = [op["shape"] for op in done.ops if op["name"] == f"_C::{name}"]
    moved = [
        shape[key] / value(done, "fused_passes") for shape in shapes for key in ("read_bytes", "write_bytes")
    ]
    assert moved == pytest.approx(bytes_per_value, abs=0.04)


@pytest.mark.engine
def test_no_kernel_is_unknown(done):
    assert done.result["unknown_kernels"] == [] and done.result["unsupported_calls"] == {}


@pytest.mark.engine
def test_dummy_weights_commit_no_memory_but_real_ones_are_computed(done):
    assert value(done, "dummy_weights") < 32
    value(done, "nearly_blank_weights")


@pytest.mark.parametrize(
    ("own", "flags", "served"),
    [
        (None, "--quantization awq", {"quant_method": "awq", "bits": 4, "group_size": 128}),
        (None, "-q=gptq_marlin", {"quant_method": "gptq", "bits": 4, "desc_act": False}),
        (None, "--quantization fp8", None),
        (None, '-q awq --hf-overrides {"quantization_config":{}}', None),
        (CONFIGS["int8_wo"], "--quantization gptq", CONFIGS["int8_wo"]),
    ],
)
def test_bench_assumes_a_checkpoint_only_if_one_is_missing(
    warptime, engine_environment, tmp_path, own, flags, served
):
    model = write_config(tmp_path, quantization_config=own)
    options = f"--gpu h100-sxm --input-len 8 --output-len 2 --num-prompts 1 --json - -- {flags}".split()
    result = json.loads(warptime("bench", "--model", model, *options, env=engine_environment).stdout)
    folder = Path(records(tmp_path)[0]["argv"][1])
    config = json.loads((folder / "config.json").read_text())["quantization_config"]
    assert config.items() >= served.items() if served else config is None
    assert any("is taken to be" in warning for warning in result["warnings"]) == (served != own)
    assert any("no measurements" in sentence for sentence in result["assumptions"]) == ("fp8" not in flags)


def test_an_assumed_checkpoint_leaves_an_image_encoder_in_16_bits(warptime, engine_environment, tmp_path):
    model = write_config(tmp_path, vision_config={"depth": 2})
    load = "--gpu h100-sxm --input-len 8 --output-len 2 --num-prompts 1 -- --quantization awq"
    warptime("bench", "--model", model, *load.split(), env=engine_environment)
    config = json.loads((Path(records(tmp_path)[0]["argv"][1]) / "config.json").read_text())
    assert "visual" in config["quantization_config"]["modules_to_not_convert"]
