#include "cli/commands.h"

int wt_command_cost(const struct wt_options *options, struct wt_error *err)
{
    (void)options;
    return wt_bad_input(err, "this command is not supported yet");
}
