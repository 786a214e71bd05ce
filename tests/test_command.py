"""The command itself: help, bad input, the lists, doctor, and how `run` looks after its processes."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAMS, ROOT

WARPTIME = str(BUILD / "bin" / "warptime")
RUN = ["run", "--gpu", "h100-sxm"]
COMMANDS = ["run", "bench", "gpus", "models", "doctor"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(warptime, command):
    assert command in warptime("--help").stdout
    text = warptime(command, "--help").stdout
    assert f"Example:\n  warptime {command}" in text


def test_version(warptime):
    assert re.fullmatch(r"warptime \d+\.\d+\.\d+\n", warptime("--version").stdout)


def test_the_tested_vllm_is_the_one_that_dev_installs():
    version = re.search(r"^vllm_version=(\S+)", (ROOT / "dev").read_text(), re.M)[1]
    assert f'WT_VLLM_VERSION "{version}"' in (ROOT / "sim/engines/vllm/vllm.h").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage"),
        (["bnech"], "Did you mean bench"),
        (["record", "--", "true"], "needs an output and a command"),
        (["run", "--", "true"], "needs --gpu"),
        (["run", "--gpu", "h100-smx", "--", "true"], "h100-sxm"),
        (RUN, "needs a command"),
        ([*RUN, "--", "no-such-program"], "command not found"),
        ([*RUN, "--", "/etc/passwd"], "not an executable file"),
        ([*RUN, "--realtime", "--host-speed", "2", "echo", "ran"], "cannot go with --realtime"),
        ([*RUN, "--json", "/no/such/folder/a.json", "echo", "ran"], "No such file"),
        ([*RUN, "--timeline", "/", "echo", "ran"], "Is a directory"),
        ([*RUN, "--timeline", "-", "echo", "ran"], "needs a file"),
        ([*RUN, "--timeline", "a.json", "--json", "a.json", "echo", "ran"], "the same file"),
        ([*RUN, "--", WARPTIME, *RUN, "echo", "ran"], "do not nest"),
        (["bench", "--gpu", "l4", "--workload", "chat"], "needs --model"),
        (["bench", "--model", "llama-3.1-8b", "--workload", "chat"], "needs --gpu"),
        (["bench", "--model", "llama-3.1-8b", "--gpu", "l4"], "--trace"),
        (["bench", "--model", "m", "--url", "nonsense", "--workload", "chat"], "not a server's address"),
    ],
)
def test_bad_input(warptime, tmp_path, arguments, message):
    done = warptime(*arguments, status=2, cwd=tmp_path)
    assert message in done.stderr
    assert done.stdout == "" and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "key", "name"), [("gpus", "gpu", "h100-sxm"), ("models", "name", "llama-3.1-8b")]
)
def test_the_table_and_the_json_list_the_same(warptime, command, key, name):
    names = [item[key] for item in json.loads(warptime(command, "--json", "-").stdout)[command]]
    rows = warptime(command).stdout.split("\n\n")[0].splitlines()[1:]
    assert name in names and names == [row.split()[0] for row in rows]


def test_doctor_passes_here(warptime):
    result = json.loads(warptime("doctor", "--json", "-").stdout)
    passed = {check["name"] for check in result["checks"] if check["status"] == "ok"}
    assert result["ok"] and passed >= {"time-jump", "audit-hook", "driver", "nvidia-smi", "python-headers"}


def test_doctor_finds_what_is_broken(tmp_path):
    place = tmp_path / "with a space"
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, place / folder, symlinks=True)
    (place / "lib" / "warptime" / "libnccl.so.2").write_text("damaged")
    command = [place / "bin" / "warptime", "doctor", "--json", "-"]
    done = subprocess.run(command, capture_output=True, env={**os.environ, "CC": "false"}, timeout=120)
    failed = {
        check["name"]: check for check in json.loads(done.stdout)["checks"] if check["status"] == "failed"
    }
    assert done.returncode == 1 and set(failed) == {"libraries", "c-compiler", "python-headers"}
    assert "libnccl" in failed["libraries"]["detail"] and all(check["remedy"] for check in failed.values())


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("exit 3", 3), ("kill -USR1 $$", 138)])
def test_run_returns_the_commands_status(run, script, status):
    assert run("sh", "-c", script, status=status).result["exit_status"] == status


def test_streams_pass_through(warptime):
    done = warptime(*RUN, "--", "sh", "-c", "cat; echo aside >&2", input="typed")
    assert done.stdout == "typed" and done.stderr.startswith("aside\n") and "h100-sxm" in done.stderr


def test_json_on_standard_output_is_alone(warptime):
    done = warptime(*RUN, "--gpus", 2, "--host-speed", "inf", "--json", "-", "--", "echo", "words")
    result = json.loads(done.stdout)
    assert "words" in done.stderr
    assert (result["schema_version"], result["gpus"], result["host_speed"], result["launches"]) == (
        1,
        2,
        "inf",
        0,
    )
    assert set(result["gpu_time_share"]) == {"learned", "extrapolated", "analytical", "unknown"}
    manual = (ROOT / "docs" / "commands.md").read_text()
    assert [key for key in result if f"`{key}`" not in manual] == []


def test_time_warps_unless_it_is_real(run):
    assert 600 <= run("sleep", 600).result["virtual_s"] < 601
    paced = run("sleep", 0.3, flags=["--realtime"]).result
    assert paced["wall_s"] >= 0.3 and paced["host_cpu_s"] is None


@pytest.mark.parametrize(
    ("step", "lags"), [("1 10", True), ("20 0", False), ("1 50 sleeps", False), ("1 10 silent", False)]
)
def test_a_host_that_cannot_keep_the_real_pace_is_named(run, step, lags):
    done = run(sys.executable, PROGRAMS / "feed_gpu.py", *step.split(), flags=["--realtime"])
    assert any("could not keep pace" in warning for warning in done.result["warnings"]) == lags
    assert ("is not keeping pace" in done.stderr) == (done.result["host_lag_s"] >= 0.1) == lags


def test_caches_are_apart_for_each_gpu_and_engine_variables_yield(run, tmp_path):
    environment = {
        **os.environ,
        "WARPTIME_CACHE": str(tmp_path),
        "TRITON_CACHE_DIR": "/real",
        "OMP_NUM_THREADS": "5",
    }
    caches, tuned = set(), set()
    for gpu in ("h100-sxm", "h200-sxm", "l4"):
        done = run("env", "-0", gpu=gpu, env=environment)
        seen = dict(line.split("=", 1) for line in done.stdout.split("\0") if line)
        listed = done.result["environment"] + done.result["engine_settings"]
        assert listed and all(seen[item["name"]] == item["value"] and item["reason"] for item in listed)
        assert seen["OMP_NUM_THREADS"] == "5" and Path(seen["TRITON_CACHE_DIR"]).is_relative_to(tmp_path)
        caches.add(seen["TRITON_CACHE_DIR"])
        tuned.add(seen["TORCHINDUCTOR_CACHE_DIR"])
    assert (len(caches), len(tuned)) == (2, 3)


def test_assumed_figures_of_a_gpu_are_a_warning(run):
    assert "estimates" in run("true", gpu="h20").result["warnings"][0]


def test_the_account_and_the_timeline_agree(run, tmp_path):
    done = run(BUILD / "tests" / "keep_account", flags=["--timeline", tmp_path / "timeline.json"])
    result = done.result
    assert (result["launches"], result["gpu_time_s"], result["peak_memory_bytes"]) == (5, 0.004, 4096)
    assert result["gpu_time_share"] == {"learned": 0, "extrapolated": 0, "analytical": 0.75, "unknown": 0.25}
    assert result["launch_share"]["unknown"] == 0.4 and result["gpu_time_by_kind_s"]["gemm"] == 0.003
    assert [op["name"] for op in result["top_ops"]] == ["product", "mystery"]
    assert [op["name"] for op in result["unknown_kernels"]] == ["mystery"]
    assert result["unsupported_calls"] == {"cuMadeUp": 2} and "cuMadeUp" in done.stderr
    assert "take care" in result["warnings"] and "25.0% of GPU time" in done.stderr
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    ops = [(event["name"], event["dur"]) for event in events if event["ph"] == "X"]
    assert ops == [("product", 1000)] * 3 + [("mystery", 500)] * 2


def test_a_fatal_error_ends_the_run_with_no_result(run):
    done = run(BUILD / "tests" / "keep_account", "the numbers are wrong", status=1)
    assert "the numbers are wrong" in done.stderr and done.result is None


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_nothing_outlives_a_run(ending):
    command = [WARPTIME, *RUN, "--", sys.executable, PROGRAMS / "stubborn_tree.py"]

    def hear_hangups():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=hear_hangups
    ) as launcher:
        made = [Path(path) for path in json.loads(launcher.stdout.readline())]
        assert all(path.exists() for path in made)
        if ending:
            launcher.send_signal(ending)
        else:
            launcher.stdin.close()
        assert launcher.wait(60) == (128 + ending if ending else 7)
    assert [path for path in made if path.exists()] == []


KEYBOARD_PROGRAM = """
import sys, time, tty
if sys.argv[1] == "interactive":
    tty.setcbreak(0)
