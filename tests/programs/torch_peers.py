"""Two ranks that use vLLM's own collectives and share a tensor. Rank 0 prints microseconds, as JSON."""

import json
import os
import sys
from multiprocessing import Pipe
from multiprocessing.reduction import ForkingPickler

import torch
import torch.distributed as dist
import torch.multiprocessing  # Teaches pickle about CUDA tensors.
from vllm.distributed.device_communicators.custom_all_reduce import CustomAllreduce
from vllm.distributed.device_communicators.symm_mem import SymmMemCommunicator

MIB = 1 << 20


def activations(size):
    return torch.empty(size // 2, dtype=torch.bfloat16, device="cuda")


def keep_busy():
    square = torch.empty(8192, 8192, dtype=torch.bfloat16, device="cuda")
    for _ in range(20):
        square @ square


def time_us(work, before=keep_busy):
    """Both ranks queue behind equal work, so the host's time does not count."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    dist.barrier()
    if before:
        keep_busy()
        before()
    start.record()
    work()
    end.record()
    end.synchronize()
    return 1e3 * start.elapsed_time(end)


def time_gathers(custom, rank, before):
    part, whole = activations(2 * MIB), activations(4 * MIB)
    assert custom.mnnvl_multicast_ptr
    times = {
        "lamport_gather": time_us(lambda: custom.custom_all_gather(part), before),
        "lamport_scatter": time_us(lambda: custom.custom_reduce_scatter(whole), before),
        "late_barrier": time_us(lambda: (rank and keep_busy(), custom.mnnvl_handle.barrier()), before),
    }
    custom.mnnvl_multicast_ptr = 0
    return times | {
        "gather": time_us(lambda: custom.custom_all_gather(part), before),
        "scatter": time_us(lambda: custom.custom_reduce_scatter(whole), before),
    }


def time_all_reduces(rank):
    symmetric = SymmMemCommunicator(dist.group.WORLD, rank)
    custom = CustomAllreduce(dist.group.WORLD, rank, symm_mem_enabled=True)
    assert not symmetric.disabled and not custom.disabled
    small, large = activations(6 * MIB), activations(32 * MIB)
    assert custom.custom_all_reduce(large) is None
    graph = torch.cuda.CUDAGraph()
    with custom.capture(), torch.cuda.graph(graph):
        custom.custom_all_reduce(activations(6 * MIB))
    times = {
        "eager": time_us(lambda: custom.custom_all_reduce(small), graph.replay),
        "graph": time_us(graph.replay, graph.replay),
        "two_shot": time_us(lambda: symmetric.all_reduce(large), graph.replay),
        "busy": time_us(keep_busy),
        "late": time_us(lambda: (rank and keep_busy(), graph.replay()), graph.replay),
    }
    times |= time_gathers(custom, rank, graph.replay)
    symmetric.force_multimem = True
    return times | {"multimem": time_us(lambda: symmetric.all_reduce(large), graph.replay)}


def share_a_tensor(rank, pipe):
    if rank == 0:
        keep_busy()
        counts = torch.arange(4, device="cuda")
        pipe.send_bytes(ForkingPickler.dumps(counts))
        pipe.recv()
        assert counts.tolist() == [0, 10, 20, 30]
    else:
        counts = pipe.recv()
        counts *= 10
        torch.cuda.synchronize(counts.device)
        del counts
        pipe.send("done")


def main(store):
    pipes = Pipe()
    child = os.fork()  # Before CUDA starts, so that the ranks share the slow imports.
    rank = 0 if child else 1
    pipes[1 - rank].close()
    torch.cuda.set_device(rank)
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    times = time_all_reduces(rank)
    share_a_tensor(rank, pipes[rank])
    dist.barrier()
    if child:
        assert os.waitpid(child, 0)[1] == 0
        print(json.dumps(times), flush=True)
    os._exit(0)


main(sys.argv[1])
