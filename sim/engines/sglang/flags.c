/* The flags of SGLang that need more than a row of its table. */
#include "base/json.h"
#include "sim/engines/sglang/sglang.h"

#include <stdlib.h>
#include <string.h>

static const char GRAPH_CONFIG[] = "--cuda-graph-config";
enum { MOST_GRAPH_TOKENS = 1 << 28 };

/* As handle_deprecated_dp_attention and handle_data_parallelism: --tp-size counts the ranks of data-parallel
 * attention too, and a plain --dp-size makes whole copies of the model. */
int wt_sglang_read_degrees(struct wt_settings *settings, const struct wt_layout *options,
                           struct wt_error *err)
{
    if (settings->dp_attention && settings->attention_dp <= 1 && (settings->dp || settings->tp)) {
        settings->attention_dp = settings->dp ? settings->dp : options->dp;
        settings->dp = settings->dp == 1;
    }
    long long ranks = settings->attention_dp;
    settings->separate_ranks = settings->dp > 1;
    if (ranks <= 1)
        return 0;
    if (settings->separate_ranks)
        return wt_bad_input(err, "SGLang does not take --dp-size with --attn-dp-size. Use --replicas");
    if (!settings->tp || settings->tp % ranks)
        return wt_bad_input(
            err,
            "with %lld ranks of data-parallel attention, the engine flags need a --tp-size that is "
            "a multiple of %lld: it counts the GPUs of all of them",
            ranks, ranks);
    settings->tp /= ranks;
    settings->dp = ranks;
    return 0;
}

void wt_sglang_write_degrees(struct wt_settings *settings, const struct wt_flags *given, bool has_experts)
{
    if (settings->dp <= 1 || wt_flag_given(given, "--dp-size"))
        return;
    if (has_experts || wt_flag_given(given, "--attn-dp-size")) {
        settings->attention_dp = settings->dp;
        settings->tp *= settings->dp;
        settings->dp = 0;
    }
}

struct phase {
    const char *name, *backend_flag, *sizes_flag, *usual_backend;
    bool *no_graphs;
    int64_t *largest;
};

static enum wt_flag_kind read_backend(const struct phase *phase, const char *backend)
{
    *phase->no_graphs = !strcmp(backend, "disabled");
    return *phase->no_graphs || !strcmp(backend, phase->usual_backend) ? WT_FLAG_HARMLESS : WT_FLAG_KERNEL;
}

/* Steps are padded to the usual sizes below the largest, and not to those of a list. */
static int read_phase_flags(struct wt_reading *reading, const struct phase *phase, struct wt_error *err)
{
    const char *backend = wt_flag_value(reading->flags, phase->backend_flag);
    const struct wt_given_flag *sizes = wt_flag_given(reading->flags, phase->sizes_flag);
    if (backend && wt_reading_judge(reading, phase->backend_flag, NULL, read_backend(phase, backend), err))
        return -1;
    if (sizes && wt_flag_largest(sizes, phase->largest, err))
        return -1;
    return sizes ? wt_reading_judge(reading, sizes->name, NULL, WT_FLAG_KERNEL, err) : 0;
}

