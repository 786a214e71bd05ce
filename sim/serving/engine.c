#include "sim/serving/engine.h"

#include "base/file.h"
#include "sim/run/gather.h"
#include "sim/run/places.h"
#include "sim/run/tree.h"
#include "sim/serving/model_folder.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READY_PROBE_TIMEOUT_S = 2, ANSWER_TIMEOUT_S = 30 };
static const int64_t SECOND_NS = 1000000000;

/* Spaced so that it takes at most a hundredth of one core. */
static void sample_memory(struct wt_engine *engine, bool now)
{
    enum { IDLE_PER_BUSY = 100 };
    int64_t start_ns = wt_monotonic_ns();
    if (!now && start_ns < engine->next_memory_sample_ns)
        return;
    int64_t bytes = wt_tree_memory_bytes(), cost_ns = wt_monotonic_ns() - start_ns;
    engine->peak_host_bytes = WT_MAX(engine->peak_host_bytes, bytes);
    engine->next_memory_sample_ns = start_ns + WT_MAX(SECOND_NS, IDLE_PER_BUSY * cost_ns);
}

/* Adds the log to an error that is in `err` already. */
static int blame(struct wt_engine *engine, struct wt_error *err)
{
    struct wt_engine_log *log = engine->log;
    wt_progress_pause(&engine->progress);
    wt_engine_log_show(log);
    wt_error_set(err, log->facts.out_of_memory ? WT_INFEASIBLE : err->status,
                 "%s%s%s\nThe whole log is in %s", err->message, log->cause[0] ? "\nThe first error: " : "",
                 log->cause, log->path);
    return -1;
}

static int report_death(struct wt_engine *engine, struct wt_error *err)
{
    const struct wt_child *process = engine->process;
    wt_engine_log_follow(engine->log);
    if (engine->log->facts.out_of_memory)
        wt_error_set(err, WT_INFEASIBLE, "vLLM ran out of GPU memory %s: this deployment does not fit on %s",
                     engine->stage, engine->session->setup.gpu.id);
    else if (!process->ended)
        wt_error_set(err, WT_FAILED, "vLLM stopped serving %s", engine->stage);
    else if (process->signal_number)
        wt_error_set(err, WT_FAILED, "vLLM was ended %s by a signal: %s%s", engine->stage,
                     strsignal(process->signal_number),
                     process->signal_number == SIGKILL ? ". The host may have run out of memory" : "");
    else
        wt_error_set(err, WT_FAILED, "vLLM exited %s with status %d", engine->stage, process->status);
    return blame(engine, err);
}

static int watch(struct wt_engine *engine, struct wt_error *err)
{
    if (wt_session_watch(engine->session, err))
        return engine->session->stop_signal ? -1 : blame(engine, err);
    wt_engine_log_follow(engine->log);
    return engine->process->ended ? report_death(engine, err) : 0;
}

static int wait_until_ready(struct wt_engine *engine, struct wt_error *err)
{
    enum { TURNS_PER_PROBE = 4 };
    for (unsigned turn = 1;; turn++) {
        wt_progress_show(&engine->progress, wt_vllm_phase(&engine->log->facts), "");
        if (watch(engine, err))
            return -1;
        sample_memory(engine, false);
        if (turn % TURNS_PER_PROBE == 0 &&
            wt_http_get(&engine->server, "/health", READY_PROBE_TIMEOUT_S, NULL, NULL) == 200)
            return 0;
    }
}

static int choose_address(struct wt_engine *engine, const struct wt_vllm_flags *flags, int *port,
                          struct wt_error *err)
{
    *port = wt_free_port(flags->port, err);
    if (*port < 0)
        return -1;
    const char *host = flags->host;
    if (!host || !*host || strcmp(host, "0.0.0.0") == 0)
        host = "127.0.0.1";
    char *url = strchr(host, ':') ? wt_format("http://[%s]:%d", strcmp(host, "::") == 0 ? "::1" : host, *port)
                                  : wt_format("http://%s:%d", host, *port);
    int result = wt_server_init(&engine->server, url, flags->api_key, err);
    engine->server.loopback = true; /* Whatever its address, it is on this machine. */
    free(url);
    return result;
}

