/* Reads how a checkpoint is quantised, from quantization_config or hf_quant_config.json. */
#include "model/llm/checkpoint.h"

#include "base/memory.h"
#include "model/llm/families.h"
#include "model/llm/modules.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct wt_weight_format known_formats[] = {
    {"fp8", WT_DTYPE_FP8, WT_WEIGHTS_PLAIN, .scales_each_token = true},
    {"fp8_block", WT_DTYPE_FP8, WT_WEIGHTS_FP8_BLOCK, .group = 128},
    {"int8", WT_DTYPE_INT8, WT_WEIGHTS_PLAIN, .group = 0},
    {"int8_wo", WT_DTYPE_BF16, WT_WEIGHTS_INT8, .group = 128},
    {"int4_wo", WT_DTYPE_BF16, WT_WEIGHTS_INT4, .group = 128},
    {"nvfp4", WT_DTYPE_FP4, WT_WEIGHTS_NVFP4, .group = 16},
    {"mxfp4", WT_DTYPE_BF16, WT_WEIGHTS_MXFP4, .group = 32},
};

struct wt_weight_format wt_weight_format_named(const char *name)
{
    struct wt_weight_format format = known_formats[0];
    for (size_t i = 0; i < WT_COUNT(known_formats); i++)
        if (strcmp(name, known_formats[i].name) == 0)
            format = known_formats[i];
    format.bytes = wt_weight_bytes(format.weights, format.dtype);
    return format;
}

const json_t *wt_llm_setting(const struct wt_llm *llm, const char *key)
{
    const json_t *value = json_object_get(llm->config, key);
    if (!value || json_is_null(value))
        value = json_object_get(json_object_get(llm->config, "text_config"), key);
    return json_is_null(value) ? NULL : value;
}

static bool is(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcasecmp(value, text) == 0;
}

static json_int_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool has(const json_t *object, const char *key)
{
    return json_object_get(object, key) && !json_is_null(json_object_get(object, key));
}

/* Each group has a 16-bit scale, and perhaps a zero point as wide as a weight. */
static int integer_format(struct wt_weight_format *format, json_int_t bits, json_int_t group, bool zeros,
                          struct wt_error *err)
{
    if (bits != 4 && bits != 8)
        return wt_llm_not_modelled(err, "quantisation to integers of %lld bits", (long long)bits);
    *format = wt_weight_format_named(bits == 4 ? "int4_wo" : "int8_wo");
    format->group = group > 0 && group <= INT16_MAX ? (int32_t)group : 0;
    format->zero_point_bytes = zeros * (double)bits / 8;
    format->bytes = (double)bits / 8 + (format->group ? (2 + format->zero_point_bytes) / format->group : 0);
    return 0;
}

static int fp8_format(struct wt_weight_format *format, const json_t *block, bool static_scales,
                      struct wt_error *err)
{
    bool blocks = json_array_size(block) > 0;
    for (size_t i = 0; blocks && i < 2; i++)
        if (json_integer_value(json_array_get(block, i)) != 128)
            return wt_llm_not_modelled(err, "fp8 in blocks other than 128 x 128");
    *format = wt_weight_format_named(blocks ? "fp8_block" : "fp8");
    format->scales_each_token &= !static_scales;
    return 0;
}

/* Its kernels are those that widen integers. */
static struct wt_weight_format weight_only_nvfp4(void)
{
    struct wt_weight_format format = wt_weight_format_named("nvfp4");
    format.dtype = WT_DTYPE_BF16;
    format.weights = WT_WEIGHTS_INT4;
    return format;
}

