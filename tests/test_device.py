"""The virtual GPU, through C programs that use CUDA's interfaces."""

import csv
import json
import os
import shutil
import subprocess

import pytest
from conftest import BUILD, PROGRAMS

BUILT = BUILD / "tests"


def properties(run, **options):
    return [json.loads(line) for line in run(BUILT / "cuda_properties", **options).stdout.splitlines()]


@pytest.mark.parametrize("cuda", ["", "12"])
def test_memory(run, cuda):
    result = run(BUILT / f"cuda_memory{cuda}").result
    assert any("append" in warning for warning in result["warnings"])


@pytest.mark.parametrize("cuda", ["", "12"])
def test_streams_and_graphs(run, cuda):
    result = run(BUILT / f"cuda_streams{cuda}", flags=["--host-speed", "inf"]).result
    assert result["gpu_time_share"]["unknown"] == 0
    assert not result["unsupported_calls"]


def test_what_differs_in_cuda_12(run):
    assert run(BUILT / "cuda_twelve").result["unsupported_calls"] == {}


def test_libraries_and_refusals(run):
    done = run(BUILT / "cuda_libraries")
    for name in ("cudaMallocManaged", "cuTexObjectDestroy"):
        assert name in str(done.result["unsupported_calls"])
        assert name in done.stderr


def test_an_h100_looks_like_one(run):
    (gpu,) = properties(run)
    del gpu["bus"]
    assert gpu == {
        "name": "NVIDIA H100 80GB HBM3",
        "sm": "9.0",
        "sms": 132,
        "bytes": 84929216512,
        "optin": 232448,
    }


def test_every_listed_gpu_is_presented(run, shared_data):
    with open(shared_data / "gpus.csv") as table:
        for row in csv.DictReader(table):
            (gpu,) = properties(run, gpu=row["gpu"])
            assert (gpu["name"], gpu["sm"], gpu["sms"]) == (
                row["name"],
                row["compute_capability"],
                int(row["sms"]),
            )
            assert row["cuda_memory_bytes"] in ("", str(gpu["bytes"]))


@pytest.mark.parametrize(("visible", "expected"), [("2,0", [2, 0]), ("1,9,0", [1]), ("", [])])
def test_visible_devices(run, visible, expected):
    buses = [gpu["bus"] for gpu in properties(run, flags=["--gpus", 3])]
    command = ["env", f"CUDA_VISIBLE_DEVICES={visible}", BUILT / "cuda_properties"]
    lines = run(*command, flags=["--gpus", 3]).stdout.splitlines()
    assert len(set(buses)) == 3
    assert [json.loads(line)["bus"] for line in lines] == [buses[index] for index in expected]


@pytest.mark.parametrize(
    ("library", "prefixes"),
    [
        ("libcuda.so.1", ("cu",)),
        ("libcudart.so.13", ("cuda", "__cuda")),
        ("libcublas.so.13", ("cublas",)),
        ("libcublasLt.so.13", ("cublasLt",)),
        ("libnccl.so.2", ("nccl",)),
        ("libwarptime-device.so", ("wt_",)),
    ],
)
def test_libraries_export_only_their_own_names(library, prefixes):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", BUILD / "lib/warptime" / library], text=True
    )
    names = [line.split()[-1] for line in listing.splitlines() if line.split()[1] != "A"]
    assert len(names) > 20
    assert [name for name in names if not name.startswith(prefixes)] == []


@pytest.mark.engine
def test_a_static_runtime_is_named_with_its_remedy(run, engine_bin, tmp_path):
    (toolkit,) = engine_bin.parent.glob("lib/python3*/site-packages/nvidia/cu13")
    program = tmp_path / "statically-linked"
    source, runtime = PROGRAMS / "cuda_properties.c", toolkit / "lib/libcudart_static.a"
    compiler = os.environ.get("CC", "cc")
    subprocess.run(
        [compiler, "-I", toolkit / "include", source, runtime, "-lstdc++", "-o", program], check=True
    )
    done = run(program, status=None)
    assert done.stdout == ""
    assert "statically-linked has a statically linked CUDA runtime" in done.stderr
    assert "-cudart shared" in done.stderr


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_a_program_that_plain_nvcc_builds_in_a_run_works(run, tmp_path):
    done = run("sh", "-c", 'nvcc "$0" -o "$1" && "$1"', PROGRAMS / "count_up.cu", tmp_path / "count_up")
    assert done.stdout == "131\n"


@pytest.mark.parametrize("name", ["libcudart.3eda8113.so.13", "libcudart-0badcafe.so.12.9.79"])
def test_a_runtime_that_a_wheel_bundles_is_replaced(run, tmp_path, name):
    (tmp_path / "theirs.c").write_text("int cudaGetDeviceCount(int *count) { return *count = 0; }")
    (tmp_path / "main.c").write_text(
        "int cudaGetDeviceCount(int *); int main(void) { int n; cudaGetDeviceCount(&n); return n; }"
    )
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", name, f"-Wl,-soname,{name}", "theirs.c"], cwd=tmp_path, check=True
    )
    subprocess.run(["cc", "main.c", name, "-Wl,-rpath,$ORIGIN"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0
    run(tmp_path / "a.out", flags=["--gpus", 3], status=3)
