"""Whole PyTorch programs, from programs/torch_programs.py, against `predict`."""

import collections
import csv
import io
import json
import re

import pytest
from conftest import PROGRAMS

pytestmark = pytest.mark.engine
TOKENS, HIDDEN, STEPS = 2048, 4096, 5
# `predict` gives a short benchmark's time, and a run that of a GPU which stays at its power limit.
MOST_THROTTLING = 1.2


@pytest.fixture(scope="module")
def start(run, engine_bin, tmp_path_factory):
    def call(*launcher, gpus=1):
        timeline = tmp_path_factory.mktemp("programs") / "timeline.json"
        command = engine_bin / "python", "-B", *launcher, PROGRAMS / "torch_programs.py"
        done = run(
            *command, flags=["--gpus", gpus, "--timeline", timeline, "--host-speed", "inf"], timeout=600
        )
        done.ops = [event for event in json.loads(timeline.read_text())["traceEvents"] if event["ph"] == "X"]
        done.sections = json.JSONDecoder().raw_decode(
            done.stdout, re.search("^{", done.stdout, re.M).start()
        )[0]
        for outcome in done.sections.values():
            assert "error" not in outcome, outcome["error"]
        return done

    return call


@pytest.fixture(scope="module")
def alone(start):
    return start()


@pytest.fixture
def predicted_ms(warptime, tmp_path):
    def call(shapes):
        rows = "".join(f"h100-sxm,bf16,{m},{n},{k}\n" for m, n, k in shapes)
        (tmp_path / "gemm.csv").write_text("gpu,dtype,m,n,k\n" + rows)
        table = csv.DictReader(io.StringIO(warptime("predict", "gemm", tmp_path / "gemm.csv").stdout))
        return sum(float(row["predicted_us"]) for row in table) / 1000

    return call


def forward(width):
    return [(TOKENS, width, HIDDEN), (TOKENS, HIDDEN, width)]


def with_backward(width):
    """The gradients of both weights and of the activations between them."""
    return [*forward(width), (HIDDEN, width, TOKENS), (width, HIDDEN, TOKENS), (TOKENS, width, HIDDEN)]


def products_ms(done, width, shapes, steps):
    """Of one step."""
    products = [op for op in done.ops if op["cat"] == "gemm" and width in op["args"].values()]
    seen = collections.Counter((op["args"]["m"], op["args"]["n"], op["args"]["k"]) for op in products)
    assert seen == collections.Counter(shapes * steps)
    return sum(op["dur"] for op in products) / 1000 / steps


@pytest.mark.parametrize(
    ("section", "width", "shapes_of", "steps", "most_overhead"),
    [
        ("eager", 8192, forward, STEPS + 1, 1.2),
        ("compiled", 10240, forward, STEPS + 1, 1.2),
        ("graphed", 12288, forward, STEPS + 2, 1.2),
        ("training", 14336, with_backward, STEPS + 1, 2),
    ],
)
def test_products_take_what_predict_says(
    alone, predicted_ms, section, width, shapes_of, steps, most_overhead
):
    step_ms = products_ms(alone, width, shapes_of(width), steps)
    assert 1 < step_ms / predicted_ms(shapes_of(width)) < MOST_THROTTLING
    assert step_ms < alone.sections[section]["value"] < most_overhead * step_ms


def test_the_optimiser_passes_over_weights_gradients_and_moments(alone):
    update = next(op for op in alone.ops if op["name"] == "aten::_fused_adamw_")
    assert update["args"]["read_bytes"] == pytest.approx(4 * 2 * HIDDEN * 14336 * 2, rel=0.001)


def test_nothing_is_unknown_or_refused(alone):
    assert alone.result["unknown_kernels"] == [] and alone.result["unsupported_calls"] == {}


def test_memory_statistics_are_the_virtual_gpus(alone):
    assert alone.sections["memory"]["value"] == {
        "total": 84929216512,
        "allocated": 40 << 30,
        "taken": 40 << 30,
    }


def test_two_ranks_train_under_torchrun(start, predicted_ms):
    launcher = "-m torch.distributed.run --nproc-per-node 2 --standalone --local-addr 127.0.0.1"
    done, shapes = start(*launcher.split(), gpus=2), with_backward(16384)
    step_ms = products_ms(done, 16384, shapes, 2 * (STEPS + 1))
    alone_ms = 1000 * done.result["gpu_time_by_kind_s"]["gemm"] / (2 * (STEPS + 1))
    assert 1 < alone_ms / predicted_ms(shapes) < MOST_THROTTLING
    assert step_ms > 1.05 * alone_ms, "the sums of gradients overlap the backward pass"
    assert done.sections["two_ranks"]["value"] > step_ms
    summed = sum(op["args"]["bytes"] for op in done.ops if op["name"] == "ncclAllReduce")
    assert summed == 2 * (STEPS + 1) * 2 * HIDDEN * 16384 * 2
    assert done.result["gpu_time_share"]["unknown"] == 0
