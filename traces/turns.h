/* When each request of a workload is due, as answers come. Both the load generator and the estimator's
 * clients follow it. */
#ifndef WT_TRACES_TURNS_H
#define WT_TRACES_TURNS_H

#include "traces/workload.h"

#define WT_ENDLESS INT64_MAX

struct wt_turns_setup {
    int64_t users; /* Each starts a session when its last has ended. With 0, sessions start at their times. */
    double pace;   /* Arrival times are divided by this, and with users so are the pauses. */
    /* Users start so many sessions, going round the workload's with fresh text. 0 for each of them once. */
    int64_t starts;
    /* Users are where a load that has long gone on would have them. Those in mid-session first send the turn
     * before, which fills the caches, and nobody goes on until all of those have ended. */
    bool under_way;
};

struct wt_turn {
    int64_t due_ns;
    int32_t request, user;
    int32_t serial, after; /* In the order of sending, from 1: its own, and the one it waited for or 0. */
};

/* The workload must outlive it. */
struct wt_turns;
struct wt_turns *wt_turns_new(const struct wt_workload *workload, struct wt_turns_setup setup);
void wt_turns_free(struct wt_turns *turns);

/* INT64_MAX if nothing is due until a turn ends. */
int64_t wt_turns_next_ns(const struct wt_turns *turns);
struct wt_turn wt_turns_take(struct wt_turns *turns);
/* Of a turn that has not ended. Each start has a session number and a copy of its own. */
struct wt_request wt_turns_request(const struct wt_turns *turns, struct wt_turn turn);
/* A turn that fails ends too. */
void wt_turns_end(struct wt_turns *turns, struct wt_turn turn, int64_t sent_ns, int64_t now_ns);

/* The requests a second of one user who goes through all the sessions, if each answer takes so long. */
double wt_user_request_rate(const struct wt_workload *workload, double answer_s);

/* About how long an answer takes, for choices that must not depend on the fleet. */
static inline int64_t wt_usual_answer_ns(const struct wt_request *request)
{
    return 500000000 + (int64_t)request->output_tokens * 20000000;
}

#endif
