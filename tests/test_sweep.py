"""--vary, --csv and --report of estimate and bench. The small server plays the engine."""

import csv
import itertools
import json
import random
import re
import shlex
import signal
import subprocess

import pytest
from conftest import BUILD, SERVER, records
from slurm_cluster import cluster, wait_for

LOAD = "--model llama-3.1-8b --gpu h100-sxm --workload chat --num-prompts 100"
BENCH = "bench --model llama-3.2-1b --gpu h100-sxm --input-len 20 --output-len 3 --num-prompts 4 --json -"


@pytest.fixture
def estimate(warptime):
    def call(options, *more, status=0):
        done = warptime("estimate", *LOAD.split(), "--json", "-", *more, *shlex.split(options), status=status)
        return json.loads(done.stdout) if done.stdout else done.stderr

    return call


def test_each_point_is_the_estimate_of_its_own_command(estimate):
    runs = estimate("--vary tp=1,2 --vary max_num_seqs=4,64 --request-rate 3,inf -- --max-num-seqs 1")["runs"]
    points = [(tp, most, rate) for tp in (1, 2) for most in (4, 64) for rate in (3, "inf")]
    assert [tuple(run.pop("varied").values()) for run in runs] == points
    for run, (tp, most, rate) in zip(runs, points, strict=True):
        assert run == estimate(f"--tp {tp} --request-rate {rate} -- --max-num-seqs 1 --max-num-seqs {most}")


@pytest.mark.parametrize(
    ("vary", "flags"),
    [
        ("enable-prefix-caching=true,off", [["--enable-prefix-caching"], ["--no-enable-prefix-caching"]]),
        ("no-enable-prefix-caching=on,false", [["--no-enable-prefix-caching"], ["--enable-prefix-caching"]]),
        ("disable-log-stats=True,False", [["--disable-log-stats"], []]),
        (
            "cudagraph-capture-sizes=1 2, 4",
            [["--cudagraph-capture-sizes", "1", "2"], ["--cudagraph-capture-sizes", "4"]],
        ),
        (
            'hf-overrides={"a":1,"b":[2,3]},{}',
            [["--hf-overrides", '{"a":1,"b":[2,3]}'], ["--hf-overrides", "{}"]],
        ),
    ],
)
def test_every_form_of_flag_is_varied(estimate, vary, flags):
    assert [run["engine_flags"] for run in estimate("", "--vary", vary)["runs"]] == flags


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--vary tp", "expected NAME=A,B"),
        ("--vary tp=1,,2", "has an empty value"),
        ("--vary tp=1,two", "--tp 'two'"),
        ("--vary gpu=l4,h1000", "h1000"),
        ("--vary tp=1 --vary tp=2", "tp is varied twice"),
        ("--vary max-num-sqs=1,2", "neither an option of this command nor a flag of vLLM"),
        ("--vary engine=vllm,sglang --vary max-num-seqs=1,2", "nor a flag of SGLang"),
        ("--vary enforce-eager=maybe", "neither true nor false"),
        ("--vary disable-log-stats=on,off -- --disable-log-stats", "leave it out"),
        ("--vary json=a,b", "--json cannot be varied"),
        ("--vary api-key=a,b", "the result would show it"),
        ("--vary tp=1,2 --trace /nonexistent", "--trace"),
        (" ".join(f"--vary {name}={'1,' * 21}1" for name in ("tp", "pp", "dp")), "10648 points"),
    ],
)
def test_a_bad_sweep_is_refused(estimate, options, said):
    assert said in estimate(options, status=2)


def test_a_point_that_does_not_fit_is_a_row(estimate, tmp_path):
    options = f"--model llama-3.1-70b --csv {tmp_path}/rows.csv --vary"
    runs = estimate(f"{options} tp=1,4")["runs"]
    assert [run["status"] for run in runs] == ["does not fit", "ok"] and "--tp 2" in runs[0]["error"]
    rows = list(csv.DictReader((tmp_path / "rows.csv").open()))
    assert [(row["tp"], row["status"], row["completed"]) for row in rows] == [
        ("1", "does not fit", ""),
        ("4", "ok", "100"),
    ]
    assert len(estimate(f"{options} gpu=l4,l40s", status=3)["runs"]) == 2


def test_the_dollars_are_those_of_cost(estimate, warptime, tmp_path):
    rent = "--rent-usd-per-gpu-hour 3"
    run = estimate(f"--vary tp=2 --request-rate 4 {rent}")["runs"][0]
    (tmp_path / "run.json").write_text(json.dumps(run))
    cost = json.loads(warptime("cost", tmp_path / "run.json", *rent.split(), "--json", "-").stdout)
    assert run["rent_usd_per_hour"] == 6
    assert run["output_throughput_per_gpu"] == pytest.approx(run["sustained_output_throughput"] / 2)
    assert run["rent_usd_per_million_output_tokens"] == pytest.approx(
        cost["rent"]["usd_per_million_output_tokens"]
    )


def lines_of(page, chart):
    """Each as (x, y) in percent of the plot, from the bottom left."""
    figure = re.search(rf'<figure id="{chart}">.*?<small class="x-title">', page, re.S)[0]
    return [
        [(float(x), 100 - float(y)) for x, y in re.findall(r"([\d.]+),([\d.]+)", points)]
        for points in re.findall(r'<polyline points="(.*?)"', figure)
    ]


def top_of(page, chart):
    figure = re.search(rf'<figure id="{chart}">.*?</figure>', page, re.S)[0]
    return float(re.findall(r'class="y".*?>([\d.]+)<', figure)[-1])


