"""Tunes a kernel, and prints how many tunings and how many compiled variants the cache then has."""

import os
from pathlib import Path

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"block": size}) for size in (128, 256)], key=[], cache_results=True)
@triton.jit
def double(values, block: tl.constexpr):
    places = values + tl.program_id(0) * block + tl.arange(0, block)
    tl.store(places, tl.load(places) * 2)


double[lambda meta: (1024 // meta["block"],)](torch.empty(1024, device="cuda"))
cache = Path(os.environ["TRITON_CACHE_DIR"])
print(len(list(cache.glob("*/*.autotune.json"))), len(list(cache.glob("*/double.ptx"))))
