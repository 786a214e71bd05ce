"""Takes steps for some seconds, as a server does: feed_gpu.py GPU_MS HOST_MS [sleeps | silent].

The host is busy for its part of a step unless it `sleeps`, and reads a result back unless it is `silent`.
"""

import ctypes
import sys
import time

SECONDS, BYTES_PER_MS, TO_HOST = 2, 3e9, 2
gpu_ms, host_ms, style = float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
cuda, memory, result = ctypes.CDLL("libcudart.so.13"), ctypes.c_void_p(), ctypes.c_int()
size = ctypes.c_size_t(int(gpu_ms * BYTES_PER_MS))
assert cuda.cudaMalloc(ctypes.byref(memory), size) == 0
end = time.monotonic() + SECONDS
while (start := time.monotonic()) < end:
    if style == ["sleeps"]:
        time.sleep(host_ms / 1000)
    while time.monotonic() < start + host_ms / 1000:
        pass
    assert cuda.cudaMemset(memory, 0, size) == 0
    if style != ["silent"]:
        assert cuda.cudaMemcpy(ctypes.byref(result), memory, ctypes.c_size_t(4), TO_HOST) == 0
