#include "sim/estimate/contradictions.h"

#include "base/json.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Nine in ten repeats of published runs are within 8% of each other. */
static const double MOST_BETWEEN_REPEATS = 1.25;

int64_t wt_parameters_of(const struct wt_llm *llm)
{
    struct wt_llm_shape shape;
    return wt_llm_shape_read(&shape, llm, NULL) == 0 ? wt_llm_parameters(&shape) : 0;
}

static const char *model_of(const json_t *result)
{
    const char *names[] = {wt_text_at(result, "model_id"), wt_text_at(result, "model"),
                           wt_text_at(json_object_get(result, "server_info"), "model_path")};
    return *names[0] ? names[0] : *names[1] ? names[1] : names[2];
}

/* A server may call its model anything, so only a name that is known without a network says something. */
static int64_t named_parameters(const char *name)
{
    char *(*fetcher)(const char *, struct wt_error *) = wt_llm_fetcher;
    struct wt_llm llm = {0};
    struct wt_error unknown;
    wt_llm_fetcher = NULL;
    int64_t parameters = *name && wt_llm_load(&llm, name, &unknown) == 0 ? wt_parameters_of(&llm) : 0;
    wt_llm_fetcher = fetcher;
    wt_llm_free(&llm);
    return parameters;
}

static int check_model(const struct wt_observed_run *run, const struct wt_llm *llm, struct wt_error *err)
{
    double named = (double)named_parameters(model_of(run->result)), own = (double)wt_parameters_of(llm);
    if (named > 0 && own > 0 && fabs(log(named / own)) > 0.02)
        return wt_bad_input(err, "%s is a run of %s, with %.3g billion parameters, and --model %s has %.3g",
                            run->place, model_of(run->result), named / 1e9, llm->name, own / 1e9);
    return 0;
}

/* Of warptime's own results, and of any that was given such keys as metadata. */
static int check_members(const struct wt_observed_run *run, const struct wt_gpu *gpu, const json_t *estimated,
                         struct wt_error *err)
{
    static const char *const DEGREES[] = {"tp", "pp", "dp", "ep", "replicas"};
    const char *named = wt_text_at(run->result, "gpu"), *engine = wt_text_at(run->result, "engine");
    struct wt_gpu other;
    if (!wt_gpu_is(gpu, named) && wt_gpu_find(named, &other, NULL) == 0)
        return wt_bad_input(err, "%s is a run on %s, and --gpu is %s", run->place, other.id, gpu->id);
    if (*engine && strcasecmp(engine, wt_text_at(estimated, "engine")) != 0)
        return wt_bad_input(err, "%s is a run of %s, and --engine is %s", run->place, engine,
                            wt_text_at(estimated, "engine"));
    for (size_t i = 0; i < WT_COUNT(DEGREES); i++) {
        double given = wt_number_at(run->result, DEGREES[i]), own = wt_number_at(estimated, DEGREES[i]);
        if (given > 0 && given != own)
            return wt_bad_input(err, "%s is a run with --%s %g, and the deployment has %g", run->place,
                                DEGREES[i], given, own);
    }
    return 0;
}

/* A client may copy what the server says of itself. There, `tp_size` can include data-parallel attention. */
static int check_server(const struct wt_observed_run *run, const json_t *estimated, struct wt_error *err)
{
    const json_t *info = json_object_get(run->result, "server_info");
    double tp = wt_number_at(estimated, "tp"), given = wt_number_at(info, "tp_size");
    if (given > 0 && given != tp && given != tp * wt_number_at(estimated, "dp"))
        return wt_bad_input(err, "%s is a run with a tp_size of %g, and the deployment has --tp %g",
                            run->place, given, tp);
    given = wt_number_at(info, "pp_size");
    if (given > 0 && given != wt_number_at(estimated, "pp"))
        return wt_bad_input(err, "%s is a run with a pp_size of %g, and the deployment has --pp %g",
                            run->place, given, wt_number_at(estimated, "pp"));
    return 0;
}

static int check_pair(const struct wt_observed_run *a, const struct wt_observed_run *b, struct wt_error *err)
{
    const char *first = model_of(a->result), *second = model_of(b->result);
    if (*first && *second && strcmp(first, second) != 0 &&
        (!named_parameters(first) || named_parameters(first) != named_parameters(second)))
        return wt_bad_input(err, "%s is a run of %s, and %s one of %s", a->place, first, b->place, second);
    enum wt_observed_figure tpot = wt_observed_main(a, WT_OBSERVED_MEDIAN_TPOT);
    if (wt_observed_same_load(a, b) &&
        fabs(log(a->figures[tpot] / b->figures[tpot])) > log(MOST_BETWEEN_REPEATS))
        return wt_bad_input(
            err,
            "%s and %s contradict each other: at one load they have a TPOT of %.3g and %.3g ms. "
            "They are of different servers, or one was disturbed",
            a->place, b->place, a->figures[tpot], b->figures[tpot]);
    return 0;
}

int wt_refuse_contradictions(const struct wt_observed_runs *all, const struct wt_deployment *deployment,
                             const json_t *estimated, struct wt_error *err)
{
    WT_EACH(run, all->runs) {
        if (check_model(run, deployment->llm, err) || check_members(run, deployment->gpu, estimated, err) ||
            check_server(run, estimated, err))
            return -1;
        for (const struct wt_observed_run *earlier = all->runs.items; earlier < run; earlier++)
            if (check_pair(earlier, run, err))
                return -1;
    }
    return 0;
}
