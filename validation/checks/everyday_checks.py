"""Sweeps, comparisons and manifests at full size, and how long the everyday commands take."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from estimate_speed_checks import fastest_s, install, read_azure, write_table
from harness import WARPTIME, Figure, at_least, below, bench, equal, shared_file, within, words

GUARDED = "--model llama-3.2-1b --gpu l4 --input-len 256 --output-len 64 --num-prompts 16 --max-concurrency 4"
FEW_GRAPHS = "-- --max-num-seqs 4 --max-model-len 1024"
CHAT = "estimate --model llama-3.1-8b --gpu h100-sxm --workload chat"


def compare_guards(scratch: Path) -> Iterator[Figure]:
    """The slower server has 17 layers where the model has 16."""

    def status_of(name: str, *flags: str) -> int:
        (scratch / name).write_text(json.dumps(bench(GUARDED, FEW_GRAPHS, *flags)))
        command = words(Path(WARPTIME), f"compare baseline {name} --fail-over 2 --json comparison")
        return subprocess.run(command, cwd=scratch, stdout=subprocess.DEVNULL).returncode

    def changes(key: str) -> dict[str, float]:
        rows = json.loads((scratch / "comparison").read_text())[key]
        return {row["name"]: row.get("worse_percent") or row.get("change") or 0 for row in rows}

    status_of("baseline")
    yield equal("status of the slower", status_of("slower", '--hf-overrides {"num_hidden_layers":17}'), 3)
    yield within("its TPOT is worse by, %", changes("figures")["mean_tpot_ms"], 5, 20)
    yield equal("products get the blame", next(iter(changes("causes"))) == "gemm", True)
    runs = [(status_of("again"), max(changes("figures").values())) for _ in range(20)]
    yield equal("unchanged runs that pass", sum(status == 0 for status, _ in runs), 20)
    yield below("their worst figure, %", max(worst for _, worst in runs), 2)


def wall_s(*arguments: object) -> float:
    start = time.monotonic()
    subprocess.run(words(Path(WARPTIME), *arguments), capture_output=True, check=True)
    return time.monotonic() - start


def everyday_speed(scratch: Path) -> Iterator[Figure]:
    """The machine should be idle."""
    grid = (
        "--vary gpu=h100-sxm,h200-sxm,b200,a100-sxm-80gb,l40s --vary tp=1,2 --vary max-num-seqs=32,64,128,256"
    )
    sweep_s = wall_s(CHAT, grid, "--vary max-concurrency=2,8,32,64,128 --csv", scratch / "sweep.csv")
    yield below("a sweep of 200 estimates, s", sweep_s, 5)
    burst = words(Path(WARPTIME), CHAT, "--num-prompts 100000 --replicas")
    few, more, most = (fastest_s([*burst, count], scratch, 3) for count in ("1000", "10000", "100000"))
    print(f"{few:.2f}, {more:.2f} and {most:.2f} s of CPU", file=sys.stderr)
    yield below("100,000 requests on 10,000 replicas over 1,000", more / few, 2)
    yield below("on 100,000 over 1,000", most / few, 2)
    hour = read_azure(shared_file("traces/azure_2023_conv.csv"))
    trace = write_table(scratch / "hour.csv", hour[:: len(hour) // 9000])
    plan_s = wall_s("plan --model qwen3-32b --slo ttft:p99:2000 --slo tpot:p90:50 --trace", trace)
    many_s = wall_s(
        "estimate --model qwen3-32b --gpu h100-sxm --workload chat --num-prompts 200000 --request-rate 2"
    )
    print(f"the plan took {plan_s:.1f} s, and the estimate {many_s:.1f}", file=sys.stderr)
    yield below("a plan for an hour's trace over an estimate of 200,000", plan_s / many_s, 5)


def manifests_start(scratch: Path) -> Iterator[Figure]:
    """The engine's command, as the manifest has it, serves a request under `run`. It needs port 8000."""
    folder = subprocess.check_output(
        [WARPTIME, *words("model-folder --model llama-3.2-1b")], text=True
    ).strip()
    question = "--gpu l4 --workload chat --request-rate 1 --slo ttft:p99:5000 --deploy"
    wall_s("plan --model", Path(folder), question, scratch, "-- --load-format dummy --max-num-seqs 4")
    check = install("kubernetes-validate", "1.37.0") / "kubernetes-validate"
    yield equal(
        "schemas: exit status", subprocess.run([check, "--strict", scratch / "fleet.yaml"]).returncode, 0
    )
    (script,) = map(json.loads, re.findall(r'^ *- ("exec .*")$', (scratch / "fleet.yaml").read_text(), re.M))
    ask = json.dumps({"prompt": "a b c", "max_tokens": 7, "ignore_eos": True})
    client = (
        'sh -c "$0" >&2 & until curl -fs 127.0.0.1:8000/health; do kill -0 $! || exit; sleep 1; done;'
        'curl -fs 127.0.0.1:8000/v1/completions -H "Content-Type: application/json" -d "$1" -o "$2"'
    )
    command = [WARPTIME, *words("run --gpu l4 --realtime --engine vllm -- sh -c"), client]
    on_loopback = script.replace("--host 0.0.0.0", "--host 127.0.0.1")
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    subprocess.run(
        [*command, on_loopback, ask, scratch / "answer"], stdout=sys.stderr, env=environment, check=True
    )
    yield at_least(
        "tokens served", json.loads((scratch / "answer").read_text())["usage"]["completion_tokens"], 7
    )


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [compare_guards, everyday_speed, manifests_start]
