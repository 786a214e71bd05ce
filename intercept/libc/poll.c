/* poll, select and epoll. */
#include "intercept/libc/real.h"

#include "intercept/libc/zmq.h"
#include "sim/emulator/clock/events.h"
#include "sim/emulator/clock/outside.h"

#include <string.h>
#include <sys/prctl.h>

enum { GLOO_TICK_MS = 10, TICKS_BEFORE_STRETCHING = 100, STRETCHED_TICK_MS = 200 };
/* Larger sets would not fit on the stack. */
enum { MOST_SELECTED_FDS = 65536 };

struct poll_call {
    struct wt_wait wait;
    long result;
};

static int await_any(struct poll_call *call, int64_t deadline_ns, const sigset_t *mask, const void *caller)
{
    call->wait.kind = call->wait.fd_count ? WT_WAIT_DESCRIPTORS : WT_WAIT_SLEEP;
    call->wait.gate = WT_GATE_RECEIVE;
    call->wait.deadline_ns = deadline_ns;
    call->wait.on_signal = WT_SIGNAL_ENDS;
    call->wait.mask = mask;
    call->wait.context = call;
    uint64_t start_ticks = wt_ticks();
    enum wt_wait_outcome outcome = wt_wait(&call->wait);
    if (outcome == WT_TIMED_OUT && deadline_ns)
        wt_zmq_outlast_clock_cache(caller, start_ticks);
    return (int)wt_result(wt_outcome_result(outcome, call->result, 0));
}

static bool note_result(struct poll_call *call, long result)
{
    call->result = result;
    return result != 0 && result != -EINTR;
}

static int64_t deadline_after_ms(int timeout_ms)
{
    struct timespec span = wt_timespec(timeout_ms * WT_MILLISECOND);
    return wt_deadline_after(timeout_ms < 0 ? NULL : &span);
}

static bool try_poll(void *context)
{
    struct poll_call *call = context;
    return note_result(call, WT_SYS(poll, call->wait.fds, call->wait.fd_count, 0));
}

static int await_poll(struct pollfd *fds, nfds_t count, int64_t deadline_ns, const sigset_t *mask,
                      const void *caller)
{
    struct poll_call call = {.wait = {.fds = fds, .fd_count = count, .attempt = try_poll}};
    return await_any(&call, deadline_ns, mask, caller);
}

static int poll_for(struct pollfd *fds, nfds_t count, int timeout_ms, const void *caller)
{
    if (!wt_intercepts())
        return wt_real.poll(fds, count, timeout_ms);
    wt_zmq_recognise(caller);
    bool is_uncounted = timeout_ms == 0 && wt_zmq_begin_uncounted(caller);
    int result = await_poll(fds, count, deadline_after_ms(timeout_ms), NULL, caller);
    if (is_uncounted)
        wt_zmq_end_uncounted();
    return result;
}

int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    return poll_for(fds, count, timeout_ms, WT_CALLER);
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    if (!wt_intercepts() || !wt_is_valid_span(timeout))
        return wt_real.ppoll(fds, count, timeout, mask);
    return await_poll(fds, count, wt_deadline_after(timeout), mask, WT_CALLER);
}

int __poll_chk(struct pollfd *fds, nfds_t count, int timeout_ms, size_t room)
{
    if (room / sizeof *fds < count)
        __chk_fail();
    return poll_for(fds, count, timeout_ms, WT_CALLER);
}

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
                size_t room)
{
    if (room / sizeof *fds < count)
        __chk_fail();
    return ppoll(fds, count, timeout, mask);
}

struct epoll_call {
    struct poll_call base;
    struct epoll_event *events;
    int room;
};

static bool try_epoll(void *context)
{
    struct epoll_call *call = context;
    return note_result(&call->base, WT_SYS(epoll_wait, call->base.wait.fds->fd, call->events, call->room, 0));
}

static int await_epoll(int set, struct epoll_event *events, int room, int64_t deadline_ns,
                       const sigset_t *mask, const void *caller)
{
    struct pollfd fd = {.fd = set, .events = POLLIN};
    struct epoll_call call = {{.wait = {.fds = &fd, .fd_count = 1, .attempt = try_epoll}}, events, room};
    return await_any(&call.base, deadline_ns, mask, caller);
}

int epoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
    bool notes = wt_intercepts();
    int result = wt_real.epoll_ctl(set, operation, fd, event);
    if (notes && result == 0)
        wt_outside_note_polling(set, fd, operation != EPOLL_CTL_DEL);
    return result;
}

static bool is_gloo_thread(void)
{
    char name[16] = "";
    WT_SYS(prctl, PR_GET_NAME, name);
    return strcmp(name, "gloo_tcp_loop") == 0;
}

/* PyTorch's gloo has a thread for each process group that wakes every 10 ms, only to see whether it should
 * stop or let go of a descriptor. Those would be much of an engine's hand-offs, so an idle one wakes less. */
int epoll_wait(int set, struct epoll_event *events, int room, int timeout_ms)
{
    static _Thread_local int idle_ticks __attribute__((tls_model("initial-exec")));
    if (!wt_intercepts())
        return wt_real.epoll_wait(set, events, room, timeout_ms);
    bool is_tick = timeout_ms == GLOO_TICK_MS && wt_is_ordered();
    if (is_tick && idle_ticks == TICKS_BEFORE_STRETCHING && is_gloo_thread())
        timeout_ms = STRETCHED_TICK_MS;
    int count = await_epoll(set, events, room, deadline_after_ms(timeout_ms), NULL, WT_CALLER);
    idle_ticks = is_tick && count == 0 ? idle_ticks + (idle_ticks < TICKS_BEFORE_STRETCHING) : 0;
    return count;
}

