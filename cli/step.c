/* warptime predict step: one forward pass, op by op. */
#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/load_result.h"
#include "cli/result.h"
#include "cli/step_lengths.h"
#include "sim/emulator/run/span.h"
#include "sim/estimate/release.h"

#include <stdlib.h>
#include <string.h>

static json_t *shape_json(const struct wt_op *op)
{
    int64_t values[WT_OP_SHAPE_FIELDS];
    wt_op_shape(op, values);
    json_t *shape = json_object();
    for (int i = 0; i < WT_OP_SHAPE_FIELDS && wt_op_shape_name(op->kind, i); i++)
        json_object_set_new(shape, wt_op_shape_name(op->kind, i), json_integer(values[i]));
    return shape;
}

/* Launches with the same name, shape and price make one row. */
static void add_op(void *ops, const struct wt_step_op *op)
{
    json_t *shape = shape_json(&op->op), *row = NULL, *earlier;
    size_t index;
    double time_us = (double)op->price.time_ns / 1e3;
    json_array_foreach(ops, index, earlier)
        if (!strcmp(wt_text_at(earlier, "name"), op->name) &&
            wt_number_at(earlier, "predicted_us") == time_us &&
            json_equal(json_object_get(earlier, "shape"), shape))
            row = earlier;
    json_int_t count = op->count + json_integer_value(json_object_get(row, "count"));
    if (!row)
        json_array_append_new(ops, row = json_object());
    json_object_update_new(
        row, json_pack("{ss ss so sI sf sf sf ss}", "name", op->name, "kind", wt_op_kind_name(op->op.kind),
                       "shape", shape, "count", count, "predicted_us", time_us, "floor_us",
                       (double)op->price.floor_ns / 1e3, "total_ms", (double)count * time_us / 1e3,
                       "provenance", wt_provenance_name(op->price.provenance)));
}

static void describe_deployment(json_t *result, const struct wt_replica_spec *spec, const struct wt_llm *llm)
{
    const struct wt_layout *layout = &spec->layout;
    const struct wt_footprint *footprint = &spec->footprint;
    json_object_update_new(
        result, json_pack("{ss ss sI ss si si si si}", "model", llm->name, "gpu", spec->gpu->id, "gpus",
                          (json_int_t)layout->tp * layout->pp * layout->dp, "engine", spec->engine->name,
                          "tp", layout->tp, "pp", layout->pp, "dp", layout->dp, "ep", layout->ep));
    json_object_update_new(
        result, json_pack("{ss ss? ss so sI sI sI}", "dtype", footprint->dtype, "quantization",
                          footprint->quantization, "kv_cache_dtype", footprint->kv_cache_dtype, "parameters",
                          llm->profiles ? json_null()
                                        : json_integer(wt_llm_parameters(wt_stepper_shape(spec->stepper))),
                          "weight_bytes_per_gpu", (json_int_t)spec->limits.weight_bytes_per_gpu,
                          "kv_bytes_per_token", (json_int_t)spec->token_bytes + spec->window_token_bytes,
                          "kv_cache_tokens", (json_int_t)spec->limits.kv_cache_tokens));
    json_object_set_new(result, "state_bytes_per_sequence", json_integer((json_int_t)footprint->state_bytes));
    json_t *assumptions = json_array();
    for (size_t i = 0; wt_stepper_assumption(spec->stepper, i); i++)
        json_array_append_new(assumptions, json_string(wt_stepper_assumption(spec->stepper, i)));
    wt_spec_assume_release(spec, assumptions);
    json_object_set_new(result, "assumptions", assumptions);
    json_object_set_new(result, "engine_version", json_string(spec->version));
}

static void price_step(json_t *result, const struct wt_replica_spec *spec,
                       const struct wt_step_lengths *lengths)
{
    int32_t sequences = (int32_t)lengths->queries.count;
    struct wt_batch batch = {sequences, lengths->queries.items, lengths->contexts.items,
                             .sampled = sequences};
    wt_launch_of(spec, lengths->tokens > sequences, lengths->tokens, &batch.padded_tokens);
    json_t *ops = json_array(), *shares = json_object();
    struct wt_step_cost cost = wt_step_ops(spec->stepper, &batch, add_op, ops);
    for (int i = 0; i < WT_PROVENANCE_COUNT; i++)
        json_object_set_new(shares, wt_provenance_name(i),
                            json_real(cost.split.provenance_ns[i] / cost.total_ns));
    double floor_ms = 0;
    size_t index;
    json_t *op;
    json_array_foreach(ops, index, op)
        floor_ms += wt_number_at(op, "count") * wt_number_at(op, "floor_us") / 1e3;
    json_object_update_new(
        result, json_pack("{si si si sf sf sf sf so so}", "sequences", sequences, "tokens", lengths->tokens,
                          "padded_tokens", batch.padded_tokens, "step_ms", cost.total_ns / 1e6, "floor_ms",
                          floor_ms, "slowest_stage_ms", cost.time_ns / 1e6, "power_per_gpu_w",
                          cost.energy_j / cost.time_ns * 1e9, "gpu_time_share", shares, "ops", ops));
}

