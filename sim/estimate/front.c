#include "sim/estimate/front.h"

#include <stdlib.h>
#include <string.h>

/* The API server yields to the loop between slices of a step's outputs. It does not between steps, so smaller
 * ones that have piled up are merged into one chunk for each client. */
enum { SLICE_TOKENS = 128 };
/* After the one that accepts it: reading, starting its task, and to the tokeniser and back. */
enum { REQUEST_TURNS = 6 };
/* uvicorn stops reading a body after each 64 KiB, until the request's task has had a turn. A token's text has
 * about five bytes. */
enum { READ_TOKENS = 65536 / 5, READ_TURNS = 2 };

void wt_front_init(struct wt_front *front, struct wt_rank *rank)
{
    *front = (struct wt_front){.rank = rank, .outlet = &rank->waiting, .next_ns = WT_NEVER};
}

void wt_front_release(struct wt_front *front)
{
    free(front->outputs);
}

static void wake(struct wt_front *front, int64_t at_ns)
{
    front->next_ns = WT_MIN(front->next_ns, WT_MAX(at_ns, front->free_ns));
}

void wt_front_add_request(struct wt_front *front, int32_t request, int64_t at_ns)
{
    bool reuses = front->idle_connections > 0;
    front->idle_connections -= reuses;
    wt_queue_append(reuses ? &front->reusing : &front->connecting, front->rank->journal->tickets, request);
    wake(front, at_ns);
}

void wt_front_add_output(struct wt_front *front, const struct wt_step_output *step, int64_t at_ns)
{
    if (front->output_count == front->output_capacity)
        front->outputs = wt_reserve(front->outputs, &front->output_capacity, front->output_count + 1,
                                    sizeof *front->outputs);
    front->outputs[front->output_count++] = (struct wt_pending_output){at_ns, *step};
    wake(front, at_ns);
}

static void insert_in_order(struct wt_queue *queue, struct wt_ticket *tickets, int32_t request)
{
    int64_t ready_ns = tickets[request].ready_ns;
    if (queue->count == 0 || tickets[queue->last].ready_ns <= ready_ns) {
        wt_queue_append(queue, tickets, request);
        return;
    }
    int32_t *link = &queue->first;
    while (tickets[*link].ready_ns <= ready_ns)
        link = &tickets[*link].next;
    tickets[request].next = *link;
    *link = request;
    queue->count++;
}

/* While it is inside, a ticket's ready_ns is the turn at which it leaves. */
static double take_in(struct wt_front *front, struct wt_queue *queue)
{
    struct wt_ticket *tickets = front->rank->journal->tickets;
    const struct wt_host_costs *host = front->rank->spec->host;
    bool alone = front->inside.count == 0;
    int32_t request = wt_queue_take(queue, tickets);
    tickets[request].ready_ns =
        front->turns + REQUEST_TURNS + (int64_t)READ_TURNS * (tickets[request].known_tokens / READ_TOKENS);
    insert_in_order(&front->inside, tickets, request);
    return host->accept_ns + (alone ? host->lone_accept_ns : 0);
}

/* No prompt of a batch leaves before the last one is done. */
static void join_batch(struct wt_front *front, int32_t request)
{
    struct wt_ticket *tickets = front->rank->journal->tickets;
    const struct wt_replica_spec *spec = front->rank->spec;
    if (front->free_ns >= front->batch.start_ns || front->batch.count == spec->habits.tokeniser_batch) {
        front->batch.start_ns = front->batch.end_ns =
            WT_MAX(front->free_ns, front->batch.end_ns) +
            wt_host_ns(spec, 1e6 * spec->conditions->tokeniser_wait_ms);
        front->batch.first = request;
        front->batch.count = 0;
    }
    front->batch.end_ns += wt_host_ns(spec, spec->host->tokenise_ns * tickets[request].known_tokens);
    wt_queue_append(&front->tokenising, tickets, request);
    front->batch.count++;
    for (int32_t i = 0, member = front->batch.first; i < front->batch.count;
         i++, member = tickets[member].next)
        tickets[member].ready_ns = front->batch.end_ns;
}

