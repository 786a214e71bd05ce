/* The flags and variables that warptime gives vLLM. */
#include "base/hollow.h"
#include "sim/engines/vllm/backends.h"
#include "sim/engines/vllm/offload.h"
#include "sim/engines/vllm/vllm.h"

/* For a group of two, vLLM asks whether its first two GPUs are peers, whichever the group has. */
static bool splits_a_later_group(const struct wt_situation *situation)
{
    const struct wt_layout *layout = situation->layout;
    return layout && layout->tp == 2 && layout->gpus_per_node > 2 && layout->gpus_per_node % 2 &&
           situation->gpus > layout->gpus_per_node;
}

/* Any program may be under `run`, and one that is not vLLM may need its toolkit. */
static bool in_run(const struct wt_situation *situation)
{
    return !wt_in_bench(situation);
}

/* The model runner, the scheduler, compilation and CUDA graphs stay at their defaults. */
const struct wt_engine_setting wt_vllm_settings[] = {
    {wt_in_bench, "--jit-monitor-verbose", NULL,
     "every late kernel compile is logged, so that one in the load is seen"},
    {wt_in_bench, "VLLM_RPC_BASE_PATH", WT_THE_SCRATCH, "the engine's sockets are removed with the run"},
    {wt_in_bench, "VLLM_LOGGING_COLOR", "0", "the log is read by warptime"},
    {wt_in_bench, "VLLM_WORKER_MULTIPROC_METHOD", "fork",
     "its processes import Python's modules once and share their memory"},
    {wt_vllm_offloads, WT_HOLLOW_VARIABLE, "1",
     "the offloaded KV cache holds no values, so its host memory is never committed"},
    {wt_always, "VLLM_NO_USAGE_STATS", "1", "a virtual GPU is not to be reported as a real deployment"},
    {wt_always, "VLLM_HOST_IP", "127.0.0.1", "the engine's processes talk over loopback"},
    {wt_always, "VLLM_ENGINE_READY_TIMEOUT_S", "3600", "a first start compiles for long on a small machine"},
    {wt_always, "VLLM_USE_FLASHINFER_SAMPLER", "0",
     "FlashInfer's sampler is built with nvcc; vLLM's own is used"},
    {wt_vllm_can_spare_deep_gemm, "VLLM_USE_DEEP_GEMM", "0",
     "DeepGEMM's experts are not known here; fp8 GEMMs use vLLM's other kernels"},
    {wt_always, "VLLM_DISABLED_KERNELS",
     "HummingLinearKernel,HummingFP8ScaledMMLinearKernel,HummingNvFp4LinearKernel,HummingMxFp4LinearKernel",
     "Humming's kernels are compiled as they are used, and are not known here; Marlin's take their place"},
    {wt_vllm_has_no_indexer, "CUDA_HOME", "/nonexistent",
     "FlashInfer's kernels are built with nvcc; without it vLLM takes its own, on every host alike"},
    {wt_vllm_has_indexer, "CUDA_HOME", "/dev",
     "a folder without nvcc leaves FlashInfer out, and the indexer's DeepGEMM needs it to exist"},
    {in_run, "WARPTIME_SET_ON_IMPORT", "vllm:CUDA_HOME=/dev",
     "FlashInfer's kernels are built with nvcc; without it vLLM takes its own, on every host alike"},
    {wt_vllm_has_hyper_connections, "--kernel-config", "{\"enable_jit_warmup\":false}",
     "this model's warm-up compiles hundreds of variants; each is compiled at its first use instead"},
    {wt_vllm_has_encoders, "--language-model-only", NULL,
     "the load is text, and the generated folder has no image processor; the encoders then take no memory"},
    {wt_vllm_needs_triton_experts, "--moe-backend", "triton",
     "production may run FlashInfer's or DeepGEMM's experts, which cannot be had; Triton's run, and are "
     "priced from the measurements of vLLM's own choice on this GPU"},
    {wt_vllm_needs_marlin_experts, "--moe-backend", "marlin",
     "production may run experts that are built or downloaded as it starts; Marlin's run, and NVFP4 is "
     "priced with the GPU's own arithmetic for it"},
    {wt_vllm_needs_triton_attention, "--attention-backend", "TRITON_ATTN",
     "production runs FlashInfer's attention, which cannot be had; Triton's runs, and is priced as that"},
    {wt_vllm_needs_flash_sparse_attention, "--attention-config",
     "{\"backend\":\"FLASHMLA_SPARSE\",\"mla_prefill_backend\":\"FLASH_ATTN\"}",
     "production may run TRT-LLM's sparse attention, which cannot be had; FlashMLA's runs, and is priced as "
     "itself"},
    {wt_vllm_needs_flash_sparse_cache, "--kv-cache-dtype", "fp8",
     "FlashMLA's form of the fp8 cache, which takes 656 bytes a token and layer where production's takes "
     "576"},
    {wt_vllm_needs_triton_latent_attention, "--attention-config",
     "{\"backend\":\"TRITON_MLA\",\"mla_prefill_backend\":\"FLASH_ATTN\",\"flash_attn_version\":2}",
     "production runs TRT-LLM's latent attention, which cannot be had; Triton's and FlashAttention 2 run, "
     "and are priced as that"},
    {wt_on_several_gpus, "VLLM_ALLREDUCE_USE_FLASHINFER", "0",
     "FlashInfer's all-reduce is built with nvcc; vLLM's own and PyTorch's are used, and the next norm is "
     "not fused in"},
    {wt_always, "WARPTIME_HIDDEN_PACKAGES", "flashinfer.comm",
     "some models would try FlashInfer's all-reduce all the same, which needs a statically linked CUDA "
     "runtime"},
    {wt_on_several_gpus, "VLLM_PP_TRANSPORT", "nccl",
     "the default between pipeline stages, copy engines, needs a statically linked CUDA runtime"},
    {splits_a_later_group, "--disable-custom-all-reduce", NULL,
     "a tensor-parallel group spans two nodes, which vLLM cannot see from one host"},
    {0},
};
