"""vLLM's kernels for experts and attention, called one at a time. Each case has widths or heads of its own,
by which the test finds it in the timeline."""

import time

import torch
import triton
import triton.language as tl
from torch_sections import run_sections
from vllm import _custom_ops as ops
from vllm.model_executor.layers.fused_moe.config import fp8_w8a8_moe_quant_config
from vllm.model_executor.layers.fused_moe.experts.marlin_moe import fused_marlin_moe
from vllm.model_executor.layers.fused_moe.fused_moe import fused_experts
from vllm.model_executor.layers.fused_moe.moe_align_block_size import moe_align_block_size
from vllm.scalar_type import scalar_types
from vllm.v1.attention.ops import flashmla
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd
from vllm.v1.attention.ops.triton_unified_attention import unified_attention
from vllm.vllm_flash_attn import flash_attn_varlen_func

HIDDEN, EXPERTS, TOP_K, FP8 = 1024, 16, 2, torch.float8_e4m3fn
# A graph is captured with the first lengths and replayed with the others. 0 is a padding row.
CONTEXTS = [[1, 1, 1], [700, 90, 0], [4000, 91, 5]]


def empty(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="cuda")


def integers(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def replay(call, tensor, values):
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    for value in values:
        tensor.copy_(torch.tensor(value, dtype=tensor.dtype))
        graph.replay()


def choose(tokens, is_padding=None):
    weights, ids = empty(tokens, TOP_K, dtype=torch.float32), empty(tokens, TOP_K, dtype=torch.int32)
    ops.topk_softmax(weights, ids, torch.empty_like(ids), empty(tokens, EXPERTS), is_padding=is_padding)
    return weights, ids


def experts(tokens, width, choices=None, local=EXPERTS, dtype=torch.bfloat16, **options):
    up, down = empty(local, 2 * width, HIDDEN, dtype=dtype), empty(local, HIDDEN, width, dtype=dtype)
    weights, ids = choices or choose(tokens)
    fused_experts(empty(tokens, HIDDEN), up, down, weights, ids, global_num_experts=EXPERTS, **options)


def sorted_experts():
    experts(48, 512)


def unsorted_experts():
    experts(2, 640)


def half_of_the_experts():
    experts(48, 768, local=8, expert_map=integers([*range(8), *[-1] * 8]))


def block_scaled_experts():
    scales = [empty(EXPERTS, *shape, dtype=torch.float32) for shape in ((14, 8), (8, 7))]
    experts(48, 896, dtype=FP8, quant_config=fp8_w8a8_moe_quant_config(*scales, block_shape=[128, 128]))


def marlin_experts():
    width = 1152
    shapes = (HIDDEN, 2 * width), (width, HIDDEN)
    packed = [empty(EXPERTS, k // 16, 2 * n, dtype=torch.int32) for k, n in shapes]
    scales = [empty(EXPERTS, k // 128, n) for k, n in shapes]
    fused_marlin_moe(empty(48, HIDDEN), *packed, None, None, *scales, *choose(48), scalar_types.uint4b8.id)


def padded_experts():
    is_padding = torch.zeros(48, dtype=torch.bool, device="cuda")
    masks = [[token >= real for token in range(48)] for real in (3, 40, 0)]
    replay(lambda: experts(48, 1280, choose(48, is_padding)), is_padding, masks)


def stale_choices():
    garbage = torch.randint(16, 2**31 - 1, (48, TOP_K), dtype=torch.int32).cuda()
    experts(48, 1408, (empty(48, TOP_K, dtype=torch.float32), garbage))


def grouped_choices():
    is_padding = torch.tensor([False, True, False], device="cuda")
    scores, bias = empty(3, 256, dtype=torch.float32), empty(256, dtype=torch.float32)
    return [
        ops.grouped_topk(scores, *groups, 8, True, 2.5, bias, 1, is_padding)[1].tolist()
        for groups in ((8, 4), (16, 4), (1, 1))
    ]


def sorting():
    ids, local_ids = integers([[3, 0], [-1, -1], [3, 1], [2, 3]]), integers([0, -1, 1, 2])
    rows, blocks, used = moe_align_block_size(ids, 2, 4, local_ids, ignore_invalid_experts=True)
    return rows[: used.item()].tolist(), blocks[: used.item() // 2].tolist()


def decodes(call):
    """`call` takes the lengths and a table of pages of 64 tokens."""
    lengths, table = integers(CONTEXTS[0]), torch.zeros(3, 64, dtype=torch.int32, device="cuda")
    replay(lambda: call(lengths, table), lengths, CONTEXTS[1:])


def flash(q, k, v, **options):
    offsets = integers(range(4))

    def call(lengths, table):
        flash_attn_varlen_func(
            q,
            k,
            v,
            1,
            offsets,
            4096,
            seqused_k=lengths,
            block_table=table,
            causal=True,
            fa_version=3,
            **options,
        )

    decodes(call)


def fp8_cache():
    cache = empty(8, 64, 8, 128, dtype=FP8)
    flash(empty(3, 32, 128, dtype=FP8), cache, cache)


def flash_latent():
    cache = empty(8, 64, 1, 576)
    flash(empty(3, 128, 64), cache[..., 512:], cache[..., :512], q_v=empty(3, 128, 512))


def flashmla_fp8():
    q, cache, scale = empty(3, 1, 64, 576, dtype=FP8), empty(8, 64, 1, 576, dtype=FP8), empty(1).float()

    def call(lengths, table):
        plan = flashmla.get_mla_metadata_dense_fp8(lengths, 64, 1)
        flashmla.flash_mla_with_kvcache_fp8(q, cache, table, lengths, 512, *plan, None, True, scale, scale)

    decodes(call)


def triton_latent():
    q, cache, out, scale = empty(3, 16, 576), empty(8, 64, 1, 576), empty(3, 16, 512), empty(1).float()
    sums, parts = empty(3, 16, dtype=torch.float32), empty(3, 16, 4, 513, dtype=torch.float32)

    def call(lengths, table):
        arguments = q, cache, cache[..., :512], out, sums, table, lengths, parts, 4, 1.0, 64
        decode_attention_fwd(*arguments, k_scale=scale, v_scale=scale, is_mla=True)

    decodes(call)


def triton_window():
    q, cache, offsets = empty(3, 8, 128), empty(8, 64, 2, 128), integers(range(4))

    def call(lengths, table):
        arguments = q, cache, cache, torch.empty_like(q), offsets, 1, lengths, 4096, 1.0, True, (127, 0)
        unified_attention(*arguments, table, 0, None, None, None)

    decodes(call)


@triton.jit
def store(target, value: tl.constexpr):
    tl.store(target, value)


def slow_compile():
    """Seconds of a launch whose compile takes over half of one."""
    target, listener = integers([0]), triton.knobs.compilation.listener
    store[(1,)](target, 1)
    triton.knobs.compilation.listener = lambda **facts: (time.sleep(0.5), listener(**facts))
    start = time.monotonic()
    store[(1,)](target, 2)
    return time.monotonic() - start


if __name__ == "__main__":
    run_sections(
        [
            sorted_experts,
            unsorted_experts,
            half_of_the_experts,
            block_scaled_experts,
            marlin_experts,
            padded_experts,
            stale_choices,
            grouped_choices,
            sorting,
            fp8_cache,
            flash_latent,
            flashmla_fp8,
            triton_latent,
            triton_window,
            slow_compile,
        ]
    )
