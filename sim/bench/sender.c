/* One thread drives libcurl's sockets through epoll, so that a turn costs the same with ten connections as
 * with thousands. It sleeps in ppoll on the epoll descriptor, because epoll_wait rounds to milliseconds. */
#include "sim/bench/sender.h"

#include "sim/bench/completion.h"
#include "sim/bench/relay.h"
#include "sim/emulator/run/session.h"
#include "sim/serving/dispatch.h"
#include "traces/turns.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    SENDS_PER_TURN = 8, /* So that answers are timed promptly during a burst. */
    EVENTS_PER_TURN = 256,
    SILENCE_LIMIT_S = 600,
    /* The kernel may lengthen a wait by a thousandth, so a long one stops this much short and is resumed. */
    WAIT_MARGIN_DIVISOR = 64,
    EXACT_WAIT_NS = 10000000,
};
static const int64_t SECOND_NS = 1000000000;
static const char PATH[] = "/v1/completions";

/* A libcurl handle with the request that it carries, kept for the next when that ends. */
struct transfer {
    struct sender *sender;
    CURL *handle;
    bool busy;
    size_t request;
    struct wt_turn turn;
    struct wt_completion completion;
    struct wt_leg leg;
    char reason[CURL_ERROR_SIZE];
};

/* Times are from the start of the load. */
struct sender {
    struct wt_load *load;
    CURLM *multi;
    struct wt_dispatch *dispatch;
    struct wt_relay *relay;                /* With two pools it takes the place of that. */
    WT_ARRAY(struct curl_slist *) headers; /* For each rank that requests name, or else one. */
    int epoll_fd;
    WT_ARRAY(struct transfer *) transfers, idle;
    WT_ARRAY(struct wt_chunk) chunks;
    struct wt_turns *turns;
    size_t in_flight;
    int64_t curl_deadline_ns;
    int64_t heard_ns;    /* When the server last showed life, or was first asked to. */
    int64_t released_ns; /* When max_concurrency last stopped holding a request back. */
};

static int64_t now_ns(const struct sender *sender)
{
    return wt_monotonic_ns() - sender->load->header->start_ns;
}

static int on_socket(CURL *handle, curl_socket_t fd, int what, void *context, void *known)
{
    (void)handle;
    struct sender *sender = context;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                {.fd = fd}};
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(sender->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
        return 0;
    }
    curl_multi_assign(sender->multi, fd, sender);
    return epoll_ctl(sender->epoll_fd, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event);
}

static int on_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct sender *sender = context;
    sender->curl_deadline_ns = timeout_ms < 0 ? INT64_MAX : now_ns(sender) + timeout_ms * 1000000;
    return 0;
}

static void note_chunks(struct transfer *transfer, size_t noted, int64_t at_ns)
{
    for (; noted < transfer->completion.chunks; noted++)
        WT_PUSH(transfer->sender->chunks, (struct wt_chunk){at_ns, transfer->request});
}

static size_t on_data(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    size_t noted = transfer->completion.chunks;
    transfer->sender->heard_ns = now_ns(transfer->sender);
    if (transfer->leg.prefilling)
        wt_leg_hear(&transfer->leg, bytes, size);
    else
        wt_completion_feed(&transfer->completion, bytes, size);
    note_chunks(transfer, noted, transfer->sender->heard_ns);
    return size;
}

