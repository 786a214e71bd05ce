"""How warptime's hooks in Python reach the core: its libraries, its clock and the operands of a bracket."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PRIVATE = Path(__file__).resolve().parent.parent
UNTIMED_COMPILES = "WARPTIME_UNTIMED_COMPILES" in os.environ
# enum wt_operand_kind and enum wt_element, of sim/emulator/launch/bridge.h.
TENSOR, INTEGER, REAL = 1, 2, 3
ELEMENT_INTEGER, ELEMENT_FLOAT, ELEMENT_BFLOAT = 0, 1, 2
# What the core points into, until the thread describes another launch.
_announced = threading.local()


class Operand(ctypes.Structure):
    """struct wt_operand"""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int),
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("data", ctypes.c_void_p),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int),
        ("element_bytes", ctypes.c_int),
        ("element", ctypes.c_int),
        ("written", ctypes.c_bool),
    )


@functools.cache
def library(name: str) -> ctypes.PyDLL:
    return ctypes.PyDLL(str(PRIVATE / f"libwarptime-{name}.so"))


def fill(operand: Operand, value: Any) -> None:
    """Anything else, such as None, a type or the mock tensor of a warm-up, stays an operand of no kind."""
    if isinstance(value, int):
        operand.kind, operand.integer = INTEGER, value
    elif isinstance(value, float):
        operand.kind, operand.real = REAL, value
    elif hasattr(type(value), "untyped_storage") and not hasattr(value, "fake_mode"):
        shape = ctypes.c_int64 * value.dim()
        operand.kind, operand.data, operand.rank = TENSOR, value.data_ptr(), value.dim()
        operand.sizes, operand.strides = shape(*value.shape), shape(*value.stride())
        operand.element_bytes = value.element_size()
        if value.is_floating_point():
            operand.element = ELEMENT_BFLOAT if str(value.dtype) == "torch.bfloat16" else ELEMENT_FLOAT


def announce(op: bytes, values: dict[str, Any]) -> None:
    """Describes the thread's next launch. A tuple is an operand for each of its items."""
    named = [
        (name.encode(), item)
        for name, value in values.items()
        for item in (value if type(value) is tuple else (value,))
    ]
    operands = (Operand * len(named))()
    for operand, (name, value) in zip(operands, named, strict=True):
        operand.name = name
        fill(operand, value)
    _announced.launch = op, operands
    library("device").wt_bracket_next_launch(op, operands, ctypes.c_size_t(len(operands)))


def core_says(question: str, name: str) -> bool:
    ask = getattr(library("device"), question)
    ask.restype = ctypes.c_bool
    return bool(ask(name.encode()))


@contextlib.contextmanager
def time_held() -> Iterator[None]:
    library("clock").wt_clock_hold_begin()
    try:
        yield
    finally:
        library("clock").wt_clock_hold_end()


def cache_folder() -> Path:
    if folder := os.environ.get("WARPTIME_CACHE"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warptime"
