#include "sim/engines/vllm/offload.h"

#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char CONNECTOR[] = "OffloadingConnector", CONNECTOR_FLAG[] = "--kv-transfer-config";
static const double GIB = 1 << 30, MOST_GIB = 1 << 20;

bool wt_vllm_offloads(const struct wt_situation *situation)
{
    const struct wt_flags *flags = situation->flags;
    if (!flags)
        return false;
    json_t *connector = wt_flag_object(flags, CONNECTOR_FLAG, NULL);
    bool named = strcmp(wt_text_at(connector, "kv_connector"), CONNECTOR) == 0;
    json_decref(connector);
    return named || wt_flag_value(flags, WT_VLLM_OFFLOAD_FLAG);
}

static double stated_bytes(const json_t *connector)
{
    return wt_number_at(json_object_get(connector, "kv_connector_extra_config"), "cpu_bytes_to_use");
}

bool wt_vllm_is_plain_offload(const json_t *connector)
{
    return strcmp(wt_text_at(connector, "kv_connector"), CONNECTOR) == 0 && stated_bytes(connector) > 0 &&
           stated_bytes(connector) <= MOST_GIB * GIB &&
           json_object_size(json_object_get(connector, "kv_connector_extra_config")) == 1;
}

void wt_vllm_describe_offload(const struct wt_situation *situation, json_t *result)
{
    if (!wt_vllm_offloads(situation))
        return;
    const char *size = wt_flag_value(situation->flags, WT_VLLM_OFFLOAD_FLAG);
    json_t *connector = wt_flag_object(situation->flags, CONNECTOR_FLAG, NULL);
    double gib = size ? strtod(size, NULL) : stated_bytes(connector) / GIB;
    json_object_set_new(result, "offload_gib_per_gpu",
                        wt_json_number(gib / situation->layout->tp / situation->layout->pp));
    json_decref(connector);
}

int wt_vllm_read_offload(struct wt_reading *reading, struct wt_error *err)
{
    const char *size = wt_flag_value(reading->flags, WT_VLLM_OFFLOAD_FLAG);
    const char *backend = wt_flag_value(reading->flags, "--kv-offloading-backend");
    json_t *connector = wt_flag_object(reading->flags, CONNECTOR_FLAG, NULL);
    if (wt_vllm_is_plain_offload(connector))
        reading->settings->offload_bytes = llround(stated_bytes(connector));
    json_decref(connector);
    if (!size || strcmp(size, "None") == 0)
        return 0;
    char *end;
    double gib = strtod(size, &end);
    if (*end || !(gib > 0 && gib <= MOST_GIB))
        return wt_flag_refuse_value(wt_flag_given(reading->flags, WT_VLLM_OFFLOAD_FLAG), err,
                                    "a number of GiB above 0 and at most %.0f", MOST_GIB);
    if (backend && strcmp(backend, "native") != 0)
        return wt_reading_judge(reading, "--kv-offloading-backend", NULL, WT_FLAG_MEMORY, err);
    reading->settings->offload_bytes = llround(gib * GIB);
    return 0;
}

/* As CPUOffloadingSpec: the size is for all GPUs of a data-parallel rank, which keep one copy of a latent
 * cache and otherwise one each. */
int wt_vllm_settle_offload(struct wt_replica_spec *spec, struct wt_error *err)
{
    const struct wt_settings *settings = &spec->settings;
    const struct wt_layout *layout = &spec->layout;
    const struct wt_llm_shape *shape = wt_stepper_shape(spec->stepper);
    if (settings->offload_bytes && settings->transfers_kv)
        return wt_bad_input(err,
                            "offloading the KV cache takes the place of vLLM's connector between the pools, "
                            "so it cannot go with a prefill pool");
    if (spec->window_token_bytes || spec->state_bytes || shape->out_groups || !spec->token_bytes)
        return settings->offload_bytes
                   ? wt_bad_input(err,
                                  "offloading is modelled only for a KV cache that keeps every token, and "
                                  "this model has sliding windows, compression or recurrent layers. "
                                  "`bench` can run it")
                   : 0;
    int64_t copies = shape->kv_rank && layout->pp == 1 ? 1 : (int64_t)layout->tp * layout->pp;
    spec->limits.offload_gib_per_gpu = (double)settings->offload_bytes / GIB / layout->tp / layout->pp;
    spec->limits.offload_token_bytes = spec->token_bytes * copies;
    spec->limits.offload_tokens = settings->offload_bytes /
                                  (spec->limits.offload_token_bytes * settings->block_tokens) *
                                  settings->block_tokens;
    return 0;
}
