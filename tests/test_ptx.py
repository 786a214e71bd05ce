"""The PTX interpreter and the image reader on what the pinned vLLM, Triton and PyTorch really contain."""

import os
import re
import subprocess

import pytest
from conftest import BUILD, PROGRAMS

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(("kernels", "sm"), [("control", 90), ("model", 80), ("model", 90), ("model", 120)])
def test_triton_kernels(engine_bin, tmp_path, kernels, sm):
    script = PROGRAMS / f"ptx_{kernels}_kernels.py"
    settings = {
        "PTX_LAUNCHER": str(BUILD / "tests" / "libptx_launcher.so"),
        "PTX_SM": str(sm),
        "TRITON_CACHE_DIR": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "",  # With this, vLLM keeps its Triton kernels although there is no driver.
    }
    command = [engine_bin / "python", "-B", script]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("passed check_") == script.read_text().count("\ndef check_")


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout


@pytest.fixture
def packages(engine_bin):
    return next(engine_bin.parent.glob("lib/python*/site-packages"))


def read_fatbins(library, sm):
    offset, size = re.search(
        r"\.nv_fatbin +\w+ +\w+ (\w+) (\w+)", output_of("readelf", "-SW", library)
    ).groups()
    *kernels, totals = output_of(
        BUILD / "tests" / "ptx_read_fatbins", library, offset, size, str(sm)
    ).splitlines()
    return {tuple(line.split()) for line in kernels}, *map(int, totals.split())


def test_every_fatbin_of_torch_has_code_for_an_h100(packages):
    _, images, without_code, kernels, _ = read_fatbins(packages / "torch/lib/libtorch_cuda.so", 90)
    assert images > 400 and without_code == 0 and kernels > 15000


def test_resources_agree_with_cuobjdump(packages):
    library = packages / "vllm/_moe_C_stable_libtorch.abi3.so"
    found, _, _, _, parsed_from_ptx = read_fatbins(library, 80)
    listing = output_of(
        packages / "triton/backends/nvidia/bin/cuobjdump", "-res-usage", "-arch", "sm_80", library
    )
    assert found == set(re.findall(r"Function (\S+):\s+REG:(\d+) STACK:\d+ SHARED:(\d+)", listing))
    assert len(found) > 100 and parsed_from_ptx > 0
