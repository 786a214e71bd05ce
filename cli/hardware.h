/* The network and the prefill pool that a command line names. */
#ifndef WT_CLI_HARDWARE_H
#define WT_CLI_HARDWARE_H

#include "cli/options.h"
#include "sim/serving/pools.h"

/* Gives a GPU its share of the ports of --network, if that is given. */
int wt_apply_network(const struct wt_options *options, struct wt_gpu *gpu, struct wt_error *err);
/* wt_gpu_resolve, and then that. */
int wt_networked_gpu(const struct wt_options *options, const char *id, struct wt_gpu *gpu,
                     struct wt_error *err);

/* It points into itself, so it must not be copied. */
struct wt_loaded_prefill {
    struct wt_prefill_choices choices;
    struct wt_gpu gpu;
    char **flags;
};

/* Release it even if this fails. */
int wt_prefill_load(struct wt_loaded_prefill *prefill, const struct wt_options *options,
                    struct wt_error *err);
void wt_prefill_release(struct wt_loaded_prefill *prefill);

/* A result's GPUs, such as "8 x virtual h200-sxm" with "virtual " as `kind`. The caller frees it. */
char *wt_gpus_text(const json_t *result, const char *kind);

#endif
