"""vLLM's own rejection sampler and LoRA kernels, on a virtual GPU."""

import torch
from torch_sections import run_sections
from vllm.lora.ops.triton_ops import LoRAKernelMeta, lora_expand, lora_shrink
from vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils import rejection_sample

REQUESTS, TOKENS, VOCABULARY = 4000, 3, 2048


def sample(rates, drafted=TOKENS, first_seed=0, placeholder_at=None):
    """How many requests had 0, 1, ... of their drafts accepted."""
    rows = drafted + 1
    drafts = (torch.arange(REQUESTS * rows, dtype=torch.int32) % 100).view(REQUESTS, rows)
    if placeholder_at is not None:
        drafts[:, 1 + placeholder_at] = -1
    states, positions = torch.arange(REQUESTS, dtype=torch.int32), torch.arange(rows).repeat(REQUESTS)
    tokens, counts = rejection_sample(
        torch.empty(REQUESTS * rows, VOCABULARY, device="cuda"),
        None,
        drafts.flatten().cuda(),
        (rows * torch.arange(REQUESTS + 1, dtype=torch.int32)).cuda(),
        (500 + positions).cuda(),
        states.cuda(),
        states.repeat_interleave(rows).cuda(),
        positions.int().cuda(),
        torch.ones(REQUESTS).cuda(),
        (first_seed + states.long()).cuda(),
        TOKENS,
        None if rates is None else torch.tensor(rates).cuda(),
    )
    tokens, accepted = tokens.cpu(), counts.cpu().long() - 1
    kept = torch.arange(drafted) < accepted[:, None]
    assert torch.equal(tokens[:, :drafted][kept], drafts[:, 1:][kept].long())
    last = tokens.gather(1, accepted[:, None])
    assert last.min() >= VOCABULARY // 4 and last.max() < VOCABULARY // 2
    return torch.bincount(accepted, minlength=TOKENS + 1).tolist()


def acceptance():
    rates = [0.9, 0.5, 0.2]
    return {
        "given": sample(rates),
        "again": sample(rates),
        "other_seeds": sample(rates, first_seed=REQUESTS),
        "all": sample([1.0] * TOKENS),
        "none": sample([0.0] * TOKENS),
        "short": sample([1.0] * TOKENS, drafted=1),
        "placeholder": sample([1.0] * TOKENS, placeholder_at=2),
        "no_rate": sample(None),
    }


def replays_us(tokens, slots, rank, assignments):
    """Replays one graph of a fused QKV's adapters, with so many tokens on so many adapters each time."""
    hidden, widths = 8192, (8192, 1024, 1024)

    def empty(*sizes, dtype=torch.bfloat16):
        return torch.empty(sizes, dtype=dtype, device="cuda")

    a, b = [empty(slots, 1, rank, hidden) for _ in widths], [empty(slots, 1, n, rank) for n in widths]
    x, y, shrunk = (
        empty(tokens, hidden),
        empty(tokens, sum(widths)),
        empty(3, tokens, rank, dtype=torch.float32),
    )
    ballast = empty(65536, 65536)
    meta = LoRAKernelMeta.make(slots, tokens, "cuda")

    def assign(adapted_tokens, adapter_count):
        index = torch.arange(tokens, dtype=torch.int32)
        meta.prepare_tensors(torch.where(index < adapted_tokens, index % adapter_count, -1).cuda())

    def forward():
        lora_shrink(x, a, shrunk, *meta.meta_args(tokens, False), 1.0)
        lora_expand(shrunk, b, y, *meta.meta_args(tokens, False), offset_start=0, add_inputs=True)

    def replay_us(*assignment):
        assign(*assignment)
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        ballast @ ballast  # Keeps the GPU behind the host, whose time would otherwise count.
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return 1000 * start.elapsed_time(end)

    assign(tokens, slots)
    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()
    return [replay_us(*assignment) for assignment in assignments]


def adapters():
    return replays_us(128, 16, 128, [(16, 1), (16, 16), (16, 1)])


def tokens():
    return replays_us(2048, 1, 32, [(16, 1), (2048, 1)])


run_sections([acceptance, adapters, tokens])
