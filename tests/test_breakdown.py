"""Where a run's time goes, and the guess at a kernel of which only the launch is known."""

import subprocess
import sys

import pytest
from conftest import BUILD, PROGRAMS

ROUNDS = 50


@pytest.fixture
def bound_by(run):
    return lambda what, *flags: run(
        BUILD / "tests" / "cuda_bound", what, flags=["--host-speed", "inf", *flags]
    )


@pytest.mark.parametrize("bound", ["compute", "memory", "links", "host"])
def test_a_run_says_what_bounds_it(bound_by, bound):
    done = bound_by(bound)
    result = done.result
    assert result["bound_by"] == bound and f"Bound by    {bound};" in done.stderr
    assert result["gpu_idle_s"] == pytest.approx(result["virtual_s"] - result["gpu_time_s"], abs=1e-6)
    assert sum(result["time_by_limit_s"].values()) == pytest.approx(result["virtual_s"])


def test_an_unused_gpu_is_idle(bound_by):
    result = bound_by("compute", "--gpus", 2).result
    assert result["gpu_idle_s"] == pytest.approx(2 * result["virtual_s"] - result["gpu_time_s"], abs=1e-6)


def test_work_that_overlaps_is_busy_once(bound_by):
    result = bound_by("overlapped").result
    products_s = result["gpu_time_by_kind_s"]["gemm"]
    assert result["gpu_time_s"] > 1.3 * products_s
    assert result["virtual_s"] - result["gpu_idle_s"] == pytest.approx(products_s, rel=0.001)


def test_a_launch_waits_for_those_before_it(bound_by):
    queued = bound_by("compute").result
    assert queued["launch_and_queue_s"] == pytest.approx(queued["gpu_time_s"] * (ROUNDS - 1) / 2, rel=0.01)
    assert bound_by("host").result["launch_and_queue_s"] == pytest.approx(ROUNDS * 2e-6)


KERNEL = """.version 8.0\n.target sm_90\n.address_size 64
.visible .entry mystery(.param .u32 count, .param .u64 first, .param .align 8 .b8 others[24]) { ret; }
"""


@pytest.mark.engine
@pytest.mark.parametrize(("blocks", "bytes_moved"), [(1024, 2 * 2**28), (1, 0)])
def test_an_unknown_kernel_is_priced_by_the_buffers_that_it_could_cover(
    run, engine_bin, tmp_path, blocks, bytes_moved
):
    (assembler,) = engine_bin.parent.glob("lib/python3*/site-packages/triton/backends/nvidia/bin/ptxas")
    (tmp_path / "kernel.ptx").write_text(KERNEL)
    subprocess.run([assembler, "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"], cwd=tmp_path, check=True)
    done = run(sys.executable, PROGRAMS / "launch_mystery.py", tmp_path / "kernel.cubin", blocks)
    (kernel,) = done.result["unknown_kernels"]
    assert kernel["gpu_time_s"] == pytest.approx(bytes_moved / 3e12, rel=0.15, abs=5e-6)
    assert "Unknown     100.0% mystery" in done.stderr
