"""Everything between GPUs but NCCL: links, shared memory, and all-reduces over it."""

import csv
import json

import pytest
from conftest import BUILD, PROGRAMS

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


def test_gpus_wait_for_each_other(run):
    result = run(BUILT / "cuda_in_step", flags=TWO).result
    assert result["gpu_time_share"]["unknown"] == 0 and not result["unsupported_calls"]


@pytest.mark.engine
def test_vllms_all_reduces_and_shared_tensors(run, warptime, engine_bin, tmp_path):
    done = run(engine_bin / "python", PROGRAMS / "torch_peers.py", tmp_path / "store", flags=TWO, timeout=900)
    us = json.loads(done.stdout.splitlines()[-1])
    table = tmp_path / "collectives.csv"
    rows = (f"engine_all_reduce,vllm,graph,all_reduce,{mib << 20},2,2\n" for mib in (4, 32))
    table.write_text("kernel,engine,timing,op,message_bytes,gpus,gpus_per_node\n" + "".join(rows))
    priced = warptime("predict", "collectives", table, "--gpu", "h100-sxm").stdout
    small_us, large_us = (float(row["predicted_us"]) for row in csv.DictReader(priced.splitlines()))
    assert us["graph"] == pytest.approx(small_us, rel=0.02)
    assert 1.1 * small_us < us["eager"] < 1.5 * small_us
    assert us["two_shot"] == us["multimem"] == pytest.approx(large_us, rel=0.02)
    assert us["late"] == pytest.approx(us["busy"] + small_us, rel=0.001)
    assert done.result["gpu_time_share"]["unknown"] == 0 and not done.result["unsupported_calls"]
