#include "sim/serving/vllm.h"

static const struct setting {
    const char *name, *value, *reason;
} SETTINGS[] = {
    {"VLLM_NO_USAGE_STATS", "1", "a virtual GPU is not to be reported as a real deployment"},
    {"VLLM_HOST_IP", "127.0.0.1", "the engine's processes talk over loopback"},
    {"GLOO_SOCKET_IFNAME", "lo", "the engine's processes talk over loopback"},
    {"VLLM_USE_FLASHINFER_SAMPLER", "0", "FlashInfer's sampler is built with nvcc; vLLM's own is used"},
    {"VLLM_USE_DEEP_GEMM", "0", "DeepGEMM is built with nvcc; fp8 GEMMs use vLLM's other kernels"},
    {"OMP_NUM_THREADS", "1", "OpenMP's threads wait in ways that the virtual clock cannot see"},
    {"TOKENIZERS_PARALLELISM", "false",
     "the tokenizer's threads wait in ways that the virtual clock cannot see"},
};

void wt_vllm_set_variables(struct wt_environment *environment, json_t *listed)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + WT_COUNT(SETTINGS); setting++) {
        if (wt_environment_get(environment, setting->name))
            continue;
        wt_environment_set(environment, setting->name, setting->value);
        wt_list_setting(listed, setting->name, setting->value, setting->reason);
    }
}
