#include "sim/planner/plan/cluster.h"

#include "base/file.h"
#include "sim/planner/plan/slurm.h"
#include "sim/planner/plan/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TASK_FILE ".task"

enum { MOST_ATTEMPTS = 3, MOST_QUEUE_FAILURES = 10, LONGEST_PAUSE_S = 30 };
/* A shared file system may show a task's files a little after the task has gone. */
enum { LOOKS_UNTIL_LOST = 3 };

struct task {
    struct wt_cluster_task *given;
    char *stem, **reason;
    char *id; /* In Slurm. NULL until it is submitted, and once it is lost. */
    int attempts, missed_looks;
    bool ended;
};

struct round {
    const struct wt_task_kind *kind;
    const char *store_folder;
    char *folder;
    WT_ARRAY(struct task) tasks;
};

/* NULL if it is not there. */
static char *read_file(const struct task *task, const char *ending)
{
    char *path = wt_format("%s%s", task->stem, ending), *text = wt_file_read(path, NULL, NULL);
    free(path);
    return text;
}

static void remove_files(const struct task *task, bool log_too)
{
    static const char *const ENDINGS[] = {WT_SLURM_LOG,       WT_JOB_FILE,  WT_JOB_GPU,
                                          WT_JOB_PREFILL_GPU, WT_JOB_ERROR, TASK_FILE};
    for (size_t i = !log_too; i < WT_COUNT(ENDINGS); i++) {
        char *path = wt_format("%s%s", task->stem, ENDINGS[i]);
        unlink(path);
        free(path);
    }
}

static int note_id(struct task *task, long array, size_t index, struct wt_error *err)
{
    char *path = wt_format("%s" TASK_FILE, task->stem);
    task->id = wt_format("%ld_%zu", array, index);
    task->attempts++;
    task->missed_looks = 0;
    int status = wt_file_write(path, task->id, strlen(task->id), err);
    free(path);
    return status;
}

static int submit_missing(struct round *round, struct wt_error *err)
{
    WT_ARRAY(char *) stems = {0};
    int status = 0;
    WT_EACH(task, round->tasks) {
        if (task->id || task->ended || status)
            continue;
        remove_files(task, false);
        status = round->kind->save(task->given->job, task->stem, round->store_folder, err);
        WT_PUSH(stems, task->stem);
    }
    long array = status ? -1
                 : stems.count
                     ? wt_slurm_submit(round->folder, round->kind->argument, stems.items, stems.count, err)
                     : 0;
    if (array > 0)
        wt_say("submitted %zu %s(s) as Slurm job %ld. They go on if this %s is stopped: the same command "
               "collects them, and `scancel %ld` ends them",
               stems.count, round->kind->noun, array, round->kind->whole, array);
    size_t index = 0;
    WT_EACH(task, round->tasks)
        if (array > 0 && !task->id && !task->ended)
            status |= note_id(task, array, index++, err);
    free(stems.items);
    return array < 0 ? -1 : status;
}

static void look_at(struct task *task, const char *store_folder, const char *queue)
{
    if (wt_slurm_lists(queue, task->id))
        return;
    json_t *outcome = wt_store_find(store_folder, task->given->key);
    *task->reason = outcome ? NULL : read_file(task, WT_JOB_ERROR);
    if (!outcome && !*task->reason && ++task->missed_looks >= LOOKS_UNTIL_LOST) {
        if (task->attempts >= MOST_ATTEMPTS)
            *task->reason =
                wt_format("its Slurm task ended %d times with no result, last as %s. See %s" WT_SLURM_LOG,
                          task->attempts, task->id, task->stem);
        else
            wt_say("Slurm task %s ended with no result, and is submitted again", task->id);
        free(task->id);
        task->id = NULL;
    }
    if ((task->ended = outcome || *task->reason))
        remove_files(task, outcome);
    json_decref(outcome);
}

static int await_all(struct round *round, struct wt_error *err)
{
    size_t ended = 0;
    for (int looks = 0, failures = 0; ended < round->tasks.count; looks++) {
        if (submit_missing(round, err))
            return -1;
        sleep(WT_MIN(1 + looks / 10, LONGEST_PAUSE_S));
        char *queue = wt_slurm_queue(err);
        if ((failures = queue ? 0 : failures + 1) == MOST_QUEUE_FAILURES)
            return -1;
        size_t before = ended;
        WT_EACH(task, round->tasks) {
            if (queue && !task->ended) {
                look_at(task, round->store_folder, queue);
                ended += task->ended;
            }
        }
        if (ended > before)
            wt_say("%zu of %zu %ss have ended", ended, round->tasks.count, round->kind->noun);
        free(queue);
    }
    return 0;
}

int wt_cluster_run(const struct wt_task_kind *kind, struct wt_cluster_task *tasks, size_t count,
                   const char *store_folder, struct wt_error *err)
{
    struct round round = {kind, store_folder, .folder = wt_cache_folder("slurm", err)};
    for (size_t i = 0; round.folder && i < count; i++) {
        struct task task = {&tasks[i], wt_format("%s/%016" PRIx64, round.folder, wt_digest_key(tasks[i].key)),
                            .reason = &tasks[i].reason};
        if ((task.id = read_file(&task, TASK_FILE)))
            wt_say("waiting for Slurm task %s, which an earlier %s submitted", task.id, kind->whole);
        WT_PUSH(round.tasks, task);
    }
    int status = round.folder ? await_all(&round, err) : -1;
    WT_EACH(task, round.tasks) {
        free(task->stem);
        free(task->id);
    }
    free(round.tasks.items);
    free(round.folder);
    return status;
}
