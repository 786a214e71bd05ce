/* The parts of SGLang's descriptor. */
#ifndef WT_SIM_ENGINES_SGLANG_SGLANG_H
#define WT_SIM_ENGINES_SGLANG_SGLANG_H

#include "sim/serving/engine.h"

/* The version that warptime is tested with, and that `./dev engine sglang` installs. */
#define WT_SGLANG_VERSION "0.5.23"

extern const struct wt_flag_table wt_sglang_flags;
extern const struct wt_folding_rules wt_sglang_folding;
extern const struct wt_launcher wt_sglang_launcher;
extern const struct wt_scheduler wt_sglang_scheduler;

int wt_sglang_read_degrees(struct wt_settings *settings, const struct wt_layout *options,
                           struct wt_error *err);
void wt_sglang_write_degrees(struct wt_settings *settings, const struct wt_flags *given, bool has_experts);
int wt_sglang_read_settings(struct wt_reading *reading, struct wt_error *err);

struct wt_situation;
/* Whether the data-parallel ranks share one model, and have only their attention to themselves. */
bool wt_sglang_splits_attention(const struct wt_situation *situation);

#endif
