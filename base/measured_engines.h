/* The values of a measurement's `engine` column that mean something to the cost model. */
#ifndef WT_BASE_MEASURED_ENGINES_H
#define WT_BASE_MEASURED_ENGINES_H

/* Its rows cover the most GPUs, so an op that names no kernel is priced from them. */
#define WT_USUAL_ENGINE "vllm"
/* Its attention rows with heads of 192 are latent prefills, whose values are 128 wide. */
#define WT_ENGINE_OF_NARROW_VALUES "sglang"

#endif
