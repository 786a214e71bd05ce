/* The flags of vLLM that need more than a row of its table. */
#include "base/json.h"
#include "sim/engines/vllm/features.h"
#include "sim/engines/vllm/offload.h"
#include "sim/engines/vllm/vllm.h"

#include <string.h>

static const char COMPILATION[] = "--compilation-config";
enum { MOST_GRAPH_TOKENS = 1 << 28 };

/* As in CUDAGraphMode. */
enum { PIECES = 1, WHOLE_DECODES = 2 };
struct compilation {
    bool compiles;
    unsigned graphs;
};

static bool read_graph_mode(struct compilation *compilation, const char *mode)
{
    static const char *const MODES[] = {"NONE", "PIECEWISE", "FULL_DECODE_ONLY", "FULL_AND_PIECEWISE"};
    for (unsigned i = 0; mode && i < WT_COUNT(MODES); i++)
        if (strcasecmp(mode, MODES[i]) == 0) {
            compilation->graphs = i;
            return true;
        }
    return false;
}

/* The modes between these two compile in other ways, and make no pieces. */
static bool read_mode(struct compilation *compilation, const json_t *mode)
{
    const char *name = json_string_value(mode);
    compilation->compiles = name ? !strcasecmp(name, "VLLM_COMPILE") : json_integer_value(mode) == 3;
    return compilation->compiles || (name ? !strcasecmp(name, "NONE") : json_integer_value(mode) == 0);
}

static bool read_largest_graph(struct wt_settings *settings, const json_t *sizes)
{
    json_int_t largest = json_integer_value(sizes);
    for (size_t i = 0; i < json_array_size(sizes); i++)
        largest = WT_MAX(largest, json_integer_value(json_array_get(sizes, i)));
    if (largest > 0 && largest <= MOST_GRAPH_TOKENS)
        settings->decode_graph_tokens = largest;
    return largest > 0 && largest <= MOST_GRAPH_TOKENS;
}

/* Returns what is left of the key to be judged. */
static enum wt_flag_kind read_compilation_key(struct wt_settings *settings, struct compilation *compilation,
                                              const char *key, const json_t *value)
{
    if (json_is_null(value) || strstr(key, "cache_dir") || !strcmp(key, "debug_dump_path"))
        return WT_FLAG_HARMLESS;
    const json_t *fuses =
        strcmp(key, "pass_config") == 0 ? json_object_get(value, "fuse_allreduce_rms") : NULL;
    settings->kernels.fuses_all_reduce |=
        json_is_true(fuses) || (json_is_string(fuses) && !strcasecmp(json_string_value(fuses), "true"));
    if (!strcmp(key, "mode"))
        return read_mode(compilation, value) ? WT_FLAG_HARMLESS : WT_FLAG_KERNEL;
    if (!strcmp(key, "cudagraph_mode"))
        return read_graph_mode(compilation, json_string_value(value)) ? WT_FLAG_HARMLESS : WT_FLAG_KERNEL;
    if (!strcmp(key, "max_cudagraph_capture_size"))
        return read_largest_graph(settings, value) ? WT_FLAG_HARMLESS : WT_FLAG_MEMORY;
    /* Steps are padded to the usual sizes below the largest, and not to those of the list. */
    if (!strcmp(key, "cudagraph_capture_sizes"))
        return read_largest_graph(settings, value) ? WT_FLAG_KERNEL : WT_FLAG_MEMORY;
    return strstr(key, "cudagraph_capture") ? WT_FLAG_MEMORY : WT_FLAG_KERNEL;
}

/* As OPTIMIZATION_LEVEL_TO_CONFIG. */
static int read_level(const struct wt_flags *flags, struct compilation *compilation, struct wt_error *err)
{
    const struct wt_given_flag *given = wt_flag_given(flags, "--optimization-level");
    double level = given ? wt_parse_count(given->values[0]) : 2;
    *compilation = (struct compilation){level > 0, level > 1   ? PIECES | WHOLE_DECODES
                                                   : level > 0 ? PIECES
                                                               : 0};
    return !given || level <= 3 ? 0 : wt_flag_refuse_value(given, err, "0, 1, 2 or 3");
}

/* As VllmConfig.__post_init__: the config's keys win over the level, and --enforce-eager over both. */
static int read_compilation(struct wt_reading *reading, struct wt_error *err)
{
    struct wt_settings *settings = reading->settings;
    struct compilation compilation;
    json_t *config = wt_flag_object(reading->flags, COMPILATION, err), *value;
    int status = read_level(reading->flags, &compilation, err) || !config ? -1 : 0;
    const char *key;
    json_object_foreach(config, key, value)
        if (status == 0)
            status = wt_reading_judge(reading, COMPILATION, key,
                                      read_compilation_key(settings, &compilation, key, value), err);
    json_decref(config);
    unsigned graphs = settings->eager ? 0 : compilation.graphs & (compilation.compiles ? ~0U : WHOLE_DECODES);
    settings->eager |= !compilation.compiles;
    settings->no_graphs = !graphs;
    settings->no_prefill_graphs = !(graphs & PIECES);
    settings->no_whole_graphs = graphs == PIECES;
    return status;
}

