#include "model/step/formats.h"

#include "model/llm/families.h"

#include <string.h>

/* What most published checkpoints of each kind say. */
static const char
    usual_awq[] = "{\"quant_method\": \"awq\", \"bits\": 4, \"group_size\": 128, \"zero_point\": true}",
    usual_gptq[] =
        "{\"quant_method\": \"gptq\", \"bits\": 4, \"group_size\": 128, \"sym\": true, \"desc_act\": false}",
    usual_modelopt_fp8[] =
        "{\"quant_method\": \"modelopt\", \"quant_algo\": \"FP8\", \"ignore\": [\"lm_head\"]}",
    usual_modelopt_fp4[] = "{\"quant_method\": \"modelopt\", \"quant_algo\": \"NVFP4\", \"group_size\": 16, "
                           "\"ignore\": [\"lm_head\"]}";

/* The values of the engines' quantisation flag. */
static const struct method {
    const char *flag, *in_config;
    /* If the config says nothing: the format that an engine makes as it loads, or else the
     * quantization_config that is assumed. With neither, the config must say. */
    const char *format, *checkpoint;
} methods[] = {
    {"fp8", "fp8", .format = "fp8"},
    {"fp8_per_tensor", "fp8", .format = "fp8"},
    {"fp8_per_channel", "fp8", .format = "fp8"},
    {"fp8_per_block", "fp8", .format = "fp8_block"},
    {"modelopt", "modelopt", .checkpoint = usual_modelopt_fp8},
    {"modelopt_fp8", "modelopt", .checkpoint = usual_modelopt_fp8},
    {"modelopt_fp4", "modelopt", .checkpoint = usual_modelopt_fp4},
    {"awq", "awq", .checkpoint = usual_awq},
    {"awq_marlin", "awq", .checkpoint = usual_awq},
    {"auto_awq", "awq", .checkpoint = usual_awq},
    {"gptq", "gptq", .checkpoint = usual_gptq},
    {"gptq_marlin", "gptq", .checkpoint = usual_gptq},
    {"auto_gptq", "gptq", .checkpoint = usual_gptq},
    {"mxfp4", .in_config = "mxfp4"},
    {"compressed-tensors", .in_config = "compressed-tensors"},
};

static const struct type_name {
    const char *name;
    enum wt_dtype dtype;
} type_names[] = {
    {"bfloat16", WT_DTYPE_BF16}, {"bf16", WT_DTYPE_BF16},    {"float16", WT_DTYPE_FP16},
    {"half", WT_DTYPE_FP16},     {"fp16", WT_DTYPE_FP16},    {"fp8", WT_DTYPE_FP8},
    {"fp8_e4m3", WT_DTYPE_FP8},  {"fp8_e5m2", WT_DTYPE_FP8},
};

static bool is_set(const char *flag)
{
    return flag && strcmp(flag, "auto") != 0;
}

/* WT_DTYPE_COUNT for any other name. */
static enum wt_dtype type_named(const char *name)
{
    for (size_t i = 0; name && i < WT_COUNT(type_names); i++)
        if (strcmp(name, type_names[i].name) == 0)
            return type_names[i].dtype;
    return WT_DTYPE_COUNT;
}

/* Left to themselves, engines narrow an fp32 checkpoint, and use fp16 on a GPU that has no bf16. */
static int choose_activations(struct wt_llm_formats *formats, const struct wt_llm *llm,
                              const struct wt_llm_shape *shape, const char *flag, const struct wt_gpu *gpu,
                              struct wt_error *err)
{
    const json_t *saved = wt_llm_setting(llm, "dtype");
    saved = saved ? saved : wt_llm_setting(llm, "torch_dtype");
    bool fp16 = gpu->bf16_tflops <= 0 ||
                (type_named(json_string_value(saved)) == WT_DTYPE_FP16 && !shape->needs_bf16);
    formats->activations = is_set(flag) ? type_named(flag) : fp16 ? WT_DTYPE_FP16 : WT_DTYPE_BF16;
    if (wt_dtype_bits(formats->activations) != 16)
        return wt_llm_not_modelled(err, "the dtype '%s', unlike bfloat16 and float16,", flag);
    if ((formats->activations == WT_DTYPE_BF16 || shape->needs_bf16) && gpu->bf16_tflops <= 0)
        return wt_infeasible(err, "it needs bfloat16, which the %s lacks", gpu->id);
    if (formats->activations == WT_DTYPE_FP16 && shape->needs_bf16)
        return wt_infeasible(err, "engines do not run a %s model in float16", shape->model_type);
    return 0;
}

