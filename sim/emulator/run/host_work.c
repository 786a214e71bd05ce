#include "sim/emulator/run/host_work.h"

#include "base/json.h"
#include "sim/emulator/clock/system.h"
#include "sim/emulator/run/span.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *describe(struct wt_process_work work)
{
#define AS_NAME(id, name, ns) name,
    static const char *const NAMES[] = {WT_COUNTED_WORK(AS_NAME)};
    char name[32];
    if (wt_read_task_file(work.pid, "comm", name, sizeof name) <= 0)
        snprintf(name, sizeof name, "(ended)");
    name[strcspn(name, "\n")] = '\0';
    json_t *counts = json_object();
    double counted_s = 0;
    for (enum wt_count kind = 0; kind < WT_COUNTS; kind++) {
        json_object_set_new(counts, NAMES[kind], json_integer(work.counts[kind]));
        counted_s += (double)work.counts[kind] * (double)wt_count_price_ps(kind) / 1e12;
    }
    return json_pack("{so sf sf so}", "name", wt_json_text(name), "counted_s", counted_s, "measured_s",
                     (double)work.measured_ns / 1e9, "counts", counts);
}

json_t *wt_host_work_since(const struct wt_keeper *keeper, const wt_processes_work *before)
{
    json_t *processes = json_array();
    wt_processes_work now = wt_keeper_work(keeper);
    WT_EACH(work, now) {
        WT_EACH(earlier, *before) {
            if (earlier->pid != work->pid)
                continue;
            work->measured_ns -= earlier->measured_ns;
            for (int i = 0; i < WT_COUNTS; i++)
                work->counts[i] -= earlier->counts[i];
        }
        if (work->measured_ns > 0)
            json_array_append_new(processes, describe(*work));
    }
    free(now.items);
    return processes;
}

/* A busy machine can double the measured time. */
void wt_host_work_check(const json_t *processes, json_t *result)
{
    static const double MOST_RATIO = 3, LEAST_S = 0.5;
    size_t index;
    json_t *process;
    json_array_foreach(processes, index, process) {
        double measured_s = wt_number_at(process, "measured_s"),
               counted_s = wt_number_at(process, "counted_s");
        if (measured_s > LEAST_S && measured_s > MOST_RATIO * counted_s)
            wt_result_warn(
                result,
                "%s took %.3g s of CPU time, and its counted work comes to only %.3g s. On an idle "
                "machine, --host-time measured is nearer the truth",
                wt_text_at(process, "name"), measured_s, counted_s);
    }
}
