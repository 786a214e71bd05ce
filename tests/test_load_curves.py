"""Load curves as people type them and programs save them."""

import datetime
import json

import pytest
from harness import words

TINY = words(
    "plan --model llama-3.2-1b --gpu h100-sxm --tp 1 --pp 1 --prefill-pool never",
    "--input-len 8 --output-len 1 --slo ttft:p90:1000 --json - --load-curve",
)
START = datetime.datetime(2026, 9, 30)
HOUR = 3600


def rate_of(row):
    return 1 + row % 7


def rows(times, header="time,request_rate"):
    return "\n".join([header, *(f"{time},{rate_of(row)}" for row, time in enumerate(times))]) + "\n"


def dates(form, count=72, first=START):
    return [(first + datetime.timedelta(hours=hour)).strftime(form) for hour in range(count)]


@pytest.fixture
def plan(warptime, tmp_path):
    def call(text, status=0):
        (tmp_path / "curve.csv").write_text(text)
        return warptime(*TINY, tmp_path / "curve.csv", status=status)

    return call


AUTUMN = [f"2026-10-25T0{hour}:00+0{offset}:00" for hour, offset in ((1, 2), (2, 2), (2, 1), (3, 1))]
READ = {
    "hours": (rows(range(24)), 24, HOUR),
    "a month of hours": (rows(range(1, 721)), 720, HOUR),
    "hours past midnight": (rows([22, 23, 0, 1]), 4, HOUR),
    "half hours": (rows(half / 2 for half in range(48)), 48, 1800),
    "minutes": (rows(range(0, 1440, 15)), 96, 900),
    "hours in minutes": (rows(range(0, 1440, 60)), 24, HOUR),
    "seconds": (rows(range(0, 86400, HOUR)), 24, HOUR),
    "minutes in seconds": (rows(range(0, 86400, 60)), 1440, 60),
    "a unit in the heading": (rows([0, 30, 60], "Time (s),RPS"), 3, 30),
    "a heading that is a unit": (rows([0, 1, 2], "minute,requests/s"), 3, 60),
    "units in the cells": (rows(["0 min", "30 min", "1h"]), 3, 1800),
    "seconds since 1970": (rows([1790000000, 1790000301, 1790000600, 1790000900], "timestamp,qps"), 4, 300),
    "milliseconds since 1970": (rows(range(1790000000000, 1790000180000, 60000)), 3, 60),
    "a clock": (rows(dates("%-H:%M")), 72, HOUR),
    "a clock of twelve hours": (rows(dates("%-I %p", 24)), 24, HOUR),
    "ranges": (rows(f"{hour}:00 - {(hour + 1) % 24}:00" for hour in range(24)), 24, HOUR),
    "weekdays": (rows(dates("%a %H:%M", 168)), 168, HOUR),
    "dates": (rows(dates("%Y-%m-%d %H:%M")), 72, HOUR),
    "dates in UTC": (rows(dates("%Y-%m-%dT%H:%M:%S.000Z")), 72, HOUR),
    "dates while the clocks change": (rows(AUTUMN), 4, HOUR),
    "the month first": (rows(dates("%-m/%-d/%y %-I:%M %p", first=datetime.datetime(2026, 10, 1))), 72, HOUR),
    "the day first": (rows(dates("%d/%m/%Y %H:%M", first=datetime.datetime(2026, 10, 1))), 72, HOUR),
    "a spreadsheet's serial dates": (rows([46296, 46296.04167, 46296.08333]), 3, HOUR),
    "days": (rows(dates("%Y-%m-%d")[::24], "date,request_rate"), 3, 24 * HOUR),
    "a column of dates": (rows(dates("%Y-%m-%d,%-H"), "Date,Hour,Request rate"), 72, HOUR),
    "a column of weekdays": (rows(dates("%A,%H:%M", 168), "day,time,rate"), 168, HOUR),
    "a title, and semicolons": ("Load by time\n\n" + rows(range(24)).replace(",", ";"), 24, HOUR),
    "a closing row": (rows(range(24)) + f"24,{rate_of(0)}\n", 24, HOUR),
    "newest first": (
        "time,request_rate\n2026-10-01 02:00,3\n2026-10-01 01:00,2\n2026-10-01 00:00,1\n",
        3,
        HOUR,
    ),
    "requests a minute": ("hour,requests per minute\n0,60\n1,120\n", 2, HOUR),
}


@pytest.mark.parametrize("name", READ)
def test_a_curve_is_read(plan, name):
    text, count, step_s = READ[name]
    schedule = json.loads(plan(text).stdout)["schedule"]
    expected = [(row * step_s, rate_of(row)) for row in range(count)]
    assert [(row["start_s"], row["request_rate"]) for row in schedule] == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (rows([0, 1, 2, 4, 5]), 5, "time '4' follows a gap: it is 2 h after the row before"),
        (rows([0, 2, 3]), 3, "follows a gap"),
        (rows(["22:00", "23:00", "01:00", "02:00"]), 4, "follows a gap"),
        (rows(dates("%Y-%m-%d,%H", 24) + dates("%Y-%m-%d,%H")[48:], "date,hour,rps"), 26, "is 25 h after"),
        (rows(dates("%a %H:%M", 24) + dates("%a %H:%M")[48:]), 26, "is 25 h after"),
        (rows(time[:16] for time in AUTUMN), 4, "repeats the row before; each time is listed once"),
        (rows([0, 1, 1, 2]), 4, "repeats"),
        (rows([0, 2, 1, 3]), 4, "is earlier than"),
        (rows(["0:00", "1:00", "1:30", "2:30", "3:30"]), 4, "is out of step"),
        (rows([0, 100, 200, 300]), 3, "has no unit"),
        (rows(range(1440)), 3, "has no unit"),
        (rows([20261001, 20261002]), 3, "has no unit"),
        (rows(["2026-10-01", "2026-11-01"]), 3, "from a second to a day apart"),
        (rows(["2026-10-01 00:00", "01:00"]), 3, "is not written as the first row's"),
        (rows(["2026-10-01 00:00Z", "2026-10-01 01:00"]), 3, "is not in the zone of the first date"),
        (rows(["09:00", "09:75"]), 3, "is not a number, a time of day"),
        (rows([0, 1, "Average"]), 4, "time 'Average' is not"),
        (rows([0]), 2, "at least two rows"),
        ("time,request_rate\n0,1\n1,-2\n", 3, "request_rate '-2' is negative"),
        ("time,request_rate\n0,1\n1,\n2,1\n", 3, "request_rate is empty, which leaves a gap"),
        ("time,request_rate\n0,1\n1,NaN\n", 3, "'NaN' is not a number"),
        ("time,request_rate\n0,1\n1,1e9\n", 3, "over ten million"),
        ("time,request_rate\n0,1\n,1\n", 3, "time is empty"),
        ("time,request_rate\n0,0\n1,0\n", 3, "no load to plan for"),
        ("time,requests\n0,3600\n1,7200\n", 1, "no column request_rate"),
        ("time,mean rps,peak rps\n0,1,2\n1,1,2\n", 1, "'mean rps' and 'peak rps'"),
        ("0,1\n1,2\n", 1, "needs a header"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_bad_curve_is_refused(plan, text, line, cause):
    said = plan(text, status=2).stderr
    assert f"curve.csv:{line}: " in said and cause in said
