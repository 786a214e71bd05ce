"""Kernels of the kinds that Inductor and SGLang write: their roles, integer results and counts."""

import numpy as np
import triton
import triton.language as tl
from numpy.testing import assert_array_equal
from ptx_harness import CONTROL, DERIVED, SYNTHESISED, TENSOR, bf16, f32, launch, run_cases
from triton.language.extra import libdevice

HIDDEN, INNER, QKV, TOKENS = 4096, 14336, 6144, 1000
rng = np.random.default_rng(2)


def expect(reply, role, read_bytes, write_bytes):
    found = (reply.role, reply.read_bytes, reply.write_bytes)
    wanted = (role, read_bytes, write_bytes)
    assert reply.role == role and np.allclose(found, wanted, rtol=0.1), f"{found}, not {wanted}"


@triton.jit
def embed_and_norm(ids, table, weight, out, rows, WIDTH: tl.constexpr, X: tl.constexpr, R: tl.constexpr):
    row = tl.program_id(0) * X + tl.arange(0, X)[:, None]
    live = row < rows
    token = tl.load(ids + row, live).to(tl.int64)
    token = tl.where(token < 0, token + 2000, token)
    tl.device_assert(((token >= 0) & (token < 2000)) | ~live, "index out of bounds")
    squares = tl.zeros((X, R), tl.float32)
    for start in range(0, WIDTH, R):
        x = tl.load(table + WIDTH * token + start + tl.arange(0, R)[None, :], live, other=0.0).to(tl.float32)
        squares += x * x
    scale = libdevice.rsqrt(tl.sum(squares, 1)[:, None] / WIDTH + 1e-5)
    for start in range(0, WIDTH, R):
        column = start + tl.arange(0, R)[None, :]
        x = tl.load(table + WIDTH * token + column, live, other=0.0).to(tl.float32)
        tl.store(out + WIDTH * row + column, x * scale * tl.load(weight + column).to(tl.float32), live)


