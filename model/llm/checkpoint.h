/* How a checkpoint's weights are stored. */
#ifndef WT_MODEL_LLM_CHECKPOINT_H
#define WT_MODEL_LLM_CHECKPOINT_H

#include "model/llm/shape.h"
#include "model/price/op.h"

/* What a checkpoint quantises or leaves alone. Embeddings and routers are PLAIN. */
enum wt_part {
    WT_PART_QKV,
    WT_PART_QUERY_UP,
    WT_PART_KV_UP,
    WT_PART_OUT,
    WT_PART_RECURRENT_IN,
    WT_PART_RECURRENT_OUT,
    WT_PART_MLP_UP,
    WT_PART_MLP_DOWN,
    WT_PART_SHARED_UP,
    WT_PART_SHARED_DOWN,
    WT_PART_LOGITS,
    WT_PART_EXPERTS,
    WT_PART_PLAIN,
    WT_PART_COUNT
};

struct wt_weight_format {
    const char *name;    /* NULL where the weights are not quantised. */
    enum wt_dtype dtype; /* Of the arithmetic. */
    enum wt_weights weights;
    double bytes;            /* Per weight, with its part of the scales. */
    double zero_point_bytes; /* Of each group; 0 if the format is symmetric. */
    int32_t group;           /* Weights along k that share a scale; 0 for all of them. */
    bool scales_each_token;  /* The input's scale is found from its whole row, as it is quantised. */
    bool machete;            /* Hopper's kernel for integer weights multiplies them, and not Marlin. */
};

/* A part has one format in most layers, and may have another in the rest. */
struct wt_part_formats {
    struct wt_weight_format most, rest;
    double rest_share;
};

/* What a checkpoint's configs say, before any flag or GPU has its effect. */
struct wt_checkpoint_formats {
    const char *method;             /* NULL if it is not quantised. */
    struct wt_weight_format format; /* With several, that of 4 bits. */
    struct wt_part_formats parts[WT_PART_COUNT];
    bool fp8_cache;
    bool reordered; /* A group's weights are not neighbours, as with GPTQ's desc_act. */
};
/* What describes the checkpoint's quantisation, under whichever name and in whichever file, or NULL. */
const json_t *wt_checkpoint_config(const struct wt_llm *llm);
int wt_checkpoint_formats_read(struct wt_checkpoint_formats *checkpoint, const struct wt_llm *llm,
                               const struct wt_llm_shape *shape, struct wt_error *err);
/* The format of this name: one of fp8, fp8_block, int8, int8_wo, int4_wo, nvfp4 and mxfp4. */
struct wt_weight_format wt_weight_format_named(const char *name);

/* A member of the config or of its text_config, or NULL. */
const json_t *wt_llm_setting(const struct wt_llm *llm, const char *key);

#endif
