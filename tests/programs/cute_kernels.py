"""Compiles a kernel of the CuTe DSL and launches it, as compiled and again from an object file."""

import sys

import cutlass
import torch
from cutlass import cute


@cute.kernel
def count_up(out: cute.Tensor, start: cutlass.Int32):
    thread, _, _ = cute.arch.thread_idx()
    out[thread] = start + thread


@cute.jit
def launch(out: cute.Tensor, start: cutlass.Int32):
    count_up(out, start).launch(grid=(1, 1, 1), block=(32, 1, 1))


numbers = torch.zeros(32, dtype=torch.int32, device="cuda")
shape = cute.runtime.make_fake_compact_tensor(cutlass.Int32, (32,))
compiled = cute.compile(launch, shape, cutlass.Int32(0), options="--enable-tvm-ffi")
compiled(numbers, 100)
print(numbers[-1].item())
compiled.export_to_c(sys.argv[1], function_name="launch")
cute.runtime.load_module(sys.argv[1], enable_tvm_ffi=True).launch(numbers, 200)
print(numbers[-1].item())
