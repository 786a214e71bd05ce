#include "model/llm/modules.h"

#include "base/memory.h"
#include "model/llm/families.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef const char *names[8]; /* Ends in NULL. */

/* A matrix that stands for each part, under each name that it has in some family. Engines fuse it with the
 * part's others, and so need all of them in one format. */
static const names probes[WT_PART_PLAIN] = {
    [WT_PART_QKV] = {"self_attn.k_proj", "self_attn.kv_a_proj_with_mqa", "self_attn.qkv_proj", "attn.wkv"},
    [WT_PART_QUERY_UP] = {"self_attn.q_b_proj", "self_attn.q_proj", "attn.wq_b"},
    [WT_PART_KV_UP] = {"self_attn.kv_b_proj"},
    [WT_PART_OUT] = {"self_attn.o_proj", "attn.wo_b"},
    [WT_PART_RECURRENT_IN] = {"linear_attn.in_proj_qkv", "linear_attn.in_proj_qkvz", "mamba.in_proj"},
    [WT_PART_RECURRENT_OUT] = {"linear_attn.out_proj", "mamba.out_proj"},
    [WT_PART_MLP_UP] = {"mlp.up_proj", "feed_forward.up_proj", "mlp.gate_up_proj", "shared_mlp.input_linear"},
    [WT_PART_MLP_DOWN] = {"mlp.down_proj", "feed_forward.down_proj", "shared_mlp.output_linear"},
    [WT_PART_SHARED_UP] = {"mlp.shared_experts.up_proj", "mlp.shared_expert.up_proj",
                           "feed_forward.shared_expert.up_proj", "ffn.shared_experts.w1",
                           "shared_mlp.input_linear"},
    [WT_PART_SHARED_DOWN] = {"mlp.shared_experts.down_proj", "mlp.shared_expert.down_proj",
                             "feed_forward.shared_expert.down_proj", "ffn.shared_experts.w2",
                             "shared_mlp.output_linear"},
    [WT_PART_LOGITS] = {"lm_head"},
    [WT_PART_EXPERTS] = {"mlp.experts.0.down_proj", "feed_forward.experts.0.down_proj",
                         "block_sparse_moe.experts.0.w2", "ffn.experts.0.w2"},
};

/* Nemotron calls whatever a layer has its mixer. */
static const names mixer_probes[WT_PART_PLAIN] = {
    [WT_PART_QKV] = {"mixer.k_proj"},
    [WT_PART_OUT] = {"mixer.o_proj"},
    [WT_PART_RECURRENT_IN] = {"mixer.in_proj"},
    [WT_PART_RECURRENT_OUT] = {"mixer.out_proj"},
    [WT_PART_MLP_UP] = {"mixer.up_proj"},
    [WT_PART_MLP_DOWN] = {"mixer.down_proj"},
    [WT_PART_SHARED_UP] = {"mixer.shared_experts.up_proj"},
    [WT_PART_SHARED_DOWN] = {"mixer.shared_experts.down_proj"},
    [WT_PART_LOGITS] = {"lm_head"},
    [WT_PART_EXPERTS] = {"mixer.experts.0.down_proj"},
};

static const char *const *names_of(const struct wt_llm_shape *shape, enum wt_part part)
{
    /* KDA's matrices are named as attention's, and Gemma 4's shared expert as a dense MLP. */
    bool kda = shape->recurrent.recurrence == WT_RECURRENCE_KDA, gemma = shape->sandwich_norms;
    static const names gemma_experts = {"moe.experts.0.down_proj", "experts.0.down_proj"};
    if (shape->ungated_mlp)
        return mixer_probes[part];
    if (kda && (part == WT_PART_RECURRENT_IN || part == WT_PART_RECURRENT_OUT))
        return probes[part == WT_PART_RECURRENT_IN ? WT_PART_QKV : WT_PART_OUT];
    if (gemma && (part == WT_PART_SHARED_UP || part == WT_PART_SHARED_DOWN))
        return probes[part == WT_PART_SHARED_UP ? WT_PART_MLP_UP : WT_PART_MLP_DOWN];
    return gemma && part == WT_PART_EXPERTS ? gemma_experts : probes[part];
}

const char *wt_module_name(enum wt_part part)
{
    return probes[part][0];
}

