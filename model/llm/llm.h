/* Language models, known by their Hugging Face config alone. */
#ifndef WT_MODEL_LLM_LLM_H
#define WT_MODEL_LLM_LLM_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WT_LLM_MAX_IDS = 32 };

struct wt_token_ids {
    int32_t ids[WT_LLM_MAX_IDS];
    size_t count;
};

bool wt_token_ids_have(const struct wt_token_ids *set, int32_t id);

struct wt_llm {
    char *name;     /* A preset's name, or else what the user gave. */
    char *hub_name; /* Of a preset: Hugging Face's name for it, or the one that the user gave. Else NULL. */
    json_t *config; /* config.json */
    /* hf_quant_config.json and generation_config.json, or NULL. */
    json_t *quant_config, *generation_config;
    int32_t mtp_layer; /* If this is another model's MTP layer, its number in that checkpoint; else 0. */
    int32_t vocab_size;
    int32_t context_tokens;       /* The most that prompt plus output may be; 0 if the config does not say. */
    int32_t short_context_tokens; /* With LongRoPE, the most that its unstretched positions cover; else 0. */
    struct wt_token_ids stop_ids; /* May be empty. */
    struct wt_token_ids special_ids; /* Every id that the configs give a meaning, the stop ids included. */
    /* Ordinary ids: none is special, and each is a whole word in the generated tokenizer. Make prompts and
     * sampled tokens of these. */
    int32_t first_ordinary_id, ordinary_id_count;
    /* What `warptime learn` recorded of it, or NULL. That then stands for the config's layers, whose sizes
     * are as far as it shows them. Neither is released with this. */
    const struct wt_profiles *profiles;
    const struct wt_llm_shape *profiled_shape;
};

/* `model` is a config.json, a folder that holds one, a preset, or a Hugging Face name that is in the local
 * Hugging Face cache or is a preset's. Any other such name goes to wt_llm_fetcher. */
int wt_llm_load(struct wt_llm *llm, const char *model, struct wt_error *err);
/* Gives the path of a local copy of OWNER/NAME's config.json, to be released with free(), or fails. While
 * this is NULL, the network is never used. */
extern char *(*wt_llm_fetcher)(const char *name, struct wt_error *err);
/* Accepts one that is zeroed or failed to load. */
void wt_llm_free(struct wt_llm *llm);

/* What `warptime models` lists. */
struct wt_llm_summary {
    const char *name, *hugging_face_name;
    int32_t layers, context_tokens;
    int32_t experts; /* 0 for a dense model. */
};
size_t wt_llm_preset_count(void);
struct wt_llm_summary wt_llm_preset_summary(size_t index);
/* That preset, whatever files there are of its name. */
int wt_llm_load_preset(struct wt_llm *llm, const char *name, struct wt_error *err);

#endif