/* Threads work side by side, so a short prompt overtakes a long one. */
static void start_tokenising(struct wt_front *front, int32_t request, int64_t start_ns)
{
    struct wt_ticket *tickets = front->rank->journal->tickets;
    const struct wt_replica_spec *spec = front->rank->spec;
    tickets[request].ready_ns =
        start_ns + wt_host_ns(spec, spec->host->tokenise_ns * tickets[request].known_tokens);
    insert_in_order(&front->tokenising, tickets, request);
}

/* Once all are busy, prompts wait for a thread in their order. */
static void find_thread(struct wt_front *front, int32_t request)
{
    struct wt_ticket *tickets = front->rank->journal->tickets;
    const struct wt_replica_spec *spec = front->rank->spec;
    int64_t servers = WT_MAX(spec->settings.api_servers / spec->layout.dp, 1);
    if (!spec->settings.tokenisers || front->tokenising.count / servers < spec->settings.tokenisers) {
        start_tokenising(front, request, front->free_ns);
        return;
    }
    tickets[request].ready_ns = front->free_ns;
    wt_queue_append(&front->threadless, tickets, request);
}

static void pass_on(struct wt_front *front)
{
    const struct wt_replica_spec *spec = front->rank->spec;
    struct wt_ticket *tickets = front->rank->journal->tickets;
    while (front->inside.count && tickets[front->inside.first].ready_ns <= front->turns)
        (spec->habits.tokeniser_batch ? join_batch : find_thread)(front,
                                                                  wt_queue_take(&front->inside, tickets));
    while (front->tokenising.count && tickets[front->tokenising.first].ready_ns <= front->free_ns) {
        int32_t request = wt_queue_take(&front->tokenising, tickets);
        if (front->threadless.count) {
            int32_t next = wt_queue_take(&front->threadless, tickets);
            start_tokenising(front, next, WT_MAX(tickets[next].ready_ns, tickets[request].ready_ns));
        }
        tickets[request].ready_ns = front->free_ns + wt_host_ns(spec, spec->host->handover_ns) +
                                    (int64_t)(1e6 * spec->conditions->request_delay_ms);
        wt_queue_append(front->outlet, tickets, request);
    }
}

static void tell(struct wt_front *front, const struct wt_lane *lane, const struct wt_note *note,
                 int64_t *chunks)
{
    struct wt_journal *journal = front->rank->journal;
    struct wt_request_timing *timing = &journal->timings[note->request];
    int64_t now_ns = front->free_ns;
    if (note->kind == WT_NOTE_FINISH) {
        WT_PUSH(journal->departures, (struct wt_departure){now_ns, note->request});
        front->idle_connections++;
    }
    if (front->rank->hands_over)
        return;
    if (note->kind == WT_NOTE_TOKEN && timing->first_ns < 0) {
        timing->first_ns = now_ns;
        ++*chunks;
    } else if (front->rank->spec->settings.stream_tokens > 1) {
        int64_t since_ns = WT_MAX(timing->first_ns, lane->streamed_ns);
        if (note->kind == WT_NOTE_FINISH && now_ns > since_ns) {
            wt_journal_add_gaps(journal, now_ns - since_ns, 1);
            ++*chunks;
        }
    } else if (note->kind == WT_NOTE_TOKEN && now_ns > timing->last_ns) {
        wt_journal_add_gaps(journal, now_ns - timing->last_ns, 1);
        ++*chunks;
    }
    timing->last_ns = note->kind == WT_NOTE_PREEMPTED ? front->rank->lanes[note->lane].delivered_ns : now_ns;
}

/* Where a chunk has several tokens, all clients are taken to get theirs from the same steps. */
static int64_t send_chunks(struct wt_front *front, struct wt_lane *lane, const struct wt_step_output *step)
{
    int64_t interval = front->rank->spec->settings.stream_tokens;
    int64_t gap_ns = front->free_ns - (interval > 1 ? lane->streamed_ns : lane->delivered_ns);
    if (interval > 1) {
        if (!step->decoded || (step->continuing && ++lane->unstreamed_steps < interval))
            return 0;
        lane->unstreamed_steps = 0;
        lane->streamed_ns = front->free_ns;
    }
    if (gap_ns <= 0 || !step->continuing)
        return 0;
    wt_journal_add_gaps(front->rank->journal, gap_ns, step->continuing);
    return step->continuing;
}