/* Returns what is left of the key to be judged. */
static enum wt_flag_kind read_phase_key(const struct phase *phase, const char *key, const json_t *value)
{
    if (!strcmp(key, "backend") && json_is_string(value))
        return read_backend(phase, json_string_value(value));
    if (strcmp(key, "max_bs") != 0 && strcmp(key, "bs") != 0)
        return WT_FLAG_KERNEL;
    json_int_t largest = json_integer_value(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        largest = WT_MAX(largest, json_integer_value(json_array_get(value, i)));
    if (largest < 1 || largest > MOST_GRAPH_TOKENS)
        return WT_FLAG_MEMORY;
    *phase->largest = largest;
    return json_is_array(value) ? WT_FLAG_KERNEL : WT_FLAG_HARMLESS;
}

/* As parse_cuda_graph_config: the JSON wins over a phase's flags, and those over --disable-cuda-graph. */
static int read_graphs(struct wt_reading *reading, struct wt_error *err)
{
    struct wt_settings *settings = reading->settings;
    const struct phase phases[] = {{"decode", "--cuda-graph-backend-decode", "--cuda-graph-bs-decode", "full",
                                    &settings->no_decode_graphs, &settings->decode_graph_tokens},
                                   {"prefill", "--cuda-graph-backend-prefill", "--cuda-graph-bs-prefill",
                                    "breakable", &settings->no_prefill_graphs,
                                    &settings->prefill_graph_tokens}};
    json_t *config = wt_flag_object(reading->flags, GRAPH_CONFIG, err), *value;
    int status = config ? 0 : -1;
    for (const struct phase *phase = phases; status == 0 && phase < phases + WT_COUNT(phases); phase++) {
        const char *key;
        *phase->no_graphs |= settings->no_graphs;
        status = read_phase_flags(reading, phase, err);
        json_object_foreach(json_object_get(config, phase->name), key, value) {
            char *path = wt_format("%s.%s", phase->name, key);
            if (status == 0)
                status =
                    wt_reading_judge(reading, GRAPH_CONFIG, path, read_phase_key(phase, key, value), err);
            free(path);
        }
    }
    settings->no_graphs = settings->no_decode_graphs && settings->no_prefill_graphs;
    json_decref(config);
    return status;
}

static int read_role(struct wt_reading *reading, struct wt_error *err)
{
    const struct wt_engine *engine = reading->flags->engine;
    const struct wt_given_flag *given = wt_flag_given(reading->flags, engine->role_flag);
    if (!given || !strcmp(given->values[0], "null"))
        return 0;
    reading->settings->transfers_kv = reading->settings->needs_pools = true;
    return !strcmp(given->values[0], engine->roles[WT_ROLE_PREFILL]) ||
                   !strcmp(given->values[0], engine->roles[WT_ROLE_DECODE])
               ? 0
               : wt_flag_refuse_value(given, err, "prefill, decode or null");
}

/* DeepEP spreads the experts over all GPUs, and its normal kernels cannot be in a graph. */
static int read_exchange(struct wt_reading *reading, struct wt_error *err)
{
    struct wt_settings *settings = reading->settings;
    const char *backend = wt_flag_value(reading->flags, "--moe-a2a-backend"),
               *mode = wt_flag_value(reading->flags, "--deepep-mode");
    if (!backend || strcmp(backend, "none") == 0)
        return 0;
    if (strcmp(backend, "deepep") != 0)
        return wt_reading_judge(reading, "--moe-a2a-backend", NULL, WT_FLAG_GPUS, err);
    settings->ep = WT_ALL_RANKS;
    settings->kernels.exchanges = true;
    settings->kernels.few_exchange =
        mode && !strcmp(mode, "normal") ? WT_EXCHANGE_NORMAL : WT_EXCHANGE_LOW_LATENCY;
    settings->kernels.many_exchange =
        mode && !strcmp(mode, "low_latency") ? WT_EXCHANGE_LOW_LATENCY : WT_EXCHANGE_NORMAL;
    settings->no_graphs |= settings->kernels.few_exchange == WT_EXCHANGE_NORMAL;
    return 0;
}

/* Any step that has two tokens is halved. */
static int read_overlap(struct wt_reading *reading, struct wt_error *err)
{
    struct wt_settings *settings = reading->settings;
    if (!settings->overlaps)
        return 0;
    settings->overlap_decode_tokens = settings->overlap_prefill_tokens = 2;
    settings->overlaps = settings->kernels.exchanges;
    return settings->overlaps
               ? 0
               : wt_reading_judge(reading, "--enable-two-batch-overlap", NULL, WT_FLAG_GPUS, err);
}

int wt_sglang_read_settings(struct wt_reading *reading, struct wt_error *err)
{
    reading->settings->kernels.fuses_all_reduce =
        wt_flag_is_on(reading->flags, "--enable-flashinfer-allreduce-fusion");
    return wt_reading_choose_experts(reading, "--moe-runner-backend", err) || read_exchange(reading, err) ||
                   read_overlap(reading, err) || read_graphs(reading, err) || read_role(reading, err) ||
                   wt_reading_judge_load_format(reading, err)
               ? -1
               : 0;
}
