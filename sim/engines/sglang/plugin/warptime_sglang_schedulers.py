"""Starts a scheduler for each real rank, and none for the mirrors."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any

import warptime_mirrors
from sglang.srt.managers.data_parallel_controller import run_data_parallel_controller_process
from sglang.srt.managers.scheduler import run_scheduler_process
from sglang.srt.runtime_context import get_parallel
from warptime_mirrors.device import FOLD


def run_scheduler(*arguments: Any) -> None:
    warptime_mirrors.install()
    run_scheduler_process(*arguments)


class Child:
    """A process that reports on a pipe, which it is given between its other arguments, when it is ready."""

    def __init__(self, target: Callable[..., None], before: Sequence[Any], after: Sequence[Any] = ()) -> None:
        self.pipe, writer = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.Process(target=target, args=(*before, writer, *after))
        self.process.start()
        writer.close()


class _RankPipe:
    """The controller takes this for the pipe to a scheduler that waits for its arguments."""

    _child: Child | None = None

    def send(self, message: tuple[Sequence[Any], Sequence[Any]]) -> None:
        _, _, _, tp_rank, _, _ = message[0]
        if tp_rank == 0:
            self._child = Child(run_scheduler, *message)

    def recv(self) -> Any:
        return self._child.pipe.recv() if self._child else {"status": "ready"}


class _RankPipes(dict[Any, Any]):
    """It keeps none, as data-parallel copies of a model ask by the same pairs of ranks."""

    def __missing__(self, _: tuple[int, int]) -> tuple[None, _RankPipe]:
        return None, _RankPipe()


def start_real_ranks(server_args: Any, port_args: Any) -> list[Child]:
    """With data parallelism there is one child, SGLang's controller, which starts the schedulers."""
    parallel, shared = get_parallel(), (server_args, port_args)
    if parallel.tp_size != FOLD:
        raise ValueError(f"warptime expected {FOLD} tensor-parallel ranks. Give --every-rank")
    if parallel.num_dp_ranks > 1:
        return [Child(run_data_parallel_controller_process, shared, (run_scheduler, _RankPipes()))]
    return [
        Child(run_scheduler, (*shared, stage * FOLD, 0, stage, None)) for stage in range(parallel.pp_size)
    ]