static int launch(struct wt_engine *engine, const struct wt_engine_setup *setup, struct wt_error *err)
{
    struct wt_vllm_launch launch = {setup->program, .served_name = engine->load_setup.model,
                                    .scratch_folder = engine->scratch_folder,
                                    .situation = {&engine->session->setup.gpu, engine->session->setup.gpus,
                                                  setup->llm, setup->layout, setup->flags->all}};
    char *folder = wt_model_folder(setup->llm, err);
    if (!folder || choose_address(engine, setup->flags, &launch.port, err)) {
        free(folder);
        return -1;
    }
    launch.model_folder = folder;
    char **argv = wt_vllm_command(&launch, &engine->session->environment, engine->settings);
    engine->process = wt_session_spawn(engine->session, &(struct wt_spawn){argv, engine->log->fd, true}, err);
    for (char **word = argv; *word; word++)
        free(*word);
    free(argv);
    free(folder);
    return engine->process ? 0 : -1;
}

int wt_engine_start(struct wt_engine *engine, struct wt_session *session, const struct wt_engine_setup *setup,
                    struct wt_error *err)
{
    const struct wt_llm *llm = setup->llm;
    const struct wt_vllm_flags *flags = setup->flags;
    *engine = (struct wt_engine){.session = session, .settings = json_array(), .stage = "during start-up"};
    engine->load_setup = (struct wt_load_setup){&engine->server,
                                                flags->served_name ? flags->served_name : llm->name,
                                                flags->other_tokenizer ? NULL : llm,
                                                llm->first_ordinary_id,
                                                llm->ordinary_id_count,
                                                0};
    wt_progress_init(&engine->progress);
    if (!(engine->log = wt_engine_log_new(setup->log_path, err)) ||
        !(engine->scratch_folder = wt_scratch_new(err)) || launch(engine, setup, err))
        return -1;
    wt_say("%s on %d x virtual %s; vLLM logs to %s", llm->name, session->setup.gpus, session->setup.gpu.name,
           engine->log->path);
    return wait_until_ready(engine, err);
}

void wt_engine_stop(struct wt_engine *engine)
{
    struct wt_error err;
    wt_progress_pause(&engine->progress);
    wt_session_finish(engine->session);
    if (engine->scratch_folder && wt_folder_remove(engine->scratch_folder, &err))
        wt_say("warning: %s", err.message);
    free(engine->scratch_folder);
    wt_engine_log_free(engine->log);
    json_decref(engine->settings);
}

static const struct wt_child *start_sender(struct wt_engine *engine, const struct wt_load *load,
                                           struct wt_error *err)
{
    char *argv[] = {wt_own_program(err), WT_LOAD_ARGUMENT, wt_descriptor_path(load->fd), NULL};
    struct wt_spawn spawn = {argv, engine->log->fd, true};
    const struct wt_child *sender = argv[0] ? wt_session_spawn(engine->session, &spawn, err) : NULL;
    free(argv[0]);
    free(argv[2]);
    return sender;
}

static void show_load(struct wt_engine *engine, const struct wt_load *load, const struct wt_span *span)
{
    static const char LOADING[] = "serving the load", WARMING[] = "warming up";
    char detail[128] = "";
    if (span) {
        double virtual_s = (double)(wt_keeper_totals(engine->session->keeper).now_ns - span->start_ns) / 1e9;
        double wall_s = (double)(wt_monotonic_ns() - span->wall_start_ns) / 1e9;
        snprintf(detail, sizeof detail, "%zu of %zu requests, %.1f s virtual (%.1fx)",
                 (size_t)load->header->ended, load->header->count, virtual_s, virtual_s / wall_s);
    }
    wt_progress_show(&engine->progress, span ? LOADING : WARMING, detail);
}

