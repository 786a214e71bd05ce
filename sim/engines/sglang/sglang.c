#include "sim/engines/sglang/sglang.h"
#include "sim/serving/containers.h"

static const struct wt_containers CONTAINERS = {
    .image = "lmsysorg/sglang:v",
    .node_flags = "--nnodes $NODES --node-rank $NODE_RANK --dist-init-addr $LEADER:20000",
    .follower_flags = "",
    .router_package = "sglang-router==0.3.2",
    .router_command = "python -m sglang_router.launch_router",
    .router_pools_flag = "--pd-disaggregation",
    .after_prefill_url = " 8998", /* The port of its bootstrap server. */
    .policies = {[WT_ROUTING_LEAST_LOADED] = "power_of_two",
                 [WT_ROUTING_ROUND_ROBIN] = "round_robin",
                 [WT_ROUTING_PREFIX_AWARE] = "cache_aware",
                 [WT_ROUTING_SESSION_AFFINE] = "cache_aware"},
};

const struct wt_engine wt_sglang = {
    .name = "sglang",
    .title = "SGLang",
    .version = WT_SGLANG_VERSION,
    .variable_prefix = "SGLANG_",
    .flags = &wt_sglang_flags,
    .launcher = &wt_sglang_launcher,
    .scheduler = &wt_sglang_scheduler,
    .serve_command = "python -m sglang.launch_server --model-path",
    .role_flag = "--disaggregation-mode",
    .roles = {[WT_ROLE_PREFILL] = "prefill", [WT_ROLE_DECODE] = "decode"},
    .containers = &CONTAINERS,
    .exchange_flag = "--moe-a2a-backend",
    .exchanges = {"deepep", "deepep", "deepep"},
    .usual_exchange = "none",
    .overrides_flag = "--json-model-override-args",
    .read_degrees = wt_sglang_read_degrees,
    .write_degrees = wt_sglang_write_degrees,
    .read_settings = wt_sglang_read_settings,
};
