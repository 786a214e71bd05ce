#include "sim/emulator/run/span.h"

#include "base/json.h"
#include "model/price/power.h"
#include "sim/emulator/run/host_work.h"
#include "traces/op_record.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TOP_OPS = 25 };
/* Beyond this much GPU time in unrecognised kernels, a result is a guess. */
static const double TOLERABLE_UNKNOWN_SHARE = 0.02;

void wt_span_begin(struct wt_span *span, struct wt_session *session)
{
    *span = (struct wt_span){.account = wt_ledger_snapshot(session->ledger, NULL)};
    span->host = wt_keeper_totals(session->keeper);
    span->work_before = wt_keeper_work(session->keeper);
    span->start_ns = span->host.now_ns;
    span->wall_start_ns = wt_monotonic_ns();
}

void wt_span_end(struct wt_span *span, struct wt_session *session)
{
    struct wt_keeper_totals host = wt_keeper_totals(session->keeper);
    span->wall_ns = wt_monotonic_ns() - span->wall_start_ns;
    span->end_ns = host.now_ns;
    host.host_cpu_ns -= span->host.host_cpu_ns;
    host.program_cpu_ns -= span->host.program_cpu_ns;
    host.own_cpu_ns -= span->host.own_cpu_ns;
    span->host = host;
    span->processes = wt_host_work_since(session->keeper, &span->work_before);
    struct wt_account *before = span->account;
    span->account = wt_ledger_snapshot(session->ledger, before);
    free(before);
}

void wt_span_release(struct wt_span *span)
{
    free(span->account);
    free(span->work_before.items);
    json_decref(span->processes);
    *span = (struct wt_span){0};
}