static struct transfer *take_transfer(struct sender *sender)
{
    if (sender->idle.count)
        return sender->idle.items[--sender->idle.count];
    struct transfer *transfer = wt_alloc(1, sizeof *transfer);
    transfer->sender = sender;
    transfer->handle = wt_http_handle(sender->load->servers, PATH);
    curl_easy_setopt(transfer->handle, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(transfer->handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->handle, CURLOPT_ERRORBUFFER, transfer->reason);
    curl_easy_setopt(transfer->handle, CURLOPT_CONNECTTIMEOUT, (long)SILENCE_LIMIT_S);
    WT_PUSH(sender->transfers, transfer);
    return transfer;
}

static bool is_full(const struct sender *sender)
{
    int64_t limit = sender->load->header->max_concurrency;
    return limit > 0 && sender->in_flight >= (size_t)limit;
}

static void aim(struct transfer *transfer, int32_t server, size_t rank, const char *body, size_t bytes)
{
    const struct sender *sender = transfer->sender;
    wt_http_aim(transfer->handle, &sender->load->servers[server], PATH);
    curl_easy_setopt(transfer->handle, CURLOPT_HTTPHEADER, sender->headers.items[rank]);
    curl_easy_setopt(transfer->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes);
    curl_easy_setopt(transfer->handle, CURLOPT_POSTFIELDS, body);
}

static void aim_leg(struct transfer *transfer)
{
    const struct wt_leg *leg = &transfer->leg;
    aim(transfer, leg->server, (size_t)leg->rank, leg->body, strlen(leg->body));
}

static void end_transfer(struct sender *sender, struct transfer *transfer, const char *transport_error)
{
    long status = 0;
    size_t noted = transfer->completion.chunks;
    int64_t end_ns = now_ns(sender);
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(sender->multi, transfer->handle);
    if (sender->relay &&
        wt_relay_pass_on(sender->relay, &transfer->leg, transfer->request, status, transport_error, end_ns)) {
        aim_leg(transfer);
        CURLMcode code = curl_multi_add_handle(sender->multi, transfer->handle);
        if (code == CURLM_OK)
            return;
        transport_error = curl_multi_strerror(code);
    }
    wt_completion_end(&transfer->completion, status, transport_error);
    note_chunks(transfer, noted, end_ns);
    if (is_full(sender))
        sender->released_ns = end_ns;
    sender->in_flight--;
    if (!sender->relay)
        wt_dispatch_done(sender->dispatch, (int32_t)transfer->request, transfer->completion.outcome->replica);
    sender->load->header->failed += transfer->completion.outcome->error[0] != '\0';
    sender->load->header->ended++;
    wt_turns_end(sender->turns, transfer->turn, sender->load->outcomes[transfer->request].sent_ns, end_ns);
    transfer->busy = false;
    WT_PUSH(sender->idle, transfer);
}

static void address(struct sender *sender, struct transfer *transfer)
{
    if (sender->relay) {
        wt_relay_begin(sender->relay, &transfer->leg, transfer->request, now_ns(sender));
        aim_leg(transfer);
        return;
    }
    const struct wt_load *load = sender->load;
    const struct wt_load_body *body = &load->bodies[transfer->request];
    int32_t replica = wt_dispatch_choose(sender->dispatch, (int32_t)transfer->request);
    size_t rank = transfer->request / (size_t)load->header->spread.replicas % sender->headers.count;
    load->outcomes[transfer->request].replica = replica;
    aim(transfer, replica, rank, (char *)load->header + body->offset, body->bytes);
}

static void send_next(struct sender *sender)
{
    struct wt_load *load = sender->load;
    struct transfer *transfer = take_transfer(sender);
    transfer->turn = wt_turns_take(sender->turns);
    transfer->request = (size_t)transfer->turn.request;
    struct wt_outcome *outcome = &load->outcomes[transfer->request];
    transfer->busy = true;
    transfer->reason[0] = '\0';
    wt_completion_begin(&transfer->completion, outcome);
    address(sender, transfer);
    outcome->sent_ns = now_ns(sender);
    int64_t delay_ns = outcome->sent_ns - WT_MAX(transfer->turn.due_ns, sender->released_ns);
    load->header->max_send_delay_ns = WT_MAX(load->header->max_send_delay_ns, delay_ns);
    if (sender->in_flight++ == 0)
        sender->heard_ns = outcome->sent_ns;
    CURLMcode code = curl_multi_add_handle(sender->multi, transfer->handle);
    if (code != CURLM_OK)
        end_transfer(sender, transfer, curl_multi_strerror(code));
}

static int64_t next_send_ns(const struct sender *sender)
{
    return is_full(sender) ? INT64_MAX : wt_turns_next_ns(sender->turns);
}

static int64_t give_up_ns(const struct sender *sender)
{
    return sender->in_flight ? sender->heard_ns + SILENCE_LIMIT_S * SECOND_NS : INT64_MAX;
}

/* A server that has hung would otherwise keep the load waiting for ever. */
static void give_up(struct sender *sender)
{
    char reason[64];
    snprintf(reason, sizeof reason, "the server sent nothing for %d s", SILENCE_LIMIT_S);
    WT_EACH(transfer, sender->transfers)
        if ((*transfer)->busy)
            end_transfer(sender, *transfer, reason);
    while (wt_turns_next_ns(sender->turns) < INT64_MAX) {
        struct wt_turn turn = wt_turns_take(sender->turns);
        struct wt_outcome *outcome = &sender->load->outcomes[turn.request];
        wt_turns_end(sender->turns, turn, 0, 0);
        snprintf(outcome->error, sizeof outcome->error, "not sent: %s", reason);
        outcome->sent_ns = now_ns(sender);
        sender->load->header->failed++;
        sender->load->header->ended++;
    }
}

static void collect_ended(struct sender *sender)
{
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(sender->multi, &left));) {
        struct transfer *transfer;
        CURLcode code = message->data.result;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
        const char *reason = transfer->reason[0] ? transfer->reason : curl_easy_strerror(code);
        end_transfer(sender, transfer, code == CURLE_OK ? NULL : reason);
    }
}

