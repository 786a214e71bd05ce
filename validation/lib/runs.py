"""The core and the frontier runs as one list, and `estimate`'s figures for them."""

import dataclasses
import functools
import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import frontier
from comparison import estimate
from published import ONLINE, POWER, STATIC, Point, Row, Table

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


def estimated(runs: Iterable[Run], scratch: Path) -> list[Point]:
    return [point for run in runs for point in run.points(scratch)]


@functools.cache
def every_point() -> list[Point]:
    """Several checks share one pass."""
    with tempfile.TemporaryDirectory() as scratch:
        return estimated(every_run(), Path(scratch))


def median_error(points: Iterable[Point]) -> float:
    return statistics.median(abs(point.error) for point in points)
