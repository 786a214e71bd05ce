"""SGLang's HTTP server, on an engine that starts only the real ranks' schedulers.

It overrides a private method, so only the pinned release is folded.
"""

from __future__ import annotations

import os
from typing import Any

from sglang.srt.entrypoints import engine as stock
from sglang.srt.entrypoints.http_server import _execute_server_warmup, _setup_and_run_http_server
from sglang.srt.server_args import prepare_server_args
from warptime_sglang_schedulers import run_scheduler, start_real_ranks


class FoldedEngine(stock.Engine):  # type: ignore[misc]
    @classmethod
    def _launch_scheduler_processes(cls, server_args: Any, port_args: Any, _: Any) -> tuple[Any, list[Any]]:
        children = start_real_ranks(server_args, port_args)
        processes, pipes = [child.process for child in children], [child.pipe for child in children]
        infos: list[Any] = []

        def wait_for_ready() -> None:
            infos.extend(stock._wait_for_scheduler_ready(pipes, processes))

        pids = [process.pid for process in processes]
        return stock.SchedulerInitResult(infos, pids, wait_for_ready), processes


def serve(arguments: list[str]) -> None:
    # Each group would wait for the readers of a queue that carries nothing while it serves.
    os.environ["SGLANG_USE_MESSAGE_QUEUE_BROADCASTER"] = "0"
    server_args = prepare_server_args(arguments)
    server_args.resolve_once()
    tokenizer, templates, port_args, started, watchdog, _ = FoldedEngine._launch_subprocesses(
        server_args, stock.init_tokenizer_manager, run_scheduler, stock.run_detokenizer_process
    )
    infos = started.scheduler_infos
    _setup_and_run_http_server(
        server_args, tokenizer, templates, port_args, infos, watchdog, _execute_server_warmup
    )
