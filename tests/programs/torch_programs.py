"""Ordinary PyTorch programs. Each has an MLP of a width of its own, which tells its products apart."""

import os

import torch
from torch_sections import run_sections

TOKENS, HIDDEN, STEPS = 2048, 4096, 5


def mlp(width):
    layers = torch.nn.Linear(HIDDEN, width, False), torch.nn.GELU(), torch.nn.Linear(width, HIDDEN, False)
    return torch.nn.Sequential(*layers).to(torch.bfloat16)


def timed(step):
    """Milliseconds a step, by events, after one to warm up."""
    step()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(STEPS):
        step()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / STEPS


def inputs():
    return torch.randn(TOKENS, HIDDEN, dtype=torch.bfloat16)


@torch.no_grad()
def eager():
    model, x = mlp(8192), inputs()
    return timed(lambda: model(x))


@torch.no_grad()
def compiled():
    model, x = torch.compile(mlp(10240)), inputs()
    return timed(lambda: model(x))


@torch.no_grad()
def graphed():
    model, x, graph = mlp(12288), inputs(), torch.cuda.CUDAGraph()
    model(x)
    with torch.cuda.graph(graph):
        model(x)
    return timed(graph.replay)


def train(model):
    optimiser, x = torch.optim.AdamW(model.parameters(), fused=True), inputs()

    def step():
        optimiser.zero_grad()
        model(x).float().square().mean().backward()
        optimiser.step()

    return timed(step)


def training():
    return train(mlp(14336))


def memory():
    before, (free_before, total) = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()
    held = torch.empty(40 * 2**30, dtype=torch.uint8)
    taken = torch.cuda.memory_allocated() - before, free_before - torch.cuda.mem_get_info()[0]
    try:
        torch.empty_like(held)
    except torch.OutOfMemoryError:
        return {"total": total, "allocated": taken[0], "taken": taken[1]}
    raise AssertionError("80 GiB did not fill the card")


def two_ranks():
    torch.distributed.init_process_group("nccl")
    step_ms = train(torch.nn.parallel.DistributedDataParallel(mlp(16384)))
    torch.distributed.destroy_process_group()
    return step_ms


rank = int(os.environ.get("LOCAL_RANK", "0"))
torch.cuda.set_device(rank)
torch.set_default_device("cuda")
run_sections([two_ranks] if "LOCAL_RANK" in os.environ else [eager, compiled, graphed, training, memory])
