/* Putting an engine's servers under load. */
#include "sim/bench/servers.h"

#include "sim/emulator/run/gather.h"
#include "sim/emulator/run/places.h"

#include <math.h>
#include <stdlib.h>

enum { ANSWER_TIMEOUT_S = 30 };

static const struct wt_child *start_sender(struct wt_servers *servers, const struct wt_load *load,
                                           struct wt_error *err)
{
    char *argv[] = {wt_own_program(err), WT_LOAD_ARGUMENT, wt_descriptor_path(load->fd), NULL};
    struct wt_spawn spawn = {argv, servers->replicas.items[0].log->fd, true};
    const struct wt_child *sender = argv[0] ? wt_session_spawn(servers->session, &spawn, err) : NULL;
    free(argv[0]);
    free(argv[2]);
    return sender;
}

static void show_load(struct wt_servers *servers, const struct wt_load *load, const struct wt_span *span)
{
    static const char LOADING[] = "serving the load", WARMING[] = "warming up";
    char detail[128] = "";
    if (span) {
        double virtual_s =
            (double)(wt_keeper_totals(servers->session->keeper).now_ns - load->header->start_ns) / 1e9;
        virtual_s = fmax(virtual_s, 0);
        double wall_s = (double)(wt_monotonic_ns() - span->wall_start_ns) / 1e9;
        snprintf(detail, sizeof detail, "%zu of %zu requests, %.1f s virtual (%.1fx)",
                 (size_t)load->header->ended, load->header->count, virtual_s, virtual_s / wall_s);
    }
    wt_progress_show(&servers->progress, span ? LOADING : WARMING, detail);
}

/* The API server outlives its engine process for a moment, failing every request. It is not asked otherwise,
 * since an engine may answer by running a step, whose end could count in the next load. */
static int check_alive(struct wt_servers *servers, struct wt_error *err)
{
    static const int64_t DYING_NS = 5000000000;
    size_t alive = 0;
    while (alive < servers->replicas.count &&
           wt_http_get(&servers->addresses[alive], "/health", ANSWER_TIMEOUT_S, NULL, NULL) == 200)
        alive++;
    if (alive == servers->replicas.count)
        return 0;
    for (int64_t deadline_ns = wt_monotonic_ns() + DYING_NS; wt_monotonic_ns() < deadline_ns;)
        if (wt_servers_watch(servers, err))
            return -1;
    return wt_servers_report_death(servers, &servers->replicas.items[alive], err);
}

/* After a pause that is longer than their periods, the engine's timers tick in step with the load, however
 * long the start took. They round to milliseconds, so the pause ends on a whole second. */
static int send_and_watch(struct wt_servers *servers, struct wt_load *load, const struct wt_span *span,
                          struct wt_error *err)
{
    static const int64_t SECOND_NS = 1000000000, PAUSE_S = 12, SETTLING_NS = 230000000;
    struct wt_keeper *keeper = servers->session->keeper;
    int64_t resume_ns = (wt_keeper_totals(keeper).now_ns / SECOND_NS + PAUSE_S) * SECOND_NS;
    load->header->start_ns = resume_ns + SETTLING_NS;
    const struct wt_child *sender = start_sender(servers, load, err);
    if (!sender)
        return -1;
    wt_keeper_warp_from(keeper, resume_ns);
    struct wt_gathering gathering = {.has_sides = servers->session->setup.has_sides};
    while (!sender->ended) {
        if (span || gathering.has_sides) /* Otherwise the warm-up may compile on all cores. */
            wt_gather(&gathering);
        show_load(servers, load, span);
        if (wt_servers_watch(servers, err))
            return -1;
    }
    if (sender->status == 0)
        return 0;
    wt_error_set(err, WT_FAILED, "the load generator failed with status %d", sender->status);
    return wt_servers_blame(servers, servers->replicas.items, err);
}

/* Requests can all succeed while a part of the engine fails, such as a thread that offloads the cache. An
 * error is accounted for only where a request failed, which the result shows. */
static int check_quiet(struct wt_servers *servers, const struct wt_load *load, struct wt_error *err)
{
    if (wt_servers_watch(servers, err))
        return -1;
    WT_EACH(replica, servers->replicas) {
        if (load->header->failed || !replica->log->cause[0])
            continue;
        wt_error_set(err, WT_FAILED,
                     "%s went on after an error %s. It may have left work undone, so there is no result",
                     servers->fleet->engine->title, servers->stage);
        return wt_servers_blame(servers, replica, err);
    }
    return 0;
}

int wt_servers_serve(struct wt_servers *servers, struct wt_load *load, struct wt_span *span,
                     struct wt_error *err)
{
    struct wt_session *session = servers->session;
    servers->stage = span ? "under load" : "during the warm-up";
    WT_EACH(replica, servers->replicas)
        wt_engine_log_forget_errors(replica->log);
    /* The warm-up counts: an engine may give a feature up at its first failure, and never call again. */
    wt_ledger_forbid_refusals(session->ledger);
    if (span)
        wt_span_begin(span, session);
    int result = send_and_watch(servers, load, span, err);
    if (span)
        wt_span_end(span, session);
    wt_keeper_set_pace(session->keeper, WT_PACE_REAL);
    if (result)
        return -1;
    if (span) {
        /* Once the sender has gone, idle time races ahead until the launcher notices. */
        span->start_ns = load->header->start_ns;
        span->end_ns = span->start_ns + load->header->duration_ns;
        wt_servers_sample_memory(servers);
    }
    return load->header->failed && check_alive(servers, err) ? -1 : check_quiet(servers, load, err);
}

