"""How much slower than predicted physical servers were. `plan` takes its margins from this."""

import functools
import re
import statistics

from harness import ROOT, shared_file
from published import Point, Row

HEADER = ROOT / "sim/engines/errors.h"
SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
WELL_MEASURED_ENGINE = "vllm"
WELL_MEASURED_GPUS = ("a100-sxm-80gb", "a100-pcie-80gb", "h100-sxm", "h200-sxm", "b200", "b300")
POWER_LIMITED_GPUS = ("h100-nvl",)
KINDS = {
    "WELL_MEASURED_RUNS": "dense models under vLLM on an A100, H100 SXM, H200, B200 or B300",
    "EXPERT_RUNS": "mixtures of experts under vLLM on an A100, H100 SXM, H200, B200 or B300",
    "POWER_LIMITED_RUNS": "the H100 NVL",
    "OTHER_RUNS": "other engines and cards",
}
CALIBRATED = "CALIBRATED_RUNS"
# A calibration narrows the margin if it has so many loads, and leaves no more of their TPOT unexplained.
CALIBRATED_LOADS, CLOSE_FIT = 3, 0.05
FEWEST_RUNS = 10


@functools.cache
def has_experts(config: str) -> bool:
    recent = shared_file("frontier/models") / config
    folder = recent if recent.exists() else shared_file(f"models/{config}")
    return "expert" in (folder / "config.json").read_text()


def kind_of(row: Row) -> str:
    if row["gpu"] in POWER_LIMITED_GPUS:
        return "POWER_LIMITED_RUNS"
    if row["gpu"] not in WELL_MEASURED_GPUS or row["engine"] != WELL_MEASURED_ENGINE:
        return "OTHER_RUNS"
    return "EXPERT_RUNS" if has_experts(row["model_config"]) else "WELL_MEASURED_RUNS"


def slowdowns(points: list[Point]) -> list[float]:
    """The measured over predicted TPOT that each share of the runs stayed below."""
    ratios = [point.measured / point.predicted for point in points]
    percentiles = statistics.quantiles(ratios, n=100, method="inclusive")
    return [percentiles[round(100 * share) - 1] for share in SHARES]


def by_kind(points: list[Point]) -> dict[str, list[Point]]:
    return {kind: [p for p in points if p.figure == "TPOT" and kind_of(p.row) == kind] for kind in KINDS}


def coverage(points: list[Point]) -> dict[str, tuple[int, float]]:
    """For each source and for all: the runs, and the percentage within a 90% margin made without the source.

    A kind that then has too few runs gets the margin of other engines and cards.
    """
    held: dict[str, list[bool]] = {}
    for source in sorted({point.row["source"] for point in points if point.figure == "TPOT"}):
        others = by_kind([point for point in points if point.row["source"] != source])
        for kind, own in by_kind([point for point in points if point.row["source"] == source]).items():
            like = others[kind if len(others[kind]) >= FEWEST_RUNS else "OTHER_RUNS"]
            margin = slowdowns(like)[SHARES.index(0.9)]
            held.setdefault(source, []).extend(point.measured / point.predicted <= margin for point in own)
    held["all"] = [within for own in held.values() for within in own]
    return {source: (len(own), 100 * statistics.mean(own)) for source, own in held.items()}


def definition(kind: str, title: str, points: list[Point]) -> str:
    cells = ", ".join(f"{ratio:.2f}" for ratio in slowdowns(points))
    return (
        f'static const struct wt_measured_runs {kind} = {{\n    "{title}",\n    {len(points)}, {{{cells}}}}};'
    )


def calibrated_definition() -> str:
    pattern = rf"static const struct wt_measured_runs {CALIBRATED} = .*?;"
    return str(re.findall(pattern, HEADER.read_text(), re.S)[0])


def write_calibrated(points: list[Point]) -> None:
    written = definition(CALIBRATED, "deployments that were calibrated on three others", points)
    HEADER.write_text(HEADER.read_text().replace(calibrated_definition(), written))


def write_header(points: list[Point]) -> None:
    lines = [
        "/* How wrong estimates have been. `./dev accept published-errors calibrated-errors` writes this. */",
        "#ifndef WT_SIM_ENGINES_ERRORS_H\n#define WT_SIM_ENGINES_ERRORS_H\n",
        '#include "sim/engines/measured_runs.h"\n\n// clang-format off',
        f"static const double SHARES[WT_SHARES] = {{{', '.join(map(str, SHARES))}}};",
        f'static const char WELL_MEASURED_ENGINE[] = "{WELL_MEASURED_ENGINE}";',
    ]
    for name, gpus in {"WELL_MEASURED": WELL_MEASURED_GPUS, "POWER_LIMITED": POWER_LIMITED_GPUS}.items():
        ids = "".join(f'"{gpu}", ' for gpu in gpus)
        lines.append(f"static const char *const {name}_GPUS[] = {{\n    {ids}NULL}};")
    lines += [definition(kind, KINDS[kind], own) for kind, own in by_kind(points).items()]
    lines += [
        f"static const int CALIBRATED_LOADS = {CALIBRATED_LOADS};",
        f"static const double CLOSE_FIT = {CLOSE_FIT};",
        calibrated_definition(),
    ]
    HEADER.write_text("\n".join([*lines, "// clang-format on\n\n#endif\n"]))