def check_embedding_and_norm():
    ids, out = rng.permutation(2000)[:TOKENS].astype(np.int32), bf16(TOKENS, HIDDEN)
    for rows, tile in (TOKENS, (1, 2048)), (TOKENS, (8, 64)), (3, (1, 2048)):
        arguments = (ids, bf16(2000, HIDDEN), bf16(HIDDEN), out, rows, HIDDEN, *tile)
        reply = launch(
            embed_and_norm,
            (-(-rows // tile[0]),),
            *arguments,
            num_warps=8,
            debug=True,
            sanitize_overflow=False,
        )
        expect(reply, TENSOR, 2 * HIDDEN * (rows + 1), 2 * HIDDEN * rows)
        assert 4 <= reply.flops / (rows * HIDDEN) < 8 and not reply.guessed


@triton.jit
def silu_and_mul(gate_up, out, count, WIDTH: tl.constexpr, X: tl.constexpr):
    index = tl.program_id(0) * X + tl.arange(0, X)
    at = gate_up + index % WIDTH + 2 * WIDTH * (index // WIDTH)
    gate = tl.load(at, index < count).to(tl.float32)
    tl.store(
        out + index,
        gate * tl.sigmoid(gate) * tl.load(at + WIDTH, index < count).to(tl.float32),
        index < count,
    )


def check_silu_and_mul():
    out = bf16(TOKENS, INNER)
    reply = launch(silu_and_mul, (out.size // 1024,), bf16(TOKENS, 2 * INNER), out, out.size, INNER, 1024)
    expect(reply, TENSOR, 2 * out.nbytes, out.nbytes)


@triton.jit
def rotate(qkv, positions, angles, out, block, count, WIDTH: tl.constexpr, X: tl.constexpr):
    index = block * X + tl.arange(0, X)
    live, token, within = index < count, index // WIDTH, index % 128
    position = tl.load(positions + token, live)
    tl.device_assert(((position >= 0) & (position < 8192)) | ~live, "index out of bounds")
    low = within < 64
    at = qkv + 6144 * token + index % WIDTH
    own = tl.load(at, live).to(tl.float32)
    partner = tl.where(low, -tl.load(at + 64, live & low), tl.load(at - 64, live & ~low)).to(tl.float32)
    cos = tl.load(angles + 128 * position + within % 64, live).to(tl.float32)
    sin = tl.load(angles + 128 * position + within % 64 + 64, live).to(tl.float32)
    tl.store(out + index, own * cos + partner * sin, live)


@triton.jit
def rope_combo(qkv, positions, angles, q, k, v, tokens, X: tl.constexpr):
    block, q_blocks, k_blocks = tl.program_id(0), tl.cdiv(4096 * tokens, X), tl.cdiv(1024 * tokens, X)
    if block < q_blocks:
        rotate(qkv, positions, angles, q, block, 4096 * tokens, 4096, X)
    elif block < q_blocks + k_blocks:
        rotate(qkv + 4096, positions, angles, k, block - q_blocks, 1024 * tokens, 1024, X)
    else:
        index = (block - q_blocks - k_blocks) * X + tl.arange(0, X)
        live = index < 1024 * tokens
        tl.store(v + index, tl.load(qkv + 5120 + index % 1024 + 6144 * (index // 1024), live), live)


def check_rope_combo():
    qkv, outputs = bf16(TOKENS, QKV), (bf16(TOKENS, 4096), bf16(TOKENS, 1024), bf16(TOKENS, 1024))
    for tokens, width in (TOKENS, 1024), (TOKENS, 256), (24, 512):
        arguments = (qkv, rng.permutation(8192)[:TOKENS], bf16(8192, 128), *outputs, tokens, width)
        reply = launch(rope_combo, (tokens * QKV // width,), *arguments, debug=True, sanitize_overflow=False)
        expect(reply, TENSOR, tokens * (2 * QKV + 256 + 8), tokens * 2 * QKV)


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr):
    rows = tl.program_id(0) % (m // TILE) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(0) // (m // TILE) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, 64):
        inner = start + tl.arange(0, 64)
        total += tl.dot(tl.load(a + rows * k + inner[None, :]), tl.load(b + inner[:, None] + columns * k))
    tl.store(c + rows * n + columns, total)


def check_matmul():
    m, n, k = 1024, 2048, 1024
    reply = launch(matmul, (m * n // 64**2,), bf16(m, k), bf16(n, k), bf16(m, n), m, n, k, 64, num_stages=3)
    expect(reply, TENSOR, 2 * (m + n) * k, 2 * m * n)
    assert reply.tensor_flops == 2 * m * n * k


@triton.jit
def row_statistics(x, lengths, sums, best, doubled, ratio, ROWS: tl.constexpr):
    row = tl.arange(0, ROWS)
    length = tl.load(lengths + row)
    values = tl.load(
        x + row[:, None] * 64 + tl.arange(0, 64)[None, :], tl.arange(0, 64)[None, :] < length[:, None]
    )
    tl.store(sums + row, tl.sum(values, 1))
    tl.store(best + row, tl.argmax(values, 1))
    tl.store(doubled + row, tl.cumsum(2 * length, 0))
    tl.store(ratio + row, libdevice.floor(length.to(tl.float32) * 0.3 - 4).to(tl.int32))


def check_floats_and_integers_in_one_kernel():
    lengths, sums = rng.integers(1, 64, 128, np.int32), f32(128) + 5
    best, doubled, ratio = np.zeros((3, 128), np.int32)
    reply = launch(row_statistics, (1,), f32(128, 64), lengths, sums, best, doubled, ratio, 128)
    assert reply.role == DERIVED and (sums == 5).all() and (best == SYNTHESISED).all()
    assert_array_equal(doubled, np.cumsum(2 * lengths))
    assert_array_equal(ratio, np.floor(lengths * np.float64(np.float32(0.3)) - 4))
    assert reply.read_bytes >= 4 * lengths.sum() + lengths.nbytes and reply.write_bytes == 4 * 512


@triton.jit
def allocate_pages(before, after, free_pages, out, COUNT: tl.constexpr, MOST: tl.constexpr):
    request, others = tl.program_id(0), tl.arange(0, COUNT)
    wanted = tl.cdiv(tl.load(after + others), 16) - tl.cdiv(tl.load(before + others), 16)
    first = tl.sum(tl.where(others < request, wanted, 0))
    page = tl.arange(0, MOST)
    live = page < tl.max(tl.where(others == request, wanted, 0))
    tl.store(out + request * MOST + page, tl.load(free_pages + first + page, live), live)


def check_page_allocator():
    before, free_pages, out = rng.integers(0, 999, 256), rng.permutation(9000), np.full((256, 32), -1)
    after = before + rng.integers(0, 400, 256)
    assert launch(allocate_pages, (256,), before, after, free_pages, out, 256, 32).role == CONTROL
    wanted = -(-after // 16) + -before // 16
    assert_array_equal((out >= 0).sum(1), wanted)
    assert_array_equal(out[out >= 0], free_pages[: wanted.sum()])


@triton.jit
def transpose_and_sort(x, transposed, ordered, N: tl.constexpr):
    index = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    values = tl.load(x + index)
    tl.store(transposed + index, tl.trans(values) + 1)
    tl.store(ordered + index, tl.sort(values, 1))


def check_layout_conversions():
    for dtype, n in (np.int32, 64), (np.int32, 32), (np.int64, 16):
        x = rng.integers(-(2**30), 2**30, (n, n), dtype)
        transposed, ordered = np.zeros((2, n, n), dtype)
        assert launch(transpose_and_sort, (1,), x, transposed, ordered, n).role == CONTROL
        assert_array_equal(transposed, x.T + 1)
        assert_array_equal(ordered, np.sort(x, 1))


@triton.jit
def look_up(ids, table, out, found, X: tl.constexpr):
    index = tl.arange(0, X)
    token = tl.load(ids + index)
    tl.device_assert(token < 100, "index out of bounds")
    tl.store(out + index, tl.load(table + token) // (index - 77 + (index >= 77)))
    tl.store(found + index, (token >= 10) & (token < 60))


def check_integer_gather_with_assertion():
    ids, table = rng.integers(0, 100, 512), rng.integers(-(2**50), 2**50, 200)
    out, found, divisors = np.zeros(512, np.int64), np.zeros(512, bool), np.delete(np.arange(-77, 436), 77)
    assert launch(look_up, (1,), ids, table, out, found, 512, debug=True).role == CONTROL
    assert_array_equal(out, (table[ids] - np.fmod(table[ids], divisors)) // divisors)
    assert_array_equal(found, (ids >= 10) & (ids < 60))
    ids[300] = 150
    assert b"__assertfail" in launch(look_up, (1,), ids, table, out, found, 512, debug=True, fails=True).error


run_cases(dict(globals()))
