/* Fitting the cost model's constants to measurements. */
#ifndef WT_VALIDATION_KERNEL_FIT_H
#define WT_VALIDATION_KERNEL_FIT_H

#include "validation/measurements.h"

/* Improves `constants`, starting from their present values. */
void wt_fit_constants(const struct wt_measurements *measurements, enum wt_architecture architecture,
                      struct wt_constants *constants);
/* As an entry of the table in model/constants.c. */
void wt_print_constants(enum wt_architecture architecture, const struct wt_constants *constants);

#endif
