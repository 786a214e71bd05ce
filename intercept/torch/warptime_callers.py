"""Shows the core the variables of the Python function that is launching a kernel.

Kernels of TileLang and the CuTe DSL are launched outside PyTorch's dispatcher,
with opaque parameters. A kernel family may name the function that has their tensors, which is then found on
the thread's stack. The items of a dict count as variables.
"""

from __future__ import annotations

import ctypes
import inspect

from warptime_core import announce, library

# enum wt_caller, of sim/emulator/launch/bridge.h.
ABSENT, FIRST_LAUNCH, LATER_LAUNCH = 0, 1, 2
MARK = "<has launched>"


def find(caller: bytes) -> int:
    file, _, name = caller.decode().partition(":")
    frame = inspect.currentframe()
    while frame is not None and not (
        frame.f_code.co_name == name and frame.f_code.co_filename.endswith(file)
    ):
        frame = frame.f_back
    if frame is None:
        return ABSENT
    variables = frame.f_locals
    if MARK in variables:
        return LATER_LAUNCH
    keywords = [value for value in variables.values() if type(value) is dict]
    named = {name: value for one in keywords for name, value in one.items() if type(name) is str}
    announce(caller, named | dict(variables))
    variables[MARK] = None
    return FIRST_LAUNCH


_FINDER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(find)


def load() -> None:
    library("device").wt_bracket_set_caller_finder(_FINDER)
