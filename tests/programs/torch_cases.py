"""Integer tensor code that must give the same on a GPU as on the CPU.

A case takes `a` and `b` (6 x 8, from -9 to 9) and `i` (five distinct indices below 6). It may change them.
"""

import random

import torch
import torch.nn.functional as F


def inputs(seed):
    generator = torch.Generator().manual_seed(seed)
    a, b = (torch.randint(-9, 10, (6, 8), generator=generator) for _ in range(2))
    return a, b, torch.randperm(6, generator=generator)[:5]


def assign(tensor, key, value):
    tensor[key] = value
    return tensor


def copy_each(targets, sources):
    torch._foreach_copy_(targets, sources)
    return targets


def sort_into_columns(a, b, i):
    values, indices = a.new_empty(8, 6).t(), a.new_empty(6, 16)[:, ::2]
    return tuple(torch.sort(a, stable=True, dim=0, out=(values, indices)))


def copy_beside_stale_floats(a, b, i):
    stale = torch.empty(2, 8, device=a.device)
    return copy_each([b, stale[0], a[0, :5]], [a.flip(0), stale[1], i])[::2]


def ranks(a):
    """No ties, whose order a GPU is free to choose."""
    return a * 48 + torch.arange(48, device=a.device).view(6, 8)


# These neither wait for the GPU nor read the host's memory, so a graph can hold them.
CAPTURABLE = {
    "arithmetic": lambda a, b, i: (a + b, a - 3, 1 - a, a * 7, -a, a.abs(), a.sign(), a.add(b, alpha=2)),
    "division": lambda a, b, i: (a // 4, a % 5, a.div(3, rounding_mode="trunc"), a.fmod(4), a.gcd(b)),
    "powers": lambda a, b, i: (2**i, a**2, a.square()),
    "bits": lambda a, b, i: (a & b, a | 5, a ^ b, ~a, a << 2, a >> 1),
    "in place": lambda a, b, i: a.add_(b).mul_(3).clamp_(-20, 20).neg_().bitwise_xor_(b),
    "strided in place": lambda a, b, i: (a[::2, 1::3].add_(b[1::2, :3]), a.t()[2].sub_(1), a),
    "out": lambda a, b, i: (torch.add(a, b, out=a.new_empty(0)), torch.mul(a, 2, out=b), torch.neg(a, out=a)),
    "comparisons": lambda a, b, i: (a < b, a >= 0, a == b, a != 3, a.maximum(b), a.clamp(min=b)),
    "logic": lambda a, b, i: ((a > 0) & (b > 0), ~(a > 0), a.logical_or(b), a.logical_not()),
    "where": lambda a, b, i: (torch.where(a > b, a, b), torch.where(a > 0, a, 7), a.masked_fill(b < 0, 99)),
    "any and all": lambda a, b, i: ((a > 7).any(), (a > -9).all(), (a > 5).any(1), a.all(0, keepdim=True)),
    "sums": lambda a, b, i: (
        a.sum(),
        a.int().sum(1),
        (a > 0).sum(0),
        a.prod(0),
        a.count_nonzero(1),
        a.trace(),
    ),
    "extremes": lambda a, b, i: (a.max(), a.amin(1), *a.max(1), *a.aminmax(dim=0), a.argmax(), a.argmin(0)),
    "scans": lambda a, b, i: (a.cumsum(1), a.int().cumsum(0, dtype=torch.int32), a.cumprod(0), *a.cummax(1)),
    "scan in place": lambda a, b, i: (a.cumsum_(1), b.t().cumsum_(1), torch.cumsum(i, 0, out=a[1:, 0]), a),
    "casts": lambda a, b, i: (a.int(), a.to(torch.int8), a.bool(), a.byte(), a.short().long(), a.int() + b),
    "copies": lambda a, b, i: (
        a.clone(),
        a.t().contiguous(),
        b.copy_(a[2]),
        a.int().copy_(b),
        a.repeat(2, 1),
    ),
    "fills": lambda a, b, i: (a[1:3].fill_(4), a[:, 2].zero_(), a, torch.full_like(a, -2), b.fill_(i[1])),
    "factories": lambda a, b, i: (a.new_ones(3), a.new_zeros(7), torch.arange(3, 40, 4, device=a.device)),
    "triangles": lambda a, b, i: (a.tril(), a.triu_(1), torch.tril_indices(4, 3, device=a.device)),
    "eye": lambda a, b, i: (torch.eye(3, dtype=torch.int32, device=a.device), F.one_hot(i, 6), i.diag()),
    "joins": lambda a, b, i: (torch.cat([a, b], 1), torch.cat([a.int(), b[:0], b]), torch.stack([a, b], 2)),
    "moves": lambda a, b, i: (a.flip(1), a.roll(2, 0), F.pad(a, (1, 2), value=5), a.diff(), a.t().flatten()),
    "index": lambda a, b, i: (
        a[i],
        a[i, i],
        a[:, i.int()],
        a.index_select(1, i),
        a.take(i),
        F.embedding(i, a),
    ),
    "gather": lambda a, b, i: (a.gather(1, b.abs() % 8), a.take_along_dim(i[:, None], 0)),
    "index_put": lambda a, b, i: (assign(a, i, b[:5]), assign(b, (i, i), i * 2)),
    "accumulate": lambda a, b, i: (
        a.index_put_((i // 2,), b[:5], accumulate=True),
        b.index_add_(0, i, a[1:]),
    ),
    "index_copy": lambda a, b, i: (a.index_copy(0, i, b[:5]), a.index_fill(1, i, 0), b.put_(i, i)),
    "scatter": lambda a, b, i: (a.scatter(1, i[None], b), a.scatter(0, i[:, None], 3), a),
    "scatter_add": lambda a, b, i: (a.scatter_add_(1, b % 8, b), a.scatter_reduce(0, b % 6, b, "amax")),
    "masked_scatter": lambda a, b, i: a.masked_scatter(a > 0, b),
    "sort": lambda a, b, i: (*a.sort(stable=True), ranks(a).argsort(0, descending=True), *ranks(a).topk(3)),
    "sort out": sort_into_columns,
    "order statistics": lambda a, b, i: (*ranks(a).kthvalue(2), *ranks(a).median(1), a.median()),
    "search": lambda a, b, i: (
        torch.searchsorted(i.sort()[0], a),
        torch.bucketize(b, i.sort()[0], right=True),
    ),
    "isin": lambda a, b, i: (torch.isin(a, i), torch.isin(a, 3)),
    "foreach": lambda a, b, i: (*torch._foreach_add([a, i], 2), *copy_each([a[0], b[1].int()], [b[2], a[3]])),
    "foreach beside floats": copy_beside_stale_floats,
    "sized repeat": lambda a, b, i: a[0, :5].repeat_interleave(i * 0 + 2, output_size=10),
    "nonzero_static": lambda a, b, i: torch.nonzero_static(a > 3, size=9),
    "through floats": lambda a, b, i: (
        (a / 4).ceil().long(),
        (a.float() * 1.5).int(),
        a.bfloat16().argmax(1),
    ),
    "constant floats": lambda a, b, i: (torch.full((8,), 2.5, device=a.device) < a, a.half().sum().long()),
    "empty and scalar": lambda a, b, i: (a[:0] + 1, a[:0].sum(), a[0, 0] + b, a[1, 1].cumsum(0)),
}

SYNCHRONISING = {
    "numbers": lambda a, b, i: (a[2, 3].item(), a.sum(1).tolist(), bool((a > 8).any()), a[: i[0]]),
    "equal": lambda a, b, i: (torch.equal(a, a.clone()), torch.equal(a, b), torch.equal(a, i)),
    "nonzero": lambda a, b, i: (
        a.nonzero(),
        *torch.where(a > 4),
        (a > 99).nonzero(),
        torch.nonzero(i, out=b[:0]),
    ),
    "masks": lambda a, b, i: (a[a > 0], a.masked_select(b < 0), a[a[:, 0] > 0], a.t()[b.t() > 2]),
    "mask assignment": lambda a, b, i: (assign(a, a > 0, -1), assign(b, b > 0, b[b > 0] * 2)),
    "unique": lambda a, b, i: (*a.unique(return_inverse=True, return_counts=True), (a > 0).unique(dim=1)),
    "unique_consecutive": lambda a, b, i: (a // 5).flatten().unique_consecutive(return_counts=True),
    "bincount": lambda a, b, i: (a.abs().flatten().bincount(), i.bincount(minlength=9)),
    "repeat_interleave": lambda a, b, i: (i.repeat_interleave(i), a.repeat_interleave(2, 1), F.one_hot(i)),
    "isin by sorting": lambda a, b, i: torch.isin(a, b[b > 0].repeat(9)),
    "host operands": lambda a, b, i: (a[[1, 3]], a[i.cpu()], a + torch.tensor(4), assign(b, ([0, 2], 1), 7)),
    "uploads": lambda a, b, i: (a.t().copy_(b.cpu().t().int()), b[:, ::2].copy_(torch.arange(4)), a, b),
    "downloads": lambda a, b, i: (a[:, ::3].cpu(), a.t().to("cpu", torch.int16), a.to("cpu", torch.float32)),
    "uploaded floats": lambda a, b, i: (torch.linspace(-3, 3, 8).to(a.device) * a).round().long(),
    "float masks": lambda a, b, i: a.float()[b > 0].long(),
}

# Each takes two 6 x 8 tensors of int64 and gives one.
STEPS = [
    lambda x, y: x + y,
    lambda x, y: x * y % 101,
    lambda x, y: x.sub_(y.clone()),
    lambda x, y: x // (y.abs() + 1),
    lambda x, y: (x.int() ^ y.short()).long(),
    lambda x, y: torch.where(x > y, x, y.flip(0)),
    lambda x, y: x.cumsum(1) % 97,
    lambda x, y: x.gather(0, y % 6),
    lambda x, y: x.scatter_add(1, y % 8, y),
    lambda x, y: x[y[:, 0] % 6],
    lambda x, y: x.sort(dim=0, stable=True)[1] + y.amax(1, keepdim=True),
    lambda x, y: torch.cat([x[:2], y[2:]]).t().contiguous().t(),
    lambda x, y: assign(x, (slice(None), slice(1, None, 2)), y[:, ::2].clone()),
    lambda x, y: x.masked_fill_(y % 3 == 0, 5),
    lambda x, y: torch.maximum(x, y.roll(1, 1), out=torch.empty_like(x)),
    lambda x, y: ((x % 64).float() / 2).floor().long() - (y > 0).sum(0),
]


def random_program(seed, length=30):
    def program(a, b, i):
        choices = random.Random(seed)
        pool = [a, b]
        for _ in range(length):
            pool.append(choices.choice(STEPS)(choices.choice(pool), choices.choice(pool)))
        return pool

    return program