static int read_group_format(struct wt_weight_format *format, const json_t *group, struct wt_error *err)
{
    const json_t *weights = json_object_get(group, "weights"),
                 *inputs = json_object_get(group, "input_activations");
    json_int_t bits = integer_at(weights, "num_bits"), input_bits = integer_at(inputs, "num_bits");
    bool floats = is(weights, "type", "float");
    if (!input_bits && floats && bits == 4 && integer_at(weights, "group_size") == 16) {
        *format = weight_only_nvfp4();
        return 0;
    }
    if (!input_bits && (!floats || bits == 8))
        return integer_format(format, bits, integer_at(weights, "group_size"),
                              json_is_false(json_object_get(weights, "symmetric")), err);
    if (bits == 8 && input_bits == 8 && floats)
        return fp8_format(format, json_object_get(weights, "block_structure"),
                          !json_is_true(json_object_get(inputs, "dynamic")), err);
    if (bits != input_bits || (floats ? bits != 4 || integer_at(weights, "group_size") != 16 : bits != 8))
        return wt_llm_not_modelled(err, "compressed-tensors with %lld-bit weights and %lld-bit activations",
                                   (long long)bits, (long long)(input_bits ? input_bits : 16));
    *format = wt_weight_format_named(floats ? "nvfp4" : "int8");
    return 0;
}

static int read_algorithm(struct wt_weight_format *format, const char *algorithm, struct wt_error *err)
{
    if (strcasecmp(algorithm, "FP8") == 0)
        return fp8_format(format, NULL, true, err);
    if (strcasecmp(algorithm, "NVFP4") == 0)
        *format = wt_weight_format_named("nvfp4");
    else if (strcasecmp(algorithm, "W4A16_NVFP4") == 0)
        *format = weight_only_nvfp4();
    else
        return wt_llm_not_modelled(err, "the quantisation '%s'", algorithm);
    return 0;
}

/* The format of each part in each layer. Later choices overwrite earlier ones. */
struct choices {
    const struct wt_llm *llm;
    const struct wt_llm_shape *shape;
    WT_ARRAY(struct wt_weight_format) formats; /* The first is that of what is not quantised. */
    wt_module_marks chosen;
};

static bool same_format(const struct wt_weight_format *a, const struct wt_weight_format *b)
{
    return a->name == b->name && a->weights == b->weights && a->bytes == b->bytes &&
           a->scales_each_token == b->scales_each_token;
}

/* With no pattern, it is for all matrices of the layers. */
static int choose(struct choices *choices, const char *pattern, struct wt_weight_format format,
                  struct wt_error *err)
{
    size_t index = 0;
    while (index < choices->formats.count && !same_format(&choices->formats.items[index], &format))
        index++;
    if (index > UINT8_MAX)
        return wt_llm_not_modelled(err, "a checkpoint with hundreds of formats");
    if (index == choices->formats.count)
        WT_PUSH(choices->formats, format);
    return wt_mark_modules(choices->chosen, (uint8_t)index, pattern, choices->shape, choices->llm->mtp_layer,
                           err);
}

static int choose_listed(struct choices *choices, const json_t *patterns, struct wt_weight_format format,
                         struct wt_error *err)
{
    size_t i;
    const json_t *item;
    json_array_foreach(patterns, i, item) {
        const char *pattern = json_string_value(item);
        if (pattern && choose(choices, strcmp(pattern, "Linear") == 0 ? NULL : pattern, format, err))
            return -1;
    }
    return 0;
}

static bool targets_all(const json_t *group)
{
    const json_t *targets = json_object_get(group, "targets");
    for (size_t i = 0; i < json_array_size(targets); i++)
        if (json_is_string(json_array_get(targets, i)) &&
            !strcmp(json_string_value(json_array_get(targets, i)), "Linear"))
            return true;
    return false;
}

/* A group that names its layers wins over one for all. */
static int read_compressed_tensors(struct choices *choices, const json_t *config, struct wt_error *err)
{
    json_t *groups = json_object_get(config, "config_groups"), *group;
    const char *name;
    if (json_array_size(json_object_get(json_object_get(config, "sparsity_config"), "targets")))
        return wt_bad_input(err,
                            "its \"sparsity_config\" has targets, and engines no longer run sparse weights");
    if (!json_object_size(groups))
        return wt_llm_not_modelled(err, "compressed-tensors with no \"config_groups\"");
    for (int named = 0; named < 2; named++)
        json_object_foreach(groups, name, group) {
            struct wt_weight_format format;
            if (targets_all(group) != named &&
                (read_group_format(&format, group, err) ||
                 choose_listed(choices, json_object_get(group, "targets"), format, err)))
                return -1;
        }
    return 0;
}

