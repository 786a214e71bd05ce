"""Several ranks: NCCL's values and times, causality, and collectives that cannot complete."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BUILD

BUILT = BUILD / "tests"
FOUR = ["--gpus", 4, "--host-speed", "inf"]


@pytest.mark.parametrize("pace", [[], ["--host-speed", "inf"], ["--realtime"]], ids=str)
def test_messages_carry_their_bytes(run, pace):
    result = run(BUILT / "nccl_ranks", "values", flags=["--gpus", 4, *pace]).result
    assert list(result["uncomputed"]) == ["an NCCL message of more than 4 MiB of integers"]
    assert not result["unsupported_calls"]


@pytest.mark.parametrize("part", ["one_process", "memory", "one_gpu"])
def test_ranks(run, part):
    assert not run(BUILT / "nccl_ranks", part, flags=FOUR).result["unsupported_calls"]


def test_a_collective_is_priced_by_its_slowest_link(run):
    """All four ranks, then 0 and 1, then 0 and 2, reduce a GiB. NVLink carries 450 GB/s each way."""
    one_node, two_nodes = (
        list(
            map(float, run(BUILT / "nccl_ranks", "times", flags=[*FOUR, "--gpus-per-node", n]).stdout.split())
        )
        for n in (4, 2)
    )
    at_peak_ms = 2**30 / 450e6
    for time_ms, passes in zip(one_node, (1.5, 1, 1), strict=True):
        assert 1 < time_ms / (passes * at_peak_ms) < 1.8
    assert two_nodes[1] == pytest.approx(one_node[1], rel=0.01)
    assert two_nodes[0] > 2 * one_node[0]
    assert two_nodes[2] > 4 * one_node[2]


def test_an_abort_frees_the_ranks_that_wait(run):
    warnings = run(BUILT / "nccl_ranks", "aborts", flags=FOUR).result["warnings"]
    assert re.search(r"aborted: rank [123] .* waited in ncclAllReduce .* for rank 0", str(warnings))


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_match_a_sequential_reference(run, seed):
    speed = ("1", "inf", "3")[seed % 3]
    output = run(BUILT / "nccl_causality", seed, flags=["--gpus", 3, "--host-speed", speed]).stdout
    wrong, slowed, late, waits = map(int, re.findall(r"\d+", output))
    assert wrong == 0
    assert slowed > 100
    assert late < waits / 50


def waited(call, excuse):
    return rf"rank 0 \(process \d+, GPU 0\), rank 2 .* waited in {call}.* for rank 1\b.*, which {excuse}"


# What rank 1 does instead of coming, and what the run then says.
ABSENCES = {
    "killed": waited("ncclAllReduce of 16 float32", "has ended"),
    "unborn": waited("ncclCommInitRank", "has not called it"),
    "stopped": waited("ncclAllReduce", "has not called it"),
    "blocked": waited("ncclAllReduce", "has not called it"),
    "spinning": waited("ncclAllReduce", "has not called it"),
    "dozing": waited("ncclAllReduce", "has not called it"),
    "timed_out": r"left incomplete:\s+" + waited("ncclAllReduce", "has not called it"),
    "crossed": waited("ncclAllReduce", "has it queued behind other work"),
    "kind": r"disagree.*(ncclAllReduce.*ncclBroadcast|ncclBroadcast.*ncclAllReduce)",
    "size": r"disagree.*(of 16 .*of 32 |of 32 .*of 16 )",
}
DELAYS = ["", "asleep", "compiling"]


@pytest.fixture(scope="module")
def absences(run):
    """Side by side, since each mostly waits for the launcher's patience to end."""
    with ThreadPoolExecutor(4) as pool:
        yield {
            excuse: pool.submit(run, BUILT / "nccl_absent", excuse, flags=["--gpus", 3], status=None)
            for excuse in [*ABSENCES, *DELAYS]
        }


@pytest.mark.parametrize("excuse", ABSENCES)
def test_an_absent_rank_ends_the_run_and_is_named(absences, excuse):
    done = absences[excuse].result()
    assert done.returncode != 0
    assert re.search(ABSENCES[excuse], done.stderr), done.stderr


@pytest.mark.parametrize("excuse", DELAYS)
def test_a_slow_rank_is_waited_for(absences, excuse):
    done = absences[excuse].result()
    assert done.returncode == 0, done.stderr
