"""vLLM's own calls for routers, sparse attention, linear attention and grammars, on a virtual H200."""

from types import SimpleNamespace

import torch
from torch_sections import run_sections
from vllm import _custom_ops as ops
from vllm.model_executor.kernels.linear.cute_dsl.ll_bf16 import ll_bf16_gemm
from vllm.third_party.flash_linear_attention.ops.fused_recurrent import (
    fused_recurrent_gated_delta_rule_packed_decode,
)
from vllm.utils.deep_gemm import fp8_fp4_mqa_logits
from vllm.v1.attention.backends.mla.sparse_utils import triton_convert_req_index_to_global_index
from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample
from vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils import rejection_sample
from vllm.v1.worker.gpu.structured_outputs import _apply_grammar_bitmask_kernel

VOCABULARY, TOP_K = 32000, 2048


def empty(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="cuda")


def integers(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def router():
    return list(ll_bf16_gemm(empty(3, 4096), empty(256, 4096)).shape)


def chosen_keys():
    """Two queries of a sequence of 3,000 keys, and one of a sequence of 5."""
    starts, ends = integers([0, 0, 3000]), integers([2999, 3000, 3005])
    keys = empty(3005, 128, dtype=torch.float8_e4m3fn), empty(3005, dtype=torch.float32)
    queries, weights = empty(3, 32, 128, dtype=torch.float8_e4m3fn), empty(3, 32, dtype=torch.float32)
    scores = fp8_fp4_mqa_logits((queries, None), keys, weights, starts, ends, 3000)
    chosen = empty(3, TOP_K, dtype=torch.int32)
    ops.top_k_per_row_prefill(scores, starts, ends, chosen, 3, *scores.stride(), TOP_K)
    pages = torch.ones(2, 64, dtype=torch.int32, device="cuda")
    _, counts = triton_convert_req_index_to_global_index(
        integers([0, 0, 1]), pages, chosen, return_valid_counts=True
    )
    return {"rows": [sorted(set(row) - {-1}) for row in chosen.tolist()], "counts": counts.tolist()}


def replayed_updates():
    """A graph of 8 rows, replayed with 3 and then 5 of them in use."""
    slots, gates, heads = integers([0] * 8), empty(8, 32), empty(32, dtype=torch.float32)
    arguments = SimpleNamespace(
        mixed_qkv=empty(8, 64 * 128),
        a=gates,
        b=gates,
        A_log=heads,
        dt_bias=heads,
        scale=1.0,
        initial_state=empty(9, 32, 128, 128, dtype=torch.float32),
        out=empty(8, 1, 32, 128),
        ssm_state_indices=slots,
    )
    fused_recurrent_gated_delta_rule_packed_decode(**vars(arguments))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fused_recurrent_gated_delta_rule_packed_decode(**vars(arguments))
    for used in (3, 5):
        slots[:used] = torch.arange(1, used + 1)
        graph.replay()


def sampled_under_a_mask():
    """The third of three requests may have only the tokens 7 and 31,999."""
    logits, mask = (
        empty(3, VOCABULARY, dtype=torch.float32),
        torch.zeros(1, VOCABULARY // 32, dtype=torch.int32),
    )
    mask[0, 0], mask[0, -1] = 1 << 7, -(1 << 31)
    rows, zeros = integers([0, 1, 2, 3]), torch.zeros(3, dtype=torch.int64, device="cuda")

    def sample(masked):
        if masked:
            _apply_grammar_bitmask_kernel[(1, 4)](
                logits, VOCABULARY, rows[2:], rows, mask.cuda(), mask.stride(0), VOCABULARY, MASK_STRIDE=1
            )
        return gumbel_sample(
            logits, rows[:3], torch.ones(3, device="cuda"), zeros, zeros, True, False
        ).tolist()

    return {"masked": [sample(True) for _ in range(30)], "after": sample(False)}


def drafted_under_masks():
    """Two requests draft 5 and 6, and are checked one after the other. The second must have 5, and then 9."""
    logits = empty(6, VOCABULARY, dtype=torch.float32)
    masks = torch.zeros(3, VOCABULARY // 32, dtype=torch.int32)
    masks[0, 0], masks[1, 0], masks[2] = 1 << 5, 1 << 9, -1
    starts, ones = integers([0, 3, 6]), torch.ones(2, device="cuda")
    _apply_grammar_bitmask_kernel[(3, 4)](
        logits,
        VOCABULARY,
        integers([3, 4, 5]),
        starts,
        masks.cuda(),
        masks.stride(0),
        VOCABULARY,
        MASK_STRIDE=3,
    )
    places, zeros = integers([0, 1, 2]), integers([0, 0, 0])

    def check(part):
        tokens, counts = rejection_sample(
            *(part, None, integers([4, 5, 6]), starts[:2], places.long(), zeros[:1], zeros, places),
            *(ones, zeros.long(), 2, ones),
        )
        return tokens[0, : counts.item()].tolist()

    return [check(part) for part in (logits[:3], logits[3:], logits[3:])]


run_sections([router, chosen_keys, replayed_updates, sampled_under_a_mask, drafted_under_masks])
