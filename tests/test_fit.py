"""warptime fit, its files, and their use by the other commands."""

import csv
import gzip
import io
import json
import math
import random
import statistics
from itertools import islice

import msgpack
import pytest
from conftest import BUILD, ROOT

SAMPLE = ROOT / "tests" / "data" / "gemm-v1.model"


def shapes(seed, count):
    draw = random.Random(seed)
    return [
        (int(2 ** draw.uniform(0, 13)), 512 * draw.randint(2, 32), 512 * draw.randint(2, 32))
        for _ in range(count)
    ]


def made_up_us(m, n, k):
    """A card with half an H100's bandwidth and a third of its arithmetic."""
    return 6 + max(2 * m * n * k / 330e6, 2 * (m * k + n * k + m * n) / 1676e3)


def write_table(path, rows, gpu="h100-sxm"):
    path.write_text(
        "gpu,m,n,k,latency_us\n" + "".join(f"{gpu},{m},{n},{k},{made_up_us(m, n, k)}\n" for m, n, k in rows)
    )
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    write_table(folder / "mine.csv", shapes(1, 300))
    write_table(folder / "other.csv", shapes(2, 100))
    return folder


@pytest.fixture(scope="module")
def refined(warptime, folder):
    warptime("fit", folder / "mine.csv", "--out", folder / "mine.model")
    return folder / "mine.model"


@pytest.fixture
def predict(warptime):
    def call(table, *flags, family="gemm"):
        return list(csv.DictReader(io.StringIO(warptime("predict", family, table, *flags).stdout)))

    return call


def mean_error(rows):
    return statistics.mean(abs(float(row["predicted_us"]) / float(row["latency_us"]) - 1) for row in rows)


def test_a_few_hundred_rows_correct_other_shapes(predict, folder, refined):
    assert mean_error(predict(folder / "other.csv")) > 0.35
    assert mean_error(predict(folder / "other.csv", "--cost-model", refined)) < 0.08


def test_refining_leaves_other_gpus_and_types_alone(predict, refined, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("gpu,m,n,k,dtype\nh200-sxm,64,4096,4096,bf16\nh100-sxm,64,4096,4096,fp8\n")
    assert predict(table, "--cost-model", refined) == predict(table)


def test_a_refined_model_can_be_refined(warptime, predict, folder, refined, tmp_path):
    more = write_table(tmp_path / "more.csv", shapes(3, 300), gpu="b200")
    warptime("fit", more, "--cost-model", refined, "--out", tmp_path / "both.model")
    assert mean_error(predict(more, "--cost-model", tmp_path / "both.model")) < 0.08
    assert mean_error(predict(folder / "other.csv", "--cost-model", tmp_path / "both.model")) < 0.08


def test_a_card_from_a_spec_becomes_learned(warptime, predict, tmp_path):
    spec, model = tmp_path / "mine.json", tmp_path / "m"
    spec.write_text(json.dumps({"base": "h100-sxm", "memory_gb_per_s": 1800}))
    table = write_table(tmp_path / "t.csv", shapes(4, 200), gpu="mine")
    assert {row["provenance"] for row in predict(table, "--gpu", spec)} == {"extrapolated"}
    warptime("fit", table, "--gpu", spec, "--out", model)
    assert {row["provenance"] for row in predict(table, "--gpu", spec, "--cost-model", model)} == {"learned"}


def test_a_changed_card_does_not_pass_for_a_measured_one(predict, folder, tmp_path):
    spec = tmp_path / "h100-sxm.json"
    spec.write_text(json.dumps({"base": "h100-sxm", "tdp_w": 500}))
    assert {row["provenance"] for row in predict(folder / "other.csv", "--gpu", spec)} == {"extrapolated"}


def test_the_seed_decides_the_file(warptime, folder, tmp_path):
    def fit(seed):
        warptime("fit", folder / "mine.csv", "--from-scratch", "--seed", seed, "--out", tmp_path / "m")
        return (tmp_path / "m").read_bytes()

    assert fit(1) == fit(1) != fit(2)


def test_the_first_format_still_gives_its_predictions(predict, folder):
    """The sample is `fit --from-scratch` of mine.csv."""
    assert mean_error(predict(folder / "other.csv", "--cost-model", SAMPLE)) < 0.06


def test_the_emulator_uses_the_model(run, refined):
    program, flags = BUILD / "tests" / "cuda_streams", ["--host-speed", "inf"]
    usual = run(program, flags=flags).result
    mine = run(program, flags=[*flags, "--cost-model", refined], status=None).result
    assert usual["gpu_time_share"]["learned"] > 0.5
    assert mine["virtual_s"] > 1.5 * usual["virtual_s"]
    assert (usual["cost_model"], mine["cost_model"]) == (None, str(refined))


def with_checksum(name, version, body):
    checksum = 0xCBF29CE484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return b"".join(map(msgpack.packb, (name, version, checksum))) + body


def parts_of(data):
    unpacker = msgpack.Unpacker(io.BytesIO(data))
    name, version, _ = islice(unpacker, 3)
    return name, version, data[unpacker.tell() :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "damaged or cut short"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "damaged or cut short"),
        (lambda data: b"", "not a cost model"),
        (lambda data: b"gpu,m,n,k\n" * 9, "not a cost model"),
        (lambda data: with_checksum(parts_of(data)[0], 3, b"\x90"), "format version 3"),
        (lambda data: with_checksum(*parts_of(data)[:2], b"\x90"), "malformed"),
    ],
)
@pytest.mark.parametrize("command", ["predict", "run"])
def test_a_bad_model_is_refused(warptime, folder, tmp_path, spoil, message, command):
    bad = tmp_path / "bad.model"
    bad.write_bytes(spoil(SAMPLE.read_bytes()))
    rest = ["gemm", folder / "other.csv"] if command == "predict" else ["--", "true"]
    done = warptime(command, "--gpu", "h100-sxm", "--cost-model", bad, *rest, status=2)
    assert str(bad) in done.stderr and message in done.stderr


