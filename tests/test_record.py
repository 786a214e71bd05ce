"""`warptime record`, with a run's libraries standing in as the real ones."""

import csv
import json

import pytest
from conftest import BUILD, ROOT, read_msgpack

RECORD = [BUILD / "bin" / "warptime", "record"]
PROGRAM = BUILD / "tests" / "cuda_recorded"


@pytest.fixture
def record(run, tmp_path):
    def call(*command, **options):
        path = tmp_path / "ops.csv"
        done = run(*RECORD, "--out", path, "--json", "-", "--", *command, **options)
        with open(path) as file:
            return json.loads(done.stdout), list(csv.DictReader(file)), done.stderr

    return call


def cells(rows, op, *columns):
    return [tuple(row[column] for column in columns) for row in rows if row["recorded_op"] == op]


def test_each_way_to_the_driver_is_seen_and_a_failed_call_is_not(record):
    result, rows, said = record(PROGRAM)
    assert cells(rows, "kernel", "kernel", "grid", "block", "shared_bytes", "calls") == [
        ("idle", f"{blocks}x1x1", "32x1x1", "64" if blocks == 4 else "0", "1") for blocks in (1, 2, 3, 4)
    ]
    assert cells(rows, "gemm", "kernel", "dtype", "m", "n", "k", "calls") == [
        ("cublas", "bf16", "16", "6144", "4096", "3"),
        ("cublas", "bf16", "2048", "6144", "4096", "1"),
        ("cublaslt", "fp8", "64", "1024", "4096", "1"),
    ]
    assert cells(rows, "host_copies", "kernel", "message_bytes") == [("pinned_host_to_device", "1048576")]
    assert cells(rows, "other_copy", "kernel", "timing") == [("device_to_pageable_host", "eager")]
    assert {(row["gpu"], row["source"]) for row in rows} == {("NVIDIA H100 80GB HBM3", "virtual")}
    assert [result[key] for key in ("calls", "untimed_calls", "ops", "ops_to_fit")] == [13, 0, 11, 4]
    assert result["virtual"] and "these times are predictions" in said


def test_times_are_the_gpus_own_without_the_hosts(record, tmp_path):
    _, rows, _ = record(PROGRAM, flags=["--timeline", tmp_path / "timeline"])
    ops = read_msgpack(tmp_path / "timeline")
    spent = {op["shape"]["m"]: op["duration_ns"] / 1e3 for op in ops if op["kind"] == "gemm"}
    assert {int(m): float(us) for m, us in cells(rows, "gemm", "m", "latency_us")} == pytest.approx(
        spent, abs=0.02
    )
    graphs = [float(us) for (us,) in cells(rows, "graph", "latency_us")]
    assert graphs == pytest.approx([2 * spent[16], 2 * spent[2048]], abs=0.02)


def test_processes_add_up_and_unfinished_work_is_named(record):
    result, rows, said = record("sh", "-c", f"'{PROGRAM}' && '{PROGRAM}' 7", status=7)
    assert cells(rows, "gemm", "m", "calls", "timing")[::3] == [("16", "6", "events"), ("4096", "1", "")]
    assert (result["exit_status"], result["untimed_calls"]) == (7, 1) and "1 calls have no time" in said


def test_a_released_recording_is_read(warptime, tmp_path):
    path = ROOT / "tests" / "data" / "recording-v1.csv"
    tables = json.loads(warptime("fit", path, "--out", tmp_path / "model", "--json", "-").stdout)["tables"]
    assert {name: table["rows"] for name, table in tables.items()} == {"gemm": 3, "host_copies": 1}
    copies = json.loads(warptime("predict", "host_copies", path, "--json", "-").stdout)
    assert [row["message_bytes"] for row in copies["rows"]] == [1 << 20]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [("true", 1, "gave no GPU any work"), ("no-such", 2, "cannot start no-such")],
)
def test_an_earlier_recording_outlives_a_run_without_ops(warptime, tmp_path, command, status, message):
    path = tmp_path / "ops.csv"
    path.write_text("earlier")
    assert message in warptime("record", "--out", path, "--", command, status=status).stderr
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.engine
def test_pytorch_is_recorded(record, engine_bin):
    program = "import torch; x = torch.ones(512, 1024, device='cuda').half(); (x @ x.T).relu().sum().item()"
    _, rows, _ = record(engine_bin / "python", "-c", program, timeout=600)
    assert cells(rows, "gemm", "dtype", "m", "n", "k", "timing") == [("fp16", "512", "512", "1024", "events")]
    assert any("reduce_kernel" in name for (name,) in cells(rows, "kernel", "kernel"))
