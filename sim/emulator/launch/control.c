/* The parts of bridge.h that deal in values. */
#include "base/random.h"
#include "sim/emulator/device/blank.h"
#include "sim/emulator/device/memory.h"
#include "sim/emulator/device/stream.h"
#include "sim/emulator/launch/family.h"

#include <string.h>

static void submit(CUstream stream, struct wt_work *work)
{
    /* A thread's first op may come before anything has given it a context. */
    if (!wt_context_current())
        wt_context_set_current(wt_context_primary(0));
    if (wt_stream_find(&stream)) {
        wt_work_drop(work);
        wt_control_fatal("an integer op was put on a stream that does not exist");
        return;
    }
    wt_stream_submit(stream, work);
}

void wt_control_enqueue(void *handle, void (*run)(void *), void (*release)(void *), void *argument)
{
    WT_LOCKED(0);
    submit(handle, wt_work_new_call(WT_WORK_INSTANT, run, release, argument));
}

void wt_control_price_reading(void *handle, const char *op, size_t bytes)
{
    WT_LOCKED(0);
    struct wt_op pass = {WT_OP_ELEMENTWISE, .elementwise = {.read_bytes = (int64_t)bytes}};
    submit(handle, wt_work_new_op(sizeof(struct wt_work), &pass, op));
}

bool wt_control_is_immediate(void *handle)
{
    WT_LOCKED(0);
    CUstream stream = handle;
    return !wt_stream_find(&stream) && wt_stream_is_immediate(stream);
}

void wt_control_zero(void *data, size_t bytes)
{
    WT_LOCKED(0);
    if (wt_memory_covers((uintptr_t)data, bytes))
        wt_memory_zero((uintptr_t)data, bytes);
    else
        wt_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS);
}

bool wt_control_is_blank(const void *data, size_t bytes)
{
    WT_LOCKED(0);
    return wt_memory_is_blank((uintptr_t)data, bytes);
}

int64_t wt_draw_below(int64_t range)
{
    static struct wt_random random;
    if (!random.state)
        random.state = wt_ledger_setup(wt_ledger_attached())->seed;
    return (int64_t)wt_random_below(&random, WT_MAX(range, 1));
}

int64_t wt_control_pick(int64_t range)
{
    WT_LOCKED(0);
    return range <= WT_SMALL_RANGE ? wt_draw_below(range) : range / 4 + wt_draw_below(range / 4);
}

void wt_control_note_synthesised(const char *op)
{
    wt_ledger_note(WT_ENTRY_SYNTHESISED, op);
}

void wt_control_note_uncomputed(const char *op)
{
    static const char *const harmless[] = {
        /* Only the attention kernel reads these plans, and its price does not depend on them. */
        "_vllm_fa3_C::get_scheduler_metadata",
        "sgl_kernel::get_scheduler_metadata",
        "deep_gemm::get_paged_mqa_logits_metadata",
        "_flashmla_C::dense_decode_fwd",
        "_flashmla_extension_C::get_mla_decoding_metadata_dense_fp8",
        /* Their bytes are quantised floats. */
        "_C::static_scaled_int8_quant",
        "_C::dynamic_scaled_int8_quant",
        "_C::per_token_group_fp8_quant_packed",
        "_C::scaled_fp4_quant",
        "_C::silu_and_mul_nvfp4_quant",
        /* family_routing.c stores their integers. */
        "_moe_C::topk_softmax",
        "_moe_C::topk_sigmoid",
        "_moe_C::topk_softplus_sqrt",
        "_moe_C::muse_spark_routing",
        "_moe_C::grouped_topk",
        "_moe_C::moe_align_block_size",
        "sgl_kernel::moe_align_block_size",
        /* family_sparse.c stores their integers, or attention alone reads them. */
        "_C::top_k_per_row_prefill",
        "deep_select::topk",
        "_C::persistent_topk",
        "_C::cooperative_topk",
        "_C::fused_mqa_topk_prefill",
        "_C_cache_ops::cp_gather_indexer_k_quant_cache",
        "_flashmla_C::sparse_decode_fwd",
        /* Its schema marks integers that it only reads as written. */
        "_moe_C::moe_wna16_marlin_gemm",
    };
    for (size_t i = 0; i < WT_COUNT(harmless); i++)
        if (!strcmp(op, harmless[i]))
            return;
    wt_ledger_note(WT_ENTRY_UNCOMPUTED, op);
}

void wt_control_fatal(const char *sentence)
{
    wt_ledger_note(WT_ENTRY_FATAL, sentence);
    wt_device_fault(CUDA_ERROR_LAUNCH_FAILED);
}
