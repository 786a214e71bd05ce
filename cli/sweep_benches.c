/* A sweep's runs of an engine. Points that differ only in their load share a start. Outcomes stay in the
 * cache until the whole sweep has them, so one that was stopped goes on, and a later one repeats all. */
#include "base/file.h"
#include "cli/bench.h"
#include "cli/runs.h"
#include "cli/sweep.h"
#include "sim/emulator/run/places.h"
#include "sim/engines/list.h"
#include "sim/planner/plan/cluster.h"
#include "sim/planner/plan/slurm.h"
#include "sim/planner/plan/store.h"
#include "sim/serving/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMS (WT_FORM_BENCH | WT_FORM_BENCH_URL)

/* Points that share a start. */
struct group {
    WT_ARRAY(struct wt_sweep_point *) points;
    json_t *keys; /* One for each. */
};
typedef WT_ARRAY(struct group) group_list;

static void add_stamp(json_t *stamps, const char *path)
{
    struct stat info;
    if (path && stat(path, &info) == 0 && S_ISREG(info.st_mode))
        json_array_append_new(stamps,
                              json_pack("[III]", (json_int_t)info.st_size, (json_int_t)info.st_mtim.tv_sec,
                                        (json_int_t)info.st_mtim.tv_nsec));
}

/* The point's words, and the state of the programs and of each file that it names. */
static json_t *key_of(const struct wt_sweep_point *point)
{
    const struct wt_engine *engine = wt_engine_find(point->options.engine, NULL);
    char *programs[] = {wt_own_program(NULL), wt_launcher_program(engine, NULL)}, *folder = getcwd(NULL, 0);
    json_t *stamps = json_array();
    for (size_t i = 0; i < WT_COUNT(programs); i++) {
        add_stamp(stamps, programs[i]);
        free(programs[i]);
    }
    for (char **word = point->words; *word; word++) {
        const char *value = strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
        char *config = wt_format("%s/config.json", value);
        add_stamp(stamps, value);
        add_stamp(stamps, config);
        free(config);
    }
    json_t *key = json_pack("{so so so}", "words", wt_masked_json(engine, point->words), "folder",
                            wt_json_text(folder), "files", stamps);
    free(folder);
    return key;
}

/* A failure is not kept, so that it is tried again. */
static int settle(const struct group *group, size_t index, json_t *outcome, const char *store,
                  struct wt_error *err)
{
    group->points.items[index]->outcome = outcome;
    return strcmp(wt_text_at(outcome, "status"), "failed") == 0
               ? 0
               : wt_store_keep(store, json_array_get(group->keys, index), outcome, err);
}

static bool is_at_fault(const json_t *result)
{
    return json_object_get(result, "error");
}

/* Tries the points that have no outcome on one start, and settles at least one. Only the store's failure or a
 * signal ends the sweep. */
static int start_once(const struct group *group, const char *store, struct wt_error *err)
{
    struct wt_loads loads = {0};
    struct wt_error why = {.status = WT_OK};
    WT_ARRAY(size_t) tried = {0};
    size_t culprit = SIZE_MAX;
    for (size_t i = 0; culprit == SIZE_MAX && i < group->points.count; i++) {
        if (group->points.items[i]->outcome)
            continue;
        WT_PUSH(tried, i);
        culprit = wt_loads_add(&loads, &group->points.items[i]->options, &why) ? i : culprit;
    }
    bool is_stopped = culprit == SIZE_MAX && wt_bench_loads(&loads, &why) && why.status > WT_INFEASIBLE;
    WT_EACH(index, tried)
        culprit = is_at_fault(json_array_get(loads.results, index - tried.items)) ? *index : culprit;
    int status = 0;
    WT_EACH(index, tried) {
        json_t *result = json_array_get(loads.results, index - tried.items);
        if (json_object_get(result, "completed"))
            status |= settle(group, *index, json_incref(result), store, err);
        else if (!is_stopped && (culprit == SIZE_MAX || culprit == *index))
            status |= settle(group, *index, wt_point_refusal(&why), store, err);
    }
    free(tried.items);
    wt_loads_release(&loads);
    if (is_stopped)
        *err = why;
    return is_stopped ? -1 : status;
}

static int run_group(const struct group *group, const char *store, struct wt_error *err)
{
    WT_EACH(point, group->points)
        while (!(*point)->outcome)
            if (start_once(group, store, err))
                return -1;
    return 0;
}

static int save_group(const void *context, const char *stem, const char *store, struct wt_error *err)
{
    const struct group *group = context;
    json_t *lines = json_array();
    WT_EACH(point, group->points) {
        char **words =
            wt_with_throwaway_secrets(wt_engine_find((*point)->options.engine, NULL), (*point)->words);
        json_array_append_new(lines, wt_json_texts(words));
        wt_words_free(words);
    }
    return wt_job_write(json_pack("[oOo]", wt_json_text(store), group->keys, lines), stem, WT_JOB_FILE, err);
}

