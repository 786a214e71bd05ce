#include "traces/trace_sessions.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

struct wt_early_turn {
    int32_t turn;
    char *parent_id;
    const char *path;
    size_t line;
};

enum { BEING_FOLLOWED = -1 };

static uint64_t digest_of(const char *id)
{
    return wt_digest(WT_DIGEST_START, id, strlen(id));
}

static int32_t last_number(const struct wt_trace_sessions *sessions)
{
    return (int32_t)sessions->turns.count;
}

int32_t wt_trace_sessions_add(struct wt_trace_sessions *sessions, struct wt_trace_turn turn)
{
    WT_PUSH(sessions->turns, turn);
    sessions->some_wait |= turn.waits;
    return last_number(sessions);
}

void wt_trace_sessions_join(struct wt_trace_sessions *sessions, const char *session_id)
{
    uint64_t digest = digest_of(session_id);
    wt_trace_turn(sessions, last_number(sessions))->parent = wt_id_map_get(&sessions->latest_turns, digest);
    wt_id_map_set(&sessions->latest_turns, digest, last_number(sessions));
}

bool wt_trace_sessions_name(struct wt_trace_sessions *sessions, const char *id)
{
    bool is_new = !wt_id_map_get(&sessions->named_turns, digest_of(id));
    wt_id_map_set(&sessions->named_turns, digest_of(id), last_number(sessions));
    return is_new;
}

void wt_trace_sessions_follow(struct wt_trace_sessions *sessions, const char *parent_id, const char *path,
                              size_t line)
{
    int32_t own = last_number(sessions), parent = wt_id_map_get(&sessions->named_turns, digest_of(parent_id));
    wt_trace_turn(sessions, own)->parent = parent;
    if (!parent || parent == own)
        WT_PUSH(sessions->early_turns, (struct wt_early_turn){own, wt_format("%s", parent_id), path, line});
}

/* Every cycle has a turn that came before its parent. */
static int refuse_cycle(const struct wt_trace_sessions *sessions, int32_t member, struct wt_error *err)
{
    size_t length = 0;
    int32_t earliest = member, at = member;
    do {
        length++;
        earliest = WT_MIN(earliest, at);
        at = wt_trace_turn(sessions, at)->parent;
    } while (at != member);
    const struct wt_early_turn *early = sessions->early_turns.items;
    while (early->turn != earliest)
        early++;
    return wt_bad_input(err,
                        "%s:%zu: this turn's parent, %.80s, leads back to it, in a cycle of %zu turn%s, so "
                        "none of them could be sent first",
                        early->path, early->line, early->parent_id, length, length == 1 ? "" : "s");
}

static int find_opener(struct wt_trace_sessions *sessions, int32_t number, struct wt_error *err)
{
    int32_t at = number;
    struct wt_trace_turn *turn;
    for (; !(turn = wt_trace_turn(sessions, at))->opener && turn->parent; at = turn->parent)
        turn->opener = BEING_FOLLOWED;
    if (turn->opener == BEING_FOLLOWED)
        return refuse_cycle(sessions, at, err);
    int32_t opener = turn->opener = turn->opener ? turn->opener : at;
    for (at = number; (turn = wt_trace_turn(sessions, at))->opener == BEING_FOLLOWED; at = turn->parent)
        turn->opener = opener;
    return 0;
}

int wt_trace_sessions_link(struct wt_trace_sessions *sessions, struct wt_error *err)
{
    WT_EACH(early, sessions->early_turns) {
        int32_t parent = wt_id_map_get(&sessions->named_turns, digest_of(early->parent_id));
        if (!parent)
            return wt_bad_input(err,
                                "%s:%zu: this turn's parent, %.80s, is missing: no request has that chat_id. "
                                "A session's first turn has a parent_chat_id of -1",
                                early->path, early->line, early->parent_id);
        wt_trace_turn(sessions, early->turn)->parent = parent;
    }
    for (int32_t number = 1; number <= last_number(sessions); number++)
        if (find_opener(sessions, number, err))
            return -1;
    return 0;
}

void wt_trace_sessions_release(struct wt_trace_sessions *sessions)
{
    WT_EACH(early, sessions->early_turns)
        free(early->parent_id);
    free(sessions->early_turns.items);
    free(sessions->turns.items);
    wt_id_map_release(&sessions->latest_turns);
    wt_id_map_release(&sessions->named_turns);
    wt_passage_tree_release(&sessions->passages);
}
