/* The flags and variables that warptime gives vLLM. */
#include "sim/serving/vllm.h"
#include "sim/serving/vllm_backends.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Values that are known only at a launch. */
static const char PORT[] = "PORT", SERVED_NAME[] = "NAME", SCRATCH[] = "FOLDER";

static bool always(const struct wt_situation *situation)
{
    (void)situation;
    return true;
}

static bool in_bench(const struct wt_situation *situation)
{
    return situation->llm;
}

static bool on_several_gpus(const struct wt_situation *situation)
{
    return situation->gpus > 1;
}

/* For a group of two, vLLM asks whether its first two GPUs are peers, whichever the group has. */
static bool splits_a_later_group(const struct wt_situation *situation)
{
    const struct wt_layout *layout = situation->layout;
    return layout && layout->tp == 2 && layout->gpus_per_node > 2 && layout->gpus_per_node % 2 &&
           situation->gpus > layout->gpus_per_node;
}

/* All that warptime changes, each where its condition holds. A name with dashes is a flag, which only bench
 * can give, and NULL is the value of a flag that takes none. The user's own flag or variable of the same name
 * wins. The model runner, the scheduler, compilation and CUDA graphs stay at their defaults. */
static const struct setting {
    bool (*applies)(const struct wt_situation *situation);
    const char *name, *value, *reason;
} SETTINGS[] = {
    {in_bench, "--load-format", "dummy", "kernels are priced and not run, so no weights are needed"},
    {in_bench, "--host", "127.0.0.1", "only the load generator is to reach the server"},
    {in_bench, "--port", PORT, "a free port, so that runs can go side by side"},
    {in_bench, "--served-model-name", SERVED_NAME, "the model's own name in place of the generated folder's"},
    {in_bench, "--jit-monitor-verbose", NULL,
     "every late kernel compile is logged, so that one in the load is seen"},
    {in_bench, "WARPTIME_UNTIMED_COMPILES", "1",
     "a server compiles each variant of a Triton kernel once in its life, so that takes no virtual time"},
    {in_bench, "HF_HUB_OFFLINE", "1", "the model's folder is generated, so nothing is to be downloaded"},
    {in_bench, "PYTHONUNBUFFERED", "1", "progress is read from the log as it is written"},
    {in_bench, "VLLM_RPC_BASE_PATH", SCRATCH, "the engine's sockets are removed with the run"},
    {in_bench, "TMPDIR", SCRATCH, "the engine's temporary files are removed with the run"},
    {in_bench, "VLLM_LOGGING_COLOR", "0", "the log is read by warptime"},
    {in_bench, "VLLM_WORKER_MULTIPROC_METHOD", "fork",
     "its processes import Python's modules once and share their memory"},
    {always, "VLLM_NO_USAGE_STATS", "1", "a virtual GPU is not to be reported as a real deployment"},
    {always, "VLLM_HOST_IP", "127.0.0.1", "the engine's processes talk over loopback"},
    {always, "GLOO_SOCKET_IFNAME", "lo", "the engine's processes talk over loopback"},
    {always, "VLLM_ENGINE_READY_TIMEOUT_S", "3600", "a first start compiles for long on a small machine"},
    {always, "VLLM_USE_FLASHINFER_SAMPLER", "0",
     "FlashInfer's sampler is built with nvcc; vLLM's own is used"},
    {always, "VLLM_USE_DEEP_GEMM", "0", "DeepGEMM is built with nvcc; fp8 GEMMs use vLLM's other kernels"},
    {always, "VLLM_DISABLED_KERNELS",
     "HummingLinearKernel,HummingFP8ScaledMMLinearKernel,HummingNvFp4LinearKernel,HummingMxFp4LinearKernel",
     "Humming's kernels are compiled as they are used, and are not known here; Marlin's take their place"},
    {in_bench, "CUDA_HOME", "/nonexistent",
     "FlashInfer's kernels are built with nvcc; without it vLLM takes its own, on every host alike"},
    {always, "FLASHINFER_CUBINS_REPOSITORY", "file:///nonexistent/", "no kernels are to be downloaded"},
    {wt_vllm_needs_triton_experts, "--moe-backend", "triton",
     "production may run FlashInfer's or DeepGEMM's experts, which cannot be had; Triton's run, and are "
     "priced from the measurements of vLLM's own choice on this GPU"},
    {wt_vllm_needs_marlin_experts, "--moe-backend", "marlin",
     "production may run experts that are built or downloaded as it starts; Marlin's run, and multiply in "
     "16 bits"},
    {wt_vllm_needs_triton_attention, "--attention-backend", "TRITON_ATTN",
     "production runs FlashInfer's attention, which cannot be had; Triton's runs, and is priced as that"},
    {wt_vllm_needs_triton_latent_attention, "--attention-config",
     "{\"backend\":\"TRITON_MLA\",\"mla_prefill_backend\":\"FLASH_ATTN\",\"flash_attn_version\":2}",
     "production runs TRT-LLM's latent attention, which cannot be had; Triton's and FlashAttention 2 run, "
     "and are priced as that"},
    {on_several_gpus, "VLLM_ALLREDUCE_USE_FLASHINFER", "0",
     "FlashInfer's all-reduce is built with nvcc; vLLM's own and PyTorch's are used, and the next norm is "
     "not fused in"},
    {on_several_gpus, "VLLM_PP_TRANSPORT", "nccl",
     "the default between pipeline stages, copy engines, needs a statically linked CUDA runtime"},
    {splits_a_later_group, "--disable-custom-all-reduce", NULL,
     "a tensor-parallel group spans two nodes, which vLLM cannot see from one host"},
    {wt_vllm_would_use_cute_dsl, "WARPTIME_HIDDEN_PACKAGES", "cutlass",
     "the CuTe DSL has a statically linked CUDA runtime; without that package vLLM takes cuBLAS for the "
     "smallest batches too"},
    {wt_vllm_would_use_cute_dsl, "--kernel-config", "{\"enable_jit_warmup\":false}",
     "this warm-up needs the CuTe DSL; kernels are compiled at their first use instead"},
    {always, "OMP_NUM_THREADS", "1", "OpenMP's threads wait in ways that the virtual clock cannot see"},
    {always, "TOKENIZERS_PARALLELISM", "false", "its threads wait in ways that the virtual clock cannot see"},
};