static int wait_and_serve(struct sender *sender, int64_t longest_wait_ns, struct wt_error *err)
{
    int64_t wake_ns = WT_MIN(WT_MIN(next_send_ns(sender), sender->curl_deadline_ns), give_up_ns(sender));
    int64_t left_ns = wake_ns - now_ns(sender), wait_ns = WT_MIN(WT_MAX(left_ns, 0), longest_wait_ns);
    wait_ns -= wait_ns > EXACT_WAIT_NS ? wait_ns / WAIT_MARGIN_DIVISOR : 0;
    struct timespec timeout = {wait_ns / SECOND_NS, wait_ns % SECOND_NS};
    struct epoll_event events[EVENTS_PER_TURN];
    int ready = ppoll(&(struct pollfd){.fd = sender->epoll_fd, .events = POLLIN}, 1, &timeout, NULL);
    if (ready > 0)
        ready = epoll_wait(sender->epoll_fd, events, EVENTS_PER_TURN, 0);
    if (ready < 0 && errno != EINTR)
        return wt_fail(err, "cannot wait for the server: %s", strerror(errno));
    int running;
    CURLMcode code = CURLM_OK;
    for (int i = 0; i < ready && code == CURLM_OK; i++) {
        uint32_t happened = events[i].events;
        int flags = (happened & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                    (happened & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        code = curl_multi_socket_action(sender->multi, events[i].data.fd, flags, &running);
    }
    if (code == CURLM_OK && sender->curl_deadline_ns <= now_ns(sender)) {
        sender->curl_deadline_ns = INT64_MAX;
        code = curl_multi_socket_action(sender->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    return code == CURLM_OK ? 0 : wt_fail(err, "libcurl: %s", curl_multi_strerror(code));
}

static void allow_many_connections(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void make_headers(struct sender *sender, const struct wt_spread *spread)
{
    for (int32_t rank = 0; rank < WT_MAX(spread->ranks, 1); rank++) {
        /* Without the second, libcurl asks for leave before it sends a long prompt. */
        struct curl_slist *headers =
            curl_slist_append(curl_slist_append(NULL, "Content-Type: application/json"), "Expect:");
        char *line = wt_format("%s: %d", spread->rank_header, rank);
        WT_PUSH(sender->headers, spread->ranks > 1 ? curl_slist_append(headers, line) : headers);
        free(line);
    }
}

static int open_sender(struct sender *sender, struct wt_error *err)
{
    const struct wt_spread *spread = &sender->load->header->spread;
    sender->dispatch =
        wt_dispatch_new(&sender->load->workload, spread->routing, spread->replicas, spread->cache_tokens);
    sender->relay = spread->prefill_replicas ? wt_relay_new(sender->load) : NULL;
    sender->turns = wt_turns_new(&sender->load->workload,
                                 (struct wt_turns_setup){sender->load->workload.users, .pace = 1});
    make_headers(sender, spread);
    allow_many_connections();
    prctl(PR_SET_TIMERSLACK, 1UL);
    sender->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    sender->multi = curl_multi_init();
    if (sender->epoll_fd < 0 || !sender->multi)
        return wt_fail(err, "cannot start the load generator: %s", strerror(errno));
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETDATA, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(sender->multi, CURLMOPT_TIMERDATA, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS, 2 * (long)sender->load->header->count);
    return 0;
}

static void close_sender(struct sender *sender)
{
    WT_EACH(transfer, sender->transfers) {
        if ((*transfer)->busy)
            end_transfer(sender, *transfer, "the load generator failed");
        curl_easy_cleanup((*transfer)->handle);
        wt_leg_release(&(*transfer)->leg);
        free(*transfer);
    }
    curl_multi_cleanup(sender->multi);
    WT_EACH(headers, sender->headers)
        curl_slist_free_all(*headers);
    free(sender->headers.items);
    wt_dispatch_free(sender->dispatch);
    wt_turns_free(sender->turns);
    wt_relay_free(sender->relay);
    if (sender->epoll_fd >= 0)
        close(sender->epoll_fd);
    free(sender->transfers.items);
    free(sender->idle.items);
    free(sender->chunks.items);
}

int wt_load_send(struct wt_load *load, void (*tick)(void *context), void *context, struct wt_error *err)
{
    struct wt_load_header *header = load->header;
    struct sender sender = {.load = load, .curl_deadline_ns = INT64_MAX};
    int result = open_sender(&sender, err);
    struct timespec start = {header->start_ns / SECOND_NS, header->start_ns % SECOND_NS};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL) == EINTR)
        continue;
    header->start_ns = wt_monotonic_ns();
    while (result == 0 && header->ended < header->count) {
        for (int sent = 0; sent < SENDS_PER_TURN && next_send_ns(&sender) <= now_ns(&sender); sent++)
            send_next(&sender);
        if (header->ended < header->count)
            result = wait_and_serve(&sender, (tick ? 1 : SILENCE_LIMIT_S) * SECOND_NS, err);
        collect_ended(&sender);
        if (now_ns(&sender) >= give_up_ns(&sender))
            give_up(&sender);
        if (tick)
            tick(context);
    }
    header->duration_ns = now_ns(&sender);
    header->cpu_ns = (int64_t)clock() * (1000000000 / CLOCKS_PER_SEC);
    if (result == 0)
        result = wt_load_store_chunks(load, sender.chunks.items, sender.chunks.count, err);
    close_sender(&sender);
    return result;
}
