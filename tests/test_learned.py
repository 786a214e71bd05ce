"""Learned files. Those of data/learned were recorded from the real engines."""

import json
import os
from collections import Counter

import pytest
from conftest import ROOT
from step_configs import TINY

DATA = ROOT / "tests" / "data" / "learned"
ERNIE, FALCON = DATA / "ernie", DATA / "falcon"
LOAD = "--input-len 200:2000 --output-len 50:200 --num-prompts 100 --request-rate 12"


def content(name):
    return json.loads((DATA / f"{name}.json").read_text())


@pytest.fixture
def changed(tmp_path):
    """Writes ERNIE's file with other members, and returns its path. `...` takes one out."""

    def write(name="changed", /, **members):
        path = tmp_path / f"{name}.json"
        kept = {key: value for key, value in (content("ernie") | members).items() if value is not ...}
        path.write_text(json.dumps(kept))
        return path

    return write


@pytest.fixture
def estimate(warptime):
    """Returns the result, or with another `status` the error."""

    def call(options="", flags="", model=ERNIE, learned=None, gpu="h100-sxm", status=0):
        words = f"--gpu {gpu} --json - {LOAD} {options} -- {flags}".split()
        file = ["--learned", learned or model.with_suffix(".json")]
        done = warptime("estimate", "--model", model, *file, *words, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return call


def test_an_unknown_architecture_is_sent_to_learn(step):
    assert "`warptime learn`" in step(ERNIE, status=2)


def test_ops_follow_the_step(step):
    result = step(ERNIE, f"--learned {DATA}/ernie.json --prefill 301 --decode 7x900")
    shapes = [(op["count"], *op["shape"].values()) for op in result["ops"]]
    assert result["padded_tokens"] == 320 and result["parameters"] is None
    # 20 heads and twice 4 of 128 values. Padding goes to no expert, and only sequences get logits.
    assert (28, 320, 3584, 2560, 1) in shapes and (28, 8, 308, 6601, 20) in shapes
    assert (27, 308, 2560, 1536, 64) in shapes and (1, 8, 103424, 2560, 1) in shapes
    assert result["kv_bytes_per_token"] == 28 * 2 * 4 * 128 * 2


def test_a_hybrid_scans_prefills_and_updates_decodes(step):
    result = step(
        FALCON, f"--learned {DATA}/falcon.json --prefill 2x700 --decode 5x900", "--max-num-seqs 256"
    )
    linear = {
        (op["count"], *op["shape"].values()) for op in result["ops"] if op["kind"] == "linear_attention"
    }
    assert linear == {(44, 0, 2, 1400, 24), (44, 1, 2, 1400, 24), (44, 0, 5, 5, 24), (44, 2, 5, 5, 24)}
    assert result["state_bytes_per_sequence"] == 44 * 2 * (24 * 128 * 256 + 3 * (3072 + 2 * 256))


def test_prices_are_worked_out_for_the_deployment(step):
    def step_ms(options="", **others):
        return step(ERNIE, f"--learned {DATA}/ernie.json --decode 16x500 {options}", **others)["step_ms"]

    assert 0.65 < step_ms(gpu="h200-sxm") / step_ms() < 0.85
    assert step_ms("--routing-skew 0") > 1.1 * step_ms()


@pytest.mark.parametrize(("model", "flags"), [(ERNIE, ""), (FALCON, "--max-num-seqs 256")])
def test_the_cache_is_the_engines_own(estimate, model, flags):
    result, learned = estimate(flags=flags, model=model), content(model.name)
    assert result["kv_cache_tokens"] == pytest.approx(learned["kv_cache_tokens"], rel=0.002)
    assert result["weight_bytes_per_gpu"] == learned["weight_bytes_per_gpu"]


def test_the_cache_follows_the_limits_and_the_card(estimate):
    own, token_bytes = estimate()["kv_cache_tokens"], 28 * 2 * 4 * 128 * 2
    assert (estimate(gpu="h200-sxm")["kv_cache_tokens"] - own) * token_bytes == pytest.approx(
        60.7 * 2**30, rel=0.01
    )
    assert estimate(flags="--max-num-batched-tokens 2048 --max-num-seqs 64")["kv_cache_tokens"] > own
    assert estimate(flags="--gpu-memory-utilization 0.8")["kv_cache_tokens"] < 0.65 * own


def test_host_work_is_the_files(estimate, changed):
    slow = changed(host_mixed_ns=10**8, host_graph_mixed_ns=10**8)
    assert estimate(learned=slow)["median_ttft_ms"] > estimate()["median_ttft_ms"] + 50
    assert (
        estimate("--host-speed inf", learned=slow)["mean_ttft_ms"]
        == estimate("--host-speed inf")["mean_ttft_ms"]
    )
    assert estimate(learned=changed(host_step_ns=5 * 10**7))["median_itl_ms"] > 50


@pytest.mark.parametrize(
    ("options", "flags", "message"),
    [
        (
            "--gpu a100-sxm-80gb",
            "",
            "compute capability 9.0, and --tp 1. For this deployment, run `warptime learn`",
        ),
        ("--tp 2 --ep 2", "", "run `warptime learn` with --gpu h100-sxm --tp 2 --ep 2"),
        ("--prefill-replicas 1 --prefill-tp 2", "", "in the prefill pool"),
        (
            "--prefill-replicas 1 --prefill-flags=--enforce-eager",
            "",
            "without the engine flag --enforce-eager",
        ),
        ("", "-q fp8", "--tp 1 -- --quantization fp8"),
        ("", "--kv-cache-dtype fp8", "learned without the engine flag --kv-cache-dtype fp8"),
        ("", '--hf-overrides {"moe_k":2}', "learned without the engine flag --hf-overrides"),
        ("--engine sglang", "", "was learned with --engine vllm"),
        ("--engine-version 0.20.0", "", "Give --engine-version 0.36.0"),
        (f"--model {FALCON}", "", "from a config, that of ernie, that differs"),
        ("--pp 2", "", "no pipeline stages"),
        ("--dp 2", "", "no data-parallel ranks that share experts"),
        ("--lora-adapters 1", "", "no speculative decoding and no LoRA"),
        (f"--json {DATA}/ernie.json", "", "--json and --learned name the same file"),
    ],
)
def test_what_a_file_does_not_hold_for_is_refused(estimate, options, flags, message):
    assert message in estimate(options, flags, status=2)


def test_flags_that_bind_a_file_must_be_given_again(estimate, changed):
    eager = changed(engine_flags=["--enforce-eager", "--max-num-seqs", "8"])
    assert "learned with the engine flag --enforce-eager. Give that" in estimate(learned=eager, status=2)
    assert (
        estimate(flags="--port 1 --enforce_eager --no-enable-prefix-caching", learned=eager)["completed"]
        == 100
    )


def with_op(**members):
    return {"ops": [*content("ernie")["ops"], {"name": "odd", "kind": "elementwise"} | members]}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"format": ...}, "not a file of `warptime learn --out`"),
        ({"version": 2}, "Upgrade warptime"),
        ({"tp": 0}, '"tp" must be a whole number from 1'),
        ({"kv_cache_tokens": ...}, 'it has no "kv_cache_tokens"'),
        ({"layers": 3}, 'a learned file has no "layers"'),
        ({"ops": []}, "its decodes have no product for the logits"),
        (with_op(kind="gemm"), '(odd): it has no "m"'),
        (with_op(read_bytes={"tokns": 1}), "(odd): \"read_bytes\" has the unknown name 'tokns'"),
        (with_op(blocks={"tokens": -1}), '"blocks" needs numbers from 0'),
        (with_op(decode=[[4, 1]]), '"decode" must be a count, or rows'),
        (with_op(heads=4), 'has no such "heads"'),
    ],
)
def test_a_damaged_file_is_refused(estimate, changed, members, message):
    path = changed(**members)
    error = estimate(learned=path, status=2)
    assert f"{path}: " in error and message in error