def test_a_sweeps_page_has_a_line_for_each_server_and_keeps_text_as_text(estimate, tmp_path):
    name = "=<b>x"
    files = f"--report {tmp_path}/page.html --csv {tmp_path}/rows.csv"
    estimate(f"--vary 'served-model-name={name}' --vary tp=1,2 --vary max-concurrency=1,8,64 {files}")
    page = (tmp_path / "page.html").read_text()
    lines = lines_of(page, "throughput")
    assert [len(line) for line in lines] == [3, 3] and name not in page and "=&lt;b&gt;x" in page
    assert ">64 at once</text>" in page
    assert all(a[0] > b[0] and a[1] < b[1] for line in lines for a, b in itertools.pairwise(line))
    assert next(csv.DictReader((tmp_path / "rows.csv").open()))["served-model-name"] == f"'{name}"


def test_a_runs_page_has_as_many_in_flight_as_the_load_keeps(estimate, tmp_path):
    estimate(f"--num-prompts 1000 --max-concurrency 7 --slo ttft:p99:1 --report {tmp_path}/page.html")
    page = (tmp_path / "page.html").read_text()
    assert "max-concurrency 7" in page and "Missed:</b> p99 time to first token" in page
    (queue,), (batch,) = (lines_of(page, chart) for chart in ("queue", "batch"))
    in_flight = [
        (waiting[1] * top_of(page, "queue") + decoding[1] * top_of(page, "batch")) / 100
        for waiting, decoding in zip(queue, batch, strict=True)
    ]
    assert len(in_flight) > 100 and in_flight[:180] == pytest.approx([7] * 180, abs=0.02)
    assert all(len(lines_of(page, chart)) == 1 for chart in ("ttft", "tpot", "e2el", "cache"))


def starts(folder):
    return sum("request" not in entry for entry in records(folder))


def test_loads_share_a_start(warptime, engine_environment, tmp_path):
    sweep = "--vary max-concurrency=1,4 --vary max-num-seqs=8,16 --vary input-len=20,30,200000"
    runs = json.loads(warptime(*BENCH.split(), *sweep.split(), env=engine_environment).stdout)["runs"]
    assert [run["status"] for run in runs] == ["ok", "ok", "refused"] * 4
    for run in (run for run in runs if run["status"] == "ok"):
        most, sequences, tokens = run["varied"].values()
        assert run["input_lens"] == [tokens] * 4 and run["engine_flags"] == ["--max-num-seqs", str(sequences)]
        assert round(run["duration"] / run["mean_e2el_ms"] * 1000) == 4 // most
    assert starts(tmp_path) == 2


def test_a_stopped_sweep_goes_on_and_a_finished_one_starts_anew(warptime, engine_environment, tmp_path):
    hold = f'case "$*" in *"seqs 16"*) [ -e {tmp_path}/go ] || {{ touch {tmp_path}/held; sleep 1000; }}; esac'
    (tmp_path / "vllm").write_text(f'#!/bin/sh\n{hold}\nexec {shlex.join(SERVER)} "$@"\n')
    command = [*BENCH.split(), "--vary", "max-num-seqs=8,16"]
    with subprocess.Popen(
        [BUILD / "bin/warptime", *command], env=engine_environment, stdout=subprocess.PIPE
    ) as sweep:
        wait_for((tmp_path / "held").exists)
        sweep.send_signal(signal.SIGINT)
        assert len(json.loads(sweep.communicate()[0])["runs"]) == 1 and sweep.returncode == 130
    (tmp_path / "go").touch()
    for started in (2, 4):
        assert len(json.loads(warptime(*command, env=engine_environment).stdout)["runs"]) == 2
        assert starts(tmp_path) == started


def test_a_failed_start_costs_only_its_own_points(warptime, engine_environment, tmp_path):
    fail = 'case "$*" in *"seqs 8"*) exit 7; esac'
    (tmp_path / "vllm").write_text(f'#!/bin/sh\n{fail}\nexec {shlex.join(SERVER)} "$@"\n')
    done = warptime(*BENCH.split(), "--vary", "max-num-seqs=8,16", env=engine_environment, status=1)
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["failed", "ok"]


def test_slurm_gets_a_task_for_each_start(warptime, engine_environment, tmp_path):
    sweep = "--vary gpu=l4,l40s --request-rate 1,2 --executor slurm -- --api-key hidden"
    with cluster() as settings:
        done = warptime(*BENCH.split(), *sweep.split(), env=engine_environment | {"SLURM_CONF": settings})
    runs = json.loads(done.stdout)["runs"]
    assert [(run["gpu"], run["request_rate"], run["completed"]) for run in runs] == [
        (gpu, rate, 4) for gpu in ("l4", "l40s") for rate in (1, 2)
    ]
    assert "submitted 2 start(s)" in done.stderr and starts(tmp_path) == 2
    assert "hidden" not in done.stdout + (tmp_path / "record").read_text()


@pytest.mark.parametrize("option", ["--vary", "--network", "--prefill-flags"])
def test_any_text_gets_a_result_or_a_message(warptime, option):
    pieces = ["tp", "max-num-seqs", "enforce-eager", "no-", "true", "1e9", "\udcff", *"-=,{}[] x8.'\"é"]
    draw = random.Random(option)
    for _ in range(60):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 7)))
        words = [*LOAD.split(), "--num-prompts=2", "--prefill-replicas=1", f"{option}={text}"]
        done = warptime("estimate", *words, status=None, errors="replace")
        assert done.returncode == 0 or (done.returncode in (2, 3) and "warptime: " in done.stderr), text
