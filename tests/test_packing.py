"""The integer program behind `plan --mix`."""

import csv
import itertools
import json
import math
import random
import subprocess

import pytest
from conftest import BUILD


def pack(prices, rates, max_rates, slices):
    problem = {
        "usd_per_hour": prices,
        "requests_per_s": rates,
        "max_requests_per_s": [rate for row in max_rates for rate in row],
        "slices_per_bucket": slices,
    }
    done = subprocess.run(
        [BUILD / "tests" / "pack_servers", json.dumps(problem)], capture_output=True, text=True
    )
    assert done.returncode in (0, 3)
    return None if done.returncode else [int(word) for word in done.stdout.split()]


def cost(prices, servers):
    return sum(price * count for price, count in zip(prices, servers, strict=True))


def test_it_reproduces_melange(shared_data):
    with open(shared_data / "serving" / "melange_inputs.csv") as file:
        inputs = list(csv.DictReader(file))
    with open(shared_data / "serving" / "melange_cases.csv") as file:
        cases = list(csv.DictReader(file))
    types = [[row for row in inputs if row["gpu"] == gpu] for gpu in ("a10g", "a100-80gb")]
    prices = [float(rows[0]["usd_per_hour"]) for rows in types]
    max_rates = [[float(row["max_requests_per_s"]) for row in rows] for rows in types]
    assert cases
    for case in cases:
        rates = [float(case["request_rate"]) * float(row["share_of_requests"]) for row in types[0]]
        slices = int(case["slice_factor"])
        servers = pack(prices, rates, max_rates, slices)
        assert servers == [int(case["a10g"]), int(case["a100_80gb"])], case
        assert cost(prices, servers) == pytest.approx(float(case["usd_per_hour"]))
        for only, column in enumerate(("only_a10g_usd_per_hour", "only_a100_usd_per_hour")):
            (count,) = pack([prices[only]], rates, [max_rates[only]], slices)
            assert count * prices[only] == pytest.approx(float(case[column])), case


def cheapest_by_trying_all(prices, rates, max_rates, slices):
    pieces = [bucket for bucket in range(len(rates)) for _ in range(slices)]
    best = math.inf
    for owners in itertools.product(range(len(prices)), repeat=len(pieces)):
        pairs = list(zip(owners, pieces, strict=True))
        if all(max_rates[owner][bucket] for owner, bucket in pairs):
            loads = [
                sum(
                    rates[bucket] / slices / max_rates[owner][bucket]
                    for owner, bucket in pairs
                    if owner == kind
                )
                for kind in range(len(prices))
            ]
            best = min(best, cost(prices, map(math.ceil, loads)))
    return best


def test_no_assignment_is_cheaper():
    rng = random.Random(0)
    for _ in range(25):
        prices = [rng.uniform(0.3, 5) for _ in range(3)]
        rates = [10 ** rng.uniform(-3, 2) for _ in range(3)]
        max_rates = [[rng.uniform(1, 40) if rng.random() > 0.3 else 0 for _ in rates] for _ in prices]
        servers = pack(prices, rates, max_rates, 2)
        found = cost(prices, servers) if servers else math.inf
        assert found == pytest.approx(cheapest_by_trying_all(prices, rates, max_rates, 2))


def test_a_bucket_that_nothing_serves_is_infeasible():
    assert pack([1, 2], [5, 5], [[3, 0], [4, 0]], 4) is None
