/* Watching an engine's servers, and saying which process failed and why. */
#include "sim/bench/servers.h"

#include "sim/emulator/run/guard.h"
#include "sim/emulator/run/tree.h"

#include <stdlib.h>
#include <string.h>

static const int64_t SECOND_NS = 1000000000;

static void note_shared_files(struct wt_servers *servers)
{
    size_t known = json_object_size(servers->shared_files), index = 0;
    const char *path;
    json_t *nothing;
    wt_tree_mapped_files(servers->fleet->engine->launcher->shared_files, servers->shared_files);
    json_object_foreach(servers->shared_files, path, nothing)
        if (index++ >= known)
            wt_guard_add_file(servers->guard, path);
}

/* Spaced so that it takes at most a hundredth of one core. */
void wt_servers_sample_memory(struct wt_servers *servers)
{
    enum { IDLE_PER_BUSY = 100 };
    int64_t start_ns = wt_monotonic_ns();
    note_shared_files(servers);
    int64_t bytes = wt_tree_memory_bytes(), cost_ns = wt_monotonic_ns() - start_ns;
    servers->peak_host_bytes = WT_MAX(servers->peak_host_bytes, bytes);
    servers->next_memory_sample_ns = start_ns + WT_MAX(SECOND_NS, IDLE_PER_BUSY * cost_ns);
}

static const char *hint_of_signal(int signal_number)
{
    return signal_number == SIGKILL ? ". The host may have run out of memory" : "";
}

/* A worker that is killed says nothing, and those that it leaves waiting report errors of their own. */
static void add_lost_worker(const struct wt_worker *lost, struct wt_error *err)
{
    if (lost->signal_number)
        wt_error_set(err, err->status, "%s\n%s (pid %d) was ended by a signal: %s%s", err->message,
                     lost->name, lost->pid, strsignal(lost->signal_number),
                     hint_of_signal(lost->signal_number));
    else
        wt_error_set(err, err->status, "%s\n%s (pid %d) ended first and gave no error, as if it was killed%s",
                     err->message, lost->name, lost->pid, hint_of_signal(SIGKILL));
}

int wt_servers_blame(struct wt_servers *servers, const struct wt_served_replica *replica,
                     struct wt_error *err)
{
    struct wt_engine_log *log = replica->log;
    wt_progress_pause(&servers->progress);
    wt_engine_log_show(log);
    if (log->lost.pid)
        add_lost_worker(&log->lost, err);
    if (log->cause[0])
        wt_error_set(err, err->status, "%s\nThe first error: %s", err->message, log->cause);
    if (log->cause[0] && log->culprit.pid)
        wt_error_set(err, err->status, "%s\nIt came from %s (pid %d)", err->message, log->culprit.name,
                     log->culprit.pid);
    wt_error_set(err, log->facts.out_of_memory ? WT_INFEASIBLE : err->status, "%s\nThe whole log is in %s",
                 err->message, log->path);
    return -1;
}

/* Compilers trust their caches, and fail on a damaged one with errors that say nothing of it. */
static void suspect_cache(const struct wt_servers *servers, struct wt_error *err)
{
    const struct wt_gpu *gpu = &servers->session->setup.gpu;
    char *shared = wt_kernel_cache_folder(gpu, true, "", &(struct wt_error){0});
    char *own = wt_kernel_cache_folder(gpu, false, "", &(struct wt_error){0});
    if (shared && own)
        wt_error_set(err, err->status,
                     "%s\nIf this has worked before, its compiled kernels may be damaged: delete %s and %s",
                     err->message, shared, own);
    free(shared);
    free(own);
}

int wt_servers_report_death(struct wt_servers *servers, const struct wt_served_replica *replica,
                            struct wt_error *err)
{
    const struct wt_child *process = replica->process;
    const char *title = servers->fleet->engine->title;
    char *who = wt_servers_count(servers->fleet) > 1
                    ? wt_format("replica %td of %s", replica - servers->replicas.items, title)
                    : wt_format("%s", title);
    wt_engine_log_follow(replica->log);
    /* An engine may kill itself after an error. */
    if (replica->log->facts.out_of_memory)
        wt_error_set(err, WT_INFEASIBLE, "%s ran out of GPU memory %s: this deployment does not fit on %s%s",
                     who, servers->stage, replica->gpu->id,
                     replica->ready
                         ? ". It had started, so let its KV cache take a smaller fraction of the memory"
                         : "");
    else if (!process->ended)
        wt_error_set(err, WT_FAILED, "%s stopped serving %s", who, servers->stage);
    else if (process->signal_number)
        wt_error_set(err, WT_FAILED, "%s was ended %s by a signal: %s%s", who, servers->stage,
                     strsignal(process->signal_number),
                     replica->log->cause[0] ? "" : hint_of_signal(process->signal_number));
    else
        wt_error_set(err, WT_FAILED, "%s exited %s with status %d", who, servers->stage, process->status);
    free(who);
    const struct wt_engine_log *log = replica->log;
    if (!replica->ready && log->facts.phase > 0 && !log->facts.out_of_memory)
        suspect_cache(servers, err);
    return wt_servers_blame(servers, replica, err);
}

/* For a fault of the run as a whole. */
static const struct wt_served_replica *most_suspect(const struct wt_servers *servers)
{
    WT_EACH(replica, servers->replicas)
        if (replica->log->lost.pid || replica->log->cause[0])
            return replica;
    return servers->replicas.items;
}

int wt_servers_watch(struct wt_servers *servers, struct wt_error *err)
{
    int status = wt_session_watch(servers->session, err);
    if (servers->session->stop_signal)
        return -1;
    WT_EACH(replica, servers->replicas)
        wt_engine_log_follow(replica->log);
    /* A worker that runs out of memory leaves the others waiting, which the run may notice first. */
    WT_EACH(replica, servers->replicas)
        if (status ? replica->log->facts.out_of_memory : replica->process->ended)
            return wt_servers_report_death(servers, replica, err);
    if (status)
        return wt_servers_blame(servers, most_suspect(servers), err);
    if (wt_monotonic_ns() >= servers->next_memory_sample_ns)
        wt_servers_sample_memory(servers);
    return 0;
}