def test_nonsense_under_a_good_checksum_never_crashes(warptime, folder, tmp_path):
    name, version, body = parts_of(SAMPLE.read_bytes())
    draw, bad = random.Random(5), tmp_path / "bad.model"
    for _ in range(60):
        spoiled = bytearray(body)
        spoiled[draw.randrange(len(body))] = draw.randrange(256)
        bad.write_bytes(with_checksum(name, version, spoiled))
        done = warptime("predict", "gemm", folder / "other.csv", "--cost-model", bad, status=None)
        assert done.returncode in (0, 2)
        assert all(
            0 < float(row["predicted_us"]) < math.inf for row in csv.DictReader(io.StringIO(done.stdout))
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gpu,m,n,k\nt4,1,1,1\n", "latency_us"),
        ("gpu,m,n,latency_us\nt4,1,1,1\n", "t.csv:1"),
        ("gpu,m,n,k,latency_us\nt4,1,1,1,5\nt4,1,1,1,fast\n", "t.csv:3: latency_us"),
        ("gpu,m,n,k,latency_us\nt4,1,1,1,0\n", "t.csv:2: latency_us"),
        ("gpu,m,n,k,latency_us\n", "t.csv has no rows"),
        ("gpu,m,n,k,latency_us\nt4,8192,8192,8192,17\n", "t.csv:2: latency_us"),
    ],
)
def test_bad_measurements_leave_the_old_model(warptime, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    (tmp_path / "m").write_text("old")
    assert message in warptime("fit", tmp_path / "t.csv", "--out", tmp_path / "m", status=2).stderr
    assert (tmp_path / "m").read_text() == "old"


def test_the_model_cannot_replace_its_measurements(warptime, tmp_path):
    table = write_table(tmp_path / "t.csv", shapes(1, 5))
    warptime("fit", table, "--out", table, status=2)
    assert table.read_text().startswith("gpu,")


@pytest.mark.parametrize(
    ("family", "most"),
    [
        ("gemm", 0.05),
        ("attention_prefill", 0.03),
        ("attention_decode", 0.03),
        ("mla", 0.02),
        ("moe", 0.03),
        ("elementwise", 0.025),
        ("collectives", 0.025),
    ],
)
def test_the_built_in_model_still_fits_the_analytical_one(predict, shared_data, tmp_path, family, most):
    """On its own rows. A change to the formulas without a new fit shows here."""
    with gzip.open(shared_data / "kernels" / f"{family}.csv.gz", "rt") as file:
        lines = file.readlines()
    (tmp_path / "t.csv").write_text("".join([lines[0], *random.Random(0).sample(lines[1:], 10000)]))
    assert mean_error(predict(tmp_path / "t.csv", family=family)) < most


def test_a_refinement_of_format_1_gets_the_tables_that_came_later(predict, refined, tmp_path):
    name, _, body = parts_of(refined.read_bytes())
    _, stages = msgpack.unpackb(body, raw=True)
    later = (b"linear_attention", b"sparse_attention", b"all_to_all")
    unpacker = msgpack.Unpacker(io.BytesIO(body))
    unpacker.read_array_header(), unpacker.skip()
    head, kept = body[: unpacker.tell()], []
    unpacker.read_array_header()
    for stage in stages:
        start = unpacker.tell()
        unpacker.skip()
        kept += [] if stage[0] in later else [body[start : unpacker.tell()]]
    assert len(kept) == len(stages) - len(later)
    old = tmp_path / "old.model"
    old.write_bytes(
        with_checksum(name, 1, head + msgpack.Packer().pack_array_header(len(kept)) + b"".join(kept))
    )

    mine, table = refined.parent / "mine.csv", tmp_path / "linear.csv"
    assert predict(mine, "--cost-model", old) == predict(mine, "--cost-model", refined) != predict(mine)
    table.write_text(
        "gpu,kernel,family,phase,batch,query_tokens,k_heads,k_dim,v_heads,v_dim,conv_width\n"
        "b200,chunk_gated_delta_rule,gdn,prefill,2,1024,16,128,32,128,4\n"
    )
    (row,) = predict(table, "--cost-model", old, family="linear_attention")
    assert [row] == predict(table, family="linear_attention") and row["provenance"] == "learned"
    (row,) = predict(table, "--cost-model", SAMPLE, family="linear_attention")
    assert row["provenance"] == "analytical"
