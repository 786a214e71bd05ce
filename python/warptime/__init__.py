"""The `warptime` command as functions. Each returns what `--json` would write. See docs/python.md."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

__all__ = [
    "Error",
    "Result",
    "bench",
    "compare",
    "cost",
    "estimate",
    "gpus",
    "models",
    "plan",
    "predict_step",
]

Result = dict[str, Any]
File = str | os.PathLike[str]

_PROGRAM = Path(__file__).parent / "bin" / "warptime"
# Any other option takes a list as one value, with commas.
_REPEATABLE = {"slo", "vary", "ignore_flag", "learned"}


class Error(Exception):
    """The command's message, with its exit status, and its result if it had one all the same."""

    def __init__(self, message: str, status: int = 1, result: Result | None = None) -> None:
        super().__init__(message)
        self.status, self.result = status, result


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return json.dumps(value)
    return ",".join(map(_text, value)) if _is_list(value) else str(value)


def _words(name: str, value: Any) -> Iterator[str]:
    option = "--" + name.replace("_", "-")
    if value is True:
        yield option
    elif name == "vary" and isinstance(value, Mapping):
        yield from (f"{option}={varied}={_text(values)}" for varied, values in value.items())
    elif name in _REPEATABLE and _is_list(value):
        yield from (f"{option}={_text(one)}" for one in value)
    elif value is not None and value is not False:
        yield f"{option}={_text(value)}"


def _call(command: str, options: Mapping[str, Any], rest: Iterable[Any] = ()) -> Result:
    if isinstance(rest, str):
        raise TypeError("engine_flags is a list of words, such as ['--max-num-seqs', 64]")
    words = [word for name, value in options.items() for word in _words(name, value)]
    done = subprocess.run(
        [_PROGRAM, *command.split(), *words, "--json=-", "--", *map(_text, rest)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    result: Result = json.loads(done.stdout) if done.stdout.endswith("}\n") else {}
    if done.returncode:
        message = re.split("^warptime: ", done.stderr, flags=re.MULTILINE)[-1].strip()
        raise Error(message or f"warptime ended with {done.returncode}", done.returncode, result or None)
    return result


def _call_on(command: str, results: Iterable[Result | File], options: Mapping[str, Any]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for index, result in enumerate(results):
            path = Path(folder, f"{index}.json") if isinstance(result, dict) else Path(result)
            if isinstance(result, dict):
                path.write_text(json.dumps(result))
            paths.append(path)
        return _call(command, options, paths)


def bench(*, engine_flags: Iterable[Any] = (), **options: Any) -> Result:
    """Serves a model on a real engine and virtual GPUs, and gives latency and throughput."""
    return _call("bench", options, engine_flags)


def estimate(*, engine_flags: Iterable[Any] = (), **options: Any) -> Result:
    """Gives `bench`'s figures at once, from a model of the engine."""
    return _call("estimate", options, engine_flags)


def plan(*, engine_flags: Iterable[Any] = (), **options: Any) -> Result:
    """Finds the cheapest fleet that serves a workload within its objectives."""
    return _call("plan", options, engine_flags)


def predict_step(*, engine_flags: Iterable[Any] = (), **options: Any) -> Result:
    """Prices one forward pass, op by op."""
    return _call("predict step", options, engine_flags)


def cost(result: Result | File | None = None, **options: Any) -> Result:
    """Compares renting, buying and an API, for a result or for the load that the options give."""
    return _call_on("cost", [] if result is None else [result], options)


def compare(a: Result | File, b: Result | File, **options: Any) -> Result:
    """Sets two results side by side."""
    return _call_on("compare", [a, b], options)


def gpus() -> Result:
    """Lists the GPUs that `gpu=` knows."""
    return _call("gpus", {})


def models() -> Result:
    """Lists the presets that `model=` knows."""
    return _call("models", {})
