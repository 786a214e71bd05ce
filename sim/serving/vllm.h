/* All that warptime knows about vLLM: how to start it, and how to read what it says. */
#ifndef WT_SIM_SERVING_VLLM_H
#define WT_SIM_SERVING_VLLM_H

#include "sim/run/environment.h"

/* Sets the variables that vLLM needs in any run, unless the user has, and lists them in `listed`. */
void wt_vllm_set_variables(struct wt_environment *environment, json_t *listed);

#endif
