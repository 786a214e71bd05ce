"""Has cuda-python call the shared CUDA runtime, since the one that is linked into it cannot run here.

Its Python layer imports the runtime's functions from its Cython layer, as any Cython module would. They have
the signatures of the C functions, so those can take their place before that import.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any

_point = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


def share_runtime(cyruntime: Any) -> None:
    """In CUDA 12, the header maps some names to other symbols."""
    if not sys.modules["cuda.bindings"].__version__.startswith("13."):
        return
    runtime = ctypes.CDLL("libcudart.so.13")
    for name, capsule in cyruntime.__pyx_capi__.items():
        if name.startswith("cuda") and hasattr(runtime, name):
            _point(capsule, ctypes.cast(getattr(runtime, name), ctypes.c_void_p))
