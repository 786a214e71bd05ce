"""The cost model against measured kernels that its fit did not see, and its size and speed."""

import csv
import gzip
import io
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from harness import ROOT, WARPTIME, Figure, below, equal, rewrite_table, shared_file

PROGRAMS = Path(WARPTIME).parent.parent / "tests"
GROUP_TARGETS = {
    "gemm": 5.5,
    "attention_prefill": 5.0,
    "attention_decode": 3.9,
    "mla": 7.0,
    "moe": 7.0,
    "elementwise": 5.0,
    "collectives": 2.4,
}
LAYER_TARGETS = {"linear_attention": 7.0, "sparse_attention": 8.0, "all_to_all": 12.0}
# Two series of convolutions that take less than half of the time that their bytes need.
IMPOSSIBLE_ROWS = re.compile("^a100.*conv1d|vllm.*qkv3")
GPU_TARGETS = {"gemm": 10.0, "attention_prefill": 15.0, "attention_decode": 15.0}


def tables() -> list[Path]:
    return sorted(shared_file("kernels").glob("*.csv*"))


def layer_tables(scratch: Path) -> list[Path]:
    linear = scratch / "linear_attention.csv"
    with gzip.open(shared_file("frontier/linear_attention.csv.gz"), "rt") as file:
        linear.write_text("".join(line for line in file if not IMPOSSIBLE_ROWS.search(line)))
    return [linear, *(shared_file(f"frontier/{name}.csv.gz") for name in ("sparse_attention", "all_to_all"))]


def left_out(what: str, mark: str, paths: list[Path], targets: dict[str, float]) -> Iterator[Figure]:
    """Also rewrites the table of RESULTS.md that has this mark."""
    statistic = "mean" if what == "groups" else "median"
    table = subprocess.check_output([PROGRAMS / "model_errors", what, *paths], text=True)
    rewrite_table(mark, table)
    lines = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
    overall = dict(zip(lines[0], lines[-1], strict=True))
    for family, target in targets.items():
        error = float(overall[family].split()[0])
        yield Figure(
            f"{family}, {what} left out: {statistic} error, %", error, f"<= {target}", error <= target
        )


def kernel_errors(_: Path) -> Iterator[Figure]:
    yield from left_out("groups", "groups", tables(), GROUP_TARGETS)
    yield from left_out("gpus", "gpus", tables(), GPU_TARGETS)


def layer_kernel_errors(scratch: Path) -> Iterator[Figure]:
    return left_out("groups", "layers", layer_tables(scratch), LAYER_TARGETS)


def seconds_to_fit(*arguments: str | Path) -> float:
    start = time.monotonic()
    subprocess.run([WARPTIME, "fit", *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def fitting(scratch: Path) -> Iterator[Figure]:
    model, few = scratch / "model", scratch / "few.csv"
    yield below(
        "minutes to fit every table",
        seconds_to_fit("--from-scratch", *tables(), *layer_tables(scratch), "--out", model) / 60,
        20,
    )
    yield below("size, MB", model.stat().st_size / 1e6, 4.5)
    yield equal(
        "the same as the built-in model",
        model.read_bytes() == (ROOT / "model/learned/shipped.model").read_bytes(),
        1,
    )
    with gzip.open(shared_file("kernels/gemm.csv.gz"), "rt") as file:
        few.write_text("".join(islice(file, 501)))
    yield below("seconds to refine it with 500 rows", seconds_to_fit(few, "--out", model), 10)


def price_speed(_: Path) -> Iterator[Figure]:
    for row in csv.DictReader(io.StringIO(subprocess.check_output(PROGRAMS / "price_speed", text=True))):
        yield below(f"{row['op']}: a new shape, us", float(row["new_ns"]) / 1000, 20)
        yield below(f"{row['op']}: a repeated one, ns", float(row["repeated_ns"]), 100)


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [kernel_errors, layer_kernel_errors, fitting, price_speed]
