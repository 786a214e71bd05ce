#include "sim/estimate/offload.h"

#include "model/learned/pricer.h"
#include "sim/serving/offload.h"

#include <string.h>

/* An engine with nothing to run sleeps for a millisecond after each turn. It finds a copy's end within one,
 * and that news takes two more to pass the steps in flight. */
enum { IDLE_DELAY_NS = 2500000 };

int32_t wt_offload_find(const struct wt_rank *rank, int32_t request, int32_t total_tokens)
{
    int32_t block = (int32_t)rank->spec->settings.block_tokens;
    struct wt_prefix_match match = wt_prefix_cache_match(&rank->host_cache, rank->journal->workload, request);
    return WT_MIN(match.shared.tokens + match.own_tokens, total_tokens - 1) / block * block;
}

void wt_offload_use(struct wt_rank *rank, int32_t request, bool computed)
{
    const struct wt_workload *workload = rank->journal->workload;
    struct wt_prefix_cache *cache = &rank->host_cache;
    struct wt_prefix_match match = wt_prefix_cache_match(cache, workload, request);
    int32_t tokens =
        computed ? workload->requests[request].prompt_tokens : match.shared.tokens + match.own_tokens;
    wt_prefix_cache_take(cache, request, &match);
    if (computed)
        wt_prefix_cache_share(cache, workload, request, &match.shared);
    wt_prefix_cache_give_back(cache, request, match.shared, tokens, tokens);
    wt_prefix_cache_trim(cache, rank->spec->limits.offload_tokens);
}

void wt_offload_add_load(struct wt_rank *rank, struct wt_prefill prefill, int32_t tokens)
{
    WT_PUSH(rank->loads, (struct wt_host_load){.prefill = prefill, .tokens = tokens, .next_ns = WT_NEVER});
}

struct wt_prefill *wt_offload_loaded(struct wt_rank *rank, int64_t now_ns)
{
    struct wt_host_load *first = rank->loads.items;
    return rank->loads.count && first->seen && first->next_ns <= now_ns ? &first->prefill : NULL;
}

void wt_offload_drop_loaded(struct wt_rank *rank)
{
    memmove(rank->loads.items, rank->loads.items + 1, --rank->loads.count * sizeof *rank->loads.items);
}

static int64_t copy_ns(const struct wt_replica_spec *spec, int32_t tokens)
{
    struct wt_op copy = {.kind = WT_OP_COPY, .copy = {tokens * spec->token_bytes, WT_COPY_TO_DEVICE, false}};
    return wt_model_price(spec->cost_model, spec->gpu, &copy).time_ns;
}

void wt_offload_after_launch(struct wt_rank *rank, int64_t now_ns, int64_t outputs_ns)
{
    WT_EACH(load, rank->loads) {
        if (!load->end_ns) {
            int64_t start_ns = WT_MAX(WT_MAX(now_ns, outputs_ns), rank->link_free_ns);
            load->end_ns = rank->link_free_ns = start_ns + copy_ns(rank->spec, load->tokens);
            load->next_ns = load->end_ns + IDLE_DELAY_NS;
        } else if (!load->seen && load->end_ns <= WT_MAX(now_ns, outputs_ns)) {
            load->seen = true;
            load->next_ns = WT_MAX(now_ns, outputs_ns);
        }
    }
}

void wt_offload_report(const struct wt_replica_spec *spec, const struct wt_journal *journal, json_t *result)
{
    if (!spec->settings.offload_bytes)
        return;
    json_object_update_new(result,
                           json_pack("{sf sI}", "offload_gib_per_gpu", spec->limits.offload_gib_per_gpu,
                                     "offload_tokens", (json_int_t)spec->limits.offload_tokens));
    if (spec->layout.tp * spec->layout.pp * spec->layout.dp > 1 || wt_stepper_shape(spec->stepper)->kv_rank)
        json_array_append_new(json_object_get(result, "unchecked"),
                              json_string("offloading from several GPUs, or of a latent cache"));
    wt_report_offload_hits((double)journal->offload_hit_tokens, (double)journal->offload_queried_tokens,
                           result);
}
