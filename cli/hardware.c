#include "cli/hardware.h"

#include "base/json.h"
#include "base/string.h"
#include "cli/load_result.h"
#include "model/gpu/links.h"
#include "model/gpu/spec.h"
#include "sim/serving/flags.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Such as "8x400", "8 X 400G" or "2*12.5 Gbit/s". */
static bool read_network(const char *text, double *gbit_per_s)
{
    enum { MOST_PORTS = 1024, FASTEST_PORT = 10000 };
    static const char *const UNITS[] = {"", "G", "Gbps", "Gbit", "Gbit/s"};
    char *end;
    long ports = strtol(text, &end, 10);
    end += strspn(end, " ");
    if (!*end || !strchr("xX*", *end))
        return false;
    double rate = strtod(end + 1, &end);
    end += strspn(end, " ");
    bool known = strcmp(end, "Gb/s") == 0;
    for (size_t i = 0; i < WT_COUNT(UNITS); i++)
        known |= strcasecmp(end, UNITS[i]) == 0;
    *gbit_per_s = (double)ports * rate;
    return known && ports >= 1 && ports <= MOST_PORTS && rate >= 1 && rate <= FASTEST_PORT;
}

int wt_apply_network(const struct wt_options *options, struct wt_gpu *gpu, struct wt_error *err)
{
    double gbit_per_s;
    if (!options->network)
        return 0;
    if (!read_network(options->network, &gbit_per_s))
        return wt_bad_input(
            err,
            "--network '%s': expected a server's ports and the Gbit/s of each, from 1 to 10000, "
            "such as 8x400",
            options->network);
    /* A rack is one node and many servers. */
    int32_t node = wt_gpus_per_node(gpu, options->gpus_per_node);
    int32_t server = gpu->nvlink_domain_gpus > gpu->gpus_per_host ? WT_MIN(node, gpu->gpus_per_host) : node;
    gpu->network_one_way_gb_per_s = gbit_per_s / 8 / server;
    return 0;
}

int wt_networked_gpu(const struct wt_options *options, const char *id, struct wt_gpu *gpu,
                     struct wt_error *err)
{
    return wt_gpu_resolve(id, gpu, err) ? -1 : wt_apply_network(options, gpu, err);
}

int wt_prefill_load(struct wt_loaded_prefill *prefill, const struct wt_options *options, struct wt_error *err)
{
    *prefill = (struct wt_loaded_prefill){
        .choices = {options->prefill_tp, options->prefill_dp, .ep = options->prefill_ep}};
    const char *given = options->prefill_tp      ? "--prefill-tp"
                        : options->prefill_dp    ? "--prefill-dp"
                        : options->prefill_ep    ? "--prefill-ep"
                        : options->prefill_gpu   ? "--prefill-gpu"
                        : options->prefill_flags ? "--prefill-flags"
                                                 : NULL;
    if (given && !options->prefill_replicas)
        return wt_bad_input(err, "%s needs --prefill-replicas", given);
    if (options->prefill_flags && *options->prefill_flags &&
        !(prefill->choices.flags = prefill->flags = wt_split_words(options->prefill_flags)))
        return wt_bad_input(err,
                            "--prefill-flags: expected engine flags as in a shell, with every quote closed");
    if (!options->prefill_gpu)
        return 0;
    if (wt_networked_gpu(options, options->prefill_gpu, &prefill->gpu, err))
        return -1;
    prefill->choices.gpu = &prefill->gpu;
    prefill->choices.gpus_per_node = wt_gpus_per_node(&prefill->gpu, options->gpus_per_node);
    return 0;
}

void wt_prefill_release(struct wt_loaded_prefill *prefill)
{
    wt_words_free(prefill->flags);
}

char *wt_gpus_text(const json_t *result, const char *kind)
{
    const char *gpu = wt_text_at(result, "gpu"), *other = wt_text_at(result, "prefill_gpu");
    double gpus = wt_number_at(result, "gpus"), others = wt_number_at(result, "prefill_gpus");
    return *other && strcmp(gpu, other) != 0 ? wt_format("%.0f x %s%s for prefills and %.0f x %s%s", others,
                                                         kind, other, gpus - others, kind, gpu)
                                             : wt_format("%.0f x %s%s", gpus, kind, gpu);
}
