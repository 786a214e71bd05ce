/* warptime gpus and warptime models: what can be named. */
#include "cli/commands.h"
#include "cli/result.h"
#include "model/gpu/spec.h"
#include "model/step/step.h"

static int write_list(const char *key, json_t *items, const struct wt_options *options, struct wt_error *err)
{
    json_t *result = wt_result_new();
    json_object_set_new(result, key, items);
    int status = wt_result_write(result, options, err);
    json_decref(result);
    return status;
}

/* A column in which 0 means that there is no such thing. */
static void print_figure(FILE *out, int width, double figure)
{
    if (figure > 0)
        fprintf(out, "%*.0f", width, figure);
    else
        fprintf(out, "%*s", width, "-");
}

int wt_command_gpus(const struct wt_options *options, struct wt_error *err)
{
    FILE *out = wt_table_stream(options);
    json_t *gpus = json_array();
    fprintf(out, "%-24s%8s%8s%13s%12s%13s%8s%7s  %s\n", "ID", "GiB", "GB/s", "FP16 TFLOPS", "FP8 TFLOPS",
            "NVLink GB/s", "Joins", "Watts", "Name");
    for (size_t i = 0; i < wt_gpu_count(); i++) {
        const struct wt_gpu *gpu = wt_gpu_at(i);
        fprintf(out, "%-24s%8.1f", gpu->id, (double)gpu->cuda_memory_bytes / (1 << 30));
        print_figure(out, 8, gpu->memory_gb_per_s);
        print_figure(out, 13, gpu->fp16_tflops);
        print_figure(out, 12, gpu->fp8_tflops);
        print_figure(out, 13, gpu->nvlink_one_way_gb_per_s);
        print_figure(out, 8, gpu->nvlink_domain_gpus);
        print_figure(out, 7, gpu->tdp_w);
        fprintf(out, "  %s%s\n", gpu->name, gpu->assumed[0] ? " *" : "");
        json_array_append_new(gpus, wt_gpu_to_json(gpu));
    }
    fprintf(out, "\nRates are dense and one way. * Some figures are estimates; --json names them.\n"
                 "For any other card, give --gpu a JSON spec file.\n");
    return write_list("gpus", gpus, options, err);
}

static int read_preset(struct wt_llm_shape *shape, const char *name, struct wt_error *err)
{
    struct wt_llm llm;
    int status = wt_llm_load_preset(&llm, name, err) ? -1 : wt_llm_shape_read(shape, &llm, err);
    wt_llm_free(&llm);
    return status;
}

int wt_command_models(const struct wt_options *options, struct wt_error *err)
{
    FILE *out = wt_table_stream(options);
    json_t *models = json_array();
    fprintf(out, "%-26s%11s%9s%8s%9s%10s  %s\n", "Preset", "Parameters", "Active", "Layers", "Experts",
            "Context", "Hugging Face name");
    for (size_t i = 0; i < wt_llm_preset_count(); i++) {
        struct wt_llm_summary model = wt_llm_preset_summary(i);
        struct wt_llm_shape shape;
        if (read_preset(&shape, model.name, err)) {
            json_decref(models);
            return -1;
        }
        int64_t parameters = wt_llm_parameters(&shape), active_parameters = wt_llm_active_parameters(&shape);
        fprintf(out, "%-26s%10.1fB%8.1fB%8d", model.name, (double)parameters / 1e9,
                (double)active_parameters / 1e9, model.layers);
        print_figure(out, 9, model.experts);
        print_figure(out, 10, model.context_tokens);
        fprintf(out, "  %s\n", model.hugging_face_name);
        json_array_append_new(
            models, json_pack("{ss ss sI sI si si si}", "name", model.name, "hugging_face_name",
                              model.hugging_face_name, "parameters", (json_int_t)parameters,
                              "active_parameters", (json_int_t)active_parameters, "layers", model.layers,
                              "experts", model.experts, "context_tokens", model.context_tokens));
    }
    fprintf(out, "\nFor any other model, give --model its config.json or its Hugging Face name.\n");
    return write_list("models", models, options, err);
}
