"""Spares a server most of its garbage collections until its load begins.

What exists before a process uses a GPU holds no GPU memory. Python need not look through it again and
again, and the engine still finds as much free memory as it would have.
"""

from __future__ import annotations

import ctypes
import gc
import sys

NEVER = 2**30

_freeze, _unfreeze = gc.freeze, gc.unfreeze
_thresholds = gc.get_threshold()
_is_warping = ctypes.PyDLL(None).wt_clock_is_warping
_program_has_frozen = False


def _note_freeze() -> None:
    global _program_has_frozen
    _program_has_frozen = True


def _note_unfreeze() -> None:
    global _program_has_frozen
    _program_has_frozen = False


def _uses_gpu() -> bool:
    is_initialized = getattr(sys.modules.get("torch.cuda"), "is_initialized", None)
    return bool(is_initialized and is_initialized())


def _end() -> None:
    """From here on, collections take the time that they would have."""
    gc.callbacks.remove(_on_collection)
    gc.freeze, gc.unfreeze = _freeze, _unfreeze
    if gc.get_threshold()[2] == NEVER:
        gc.set_threshold(*_thresholds)
    (_freeze if _program_has_frozen else _unfreeze)()


def _on_collection(phase: str, _: object) -> None:
    if phase != "stop":
        return
    if _is_warping():
        _end()
    elif not _uses_gpu():
        _freeze()


def begin() -> None:
    gc.freeze, gc.unfreeze = _note_freeze, _note_unfreeze
    gc.set_threshold(*_thresholds[:2], NEVER)  # An engine asks for a full one where it matters.
    gc.callbacks.append(_on_collection)
