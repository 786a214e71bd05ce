#include "cli/cost_load.h"

#include "cli/result.h"
#include "cli/steady_rate.h"
#include "model/gpu/spec.h"
#include "sim/planner/cost/figure.h"
#include "sim/planner/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define warn(load, ...) json_array_append_new((load)->warnings, wt_sentence(__VA_ARGS__))

static const double LEAST_TOKENS_PER_S = 1e-6;

/* NAN where it is absent or null. */
static int read_number(const struct wt_cost_load *load, const json_t *object, const char *key, double most,
                       double *number, struct wt_error *err)
{
    const json_t *value = json_object_get(object, key);
    *number = wt_number_at(object, key);
    if (value && !json_is_null(value) && !(*number >= 0 && *number <= most))
        return wt_bad_input(err, "%s: %s is not a number from 0 to %s", load->source, key,
                            wt_figure(most).text);
    return 0;
}

/* The figure under `key`, or where there is none that under `other_key`. */
static int read_either(const struct wt_cost_load *load, const json_t *object, const char *key,
                       const char *other_key, double most, double *number, struct wt_error *err)
{
    if (read_number(load, object, key, most, number, err))
        return -1;
    return isnan(*number) ? read_number(load, object, other_key, most, number, err) : 0;
}

/* Enough to find a price by. The GPU has no TDP. */
static struct wt_gpu gpu_named(const char *id)
{
    struct wt_gpu gpu = {0};
    snprintf(gpu.id, sizeof gpu.id, "%s", id);
    return gpu;
}

static int read_pool(struct wt_cost_load *load, const json_t *object, const json_t *whole,
                     struct wt_error *err)
{
    size_t index = load->fleet.pool_count++;
    if (index == WT_MOST_COST_POOLS)
        return wt_bad_input(err, "%s has more than %d pools", load->source, WT_MOST_COST_POOLS);
    const char *id = wt_text_at(object, WT_KEY(gpu));
    if (wt_gpu_find(id, &load->gpus[index], NULL))
        load->gpus[index] = gpu_named(id);
    double gpus, power_w, offload_gib;
    const json_t *with_power = json_object_get(object, WT_KEY(power_per_gpu_w)) ? object : whole;
    if (read_number(load, object, WT_KEY(gpus), 1e7, &gpus, err) ||
        read_number(load, object, WT_KEY(offload_gib_per_gpu), 1e7, &offload_gib, err) ||
        read_either(load, with_power, WT_KEY(sustained_power_per_gpu_w), WT_KEY(power_per_gpu_w), 1e5,
                    &power_w, err))
        return -1;
    if (gpus < 1 || gpus > floor(gpus))
        return wt_bad_input(err, "%s: gpus %g is not a count of GPUs", load->source, gpus);
    load->pools[index] = (struct wt_cost_pool){&load->gpus[index], isnan(gpus) ? 0 : (int64_t)gpus, power_w,
                                               fmax(offload_gib, 0)};
    if (!json_object_get(object, WT_KEY(usage)))
        return 0;
    struct wt_gpu_usage *usage = &load->usages[load->fleet.usage_count++];
    struct wt_error why;
    usage->gpu = &load->gpus[index];
    if (wt_gpu_usage_read(usage, object, load->pools[index].gpus, &why))
        return wt_bad_input(err, "%s: %s", load->source, why.message);
    return 0;
}

/* NAN if the result does not say. */
static double offered_tokens_per_s(const json_t *served)
{
    double rate = wt_offered_request_rate(served);
    return isinf(rate) ? NAN
                       : rate * wt_number_at(served, WT_KEY(total_output_tokens)) /
                             wt_number_at(served, WT_KEY(completed));
}

static bool falls_behind(const struct wt_cost_load *load, const json_t *served)
{
    const json_t *keeps_up = json_object_get(served, WT_KEY(keeps_up));
    if (json_is_boolean(keeps_up))
        return json_is_false(keeps_up) && !isinf(wt_offered_request_rate(served));
    return !(wt_number_at(served, WT_KEY(failed)) > 0) &&
           load->fleet.output_tokens_per_s < 0.95 * offered_tokens_per_s(served);
}

