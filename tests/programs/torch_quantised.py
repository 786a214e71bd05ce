"""vLLM's quantised products on an H100, with the widths of Llama-3.1-8B's down_proj.

Each product's section returns its number of tokens, by which it is found in a timeline.
"""

import resource
from pathlib import Path

import torch
from torch_sections import assert_same, run_sections
from vllm import _custom_ops as ops
from vllm.model_executor.layers.quantization.utils.fp8_utils import w8a8_triton_block_scaled_mm
from vllm.model_executor.model_loader.weight_utils import initialize_single_dummy_weight
from vllm.scalar_type import scalar_types

N, K, GROUP = 4096, 14336, 128
FP8, BF16 = torch.float8_e4m3fn, torch.bfloat16


def empty(*sizes, dtype=BF16):
    return torch.empty(sizes, dtype=dtype, device="cuda")


def scales(*sizes):
    return empty(*sizes, dtype=torch.float32)


def weights(dtype=FP8):
    return empty(N, K, dtype=dtype).t()


def fp8_per_token(m=16):
    inputs, input_scales = ops.scaled_fp8_quant(empty(m, K), use_per_token_if_dynamic=True)
    ops.cutlass_scaled_mm(inputs, weights(), input_scales, scales(N, 1), BF16)
    return m


def fp8_per_tensor(m=64):
    inputs, input_scale = ops.scaled_fp8_quant(empty(m, K), scales(1))
    ops.cutlass_scaled_mm(inputs, weights(), input_scale, scales(1), BF16)
    return m


def fp8_cublas(m=24):
    torch._scaled_mm(empty(m, K, dtype=FP8), weights(), scales(1), scales(1), out_dtype=BF16)
    return m


def block_operands(m):
    return empty(m, K, dtype=FP8), weights(), scales(K // GROUP, m).t(), scales(N // GROUP, K // GROUP).t()


def fp8_blocks(m=32):
    inputs, matrix, input_scales, matrix_scales = block_operands(m)
    torch.ops._C.per_token_group_fp8_quant(
        empty(m, K), inputs, input_scales, GROUP, 1e-10, -448.0, 448.0, False, True, False
    )
    ops.cutlass_scaled_mm(inputs, matrix, input_scales, matrix_scales, BF16)
    return m


def fp8_blocks_cublas(m=40):
    torch._scaled_mm(*block_operands(m), out_dtype=BF16)
    return m


def fp8_blocks_triton(m=1):
    inputs, matrix, input_scales, matrix_scales = block_operands(m)
    w8a8_triton_block_scaled_mm(inputs, matrix.t(), input_scales, matrix_scales.t(), [GROUP, GROUP], BF16)
    return m


def int8(m=48):
    inputs, input_scales, _ = ops.scaled_int8_quant(empty(m, K))
    ops.cutlass_scaled_mm(inputs, weights(torch.int8), input_scales, scales(N, 1), BF16)
    return m


def machete(m=56):
    packed = ops.machete_prepack_B(empty(N, K // 8, dtype=torch.int32).t(), BF16, scalar_types.uint4b8, BF16)
    ops.machete_mm(
        empty(m, K), packed, scalar_types.uint4b8, b_group_scales=empty(K // GROUP, N), b_group_size=GROUP
    )
    return m


def marlin_product(m, kind):
    packed = ops.gptq_marlin_repack(
        empty(K * kind.size_bits // 32, N, dtype=torch.int32), K, N, kind.size_bits
    )
    locks = torch.zeros(1024, dtype=torch.int32, device="cuda")
    torch.ops._C.marlin_gemm(
        empty(m, K),
        None,
        packed,
        None,
        empty(K // GROUP, N),
        None,
        None,
        locks,
        kind.id,
        m,
        N,
        K,
        False,
        True,
        False,
    )
    return m


def marlin_int4(m=8):
    return marlin_product(m, scalar_types.uint4b8)


def marlin_fp8(m=4):
    return marlin_product(m, scalar_types.float8_e4m3fn)


def marlin_in_parts(m=3000):
    return marlin_product(m, scalar_types.uint4b8)


def fused_passes(m=100):
    out, residual, gain, one = empty(m, N, dtype=FP8), empty(m, N), empty(N), scales(1)
    narrow, blocks = empty(m, N), scales(m, N // GROUP)
    torch.ops._C.rms_norm_static_fp8_quant(out, narrow, gain, one, 1e-5)
    torch.ops._C.fused_add_rms_norm_static_fp8_quant(out, narrow, residual, gain, one, 1e-5)
    torch.ops._C.rms_norm_dynamic_per_token_quant(out, narrow, gain, scales(m, 1), 1e-5, None, residual)
    torch.ops._C.rms_norm_per_block_quant(out, narrow, gain, blocks, 1e-5, None, None, GROUP, False)
    torch.ops._C.silu_and_mul_quant(out, empty(m, 2 * N), one)
    torch.ops._C.silu_and_mul_per_block_quant(out, empty(m, 2 * N), blocks, GROUP)
    torch.ops._C.dynamic_scaled_fp8_quant(out, narrow, one)
    return m * N


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def pack_along_rows(packed):
    """The kinds of op with which AWQ's layout is made into GPTQ's."""
    shifts = torch.arange(8, dtype=torch.int32, device=packed.device) * 4
    nibbles = (packed[..., None] >> shifts & 15)[..., shifts.flip(0) // 4]
    return (nibbles.view(len(packed) // 8, 8, -1) << shifts[:, None]).sum(1, dtype=torch.int32)


def dummy_weights():
    """Loads 900 MiB of them, as a dense AWQ model, a GPTQ model's experts and an fp8 model do."""
    torch.cuda.empty_cache()
    before = resident_mib()
    loaded = [pack_along_rows(empty(N, N // 8, dtype=torch.int32)).t().contiguous() for _ in range(32)]
    loaded.append(ops.gptq_marlin_moe_repack(empty(512, 96, 2048, dtype=torch.int32), 768, 2048, 4))
    for _ in range(16):
        loaded.append(empty(N, N, dtype=FP8))
        initialize_single_dummy_weight(loaded[-1])
    torch.cuda.synchronize()
    return resident_mib() - before


def nearly_blank_weights():
    """One value anywhere is enough for the work to be done."""
    torch.cuda.empty_cache()
    for row, column in (0, 0), (300, 77), (1023, 127):
        packed = torch.zeros(1024, 128, dtype=torch.int32)
        packed[row, column] = 0x12345678
        on_gpu = torch.zeros_like(packed, device="cuda")
        on_gpu[row, column] = 0x12345678
        assert_same(pack_along_rows(on_gpu), pack_along_rows(packed))
        assert_same(on_gpu.clone(), packed)
        assert_same(on_gpu.copy_(torch.zeros_like(on_gpu)), torch.zeros_like(packed))


run_sections(
    [
        fp8_per_token,
        fp8_per_tensor,
        fp8_cublas,
        fp8_blocks,
        fp8_blocks_cublas,
        fp8_blocks_triton,
        int8,
        machete,
        marlin_int4,
        marlin_fp8,
        marlin_in_parts,
        fused_passes,
        dummy_weights,
        nearly_blank_weights,
    ]
)
