"""Everything between GPUs but NCCL: links, shared memory, and all-reduces over it."""

import json
import math

import pytest
from conftest import BUILD, PROGRAMS
from constant_checks import built_in

BUILT = BUILD / "tests"
TWO = ["--gpus", 2, "--host-speed", "inf"]


@pytest.mark.parametrize(
    ("gpu", "per_node", "abilities", "host_link", "peer_link"),
    [
        ("h100-sxm", 2, "peer nvlink multicast", 64, 450),
        ("h100-pcie", 2, "peer nvlink", 64, 300),
        ("a100-sxm-80gb", 2, "peer nvlink", 32, 300),
        ("l40s", 2, "peer", 32, 32),
        ("rtx-4090", 2, "", 32, 32),
        ("h100-sxm", 1, "multicast", 0, 0),
    ],
)
def test_links(run, gpu, per_node, abilities, host_link, peer_link):
    """The rates, in GB/s, are the peaks of the link that a copy takes before and after access is enabled."""
    done = run(BUILT / "cuda_links", gpu=gpu, flags=[*TWO, "--gpus-per-node", per_node])
    found = json.loads(done.stdout)
    for rate, peak in zip(found.pop("gb_per_s"), (host_link, peer_link), strict=True):
        assert 0.6 * peak <= rate <= peak
    assert [name for name, able in found.items() if able] == abilities.split()
    assert ("different nodes" in str(done.result["warnings"])) == (per_node == 1)
    assert not done.result["unsupported_calls"]


def test_the_topology_shows_nodes(run):
    rows = run("nvidia-smi", "topo", "-m", flags=["--gpus", 3, "--gpus-per-node", 2]).stdout.splitlines()
    assert [row.split()[1:4] for row in rows[1:4]] == [
        ["X", "NV18", "NET"],
        ["NV18", "X", "NET"],
        ["NET", "NET", "X"],
    ]


@pytest.mark.parametrize(
    ("gpu", "bridge"), [("a100-pcie-40gb", "NV12"), ("h100-nvl", "NV12"), ("a40", "NV4")]
)
def test_bridges_join_only_pairs(run, step, gpu, bridge):
    rows = run("nvidia-smi", "topo", "-m", gpu=gpu, flags=["--gpus", 4]).stdout.splitlines()
    assert [row.split()[1:5] for row in rows[2:4]] == [
        [bridge, "X", "PHB", "PHB"],
        ["PHB", "PHB", "X", bridge],
    ]
    pair, four = (step("llama-3.1-8b", f"--tp {tp} --prefill 4096", gpu=gpu) for tp in (2, 4))
    assert launch_us(four, "all-reduce") > 1.5 * launch_us(pair, "all-reduce")
    slot_gb_per_s = 64 if gpu == "h100-nvl" else 32
    crossing_us = 1.5 * 4096 * 4096 * 2 / (2 * 0.6 * slot_gb_per_s * 1e3)
    assert launch_us(four, "all-reduce") == pytest.approx(crossing_us, rel=0.05)
    assert "NVLink bridges" in str(pair["assumptions"])


def test_shared_memory(run):
    result = run(BUILT / "cuda_sharing", flags=["--gpus", 3, "--gpus-per-node", 2]).result
    assert list(result["unsupported_calls"]) == ["copies of multicast memory"]


def test_gpus_wait_for_each_other(run):
    result = run(BUILT / "cuda_in_step", flags=TWO).result
    assert result["gpu_time_share"]["unknown"] == 0 and not result["unsupported_calls"]


def launch_us(result, name):
    return sum(op["predicted_us"] for op in result["ops"] if op["name"] == name)


@pytest.mark.parametrize(
    ("gpu", "options", "custom"),
    [
        ("h100-sxm", "--tp 4 --prefill 1023", True),
        ("h100-sxm", "--tp 4 --prefill 1024", False),
        ("h100-sxm", "--tp 4 --prefill 600 --gpus-per-node 2", False),
        ("h100-sxm", "--tp 8 --prefill 600", False),
        ("a100-sxm-80gb", "--tp 8 --prefill 600", True),
        ("h100-pcie", "--tp 2 --prefill 600", True),
        ("h100-pcie", "--tp 4 --prefill 600", False),
        ("b200", "--tp 2 --prefill 600", False),
        ("l40s", "--tp 2 --prefill 600", True),
        ("l40s", "--tp 4 --prefill 600", False),
        ("rtx-4090", "--tp 2 --prefill 600", False),
    ],
)
def test_a_step_takes_the_custom_all_reduce_where_vllm_does(step, gpu, options, custom):
    """A token is 8 KiB. Outside a graph, that kernel alone needs a copy first."""
    assert bool(launch_us(step("llama-3.1-8b", options, gpu=gpu), "copy to shared buffer")) == custom


@pytest.mark.parametrize(("tokens", "symmetric"), [(24, False), (32, True), (8192, True), (8193, False)])
def test_only_bf16_takes_symmetric_memory(step, tokens, symmetric):
    bf16, fp16 = (
        launch_us(step("llama-3.1-8b", f"--tp 8 --prefill {tokens}", f"--dtype {dtype}"), "all-reduce")
        for dtype in ("bfloat16", "float16")
    )
    assert (bf16 != fp16) == symmetric


@pytest.mark.engine
def test_vllms_all_reduces_cost_what_a_step_says_and_tensors_are_shared(run, step, engine_bin, tmp_path):
    done = run(engine_bin / "python", PROGRAMS / "torch_peers.py", tmp_path / "store", flags=TWO, timeout=900)
    us = json.loads(done.stdout.splitlines()[-1])
    small, large = (step("llama-3.1-8b", f"--tp 2 --prefill {tokens}") for tokens in (768, 4096))
    # A server's step waits for the slowest rank, and a program under run does not.
    slowest_rank_us = built_in()["sync_us"] * math.sqrt(math.log(2))
    small_us, large_us = (launch_us(one, "all-reduce") - slowest_rank_us for one in (small, large))
    assert us["graph"] == pytest.approx(small_us, rel=0.02)
    assert us["eager"] == pytest.approx(small_us + launch_us(small, "copy to shared buffer"), rel=0.02)
    assert us["two_shot"] == us["multimem"] == pytest.approx(large_us, rel=0.02)
    assert us["late"] == pytest.approx(us["busy"] + small_us, rel=0.001)
    # Each rank gets 2 MiB from the other, over a link of 450 GB/s.
    assert 4.6 < us["lamport_gather"] < us["gather"] < 40 and 4.6 < us["lamport_scatter"] < us["scatter"] < 40
    assert us["busy"] < us["late_barrier"] < us["busy"] + 10
    assert done.result["gpu_time_share"]["unknown"] == 0 and not done.result["unsupported_calls"]
