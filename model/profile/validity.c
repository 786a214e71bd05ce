/* What a profile holds for. */
#include "base/hash.h"
#include "base/string.h"
#include "model/gpu/links.h"
#include "model/profile/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

char *wt_config_digest(const struct wt_llm *llm)
{
    json_t *both = json_pack("[o O?]", json_copy(llm->config), llm->quant_config);
    json_object_del(json_array_get(both, 0), "transformers_version");
    json_object_del(json_array_get(both, 0), "_name_or_path");
    char *text = json_dumps(both, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(12));
    char *digest = wt_format("%016" PRIx64, wt_digest(WT_DIGEST_START, text, strlen(text)));
    free(text);
    json_decref(both);
    return digest;
}

/* The links decide an engine's all-reduce. */
char *wt_gpu_class(const struct wt_gpu *gpu, int32_t tp)
{
    const char *links = tp == 1                       ? ""
                        : gpu->nvlink_switch          ? " with NVLink switches"
                        : wt_nvlink_joins(gpu, tp)    ? " with NVLink bridges"
                        : wt_gpu_has_peer_access(gpu) ? " with peer access over PCIe"
                                                      : " without peer access";
    return wt_format("compute capability %d.%d%s", gpu->compute_major, gpu->compute_minor, links);
}

static bool are_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool wt_profile_fits(const struct wt_profile *profile, const struct wt_profile_query *query)
{
    char *class = wt_gpu_class(query->gpu, query->tp);
    bool fits = profile->tp == query->tp && profile->ep == query->ep &&
                WT_MIN(profile->gpus_per_node, profile->tp) == WT_MIN(query->gpus_per_node, query->tp) &&
                are_same(profile->quantization, query->quantization) && are_same(profile->gpu_class, class);
    free(class);
    return fits;
}

static void append_layout(char **text, const struct wt_profile_query *query)
{
    wt_append(text, " ", "--tp %d", query->tp);
    if (query->ep > 1)
        wt_append(text, " ", "--ep %d", query->ep);
    if (query->gpus_per_node < query->tp)
        wt_append(text, " ", "--gpus-per-node %d", query->gpus_per_node);
    if (query->quantization)
        wt_append(text, " ", "-- --quantization %s", query->quantization);
}

const struct wt_profile *wt_profile_choose(const struct wt_profiles *profiles,
                                           const struct wt_profile_query *query, struct wt_error *err)
{
    const struct wt_profile *chosen = NULL;
    WT_EACH(profile, profiles->list)
        if (wt_profile_fits(profile, query) && (!chosen || are_same(profile->gpu, query->gpu->id)))
            chosen = profile;
    if (chosen)
        return chosen;
    char *there = NULL, *wanted = wt_format("--gpu %s", query->gpu->id);
    WT_EACH(profile, profiles->list) {
        wt_append(&there, "; ", "%s is for GPUs of %s, and", profile->path, profile->gpu_class);
        append_layout(&there, &(struct wt_profile_query){NULL, profile->quantization, profile->tp,
                                                         profile->ep, profile->gpus_per_node});
    }
    append_layout(&wanted, query);
    wt_error_set(err, WT_BAD_INPUT, "%s. For this deployment, run `warptime learn` with %s", there, wanted);
    free(there);
    free(wanted);
    return NULL;
}