static int choose_cache(struct wt_llm_formats *formats, bool saved_fp8, const char *flag,
                        const struct wt_gpu *gpu, struct wt_error *err)
{
    formats->cache = is_set(flag) ? type_named(flag) : saved_fp8 ? WT_DTYPE_FP8 : formats->activations;
    if (formats->cache == WT_DTYPE_COUNT)
        return wt_llm_not_modelled(err, "the KV cache dtype '%s', unlike fp8 and the 16-bit ones,", flag);
    if (formats->cache == WT_DTYPE_FP8 && gpu->compute_major < 8)
        return wt_infeasible(err, "no attention kernel reads an fp8 KV cache on the %s", gpu->id);
    return 0;
}

static bool prefers_fp8_cache(const struct wt_llm_shape *shape, const struct wt_gpu *gpu)
{
    return shape->out_groups || (strcmp(shape->model_type, "glm_moe_dsa") == 0 && gpu->compute_major == 10);
}

static int check_sparse_kernels(const struct wt_llm_formats *formats, const struct wt_llm_shape *shape,
                                const struct wt_gpu *gpu, struct wt_error *err)
{
    if (shape->index_top_k && gpu->compute_major < 9)
        return wt_infeasible(err, "engines have no kernels of sparse attention for the %s", gpu->id);
    if (shape->out_groups && formats->cache != WT_DTYPE_FP8)
        return wt_llm_not_modelled(err, "a compressed KV cache in 16 bits");
    return 0;
}

static int choose_state(struct wt_llm_formats *formats, const struct wt_llm_shape *shape,
                        const struct wt_layout *layout, struct wt_error *err)
{
    const char *flag = layout->state_dtype;
    formats->narrow_state = shape->state_bits ? shape->state_bits == 16 : !layout->kernels.wide_state;
    if (!is_set(flag) || !shape->recurrent.value_heads)
        return 0;
    formats->narrow_state = strcmp(flag, "float32") != 0;
    if (formats->narrow_state && wt_dtype_bits(type_named(flag)) != 16)
        return wt_llm_not_modelled(err, "a recurrent state in '%s', unlike float32 and the 16-bit types,",
                                   flag);
    return 0;
}

static const struct method *method_named(const char *flag)
{
    for (size_t i = 0; i < WT_COUNT(methods); i++)
        if (strcmp(flag, methods[i].flag) == 0)
            return &methods[i];
    return NULL;
}

json_t *wt_usual_checkpoint(const char *flag)
{
    const struct method *method = method_named(flag);
    return method && method->checkpoint ? json_loads(method->checkpoint, 0, NULL) : NULL;
}

static int assume_checkpoint(struct wt_checkpoint_formats *checkpoint, const struct method *method,
                             const struct wt_llm_shape *shape, struct wt_error *err)
{
    struct wt_llm usual = {.quant_config = wt_usual_checkpoint(method->flag)};
    int result = wt_checkpoint_formats_read(checkpoint, &usual, shape, err);
    checkpoint->method = method->in_config;
    json_decref(usual.quant_config);
    return result;
}

static int apply_flag(struct wt_llm_formats *formats, struct wt_checkpoint_formats *checkpoint,
                      const struct wt_llm_shape *shape, const char *flag, struct wt_error *err)
{
    const struct method *method = method_named(flag);
    if (!method)
        return wt_llm_not_modelled(err, "the quantisation '%s'", flag);
    if (checkpoint->method && strncmp(checkpoint->method, method->in_config, strlen(method->in_config)) != 0)
        return wt_bad_input(err, "it is already quantised with %s, so it cannot be with %s",
                            checkpoint->method, flag);
    if (checkpoint->method)
        return 0;
    formats->needs_checkpoint = method->checkpoint;
    if (method->checkpoint)
        return assume_checkpoint(checkpoint, method, shape, err);
    if (!method->format)
        return wt_bad_input(err, "the quantisation %s needs the config of a checkpoint in that form", flag);
    checkpoint->format = wt_weight_format_named(method->format);
    formats->made_at_load = true;
    for (int part = 0; part < WT_PART_PLAIN; part++)
        if (part != WT_PART_LOGITS)
            checkpoint->parts[part].most = checkpoint->format;
    return 0;
}

static int check_kernels(const struct wt_weight_format *format, const struct wt_gpu *gpu,
                         struct wt_error *err)
{
    bool too_old = 10 * gpu->compute_major + gpu->compute_minor < 75;
    if (too_old || (format->dtype == WT_DTYPE_INT8 && (gpu->int8_tops <= 0 || gpu->compute_major >= 10)))
        return wt_infeasible(err, "engines have no %s kernels for the %s", format->name, gpu->id);
    return 0;
}

