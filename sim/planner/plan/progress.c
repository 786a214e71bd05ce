#include "sim/planner/plan/progress.h"

#include "sim/bench/progress.h"
#include "sim/emulator/run/session.h"

#include <pthread.h>
#include <stdlib.h>

static const int64_t QUIET_NS = 5000000000;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_progress progress;
static const char *current_phase;
static long long estimates;

void wt_plan_progress_enter(const char *phase)
{
    wt_progress_pause(&progress);
    if (!current_phase) {
        wt_progress_init(&progress);
        estimates = 0;
    }
    current_phase = phase;
}

void wt_plan_progress_note(const struct wt_design *design)
{
    pthread_mutex_lock(&lock);
    estimates++;
    if (current_phase && wt_monotonic_ns() - progress.start_ns > QUIET_NS) {
        char *label = wt_design_label(design), *detail = wt_format("estimate %lld, of %s", estimates, label);
        wt_progress_show(&progress, current_phase, detail);
        free(detail);
        free(label);
    }
    pthread_mutex_unlock(&lock);
}
