"""The virtual GPU's side of folding: sim/emulator/device/fold.h."""

import ctypes
from pathlib import Path

_core = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "libwarptime-device.so"))
_NCCL_ID_BYTES = 128

FOLD: int = _core.wt_fold()


def note_if_nccl_id(data: bytes) -> None:
    """An id that passes through a group with mirrors makes a communicator that has them too."""
    if len(data) == _NCCL_ID_BYTES:
        _core.wt_fold_note_id(data, ctypes.c_size_t(len(data)))


def charge_sends(count: int) -> None:
    """For messages to mirrors, which are not sent."""
    _core.wt_fold_charge_sends(count)
