"""What GPUs of one architecture share, on the real Triton."""

import pytest
from conftest import PROGRAMS

pytestmark = pytest.mark.engine


def test_kernels_are_compiled_once_and_tuned_for_each_gpu(run, engine_bin, tmp_path):
    program = (
        "env",
        f"TRITON_CACHE_DIR={tmp_path}",
        engine_bin / "python",
        "-B",
        PROGRAMS / "triton_tuning.py",
    )
    counts = [run(*program, gpu=gpu, timeout=600).stdout.split() for gpu in ("h100-sxm", "h200-sxm")]
    assert counts == [["1", "2"], ["2", "2"]]
