"""Full disks, killed launchers, taken ports, damaged caches and the limits of docs/limits.md."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BUILD, records
from slurm_cluster import wait_for
from test_bench import ENGINE

WARPTIME = BUILD / "bin" / "warptime"
TARGET = ["--model", "llama-3.2-1b", "--gpu", "h100-sxm"]
CHAT = [*TARGET, "--workload", "chat", "--num-prompts", "200", "--request-rate", "5"]
PLAN = ["plan", *CHAT, "--slo", "ttft:p99:1000"]
PRODUCTS = BUILD / "tests" / "cuda_recorded"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["estimate", *CHAT, "--json"], []),
        ([*PLAN, "--csv"], []),
        ([*PLAN, "--report"], []),
        (["run", "--gpu", "l40s", "--timeline"], ["--", PRODUCTS]),
        (["run", "--gpu", "l40s", "--", WARPTIME, "record", "--out"], ["--", PRODUCTS]),
        (["fit", Path(__file__).parent / "data" / "recording-v1.csv", "--out"], []),
    ],
    ids=["result", "table", "report", "timeline", "recording", "model"],
)
def test_a_full_disk_leaves_the_earlier_file(tmp_path, before, after):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=4k disk "$0"'
    if subprocess.run([*private, mount, tmp_path], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    script = f'{mount}; echo earlier >"$0/out"; "$@" >/dev/null; echo $?; ls -A "$0"; cat "$0/out"'
    command = [*private, script, tmp_path, WARPTIME, *before, tmp_path / "out", *after]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "out", "earlier"]
    assert f"{tmp_path}/out: No space left on device" in done.stderr


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_killed_bench_leaves_no_process_and_no_folder(engine_environment, tmp_path):
    script = (
        (tmp_path / "vllm")
        .read_text()
        .replace("exec", f"(trap '' TERM; exec sleep 999) & echo $! >{tmp_path}/worker\nexec")
    )
    (tmp_path / "vllm").write_text(script)
    with subprocess.Popen(
        [WARPTIME, *ENGINE], env=engine_environment | {"SERVER_FAULT": "never ready"}
    ) as bench:
        (start,) = wait_for(lambda: (tmp_path / "record").exists() and records(tmp_path))
        pids, scratch = (
            [start["pid"], int((tmp_path / "worker").read_text())],
            Path(start["environment"]["TMPDIR"]),
        )
        assert all(map(is_running, pids)) and scratch.stat().st_mode & 0o777 == 0o700
        bench.kill()
    wait_for(lambda: not any(map(is_running, pids)) and not scratch.exists(), 30)


def test_a_killed_bench_leaves_no_shared_memory(engine_environment, tmp_path):
    """It is killed in its second load, since it looks for such memory as each one ends."""
    command = [WARPTIME, *ENGINE, "--num-prompts", "50", "--request-rate", ",".join(map(str, range(1, 100)))]
    record = tmp_path / "record"
    with subprocess.Popen(command, env=engine_environment | {"SERVER_FAULT": "leaks memory"}) as bench:
        wait_for(lambda: record.exists() and record.read_text().count('"max_tokens": 99') > 50)
        shared = Path(json.loads(record.read_text().partition("\n")[0])["shared"])
        assert shared.exists()
        bench.kill()
    wait_for(lambda: not shared.exists(), 30)


def test_a_taken_port_is_named(warptime, engine_environment, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = warptime(*ENGINE, "--", "--port", port, env=engine_environment, status=1).stderr
    assert f"127.0.0.1:{port}: Address already in use" in said and not (tmp_path / "record").exists()


def test_two_runs_at_once_mend_a_damaged_cache(warptime, engine_environment):
    folder = Path(warptime("model-folder", *ENGINE[1:3], env=engine_environment).stdout.strip())
    whole = {path: path.read_bytes() for path in folder.iterdir()}
    for path, data in whole.items():
        path.write_bytes(data[: len(data) // 2])

    def bench(count):
        done = warptime(*ENGINE, "--num-prompts", count, "--json", "-", env=engine_environment)
        return json.loads(done.stdout)["completed"]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(bench, (3, 5))) == [3, 5]
    assert {path: path.read_bytes() for path in folder.iterdir()} == whole


def test_a_runs_shared_memory_is_private(run):
    assert run("sh", "-c", 'stat -L -c %a "$WARPTIME_CLOCK" "$WARPTIME_DEVICE"').stdout.split() == [
        "600",
        "600",
    ]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        (
            "--trace",
            "arrived_at,num_prefill_tokens,num_decode_tokens\n" + "1" * (1 << 20) + ",1,1\n",
            "file:2: ",
        ),
        ("--trace", '{"input_length": 16777217, "output_length": 1}\n', "16777216"),
        ("--trace", '{"a":' * 2049, "depth"),
        ("--model", '{"a":' * 2049, "depth"),
        ("--gpu", "[" * 2049, "depth"),
        ("--cost-model", "0" * (64 << 20), "64 MiB"),
    ],
    ids=["line", "tokens", "nested trace", "nested config", "nested spec", "cost model"],
)
def test_a_file_beyond_a_limit_is_refused(warptime, tmp_path, option, text, message):
    (tmp_path / "file").write_text(text)
    load = [] if option == "--trace" else ["--workload", "chat"]
    assert message in warptime("estimate", *TARGET, *load, option, tmp_path / "file", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["estimate", *CHAT, "--num-prompts", 10**7 + 1], "to 10000000"),
        (["estimate", *CHAT, "--request-rate", ",".join("1" * 101)], "more than 100 rates"),
        (["estimate", *CHAT, "--request-rate", 1e-6], "the limit is 400"),
        (["estimate", *CHAT, "--tp", 1025], "to 1024"),
        (["estimate", *CHAT, "--replicas", 100001], "to 100000"),
        (["run", "--gpu", "l4", "--gpus", 65, "--", "true"], "to 64"),
    ],
)
def test_an_option_beyond_a_limit_is_refused(warptime, words, message):
    assert message in warptime(*words, status=2).stderr


def test_a_model_beyond_a_limit_is_refused(step, tiny):
    assert "to 1024" in step(tiny(num_hidden_layers=1025), status=2)
    assert "to 8192" in step(tiny(num_attention_heads=8193), status=2)
    assert "1048576" in step(tiny(intermediate_size=2**20 + 1), status=2)