static void warn_of_service(struct wt_cost_load *load, const json_t *served, const json_t *workload)
{
    if (wt_number_at(served, WT_KEY(failed)) > 0)
        warn(load, "%.0f requests of %s failed, and their tokens are not counted",
             wt_number_at(served, WT_KEY(failed)), load->source);
    if (falls_behind(load, served))
        warn(load,
             "the fleet of %s does not keep up with its load, so this is the cost of the %s output tokens/s "
             "that it can finish. The whole load needs more GPUs",
             load->source, wt_figure(load->fleet.output_tokens_per_s).text);
    else if (json_is_false(json_object_get(served, WT_KEY(meets_slo))))
        warn(load, "%s misses its SLO, so this fleet is too small for the load", load->source);
    if (json_is_true(json_object_get(workload, "turns_wait")) && !(wt_number_at(workload, "users") > 0) &&
        !json_is_true(json_object_get(served, WT_KEY(keeps_up))) && json_object_get(served, WT_KEY(duration)))
        warn(
            load,
            "the sessions of %s may have had long idle times, which this cost includes. For a load that goes "
            "on, run it with --users",
            load->source);
    else if (isinf(wt_figure_at(workload, WT_KEY(request_rate))) && !(wt_number_at(workload, "users") > 0))
        warn(load,
             "%s was sent requests as fast as it took them, so this is the cost of a fleet that is always "
             "that busy. "
             "For your own load, give --output-tokens-per-s",
             load->source);
}

/* A run's own output_throughput counts its ramp and its drain. Only a figure with no run behind it, and so
 * with no duration, is taken as it is. */
static int read_run(struct wt_cost_load *load, const json_t *served, struct wt_error *err)
{
    struct wt_cost_fleet *fleet = &load->fleet;
    double input_tokens, output_tokens, overall;
    if (read_number(load, served, WT_KEY(output_throughput), 1e12, &overall, err) ||
        read_number(load, served, WT_KEY(sustained_output_throughput), 1e12, &fleet->output_tokens_per_s,
                    err) ||
        read_number(load, served, WT_KEY(sustained_input_throughput), 1e12, &fleet->input_tokens_per_s,
                    err) ||
        read_number(load, served, WT_KEY(total_input_tokens), 1e18, &input_tokens, err) ||
        read_number(load, served, WT_KEY(total_output_tokens), 1e18, &output_tokens, err))
        return -1;
    if (isnan(fleet->output_tokens_per_s))
        fleet->output_tokens_per_s =
            json_object_get(served, WT_KEY(duration)) && overall > 0
                ? wt_steady_request_rate(served) * output_tokens / wt_number_at(served, WT_KEY(completed))
                : overall;
    load->input_per_output = output_tokens >= 1 ? input_tokens / output_tokens : NAN;
    if (isnan(fleet->input_tokens_per_s))
        fleet->input_tokens_per_s = fleet->output_tokens_per_s * load->input_per_output;
    return 0;
}

static int read_throughput(struct wt_cost_load *load, const json_t *served, struct wt_error *err)
{
    struct wt_cost_fleet *fleet = &load->fleet;
    if (json_object_get(served, WT_KEY(output_tokens_per_s))) {
        if (read_number(load, served, WT_KEY(output_tokens_per_s), 1e12, &fleet->output_tokens_per_s, err) ||
            read_number(load, served, WT_KEY(input_tokens_per_s), 1e12, &fleet->input_tokens_per_s, err))
            return -1;
    } else if (!json_object_get(served, WT_KEY(output_throughput))) {
        return wt_bad_input(err,
                            "%s has no output_throughput, so it is not a result of bench, estimate or plan",
                            load->source);
    } else if (read_run(load, served, err)) {
        return -1;
    }
    if (fleet->output_tokens_per_s > 1e12 || fleet->input_tokens_per_s > 1e18)
        return wt_bad_input(err, "%s gives a rate of tokens that no fleet has", load->source);
    if (fleet->output_tokens_per_s >= LEAST_TOKENS_PER_S)
        load->input_per_output = fleet->input_tokens_per_s / fleet->output_tokens_per_s;
    return 0;
}

