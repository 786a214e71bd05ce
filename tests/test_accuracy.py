"""`estimate` against the published measurements of physical GPUs."""

import json
import re

import frontier
import frontier_checks
import pytest
from published import ONLINE, POWER, STATIC, Point, is_limited_by_the_server
from published_checks import BASELINE
from scores import SCORES, Score, estimated
from slowdowns import HEADER, slowdowns


@pytest.fixture(scope="module")
def points(shared_data, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("published")
    return [point for table in (ONLINE, STATIC, POWER) for point in estimated(table, scratch)]


def test_no_error_grows_by_more_than_a_point(points):
    now = {figure.name: figure.value for score in SCORES for figure in score.figures(points)}
    before = json.loads(BASELINE.read_text())
    assert now.keys() == before.keys()
    assert {name: (before[name], error) for name, error in now.items() if error > before[name] + 1} == {}


def test_no_error_of_a_recent_family_grows_by_more_than_two_points(shared_data, tmp_path):
    points = [point for row in frontier.sample() for point in frontier.points(row, tmp_path)]
    before = json.loads(frontier_checks.BASELINE.read_text())
    now = {figure.name: figure.value for figure in frontier.figures(points)}
    assert now.keys() == before.keys()
    assert {name: (before[name], error) for name, error in now.items() if error > before[name] + 2} == {}


def test_the_margins_of_a_plan_are_those_errors(points):
    stated = re.findall(r'(\w+_RUNS) = {\s*".*",\s*(\d+), {(.*)}};', HEADER.read_text())
    assert {name: (int(count), json.loads(f"[{ratios}]")) for name, count, ratios in stated} == {
        name: (count, pytest.approx(ratios, rel=0.02)) for name, (count, ratios) in slowdowns(points).items()
    }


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