void wt_result_warn(json_t *result, const char *format, ...)
{
    char sentence[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(sentence, sizeof sentence, format, args);
    va_end(args);
    if (!json_object_get(result, "warnings"))
        json_object_set_new(result, "warnings", json_array());
    json_array_append_new(json_object_get(result, "warnings"), wt_json_text(sentence));
}

static double share(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static json_t *seconds(int64_t ns)
{
    return json_real((double)ns / 1e9);
}

static int64_t entry_ns(const struct wt_entry *entry)
{
    int64_t sum = 0;
    for (int p = 0; p < WT_PROVENANCE_COUNT; p++)
        sum += entry->time_ns[p];
    return sum;
}

static bool is_unknown(const struct wt_entry *entry)
{
    return entry->op_kind == WT_OP_UNKNOWN || entry->time_ns[WT_PROVENANCE_UNKNOWN] > 0;
}

static int by_time_descending(const void *a, const void *b)
{
    const struct wt_entry *left = *(const struct wt_entry *const *)a,
                          *right = *(const struct wt_entry *const *)b;
    int64_t difference = entry_ns(right) - entry_ns(left);
    return difference ? (difference > 0) - (difference < 0) : strcmp(left->name, right->name);
}

struct work {
    WT_ARRAY(const struct wt_entry *) ops; /* Longest first. */
    int64_t launches, unknown_launches;
    int64_t time_ns, provenance_ns[WT_PROVENANCE_COUNT], kind_ns[WT_OP_KIND_COUNT];
};

static struct work add_up(const struct wt_account *account)
{
    struct work work = {0};
    for (const struct wt_entry *entry = account->entries; entry < account->entries + account->count;
         entry++) {
        if (entry->kind != WT_ENTRY_OP || entry->count == 0)
            continue;
        WT_PUSH(work.ops, entry);
        work.launches += entry->count;
        work.unknown_launches += is_unknown(entry) ? entry->count : 0;
        work.time_ns += entry_ns(entry);
        work.kind_ns[entry->op_kind] += entry_ns(entry);
        for (int p = 0; p < WT_PROVENANCE_COUNT; p++)
            work.provenance_ns[p] += entry->time_ns[p];
    }
    if (work.ops.items)
        qsort(work.ops.items, work.ops.count, sizeof *work.ops.items, by_time_descending);
    return work;
}

static void report_rankings(struct work *work, json_t *result)
{
    json_t *top = json_array(), *unknown = json_array();
    WT_EACH(slot, work->ops) {
        const struct wt_entry *op = *slot;
        json_t *row = json_pack("{so ss sI so sf}", "name", wt_json_text(op->name), "kind",
                                wt_op_kind_name(op->op_kind), "launches", (json_int_t)op->count, "gpu_time_s",
                                seconds(entry_ns(op)), "share", share(entry_ns(op), work->time_ns));
        if (json_array_size(top) < TOP_OPS)
            json_array_append(top, row);
        if (is_unknown(op))
            json_array_append(unknown, row);
        json_decref(row);
    }
    json_object_set_new(result, "top_ops", top);
    json_object_set_new(result, "unknown_kernels", unknown);
}

static void report_work(const struct wt_span *span, int gpus, json_t *result)
{
    struct work work = add_up(span->account);
    json_t *by_provenance = json_object(), *by_kind = json_object();
    for (int p = 0; p < WT_PROVENANCE_COUNT; p++)
        json_object_set_new(by_provenance, wt_provenance_name(p),
                            json_real(share(work.provenance_ns[p], work.time_ns)));
    for (int kind = 0; kind < WT_OP_KIND_COUNT; kind++)
        json_object_set_new(by_kind, wt_op_kind_name(kind), seconds(work.kind_ns[kind]));
    json_object_update_new(result, json_pack("{so sf so so sI s{sf sf}}", "gpu_time_s", seconds(work.time_ns),
                                             "gpu_utilization",
                                             share(work.time_ns, gpus * (span->end_ns - span->start_ns)),
                                             "gpu_time_share", by_provenance, "gpu_time_by_kind_s", by_kind,
                                             "launches", (json_int_t)work.launches, "launch_share", "known",
                                             share(work.launches - work.unknown_launches, work.launches),
                                             "unknown", share(work.unknown_launches, work.launches)));
    report_rankings(&work, result);
    double unknown_share = share(work.provenance_ns[WT_PROVENANCE_UNKNOWN], work.time_ns);
    if (unknown_share > TOLERABLE_UNKNOWN_SHARE)
        wt_result_warn(
            result,
            "%.1f%% of GPU time is in kernels that warptime does not recognise, and their prices are "
            "guesses: see unknown_kernels",
            100 * unknown_share);
    free(work.ops.items);
}

static void report_power(const struct wt_span *span, const struct wt_gpu *gpu, int gpus, json_t *result)
{
    double span_s = (double)(span->end_ns - span->start_ns) / 1e9, ops_s = 0, ops_j = 0;
    for (size_t i = 0; i < span->account->count; i++) {
        ops_s += (double)entry_ns(&span->account->entries[i]) / 1e9;
        ops_j += (double)span->account->entries[i].energy_uj / 1e6;
    }
    double power_w = wt_mean_power_w(gpu, span_s, ops_s / gpus, ops_j / gpus);
    json_object_update_new(result,
                           json_pack("{sf sf ss}", "power_per_gpu_w", power_w, "energy_j",
                                     power_w * gpus * span_s, "power_provenance", wt_power_provenance(gpu)));
}

json_t *wt_span_counts(const struct wt_span *span, enum wt_entry_kind kind)
{
    const struct wt_account *account = span->account;
    json_t *counts = json_object();
    for (const struct wt_entry *entry = account->entries; entry < account->entries + account->count; entry++)
        if (entry->kind == kind && entry->count > 0) {
            json_t *name = wt_json_text(entry->name);
            json_object_set_new(counts, json_string_value(name), json_integer(entry->count));
            json_decref(name);
        }
    return counts;
}

/* A warning holds for the whole run, whenever it was given. */
static void report_warnings(const struct wt_span *span, const struct wt_gpu *gpu, json_t *result)
{
    char *estimates = wt_gpu_assumption(gpu);
    if (estimates)
        wt_result_warn(result, "%s", estimates);
    free(estimates);
    for (size_t i = 0; i < span->account->count; i++)
        if (span->account->entries[i].kind == WT_ENTRY_WARNING)
            wt_result_warn(result, "%s", span->account->entries[i].name);
    if (!json_object_get(result, "warnings"))
        json_object_set_new(result, "warnings", json_array());
}

void wt_span_report(const struct wt_span *span, struct wt_session *session, bool paced, json_t *result)
{
    const struct wt_session_setup *setup = &session->setup;
    int64_t virtual_ns = span->end_ns - span->start_ns, peak_bytes = 0;
    for (int gpu = 0; gpu < setup->gpus; gpu++)
        peak_bytes = WT_MAX(peak_bytes, span->account->peak_memory_bytes[gpu]);
    json_object_update_new(
        result, json_pack("{so si so so so so sf}", "gpu", wt_json_text(setup->gpu.id), "gpus", setup->gpus,
                          "cost_model", wt_json_text(setup->cost_model_path), "host_speed",
                          wt_json_number(setup->host_speed), "virtual_s", seconds(virtual_ns), "wall_s",
                          seconds(span->wall_ns), "speedup", share(virtual_ns, span->wall_ns)));
    json_object_update_new(
        result,
        json_pack("{so so so so so}", "host_cpu_s", paced ? json_null() : seconds(span->host.host_cpu_ns),
                  "host_time_share", wt_json_number(paced ? NAN : share(span->host.host_cpu_ns, virtual_ns)),
                  "program_cpu_s", paced ? json_null() : seconds(span->host.program_cpu_ns), "own_cpu_s",
                  paced ? json_null() : seconds(span->host.own_cpu_ns), "cpu_scale",
                  wt_json_number(paced ? NAN : span->host.cpu_scale)));
    json_object_update_new(result,
                           json_pack("{ss sO}", "host_time",
                                     setup->host_time == WT_HOST_TIME_COUNTED ? "counted" : "measured",
                                     "host_processes", span->processes));
    wt_host_work_check(span->processes, result);
    json_object_update_new(result, json_pack("{si sf}", "gpus_per_node", setup->gpus_per_node, "routing_skew",
                                             setup->routing_skew));
    report_work(span, setup->gpus, result);
    report_power(span, &setup->gpu, setup->gpus, result);
    json_object_update_new(result, json_pack("{sI so so so sO}", "peak_memory_bytes", (json_int_t)peak_bytes,
                                             "unsupported_calls", wt_span_counts(span, WT_ENTRY_UNSUPPORTED),
                                             "synthesised", wt_span_counts(span, WT_ENTRY_SYNTHESISED),
                                             "uncomputed", wt_span_counts(span, WT_ENTRY_UNCOMPUTED),
                                             "environment", session->settings));
    report_warnings(span, &setup->gpu, result);
}

int wt_span_write_timeline(const struct wt_span *span, const struct wt_session *session, struct wt_error *err)
{
    const struct wt_op_reader *reader = session->setup.op_reader;
    if (!session->setup.timeline_path && !reader)
        return 0;
    /* Taken afresh: processes may have spooled ops under new names since the span ended. */
    struct wt_account *account = wt_ledger_snapshot(session->ledger, NULL);
    const char **names = wt_alloc(account->count, sizeof *names);
    for (size_t i = 0; i < account->count; i++)
        names[i] = account->entries[i].name;
    struct wt_timeline_source source = {session->spool_fd, names, account->count, session->setup.gpu.id,
                                        span->start_ns};
    int result = reader ? reader->read(reader->context, &source, err)
                        : wt_timeline_write(session->setup.timeline_path, &source, err);
    free(names);
    free(account);
    return result;
}