static void set_variable(const struct setting *setting, const char *value, struct wt_environment *environment,
                         json_t *listed)
{
    /* The scratch folder is inside the user's TMPDIR, so that choice is already honoured. A CUDA_HOME is set
     * for the host's sake, and is no choice of kernels. */
    bool replaces = !strcmp(setting->name, "TMPDIR") || !strcmp(setting->name, "CUDA_HOME");
    if (wt_environment_get(environment, setting->name) && !replaces)
        return;
    wt_environment_set(environment, setting->name, value);
    wt_list_setting(listed, setting->name, value, setting->reason);
}

void wt_vllm_set_variables(const struct wt_situation *situation, struct wt_environment *environment,
                           json_t *listed)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + WT_COUNT(SETTINGS); setting++)
        if (setting->name[0] != '-' && setting->applies(situation))
            set_variable(setting, setting->value, environment, listed);
}

typedef WT_ARRAY(char *) word_list;

static void add_flag(word_list *words, const char *name, const char *value, const char *reason,
                     json_t *listed)
{
    /* Joined, so that a flag that takes a list cannot swallow the user's first word. */
    WT_PUSH(*words, value ? wt_format("%s=%s", name, value) : wt_format("%s", name));
    wt_list_setting(listed, name, value, reason);
}

static void add_layout(word_list *words, const struct wt_situation *situation, json_t *listed)
{
    const struct wt_layout *layout = situation->layout;
    const struct {
        const char *name, *short_name, *reason;
        int32_t degree;
        bool takes_value;
    } parts[] = {{"--tensor-parallel-size", "-tp", "as --tp asks", layout->tp, true},
                 {"--pipeline-parallel-size", "-pp", "as --pp asks", layout->pp, true},
                 {"--data-parallel-size", "-dp", "as --dp asks", layout->dp, true},
                 {"--enable-expert-parallel", "-ep", "as --ep asks", layout->ep, false}};
    for (size_t i = 0; i < WT_COUNT(parts); i++) {
        char degree[16];
        snprintf(degree, sizeof degree, "%d", parts[i].degree);
        if (parts[i].degree > 1 && !wt_flag_value(situation->flags, parts[i].name) &&
            !wt_flag_value(situation->flags, parts[i].short_name))
            add_flag(words, parts[i].name, parts[i].takes_value ? degree : NULL, parts[i].reason, listed);
    }
}

char **wt_vllm_command(const struct wt_server_launch *launch, struct wt_environment *environment,
                       json_t *listed)
{
    const struct wt_situation *situation = &launch->situation;
    word_list words = {0};
    char port[16];
    snprintf(port, sizeof port, "%d", launch->port);
    WT_PUSH(words, wt_format("%s", launch->program));
    WT_PUSH(words, wt_format("serve"));
    WT_PUSH(words, wt_format("%s", launch->model_path));
    add_layout(&words, situation, listed);
    wt_show_gpus(launch, environment, listed);
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + WT_COUNT(SETTINGS); setting++) {
        if (!setting->applies(situation))
            continue;
        const char *value = setting->value == PORT          ? port
                            : setting->value == SERVED_NAME ? launch->served_name
                            : setting->value == SCRATCH     ? launch->scratch_folder
                                                            : setting->value;
        if (setting->name[0] != '-')
            set_variable(setting, value, environment, listed);
        else if (!wt_flag_value(situation->flags, setting->name))
            add_flag(&words, setting->name, value, setting->reason, listed);
    }
    for (char *const *flag = situation->flags; *flag; flag++)
        WT_PUSH(words, wt_format("%s", *flag));
    WT_PUSH(words, NULL);
    return words.items;
}
