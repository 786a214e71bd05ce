"""How fast `estimate` replays a trace: alone, beside other simulators, and as the trace grows."""

import csv
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness import ROOT, WARPTIME, Figure, Skipped, at_least, below, equal, shared_file, words

CACHE = Path(
    os.environ.get("WARPTIME_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warptime"
)
DEPLOYMENT = "estimate --model llama-3.1-8b --gpu h100-sxm"
RELEASE = "dc5da0c"
Request = tuple[float, int, int]
Row = dict[str, object]


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    peak_gb: float


def measure(command: list[str], scratch: Path) -> Usage:
    """Counts the processes that the command waits for, too."""
    quiet = {"WANDB_MODE": "disabled", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with open(scratch / "output.log", "w+") as log:
        child = subprocess.Popen(command, cwd=scratch, stdout=log, stderr=log, env=os.environ | quiet)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            raise RuntimeError(f"{Path(command[0]).name} failed: ...{log.read()[-400:].strip()}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def fastest_s(command: list[str], scratch: Path, runs: int) -> float:
    return min(measure(command, scratch).cpu_s for _ in range(runs))


def read_azure(path: Path) -> list[Request]:
    with open(path) as file:
        rows = list(csv.DictReader(file))
    times = [datetime.fromisoformat(row["TIMESTAMP"][:26]) for row in rows]
    return [
        ((time - times[0]).total_seconds(), int(row["ContextTokens"]), int(row["GeneratedTokens"]))
        for time, row in zip(times, rows, strict=True)
    ]


def write_table(path: Path, requests: list[Request]) -> Path:
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([("arrived_at", "num_prefill_tokens", "num_decode_tokens"), *requests])
    return path


def install(name: str, version: str) -> Path:
    """Returns the folder with the peer's programs."""
    home, uv = CACHE / "peers" / f"{name}-{version}", Path(sys.executable).parent / "uv"
    if not (home / "installed").exists():
        subprocess.run(words(uv, "venv --quiet --clear --python", Path(sys.executable), home), check=True)
        options = f"pip install --quiet --no-cache --compile-bytecode {name}=={version} --python"
        subprocess.run(words(uv, options, home / "bin" / "python"), check=True)
        (home / "installed").touch()
    return home / "bin"


def mooncake_rows(requests: list[Request]) -> list[Row]:
    return [
        {"timestamp": 1000 * arrival_s, "input_length": prompt, "output_length": output}
        | {"hash_ids": [1000 * index + block for block in range(-(-prompt // 512))]}
        for index, (arrival_s, prompt, output) in enumerate(requests)
    ]


def session_rows(requests: list[Request], turns: int = 5) -> list[Row]:
    """Each turn comes five seconds after the answer before it, and repeats that turn's prompt and answer."""
    rows: list[Row] = []
    for session in range(len(requests) // turns):
        own, history = requests[session * turns : (session + 1) * turns], 0
        for turn, (arrival_s, prompt, output) in enumerate(own):
            history += prompt
            when = {"delay": 5000} if turn else {"timestamp": 1000 * arrival_s}
            # A block that is not full differs from the full one of the next turn.
            blocks = [1000 * session + block for block in range(history // 512)]
            blocks += [1000 * session + 900 + turn] * (history % 512 > 0)
            lengths = {"input_length": history, "output_length": output}
            rows.append({"session_id": str(session), **when, **lengths, "hash_ids": blocks})
            history += output
    return rows


def write_lines(path: Path, rows: list[Row]) -> Path:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def aisimulate(trace: Path, model: str) -> list[str]:
    """The release on PyPI is a stub that fetches from another index, so this is its last full build there."""
    engine = {"mode": "aggregated", "model": model, "hardware": "h100_sxm"}
    config = {
        "traffic": {"source": {"type": "trace", "paths": [str(trace)]}, "load": {"type": "trace_timestamps"}},
        "engine": engine | {"backend": "vllm", "workers": {"aggregated": {}}},
    }
    trace.with_suffix(".yaml").write_text(json.dumps(config))
    program = install("aisimulate", "0.13.0.dev202610270000000085") / "aisimulate"
    return words(
        program, "predict --config", trace.with_suffix(".yaml"), "--overwrite --output-dir aisimulate"
    )


def vidur(requests: list[Request], scratch: Path) -> list[str]:
    """Its defaults are Llama-3-8B on an H100, whose profiles it downloads from Hugging Face."""
    with open(scratch / "vidur.csv", "w", newline="") as file:
        header = ("Date", "Time", "PromptTokenCount", "CompletionTokenCount")
        csv.writer(file).writerows([header, *(("today", *request) for request in requests)])
    settings = [
        "trace_file vidur.csv",
        "date today",
        "prefill_scale_factor 1",
        "time_scale_factor 1",
        "max_tokens 16384",
    ]
    return words(
        install("vidur", "0.0.26") / "python",
        "-m vidur.main --request_generator_config_type trace_replay",
        *(f"--trace_request_generator_config_{setting}" for setting in settings),
    )


def estimate_speed(scratch: Path) -> Iterator[Figure]:
    trace = shared_file("traces/azure_2023_conv.csv")
    requests = read_azure(trace)
    ours_s = fastest_s(words(Path(WARPTIME), DEPLOYMENT, "--json ours.json --trace", trace), scratch, 5)
    yield equal(
        "requests completed", json.loads((scratch / "ours.json").read_text())["completed"], len(requests)
    )
    yield at_least("requests per CPU-second", len(requests) / ours_s, 50_000)
    try:
        whole_s, start_s = (fastest_s(vidur(some, scratch), scratch, 2) for some in (requests, requests[:10]))
    except (RuntimeError, subprocess.CalledProcessError) as error:
        print(f"vidur could not run here: {error}", file=sys.stderr)
        return
    yield at_least("times as fast as vidur, less its start-up", (whole_s - start_s) / ours_s, 5)


def estimate_beside_aisimulate(scratch: Path) -> Iterator[Figure]:
    """Both read the same file. Its start-up is left out, and ours is not."""
    hour = read_azure(shared_file("traces/azure_2023_conv.csv"))
    for name, ours, theirs, rows in (
        ("dense", "llama-3.1-8b", "meta-llama/Meta-Llama-3.1-8B", mooncake_rows(hour)),
        ("experts", "qwen3-30b-a3b", "Qwen/Qwen3-30B-A3B", mooncake_rows(hour)),
        ("sessions", "llama-3.1-8b", "meta-llama/Meta-Llama-3.1-8B", session_rows(hour)),
    ):
        whole, start = (
            write_lines(scratch / "whole.jsonl", rows),
            write_lines(scratch / "start.jsonl", rows[:10]),
        )
        command = words(Path(WARPTIME), "estimate --gpu h100-sxm --model", ours, "--trace", whole)
        ours_s = fastest_s(command, scratch, 5)
        whole_s, start_s = (fastest_s(aisimulate(trace, theirs), scratch, 2) for trace in (whole, start))
        times = f"{ours_s:.2f} s against {whole_s - start_s:.1f}"
        yield at_least(f"{name}: times as fast ({times})", (whole_s - start_s) / ours_s, 30)


def build_release(scratch: Path) -> Path:
    source = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if source.returncode:
        raise Skipped(f"this copy has no commit {RELEASE}")
    subprocess.run(["tar", "-x"], input=source.stdout, cwd=scratch, check=True)
    for step in ("-B build -G Ninja", "--build build --target warptime"):
        subprocess.run(words("cmake", step), cwd=scratch, stdout=subprocess.DEVNULL, check=True)
    return scratch / "build" / "bin" / "warptime"


def estimate_beside_release(scratch: Path) -> Iterator[Figure]:
    """The two take turns, so that a busy spell of the machine slows both."""
    trace = shared_file("traces/azure_2023_conv.csv")
    programs = (build_release(scratch), Path(WARPTIME))
    chats = "--workload chat --num-prompts 200000"
    for name, load in (
        ("Azure's hour", words(DEPLOYMENT, "--trace", trace)),
        ("200,000 chats", words(f"estimate --model qwen3-32b --gpu h100-sxm {chats} --request-rate 2")),
        (
            "the same on 50 replicas",
            words(
                "estimate --model llama-3.1-70b --gpu a100-sxm-80gb --tp 4",
                chats,
                "--replicas 50 --request-rate 100",
            ),
        ),
        (
            "20,000 long answers",
            words(
                DEPLOYMENT, "--input-len 500 --output-len 1000:8000 --num-prompts 20000 --max-concurrency 32"
            ),
        ),
    ):
        turns = [[measure(words(program) + load, scratch).cpu_s for program in programs] for _ in range(5)]
        then_s, now_s = map(min, zip(*turns, strict=True))
        yield at_least(f"{name}: times as fast ({now_s:.2f} s)", then_s / now_s, 1.5)


def estimate_scaling(scratch: Path) -> Iterator[Figure]:
    hour = read_azure(shared_file("traces/azure_2023_conv.csv"))

    def replay_s(hours: int, options: str) -> float:
        requests = [(3600 * i + at_s, prompt, output) for i in range(hours) for at_s, prompt, output in hour]
        trace = write_table(scratch / "trace.csv", requests)
        return fastest_s(words(Path(WARPTIME), DEPLOYMENT, options, "--trace", trace), scratch, 3)

    for name, options in (("at its own rate", ""), ("all at once", "--request-rate inf")):
        yield below(
            f"time of 30 hours over that of 3, {name}", replay_s(30, options) / replay_s(3, options), 12
        )
    most = "--workload chat --num-prompts 10000000 --request-rate 20 --json most.json"
    yield below(
        "memory for 10 million requests, GB",
        measure(words(Path(WARPTIME), DEPLOYMENT, most), scratch).peak_gb,
        2,
    )


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [
    estimate_speed,
    estimate_beside_aisimulate,
    estimate_beside_release,
    estimate_scaling,
]
