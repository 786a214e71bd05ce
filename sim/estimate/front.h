/* The API server in front of a scheduler. It is one Python event loop, and with a small model it is full
 * before the GPU is. Each turn of the loop accepts at most one connection and streams what the engine has put
 * out, and a request takes several turns to reach the engine. So streaming delays new requests, and they
 * delay it. */
#ifndef WT_SIM_ESTIMATE_FRONT_H
#define WT_SIM_ESTIMATE_FRONT_H

#include "sim/estimate/batch.h"

struct wt_front {
    struct wt_rank *rank;
    struct wt_queue *outlet; /* Where requests go once they are tokenised. */
    int64_t next_ns;         /* Of its next turn. */
    int64_t free_ns, turns;
    int64_t idle_connections;
    struct wt_queue connecting, reusing, inside, threadless, tokenising;
    struct {
        int32_t first, count; /* The last so many of those that are being tokenised. */
        int64_t start_ns, end_ns;
    } batch;
    struct wt_pending_output {
        int64_t at_ns;
        struct wt_step_output step;
    } * outputs;
    size_t first_output, output_count, output_capacity;
    size_t first_note; /* Of the rank's, that no client has been told of. */
};

void wt_front_init(struct wt_front *front, struct wt_rank *rank);
void wt_front_release(struct wt_front *front);

void wt_front_add_request(struct wt_front *front, int32_t request, int64_t at_ns);
void wt_front_add_output(struct wt_front *front, const struct wt_step_output *step, int64_t at_ns);
/* Takes the turn that starts at next_ns. */
void wt_front_turn(struct wt_front *front);

#endif