int epoll_pwait(int set, struct epoll_event *events, int room, int timeout_ms, const sigset_t *mask)
{
    if (!wt_intercepts())
        return wt_real.epoll_pwait(set, events, room, timeout_ms, mask);
    return await_epoll(set, events, room, deadline_after_ms(timeout_ms), mask, WT_CALLER);
}

int epoll_pwait2(int set, struct epoll_event *events, int room, const struct timespec *timeout,
                 const sigset_t *mask)
{
    if (!wt_intercepts() || !wt_is_valid_span(timeout)) /* Not in libc before 2.35. */
        return (int)wt_result(WT_SYS(epoll_pwait2, set, events, room, timeout, mask, sizeof(uint64_t)));
    return await_epoll(set, events, room, wt_deadline_after(timeout), mask, WT_CALLER);
}

enum { SETS = 3 };

struct select_call {
    struct poll_call base;
    int fd_count;
    size_t words;
    fd_set *sets[SETS];
    fd_mask *asked; /* The three sets as they were given, one after another. */
};

static void restore_sets(const struct select_call *call)
{
    for (size_t i = 0; i < SETS; i++) {
        if (call->sets[i])
            memcpy(call->sets[i], call->asked + i * call->words, call->words * sizeof(fd_mask));
    }
}

static bool try_select(void *context)
{
    struct select_call *call = context;
    restore_sets(call);
    struct timeval now = {0};
    return note_result(&call->base,
                       WT_SYS(select, call->fd_count, call->sets[0], call->sets[1], call->sets[2], &now));
}

/* Stops at one more than can be armed, which is enough to show that they cannot. */
static nfds_t list_selected(const struct select_call *call, struct pollfd fds[WT_MOST_ARMED + 1])
{
    static const short events_of_set[SETS] = {POLLIN, POLLOUT, POLLPRI};
    nfds_t count = 0;
    for (int fd = 0; fd < call->fd_count && count <= WT_MOST_ARMED; fd++) {
        short events = 0;
        for (size_t i = 0; i < SETS; i++) {
            if ((unsigned long)call->asked[i * call->words + fd / NFDBITS] >> fd % NFDBITS & 1)
                events |= events_of_set[i];
        }
        if (events)
            fds[count++] = (struct pollfd){.fd = fd, .events = events};
    }
    return count;
}

static int await_select(int fd_count, fd_set *reads, fd_set *writes, fd_set *errors, int64_t deadline_ns,
                        const sigset_t *mask, const void *caller)
{
    size_t words = ((size_t)fd_count + NFDBITS - 1) / NFDBITS;
    fd_mask asked[SETS * words + 1];
    memset(asked, 0, sizeof asked);
    struct select_call call = {
        .fd_count = fd_count, .words = words, .sets = {reads, writes, errors}, .asked = asked};
    for (size_t i = 0; i < SETS; i++) {
        if (call.sets[i])
            memcpy(asked + i * words, call.sets[i], words * sizeof(fd_mask));
    }
    struct pollfd fds[WT_MOST_ARMED + 1];
    call.base.wait =
        (struct wt_wait){.fds = fds, .fd_count = list_selected(&call, fds), .attempt = try_select};
    int result = await_any(&call.base, deadline_ns, mask, caller);
    if (result < 0)
        restore_sets(&call);
    return result;
}

int select(int fd_count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout)
{
    if (!wt_intercepts() || (unsigned)fd_count > MOST_SELECTED_FDS ||
        (timeout && (timeout->tv_sec < 0 || (unsigned long)timeout->tv_usec > INT32_MAX)))
        return wt_real.select(fd_count, reads, writes, errors, timeout);
    struct timespec span = wt_timespec(timeout ? timeout->tv_usec * WT_MICROSECOND : 0);
    if (timeout && __builtin_add_overflow(span.tv_sec, timeout->tv_sec, &span.tv_sec))
        span.tv_sec = timeout->tv_sec;
    int64_t deadline_ns = wt_deadline_after(timeout ? &span : NULL);
    int result = await_select(fd_count, reads, writes, errors, deadline_ns, NULL, WT_CALLER);
    if (timeout && deadline_ns != WT_NEVER) {
        struct timespec left = wt_time_left(deadline_ns);
        TIMESPEC_TO_TIMEVAL(timeout, &left);
    }
    return result;
}

int pselect(int fd_count, fd_set *reads, fd_set *writes, fd_set *errors, const struct timespec *timeout,
            const sigset_t *mask)
{
    if (!wt_intercepts() || (unsigned)fd_count > MOST_SELECTED_FDS || !wt_is_valid_span(timeout))
        return wt_real.pselect(fd_count, reads, writes, errors, timeout, mask);
    return await_select(fd_count, reads, writes, errors, wt_deadline_after(timeout), mask, WT_CALLER);
}

static bool is_ready(void *context)
{
    struct pollfd *fd = context;
    return WT_SYS(poll, fd, 1, 0) > 0;
}

long wt_await_descriptor(int fd, short events, int64_t deadline_ns)
{
    struct pollfd wanted = {.fd = fd, .events = events};
    enum wt_wait_outcome outcome =
        wt_wait(&(struct wt_wait){.kind = WT_WAIT_DESCRIPTORS,
                                  .gate = events == POLLOUT ? WT_GATE_SEND : WT_GATE_RECEIVE,
                                  .deadline_ns = deadline_ns,
                                  .on_signal = deadline_ns == WT_NEVER ? WT_SIGNAL_RESTARTS : WT_SIGNAL_ENDS,
                                  .fds = &wanted,
                                  .fd_count = 1,
                                  .attempt = is_ready,
                                  .context = &wanted});
    return wt_outcome_result(outcome, 0, -EAGAIN);
}
