"""Full-size checks of plans that follow a day's load."""

import csv
import math
import os
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import Figure, Result, at_least, below, equal, shared_file
from plan_checks import result_of

ONE_POOL = "--prefill-pool never"
# The workload and its objectives, the GPU, and the peak's rate.
DAYS = [
    ("--model llama-3.1-8b --workload chat --slo ttft:p99:1000 --slo tpot:p90:50", "l40s", 40),
    ("--model llama-3.1-70b --workload code --slo ttft:p90:2000 --burstiness 0.5", "h200-sxm --tp 2", 25),
    ("--model llama-3.1-8b --workload summarize --slo e2el:p90:15000 --engine sglang", "h100-sxm", 30),
]


def day_of(peak: float, hours: int = 24) -> list[float]:
    return [round(peak * (0.55 - 0.45 * math.cos(hour * math.pi / 12)), 2) for hour in range(hours)]


def write_curve(path: Path, rates: Sequence[float]) -> Path:
    path.write_text("time,request_rate\n" + "".join(f"{hour},{rate}\n" for hour, rate in enumerate(rates)))
    return path


def timed_plan(*options: object) -> tuple[Result, float]:
    before = os.times().children_user
    return result_of("plan", *options), os.times().children_user - before


def over_limit(fleet: Result, replicas: int, rate: float, slowdown: float, *question: object) -> float:
    """The worst latency over its limit. Slower hardware is the same as that much more load, with each
    latency that much longer."""
    layout = [f"--{key} {fleet[key]}" for key in ("gpu", "tp", "pp")]
    load = ("--replicas", replicas, "--request-rate", rate * slowdown)
    served = result_of("estimate", *question, *layout, *load, "--", *fleet["engine_flags"])
    worst: float = max(slowdown * slo["value_ms"] / slo["limit_ms"] for slo in served["slos"])
    return math.inf if served["keeps_up"] is False else worst


def schedules_hold(scratch: Path) -> Iterator[Figure]:
    """A plan covers the noise of its sample at its confidence only, so another sample may miss narrowly."""
    predicted, slowed = [], []
    scheduled = spare = 0
    for question, gpu, peak in DAYS:
        curve = write_curve(scratch / "day.csv", day_of(peak))
        plan = result_of("plan", question, "--gpu", gpu, "--pp 1", ONE_POOL, "--load-curve", curve)
        fleet = plan["candidates"][plan["recommended"]]
        slowdown, replay = fleet["margin"]["slowdown"], (question, "--num-prompts 10000 --seed 7")
        for (rate, count), hours in Counter(
            (row["request_rate"], row["replicas"]) for row in plan["schedule"]
        ).items():
            predicted += hours * [over_limit(fleet, count, rate, 1, *replay)]
            slowed += hours * [over_limit(fleet, count, rate, slowdown, *replay)]
            scheduled += hours * count
            spare += hours * (count > 1 and over_limit(fleet, count - 1, rate, slowdown, *replay) <= 1)
    yield equal("hours that hold as predicted", sum(ratio <= 1 for ratio in predicted), 24 * len(DAYS))
    yield at_least("and when slower by the margin", sum(ratio <= 1 for ratio in slowed), 0.9 * len(slowed))
    yield below("the worst latency then, over its limit", max(slowed), 1.05)
    yield below("% of replica-hours that the replay could do without", 100 * spare / scheduled, 10)


def trace_schedule_holds(scratch: Path) -> Iterator[Figure]:
    """Each hour has a random share of Azure's hour, and in one of them the prompts are twice as long."""
    with shared_file("traces/azure_2023_conv.csv").open() as file:
        rows = [(float(row[0][14:16]) * 60 + float(row[0][17:]), *row[1:]) for row in [*csv.reader(file)][1:]]
    draw = random.Random(1)
    hours = [
        sorted((at, int(prompt) * times, output) for at, prompt, output in rows if draw.random() < share)
        for share, times in ((0.05, 1), (0.3, 1), (1, 1), (0.6, 1), (0.3, 2), (0.1, 1))
    ]
    hours[0].insert(0, (0, 100, "10"))

    def write(name: str, lines: list[str]) -> Path:
        (scratch / name).write_text("arrived_at,num_prefill_tokens,num_decode_tokens\n" + "".join(lines))
        return scratch / name

    lines = [[f"{3600 * i + at:.6f},{a},{b}\n" for at, a, b in hour] for i, hour in enumerate(hours)]
    question = "--model llama-3.1-8b --slo ttft:p99:3000 --slo tpot:p90:60"
    whole = write("whole.csv", [line for hour in lines for line in hour])
    options = (question, "--gpu a40 --tp 1 --pp 1", ONE_POOL, "--trace", whole)
    plan, own_s = timed_plan(*options)
    fixed_s = timed_plan(*options, "--fixed-fleet")[1]
    yield below(f"CPU time over the fixed fleet's {fixed_s:.1f} s", own_s / fixed_s, 2)
    fleet, held = plan["candidates"][plan["recommended"]], 0
    for row, hour in zip(plan["schedule"], lines, strict=True):
        replay = (question, "--trace", write("hour.csv", hour))
        held += (
            over_limit(fleet, row["replicas"], row["request_rate"], fleet["margin"]["slowdown"], *replay) <= 1
        )
    yield equal("hours that hold with the margin", held, len(hours))
    yield at_least("different sizes", len({row["replicas"] for row in plan["schedule"]}), 3)


def schedule_speed(scratch: Path) -> Iterator[Figure]:
    def cpu_s(*options: object) -> float:
        return timed_plan("--model llama-3.1-8b --workload chat --slo ttft:p99:1000", *options)[1]

    draw = random.Random(1)
    month = [rate * (draw.uniform(0.8, 1) if hour > 23 else 1) for hour, rate in enumerate(day_of(100, 720))]
    for gpus, most in (("h100-sxm,a100-sxm-80gb,l40s", 1.5), ("h100-sxm", 2)):
        fixed_s = cpu_s("--gpu", gpus, "--request-rate 100")
        for rates in (day_of(100), month):
            own_s = cpu_s("--gpu", gpus, "--load-curve", write_curve(scratch / "curve.csv", rates))
            yield below(
                f"{gpus}: CPU time of {len(rates)} rows over the peak's {fixed_s:.1f} s",
                own_s / fixed_s,
                most,
            )


CHECKS: list[Callable[[Path], Iterator[Figure]]] = [schedules_hold, trace_schedule_holds, schedule_speed]
