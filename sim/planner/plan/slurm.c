#include "sim/planner/plan/slurm.h"

#include "base/file.h"
#include "base/memory.h"
#include "sim/emulator/run/places.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOB_NAME "warptime-confirm"

/* Paths are its arguments, so that nothing of the user's is read as a command. */
static const char SCRIPT[] = "#!/bin/sh\n"
                             "program=$1 argument=$2\n"
                             "shift $((SLURM_ARRAY_TASK_ID + 2))\n"
                             "exec \"$program\" \"$argument\" \"$1\" >>\"$1" WT_SLURM_LOG "\" 2>&1\n";

static int find_programs(struct wt_error *err)
{
    static const char *const NEEDED[] = {"sbatch", "squeue"};
    for (size_t i = 0; i < WT_COUNT(NEEDED); i++) {
        char *path = wt_find_program(NEEDED[i], getenv("PATH"));
        if (!path)
            return wt_bad_input(err, "--executor slurm needs %s, which is not on PATH", NEEDED[i]);
        free(path);
    }
    return 0;
}

int wt_executor_read(const char *text, bool *on_slurm, struct wt_error *err)
{
    *on_slurm = text && strcmp(text, "slurm") == 0;
    if (text && !*on_slurm && strcmp(text, "local") != 0)
        return wt_bad_input(err, "--executor '%s': expected local or slurm", text);
    return *on_slurm ? find_programs(err) : 0;
}

/* Its standard output, or NULL. What it says on standard error reaches the user. */
static char *output_of(char *const *argv, struct wt_error *err)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC)) {
        wt_error_set(err, WT_FAILED, "cannot start %s: %s", argv[0], strerror(errno));
        return NULL;
    }
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    pid_t pid;
    int error = posix_spawnp(&pid, argv[0], &files, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    WT_ARRAY(char) text = {0};
    for (char byte; TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) == 1;)
        WT_PUSH(text, byte);
    WT_PUSH(text, 0);
    close(ends[0]);
    if (!error && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
        return text.items;
    wt_error_set(err, WT_FAILED, "%s failed%s%s", argv[0], error ? ": " : "", error ? strerror(error) : "");
    free(text.items);
    return NULL;
}

long wt_slurm_submit(const char *folder, const char *argument, char *const *stems, size_t count,
                     struct wt_error *err)
{
    char *script = wt_format("%s/task.sh", folder), *array = wt_format("--array=0-%zu", count - 1);
    char *program = wt_own_program(err), *answer = NULL;
    char *const head[] = {"sbatch",     "--parsable",    "--export=ALL", "--output=/dev/null",
                          "--job-name", JOB_NAME,        array,          script,
                          program,      (char *)argument};
    char **argv = memcpy(wt_alloc(WT_COUNT(head) + count + 1, sizeof *argv), head, sizeof head);
    memcpy(argv + WT_COUNT(head), stems, count * sizeof *stems);
    if (program && wt_file_write(script, SCRIPT, strlen(SCRIPT), err) == 0)
        answer = output_of(argv, err);
    long id = answer ? strtol(answer, NULL, 10) : -1;
    if (id == 0)
        id = wt_fail(err, "sbatch gave no job id, but '%.100s'", answer);
    free(answer);
    free(argv);
    free(program);
    free(array);
    free(script);
    return id;
}

char *wt_slurm_queue(struct wt_error *err)
{
    /* A user's SQUEUE_STATES, SQUEUE_PARTITION and the like could hide a task. */
    for (char **line = environ; *line;) {
        char *name =
            strncmp(*line, "SQUEUE_", strlen("SQUEUE_")) ? NULL : strndup(*line, strcspn(*line, "="));
        line = name && unsetenv(name) == 0 ? environ : line + 1;
        free(name);
    }
    return output_of((char *[]){"squeue", "--noheader", "--array", "--all", "--me", "--name", JOB_NAME,
                                "--format=%i", NULL},
                     err);
}

bool wt_slurm_lists(const char *queue, const char *task)
{
    size_t length = strlen(task);
    for (const char *at = queue; length && (at = strstr(at, task)); at++)
        if ((at == queue || at[-1] == '\n') && at[length] == '\n')
            return true;
    return false;
}
