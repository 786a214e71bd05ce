/* Which of a trace's requests follows which, while it is read. */
#ifndef WT_TRACES_TRACE_SESSIONS_H
#define WT_TRACES_TRACE_SESSIONS_H

#include "traces/passages.h"

/* Turns are numbered from 1, in the order of reading. Those that failed have numbers too. */
struct wt_trace_turn {
    long double time;
    int64_t think_ns;
    int32_t parent;  /* The turn before it in its session, or 0. */
    int32_t passage; /* In the tree. */
    int32_t opener;  /* The first turn of its session, once all are linked. */
    bool waits;      /* For its parent, even without --users. */
};

/* All zeros is an empty one. */
struct wt_trace_sessions {
    WT_ARRAY(struct wt_trace_turn) turns;
    struct wt_id_map latest_turns, named_turns; /* By the ids of sessions and of turns. */
    /* The turns that name a parent which had not been read by then. */
    WT_ARRAY(struct wt_early_turn) early_turns;
    struct wt_passage_tree passages;
    bool some_wait;
};

static inline struct wt_trace_turn *wt_trace_turn(const struct wt_trace_sessions *sessions, int32_t number)
{
    return &sessions->turns.items[number - 1];
}

/* Returns the turn's number. */
int32_t wt_trace_sessions_add(struct wt_trace_sessions *sessions, struct wt_trace_turn turn);
/* Makes the last turn the latest of a session, and the one that was so its parent. */
void wt_trace_sessions_join(struct wt_trace_sessions *sessions, const char *session_id);
/* Gives the last turn an id. Returns false if an earlier one had it. */
bool wt_trace_sessions_name(struct wt_trace_sessions *sessions, const char *id);
/* Gives the last turn a parent, which may come later. `path` must outlive the sessions. */
void wt_trace_sessions_follow(struct wt_trace_sessions *sessions, const char *parent_id, const char *path,
                              size_t line);

/* At the end of the trace. Fails on a parent that is missing, and on a cycle. */
int wt_trace_sessions_link(struct wt_trace_sessions *sessions, struct wt_error *err);
void wt_trace_sessions_release(struct wt_trace_sessions *sessions);

#endif