/* `served` is a result of bench or estimate, or a plan's candidate or its cost. */
static int read_served(struct wt_cost_load *load, const json_t *served, struct wt_error *err)
{
    struct wt_cost_fleet *fleet = &load->fleet;
    const json_t *pools = json_object_get(served, WT_KEY(pools));
    double cached;
    if (read_throughput(load, served, err) || read_either(load, served, WT_KEY(cached_input_fraction),
                                                          WT_KEY(prefix_cache_hit_rate), 1, &cached, err))
        return -1;
    fleet->cached_input_fraction =
        fmin(fmax(cached, 0) + fmax(wt_number_at(served, WT_KEY(offload_hit_rate)), 0), 1);
    fleet->gpus_source = fleet->power_source = fleet->output_source = fleet->input_source = load->source;
    for (size_t i = 0; i < json_array_size(pools); i++)
        if (read_pool(load, json_array_get(pools, i), served, err))
            return -1;
    if (fleet->usage_count && fleet->usage_count < fleet->pool_count)
        return wt_bad_input(err, "%s: some of its pools have a usage, and others none", load->source);
    return json_array_size(pools) ? 0 : read_pool(load, served, served, err);
}

static const json_t *choose_candidate(struct wt_cost_load *load, const json_t *candidates, int64_t wanted,
                                      const char *path, struct wt_error *err)
{
    size_t count = json_array_size(candidates), index = wanted ? (size_t)wanted - 1 : 0;
    while (!wanted && index < count &&
           !json_is_true(json_object_get(json_array_get(candidates, index), WT_KEY(meets_slo))))
        index++;
    load->source = wt_format("candidate %zu of %s", index + 1, path);
    if (index >= count && wanted)
        wt_error_set(err, WT_BAD_INPUT, "--candidate %lld: %s has %zu candidates", (long long)wanted, path,
                     count);
    else if (index >= count)
        wt_error_set(err, WT_INFEASIBLE, "no candidate of %s meets the SLO%s", path,
                     count ? "; --candidate N costs one anyway" : "");
    return json_array_get(candidates, index);
}

/* A result of 0.1.0 has to open, though it could not say what its fleet sustains. Requests that hardly queued
 * were served at the rate that they came. */
static void take_short_stored_run(struct wt_cost_load *load, const json_t *served)
{
    static const double MOST_WAIT = 0.1;
    double offered = offered_tokens_per_s(served), overall = wt_number_at(served, WT_KEY(output_throughput));
    bool kept_up =
        offered > 0 && !(wt_number_at(served, WT_KEY(max_concurrency)) > 0) &&
        wt_number_at(served, WT_KEY(p90_ttft_ms)) < MOST_WAIT * wt_number_at(served, WT_KEY(mean_e2el_ms));
    load->fleet.output_tokens_per_s = kept_up ? offered : overall;
    load->fleet.input_tokens_per_s = load->fleet.output_tokens_per_s * load->input_per_output;
    warn(load, "%s is too short to show what its fleet sustains, so this takes %s. Run it again to be sure",
         load->source,
         kept_up ? "the rate that it was asked for" : "its output_throughput, which may be well below that");
}

static int refuse_short_run(const struct wt_cost_load *load, const json_t *served, struct wt_error *err)
{
    char asked[160] = "";
    if (offered_tokens_per_s(served) > 0)
        snprintf(asked, sizeof asked, " (it was asked for %.0f, and may not keep up)",
                 offered_tokens_per_s(served));
    return wt_bad_input(err,
                        "%s has no sustained_output_throughput, and its run is too short to show one: its "
                        "output_throughput counts the ramp and the drain. Run it again, with a larger "
                        "--num-prompts if need be, or give --output-tokens-per-s%s",
                        load->source, asked);
}