def test_a_file_that_is_cut_short_is_refused_by_line(estimate, tmp_path):
    path = tmp_path / "cut.json"
    path.write_text("\n".join((DATA / "ernie.json").read_text().splitlines()[:40]))
    assert f"{path}:40: not valid JSON" in estimate(learned=path, status=2)


def test_plan_tries_the_layouts_that_have_files(plan, changed):
    wide = changed("wide", tp=2, gpu_class="compute capability 9.0 with NVLink switches")
    load = [
        "--model",
        ERNIE,
        *LOAD.split(),
        "--slo",
        "ttft:p99:1000",
        "--gpu",
        "h200-sxm,l40s",
        "--prefill-pool",
        "never",
    ]
    result = plan(*load, "--learned", DATA / "ernie.json", "--learned", wide)
    assert [(fleet["gpu"], fleet["tp"]) for fleet in result["candidates"]] == [("h200-sxm", 1)]
    assert "no learned file holds for this GPU" in json.dumps(result["rejected"])
    assert [fleet["tp"] for fleet in plan(*load, "--learned", wide)["candidates"]] == [2]
    assert plan(*load, "--learned", wide, "--tp", 4, status=3)["candidates"] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "learn needs --out FILE"),
        ("--out /nonexistent/a.json", "--out"),
        (f"--out {ERNIE}/config.json", "the model's own config"),
        ("--out a.json --engine llama.cpp", "llama.cpp"),
        ("--out a.json -- -pp 2", "one pipeline stage"),
        ("--out a.json -- --kv-cache-memory-bytes 8G", "only to `estimate` and `plan`"),
        ("--out a.json -- --cpu-offload-gb 4", "is not modelled"),
        ("--out a.json --model deepseek-v3.2", "sparse attention"),
    ],
)
def test_learn_refuses_before_it_starts_an_engine(warptime, tmp_path, words, message):
    done = warptime("learn", "--model", ERNIE, "--gpu", "h100-sxm", *words.split(), status=2, cwd=tmp_path)
    assert message in done.stderr and list(tmp_path.iterdir()) == []


