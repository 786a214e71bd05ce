"""Has the TileLang kernels that are priced from their shapes compiled as outlines, which needs no nvcc."""

from __future__ import annotations

import re
from typing import Any

from warptime_core import UNTIMED_COMPILES, core_says, time_held

HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"


def spare_nvcc(nvcc: Any) -> None:
    compile_whole = nvcc.compile_cuda

    def compile_cuda(code: str, *args: Any, **kwargs: Any) -> Any:
        names = set(re.findall(r"__global__ void (?:__launch_bounds__\(.*?\) )?(\w+)\(", code))
        if not names or not all(core_says("wt_outline_is_wanted", name) for name in names):
            return compile_whole(code, *args, **kwargs)
        entries = "".join(f".visible .entry {name}()\n{{\n    ret;\n}}\n" for name in sorted(names))
        return bytearray(f"{HEADER}{entries}\0".encode())

    nvcc.compile_cuda = compile_cuda


def outline(function: Any) -> Any:
    """Keeps the grid. A call stands in for the body, as a kernel that does nothing would be left out."""
    from tilelang import tvm

    tir = tvm.tirx

    def empty(block: Any) -> Any:
        if block.name_hint != "tilelang_root":
            return None
        return tir.SBlock([], [], [], block.name_hint, tir.Evaluate(tir.call_extern("void", "outline")))

    return function.with_body(tir.stmt_functor.ir_transform(function.body, empty, None, ["tirx.SBlock"]))


def outline_kernels(jit: Any) -> None:
    build = jit.JITKernel._compile_and_create_adapter

    def build_outline(self: Any, function: Any, *args: Any) -> Any:
        wanted = core_says("wt_outline_is_wanted", str(function.attrs["global_symbol"]))
        return build(self, outline(function) if wanted else function, *args)

    jit.JITKernel._compile_and_create_adapter = build_outline
    if UNTIMED_COMPILES:
        jit.JITImpl.compile = time_held()(jit.JITImpl.compile)