static int read_mixed_precision(struct choices *choices, const json_t *config, struct wt_error *err)
{
    const char *name;
    json_t *layer;
    json_object_foreach(json_object_get(config, "quantized_layers"), name, layer) {
        const char *algorithm = json_string_value(json_object_get(layer, "quant_algo"));
        struct wt_weight_format format;
        if (read_algorithm(&format, algorithm ? algorithm : "", err) || choose(choices, name, format, err))
            return -1;
    }
    return 0;
}

/* Of GPTQ's rules for single layers, those that start with "-:" leave them out. */
static int read_integers(struct choices *choices, const char *method, const json_t *config,
                         struct wt_error *err)
{
    struct wt_weight_format format;
    if (integer_format(&format, integer_at(config, "bits"), integer_at(config, "group_size"),
                       strcmp(method, "awq") == 0, err) ||
        choose(choices, NULL, format, err) ||
        (json_is_true(json_object_get(config, "lm_head")) && choose(choices, "lm_head", format, err)))
        return -1;
    const char *rule;
    json_t *settings;
    json_object_foreach(json_object_get(config, "dynamic"), rule, settings) {
        if (strncmp(rule, "-:", 2) != 0)
            return wt_llm_not_modelled(err, "%s with settings for single layers", method);
        char *pattern = wt_format("re:%s", rule + 2);
        int status = choose(choices, pattern, (struct wt_weight_format){0}, err);
        free(pattern);
        if (status)
            return -1;
    }
    return 0;
}

static int read_method(struct choices *choices, const char *method, const json_t *config,
                       struct wt_error *err)
{
    const char *algorithm = json_string_value(json_object_get(config, "quant_algo"));
    const char *experts = json_string_value(wt_llm_setting(choices->llm, "expert_dtype"));
    struct wt_weight_format format;
    if (strcmp(method, "compressed-tensors") == 0)
        return read_compressed_tensors(choices, config, err);
    if (strcmp(method, "awq") == 0 || strcmp(method, "gptq") == 0)
        return read_integers(choices, method, config, err);
    if (strcmp(method, "mxfp4") == 0)
        return choose(choices, WT_ALL_EXPERTS, wt_weight_format_named("mxfp4"), err);
    if (strcmp(method, "fp8") != 0 && is(config, "quant_algo", "MIXED_PRECISION"))
        return 0;
    if (strcmp(method, "fp8") == 0 ? fp8_format(&format, json_object_get(config, "weight_block_size"),
                                                is(config, "activation_scheme", "static"), err)
                                   : read_algorithm(&format, algorithm ? algorithm : method, err))
        return -1;
    return choose(choices, NULL, format, err) ||
                   (experts && strcmp(experts, "fp4") == 0 &&
                    choose(choices, WT_ALL_EXPERTS, wt_weight_format_named("mxfp4"), err))
               ? -1
               : 0;
}

/* Where ModelOpt has requantised some of an fp8 checkpoint, what it ignored stays fp8. */
static int read_choices(struct choices *choices, const char *method, const json_t *config,
                        struct wt_error *err)
{
    static const char *const keys[] = {"ignore", "ignored_layers", "exclude_modules",
                                       "modules_to_not_convert"};
    bool mixed = is(config, "quant_algo", "MIXED_PRECISION");
    if (read_method(choices, method, config, err) || (mixed && read_mixed_precision(choices, config, err)))
        return -1;
    for (size_t k = 0; k < WT_COUNT(keys) && !(mixed && strcmp(method, "fp8") == 0); k++)
        if (choose_listed(choices, json_object_get(config, keys[k]), (struct wt_weight_format){0}, err))
            return -1;
    return 0;
}

