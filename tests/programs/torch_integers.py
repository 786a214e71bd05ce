"""Checks integer tensor code on the GPU against the CPU, in every way that an engine runs it."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch_cases import CAPTURABLE, SYNCHRONISING, inputs, random_program
from torch_sections import assert_same, run_sections

GRAPHABLE = CAPTURABLE | {f"program {seed}": random_program(seed) for seed in range(20)}
ALL = GRAPHABLE | SYNCHRONISING


def on_gpu(seed):
    return [tensor.cuda() for tensor in inputs(seed)]


def check_all(seed):
    for name, case in ALL.items():
        assert_same(case(*on_gpu(seed)), case(*inputs(seed)), name)


def eager():
    check_all(1)


def inference_mode():
    with torch.inference_mode():
        check_all(2)


def threads():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check_all, (3, 4)))


def side_streams():
    """A host function behind a long kernel holds back the writing of the inputs, and so each case."""
    launch_on_host, harmless = ctypes.CDLL("libcudart.so.13").cudaLaunchHostFunc, ctypes.CDLL(None).getpid
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    big = torch.empty(8192, 8192, dtype=torch.bfloat16, device="cuda")
    for name, case in ALL.items():
        operands, sources = on_gpu(0), on_gpu(5)
        with torch.cuda.stream(first):
            big @ big @ big @ big
            assert launch_on_host(ctypes.c_void_p(first.cuda_stream), harmless, None) == 0
            torch._foreach_copy_(operands, sources)
        second.wait_stream(first)
        with torch.cuda.stream(second):
            got = case(*operands)
        second.synchronize()
        assert_same(got, case(*inputs(5)), name)


def graph_replay():
    for name, case in GRAPHABLE.items():
        operands, graph = on_gpu(0), torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            try:
                got = case(*operands)
            finally:
                graph.capture_end()
        assert_same(operands, inputs(0), f"{name}, before any replay")
        for seed in (6, 7):
            torch._foreach_copy_(operands, on_gpu(seed))
            graph.replay()
            assert_same(got, case(*inputs(seed)), name)


def compiled():
    def lengths(a, b, i):
        kept = torch.where(a > b, a, b * 2) + i.sum()
        return kept, kept.sum(1), a[i] % 3 == 0, torch.searchsorted(i.sort()[0], a)

    fast = torch.compile(lengths, fullgraph=True, dynamic=True)
    for seed in (8, 9):
        assert_same(fast(*on_gpu(seed)), lengths(*inputs(seed)))


def unseen_by_modes():
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **kwargs or {})

    seen = []
    a, b, _ = on_gpu(10)
    with Recorder():
        total = a + b
    assert seen == [torch.ops.aten.add.Tensor]
    assert_same(total, inputs(10)[0] + inputs(10)[1])
    with FakeTensorMode() as mode:
        assert (mode.from_tensor(a).cumsum(0) + 1).shape == a.shape


def python_custom_op():
    @torch.library.custom_op("warptime_test::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    assert_same(double(on_gpu(11)[0]), inputs(11)[0] * 2)
    assert "registered by warptime" not in torch._C._dispatch_dump("warptime_test::double")


def large_tensors():
    """Beyond the size that the core copies, and large enough for the CPU's kernels to want more threads."""
    host = torch.arange(1 << 20) * 3
    pinned = torch.empty_like(host).pin_memory()
    device = host.cuda()
    pinned.copy_(device.clone() + 1, non_blocking=True)
    torch.cuda.synchronize()
    assert_same(pinned, host + 1)
    assert_same(pinned.cuda(non_blocking=True).int().cumsum(0), (host + 1).cumsum(0))
    assert_same(device.view(1024, -1).t()[::2], host.view(1024, -1).t()[::2])


def no_thread_teams():
    """A team belongs to the thread that starts it, so a new thread would add one."""

    def count_new_threads():
        torch.set_num_threads(4)
        before = len(os.listdir("/proc/self/task"))
        values = torch.arange(1 << 20, device="cuda")
        square = values[: 128 * 128].view(128, 128).float()
        assert (values * 2).sum().item() == (1 << 20) * ((1 << 20) - 1)
        assert ((square.cos() @ square.sin()).abs() <= 128).all()
        assert torch.get_num_threads() == 4
        return len(os.listdir("/proc/self/task")) - before

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(count_new_threads).result() == 0


def random_integers():
    def draw():
        return torch.randint(5, 50, (500,), device="cuda").cpu(), torch.randperm(300, device="cuda").cpu()

    torch.manual_seed(1)
    cpu_state = torch.get_rng_state()
    (numbers, order), (other_numbers, other_order) = draw(), draw()
    assert torch.equal(torch.get_rng_state(), cpu_state)
    assert numbers.min() >= 5 and numbers.max() < 50 and numbers.unique().numel() > 30
    assert_same(order.sort()[0], torch.arange(300))
    assert not torch.equal(numbers, other_numbers) and not torch.equal(order, other_order)
    torch.manual_seed(1)
    assert_same(draw(), (numbers, order))


def histogram():
    a = on_gpu(12)[0].abs()
    assert_same(a.histc(10, 0, 10), inputs(12)[0].abs().flatten().bincount(minlength=10))


run_sections(
    [
        eager,
        inference_mode,
        threads,
        side_streams,
        graph_replay,
        compiled,
        unseen_by_modes,
        python_custom_op,
        large_tensors,
        no_thread_teams,
        random_integers,
        histogram,
    ]
)
