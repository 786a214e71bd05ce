"""Has the TileLang kernels that are priced from their shapes compiled as outlines, which needs no nvcc."""

from __future__ import annotations

import re
from typing import Any

from warptime_core import core_says

HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"


def outline_kernels(nvcc: Any) -> None:
    compile_whole = nvcc.compile_cuda

    def compile_cuda(code: str, *args: Any, **kwargs: Any) -> Any:
        names = set(re.findall(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)\(", code))
        if not names or not all(core_says("wt_outline_is_wanted", name) for name in names):
            return compile_whole(code, *args, **kwargs)
        entries = "".join(f".visible .entry {name}()\n{{\n    ret;\n}}\n" for name in sorted(names))
        return bytearray(f"{HEADER}{entries}\0".encode())

    nvcc.compile_cuda = compile_cuda
