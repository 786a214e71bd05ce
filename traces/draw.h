/* The random parts of a workload: gaps between arrivals, and the lengths of the presets. */
#ifndef WT_TRACES_DRAW_H
#define WT_TRACES_DRAW_H

#include "base/random.h"
#include "traces/workload.h"

/* From the gamma distribution with that shape and a scale of 1. */
double wt_draw_gamma(struct wt_random *random, double shape);

/* Sets the request's two lengths. `preset` is an index of wt_workload_preset_name. */
void wt_draw_preset(struct wt_random *random, size_t preset, struct wt_request *request);

/* One preset is of coding agents' sessions. This gives the workload `count` turns of those. */
bool wt_preset_has_sessions(size_t preset);
void wt_draw_sessions(struct wt_random *random, size_t count, struct wt_workload *workload);

#endif