@pytest.mark.engine
def test_learning_from_the_engine(warptime, step, engine_bin, tmp_path):
    """The architecture is one that `estimate` does not know, and its ranks are folded all the same."""
    config = TINY | {
        "model_type": "exaone4",
        "architectures": ["Exaone4ForCausalLM"],
        "torch_dtype": "bfloat16",
    }
    config |= {
        "num_hidden_layers": 2,
        "sliding_window": 128,
        "layer_types": ["sliding_attention", "full_attention"],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    learned, flags = tmp_path / "learned.json", "--enforce-eager --max-model-len 256 --max-num-seqs 8"
    words = f"--gpu h100-sxm --tp 2 --json - -- {flags}".split()
    environment = os.environ | {"PATH": f"{engine_bin}:{os.environ['PATH']}"}
    result = json.loads(
        warptime("learn", "--model", tmp_path, "--out", learned, *words, env=environment, timeout=900).stdout
    )
    assert result["real_ranks"] == 1 and result["most_sequences"] == 8
    assert [errors["mean"] < 0.02 for errors in result["step_errors"].values()] == [True] * 3
    priced = step(tmp_path, f"--tp 2 --learned {learned} --prefill 77 --decode 3x200", flags)
    shapes = [(op["count"], *op["shape"].values()) for op in priced["ops"]]
    assert (2, 80, 4096, 1024, 1) in shapes and (1, 4, 16000, 1024, 1) in shapes
    assert priced["kv_bytes_per_token"] == 2 * 2 * 128 * 2
    assert priced["kv_cache_tokens"] == pytest.approx(result["kv_cache_tokens"], rel=0.002)


GOLDEN = sorted(path.stem for path in DATA.glob("known-*.json"))
STEPS = [
    "--decode 500",
    "--decode 32x8000",
    "--prefill 100",
    "--prefill 2000",
    "--prefill 400 --decode 20x1000",
    "--prefill 8000 --decode 20x1000",
    "--prefill 1000+30000 --decode 8x1000",
]


def products(result):
    """Of the weights that multiply tokens, the sums of their rows."""
    rows = Counter()
    for op in result["ops"]:
        if op["kind"] in ("gemm", "moe"):
            tokens, *weights = op["shape"].values()
            rows[(op["kind"], *weights)] += op["count"] * tokens
    return dict(rows)


@pytest.mark.parametrize("lengths", STEPS)
@pytest.mark.parametrize("name", GOLDEN)
def test_a_known_family_launches_what_the_engine_did(step, name, lengths):
    file = content(name)
    options, flags = f"--engine {file['engine']} --tp {file['tp']} {lengths}", " ".join(file["engine_flags"])
    written = step(file["model"], options, flags)
    recorded = step(file["model"], f"{options} --learned {DATA / name}.json", flags)
    assert products(written) == pytest.approx(products(recorded), rel=0.01)
    # The written steps have vLLM's small launches, less those that gather a latent cache.
    rough = file["engine"] != "vllm" or "+" in lengths
    assert written["step_ms"] == pytest.approx(recorded["step_ms"], rel=0.12 if rough else 0.06)
    for key in ("kv_bytes_per_token", "weight_bytes_per_gpu", "kv_cache_tokens"):
        assert written[key] == pytest.approx(recorded[key], rel=0.02)
