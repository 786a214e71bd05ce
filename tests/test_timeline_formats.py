"""Both timeline formats, read back by other libraries than those that wrote them."""

import json
import random
import re
import struct
import subprocess
from decimal import Decimal

import pytest
from conftest import BUILD, ROOT, read_msgpack

RECORD = struct.Struct("<6qIiIHBB")  # struct wt_timeline_record
ORIGIN_NS = 5_000_000_000
NAMES = [b"plain", b'quote " slash \\ line \n', "\u00e9".encode(), b"cut \xc3"]
SHOWN_NAMES = ["plain", 'quote " slash \\ line \n', "\u00e9", "cut ?"]
KINDS = {0: ("gemm", ["m", "n", "k", "batch"]), 3: ("copy", ["bytes", "route", "pageable"])}
PROVENANCES = ["learned", "extrapolated", "analytical", "unknown"]


def random_run(count, seed):
    """A spool, and the ops that a reader should find in its timeline."""
    rng, spool, ops = random.Random(seed), bytearray(), []
    for _ in range(count):
        start, duration = rng.randrange(-(10**9), 10**12), rng.choice([0, 7, 1001, 2**33])
        shape = [rng.choice([0, 1, 4096, 2**40]) for _ in range(4)]
        gpu, pid, stream = rng.randrange(2), rng.choice([70, 71]), rng.choice([0, 2**32 - 1])
        name, kind, provenance = rng.randrange(len(NAMES)), rng.choice(list(KINDS)), rng.randrange(4)
        times = ORIGIN_NS + start, ORIGIN_NS + start + duration
        spool += RECORD.pack(*times, *shape, name, pid, stream, gpu, kind, provenance)
        op = {"gpu": gpu, "pid": pid, "stream": stream, "start_ns": start, "duration_ns": duration}
        op |= {"name": SHOWN_NAMES[name], "kind": KINDS[kind][0], "provenance": PROVENANCES[provenance]}
        if start >= 0:
            ops.append(op | {"shape": dict(zip(KINDS[kind][1], shape, strict=False))})
    return spool, ops


def write(path, spool):
    spool_path = path.with_name("spool")
    spool_path.write_bytes(spool)
    with spool_path.open("rb") as stdin:
        command = [BUILD / "tests" / "write_timeline", path, str(ORIGIN_NS), *NAMES]
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)


def read_perfetto(path):
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    threads = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert len(set(processes.values())) == len(processes)
    assert len({(pid, label) for (pid, _), label in threads.items()}) == len(threads)
    ops = []
    for event in (e for e in events if e["ph"] == "X"):
        label = f"{processes[event['pid']]}, {threads[event['pid'], event['tid']]}"
        place = re.fullmatch(
            r"GPU (?P<gpu>\d+) \(h100-sxm\), process (?P<pid>\d+), stream (?P<stream>\d+)", label
        )
        op = {key: int(number) for key, number in place.groupdict().items()}
        op |= {"start_ns": event["ts"] * 1000, "duration_ns": event["dur"] * 1000, "name": event["name"]}
        ops.append(
            op | {"kind": event["cat"], "provenance": event["args"].pop("provenance"), "shape": event["args"]}
        )
    return ops


FORMATS = pytest.mark.parametrize(("name", "read"), [("t.msgpack", read_msgpack), ("t.json", read_perfetto)])


@FORMATS
@pytest.mark.parametrize("count", [0, 1, 5000])
def test_every_op_comes_back(tmp_path, name, read, count):
    spool, ops = random_run(count, seed=count)
    assert write(tmp_path / name, spool).returncode == 0
    assert read(tmp_path / name) == ops


@FORMATS
def test_a_record_cut_short_is_left_out_with_a_warning(tmp_path, name, read):
    spool, ops = random_run(10, seed=1)
    assert "lacks its last ops" in write(tmp_path / name, spool + spool[:20]).stderr
    assert read(tmp_path / name) == ops


def test_a_damaged_spool_leaves_no_file(tmp_path):
    done = write(
        tmp_path / "t.json", RECORD.pack(ORIGIN_NS, ORIGIN_NS, 0, 0, 0, 0, len(NAMES), 1, 0, 0, 0, 0)
    )
    assert (done.returncode, "damaged" in done.stderr) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["spool"]


def test_a_truncated_file_is_noticed(tmp_path):
    path = tmp_path / "t.msgpack"
    write(path, random_run(10, seed=1)[0])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut short"):
        read_msgpack(path)


def test_a_file_of_version_1_still_opens():
    """Never write this file again: it stands for those that users have kept."""
    assert read_msgpack(ROOT / "tests" / "data" / "timeline-v1.msgpack") == random_run(6, seed=1)[1]
