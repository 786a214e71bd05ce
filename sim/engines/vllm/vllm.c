#include "sim/engines/vllm/vllm.h"

#include "sim/engines/vllm/features.h"
#include "sim/serving/containers.h"

static int read_features(struct wt_features *features, const struct wt_feature_options *options,
                         const struct wt_llm *llm, struct wt_flags *flags, struct wt_error *err)
{
    return wt_speculation_read(&features->speculation, options, llm, flags, err)
               ? -1
               : wt_adapters_read(&features->lora, options, llm, flags, err);
}

#define NIXL(role) "{\"kv_connector\":\"NixlConnector\",\"kv_role\":\"" role "\"}"

static const struct wt_containers CONTAINERS = {
    .image = "vllm/vllm-openai:v",
    .node_flags = "--nnodes $NODES --node-rank $NODE_RANK --master-addr $LEADER",
    .follower_flags = " --headless",
    .address_variable = "VLLM_NIXL_SIDE_CHANNEL_HOST",
    .router_package = "vllm-router==0.2.0",
    .router_command = "vllm-router",
    .router_pools_flag = "--vllm-pd-disaggregation",
    .after_prefill_url = "",
    .policies = {[WT_ROUTING_LEAST_LOADED] = "least_load",
                 [WT_ROUTING_ROUND_ROBIN] = "round_robin",
                 [WT_ROUTING_PREFIX_AWARE] = "cache_aware",
                 [WT_ROUTING_SESSION_AFFINE] = "cache_aware"},
};

const struct wt_engine wt_vllm = {
    .name = "vllm",
    .title = "vLLM",
    .version = WT_VLLM_VERSION,
    .variable_prefix = "VLLM_",
    .flags = &wt_vllm_flags,
    .launcher = &wt_vllm_launcher,
    .scheduler = &wt_vllm_scheduler,
    .serve_command = "vllm serve",
    .role_flag = "--kv-transfer-config",
    .roles = {[WT_ROLE_PREFILL] = NIXL("kv_producer"), [WT_ROLE_DECODE] = NIXL("kv_consumer")},
    .containers = &CONTAINERS,
    .exchange_flag = "--all2all-backend",
    .exchanges = {"deepep_low_latency", "deepep_high_throughput", "deepep_low_latency"},
    .usual_exchange = "auto",
    .overrides_flag = "--hf-overrides",
    .read_settings = wt_vllm_read_settings,
    .read_features = read_features,
};