/* Such a step is priced all the same, since a benchmark without a scheduler may run it. */
static void warn_of_limits(json_t *result, const struct wt_replica_spec *spec,
                           const struct wt_step_lengths *lengths)
{
    double kv_bytes = 0;
    for (size_t i = 0; i < lengths->queries.count; i++)
        kv_bytes += (double)wt_kv_bytes(spec, lengths->contexts.items[i], lengths->queries.items[i]);
    if (kv_bytes > (double)spec->kv_bytes)
        wt_result_warn(result,
                       "these sequences need %.1f GiB of KV cache on a GPU, and there is room for %.1f",
                       kv_bytes / 0x1p30, (double)spec->kv_bytes / 0x1p30);
    if (lengths->tokens > spec->limits.step_tokens ||
        lengths->queries.count > (size_t)spec->limits.running_requests)
        wt_result_warn(
            result, "the engine would split this step: it takes at most %d tokens and %d sequences at once",
            spec->limits.step_tokens, spec->limits.running_requests);
}

static void print_op(FILE *out, const json_t *op, double step_ms)
{
    const json_t *shape = json_object_get(op, "shape");
    char size[64] = "";
    if (!strcmp(wt_text_at(op, "kind"), "gemm"))
        snprintf(size, sizeof size, "%.0f x %.0f x %.0f", wt_number_at(shape, "m"), wt_number_at(shape, "n"),
                 wt_number_at(shape, "k"));
    fprintf(out, "%-23.23s %-23s%6.0f%11.2f%10.3f%6.1f%%  %s\n", wt_text_at(op, "name"), size,
            wt_number_at(op, "count"), wt_number_at(op, "predicted_us"), wt_number_at(op, "total_ms"),
            100 * wt_number_at(op, "total_ms") / step_ms, wt_text_at(op, "provenance"));
}

static void print_step(FILE *out, const json_t *result)
{
    double step_ms = wt_number_at(result, "step_ms");
    fprintf(out, "%s on %.0f x %s; sequences %.0f, tokens %.0f (padded to %.0f)\n\n",
            wt_text_at(result, "model"), wt_number_at(result, "gpus"), wt_text_at(result, "gpu"),
            wt_number_at(result, "sequences"), wt_number_at(result, "tokens"),
            wt_number_at(result, "padded_tokens"));
    fprintf(out, "%-24s%-23s%6s%11s%10s%7s  %s\n", "Op", "m x n x k", "Count", "Each us", "All ms", "Share",
            "Provenance");
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(result, "ops"), index, item)
        print_op(out, item, step_ms);
    fprintf(out, "\n%-12s%.3f ms on the GPU, whose peak rates would allow %.3f ms", "Step", step_ms,
            wt_number_at(result, "floor_ms"));
    if (wt_number_at(result, "pp") > 1)
        fprintf(out, "; the slowest stage takes %.3f ms", wt_number_at(result, "slowest_stage_ms"));
    const char *quantization = wt_text_at(result, "quantization");
    fprintf(out, "\n%-12sweights %.2f GiB a GPU (%s); KV cache %.0f tokens (%s)\n", "Memory",
            wt_number_at(result, "weight_bytes_per_gpu") / 0x1p30,
            *quantization ? quantization : wt_text_at(result, "dtype"),
            wt_number_at(result, "kv_cache_tokens"), wt_text_at(result, "kv_cache_dtype"));
    json_array_foreach(json_object_get(result, "assumptions"), index, item)
        fprintf(out, "%-12s%s\n", "Assumed", json_string_value(item));
}

static int report(const struct wt_options *options, const struct wt_replica_spec *spec,
                  const struct wt_loaded_deployment *loaded, const struct wt_step_lengths *lengths,
                  json_t *result, struct wt_error *err)
{
    describe_deployment(result, spec, &loaded->llm);
    price_step(result, spec, lengths);
    warn_of_limits(result, spec, lengths);
    wt_replica_spec_warn(spec, result);
    json_object_set(result, "ignored_flags", spec->ignored_flags);
    wt_engine_line_warn(&loaded->line, result);
    char *kernels = wt_join_texts(spec->kernel_flags);
    if (*kernels && !loaded->llm.profiles)
        wt_result_warn(result, "the usual kernels may be priced in place of those of %s", kernels);
    free(kernels);
    /* The file comes first, since a reader of the table may close the pipe. */
    int status = wt_result_write(result, options, err);
    print_step(wt_table_stream(options), result);
    wt_print_warnings(result);
    return status;
}

static int predict(const struct wt_options *options, const struct wt_loaded_deployment *loaded,
                   struct wt_error *err)
{
    const struct wt_deployment *deployment = &loaded->deployment;
    struct wt_step_lengths lengths;
    struct wt_replica_spec spec = {0};
    json_t *result = wt_result_new();
    int status = -1;
    if (!wt_step_lengths_read(&lengths, options, deployment->llm->context_tokens, err) &&
        !wt_replica_spec_init(&spec, deployment, 0, err))
        status = report(options, &spec, loaded, &lengths, result, err);
    wt_replica_spec_release(&spec);
    wt_step_lengths_release(&lengths);
    json_decref(result);
    return status;
}

int wt_command_step(const struct wt_options *options, struct wt_error *err)
{
    struct wt_loaded_deployment loaded;
    int status =
        wt_deployment_load(&loaded, "predict step", options, err) ? -1 : predict(options, &loaded, err);
    wt_deployment_release(&loaded);
    return status;
}
