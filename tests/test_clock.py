"""Virtual time, as programs under `warptime run` see it."""

import json
import os
import re
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time

import pytest
from conftest import BUILD, PROGRAMS, ROOT

LIBRARY = BUILD / "lib" / "warptime" / "libwarptime-clock.so"
# What the waits of clock_hour.py report, and at which minute.
HOUR = {
    "event timed out": 2,
    "shared event timed out": 4,
    "select timed out": 6,
    "child ended": 8,
    "event set": 12,
    "shared event set": 15,
    "child killed": 18,
    "item got": 22,
    "shared item got": 25,
    "request read": 30,
    "socket timed out": 35,
    "answer read": 40,
    "server timed out": 50,
    "alarm rang": 55,
    "hour over": 60,
}


def cases(*programs, without=()):
    """The cases in the programs' own tables, as (program, case)."""
    found = [
        (program, case)
        for program in programs
        for case in re.findall(r"CASE\((\w+)\)", (PROGRAMS / f"{program}.c").read_text())
        if case not in without
    ]
    assert found
    return found


def command(program, case):
    return BUILD / "tests" / program, case


WAITS = cases(
    *("clock_waits", "clock_io", "clock_processes", "clock_endings", "clock_files", "clock_signals"),
    without=["deadlock", "gloo_ticks", "after_work", "then_count_ticks", "then_read_signals"],
)
SHORT = [("clock_waits", "contention"), ("clock_io", "causality"), ("clock_processes", "killed_children")]


def check_hour(output):
    reports = json.loads(output)
    assert [name for name, _ in reports] == list(HOUR)
    for name, seconds in reports:
        assert 0 <= seconds - 60 * HOUR[name] < 1, name


@pytest.mark.parametrize(
    ("program", "case"),
    [*WAITS, ("clock_io", "gloo_ticks"), ("clock_host", "device_waits"), ("clock_host", "holding")],
)
def test_calls_follow_virtual_time(run, program, case):
    assert run(*command(program, case)).stdout == "passed\n"


@pytest.mark.parametrize(("program", "case"), [*SHORT, ("clock_host", "real_pace")])
def test_calls_work_at_the_real_pace(run, program, case):
    assert run(*command(program, case), flags=["--realtime"]).stdout == "passed\n"


def change_pace_during(*program):
    launcher = [BUILD / "tests" / "clock_pace", LIBRARY.name, "3", *program]
    environment = {**os.environ, "LD_LIBRARY_PATH": str(LIBRARY.parent)}
    return subprocess.run(
        launcher, env=environment, stdout=subprocess.PIPE, text=True, timeout=120, check=True
    ).stdout


@pytest.mark.parametrize(("program", "case"), WAITS)
def test_waits_keep_their_deadlines_when_the_pace_changes(program, case):
    assert change_pace_during(*command(program, case)) == "passed\n"


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_an_hour_of_python_waits_ends_in_order(run, start_method):
    done = run(sys.executable, PROGRAMS / "clock_hour.py", start_method)
    check_hour(done.stdout)
    assert 3600 <= done.result["virtual_s"] < 3660


def test_an_hour_of_python_waits_survives_changes_of_pace():
    check_hour(change_pace_during(sys.executable, PROGRAMS / "clock_hour.py", "fork"))


@pytest.mark.engine
def test_uvloop_and_zmq(run, engine_bin, tmp_path):
    times = json.loads(
        run(engine_bin / "python", PROGRAMS / "clock_zmq.py", "ipc://core", cwd=tmp_path).stdout
    )
    assert times["sleep"] == pytest.approx(3600, abs=1)
    assert 500 <= times["steps"] < 510
    assert times["least_delay"] > 0
    assert 10 <= times["timeouts"] < 10.5


def host_costs(run, speed, case="costs"):
    lines = run(*command("clock_host", case), flags=["--host-speed", speed]).stdout.splitlines()
    return {name: float(seconds) for name, seconds in map(str.split, lines[:-1])}


def test_host_time_is_cpu_time_however_few_cores_there_are(run):
    costs = host_costs(run, 1)
    assert 0.005 < costs["computing"] < 0.25  # 0.05 s on this CPU, however it compares with the reference.
    assert 0.25 < costs["parallel"] / costs["computing"] < 4  # Twelve at once.
    assert costs["own"] < 0.01
    assert costs["charged"] == pytest.approx(0.2, abs=0.01)


