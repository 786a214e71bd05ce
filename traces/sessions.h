/* Turns a workload's sessions into the load that the options ask for. */
#ifndef WT_TRACES_SESSIONS_H
#define WT_TRACES_SESSIONS_H

#include "traces/workload.h"

/* For turns with no passages: a prompt that is longer than the one before starts with that. This is so only
 * if nearly all are longer, as the lengths are otherwise not those of whole conversations. Returns whether
 * there were such turns, and they were left to share nothing. */
bool wt_sessions_share_history(struct wt_workload *workload);

/* Hands the sessions to users. They send `count` requests, going round the sessions if need be, or with 0
 * every session and at least one each. A request in no session is one of its own. */
int wt_sessions_give_to_users(struct wt_workload *workload, int64_t users, size_t count,
                              struct wt_error *err);

#endif
