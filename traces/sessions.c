#include "traces/sessions.h"

#include "base/memory.h"
#include "traces/turns.h"

#include <stdlib.h>

static bool lacks_passages(const struct wt_request *turn)
{
    return turn->after && !turn->passage && !turn[-turn->after].passage;
}

static bool grows(const struct wt_request *turn)
{
    return turn->prompt_tokens > turn[-turn->after].prompt_tokens;
}

static int32_t passage_of(struct wt_workload *workload, struct wt_request *turn)
{
    if (!turn->passage)
        turn->passage =
            wt_workload_add_passage(workload, (struct wt_passage){.end_tokens = turn->prompt_tokens});
    return turn->passage;
}

bool wt_sessions_share_history(struct wt_workload *workload)
{
    static const double NEARLY_ALL = 0.8;
    WT_ARRAY(struct wt_request *) growing = {0};
    size_t turns = 0;
    for (struct wt_request *turn = workload->requests; turn < workload->requests + workload->count; turn++) {
        turns += lacks_passages(turn);
        if (lacks_passages(turn) && grows(turn))
            WT_PUSH(growing, turn);
    }
    bool shares = (double)growing.count >= NEARLY_ALL * (double)turns;
    for (size_t i = 0; shares && i < growing.count; i++) {
        struct wt_request *turn = growing.items[i];
        int32_t parent = passage_of(workload, turn - turn->after), own = passage_of(workload, turn);
        workload->passages.items[own].parent = parent;
    }
    free(growing.items);
    return !shares;
}

/* A turn with a time of its own keeps its distance from the one before. */
static void forget_times(struct wt_workload *workload)
{
    struct wt_request *end = workload->requests + workload->count;
    for (struct wt_request *turn = workload->requests; turn < end; turn++) {
        if (!turn->session)
            turn->session = ++workload->sessions;
        if (turn->after && !turn->think_ns && turn->arrival_ns > turn[-turn->after].arrival_ns) {
            turn->think_ns = turn->arrival_ns - turn[-turn->after].arrival_ns;
            turn->thinks_from_sending = true;
        }
    }
    for (struct wt_request *turn = workload->requests; turn < end; turn++)
        turn->arrival_ns = 0;
    workload->reading.timed = false;
}

/* Which turns are among the first `count` depends on how long answers take. They are chosen as for a usual
 * server, so that every fleet gets the same. */
static void go_round(struct wt_workload *workload, int64_t starts, size_t count)
{
    struct wt_turns *turns =
        wt_turns_new(workload, (struct wt_turns_setup){workload->users, 1, .starts = starts});
    WT_ARRAY(struct wt_request) sent = {0};
    int32_t sessions = 0;
    while (sent.count < count && wt_turns_next_ns(turns) < INT64_MAX) {
        struct wt_turn turn = wt_turns_take(turns);
        struct wt_request request = wt_turns_request(turns, turn);
        request.after = turn.after ? turn.serial - turn.after : 0;
        request.session = turn.after && sent.items ? sent.items[turn.after - 1].session : ++sessions;
        WT_PUSH(sent, request);
        wt_turns_end(turns, turn, turn.due_ns, turn.due_ns + wt_usual_answer_ns(&request));
    }
    wt_turns_free(turns);
    free(workload->requests);
    workload->requests = sent.items;
    workload->count = sent.count;
    workload->sessions = sessions;
}

int wt_sessions_give_to_users(struct wt_workload *workload, int64_t users, size_t count, struct wt_error *err)
{
    if (count && count < (size_t)users)
        return wt_bad_input(err, "--num-prompts is %zu, which is less than one for each of %lld --users",
                            count, (long long)users);
    workload->users = users;
    forget_times(workload);
    if (count)
        go_round(workload, WT_ENDLESS, count);
    else if (workload->sessions < users)
        go_round(workload, users, WT_MAX_REQUESTS + 1);
    if (workload->count > WT_MAX_REQUESTS)
        return wt_bad_input(err,
                            "a session for each of %lld --users is over the limit of %d requests; "
                            "--num-prompts N takes the first N",
                            (long long)users, WT_MAX_REQUESTS);
    return 0;
}
