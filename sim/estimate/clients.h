/* The clients of a trial whose turns wait for answers. The fleet and its journal number requests in the order
 * of sending, so this lists them in that order as they go. */
#ifndef WT_SIM_ESTIMATE_CLIENTS_H
#define WT_SIM_ESTIMATE_CLIENTS_H

#include "sim/estimate/estimate.h"
#include "sim/estimate/journal.h"
#include "traces/turns.h"

struct wt_clients {
    struct wt_turns *turns; /* NULL if requests go in their own order, and then `sent` is the workload. */
    struct wt_workload sent;
    struct wt_turn *taken;
};

void wt_clients_init(struct wt_clients *clients, const struct wt_trial *trial);
void wt_clients_release(struct wt_clients *clients);

/* When the request of this number is due, which is the next. */
double wt_clients_due_ns(const struct wt_clients *clients, size_t request, double rate_scale);
void wt_clients_send(struct wt_clients *clients, int32_t request);
void wt_clients_end(struct wt_clients *clients, int32_t request, int64_t sent_ns, int64_t now_ns);

/* After a run that measured each of the workload's requests, puts them and their timings into its order. */
void wt_clients_restore_order(struct wt_clients *clients, const struct wt_trial *trial,
                              struct wt_journal *journal);

#endif