/* Before Hopper, only the experts have a kernel for fp8 in blocks. */
static bool lacks_arithmetic(const struct wt_weight_format *format, enum wt_part part,
                             const struct wt_gpu *gpu)
{
    if (format->weights == WT_WEIGHTS_FP8_BLOCK && part != WT_PART_EXPERTS && gpu->compute_major < 9)
        return true;
    return (format->dtype == WT_DTYPE_FP8 && gpu->fp8_tflops <= 0) ||
           (format->dtype == WT_DTYPE_FP4 && gpu->fp4_tflops <= 0);
}

/* A GPU without narrow floats still saves their memory, with kernels that widen the weights as they read.
 * Those have a 16-bit scale for each row of a block. Machete keeps zero points in 16 bits. */
static struct wt_weight_format fit_to_gpu(struct wt_llm_formats *formats, struct wt_weight_format format,
                                          enum wt_part part, const struct wt_gpu *gpu, bool marlin)
{
    if (!format.name)
        return (struct wt_weight_format){.dtype = formats->activations, .bytes = 2};
    formats->widened |= lacks_arithmetic(&format, part, gpu);
    bool widened = lacks_arithmetic(&format, part, gpu) || (marlin && format.dtype != WT_DTYPE_BF16);
    if (widened && format.weights == WT_WEIGHTS_FP8_BLOCK)
        format.bytes = 1 + 2.0 / format.group;
    format.machete = (format.weights == WT_WEIGHTS_INT4 || format.weights == WT_WEIGHTS_INT8) &&
                     gpu->compute_major == 9 && part != WT_PART_EXPERTS &&
                     (format.group == 0 || format.group == 64 || format.group == 128);
    if (format.machete && format.group && format.zero_point_bytes > 0)
        format.bytes += (2 - format.zero_point_bytes) / format.group;
    if (widened)
        format.weights = format.dtype == WT_DTYPE_FP8 ? WT_WEIGHTS_INT8 : WT_WEIGHTS_INT4;
    if (widened || format.dtype == WT_DTYPE_BF16)
        format.dtype = formats->activations;
    return format;
}

int wt_llm_formats_choose(struct wt_llm_formats *formats, const struct wt_llm *llm,
                          const struct wt_llm_shape *shape, const struct wt_layout *layout,
                          const struct wt_gpu *gpu, struct wt_error *err)
{
    *formats = (struct wt_llm_formats){0};
    struct wt_checkpoint_formats checkpoint;
    if (wt_checkpoint_formats_read(&checkpoint, llm, shape, err) ||
        (is_set(layout->quantization) &&
         apply_flag(formats, &checkpoint, shape, layout->quantization, err)) ||
        choose_activations(formats, llm, shape, layout->dtype, gpu, err) ||
        choose_cache(formats, checkpoint.fp8_cache || prefers_fp8_cache(shape, gpu), layout->kv_cache_dtype,
                     gpu, err) ||
        choose_state(formats, shape, layout, err) || check_sparse_kernels(formats, shape, gpu, err) ||
        (checkpoint.format.name && check_kernels(&checkpoint.format, gpu, err)))
        return -1;
    formats->quantization = checkpoint.format.name;
    formats->method = checkpoint.method;
    formats->reordered = checkpoint.reordered;
    for (int part = 0; part < WT_PART_COUNT; part++) {
        bool marlin = part == WT_PART_EXPERTS && layout->kernels.experts == WT_IMPL_MARLIN;
        formats->parts[part] = fit_to_gpu(formats, checkpoint.parts[part].most, part, gpu, marlin);
        formats->rests[part] = fit_to_gpu(formats, checkpoint.parts[part].rest, part, gpu, marlin);
        formats->rest_shares[part] = checkpoint.parts[part].rest_share;
    }
    if (formats->parts[WT_PART_EXPERTS].weights == WT_WEIGHTS_MXFP4 && layout->kernels.fp8_into_mxfp4 &&
        layout->kernels.experts != WT_IMPL_MARLIN && gpu->fp4_tflops > 0)
        formats->parts[WT_PART_EXPERTS].dtype = WT_DTYPE_FP8;
    return 0;
}

const char *wt_unmeasured_products(const struct wt_llm_formats *formats)
{
    for (int part = 0; part < WT_PART_EXPERTS; part++) {
        const struct wt_weight_format *format = &formats->parts[part];
        if (format->weights == WT_WEIGHTS_INT4 || format->weights == WT_WEIGHTS_INT8 ||
            format->dtype == WT_DTYPE_INT8)
            return "the built-in cost model has no measurements of weight-only or int8 products, and charges "
                   "nothing for unpacking, so they are probably too fast";
    }
    return NULL;
}
