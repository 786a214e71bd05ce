"""The clock under several ranks: its answer on a crowded host, what it costs, and ranks that are lost."""

import contextlib
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

from comparison import ENVIRONMENT
from engine_runs import real
from expert_checks import write_fewer_layers
from folding_checks import every_rank
from harness import WARPTIME, Figure, Server, Skipped, at_least, below, equal, within, words
from parallel_checks import TP4

LONG = replace(
    every_rank(TP4),
    name="TP4, long",
    load="--input-len 1024 --output-len 1024 --num-prompts 4 --max-concurrency 4",
)

HOSTS = ("all cores", "one core", "a busy loop")
WARM_UP = "--input-len 8:1536 --output-len 2:24 --num-prompts 16 --request-rate 20"
SMALL_ENGINE = "--max-model-len 2048 --max-num-seqs 4"


def threads_under(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):  # Clients come and go.
        for task in Path(f"/proc/{pid}/task").iterdir():
            yield int(task.name)
            with contextlib.suppress(OSError):
                for child in (task / "children").read_text().split():
                    yield from threads_under(int(child))


def pin_descendants(cores: set[int]) -> None:
    for thread in threads_under(os.getpid()):
        with contextlib.suppress(OSError):
            os.sched_setaffinity(thread, cores)


@contextlib.contextmanager
def host(name: str, cores: set[int]) -> Iterator[None]:
    """The loops are outside the run, one for each of its cores."""
    pin_descendants({max(cores)} if name == "one core" else cores)
    loop = [sys.executable, "-c", "while True: pass"]
    loops = [subprocess.Popen(loop) for _ in cores if name == "a busy loop"]
    try:
        yield
    finally:
        for process in loops:
            process.kill()
            process.wait()
        pin_descendants(cores)


def await_file(path: Path, serving: Future[None]) -> None:
    while not path.exists() and not serving.done():
        time.sleep(0.05)


def crowded_ranks(scratch: Path) -> Iterator[Figure]:
    """One engine serves the same load nine times, and the host changes as each result appears."""
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        raise Skipped("there is only one core")
    server = Server(TP4.model, scratch)
    server.command += f"--tensor-parallel-size 4 --no-enable-prefix-caching {TP4.flags}".split()
    turns = {f"load-{i}": name for i, name in enumerate(HOSTS * 3)}
    clients = [server.our_client("warm", WARM_UP), *(server.our_client(turn, TP4.load) for turn in turns)]
    with mock.patch.dict(os.environ, ENVIRONMENT), ThreadPoolExecutor(1) as pool:
        serving = pool.submit(server.serve, "h100-sxm --gpus 4", clients)
        await_file(scratch / "warm.json", serving)
        for turn, name in turns.items():
            with host(name, cores):
                await_file(scratch / f"{turn}.json", serving)
        serving.result()

    def median(name: str, key: str) -> float:
        return float(statistics.median(server.result(turn)[key] for turn in turns if turns[turn] == name))

    for turn, name in turns.items():
        result = server.result(turn)
        print(
            f"{name}: TPOT {result['median_tpot_ms']:.2f} ms, TTFT {result['median_ttft_ms']:.1f} ms",
            file=sys.stderr,
        )
    yield equal("TP4: failed requests", sum(server.result(turn)["failed"] for turn in turns), 0)
    for name in HOSTS[1:]:
        for key, percent in {"median_tpot_ms": 3, "median_ttft_ms": 10}.items():
            yield within(f"TP4 with {name}: {key}", median(name, key), median(HOSTS[0], key), percent)


def cost_of_ranks(_: Path) -> Iterator[Figure]:
    """Wall time counts, so the machine should be idle."""
    result = real(LONG)
    yield equal("TP4: completed", result["completed"], result["num_prompts"])
    yield below(
        "TP4: wall time over the engine's own CPU time", result["wall_s"] / result["program_cpu_s"], 1.5
    )


def second_worker(launcher: int) -> int:
    for thread in threads_under(launcher):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{thread}/cmdline").read_text().startswith("VLLM::Worker_TP1"):
                return thread  # A process's first thread is listed first.
    raise RuntimeError("vLLM has no second worker")


def lose_a_rank(model: Path, number: signal.Signals) -> Iterator[Figure]:
    load = "--input-len 512 --output-len 1024 --num-prompts 16 --max-concurrency 4"
    command = [
        WARPTIME,
        *words("bench --gpu h100-sxm --tp 2 --every-rank --model", model, load, "--", SMALL_ENGINE),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        try:
            if not any("serving the load" in line for line in run.stderr or ()):
                raise RuntimeError("the engine did not start")
            time.sleep(2)
            worker = second_worker(run.pid)
            os.kill(worker, number)
            start = time.monotonic()
            said = run.communicate(timeout=120)[1]
            taken = time.monotonic() - start
        except subprocess.TimeoutExpired as error:
            raise RuntimeError(f"the run went on after {number.name}") from error
        finally:
            run.terminate()
    print(said, file=sys.stderr)
    yield equal(f"{number.name}: exit status", run.returncode, 1)
    yield below(f"{number.name}: real seconds until the end", taken, 15)
    named = rf"rank 0 .* waited in .* for rank 1 \(process {worker},"
    if number == signal.SIGKILL:  # vLLM may stop rank 0 before it comes to another collective.
        named += rf"|Worker_TP1 \(pid {worker}\)"
    yield at_least(f"{number.name}: mentions of the lost rank", len(re.findall(named, said)), 1)


def lost_ranks(scratch: Path) -> Iterator[Figure]:
    """Under load, one worker of two is killed. In a second run it is stopped, and so never comes."""
    write_fewer_layers("llama-3.1-8b", scratch, 2)
    yield from lose_a_rank(scratch, signal.SIGKILL)
    yield from lose_a_rank(scratch, signal.SIGSTOP)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [crowded_ranks, cost_of_ranks, lost_ranks]