def test_host_speed_divides_host_time(run):
    normal, fast, instant = (host_costs(run, speed) for speed in (1, 100, "inf"))
    assert 25 < normal["computing"] / fast["computing"] < 400
    assert fast["charged"] == pytest.approx(0.002, abs=0.0001)
    assert max(instant.values()) < 0.001


@pytest.mark.parametrize("speed", [500, "inf"])
def test_a_fast_host_stays_fast_beside_loops_that_only_wait(run, speed):
    costs = host_costs(run, speed, "costs_near_loops")
    assert len(costs) == 3 and max(costs.values()) < 0.002, costs  # Each is 0.05 s or more at speed 1.


def test_polling_loops_end_on_an_infinitely_fast_host(run):
    assert run(*command("clock_processes", "spinners"), flags=["--host-speed", "inf"]).stdout == "passed\n"


def test_files_are_not_from_the_future_on_a_fast_host(run):
    assert run(*command("clock_files", "after_work"), flags=["--host-speed", "inf"]).stdout == "passed\n"


def test_files_keep_their_real_times_at_the_real_pace(run, tmp_path):
    script = "touch file; sleep 0.3; stat -c %.9Y file"
    seen = run("sh", "-c", script, flags=["--realtime"], cwd=tmp_path).stdout
    assert int(seen.replace(".", "")) == (tmp_path / "file").stat().st_mtime_ns


def test_a_deadlock_fails_and_says_who_waits_for_what(run):
    errors = run(*command("clock_processes", "deadlock"), status=1).stderr
    assert "deadlock" in errors
    assert re.search(r"clock_processes \(process \d+, thread \d+\) waits for a mutex at 0x", errors)
    assert re.search(r"waits for descriptor \d+, pipe:", errors)