static void stream(struct wt_front *front, const struct wt_step_output *step)
{
    struct wt_rank *rank = front->rank;
    struct wt_lane *lane = &rank->lanes[step->lane];
    int64_t chunks = send_chunks(front, lane, step);
    for (int32_t i = 0; i < step->notes; i++)
        tell(front, lane, &rank->notes.items[front->first_note++], &chunks);
    if (step->decoded)
        lane->delivered_ns = front->free_ns;
    wt_journal_add_chunks(rank->journal, front->free_ns, chunks);
}

/* Returns the end of the outputs that this turn streams. */
static size_t take_outputs(struct wt_front *front, double *busy_ns)
{
    const struct wt_replica_spec *spec = front->rank->spec;
    int64_t tokens = 0, most_tokens = 0;
    size_t end = front->first_output;
    for (; end < front->output_count && front->outputs[end].at_ns <= front->next_ns &&
           most_tokens <= SLICE_TOKENS;
         end++) {
        const struct wt_step_output *step = &front->outputs[end].step;
        tokens += step->tokens;
        most_tokens = WT_MAX(most_tokens, step->tokens);
        *busy_ns += spec->host->finish_ns * step->finished + spec->host->token_ns * step->accepted;
    }
    if (!tokens)
        return end;
    double chunks = (double)WT_MIN(tokens, most_tokens * spec->layout.pp);
    double interval = (double)WT_MAX(spec->settings.stream_tokens, 1);
    chunks /= interval;
    *busy_ns += spec->host->output_ns +
                spec->host->token_ns * (double)tokens / (spec->scheduler->holds_back_tokens ? interval : 1) +
                spec->host->chunk_ns * chunks;
    /* Cold caches never make it fall behind: by then it no longer sleeps. */
    double slept_ns = (double)(front->next_ns - front->free_ns);
    if (slept_ns > 0)
        *busy_ns +=
            spec->host->woken_chunk_ns * chunks * slept_ns / (slept_ns + (double)wt_host_ns(spec, *busy_ns));
    return end;
}

/* Both arrays are shortened once half of them is past, which keeps the moving linear. */
static void forget(struct wt_front *front)
{
    struct wt_rank *rank = front->rank;
    if (2 * front->first_output >= front->output_count) {
        front->output_count -= front->first_output;
        if (front->output_count)
            memmove(front->outputs, front->outputs + front->first_output,
                    front->output_count * sizeof *front->outputs);
        front->first_output = 0;
    }
    if (front->first_note && 2 * front->first_note >= rank->notes.count) {
        rank->notes.count -= front->first_note;
        memmove(rank->notes.items, rank->notes.items + front->first_note,
                rank->notes.count * sizeof *rank->notes.items);
        rank->first_note -= front->first_note;
        front->first_note = 0;
    }
}

void wt_front_turn(struct wt_front *front)
{
    const struct wt_replica_spec *spec = front->rank->spec;
    double busy_ns = front->connecting.count ? take_in(front, &front->connecting) : 0;
    while (front->reusing.count)
        busy_ns += take_in(front, &front->reusing);
    size_t end = take_outputs(front, &busy_ns);
    /* Several API servers are taken as one that is so many times as fast. */
    if (spec->settings.api_servers > spec->layout.dp)
        busy_ns *= (double)spec->layout.dp / (double)spec->settings.api_servers;
    front->free_ns = front->next_ns + wt_host_ns(spec, busy_ns);
    front->turns++;
    for (; front->first_output < end; front->first_output++)
        stream(front, &front->outputs[front->first_output].step);
    forget(front);
    pass_on(front);
    front->next_ns = front->connecting.count || front->inside.count ? front->free_ns : WT_NEVER;
    if (front->tokenising.count)
        wake(front, front->rank->journal->tickets[front->tokenising.first].ready_ns);
    if (front->first_output < front->output_count)
        wake(front, front->outputs[front->first_output].at_ns);
}
