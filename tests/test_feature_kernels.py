"""vLLM's rejection sampler and LoRA kernels, as programs/feature_kernels.py calls them."""

import json

import pytest
from conftest import PROGRAMS

pytestmark = pytest.mark.engine
REQUESTS = 4000


@pytest.fixture(scope="module")
def done(run, engine_bin):
    return run(engine_bin / "python", "-B", PROGRAMS / "feature_kernels.py", timeout=600)


def section(done, name):
    outcome = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))[name]
    assert "error" not in outcome, outcome["error"]
    return outcome["value"]


def test_drafts_are_accepted_at_the_rate_of_their_position(done):
    cases = section(done, "acceptance")
    assert cases["given"] == cases["again"] != cases["other_seeds"]
    for name in ("given", "other_seeds"):
        shares = [count / REQUESTS for count in cases[name]]
        assert shares == pytest.approx([0.1, 0.9 * 0.5, 0.9 * 0.5 * 0.8, 0.9 * 0.5 * 0.2], abs=0.025)


@pytest.mark.parametrize(("name", "accepted"), [("all", 3), ("none", 0), ("short", 1), ("placeholder", 2)])
def test_certain_outcomes(done, name, accepted):
    assert section(done, "acceptance")[name][accepted] == REQUESTS


def test_speculation_without_a_rate_is_warned_of(done):
    assert section(done, "acceptance")["no_rate"][0] == REQUESTS
    assert any("no acceptance rate" in warning for warning in done.result["warnings"])
    assert "_rejection_kernel" in done.result["synthesised"] and not done.result["uncomputed"]


def test_a_replay_is_priced_by_the_adapters_in_use(done):
    """An H100 reads at most 3.35 MB a microsecond."""
    one, many, one_again = section(done, "adapters")
    weight_mb = 2 * 128 * (3 * 8192 + 10240) / 1e6
    assert one == pytest.approx(one_again, rel=1e-3)
    assert one < 16 * weight_mb / 3.35 < many < 3 * 16 * weight_mb / 3.35
    assert not [kernel for kernel in done.result["unknown_kernels"] if "lora" in kernel["name"]]


def test_a_replay_is_priced_by_the_tokens_that_have_an_adapter(done):
    few, every = section(done, "tokens")
    assert few < 2 * 2048 * (8192 + 2 * 10240) / 3.35e6 < every