static int sum_up_part(struct wt_part_formats *formats, const struct choices *choices, enum wt_part part,
                       struct wt_error *err)
{
    int32_t counts[UINT8_MAX + 1] = {0}, layers = 0;
    for (int32_t layer = 0; layer < choices->shape->layers; layer++)
        if (wt_layer_has(choices->shape, layer, part)) {
            counts[choices->chosen[part][layer]]++;
            layers++;
        }
    size_t most = 0, rest = 0;
    for (size_t i = 1; i < choices->formats.count; i++)
        most = counts[i] > counts[most] ? i : most;
    int32_t others = layers - counts[most];
    while (others && rest < choices->formats.count && (rest == most || counts[rest] != others))
        rest++;
    if (rest == choices->formats.count)
        return wt_llm_not_modelled(err, "a checkpoint with three formats for matrices like %s",
                                   wt_module_name(part));
    *formats = (struct wt_part_formats){choices->formats.items[most], choices->formats.items[rest],
                                        others ? (double)others / layers : 0};
    return 0;
}

static int read_parts(struct wt_checkpoint_formats *checkpoint, const json_t *config,
                      const struct wt_llm *llm, const struct wt_llm_shape *shape, struct wt_error *err)
{
    struct choices choices = {.llm = llm, .shape = shape};
    WT_PUSH(choices.formats, (struct wt_weight_format){0});
    int status = read_choices(&choices, checkpoint->method, config, err);
    bool any = llm->mtp_layer;
    for (int part = 0; status == 0 && part < WT_PART_PLAIN; part++) {
        status = sum_up_part(&checkpoint->parts[part], &choices, part, err);
        any |= checkpoint->parts[part].most.name || checkpoint->parts[part].rest_share > 0;
    }
    WT_EACH(format, choices.formats)
        if (!checkpoint->format.name || format->bytes <= checkpoint->format.bytes ||
            (format->weights == WT_WEIGHTS_NVFP4 && checkpoint->format.weights == WT_WEIGHTS_MXFP4))
            checkpoint->format = *format;
    free(choices.formats.items);
    if (status == 0 && !any)
        return wt_llm_not_modelled(err, "a quantisation of none of the matrices that are known by name");
    return status;
}

static int read_cache_format(struct wt_checkpoint_formats *checkpoint, const json_t *config,
                             struct wt_error *err)
{
    const json_t *scheme = json_object_get(config, "kv_cache_scheme");
    checkpoint->fp8_cache = is(config, "kv_cache_quant_algo", "FP8") ||
                            is(config, "kv_cache_scheme", "FP8") ||
                            (integer_at(scheme, "num_bits") == 8 && is(scheme, "type", "float"));
    if (!checkpoint->fp8_cache && (has(config, "kv_cache_quant_algo") || has(config, "kv_cache_scheme")))
        return wt_llm_not_modelled(err, "a KV cache that is quantised to other than fp8");
    return 0;
}

const json_t *wt_checkpoint_config(const struct wt_llm *llm)
{
    const json_t *config = wt_llm_setting(llm, "quantization_config");
    config = config ? config : wt_llm_setting(llm, "compression_config");
    return config ? config : llm->quant_config;
}

int wt_checkpoint_formats_read(struct wt_checkpoint_formats *checkpoint, const struct wt_llm *llm,
                               const struct wt_llm_shape *shape, struct wt_error *err)
{
    *checkpoint = (struct wt_checkpoint_formats){0};
    const json_t *config = wt_checkpoint_config(llm);
    if (!config)
        return 0;
    const char *method = json_string_value(json_object_get(config, "quant_method"));
    config = has(config, "quantization") ? json_object_get(config, "quantization") : config;
    checkpoint->method = method || !has(config, "quant_algo") ? method : "modelopt";
    if (!checkpoint->method)
        return wt_bad_input(err, "its quantisation config has no \"quant_method\" or \"quant_algo\"");
    checkpoint->reordered =
        json_is_true(json_object_get(config, "desc_act")) && integer_at(config, "group_size") > 0;
    return read_parts(checkpoint, config, llm, shape, err) || read_cache_format(checkpoint, config, err) ? -1
                                                                                                         : 0;
}
