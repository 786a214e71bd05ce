#include "traces/turns.h"

#include "base/memory.h"

#include <stdlib.h>

/* Leaves room in 64 bits for a pause more. */
static const double LATEST_NS = 4e18;

struct user {
    int32_t session, open_turns;
    uint32_t copy;
    struct wt_turn resumed; /* What it goes on with, if it is under way. Its time counts from then. */
};

struct wt_turns {
    const struct wt_workload *workload;
    struct wt_turns_setup setup;
    /* For each request, the first of those that wait for it, and the next that waits for the same. 0 for
     * none, or else the index plus 1. */
    int32_t *first_waiting, *next_waiting;
    WT_ARRAY(int32_t) openers;    /* The requests that wait for none. */
    WT_ARRAY(struct wt_turn) due; /* A heap, from index 1. */
    struct user *users;
    uint32_t *starts_of; /* By the workload's session numbers. */
    int64_t started, opened;
    int32_t taken, filling;
};

static bool goes_before(const struct wt_turn *a, const struct wt_turn *b)
{
    return a->due_ns != b->due_ns ? a->due_ns < b->due_ns
           : a->user != b->user   ? a->user < b->user
                                  : a->request < b->request;
}

static void swap(struct wt_turn *a, struct wt_turn *b)
{
    struct wt_turn kept = *a;
    *a = *b;
    *b = kept;
}

static void expect(struct wt_turns *turns, struct wt_turn turn)
{
    turns->users[turn.user].open_turns++;
    WT_PUSH(turns->due, turn);
    struct wt_turn *heap = turns->due.items;
    for (size_t at = turns->due.count - 1; at > 1 && goes_before(&heap[at], &heap[at / 2]); at /= 2)
        swap(&heap[at], &heap[at / 2]);
}

struct wt_turn wt_turns_take(struct wt_turns *turns)
{
    struct wt_turn *heap = turns->due.items, turn = heap[1];
    heap[1] = heap[--turns->due.count];
    for (size_t at = 2; at < turns->due.count; at *= 2) {
        at += at + 1 < turns->due.count && goes_before(&heap[at + 1], &heap[at]);
        if (!goes_before(&heap[at], &heap[at / 2]))
            break;
        swap(&heap[at], &heap[at / 2]);
    }
    turn.serial = ++turns->taken;
    return turn;
}

int64_t wt_turns_next_ns(const struct wt_turns *turns)
{
    return turns->due.count > 1 ? turns->due.items[1].due_ns : INT64_MAX;
}

static int64_t later(const struct wt_turns *turns, int64_t from_ns, int64_t by_ns)
{
    return (int64_t)WT_MIN((double)by_ns / turns->setup.pace, LATEST_NS - (double)from_ns) + from_ns;
}

static void seat(struct wt_turns *turns, int32_t user, int32_t request)
{
    static const uint32_t COPY_STRIDE = 2654435761U;
    int32_t session = turns->workload->requests[request].session;
    turns->users[user].session = (int32_t)++turns->started;
    turns->users[user].copy = turns->starts_of[session]++ * COPY_STRIDE;
}

/* A user's very first turn has no pause before it. */
static void start_session(struct wt_turns *turns, int32_t user, int64_t now_ns, bool pauses)
{
    int64_t openers = (int64_t)turns->openers.count;
    if (turns->started == (turns->setup.starts ? turns->setup.starts : openers))
        return;
    int32_t request = turns->openers.items[turns->opened++ % openers];
    seat(turns, user, request);
    int64_t pause_ns = pauses ? turns->workload->requests[request].think_ns : 0;
    expect(turns, (struct wt_turn){later(turns, now_ns, pause_ns), request, .user = user});
}

/* From the sending of the turn before. */
static double usual_gap_ns(const struct wt_request *request)
{
    double answer_ns = (double)wt_usual_answer_ns(request - request->after);
    return request->thinks_from_sending ? WT_MAX(answer_ns, (double)request->think_ns)
                                        : answer_ns + (double)request->think_ns;
}

static void resume_all(struct wt_turns *turns, int64_t now_ns)
{
    for (struct user *user = turns->users; user < turns->users + turns->setup.users; user++) {
        user->resumed.due_ns = later(turns, now_ns, user->resumed.due_ns);
        expect(turns, user->resumed);
    }
}