/* The API server outlives its engine process for a moment, failing every request. */
static int check_alive(struct wt_engine *engine, struct wt_error *err)
{
    static const int64_t DYING_NS = 5000000000;
    if (wt_http_get(&engine->server, "/health", ANSWER_TIMEOUT_S, NULL, NULL) == 200)
        return 0;
    for (int64_t deadline_ns = wt_monotonic_ns() + DYING_NS; wt_monotonic_ns() < deadline_ns;)
        if (watch(engine, err))
            return -1;
    return report_death(engine, err);
}

static int send_and_watch(struct wt_engine *engine, const struct wt_load *load, const struct wt_span *span,
                          struct wt_error *err)
{
    const struct wt_child *sender = start_sender(engine, load, err);
    if (!sender)
        return -1;
    struct wt_gathering gathering = {0};
    while (!sender->ended) {
        if (span)
            wt_gather(&gathering);
        sample_memory(engine, false);
        show_load(engine, load, span);
        if (watch(engine, err))
            return -1;
    }
    if (sender->status == 0)
        return 0;
    wt_error_set(err, WT_FAILED, "the load generator failed with status %d", sender->status);
    return blame(engine, err);
}

int wt_engine_serve(struct wt_engine *engine, struct wt_load *load, struct wt_span *span,
                    struct wt_error *err)
{
    struct wt_session *session = engine->session;
    engine->stage = span ? "under load" : "during the warm-up";
    wt_engine_log_forget_errors(engine->log);
    if (span) {
        wt_keeper_set_pace(session->keeper, WT_PACE_WARP);
        wt_span_begin(span, session);
    }
    int result = send_and_watch(engine, load, span, err);
    if (span) {
        wt_span_end(span, session);
        wt_keeper_set_pace(session->keeper, WT_PACE_REAL);
    }
    if (result)
        return -1;
    if (span) {
        /* Once the sender has gone, idle time races ahead until the launcher notices. */
        span->start_ns = load->header->start_ns;
        span->end_ns = span->start_ns + load->header->duration_ns;
        sample_memory(engine, true);
    }
    return check_alive(engine, err);
}

static int warm_up_with(struct wt_engine *engine, const struct wt_workload_options *options,
                        struct wt_error *err)
{
    struct wt_workload workload;
    if (wt_workload_make(&workload, options, err))
        return -1;
    struct wt_load *load = wt_load_new(&workload, &engine->load_setup, err);
    int result = load ? wt_engine_serve(engine, load, NULL, err) : -1;
    for (size_t i = 0; result == 0 && i < workload.count; i++)
        if (load->outcomes[i].error[0]) {
            wt_error_set(err, WT_FAILED, "a warm-up request failed: %s", load->outcomes[i].error);
            result = blame(engine, err);
        }
    wt_load_free(load);
    wt_workload_free(&workload);
    return result;
}

static struct wt_length_range at_most(struct wt_length_range range, int32_t limit)
{
    return (struct wt_length_range){WT_MIN(range.low, limit), WT_MIN(range.high, limit)};
}

int wt_engine_warm_up(struct wt_engine *engine, const struct wt_workload *workload, struct wt_error *err)
{
    /* Triton compiles a kernel anew for an integer argument that is 1, a multiple of 16, or neither, and vLLM
     * picks kernels by batch size. Unequal outputs make a batch pass through the sizes below its own. */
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
        round.num_prompts = WT_MIN(round.num_prompts, (int64_t)workload->count + 1);
        round.prefix_len = WT_MIN(round.prefix_len, longest_prompt / 2);
        round.input_len = at_most(round.input_len, longest_prompt - round.prefix_len);
        round.output_len =
            at_most(round.output_len, longest_request - round.prefix_len - round.input_len.high);
        if (warm_up_with(engine, &round, err))
            return -1;
    }
    return 0;
}

struct wt_vllm_counters wt_engine_counters(const struct wt_engine *engine)
{
    char *metrics;
    bool answered = wt_http_get(&engine->server, "/metrics", ANSWER_TIMEOUT_S, &metrics, NULL) == 200;
    struct wt_vllm_counters counters = wt_vllm_parse_counters(answered ? metrics : "");
    free(metrics);
    return counters;
}
