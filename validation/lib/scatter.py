"""Predicted against measured, as SVG: a panel for each figure, on logarithmic axes."""

import math
from collections.abc import Iterator

from published import Point

PANELS = {
    "TPOT": "TPOT, ms",
    "TTFT": "TTFT, ms",
    "throughput": "Output tokens/s",
    "total": "Static batch, total ms",
    "decode step": "Static batch, decode step ms",
    "power": "Power per GPU, W",
}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#555555", "#56b4e9", "#999933", "#882255")
SIDE, MARGIN, ACROSS = 230, 62, 3


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def panel(title: str, points: list[Point], colours: dict[str, str]) -> Iterator[str]:
    values = [value for point in points for value in (point.measured, point.predicted)]
    low, high = min(values) / 1.2, max(values) * 1.2

    def place(value: float) -> float:
        return SIDE * math.log(value / low) / math.log(high / low)

    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 6 * low else (1, 3, 5, 7)
    for tick in (step * 10**power for power in range(7) for step in steps if low < step * 10**power < high):
        at, label = place(tick), f"{tick // 1000}k" if tick >= 1000 else str(tick)
        yield f'<path d="M{at:.0f} 0V{SIDE}M0 {SIDE - at:.0f}H{SIDE}" stroke="#e4e4e4"/>'
        yield text(at, SIDE + 15, label) + text(-5, SIDE - at + 4, label, "end")
    yield f'<path d="M0 {SIDE}L{SIDE} 0H0V{SIDE}H{SIDE}V0" fill="none" stroke="#888"/>'
    yield text(SIDE / 2, -8, title)
    for point in points:
        x, y = place(point.measured), SIDE - place(point.predicted)
        colour = colours[point.row["source"]]
        yield f'<circle cx="{x:.0f}" cy="{y:.0f}" r="2.5" fill="{colour}" opacity=".6"/>'


def draw(points: list[Point]) -> str:
    colours = dict(zip(sorted({point.row["source"] for point in points}), COLOURS, strict=True))
    pitch = SIDE + MARGIN
    width, height = ACROSS * pitch + 20, len(PANELS) // ACROSS * pitch + 90
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for i, (figure, title) in enumerate(PANELS.items()):
        corner = f"{MARGIN + i % ACROSS * pitch} {30 + i // ACROSS * pitch}"
        own = [point for point in points if point.figure == figure]
        parts.append(f'<g transform="translate({corner})">{"".join(panel(title, own, colours))}</g>')
    parts.append(text(width / 2, height - 68, "Measured (across) and predicted (up). The diagonal is exact."))
    for i, (source, colour) in enumerate(colours.items()):
        x, y = MARGIN + 160 * (i % 5), height - 40 + 20 * (i // 5)
        parts.append(
            f'<circle cx="{x}" cy="{y - 4}" r="5" fill="{colour}"/>{text(x + 10, y, source, "start")}'
        )
    font = 'font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {font}>'
    return "\n".join((opening, *parts, "</svg>\n"))
