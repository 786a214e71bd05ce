"""Fixtures shared by the tests of the command and of programs run under it."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import engine_folder
from step_configs import TINY

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WARPTIME_BUILD", ROOT / "build"))
PROGRAMS = ROOT / "tests" / "programs"
SERVER = [sys.executable, str(PROGRAMS / "completion_server.py")]


def pytest_configure():
    """No test fetches a config. A background job or nohup ignores these signals, and so would the commands
    that tests start and signal."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def read_msgpack(path):
    """Uses the reader that the manual prints."""
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "commands.md").read_text(), re.S)[1], scope)
    return list(scope["read_ops"](path))


def records(folder):
    return [json.loads(line) for line in (folder / "record").read_text().splitlines()]


# These only compute, so other work on the machine cannot change their outcome.
COMPUTING = {
    *(
        "accuracy",
        "compare",
        "cost",
        "cost_blend",
        "cost_sustained",
        "cost_tipping",
        "deploy",
        "engine_memory",
        "estimate",
        "fit",
        "flags",
        "hub",
        "layers",
        "learned",
        "plan",
        "plan_confidence",
        "plan_schedule",
        "load_curves",
    ),
    *("power", "predict", "price_lists", "python", "report", "step", "step_memory", "sustained", "traces"),
}
# The engine tests of these are long, and hold no host time to a figure. They even out the two cores.
BUSY_ENGINES = {"learned", "plan", "reference_kernels", "sglang"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        files = BUSY_ENGINES if item.get_closest_marker("engine") else COMPUTING
        if item.path.stem.removeprefix("test_") in files:
            item.add_marker("second_core")


@pytest.fixture
def engine_environment(tmp_path):
    """Has the server on PATH as `vllm`, and a cache and a temporary folder of its own."""
    program = tmp_path / "vllm"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(SERVER)} "$@"\n')
    program.chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
    return environment | {
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "WARPTIME_CACHE": str(tmp_path / "cache"),
        "SERVER_RECORD": str(tmp_path / "record"),
    }


@pytest.fixture(scope="session")
def warptime():
    """Calls the command. `status` is the exit status to insist on, or None for any."""

    def call(*args, status=0, timeout=120, **options):
        command = [BUILD / "bin" / "warptime", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    return call


@pytest.fixture(scope="session")
def run(warptime, tmp_path_factory):
    """Starts a program under `warptime run`. The finished process has the run's JSON as `.result`."""

    def call(*command, gpu="h100-sxm", flags=(), **options):
        path = tmp_path_factory.mktemp("run") / "result.json"
        done = warptime("run", "--gpu", gpu, "--json", path, *flags, "--", *command, **options)
        done.result = json.loads(path.read_text()) if path.exists() else None
        return done

    return call


@pytest.fixture(scope="session")
def engine_bin():
    """The folder with the pinned `vllm` and its `python`."""
    return engine_folder("vllm")


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not here")
    return folder


@pytest.fixture
def tiny(tmp_path):
    """Writes TINY with changes, and returns its folder. `...` takes a key out."""

    def write(name="model", /, **changes):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        config = {key: value for key, value in (TINY | changes).items() if value is not ...}
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return write


@pytest.fixture
def step(warptime):
    """Calls `predict step`. Returns the result, or with another `status` the error."""

    def call(model, options="", flags="", gpu="h100-sxm", status=0):
        lengths = "" if "--prefill" in options or "--decode" in options else "--decode 100"
        words = f"--gpu {gpu} --json - {lengths} {options} -- {flags}".split()
        done = warptime("predict", "step", "--model", model, *words, status=status)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    return call


def refuse(constant):
    raise AssertionError(f"the result holds {constant}")


@pytest.fixture(scope="session")
def plan(warptime):
    def call(*args, **options):
        done = warptime("plan", "--json", "-", *args, **options)
        without_progress = re.sub(r"^\[ *\d+ s\] .*\n", "", done.stderr, flags=re.M)
        return json.loads(done.stdout, parse_constant=refuse) | {"stderr": without_progress}

    return call


@pytest.fixture(scope="session")
def replay(warptime):
    """`estimate` for a plan's fleet."""

    def call(fleet, *load, fewer=0):
        layout = [word for key in ("gpu", "tp", "pp", "dp", "ep") for word in (f"--{key}", fleet[key])]
        options = [*layout, "--replicas", fleet["replicas"] - fewer, *load, "--", *fleet["engine_flags"]]
        return json.loads(warptime("estimate", "--json", "-", *options).stdout)

    return call
