/* The files of --learned. */
#ifndef WT_CLI_LEARNED_FILES_H
#define WT_CLI_LEARNED_FILES_H

#include "cli/options.h"
#include "model/profile/profile.h"
#include "sim/serving/flags.h"

struct wt_learned_files {
    struct wt_profiles profiles;
    struct wt_llm_shape shape;
};

/* Reads them, refuses any that is of another model, engine, release or choice of kernels, and has the model
 * follow them. Does nothing without the option. Release the files even if this fails. */
int wt_learned_files_load(struct wt_learned_files *files, const struct wt_options *options,
                          const struct wt_flags *flags, struct wt_llm *llm, struct wt_error *err);
/* The same check of the flags, for a pool that gets `more` after them. That ends in NULL, or is NULL. */
int wt_learned_files_check_more(const struct wt_learned_files *files, const struct wt_flags *flags,
                                char *const *more, struct wt_error *err);
void wt_learned_files_release(struct wt_learned_files *files);

/* The flags that a file keeps: all but the harmless ones, and with those of a config file spelled out. For
 * wt_words_free. */
char **wt_flags_to_store(const struct wt_flags *flags);

#endif