/* Each rank of each replica gets a load of this size. */
static int warm_up_with(struct wt_servers *servers, struct wt_workload_options options, struct wt_error *err)
{
    struct wt_load_setup setup = servers->load_setup;
    setup.spread.routing = WT_ROUTING_ROUND_ROBIN;
    setup.spread.ranks = servers->fleet->layout.dp;
    const char *rank_header = servers->fleet->engine->launcher->rank_header;
    snprintf(setup.spread.rank_header, sizeof setup.spread.rank_header, "%s", rank_header ? rank_header : "");
    int32_t ranks = WT_MAX(setup.spread.replicas * setup.spread.ranks,
                           setup.spread.prefill_replicas * setup.spread.prefill_ranks);
    options.num_prompts *= ranks;
    options.request_rate *= ranks;
    struct wt_workload workload;
    if (wt_workload_make(&workload, &options, err))
        return -1;
    struct wt_load *load = wt_load_new(&workload, &setup, err);
    int result = load ? wt_servers_serve(servers, load, NULL, err) : -1;
    for (size_t i = 0; result == 0 && i < workload.count; i++)
        if (load->outcomes[i].error[0]) {
            wt_error_set(err, WT_FAILED, "a warm-up request failed: %s", load->outcomes[i].error);
            result = wt_servers_blame(servers, &servers->replicas.items[WT_MAX(load->outcomes[i].replica, 0)],
                                      err);
        }
    wt_load_free(load);
    wt_workload_free(&workload);
    return result;
}

static struct wt_length_range at_most(struct wt_length_range range, int32_t limit)
{
    return (struct wt_length_range){WT_MIN(range.low, limit), WT_MIN(range.high, limit)};
}

int wt_servers_warm_up(struct wt_servers *servers, const struct wt_workload *workload, struct wt_error *err)
{
    /* Triton compiles a kernel anew for an integer argument that is 1, a multiple of 16, or neither, and
     * engines pick kernels by batch size. Unequal outputs make a batch pass through the sizes below its own.
     */
    static const struct wt_workload_options ROUNDS[] = {
        {.num_prompts = 1, .input_len = {16, 16}, .output_len = {4, 4}},
        {.num_prompts = 1, .input_len = {1, 1}, .output_len = {1, 1}},
        {.num_prompts = 1, .input_len = {19997, 19997}, .output_len = {4, 4}},
        {.num_prompts = 4, .input_len = {3000, 9000}, .output_len = {2, 12}},
        {.num_prompts = 8,
         .input_len = {8, 200},
         .output_len = {2, 24},
         .prefix_len = 256,
         .request_rate = 20},
        {.num_prompts = 40, .input_len = {8, 600}, .output_len = {2, 70}},
        {.num_prompts = 300, .input_len = {4, 40}, .output_len = {8, 40}},
    };
    /* No longer than the workload's own, which are known to fit. */
    int32_t longest_prompt = 1, longest_request = 2;
    for (size_t i = 0; i < workload->count; i++) {
        const struct wt_request *request = &workload->requests[i];
        longest_prompt = WT_MAX(longest_prompt, request->prompt_tokens);
        longest_request = WT_MAX(longest_request, request->prompt_tokens + request->output_tokens);
    }
    for (size_t i = 0; i < WT_COUNT(ROUNDS); i++) {
        struct wt_workload_options round = ROUNDS[i];
        round.seed = ~workload->seed - i;
        round.adapters = workload->adapters;
        round.num_prompts = WT_MIN(round.num_prompts, (int64_t)workload->count + 1);
        round.prefix_len = WT_MIN(round.prefix_len, longest_prompt / 2);
        round.input_len = at_most(round.input_len, longest_prompt - round.prefix_len);
        round.output_len =
            at_most(round.output_len, longest_request - round.prefix_len - round.input_len.high);
        if (warm_up_with(servers, round, err))
            return -1;
    }
    return 0;
}

static struct wt_counters counters_from(const struct wt_servers *servers, size_t first)
{
    if (!servers->fleet->engine->launcher->parse_counters)
        return (struct wt_counters){NAN, NAN, NAN, NAN, NAN, NAN};
    char *all = wt_format("%s", "");
    for (size_t i = first; i < servers->replicas.count; i++) {
        char *metrics, *earlier = all;
        bool answered =
            wt_http_get(&servers->addresses[i], "/metrics", ANSWER_TIMEOUT_S, &metrics, NULL) == 200;
        all = answered ? wt_format("%s\n%s", earlier, metrics) : NULL;
        free(earlier);
        free(metrics);
        if (!all)
            break; /* A sum over some of them would pass for the fleet's. */
    }
    struct wt_counters counters = servers->fleet->engine->launcher->parse_counters(all ? all : "");
    free(all);
    return counters;
}

struct wt_counters wt_servers_counters(const struct wt_servers *servers)
{
    struct wt_counters counters = counters_from(servers, 0);
    if (servers->fleet->prefill_replicas) {
        struct wt_counters prefills = counters_from(servers, (size_t)servers->fleet->replicas);
        counters.prefix_queried_tokens = prefills.prefix_queried_tokens;
        counters.prefix_hit_tokens = prefills.prefix_hit_tokens;
    }
    return counters;
}
