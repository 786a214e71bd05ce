"""Collectives on the host, for a group with mirrors. One that is not here fails by name."""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Backend, _create_work_from_future

from .device import FOLD, charge_sends, note_if_nccl_id

# Each is given the bytes that this rank broadcasts, for handshakes that its mirrors make outside PyTorch.
listeners: list[Callable[[bytes], None]] = []

_REDUCTIONS = [
    (dist.ReduceOp.SUM, torch.sum),
    (dist.ReduceOp.PRODUCT, torch.prod),
    (dist.ReduceOp.MIN, torch.amin),
    (dist.ReduceOp.MAX, torch.amax),
]
# A broadcast goes down a binomial tree. At each level one rank announces its data, the other asks for it,
# and it is sent.
_BROADCAST_SENDS = 3 * (FOLD - 1).bit_length()


def _among_real(rank: int) -> int:
    if rank % FOLD:
        raise NotImplementedError(f"warptime cannot fold messages to or from rank {rank}. Give --every-rank")
    return rank // FOLD


def _done(result: Any = None) -> Any:
    future = torch.futures.Future()
    future.set_result(result)
    return _create_work_from_future(future)


class MirrorGloo(Backend):  # type: ignore[misc]
    """The real ranks talk over a smaller gloo group, and its results are widened.

    That group costs what any call of gloo's does. A broadcast, which SGLang makes in each step, is also
    charged for its messages to the mirrors.
    """

    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._rank, self._size = rank, size
        self._real = dist.ProcessGroupGloo(store, rank // FOLD, size // FOLD, timeout)
        self._said: dict[tuple[int, Any], Any] = {}

    def getBackendName(self) -> str:
        return "gloo"

    def _parts(self, own: Any) -> list[Any]:
        """What each rank gives."""
        parts = [own.clone() for _ in range(self._size // FOLD)]
        self._real.allgather([parts], [own]).wait()
        return [part for part in parts for _ in range(FOLD)]

    def barrier(self, options: Any = None) -> Any:
        return self._real.barrier()

    def monitored_barrier(self, *_: Any) -> None:
        self._real.barrier().wait()

    def send(self, tensors: list[Any], rank: int, tag: int) -> Any:
        return self._real.send(tensors, _among_real(rank), tag)

    def recv(self, tensors: list[Any], rank: int, tag: int) -> Any:
        return self._real.recv(tensors, _among_real(rank), tag)

    def allgather(self, outputs: list[list[Any]], inputs: list[Any], options: Any = None) -> Any:
        for output, part in zip(outputs[0], self._parts(inputs[0]), strict=True):
            output.copy_(part)
        return _done(outputs[0])

    def all_gather_single(self, output: Any, own: Any, options: Any = None) -> Any:
        output.copy_(torch.stack(self._parts(own)).view(output.shape))
        return _done([output])

    def allreduce(self, tensors: list[Any], options: Any) -> Any:
        (tensor,) = tensors
        parts = self._parts(tensor)
        if tensor.shape == (self._size,):
            # A roll call: where a rank has set just its own place, each of its mirrors sets its own.
            for rank, part in enumerate(parts):
                if part.nonzero().tolist() == [[rank - rank % FOLD]]:
                    parts[rank] = part.roll(rank % FOLD)
        reduce = next((way for op, way in _REDUCTIONS if options.reduceOp == op), None)
        if reduce is None:
            raise NotImplementedError("warptime cannot fold this kind of reduction. Give --every-rank")
        tensor.copy_(reduce(torch.stack(parts), 0))
        return _done(tensors)

    def broadcast(self, tensors: list[Any], options: Any) -> Any:
        (tensor,), root = tensors, options.rootRank
        saying = (root - root % FOLD, tensor.dtype)
        if root % FOLD:
            # Ranks take turns as the root, from 0 up, so the mirror's original has just spoken.
            if saying not in self._said or self._said[saying].shape != tensor.shape:
                raise NotImplementedError(f"warptime cannot tell what rank {root} says. Give --every-rank")
            tensor.copy_(self._said[saying])
            return _done(tensors)
        self._real.broadcast(tensor, root // FOLD).wait()
        charge_sends(_BROADCAST_SENDS)
        self._said[saying] = tensor.clone()
        if tensor.dtype == torch.uint8:
            data = tensor.cpu().numpy().tobytes()
            note_if_nccl_id(data)
            for listener in listeners if root == self._rank else []:
                listener(data)
        return _done(tensors)
