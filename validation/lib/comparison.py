"""What the checks of `estimate` share: calling it, and serving several loads on one real engine."""

import json
import os
import re
import subprocess
from pathlib import Path
from unittest import mock

from harness import WARPTIME, Result, Server, words

# As bench's own warm-up: every kernel variant is compiled before a load is measured.
WARM_UP = (
    "--input-len 3000:7000 --output-len 2:12 --num-prompts 4",
    "--input-len 8:600 --output-len 2:70 --num-prompts 40",
    "--input-len 4:40 --output-len 8:40 --num-prompts 300",
)
# What `bench` would set, for a server that is started by hand.
ENVIRONMENT = {
    "VLLM_WORKER_MULTIPROC_METHOD": "fork",
    "CUDA_HOME": "/nonexistent",
    "WARPTIME_UNTIMED_COMPILES": "1",
}


def estimate(*options: object) -> Result:
    """Raises RuntimeError with the command's last line if it gives no result."""
    done = subprocess.run([WARPTIME, *words("estimate --json -", *options)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    result: Result = json.loads(done.stdout)
    return result


def serve(model: str | Path, gpu: str, flags: str, loads: dict[str, str], scratch: Path) -> dict[str, Result]:
    """bench's result of each load. No two share prompts. `gpu` may go on with other options of `run`."""
    scratch.mkdir(exist_ok=True)
    server = Server(model, scratch)
    server.command += flags.split()
    named = [*(("warm", load) for load in WARM_UP), *loads.items()]
    clients = [server.our_client(name, f"{load} --seed {seed}") for seed, (name, load) in enumerate(named, 1)]
    with mock.patch.dict(os.environ, ENVIRONMENT):
        server.serve(f"{gpu} --host-time counted", clients)
    size = re.search(r"GPU KV cache size: ([\d,]+) tokens", server.log.read_text())
    if not size:
        raise RuntimeError("the engine's log does not give the size of its KV cache")
    facts = {
        "gpu": gpu.split()[0],
        "engine_flags": flags.split(),
        "kv_cache_tokens": int(size[1].replace(",", "")),
    }
    return {name: server.result(name) | facts for name in loads}
