#include "tests/fuzz/parsers.h"

#include "base/hash.h"
#include "base/release.h"
#include "model/gpu/spec.h"
#include "model/learned/calibration.h"
#include "model/learned/pricer.h"
#include "model/learned/row_reader.h"
#include "model/learned/stage.h"
#include "model/profile/profile.h"
#include "sim/bench/completion.h"
#include "sim/emulator/ptx/image.h"
#include "sim/emulator/ptx/ptx.h"
#include "sim/engines/list.h"
#include "sim/estimate/observed.h"
#include "sim/estimate/spec.h"
#include "sim/planner/cost/prices.h"
#include "sim/planner/plan/load_curve.h"
#include "sim/serving/overrides.h"
#include "sim/serving/secrets.h"
#include "traces/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct wt_error err;
static uint64_t device_memory[4096];

/* msgpack asks for as much memory as a damaged count says, and copes when it gets none. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=1100";
}

/* It lasts until the next call. */
static const char *as_file(const uint8_t *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    if (ftruncate(fd, 0) || pwrite(fd, bytes, size, 0) != (ssize_t)size)
        abort();
    return path;
}

static bool extent(void *context, uint64_t address, uint64_t *begin, uint64_t *end)
{
    (void)context;
    *begin = (uintptr_t)device_memory;
    *end = *begin + sizeof device_memory;
    return address >= *begin && address < *end;
}

static int64_t synthesise(void *context)
{
    return context != NULL;
}

/* A kernel may loop for ever, as on a GPU, so only one whose work could be counted is run. */
static bool ptx(const uint8_t *bytes, size_t size)
{
    static const struct wt_ptx_host host = {extent, synthesise, NULL};
    struct wt_ptx_kernel *kernel = wt_ptx_kernel_new((const char *)bytes, size, "k", &err);
    if (!kernel)
        return false;
    uint64_t params[64];
    for (size_t i = 0; i < WT_COUNT(params); i++)
        params[i] = i < 2 ? (uintptr_t)&device_memory[1024 * i] : 40;
    memset(device_memory, 0, sizeof device_memory);
    struct wt_ptx_launch launch = {{2, 1, 1}, {40, 1, 1}, 256, params};
    struct wt_ptx_work work;
    if (wt_ptx_params_bytes(kernel) <= sizeof params &&
        wt_ptx_measure(kernel, &launch, &host, &work, &err) == 0 && !work.guessed &&
        work.thread_steps < 100000)
        wt_ptx_run(kernel, &launch, &host, &err);
    wt_ptx_kernel_free(kernel);
    return true;
}

static bool image(const uint8_t *bytes, size_t size)
{
    struct wt_image *loaded = wt_image_new(bytes, size, 90, &err);
    if (!loaded)
        return false;
    for (size_t i = 0; i < wt_image_kernel_count(loaded); i++)
        wt_image_find_kernel(loaded, wt_image_kernel_name(loaded, i), &(struct wt_image_kernel){0});
    wt_image_find_global(loaded, "table", &(size_t){0});
    wt_image_ptx(loaded, &(size_t){0});
    wt_image_free(loaded);
    return true;
}

static bool trace(const uint8_t *bytes, size_t size)
{
    struct wt_workload workload;
    bool read =
        wt_workload_make(&workload, &(struct wt_workload_options){.trace = as_file(bytes, size)}, &err) == 0;
    wt_workload_free(&workload);
    return read;
}

static bool rows(const uint8_t *bytes, size_t size)
{
    struct wt_rows table = {0};
    bool read = wt_rows_read(&table, as_file(bytes, size), NULL, false, &err) == 0;
    WT_EACH(row, table.rows)
        wt_predict_row(wt_model_shipped(), row);
    wt_rows_release(&table);
    return read;
}

/* The checksum is mended first, or no change would get past it. */
static bool model(const uint8_t *bytes, size_t size)
{
    enum { CHECKSUM_AT = 22, BODY_AT = CHECKSUM_AT + 8 };
    uint8_t *copy = wt_duplicate(bytes, size);
    uint64_t checksum = size < BODY_AT ? 0 : wt_digest(WT_DIGEST_START, copy + BODY_AT, size - BODY_AT);
    for (int i = 0; size >= BODY_AT && i < 8; i++)
        copy[CHECKSUM_AT + i] = checksum >> (56 - 8 * i);
    struct wt_model *decoded = wt_model_decode(copy, size, "input", &err);
    struct wt_op product = {WT_OP_GEMM,
                            .gemm = {16, 4096, 4096, 1, WT_DTYPE_BF16, .out_dtype = WT_DTYPE_BF16}};
    for (size_t i = 0; decoded && i < wt_gpu_count(); i += 3)
        wt_model_price(decoded, wt_gpu_at(i), &product);
    bool read = decoded;
    wt_model_free(decoded);
    free(copy);
    return read;
}

static bool events(const uint8_t *bytes, size_t size)
{
    struct wt_outcome outcome = {.prompt_tokens = 3, .output_tokens = 2};
    struct wt_completion completion;
    wt_completion_begin(&completion, &outcome);
    for (size_t at = 0, piece; at < size; at += piece)
        wt_completion_feed(&completion, (const char *)bytes + at,
                           piece = WT_MIN(size - at, 1U + bytes[at] % 40));
    wt_completion_end(&completion, 200, NULL);
    return !outcome.error[0];
}

