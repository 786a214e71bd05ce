"""The core and the frontier runs as one list, and `estimate`'s figures for them."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import frontier
from comparison import estimate
from published import ONLINE, POWER, STATIC, Point, Row, Table

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Of the large sources, a sample has every so many runs of each family.
STRIDES = {"inferencex": 3, "inferencex-recipes": 6, "ml-energy": 3}


@dataclasses.dataclass(frozen=True)
class Run:
    table: Table
    row: Row
    options: Callable[[Row, Path], list[object]]

    def points(self, scratch: Path, *more: object) -> list[Point]:
        """Raises RuntimeError if the run is refused."""
        result = estimate(*more, *self.options(self.row, scratch))
        if result["failed"]:
            raise RuntimeError(f"{self.row['run_id']}: {result['warnings'][-1]}")
        return self.table.points(self.row, result)


def every_run() -> list[Run]:
    core = [Run(table, row, table.options) for table in (ONLINE, STATIC, POWER) for row in table.rows()]
    return [*core, *(Run(ONLINE, row, frontier.options) for row in frontier.rows())]


def sample() -> list[Run]:
    kinds: dict[tuple[str, str], list[Run]] = {}
    for run in every_run():
        kinds.setdefault((run.row["source"], run.row.get("family", "")), []).append(run)
    return [run for (source, _), runs in kinds.items() for run in runs[:: STRIDES.get(source, 1)]]


def in_parallel(work: Callable[[Item, Path], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Each item has a scratch folder of its own."""

    def alone(item: Item) -> Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            return work(item, Path(scratch))

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(alone, items))


def estimated(runs: Iterable[Run], *more: object) -> list[Point]:
    each = in_parallel(lambda run, scratch: run.points(scratch, *more), runs)
    return [point for points in each for point in points]


@functools.cache
def every_point() -> list[Point]:
    """Several checks share one pass."""
    return estimated(every_run())


def of_sample(points: list[Point]) -> list[Point]:
    sampled = {run.row["run_id"] for run in sample()}
    return [point for point in points if point.row["run_id"] in sampled]
