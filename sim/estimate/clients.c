#include "sim/estimate/clients.h"

#include <stdlib.h>
#include <string.h>

void wt_clients_init(struct wt_clients *clients, const struct wt_trial *trial)
{
    const struct wt_workload *workload = trial->workload;
    *clients = (struct wt_clients){.sent = *workload};
    if (!workload->turns_wait && !workload->users)
        return;
    bool lasts = trial->lasting_turns > 0;
    size_t count = clients->sent.count = lasts ? trial->lasting_turns : workload->count;
    clients->turns = wt_turns_new(
        workload, (struct wt_turns_setup){workload->users, trial->rate_scale, lasts ? WT_ENDLESS : 0, lasts});
    clients->sent.requests = wt_alloc(count, sizeof *clients->sent.requests);
    clients->taken = wt_alloc(count, sizeof *clients->taken);
}

void wt_clients_release(struct wt_clients *clients)
{
    if (!clients->turns)
        return;
    wt_turns_free(clients->turns);
    free(clients->sent.requests);
    free(clients->taken);
}

double wt_clients_due_ns(const struct wt_clients *clients, size_t request, double rate_scale)
{
    if (!clients->turns)
        return (double)clients->sent.requests[request].arrival_ns / rate_scale;
    return (double)wt_turns_next_ns(clients->turns);
}

void wt_clients_send(struct wt_clients *clients, int32_t request)
{
    if (!clients->turns)
        return;
    clients->taken[request] = wt_turns_take(clients->turns);
    clients->sent.requests[request] = wt_turns_request(clients->turns, clients->taken[request]);
}

void wt_clients_end(struct wt_clients *clients, int32_t request, int64_t sent_ns, int64_t now_ns)
{
    if (clients->turns)
        wt_turns_end(clients->turns, clients->taken[request], sent_ns, now_ns);
}

void wt_clients_restore_order(struct wt_clients *clients, const struct wt_trial *trial,
                              struct wt_journal *journal)
{
    size_t count = clients->sent.count;
    if (!clients->turns || trial->lasting_turns || trial->warm_up || journal->end < count)
        return;
    struct wt_request_timing *timings = wt_alloc(count, sizeof *timings);
    for (size_t i = 0; i < count; i++)
        timings[clients->taken[i].request] = journal->timings[i];
    free(journal->timings);
    journal->timings = timings;
    memcpy(clients->sent.requests, trial->workload->requests, count * sizeof *clients->sent.requests);
}
