"""`estimate` against the published measurements of physical GPUs."""

import json
import re
import statistics

import pytest
import runs
from published import Point, is_limited_by_the_server
from published_checks import BASELINE, guarded
from scores import Score
from slowdowns import HEADER, SHARES, kind_of


@pytest.fixture(scope="module")
def points(shared_data):
    return runs.estimated(runs.sample())


def test_no_error_grows_by_more_than_a_point_or_a_tenth(points):
    now, before = guarded(points), json.loads(BASELINE.read_text())
    assert now.keys() == before.keys()
    grown = [name for name in now if now[name] > max(before[name] + 1, 1.1 * before[name])]
    assert {name: (before[name], now[name]) for name in grown} == {}


def test_the_margins_of_a_plan_cover_the_runs_that_they_should(points):
    stated = re.findall(r'(\w+_RUNS) = {\s*".*",\s*\d+, {(.*)}};', HEADER.read_text())
    margins = {name: json.loads(f"[{ratios}]")[SHARES.index(0.9)] for name, ratios in stated}
    held = [p.measured / p.predicted <= margins[kind_of(p.row)] for p in points if p.figure == "TPOT"]
    assert 0.85 <= statistics.mean(held) <= 0.95


def test_each_source_counts_alike_and_none_may_be_far_off():
    errors = {"large": [1, -2, 3, -4, 90], "small": [-13]}
    points = [Point({"source": name}, "TPOT", 100 + error, 100) for name in errors for error in errors[name]]
    figures = [(round(figure.value), figure.met) for figure in Score("TPOT", "TPOT", 6).figures(points)]
    assert figures == [(8, False), (3, True), (13, False)]


@pytest.mark.parametrize(
    ("load", "served", "counts"), [("open", 950, False), ("open", 700, True), ("closed", 1, True)]
)
def test_throughput_counts_only_where_the_server_limits_it(load, served, counts):
    row = {"load": load, "request_rate": 10, "output_tokens": 100, "output_tokens_per_s": served}
    assert is_limited_by_the_server(row) == counts
