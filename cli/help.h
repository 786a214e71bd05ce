/* What the tables of commands and options say, as --help and as a man page. */
#ifndef WT_CLI_HELP_H
#define WT_CLI_HELP_H

#include "cli/commands.h"

/* The build makes the man page with this. Not for users. */
#define WT_MANUAL_ARGUMENT "--internal-manual"

void wt_print_overview(FILE *out);
/* Both print to standard output, and return 0. */
int wt_print_help(const struct wt_command *command);
int wt_print_manual(void);

#endif