/* With all sessions laid end to end in time, the users are evenly spaced along them. */
static void scatter_users(struct wt_turns *turns)
{
    const struct wt_workload *workload = turns->workload;
    double total_ns = 0, passed_ns = 0;
    for (size_t i = 0; i < workload->count; i++)
        total_ns += usual_gap_ns(&workload->requests[i]);
    size_t next = 0;
    for (int32_t user = 0; user < turns->setup.users; user++) {
        double at_ns = total_ns * (user + 0.5) / (double)turns->setup.users;
        while (passed_ns <= at_ns && next < workload->count)
            passed_ns += usual_gap_ns(&workload->requests[next++]);
        int32_t request = (int32_t)next - 1, after = workload->requests[request].after;
        seat(turns, user, request);
        turns->users[user].resumed = (struct wt_turn){(int64_t)(passed_ns - at_ns), request, .user = user};
        if (after) {
            expect(turns, (struct wt_turn){0, request - after, .user = user});
            turns->filling++;
        }
    }
    if (!turns->filling)
        resume_all(turns, 0);
}

/* An excerpt may lack the turn that one waits for. */
static void link_requests(struct wt_turns *turns)
{
    const struct wt_workload *workload = turns->workload;
    int32_t most_session = 0;
    for (size_t i = 0; i < workload->count; i++) {
        size_t earlier = i - (size_t)workload->requests[i].after;
        most_session = WT_MAX(most_session, workload->requests[i].session);
        if (earlier == i || earlier >= workload->count) {
            WT_PUSH(turns->openers, (int32_t)i);
            continue;
        }
        turns->next_waiting[i] = turns->first_waiting[earlier];
        turns->first_waiting[earlier] = (int32_t)i + 1;
    }
    turns->starts_of = wt_alloc((size_t)most_session + 1, sizeof *turns->starts_of);
}

struct wt_turns *wt_turns_new(const struct wt_workload *workload, struct wt_turns_setup setup)
{
    struct wt_turns *turns = wt_alloc(1, sizeof *turns);
    *turns = (struct wt_turns){workload, setup, wt_alloc(workload->count, sizeof *turns->first_waiting),
                               wt_alloc(workload->count, sizeof *turns->next_waiting),
                               .users = wt_alloc((size_t)WT_MAX(setup.users, 1), sizeof *turns->users)};
    WT_PUSH(turns->due, (struct wt_turn){0});
    link_requests(turns);
    if (setup.under_way)
        scatter_users(turns);
    for (int32_t user = 0; !setup.under_way && user < setup.users; user++)
        start_session(turns, user, 0, false);
    for (size_t i = 0; !setup.users && i < turns->openers.count; i++) {
        const struct wt_request *request = &workload->requests[turns->openers.items[i]];
        expect(turns, (struct wt_turn){later(turns, request->think_ns, request->arrival_ns),
                                       .request = turns->openers.items[i]});
    }
    return turns;
}

void wt_turns_free(struct wt_turns *turns)
{
    if (!turns)
        return;
    free(turns->first_waiting);
    free(turns->next_waiting);
    free(turns->openers.items);
    free(turns->due.items);
    free(turns->users);
    free(turns->starts_of);
    free(turns);
}

struct wt_request wt_turns_request(const struct wt_turns *turns, struct wt_turn turn)
{
    struct wt_request request = turns->workload->requests[turn.request];
    if (turns->setup.starts) {
        request.session = turns->users[turn.user].session;
        request.copy += turns->users[turn.user].copy;
    }
    return request;
}

static int64_t due_ns(const struct wt_turns *turns, const struct wt_request *request, int64_t sent_ns,
                      int64_t now_ns)
{
    if (!turns->setup.users)
        return WT_MAX(now_ns + request->think_ns,
                      turns->workload->reading.timed ? later(turns, 0, request->arrival_ns) : 0);
    return WT_MAX(now_ns, later(turns, request->thinks_from_sending ? sent_ns : now_ns, request->think_ns));
}

void wt_turns_end(struct wt_turns *turns, struct wt_turn turn, int64_t sent_ns, int64_t now_ns)
{
    struct user *user = &turns->users[turn.user];
    user->open_turns--;
    if (turns->filling) {
        if (--turns->filling == 0)
            resume_all(turns, now_ns);
        return;
    }
    for (int32_t next = turns->first_waiting[turn.request]; next; next = turns->next_waiting[next - 1])
        expect(turns, (struct wt_turn){due_ns(turns, &turns->workload->requests[next - 1], sent_ns, now_ns),
                                       next - 1, turn.user, .after = turn.serial});
    if (turns->setup.users && user->open_turns == 0)
        start_session(turns, turn.user, now_ns, true);
}

double wt_user_request_rate(const struct wt_workload *workload, double answer_s)
{
    struct wt_turns *turns = wt_turns_new(workload, (struct wt_turns_setup){1, .pace = 1});
    int64_t end_ns = 0;
    while (wt_turns_next_ns(turns) < INT64_MAX) {
        struct wt_turn turn = wt_turns_take(turns);
        end_ns = later(turns, turn.due_ns, (int64_t)(answer_s * 1e9));
        wt_turns_end(turns, turn, turn.due_ns, end_ns);
    }
    wt_turns_free(turns);
    return (double)workload->count * 1e9 / (double)WT_MAX(end_ns, 1);
}
