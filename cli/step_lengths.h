/* The sequences that --prefill and --decode list. */
#ifndef WT_CLI_STEP_LENGTHS_H
#define WT_CLI_STEP_LENGTHS_H

#include "cli/options.h"

struct wt_step_lengths {
    WT_ARRAY(int32_t) queries, contexts;
    int32_t tokens; /* The queries' sum. */
};

/* `context_tokens` is the model's limit, or 0. Release the lengths even if this fails. */
int wt_step_lengths_read(struct wt_step_lengths *lengths, const struct wt_options *options,
                         int32_t context_tokens, struct wt_error *err);
void wt_step_lengths_release(struct wt_step_lengths *lengths);

#endif
