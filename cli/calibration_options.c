#include "cli/calibration_options.h"

#include "base/file.h"
#include "model/learned/calibration.h"

#include <string.h>
#include <sys/stat.h>

const struct wt_option wt_calibration_options[] = {
    {"--calibration", "FILE", WT_FORM_RUN | WT_FORM_BENCH | WT_FORM_STEP | WT_FORM_ESTIMATE | WT_FORM_PLAN,
     TEXT, FIELD(calibration), "your servers' own constants, from `warptime calibrate`", ANY},
    {"--out", "FILE", WT_FORM_CALIBRATE, TEXT, FIELD(out), "where the calibration goes", ANY},
    {0},
};

/* Those that a single step has too, and those of a fleet and its features. */
bool wt_describes_deployment(const struct wt_option *option)
{
    static const char *const STARTS[] = {"--replicas",    "--router", "--prefill-", "--speculative-",
                                         "--acceptance-", "--draft-", "--lora-"};
    bool describes = option->forms & WT_FORM_STEP && strcmp(option->name, "--calibration") != 0;
    for (size_t i = 0; i < WT_COUNT(STARTS); i++)
        describes |= strncmp(option->name, STARTS[i], strlen(STARTS[i])) == 0;
    return describes && option->forms & WT_FORM_ESTIMATE;
}

static void say_what_differs(const struct wt_options *options, const struct wt_calibration_file *file,
                             unsigned forms)
{
    const char *path = options->calibration;
    if (options->engine && *file->own.engine && strcmp(options->engine, file->own.engine) != 0)
        wt_say("warning: %s was found under %s, and may not hold for %s", path, file->own.engine,
               options->engine);
    if (forms & WT_FORM_BENCH && file->own.conditions.request_delay_ms >= 1)
        wt_say("warning: the requests of %s took %.0f ms more to reach their server. bench's TTFT lacks that",
               path, file->own.conditions.request_delay_ms);
}

int wt_options_calibrate(struct wt_options *options, unsigned forms, struct wt_error *err)
{
    const char *path = options->calibration;
    struct wt_calibration_file file;
    struct wt_gpu gpu;
    struct stat info;
    if (options->cost_model && wt_is_calibration(options->cost_model))
        return wt_bad_input(
            err,
            "--cost-model %s is text, and no cost model from `warptime fit`. A calibration goes "
            "with --calibration",
            options->cost_model);
    if (!path)
        return 0;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return wt_bad_input(err, "--calibration %s must be a regular file", path);
    if (wt_calibration_read(&file, path, err))
        return -1;
    if (options->cost_model && !wt_same_file(options->cost_model, file.cost_model_path))
        return wt_bad_input(err,
                            "%s was not found with --cost-model %s. Give that to `warptime calibrate` too",
                            path, options->cost_model);
    if (!(forms & WT_FORM_PLAN) && !options->varies && options->gpu &&
        wt_gpu_find(options->gpu, &gpu, NULL) == 0 && strcmp(gpu.id, file.own.gpu) != 0)
        return wt_bad_input(err, "%s is a calibration of %s, and says nothing of --gpu %s", path,
                            file.own.gpu, gpu.id);
    say_what_differs(options, &file, forms);
    options->cost_model = path;
    options->host_speed *= file.host_speed;
    return 0;
}
