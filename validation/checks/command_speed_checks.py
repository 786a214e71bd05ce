"""The CPU time of every command that needs no engine, on a small input and on large ones."""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from estimate_speed_checks import measure, mooncake_rows, read_azure, session_rows, write_lines, write_table
from harness import ROOT, WARPTIME, Figure, below, markdown, rewrite_table, shared_file, words

SMALL_S, LARGE_S = 1, 10
LLAMA = "--model llama-3.1-8b --gpu h100-sxm"
CHAT = f"estimate {LLAMA} --workload chat"
MANY = f"{CHAT} --num-prompts 200000"
FLEET = f"{MANY} --replicas 2000"
PLAN = "plan --slo ttft:p99:2000"
API = "import warptime as w; w.estimate(model='qwen3-8b', gpu='l40s', workload='code', num_prompts={})"
AGENTS = f"estimate {LLAMA} --workload agent"
FRONTIER = "estimate --gpu b200 --workload chat --num-prompts 20000 --request-rate 10 --model"

# In order, since some read what earlier ones wrote.
SMALL = {
    "`gpus`": "gpus",
    "`models`": "models",
    "`model-folder`": "model-folder --model qwen3-8b",
    "`gguf`": "gguf --model qwen3-8b",
    "`run` of `true`": "run --gpu l4 -- true",
    "`predict step`": "predict step --model glm-5-fp8 --gpu b200 --tp 8 --decode 64x9000",
    "`predict`, 10 rows": "predict gemm few.csv --gpu l40s",
    "`fit`, 10 rows": "fit few.csv --gpu l40s --out few.model",
    "`estimate`, 1,000 requests": f"{CHAT} --request-rate 5 --json few.json",
    "`cost`": "cost few.json",
    "`compare`": "compare few.json few.json",
    "`plan`, one GPU": f"{PLAN} {LLAMA} --workload code --request-rate 8",
}
LARGE = {
    "`predict`, 100,000 rows": "predict gemm many.csv --gpu l40s",
    "`fit`, 100,000 rows": "fit many.csv --gpu l40s --out many.model",
    "`estimate`, 200,000 requests": f"{MANY} --request-rate 5",
    "The same with `--json`": f"{MANY} --request-rate 5 --json many.json",
    "With `--report`": f"{MANY} --request-rate 5 --report page.html",
    "From a table": f"estimate {LLAMA} --trace hours.csv",
    "From JSON lines": f"estimate {LLAMA} --trace hours.jsonl",
    "From JSON lines of sessions": f"estimate {LLAMA} --trace sessions.jsonl",
    "With drafts": f"{MANY} --request-rate 5 --speculative-tokens 3 --acceptance-rate 0.7",
    "With adapters": f"{MANY} --request-rate 5 --lora-adapters 16",
    "On pipeline stages": f"{MANY} --request-rate 5 --pp 4",
    "On 2,000 replicas at a rate": f"{FLEET} --request-rate 4000",
    "On those, 8,000 at once": f"{FLEET} --max-concurrency 8000",
    "On those, with a prefill pool": f"{FLEET} --request-rate 4000 --prefill-replicas 500",
    "On those, routed by prefix": f"{FLEET} --request-rate 4000 --prefix-len 500 --router prefix-aware",
    "50,000 turns of 2,000 agents": f"{AGENTS} --users 2000 --replicas 200 --num-prompts 50000",
    "20,000 requests, DeepSeek-V3 on 16 ranks": f"{FRONTIER} deepseek-v3 --dp 16 --ep 16",
    "20,000 requests, sparse attention": f"{FRONTIER} glm-5-fp8 --tp 8",
    "`cost` of 200,000 requests": "cost many.json",
    "`compare` of two such": "compare many.json many.json",
    "`calibrate` to 1,000 requests": f"calibrate {LLAMA} few.json --out ours.json",
    "`plan`, every GPU": f"{PLAN} --model gemma-3-27b --workload summarize --request-rate 30",
}


def write_inputs(scratch: Path) -> None:
    hour = read_azure(shared_file("traces/azure_2023_conv.csv"))
    hours = [(3600 * i + at_s, prompt, output) for i in range(11) for at_s, prompt, output in hour][:200_000]
    write_table(scratch / "hours.csv", hours)
    write_lines(scratch / "hours.jsonl", mooncake_rows(hours))
    write_lines(scratch / "sessions.jsonl", session_rows(hours))
    for name, count in (("few", 10), ("many", 100_000)):
        shapes = [(1 + i * 37 % 8192, 1024 * (1 + i % 13), 1024 * (1 + i % 7)) for i in range(count)]
        rows = [f"{m},{n},{k},{5 + n * k * (3e-6 + m * 1e-8):.2f}\n" for m, n, k in shapes]
        (scratch / f"{name}.csv").write_text("".join(["m,n,k,latency_us\n", *rows]))
    package = shutil.copytree(ROOT / "python" / "warptime", scratch / "warptime")
    (package / "bin").symlink_to(Path(WARPTIME).parent)


def command_speed(scratch: Path) -> Iterator[Figure]:
    write_inputs(scratch)
    rows = []
    for commands, requests, limit_s in ((SMALL, 1000, SMALL_S), (LARGE, 200_000, LARGE_S)):
        lines = {name: words(Path(WARPTIME), line) for name, line in commands.items()}
        lines[f"Python's `estimate`, {requests:,} requests"] = [sys.executable, "-c", API.format(requests)]
        for name, line in lines.items():
            figure = below(name.replace("`", ""), measure(line, scratch).cpu_s, limit_s)
            rows.append([name, ("{:.2f}" if figure.met else "**{:.2f}**").format(figure.value), str(limit_s)])
            yield figure
    rewrite_table("command-speed", markdown(("Command", "CPU s", "Target, under"), rows, 1))


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [command_speed]