static int read_result(struct wt_cost_load *load, const json_t *result, const char *path,
                       const struct wt_price_options *options, struct wt_error *err)
{
    const json_t *candidates = json_object_get(result, WT_KEY(candidates)), *served = result;
    if (json_object_get(result, WT_KEY(runs)))
        return wt_bad_input(
            err, "%s has the results of several loads. Save one by itself, as with jq '.runs[0]'", path);
    if (candidates)
        served = choose_candidate(load, candidates, options->candidate, path, err);
    else if (options->candidate)
        return wt_bad_input(err, "--candidate needs a result of plan, and %s has no candidates", path);
    else
        load->source = wt_format("%s", path);
    /* A candidate's own figures are at the planned load and without spares. Its cost has today's, with them.
     */
    json_t *cost = json_object_get(served, WT_KEY(cost));
    load->earlier = json_object_get(cost, WT_KEY(output_tokens_per_s)) ? json_incref(cost) : NULL;
    if (!served || read_served(load, load->earlier ? load->earlier : served, err))
        return -1;
    if (options->output_tokens_per_s.given)
        return 0;
    if (isnan(load->fleet.output_tokens_per_s) && json_object_get(served, WT_KEY(duration))) {
        if (json_object_get(served, WT_KEY(sustained_output_throughput)))
            return refuse_short_run(load, served, err);
        take_short_stored_run(load, served);
    }
    warn_of_service(load, served, candidates ? json_object_get(result, WT_KEY(workload)) : result);
    return 0;
}

/* A price list may have GPUs that the catalogue lacks. */
static int resolve_gpu(const char *name, const struct wt_price_list *prices, struct wt_gpu *gpu,
                       struct wt_error *err)
{
    if (wt_gpu_resolve(name, gpu, err) == 0)
        return 0;
    WT_EACH(offer, prices->offers)
        if (strcmp(offer->name, name) == 0 && strlen(name) < sizeof gpu->id) {
            if (offer->gpu)
                return wt_gpu_find(offer->gpu, gpu, err);
            *gpu = gpu_named(name);
            return 0;
        }
    return -1;
}

static int apply_gpu(struct wt_cost_load *load, const char *name, const struct wt_price_list *prices,
                     struct wt_error *err)
{
    struct wt_gpu gpu;
    if (resolve_gpu(name, prices, &gpu, err))
        return -1;
    if (*load->gpus[0].id && strcmp(gpu.id, load->gpus[0].id) != 0) {
        warn(load, "%s is for %s, and nothing shows that %s serves the same load", load->source,
             load->gpus[0].id, gpu.id);
        load->pools[0].power_per_gpu_w = NAN;
    }
    load->gpus[0] = gpu;
    return 0;
}

static void apply_gpus(struct wt_cost_load *load, const struct wt_price_options *options)
{
    int64_t before = load->pools[0].gpus;
    if (load->source && before && before != options->gpus && !options->output_tokens_per_s.given)
        warn(load,
             "--gpus does not scale the load, which stays that of %s on %lld; give --output-tokens-per-s to "
             "change it",
             load->source, (long long)before);
    load->pools[0].gpus = options->gpus;
    load->fleet.gpus_source = "--gpus";
}