def start(*program):
    launcher = [BUILD / "bin" / "warptime", "run", "--gpu", "h100-sxm", "--", *program]
    return subprocess.Popen(launcher, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_waiting_for_the_outside_is_not_a_deadlock():
    with start("cat") as launcher:
        time.sleep(3)  # Longer than a deadlock takes to be reported.
        assert launcher.communicate("late\n", timeout=60)[0] == "late\n"
        assert launcher.returncode == 0


class LateEcho(socketserver.BaseRequestHandler):
    def handle(self):
        is_datagram = isinstance(self.request, tuple)
        seconds = self.request[0] if is_datagram else self.request.recv(99)
        time.sleep(float(seconds))
        if is_datagram:
            self.request[1].sendto(seconds, self.client_address)
        else:
            self.request.send(seconds)
            self.request.recv(1)  # It stays open.


STREAM_CASES = "blocking copied inherited timed_by_another_thread between_sleeps through_stdio event_loop"


@pytest.mark.parametrize(
    ("kind", "case"),
    [
        *(("TCP", case) for case in [*STREAM_CASES.split(), "slow_event_loop"]),
        *(("UnixStream", "blocking"), ("UnixStream", "event_loop"), ("UDP", "datagram")),
    ],
)
def test_a_server_outside_the_run_gets_the_time_to_answer(run, tmp_path, monkeypatch, kind, case):
    monkeypatch.chdir(tmp_path)
    address = "server" if kind == "UnixStream" else ("127.0.0.1", 0)
    with getattr(socketserver, f"{kind}Server")(address, LateEcho) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        done = run(sys.executable, PROGRAMS / "clock_outside.py", case, json.dumps(server.server_address))
    asked_s, took_s = map(float, done.stdout.split())
    assert asked_s - 3 < took_s < 60 and done.result["virtual_s"] > 3600


SERVER_OF_OUTSIDERS = """
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
link = listener.accept()[0]
link.settimeout(60)
link.send(link.recv(1))
"""


def test_a_client_outside_the_run_gets_the_time_to_ask():
    with (
        start(sys.executable, "-c", SERVER_OF_OUTSIDERS) as launcher,
        socket.create_connection(("127.0.0.1", int(launcher.stdout.readline()))) as link,
    ):
        time.sleep(0.2)
        link.send(b"x")
        assert link.recv(1) == b"x"


def test_a_pipe_from_outside_the_run_gets_the_time_to_fill():
    with start("bash", "-c", "echo ready; read -t 60 line; echo $line") as launcher:
        assert launcher.stdout.readline() == "ready\n"
        time.sleep(0.2)
        assert launcher.communicate("late\n", timeout=60)[0] == "late\n"


def test_a_named_pipe_from_outside_the_run_gets_the_time_to_fill(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    time.sleep(0.05)  # It is older than the run by a tick of the kernel's.
    with start("bash", "-c", 'echo ready; read -t 60 line <>"$0"; echo $line', tmp_path / "pipe") as launcher:
        assert launcher.stdout.readline() == "ready\n"
        time.sleep(0.2)
        with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
            pipe.write(b"late\n")
            assert launcher.communicate(timeout=60)[0] == "late\n"


def test_time_does_not_leap_while_the_output_is_held_up():
    with start("timeout", "60", "head", "-c", "1000000", "/dev/zero") as launcher:
        assert launcher.stdout.read(1)
        time.sleep(0.2)
        assert len(launcher.stdout.read()) == 999_999


INSIDE_PEERS = """
import socket
for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, ""):
    for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
        server, client = socket.socket(family, kind), socket.socket(family, kind)
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        client.connect(server.getsockname())
        client.send(b"x")
        served = server.accept()[0] if kind == socket.SOCK_STREAM else server
        served.recv(1)
        for end in client, served, *socket.socketpair(type=kind):
            end.settimeout(600)
            try:
                end.recv(1)
            except TimeoutError:
                print("timed out")
"""


def test_waits_for_peers_inside_the_run_are_jumped_over(run):
    assert run(sys.executable, "-c", INSIDE_PEERS).stdout == "timed out\n" * 16


IDLE_SERVER = """
import select, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
ticks = 0
while not select.select([listener, sys.stdin], [], [], 0.01)[0]:
    ticks += 1
    if ticks == 200_100:
        print("idle", flush=True)
print(ticks)
"""


def test_an_idle_server_stops_racing():
    with start(sys.executable, "-c", IDLE_SERVER) as launcher:
        assert launcher.stdout.readline() == "idle\n"
        time.sleep(1)
        assert int(launcher.communicate("\n", timeout=60)[0]) < 205_000


ORPHAN = """
import signal, sys, threading, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
reader = threading.Thread(target=sys.stdin.readline)
reader.start()
print(time.monotonic(), flush=True)
reader.join()
time.sleep(0.1)
print(time.monotonic(), flush=True)
"""


def test_processes_go_on_when_the_launcher_is_killed():
    with start(sys.executable, "-c", ORPHAN) as launcher:
        before = float(launcher.stdout.readline())
        launcher.send_signal(signal.SIGKILL)
        launcher.wait()
        assert float(launcher.communicate("\n", timeout=60)[0]) >= before + 0.1


@pytest.mark.parametrize("clock", [None, "/proc/self/fd/999"], ids=["no run", "a run that is over"])
def test_outside_a_run_the_library_changes_nothing(clock):
    environment = {"LD_LIBRARY_PATH": str(LIBRARY.parent), "LD_PRELOAD": LIBRARY.name}
    if clock:
        environment["WARPTIME_CLOCK"] = clock
    script = "import threading, time; threading.Event().wait(0.2); print(time.monotonic())"
    before = time.monotonic()
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert before + 0.2 <= float(done.stdout) <= time.monotonic()
    assert done.stderr == b""


def exports(library):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


def test_only_the_interface_and_libc_names_are_exported():
    interface = set(re.findall(r"\b(wt_clock_\w+)\(", (ROOT / "sim/emulator/clock/clock.h").read_text()))
    replaced = set(re.findall(r"\b(\w+);", (ROOT / "intercept/libc/exports.map").read_text()))
    libc = re.search(r"libc\.so\.6 => (.+) \(", subprocess.check_output(["ldd", LIBRARY], text=True))[1]
    assert exports(LIBRARY) == interface | replaced | {"wt_clock_pending"}
    assert replaced <= exports(libc)