bool wt_layer_has(const struct wt_llm_shape *shape, int32_t layer, enum wt_part part)
{
    unsigned kind = shape->layer_kinds[layer];
    bool attends = !(kind & (WT_LAYER_RECURRENT | WT_LAYER_NO_MIXER)), sparse = kind & WT_LAYER_SPARSE;
    switch (part) {
    case WT_PART_QKV:
    case WT_PART_OUT:
        return attends;
    case WT_PART_QUERY_UP:
    case WT_PART_KV_UP:
        return attends && shape->kv_rank;
    case WT_PART_RECURRENT_IN:
    case WT_PART_RECURRENT_OUT:
        return kind & WT_LAYER_RECURRENT;
    case WT_PART_SHARED_UP:
    case WT_PART_SHARED_DOWN:
        return sparse && shape->shared_intermediate;
    case WT_PART_LOGITS:
        return layer == 0 && !shape->tied;
    case WT_PART_EXPERTS:
        return sparse;
    default:
        return !sparse && !(kind & WT_LAYER_NO_MLP);
    }
}

struct pattern {
    char *glob;
    regex_t regex;
    int32_t mtp_layer;
};

static int compile_pattern(struct pattern *pattern, const char *text, struct wt_error *err)
{
    if (strncmp(text, "re:", 3) != 0) {
        pattern->glob = wt_format("*.%s.*", text);
        return 0;
    }
    /* POSIX has no \d. */
    char *source = wt_alloc(3 * strlen(text) + 4, 1), *end = stpcpy(source, "^(");
    for (const char *c = text + 3; *c; c++) {
        bool digit = c[0] == '\\' && c[1] == 'd';
        end = digit ? stpcpy(end, "[0-9]") : stpncpy(end, c, 1);
        c += digit;
    }
    *end = ')';
    /* Counted repeats can take regcomp all the memory that there is. */
    bool failed = strchr(source, '{') || regcomp(&pattern->regex, source, REG_EXTENDED | REG_NOSUB);
    free(source);
    return failed ? wt_llm_not_modelled(err, "the pattern '%.200s' in a quantisation config", text) : 0;
}

static bool matches_name(const struct pattern *pattern, const char *prefix, int32_t layer, const char *matrix)
{
    char name[160];
    if (layer < 0)
        snprintf(name, sizeof name, ".%s%s%s", prefix, matrix, pattern->glob ? "." : "");
    else
        snprintf(name, sizeof name, ".%slayers.%d.%s%s", prefix, layer, matrix, pattern->glob ? "." : "");
    return pattern->glob ? fnmatch(pattern->glob, name, 0) == 0
                         : regexec(&pattern->regex, name + 1, 0, NULL, 0) == 0;
}

/* Checkpoints put different things before a layer's number. A glob can match the end of such a prefix. */
static bool matches(const struct pattern *pattern, enum wt_part part, int32_t layer, const char *matrix)
{
    static const char *const prefixes[] = {"language_model.model.", "model.language_model.", "backbone.",
                                           "model."};
    if (part == WT_PART_LOGITS)
        return matches_name(pattern, "", -1, matrix) || matches_name(pattern, "language_model.", -1, matrix);
    for (size_t i = 0; i < WT_COUNT(prefixes) - (pattern->glob != NULL); i++)
        if (matches_name(pattern, prefixes[i], pattern->mtp_layer + layer, matrix))
            return true;
    return pattern->mtp_layer && matches_name(pattern, "mtp.", layer, matrix);
}

/* Most lists name each layer's matrices one by one. -1 for a pattern that does not. */
static long named_layer(const char *text)
{
    const char *number = strncmp(text, "re:", 3) == 0 ? NULL : strstr(text, "layers.");
    char *end = NULL;
    long layer = number ? strtol(number + strlen("layers."), &end, 10) : -1;
    return end && end > number + strlen("layers.") && (*end == '.' || !*end) ? layer : -1;
}

int wt_mark_modules(wt_module_marks marks, uint8_t mark, const char *text, const struct wt_llm_shape *shape,
                    int32_t mtp_layer, struct wt_error *err)
{
    struct pattern pattern = {.mtp_layer = mtp_layer};
    if (text && compile_pattern(&pattern, text, err))
        return -1;
    long only = text && !mtp_layer ? named_layer(text) : -1;
    for (int32_t layer = 0; layer < shape->layers; layer++)
        for (int part = 0; part < WT_PART_PLAIN && (only < 0 || only == layer); part++)
            for (const char *const *name = names_of(shape, part); *name && wt_layer_has(shape, layer, part);
                 name++)
                if (text ? matches(&pattern, part, layer, *name) : part != WT_PART_LOGITS)
                    marks[part][layer] = mark;
    if (text && !pattern.glob)
        regfree(&pattern.regex);
    free(pattern.glob);
    return 0;
}
