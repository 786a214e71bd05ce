/* Reads a config's settings, for the files that fill in a shape. */
#ifndef WT_MODEL_LLM_READER_H
#define WT_MODEL_LLM_READER_H

#include "model/llm/families.h"

/* Far above any model's sizes, and low enough that no product of them overflows. */
enum { WT_MAX_WIDTH = 1 << 20, WT_MAX_COUNT = 1 << 13, WT_REQUIRED = -1 };

/* Keeps the first error, so that a run of reads needs one check. */
struct wt_config_reader {
    const json_t *settings;
    const struct wt_llm_family *family;
    struct wt_error *err;
    int status;
};

/* NULL if the key is absent or null. */
const json_t *wt_config_given(const struct wt_config_reader *reader, const char *key);
/* 0 is a valid value only where it is also the default. After an error the result is 1. */
int32_t wt_config_size(struct wt_config_reader *reader, const char *key, int32_t otherwise, int32_t most);
bool wt_config_flag(struct wt_config_reader *reader, const char *key, bool otherwise);

/* In layer_kinds.c: what each layer has in the place of attention, and in that of the MLP. */
void wt_read_layer_kinds(struct wt_config_reader *reader, struct wt_llm_shape *shape);
/* In mixers.c: the sizes of attention and of recurrent layers, once the layers' kinds are known. */
void wt_read_mixers(struct wt_config_reader *reader, struct wt_llm_shape *shape);

#endif