static bool price_step(const char *model_name, const char *gpu_name)
{
    struct wt_llm llm = {0};
    struct wt_gpu gpu;
    if (wt_gpu_resolve(gpu_name, &gpu, &err) || wt_llm_load(&llm, model_name, &err))
        return false;
    struct wt_stepper *stepper =
        wt_stepper_new(&llm, &(struct wt_layout){.tp = 1}, &gpu, wt_model_shipped(), &err);
    bool made = stepper;
    if (stepper)
        wt_step_cost(stepper, &(struct wt_batch){2, (int32_t[]){1, 100}, (int32_t[]){500, 100}, 101, 2, 0});
    wt_stepper_free(stepper);
    wt_llm_free(&llm);
    return made;
}

static bool config(const uint8_t *bytes, size_t size)
{
    return price_step(as_file(bytes, size), "h100-sxm");
}

static bool gpu(const uint8_t *bytes, size_t size)
{
    return price_step("llama-3.2-1b", as_file(bytes, size));
}

static bool prices(const uint8_t *bytes, size_t size)
{
    struct wt_price_list list = {0};
    bool read = wt_price_list_load(&list, as_file(bytes, size), &err) == 0;
    wt_price_list_release(&list);
    return read;
}

static bool curve(const uint8_t *bytes, size_t size)
{
    struct wt_load_curve load;
    bool read = wt_load_curve_read(&load, as_file(bytes, size), &err) == 0;
    wt_load_curve_release(&load);
    return read;
}

static bool release(const uint8_t *bytes, size_t size)
{
    char *text = wt_format("%.*s", (int)size, (const char *)bytes);
    bool read = wt_release_of(text) > 0;
    free(text);
    return read;
}

/* The first line has flags, and the rest is their config file. */
static bool flags(const uint8_t *bytes, size_t size)
{
    static char config[32];
    const uint8_t *newline = memchr(bytes, '\n', size), *rest = newline ? newline : bytes + size;
    snprintf(config, sizeof config, "/tmp/fuzz-%d.yaml", getpid());
    if (symlink(as_file(rest, size - (size_t)(rest - bytes)), config))
        abort();
    struct wt_words list = {0};
    char *line = wt_format("--config %s %.*s", config, (int)(rest - bytes), (const char *)bytes);
    for (char *at = line; at;)
        wt_words_add(&list, strsep(&at, " "));
    char **words = wt_words_end(&list);
    bool any = false;
    for (const struct wt_engine *const *engine = wt_engines; *engine; engine++) {
        struct wt_flags read;
        struct wt_features features = {0};
        struct wt_settings settings = {0};
        struct wt_llm llm;
        json_t *names = wt_masked_json(*engine, words);
        wt_append_masked(&line, *engine, words);
        wt_llm_load(&llm, "llama-3.2-1b", &err);
        any |=
            !wt_flags_read(&read, *engine, words, &err) &&
            !wt_features_read(&features, &(struct wt_feature_options){0}, &llm, &read, &err) &&
            !wt_degrees_read(&settings, &read, &(struct wt_layout){0}, &err) &&
            !wt_settings_read(&(struct wt_reading){&settings, &read, &features, words, names, names}, &err) &&
            !wt_override_config(&llm, &read, &settings, &(bool){0}, &err);
        wt_llm_free(&llm);
        json_decref(names);
        wt_features_release(&features);
        wt_flags_release(&read);
    }
    wt_words_free(words);
    free(line);
    unlink(config);
    return any;
}

static bool price_learned(struct wt_profile *profile)
{
    struct wt_llm_shape shape;
    struct wt_gpu gpu;
    wt_profile_shape(profile, &shape);
    struct wt_llm llm = {
        .name = "model", .profiles = &(struct wt_profiles){{profile, 1, 1}}, .profiled_shape = &shape};
    struct wt_deployment deployment = {&llm, &gpu, .engine = wt_engine_find_modelled(profile->engine, &err),
                                       .layout = {profile->tp, 1, 1, .ep = profile->ep}, .host_speed = 1};
    struct wt_replica_spec spec = {0};
    bool made = deployment.engine && !wt_gpu_find(profile->gpu, &gpu, &err) &&
                !wt_replica_spec_init(&spec, &deployment, NULL, &err);
    for (int32_t sequences = 1; made && sequences <= 3; sequences++) {
        struct wt_batch batch = {sequences, (int32_t[]){1, 100, 3000}, (int32_t[]){500, 100, 9000},
                                 .sampled = sequences};
        wt_step_cost(spec.stepper, &batch);
        wt_step_quick(spec.stepper, &batch);
    }
    wt_replica_spec_release(&spec);
    return made;
}

static bool learned(const uint8_t *bytes, size_t size)
{
    struct wt_profile profile;
    bool priced = !wt_profile_load(&profile, as_file(bytes, size), &err) && price_learned(&profile);
    wt_profile_release(&profile);
    return priced;
}

static bool calibration(const uint8_t *bytes, size_t size)
{
    struct wt_calibration_file file;
    return !wt_calibration_read(&file, as_file(bytes, size), &err);
}

static bool observed(const uint8_t *bytes, size_t size)
{
    struct wt_observed_runs all = {0};
    bool read = !wt_observed_read(&all, as_file(bytes, size), &err);
    wt_observed_release(&all);
    return read;
}

bool parse_with(const char *name, const uint8_t *bytes, size_t size)
{
#define TRY(parser)                                                                                          \
    if (strcmp(name, #parser) == 0)                                                                          \
    return parser(bytes, size)
    TRY(ptx);
    TRY(image);
    TRY(trace);
    TRY(rows);
    TRY(model);
    TRY(events);
    TRY(config);
    TRY(gpu);
    TRY(prices);
    TRY(curve);
    TRY(flags);
    TRY(release);
    TRY(learned);
    TRY(calibration);
    TRY(observed);
    abort();
}