static int read_graph_sizes(struct wt_reading *reading, struct wt_error *err)
{
    const struct wt_given_flag *given = wt_flag_given(reading->flags, "--cudagraph-capture-sizes");
    if (given && wt_flag_largest(given, &reading->settings->decode_graph_tokens, err))
        return -1;
    return given ? wt_reading_judge(reading, given->name, NULL, WT_FLAG_KERNEL, err) : 0;
}

/* As EngineArgs._set_default_max_num_seqs_and_batched_tokens_args. The third mode has graphs of more sizes.
 */
static int read_performance_mode(struct wt_reading *reading, struct wt_error *err)
{
    const struct wt_given_flag *given = wt_flag_given(reading->flags, "--performance-mode");
    const char *mode = given ? given->values[0] : "balanced";
    reading->settings->doubled_batches = !strcmp(mode, "throughput");
    if (!given || reading->settings->doubled_batches || !strcmp(mode, "balanced"))
        return 0;
    return strcmp(mode, "interactivity") != 0
               ? wt_flag_refuse_value(given, err, "balanced, throughput or interactivity")
               : wt_reading_judge(reading, given->name, NULL, WT_FLAG_KERNEL, err);
}

/* Other connectors keep caches elsewhere, or take memory of their own. */
static int read_connector(struct wt_reading *reading, struct wt_error *err)
{
    const char *name = reading->flags->engine->role_flag;
    json_t *config = wt_flag_object(reading->flags, name, err);
    if (!config)
        return -1;
    const char *connector = wt_text_at(config, "kv_connector");
    reading->settings->transfers_kv = !strcmp(connector, "NixlConnector");
    bool other = *connector && !reading->settings->transfers_kv && !wt_vllm_is_plain_offload(config);
    json_decref(config);
    return other ? wt_reading_judge(reading, name, NULL, WT_FLAG_MEMORY, err) : 0;
}

static int read_local_ranks(struct wt_reading *reading, struct wt_error *err)
{
    const struct wt_given_flag *given = wt_flag_given(reading->flags, "--data-parallel-size-local");
    struct wt_settings *settings = reading->settings;
    int64_t local;
    /* A node with no ranks has only the API server. */
    if (!given || !strcmp(given->values[0], "0"))
        return 0;
    if (wt_flag_largest(given, &local, err))
        return -1;
    settings->nodes = WT_MAX(settings->nodes, (settings->dp + local - 1) / local);
    return 0;
}

static int read_kernels(struct wt_reading *reading, struct wt_error *err)
{
    static const char *const EXCHANGES[WT_EXCHANGE_COUNT] = {
        [WT_EXCHANGE_LOW_LATENCY] = "deepep_low_latency",
        [WT_EXCHANGE_NORMAL] = "deepep_high_throughput",
        [WT_EXCHANGE_ONE_SIDED] = "flashinfer_nvlink_one_sided",
        [WT_EXCHANGE_TWO_SIDED] = "flashinfer_nvlink_two_sided"};
    struct wt_kernel_choices *kernels = &reading->settings->kernels;
    const char *exchange = wt_flag_value(reading->flags, "--all2all-backend");
    const char *scan = wt_flag_value(reading->flags, "--gdn-prefill-backend");
    for (int i = 0; exchange && i < WT_EXCHANGE_COUNT; i++)
        if (strcmp(exchange, EXCHANGES[i]) == 0) {
            kernels->exchanges = true;
            kernels->few_exchange = kernels->many_exchange = i;
        }
    kernels->scans_in_triton = scan && strcmp(scan, "triton") == 0;
    bool other = exchange && !kernels->exchanges && strcmp(exchange, "auto") != 0 &&
                 strcmp(exchange, "allgather_reducescatter") != 0;
    return (other && wt_reading_judge(reading, "--all2all-backend", NULL, WT_FLAG_KERNEL, err)) ||
                   (scan && !kernels->scans_in_triton &&
                    wt_reading_judge(reading, "--gdn-prefill-backend", NULL, WT_FLAG_KERNEL, err))
               ? -1
               : 0;
}

/* Without DeepEP it would overlap all-reduces, or not start. */
static int read_overlap(struct wt_reading *reading, struct wt_error *err)
{
    struct wt_settings *settings = reading->settings;
    if (!settings->overlaps)
        return 0;
    settings->overlap_decode_tokens = settings->overlap_decode_tokens ? settings->overlap_decode_tokens : 32;
    settings->overlap_prefill_tokens =
        settings->overlap_prefill_tokens ? settings->overlap_prefill_tokens : 512;
    settings->overlaps = settings->kernels.exchanges && settings->kernels.few_exchange <= WT_EXCHANGE_NORMAL;
    return settings->overlaps ? 0 : wt_reading_judge(reading, "--enable-dbo", NULL, WT_FLAG_GPUS, err);
}

int wt_vllm_read_settings(struct wt_reading *reading, struct wt_error *err)
{
    reading->settings->asks_overlap = wt_flag_is_on(reading->flags, "--async-scheduling");
    return read_graph_sizes(reading, err) || read_compilation(reading, err) ||
                   read_performance_mode(reading, err) || read_connector(reading, err) ||
                   wt_vllm_read_offload(reading, err) || read_local_ranks(reading, err) ||
                   read_kernels(reading, err) || read_overlap(reading, err) ||
                   wt_reading_choose_experts(reading, "--moe-backend", err) ||
                   wt_reading_judge_load_format(reading, err) ||
                   (reading->features && wt_speculation_judge(reading, err))
               ? -1
               : 0;
}
