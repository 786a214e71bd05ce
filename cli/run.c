/* warptime run: any command, on virtual GPUs and the virtual clock. */
#include "base/json.h"
#include "cli/commands.h"
#include "cli/deployment.h"
#include "cli/result.h"
#include "model/gpu/links.h"
#include "sim/bench/launcher.h"
#include "sim/emulator/run/breakdown.h"
#include "sim/emulator/run/lag.h"
#include "sim/emulator/run/span.h"
#include "sim/engines/list.h"
#include "sim/serving/secrets.h"

#include <string.h>
#include <unistd.h>

static int make_setup(const struct wt_options *options, struct wt_session_setup *setup, struct wt_error *err)
{
    *setup = (struct wt_session_setup){
        .gpus = (int)options->gpus,
        .routing_skew = options->routing_skew.given ? options->routing_skew.value : WT_USUAL_ROUTING_SKEW,
        .pace = options->realtime ? WT_PACE_REAL : WT_PACE_WARP,
        .host_speed = options->host_speed,
        .seed = options->workload.seed,
        .timeline_path = options->timeline,
        .cost_model_path = options->cost_model};
    if (!options->gpu)
        return wt_bad_input(err, "run needs --gpu ID, such as --gpu h100-sxm. `warptime gpus` lists the ids");
    if (wt_host_time_of(options, &setup->host_time, err) ||
        wt_networked_gpu(options, options->gpu, &setup->gpu, err))
        return -1;
    setup->gpus_per_node = wt_gpus_per_node(&setup->gpu, options->gpus_per_node);
    if (!*options->rest)
        return wt_bad_input(err, "run needs a command: warptime run --gpu %s -- COMMAND...", options->gpu);
    if (options->realtime && options->host_speed != 1)
        return wt_bad_input(err,
                            "--host-speed cannot go with --realtime, where host time is this machine's own");
    return 0;
}

static int report(const struct wt_options *options, struct wt_session *session, const struct wt_span *span,
                  json_t *result, struct wt_error *err)
{
    json_object_update_new(
        result,
        json_pack("{so sb sI}", "command", wt_masked_json(wt_engine_of_command(options->rest), options->rest),
                  "realtime", options->realtime, "seed", (json_int_t)options->workload.seed));
    wt_span_report(span, session, options->realtime, result);
    wt_breakdown_report(span, session->setup.gpus, 0, result);
    wt_print_span(stderr, result);
    wt_print_warnings(result);
    return wt_result_write(result, options, err) ? -1 : wt_span_write_timeline(span, session, err);
}

static int supervise(const struct wt_options *options, struct wt_session *session, json_t *result,
                     struct wt_error *err)
{
    struct wt_spawn spawn = {options->rest, .output_fd = wt_json_takes_stdout(options) ? STDERR_FILENO : 0};
    struct wt_span span;
    wt_span_begin(&span, session);
    const struct wt_child *command = wt_session_spawn(session, &spawn, err);
    int status = command ? 0 : -1;
    struct wt_lag lag = {0};
    while (status == 0 && !command->ended) {
        status = wt_session_watch(session, err);
        if (options->realtime)
            wt_lag_watch(&lag, session);
    }
    wt_lag_report(&lag, result);
    wt_span_end(&span, session);
    /* Ctrl-C is how a server is stopped, so that run has a result. One that broke down has none. */
    bool stopped = session->stop_signal;
    wt_session_finish(session);
    if (command && (status == 0 || stopped)) {
        status = stopped && command->signal_number ? (int)err->status : command->status;
        if (command->signal_number && !stopped)
            wt_say("%s was ended by a signal: %s", options->rest[0], strsignal(command->signal_number));
        json_object_set_new(result, "exit_status", json_integer(status));
        if (report(options, session, &span, result, err))
            status = -1;
    }
    wt_span_release(&span);
    return status;
}

int wt_command_run(const struct wt_options *options, struct wt_error *err)
{
    struct wt_session_setup setup;
    const struct wt_engine *engine =
        options->run_engine ? wt_engine_find(options->run_engine, err) : wt_engine_of_command(options->rest);
    struct wt_session *session =
        !engine || make_setup(options, &setup, err) ? NULL : wt_session_new(&setup, err);
    if (!session)
        return -1;
    json_t *result = wt_result_new(), *engine_settings = json_array();
    wt_launcher_set_variables(engine->launcher, &(struct wt_situation){&setup.gpu, .gpus = setup.gpus},
                              &session->environment, engine_settings);
    json_object_set_new(result, "engine_settings", engine_settings);
    int status = supervise(options, session, result, err);
    json_decref(result);
    wt_session_free(session);
    return status;
}
