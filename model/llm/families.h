/* The kinds of decoder that are modelled, and what their configs leave unsaid. */
#ifndef WT_MODEL_LLM_FAMILIES_H
#define WT_MODEL_LLM_FAMILIES_H

#include "model/llm/shape.h"

/* Each of the last two is latent too. */
enum wt_attention_form {
    WT_ATTENTION_PLAIN,
    WT_ATTENTION_LATENT,
    WT_ATTENTION_INDEXED,
    WT_ATTENTION_COMPRESSED
};

/* Where a config has the sizes of struct wt_linear_attention. */
struct wt_recurrent_keys {
    enum wt_recurrence recurrence;
    const char *key_heads, *key_dim, *value_heads, *value_dim, *conv_width;
};

struct wt_llm_family {
    const char *model_type, *architecture;
    const char *experts_key; /* NULL for a dense one. */
    /* Members of a JSON object: what transformers assumes for keys that a config leaves out. */
    const char *defaults;
    /* Members of a JSON object: for each key that this family's configs have, the usual one. */
    const char *renamed;
    const char *shared_key; /* Has the width of the shared experts. NULL if the config counts them. */
    const struct wt_recurrent_keys *recurrent; /* NULL unless some layers are. */
    enum wt_attention_form attention;
    /* Unless the config lists the layers' types, every so many layers one has no window. 0 for none. */
    int32_t full_attention_period;
    enum wt_qk_norm qk_norm;
    bool qkv_bias, sandwich_norms, sinks, chunked;
    bool gated_attention; /* And so is its shared expert. */
    bool own_full_heads, unrotated;
    bool half_layers;  /* Each has a mixer or an MLP, and that has no gate. */
    bool may_be_dense; /* With no experts, the shared one is its MLP. */
    bool needs_bf16;   /* Its activations overflow fp16. */
};

/* Refuses by name what is not modelled. `settings` gets those of the language model over the family's
 * defaults, and is the caller's to release. */
const struct wt_llm_family *wt_llm_family_of(const struct wt_llm *llm, json_t **settings,
                                             struct wt_error *err);

/* Says that `what` is not modelled, and where to turn. Returns -1. */
int wt_llm_not_modelled(struct wt_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