static int apply_hardware(struct wt_cost_load *load, const struct wt_options *options,
                          const struct wt_price_list *prices, struct wt_error *err)
{
    if (load->fleet.pool_count > 1 && (options->gpu || options->price.gpus))
        return wt_bad_input(err, "%s has several pools, so --gpu and --gpus cannot replace them",
                            load->source);
    if (options->gpu && apply_gpu(load, options->gpu, prices, err))
        return -1;
    if (options->price.gpus && load->fleet.usage_count) {
        warn(load, "--gpus is a fixed fleet, so the schedule of %s is left out", load->source);
        load->fleet.usage_count = 0;
    }
    if (options->price.gpus)
        apply_gpus(load, &options->price);
    for (size_t i = 0; i < load->fleet.pool_count; i++) {
        if (!load->pools[i].gpus)
            return wt_bad_input(err, "%s does not say how many GPUs served it; give --gpus N", load->source);
        if (options->price.power_per_gpu_w.given) {
            load->pools[i].power_per_gpu_w = options->price.power_per_gpu_w.value;
            load->fleet.power_source = "--power-per-gpu-w";
        }
    }
    return 0;
}

static int apply_tokens(struct wt_cost_load *load, const struct wt_price_options *options,
                        struct wt_error *err)
{
    struct wt_cost_fleet *fleet = &load->fleet;
    if (options->output_tokens_per_s.given) {
        double ratio = options->output_tokens_per_s.value / fleet->output_tokens_per_s;
        if (ratio > 1.001 && !options->gpus)
            warn(load, "%s served %s output tokens/s, and nothing shows that the fleet can serve more",
                 load->source, wt_figure(fleet->output_tokens_per_s).text);
        fleet->input_tokens_per_s = load->input_per_output * options->output_tokens_per_s.value;
        fleet->output_tokens_per_s = options->output_tokens_per_s.value;
        fleet->output_source = "--output-tokens-per-s";
        fleet->input_source = "in the result's proportion to the output";
    }
    if (options->input_tokens_per_s.given) {
        fleet->input_tokens_per_s = options->input_tokens_per_s.value;
        fleet->input_source = "--input-tokens-per-s";
    }
    if (!fleet->output_source)
        return wt_bad_input(
            err, "cost needs a load: a result of bench, estimate or plan, or --output-tokens-per-s X");
    if (!(fleet->output_tokens_per_s >= LEAST_TOKENS_PER_S))
        return wt_bad_input(err, "%s gives no output, so there is no cost per token", fleet->output_source);
    return 0;
}

static void begin(struct wt_cost_load *load, bool has_result)
{
    *load = (struct wt_cost_load){.fleet = {.pools = load->pools,
                                            .usages = load->usages,
                                            .pool_count = !has_result,
                                            .output_tokens_per_s = NAN,
                                            .input_tokens_per_s = NAN,
                                            .gpus_source = "default; set --gpus"},
                                  .pools = {{&load->gpus[0], 1, .power_per_gpu_w = NAN}},
                                  .input_per_output = NAN,
                                  .warnings = json_array()};
}

int wt_cost_load_of_run(struct wt_cost_load *load, const json_t *run, struct wt_error *err)
{
    begin(load, true);
    load->source = wt_format("the result");
    return read_served(load, run, err);
}

int wt_cost_load_read(struct wt_cost_load *load, const struct wt_options *options, struct wt_error *err)
{
    const char *path = options->rest[0];
    begin(load, path);
    if (path && options->rest[1])
        return wt_bad_input(err, "cost reads one result, but got %s and %s", path, options->rest[1]);
    if (!path && options->price.candidate)
        return wt_bad_input(err, "--candidate needs a result of plan");
    if (!path)
        return 0;
    json_t *result = wt_result_read(path, "cost reads the --json of bench, estimate or plan", err);
    int status = result ? read_result(load, result, path, &options->price, err) : -1;
    json_decref(result);
    return status;
}

int wt_cost_load_apply(struct wt_cost_load *load, const struct wt_options *options,
                       const struct wt_price_list *prices, struct wt_error *err)
{
    return apply_hardware(load, options, prices, err) ? -1 : apply_tokens(load, &options->price, err);
}

void wt_cost_load_release(struct wt_cost_load *load)
{
    for (size_t i = 0; i < WT_COUNT(load->usages); i++)
        free(load->usages[i].levels.items);
    free(load->source);
    json_decref(load->warnings);
    json_decref(load->earlier);
}
