"""Python's garbage collector in a server that `bench` starts.

Until the first load, it is spared most of its work. What exists before a process uses a GPU holds no GPU
memory, so it need not be looked through, and the engine still finds as much free memory as it would have.

Each load then finds it in the same state, whatever happened before.
"""

from __future__ import annotations

import ast
import ctypes
import gc
import sys
from _thread import RLock

NEVER = 2**30

_freeze, _unfreeze, _thresholds = gc.freeze, gc.unfreeze, gc.get_threshold()
_parse, _parsing = ast.parse, RLock()
_preloaded = ctypes.PyDLL(None)
_is_starting, _program_has_frozen = True, False


def _set_frozen(frozen: bool) -> None:
    global _program_has_frozen
    _program_has_frozen = frozen
    if not _is_starting:
        (_freeze if frozen else _unfreeze)()


def _uses_gpu() -> bool:
    is_initialized = getattr(sys.modules.get("torch.cuda"), "is_initialized", None)
    return bool(is_initialized and is_initialized())


def _parse_alone(*args: object, **kwargs: object) -> object:
    """A collection's callback lets other threads run within a parse. Python 3.11 fails if they parse."""
    with _parsing:
        return _parse(*args, **kwargs)  # type: ignore[call-overload]


def _on_collection(phase: str, _: object) -> None:
    global _is_starting
    if phase != "stop":
        return
    if _preloaded.wt_clock_warps():
        _is_starting = False
        gc.callbacks.remove(_on_collection)
        ast.parse = _parse
        if gc.get_threshold()[2] == NEVER:
            gc.set_threshold(*_thresholds)
        _set_frozen(_program_has_frozen)
    elif not _uses_gpu():
        _freeze()


def _before_load(_: object) -> int:
    """A full collection empties the lists of spare objects, on which the count of allocations depends."""
    _freeze()
    gc.collect()
    _set_frozen(_program_has_frozen)
    return 0


_PENDING_CALL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(_before_load)


def begin() -> None:
    gc.freeze, gc.unfreeze = lambda: _set_frozen(True), lambda: _set_frozen(False)
    gc.set_threshold(*_thresholds[:2], NEVER)  # An engine asks for a full collection where it matters.
    ast.parse = _parse_alone  # type: ignore[assignment]
    gc.callbacks.append(_on_collection)
    if hasattr(_preloaded, "wt_count_call_at_each_warp"):
        _preloaded.wt_count_call_at_each_warp(_PENDING_CALL)
