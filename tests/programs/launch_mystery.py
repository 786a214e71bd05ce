"""Launches a cubin's kernel `mystery` on two buffers of 256 MiB. A struct points twice into the second."""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
context, module, function, first, second = (ctypes.c_void_p() for _ in range(5))
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
assert cuda.cuModuleLoad(ctypes.byref(module), sys.argv[1].encode()) == 0
assert cuda.cuModuleGetFunction(ctypes.byref(function), module, b"mystery") == 0
for buffer in first, second:
    assert cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(2**28)) == 0
values = ctypes.c_uint32(7), first, (ctypes.c_uint64 * 3)(second.value + 4096, 12345, second.value)
params = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
assert cuda.cuLaunchKernel(function, int(sys.argv[2]), 1, 1, 256, 1, 1, 0, None, params, None) == 0
assert cuda.cuCtxSynchronize() == 0