try:
    time.sleep(0.5)
    print("ready", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(4)
    print("heard", flush=True)
    sys.exit(int(sys.stdin.read(1)))
"""


@pytest.mark.parametrize(("kind", "status"), [("interactive", 5), ("batch", 130)])
def test_ctrl_c_at_a_terminal_ends_all_but_an_interactive_command(kind, status):
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(WARPTIME, [WARPTIME, *RUN, "--realtime", sys.executable, "-c", KEYBOARD_PROGRAM, kind])
    with open(terminal, "r+b", buffering=0) as screen:
        assert b"ready" in screen.readline()
        screen.write(b"\x03")
        if kind == "interactive":
            assert b"heard" in screen.readline()
            screen.write(b"5")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == status


@pytest.mark.parametrize(
    ("flags", "words", "for_sglang"),
    [
        ([], [], False),
        ([], ["/bin/sglang", "serve"], True),
        ([], ["-m", "sglang.launch_server"], True),
        ([], ["vllm", "serve", "sglang"], False),
        ([], ["sglang_notes"], False),
        (["--engine", "sglang"], [], True),
    ],
)
def test_a_run_sets_the_variables_of_the_engine_that_it_starts(run, flags, words, for_sglang):
    names = {item["name"] for item in run("true", *words, flags=flags).result["engine_settings"]}
    assert ("NVCC_APPEND_FLAGS" in names, "VLLM_HOST_IP" in names) == (for_sglang, not for_sglang)


@pytest.mark.parametrize(
    ("gpu", "target"),
    [("a100-sxm-80gb", "80"), ("a40", "86"), ("l40s", "89"), ("h100-sxm", "90a"), ("b200", "100a")],
)
def test_sglang_keeps_the_ptx_of_the_gpus_own_capability(run, gpu, target):
    done = run("printenv", "NVCC_APPEND_FLAGS", gpu=gpu, flags=["--engine", "sglang"])
    assert done.stdout.split() == [f"-gencode=arch=compute_{target},code=compute_{target}"]
