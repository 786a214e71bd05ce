"""`calibrate`, on results that `estimate` made for a server whose constants are known."""

import json
import re
import statistics

import pytest

DEPLOYMENT = ("--model", "llama-3.1-8b", "--gpu", "h100-sxm")
LOADS = {"light": (2, 500), "heavy": (48, 500), "long": (8, 6000)}
SLOW = {"host_speed": 0.6, "memory_factor": 1.15, "math_factor": 1.3, "request_delay_ms": 8}
SAVED = ("completed", "total_input_tokens", "total_output_tokens", "request_rate", "max_concurrency")
FIGURES = ("median_tpot_ms", "mean_tpot_ms", "median_ttft_ms", "mean_ttft_ms", "output_throughput")


def write(path, value):
    path.write_text(json.dumps(value))
    return path


def constants_file(path, **constants):
    return write(
        path, {"format": "warptime-calibration", "version": 1, "gpu": "h100-sxm", "constants": constants}
    )


@pytest.fixture(scope="module")
def estimate(warptime):
    def run(users, prompt, *options):
        load = ("--input-len", f"{prompt}:{2 * prompt}", "--output-len", "60:120", "--num-prompts", 4 * users)
        done = warptime("estimate", *DEPLOYMENT, *load, "--max-concurrency", users, *options, "--json", "-")
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="module")
def folder(estimate, tmp_path_factory):
    """With the truth, a result for each load, and nothing in those that only warptime writes."""
    folder = tmp_path_factory.mktemp("calibrate")
    truth = constants_file(folder / "truth.json", **SLOW)
    for name, load in LOADS.items():
        result = estimate(*load, "--calibration", truth)
        kept = {key: result[key] for key in (*SAVED, *FIGURES, "input_lens", "output_lens")}
        write(folder / f"{name}.json", kept | {"model_id": "meta-llama/Llama-3.1-8B-Instruct"})
    return folder


def files(folder):
    return [folder / f"{name}.json" for name in LOADS]


@pytest.fixture(scope="module")
def found(warptime, folder):
    done = warptime("calibrate", *DEPLOYMENT, *files(folder), "--out", folder / "found.json", "--json", "-")
    return json.loads(done.stdout)


def test_three_runs_predict_other_loads(found, estimate, folder):
    errors = {"before": [], "after": []}
    for load in ((1, 2000), (16, 200), (24, 2000)):
        true = estimate(*load, "--calibration", folder / "truth.json")
        for when, options in {"before": (), "after": ("--calibration", folder / "found.json")}.items():
            result = estimate(*load, *options)
            errors[when].append(
                [abs(result[key] / true[key] - 1) for key in ("median_tpot_ms", "mean_ttft_ms")]
            )
    (tpot_before, ttft_before), (tpot, ttft) = (
        map(statistics.median, zip(*own, strict=True)) for own in errors.values()
    )
    assert tpot < 0.03 < 0.1 < tpot_before and ttft < 0.08 < 0.15 < ttft_before
    fitted = {constant["name"]: constant["found"] for constant in found["fitted"]}
    assert fitted["math_factor"] == pytest.approx(1.3, rel=0.1) and "sync_us" not in fitted


def test_the_margin_narrows_only_for_what_was_calibrated(found, plan, folder):
    load = ("--input-len", 100, "--output-len", 10, "--request-rate", 1, "--slo", "ttft:p50:1000")

    def margins(model):
        options = ("--model", model, "--gpu", "h100-sxm,h200-sxm", "--calibration", folder / "found.json")
        return {fleet["gpu"]: fleet["margin"]["slowdown"] for fleet in plan(*options, *load)["candidates"]}

    own, other = margins("llama-3.1-8b"), margins("qwen3-8b")
    assert own["h100-sxm"] == pytest.approx(found["margin"]) and 1 < found["margin"] < own["h200-sxm"]
    assert other["h100-sxm"] == other["h200-sxm"]


def test_one_load_keeps_the_usual_margin(warptime, folder, tmp_path):
    repeats = [folder / "light.json"] * 3
    done = warptime("calibrate", *DEPLOYMENT, *repeats, "--out", tmp_path / "out.json", "--json", "-")
    assert json.loads(done.stdout)["margin"] is None


def test_sglang_appends_lines_with_sums_and_infinity(warptime, folder, tmp_path):
    results = [json.loads(path.read_text()) for path in files(folder)]
    lines = [
        {key: result[key] for key in (*SAVED, *FIGURES)} | {"request_rate": float("inf")}
        for result in results
    ]
    (tmp_path / "runs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    done = warptime(
        "calibrate", *DEPLOYMENT, tmp_path / "runs.jsonl", "--out", tmp_path / "out.json", "--json", "-"
    )
    result = json.loads(done.stdout)
    assert [run["file"].rpartition("/")[2] for run in result["runs"]] == [
        "runs.jsonl",
        "runs.jsonl:2",
        "runs.jsonl:3",
    ]
    assert result["calibration"]["scatter"] < 0.05 and "spread is guessed" in done.stderr


def scaled(factor):
    return lambda result: {key: factor * result[key] for key in ("median_tpot_ms", "mean_tpot_ms")}


@pytest.mark.parametrize(
    ("change", "others", "message"),
    [
        (lambda _: {"model_id": "meta-llama/Llama-3.1-70B-Instruct"}, [], "70.6 billion parameters"),
        (lambda _: {"model_id": "ours"}, ["light"], "and .* one of ours"),
        (lambda _: {"gpu": "b200"}, [], "a run on b200"),
        (lambda _: {"server_info": {"tp_size": 4}}, [], "tp_size of 4"),
        (lambda _: {"failed": 50}, [], "50 of its 242 requests failed"),
        (lambda _: {"output_lens": [5]}, [], '"output_lens" has 1 entries'),
        (lambda _: {"input_lens": [9], "output_lens": [5]}, [], "that completed, and not 192"),
        (lambda _: {"mean_ttft_ms": "slow"}, [], '"mean_ttft_ms" must be a number'),
        (lambda _: dict.fromkeys(FIGURES), [], "no mean or median TPOT or TTFT"),
        (scaled(0.3), [], "where this deployment would have"),
        (scaled(1.5), ["heavy"], "contradict each other: at one load"),
        (scaled(0.4), ["light", "long"], "even with the constants that fit best"),
    ],
)
def test_files_that_contradict_are_refused(warptime, folder, tmp_path, change, others, message):
    result = json.loads((folder / "heavy.json").read_text())
    given = [
        *(folder / f"{name}.json" for name in others),
        write(tmp_path / "odd.json", result | change(result)),
    ]
    done = warptime("calibrate", *DEPLOYMENT, *given, "--out", tmp_path / "out.json", status=2)
    assert re.search(message, done.stderr) and not (tmp_path / "out.json").exists()


def test_a_result_is_not_written_over(warptime, folder):
    done = warptime("calibrate", *DEPLOYMENT, *files(folder), "--out", files(folder)[2], status=2)
    assert "cannot be written over" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--gpu", "b200", "--calibration", "truth.json"), "says nothing of --gpu b200"),
        (("--gpu", "h100-sxm", "--calibration", "light.json"), "this is no calibration"),
        (("--gpu", "h100-sxm", "--cost-model", "truth.json"), "goes with --calibration"),
    ],
)
def test_a_calibration_that_does_not_apply_is_refused(warptime, folder, options, message):
    *first, name = options
    done = warptime(
        "estimate", "--model", "llama-3.1-8b", "--workload", "chat", *first, folder / name, status=2
    )
    assert message in done.stderr
