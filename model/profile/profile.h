/* A profile is the content of a learned file: a model's ops as functions of the step, its memory and its host
 * work, as one start of an engine showed them. docs/internals/learning.md describes it. */
#ifndef WT_MODEL_PROFILE_PROFILE_H
#define WT_MODEL_PROFILE_PROFILE_H

#include "model/gpu/gpu.h"
#include "model/llm/shape.h"
#include "model/profile/fields.h"
#include "model/profile/sizes.h"

enum { WT_MOST_PROFILED_ATTENTIONS = 16 };

/* A sum of the step's sizes, each times its slope. */
struct wt_formula {
    double slopes[WT_SIZE_COUNT];
};

struct wt_launches {
    double count;
    double factor; /* Of each one's price: below 1 for an op that runs beside others. */
};

/* Launches that are alike but for their sizes, as one of their mean size. */
struct wt_profiled_op {
    const char *name;
    struct wt_op op; /* Without what varies. */
    struct wt_formula formulas[WT_MOST_VARYING_FIELDS];
    enum wt_selection selection;
    enum wt_step_size needs; /* It is launched only if this is not 0. */
    bool samples;            /* It makes logits or comes after them. */
    struct wt_launches launches[WT_STEP_KIND_COUNT][WT_BRACKETS];
};

/* The work of the engine's thread. */
struct wt_profiled_host {
    /* To launch all layers, without graphs and with them, by the bracket of the padded tokens. It is 0 for a
     * kind of step that was not seen. */
    double layers_ns[WT_STEP_KIND_COUNT][2][WT_BRACKETS];
    /* The rest of its work for a step of decodes, and for each of them. */
    double step_ns, sequence_ns;
};

/* Texts point into `json`. */
struct wt_profile {
    json_t *json;
    char *path;
    /* What it is valid for. */
    const char *model, *model_type, *config_digest;
    const char *engine, *engine_version;
    char **engine_flags;      /* Ends in NULL. */
    const char *quantization; /* The value of the engine's flag, or NULL. */
    const char *gpu, *gpu_class;
    int32_t tp, ep, gpus_per_node;
    /* What it holds. */
    int64_t gpu_memory_bytes, weight_bytes, kv_cache_tokens;
    int32_t most_tokens, most_sequences; /* Of the steps that were recorded. */
    int32_t longest_absorbed_tokens;     /* Of a query; 0 without latent attention. */
    struct wt_profiled_host host;
    const json_t *assumptions;
    WT_ARRAY(struct wt_profiled_op) ops;
};

/* Those of one model and one engine. */
struct wt_profiles {
    WT_ARRAY(struct wt_profile) list;
};

/* Release it even if these fail. The second takes `json` over, and `path` only names it. */
int wt_profile_load(struct wt_profile *profile, const char *path, struct wt_error *err);
int wt_profile_read(struct wt_profile *profile, json_t *json, const char *path, struct wt_error *err);
void wt_profile_release(struct wt_profile *profile);
/* From its members. Its own `json` and `path` are not read. */
json_t *wt_profile_json(const struct wt_profile *profile);
int wt_profile_save(const struct wt_profile *profile, const char *path, struct wt_error *err);

/* Both are released with free(). GPUs of one class get the same kernels from an engine. */
char *wt_config_digest(const struct wt_llm *llm);
char *wt_gpu_class(const struct wt_gpu *gpu, int32_t tp);

/* A way to run a replica. */
struct wt_profile_query {
    const struct wt_gpu *gpu;
    const char *quantization;
    int32_t tp, ep, gpus_per_node;
};
bool wt_profile_fits(const struct wt_profile *profile, const struct wt_profile_query *query);
/* One of that very GPU comes first. If none fits, the error says what there is and what to run. */
const struct wt_profile *wt_profile_choose(const struct wt_profiles *profiles,
                                           const struct wt_profile_query *query, struct wt_error *err);

/* Its count is 0 if the op is not in such a step. */
struct wt_launches wt_profiled_launches(const struct wt_profiled_op *op, const struct wt_step_sizes *sizes);
/* False if it has no work in such a step. Attention gets no sequences. */
bool wt_profiled_op_at(const struct wt_profiled_op *profiled, const struct wt_step_sizes *sizes,
                       struct wt_op *op);
/* A bit for each size that its formulas have, the constant aside. */
unsigned wt_profiled_op_sizes(const struct wt_profiled_op *op);
/* How often a lone decode launches it. */
int32_t wt_profiled_layers(const struct wt_profiled_op *op);

/* The model's sizes as far as the ops show them, which is enough for the engines' rules of memory. */
void wt_profile_shape(const struct wt_profile *profile, struct wt_llm_shape *shape);

#endif
