import json
import random

import pytest

# 10 ms a token, of which 8 are products, 1.5 attention and 0.5 the host's.
BEFORE = {
    "tp": 1,
    "num_prompts": 10,
    "failed": 0,
    "mean_tpot_ms": 10,
    "p99_ttft_ms": 100,
    "output_throughput": 1000,
    "gpu_time_s": 19,
    "gpu_time_by_kind_s": {"gemm": 16, "attention": 3, "moe": 0},
    "time_by_limit_s": {"host": 1},
    "top_ops": [{"name": "product", "gpu_time_s": 16}, {"name": "flash", "gpu_time_s": 3}],
}


@pytest.fixture
def compare(warptime, tmp_path):
    def call(a, b, *options, status=0):
        for name, result in (("a", a), ("b", b)):
            (tmp_path / name).write_text(result if isinstance(result, str) else json.dumps(result))
        done = warptime("compare", "a", "b", "--json", "-", *options, status=status, cwd=tmp_path)
        return json.loads(done.stdout or "{}") | {"stderr": done.stderr}

    return call


def test_a_slower_op_gets_the_blame_though_the_totals_shrink(compare):
    """Attention takes 2 ms more of each token, in a run of half as many steps."""
    after = BEFORE | {
        "tp": 2,
        "mean_tpot_ms": 12,
        "gpu_time_s": 11.5,
        "gpu_time_by_kind_s": {"gemm": 8, "attention": 3.5},
        "time_by_limit_s": {"host": 0.5},
        "top_ops": [{"name": "product", "gpu_time_s": 8}, {"name": "other", "gpu_time_s": 3.5}],
    }
    result = compare(BEFORE, after)
    assert result["causes"][0] == {"name": "attention", "a": 1.5, "b": 3.5, "change": 2}
    assert {part["name"]: part["change"] for part in result["causes"][1:]} == {"gemm": 0, "host": 0}
    assert [(op["name"], op["change"]) for op in result["ops"]] == [
        ("other", 3.5),
        ("flash", -1.5),
        ("product", 0),
    ]
    assert result["differences"] == [{"name": "tp", "a": 1, "b": 2}] and result["warnings"] == []


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"p99_ttft_ms": 105}, None),
        ({"p99_ttft_ms": 50, "output_throughput": 2000}, None),
        ({"p99_ttft_ms": 106, "mean_tpot_ms": 10.55}, "p99_ttft_ms is 6.00% worse"),
        ({"output_throughput": 940}, "output_throughput is 6.00% worse"),
        ({"failed": 1, "p99_ttft_ms": 50}, "more requests failed"),
    ],
)
def test_the_guard(compare, changes, said):
    result = compare(BEFORE, BEFORE | changes, "--fail-over", 5, status=3 if said else 0)
    assert said in result["stderr"].splitlines()[-1] if said else result["regressions"] == []
    assert compare(BEFORE, BEFORE | changes)["regressions"] is None


def test_sweeps_are_compared_point_by_point(compare):
    one, two = ({"varied": {"tp": tp}} for tp in (1, 2))
    before, after = (
        {"runs": [BEFORE | one, BEFORE | two]},
        {"runs": [BEFORE | one, two | {"error": "no room"}]},
    )
    result = compare(before, after, "--fail-over", 5, status=3)
    assert [len(run["regressions"]) for run in result["runs"]] == [0, 1] and "at tp 2" in result["stderr"]
    assert "another point" in compare(before, {"runs": before["runs"][::-1]}, status=2)["stderr"]


def test_another_load_is_pointed_out(compare):
    assert "different loads" in compare(BEFORE, BEFORE | {"num_prompts": 20})["warnings"][0]


@pytest.mark.parametrize(
    ("b", "said"),
    [
        ("{\n  oops", "b:2:"),
        ("[]", "b is not a result"),
        ({"candidates": []}, "b is not a result"),
        (BEFORE | {"schema_version": 2}, "later warptime"),
        (BEFORE | {"p99_ttft_ms": "900"}, "p99_ttft_ms is text"),
        ({"runs": [BEFORE, BEFORE]}, "cannot be paired"),
        ({"virtual_s": 1, "command": ["true"]}, "result of run"),
    ],
)
def test_what_cannot_be_compared_is_refused(compare, b, said):
    assert said in compare(BEFORE, b, status=2)["stderr"]


def test_programs_are_compared_by_their_time(compare, run):
    short, long = (run("sleep", seconds).result for seconds in (100, 110))
    assert "virtual_s is 10.0" in compare(short, long, "--fail-over", 5, status=3)["stderr"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [("--host-speed 0.05", "host"), ("-- --quantization fp8", "gemm"), ("--input-len 30000", "attention")],
)
def test_estimates_name_the_cause(compare, warptime, change, cause):
    load = "--model llama-3.1-8b --gpu h100-sxm --input-len 100 --output-len 2000 --num-prompts 8 --json -"
    a, b = (warptime("estimate", *f"{load} {more}".split()).stdout for more in ("", change))
    result = compare(a, b)
    (tpot,) = (figure for figure in result["figures"] if figure["name"] == "mean_tpot_ms")
    assert result["causes"][0]["name"] == cause
    assert sum(part["change"] for part in result["causes"]) == pytest.approx(tpot["b"] - tpot["a"])


def test_any_value_of_a_key_gets_a_result_or_a_message(compare):
    draw, keys = random.Random(1), [*BEFORE, "runs", "varied", "error", "command"]
    values = [None, -1, 0, 1e308, "inf", "", [], [1], [{}], {}, {"host": "x"}, True]
    for _ in range(150):
        a, b = (BEFORE | {key: draw.choice(values) for key in draw.sample(keys, 2)} for _ in "ab")
        result = compare(a, b, "--fail-over", 1, status=None)
        assert "schema_version" in result or result["stderr"].startswith("warptime: "), (a, b)
