"""Everything between GPUs but NCCL: links, shared memory, and all-reduces over it."""

import json

import pytest
from conftest import BUILD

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


def test_shared_memory(run):
    result = run(BUILT / "cuda_sharing", flags=["--gpus", 3, "--gpus-per-node", 2]).result
    assert list(result["unsupported_calls"]) == ["copies of multicast memory"]
