"""The values at which another way to pay becomes the cheapest."""

from cost_results import cost_of, near
from test_cost import PAPER


def tips(warptime, **changes):
    points = cost_of(warptime, **PAPER | changes)["tipping_points"]
    return {point["option"]: (point["tips_at"], point["cheapest"]) for point in points}


def test_the_case_on_paper(warptime):
    """Rent is $24 an hour. Owning is $10 of capital and $1.90 to run."""
    assert tips(warptime) == {
        "--utilization": (near(11.42 / 23.52), "rent"),
        "--rent-usd-per-gpu-hour": (near(11.9 / 8), "rent"),
        "--buy-usd": (near(22.1 * 3 * 8760), "rent"),
        "--years": (near(30 / 22.1), "rent"),
    }


def test_an_api_takes_over_below_the_cost_of_a_token(warptime):
    api = {"api_usd_per_million_output": 1, "api_usd_per_million_input": 0, "input_tokens_per_s": 0}
    assert tips(warptime, **api)["--api-usd-per-million-output"] == (near(11.9 / 36), "api")
