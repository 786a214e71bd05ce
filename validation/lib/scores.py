"""The figures that sum up the errors against physical GPUs, and their targets."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness import Figure
from published import Point


@dataclass(frozen=True)
class Score:
    figure: str
    title: str
    target: float
    """In percent, for the mean of each source's median absolute error. No source may be above twice that."""

    def of_source(self, points: Iterable[Point]) -> float:
        return statistics.median(abs(point.error) for point in points)

    def by_source(self, points: list[Point]) -> dict[str, float]:
        own = grouped((point for point in points if point.figure == self.figure), "source")
        return {source: self.of_source(group) for (source,), group in own.items()}

    def value(self, points: list[Point]) -> float:
        return statistics.mean(self.by_source(points).values())

    def figures(self, points: list[Point]) -> Iterator[Figure]:
        sources = self.by_source(points)
        limits = {self.title: (self.value(points), self.target)} if sources else {}
        if len(sources) > 1:
            limits |= {f"{self.title}, {name}": (error, 2 * self.target) for name, error in sources.items()}
        for name, (error, limit) in limits.items():
            yield Figure(name, error, f"<= {limit:g}%", error <= limit)


SCORES = (
    Score("total", "Static batch, total time", 4),
    Score("decode step", "Static batch, decode step", 5),
    Score("TPOT", "TPOT", 5),
    Score("throughput", "Throughput", 4),
    Score("TTFT", "TTFT", 12),
    Score("p99 TTFT", "p99 TTFT", 20),
    Score("power", "Power per GPU", 7),
)


def grouped(points: Iterable[Point], *columns: str) -> dict[tuple[str, ...], list[Point]]:
    groups: dict[tuple[str, ...], list[Point]] = {}
    for point in points:
        groups.setdefault(tuple(point.row[column] for column in columns), []).append(point)
    return dict(sorted(groups.items()))


def far_groups(points: list[Point]) -> dict[tuple[str, ...], list[Point]]:
    """Of one model, GPU and engine, with five runs or more, those whose TPOT is off by over 15%."""
    groups = grouped((point for point in points if point.figure == "TPOT"), "model", "gpu", "engine")
    return {name: own for name, own in groups.items() if len(own) >= 5 and SCORES[2].of_source(own) > 15}