static int load_points(struct wt_grid *grid, const json_t *lines, struct wt_error *err)
{
    size_t index, place;
    json_t *line, *word;
    json_array_foreach(lines, index, line) {
        struct wt_words words = {0};
        json_array_foreach(line, place, word)
            wt_words_add(&words, json_is_string(word) ? json_string_value(word) : "");
        WT_PUSH(grid->points, (struct wt_sweep_point){.words = wt_words_end(&words)});
        struct wt_sweep_point *point = &grid->points.items[index];
        if (wt_options_parse(&point->options, "bench", FORMS, point->words, err))
            return -1;
    }
    return 0;
}

int wt_sweep_run_saved(const char *stem, struct wt_error *err)
{
    char *path = wt_format("%s" WT_JOB_FILE, stem);
    json_t *file = json_load_file(path, 0, NULL), *lines;
    struct wt_grid grid = {0};
    struct group group = {0};
    const char *store;
    int status =
        json_unpack(file, "[soo!]", &store, &group.keys, &lines)
            ? wt_fail(err, "the job's file is missing or damaged. The cache must be shared with every node")
            : load_points(&grid, lines, err);
    WT_EACH(point, grid.points)
        WT_PUSH(group.points, point);
    status = status ? status : run_group(&group, store, err);
    WT_EACH(point, grid.points)
        if (status == 0 && strcmp(wt_text_at(point->outcome, "status"), "failed") == 0)
            status = wt_fail(err, "%s", wt_text_at(point->outcome, "error"));
    if (status)
        wt_job_note_error(stem, err);
    free(group.points.items);
    wt_grid_release(&grid);
    json_decref(file);
    free(path);
    return status;
}

static void collect(const struct group *group, const char *store, const char *reason)
{
    struct wt_error why;
    wt_error_set(&why, WT_FAILED, "%s", reason ? reason : "its Slurm task left no result");
    for (size_t i = 0; i < group->points.count; i++) {
        json_t *kept = wt_store_find(store, json_array_get(group->keys, i));
        group->points.items[i]->outcome = kept ? kept : wt_point_refusal(&why);
    }
}

/* A group has ended once its last point has. */
static int run_on_slurm(const group_list *groups, const char *store, struct wt_error *err)
{
    static const struct wt_task_kind STARTS = {"start", "sweep", WT_SWEEP_ARGUMENT, save_group};
    struct wt_cluster_task *tasks = wt_alloc(groups->count, sizeof *tasks);
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = &groups->items[i];
        tasks[i] =
            (struct wt_cluster_task){group, .key = json_array_get(group->keys, group->points.count - 1)};
    }
    int status = wt_cluster_run(&STARTS, tasks, groups->count, store, err);
    for (size_t i = 0; i < groups->count; i++) {
        if (status == 0)
            collect(&groups->items[i], store, tasks[i].reason);
        free(tasks[i].reason);
    }
    free(tasks);
    return status;
}

static int run_here(const group_list *groups, const char *store, struct wt_error *err)
{
    WT_EACH(group, *groups) {
        char *setup = wt_varied_text(group->points.items[0]->setup);
        wt_say("start %zu of %zu, for %zu load(s)%s%s", (size_t)(group - groups->items) + 1, groups->count,
               group->points.count, *setup ? ": " : "", setup);
        free(setup);
        if (run_group(group, store, err))
            return -1;
    }
    return 0;
}

static void add_to_group(group_list *groups, struct wt_sweep_point *point, json_t *key)
{
    size_t index = 0;
    while (index < groups->count && !json_equal(groups->items[index].points.items[0]->setup, point->setup))
        index++;
    if (index == groups->count)
        WT_PUSH(*groups, (struct group){.keys = json_array()});
    WT_PUSH(groups->items[index].points, point);
    json_array_append(groups->items[index].keys, key);
}

static int sweep(struct wt_grid *grid, const struct wt_options *options, bool on_slurm, const char *store,
                 struct wt_error *err)
{
    json_t *keys = json_array(), *key;
    group_list groups = {0};
    size_t kept = 0, index;
    WT_EACH(point, grid->points) {
        json_array_append_new(keys, key = key_of(point));
        if ((point->outcome = wt_store_find(store, key)))
            kept++;
        else
            add_to_group(&groups, point, key);
    }
    if (kept)
        wt_say(
            "%zu of %zu points are from an earlier sweep that did not finish. To run them again, remove %s",
            kept, grid->points.count, store);
    int status = on_slurm ? run_on_slurm(&groups, store, err) : run_here(&groups, store, err);
    status = wt_sweep_report(grid, options, status, err);
    json_array_foreach(keys, index, key)
        if (status == 0 || err->status == WT_BAD_INPUT || err->status == WT_INFEASIBLE)
            wt_store_remove(store, key);
    WT_EACH(group, groups) {
        free(group->points.items);
        json_decref(group->keys);
    }
    free(groups.items);
    json_decref(keys);
    return status;
}

int wt_sweep_benches(const struct wt_options *options, struct wt_error *err)
{
    struct wt_grid grid;
    bool on_slurm;
    char *store = NULL;
    int status = -1;
    if (wt_grid_make(&grid, "bench", FORMS, options, err) == 0 &&
        wt_executor_read(options->plan.executor, &on_slurm, err) == 0 &&
        (store = wt_cache_folder("sweeps", err)))
        status = sweep(&grid, options, on_slurm, store, err);
    free(store);
    wt_grid_release(&grid);
    return status;
}
