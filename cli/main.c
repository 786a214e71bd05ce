#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/hub.h"
#include "cli/probe.h"
#include "cli/result.h"
#include "cli/sweep.h"
#include "model/llm/llm.h"
#include "sim/bench/load.h"
#include "sim/planner/plan/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct wt_command *find_command(const char *name, struct wt_error *err)
{
    const char *names[WT_COMMAND_COUNT + 2] = {[WT_COMMAND_COUNT] = "--help", "--version"};
    for (size_t i = 0; i < WT_COMMAND_COUNT; i++) {
        if (strcmp(name, wt_commands[i].name) == 0)
            return &wt_commands[i];
        names[i] = wt_commands[i].name;
    }
    char near[128];
    wt_suggest(near, sizeof near, name, names, WT_COUNT(names));
    wt_error_set(err, WT_BAD_INPUT, "there is no command '%s'.%s%s%s See `warptime --help`", name,
                 *near ? " Did you mean " : "", near, *near ? "?" : "");
    return NULL;
}

static int dispatch(char *const *arguments, struct wt_error *err)
{
    const char *name = arguments[0];
    if (strcmp(name, "--version") == 0) {
        puts("warptime " WT_VERSION);
        return 0;
    }
    if (strcmp(name, WT_LOAD_ARGUMENT) == 0 && arguments[1])
        return wt_command_send_load(arguments[1], err);
    if (strcmp(name, WT_JOB_ARGUMENT) == 0 && arguments[1])
        return wt_job_run_saved(arguments[1], err);
    if (strcmp(name, WT_SWEEP_ARGUMENT) == 0 && arguments[1])
        return wt_sweep_run_saved(arguments[1], err);
    if (strcmp(name, WT_PROBE_ARGUMENT) == 0 && arguments[1])
        return wt_probe(arguments[1], err);
    if (strcmp(name, WT_MANUAL_ARGUMENT) == 0)
        return wt_print_manual();
    bool wants_help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (wants_help && !arguments[1]) {
        wt_print_overview(stdout);
        return 0;
    }
    arguments += wants_help;
    bool is_step = strcmp(arguments[0], "predict") == 0 && arguments[1] && strcmp(arguments[1], "step") == 0;
    const struct wt_command *command = find_command(is_step ? "predict step" : arguments[0], err);
    if (!command)
        return -1;
    if (wants_help)
        return wt_print_help(command);
    struct wt_options options;
    int status = wt_options_parse(&options, command->name, command->forms, arguments + 1 + is_step, err);
    if (status == 0 && options.help)
        status = wt_print_help(command);
    else if (status == 0)
        status = wt_check_outputs(&options, err) ? -1 : command->carry_out(&options, err);
    wt_options_release(&options);
    return status;
}

/* With a standard stream closed, the next file opened would take its number and receive its output. */
static void fill_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    fill_standard_streams();
    /* Otherwise a result that outgrows the memory would lose members without a word. */
    json_set_alloc_funcs(wt_alloc_bytes, free);
    wt_llm_fetcher = wt_hub_fetch;
    if (argc < 2) {
        wt_print_overview(stderr);
        return WT_BAD_INPUT;
    }
    struct wt_error err = {.status = WT_FAILED};
    int status = dispatch(argv + 1, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        status = wt_fail(&err, "cannot write to standard output: %s", strerror(errno));
    if (status >= 0)
        return status;
    wt_say("%s", err.message);
    return (int)err.status;
}
