/* /proc is read without the lock, so each finding is applied only if the slot has not changed meanwhile. */
#include "sim/emulator/clock/watchdog.h"

#include "base/memory.h"
#include "sim/emulator/clock/links.h"
#include "sim/emulator/clock/scheduler.h"
#include "sim/emulator/clock/spin.h"
#include "sim/emulator/clock/stamps.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TICK_NS WT_MILLISECOND
/* Once threads have needed no help for a while, the watchdog takes less of their core. */
#define QUIET_TICK_NS (5 * WT_MILLISECOND)
#define VIGILANCE_NS (200 * WT_MILLISECOND)
#define UNSETTLED_TICK_NS (100 * WT_MICROSECOND)
#define IDLE_TICK_NS (10 * WT_MILLISECOND)
/* A sweep reads /proc for every thread, so a run with many is swept less often. */
#define SWEEP_PERIOD_PER_THREAD_NS (4 * WT_MILLISECOND)
#define SHORTEST_SWEEP_PERIOD_NS (250 * WT_MILLISECOND)
#define LONGEST_SWEEP_PERIOD_NS WT_SECOND
/* How far from the kernel's start of a stack libc's may lie. */
enum { STACK_START_TOLERANCE = 64 };

/* What was last seen of a running thread. */
struct sighting {
    uint64_t birth, pace_changes, readings;
    int64_t first_cpu_ns;   /* When it was first found to make no call. 0 until then. */
    int64_t counted_cpu_ns; /* Its CPU time up to here is already in its time. 0 if not known. */
    bool asleep;
};

struct wt_watchdog {
    struct wt_clock_page *page;
    int events, listener;
    pthread_t thread;
    pid_t tid;
    _Atomic bool stopping;
    int64_t swept_wall_ns, needed_wall_ns;
    int64_t idle_since_wall_ns; /* 0 while something runs. */
    uint64_t idle_tickets;
    struct sighting sightings[WT_SLOTS];
    uint64_t calm_after[WT_SLOTS];
};

static void send_descriptor(int socket, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec byte = {"", 1};
    struct msghdr message = {
        .msg_iov = &byte, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void hand_out_events(const struct wt_watchdog *watchdog)
{
    for (int caller; (caller = accept4(watchdog->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(caller)) {
        struct ucred peer;
        socklen_t size = sizeof peer;
        if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
            send_descriptor(caller, watchdog->events);
    }
}

void wt_adopt_children(struct wt_clock_page *page, pid_t tid)
{
    char text[4096];
    wt_read_task_file(tid, "children", text, sizeof text);
    char *rest = text;
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0 && *rest == ' ';) {
        if (wt_inspect_task(child).zombie)
            continue;
        struct wt_board board = wt_board_lock(page, gettid());
        wt_board_add_process(&board, child, wt_scheduler_present(&board));
        wt_board_unlock(&board);
    }
}

/* A thread that has not started yet can only be seen to die with its process. */
static struct wt_task inspect(const struct wt_slot *slot)
{
    pid_t tid = slot->tid;
    if (tid)
        return wt_inspect_task(tid);
    bool dead = wt_inspect_task(slot->pid).state == WT_TASK_DEAD;
    return (struct wt_task){.state = dead ? WT_TASK_DEAD : WT_TASK_BUSY};
}

/* A program that does not load the library leaves them unclaimed. */
static void drop_heirlooms(struct wt_clock_page *page, pid_t pid)
{
    for (int i = 0; i < WT_HEIRLOOMS; i++)
        if (page->heirlooms[i].pid == pid)
            page->heirlooms[i].pid = 0;
}

static void bury(struct wt_watchdog *watchdog, struct wt_slot *slot, uint64_t birth)
{
    struct wt_board board = wt_board_lock(watchdog->page, watchdog->tid);
    if (slot->birth == birth && slot->state != WT_FREE) {
        wt_scheduler_upset(&board, wt_scheduler_present(&board));
        wt_board_remove(&board, slot);
        if (slot->tid == slot->pid)
            drop_heirlooms(watchdog->page, slot->pid);
    }
    wt_board_unlock(&board);
}

static int64_t cpu_time_ns(const struct wt_slot *slot, const struct wt_task *task)
{
    char text[128];
    int64_t exact_ns = wt_read_task_file(slot->tid, "schedstat", text, sizeof text) > 0 ? atoll(text) : 0;
    return exact_ns ? exact_ns : task->cpu_ns;
}

static bool is_unchanged(const struct wt_clock_page *page, const struct wt_slot *slot,
                         const struct sighting *seen)
{
    return slot->state == WT_RUNNING && slot->birth == seen->birth &&
           slot->meter.readings == seen->readings && page->pace_changes == seen->pace_changes;
}

/* Where host time is counted, only a thread that makes no call for this long is timed. It may be waiting for
 * a store, and time has to pass for that to come. */
#define UNCOUNTED_LOOP_NS WT_SECOND

static void count_cpu_time(struct wt_board *board, struct wt_slot *slot, struct sighting *seen,
                           int64_t cpu_ns)
{
    struct wt_clock_page *page = board->page;
    if (!seen->first_cpu_ns)
        seen->first_cpu_ns = cpu_ns;
    int64_t free_until_ns =
        page->counts_host_time ? seen->first_cpu_ns + UNCOUNTED_LOOP_NS : slot->meter.cpu_ns;
    int64_t from_ns = slot->stale ? seen->counted_cpu_ns : WT_MAX(seen->counted_cpu_ns, free_until_ns);
    seen->counted_cpu_ns = cpu_ns;
    if (cpu_ns <= from_ns || (slot->stale && from_ns == 0) || slot->meter.paused ||
        slot->phase != WT_IN_PROGRAM)
        return;
    int64_t spent_ns = (int64_t)((cpu_ns - from_ns) * page->calibration.cpu_scale * page->host_scale);
    wt_board_set(board, slot, WT_RUNNING, wt_slot_time_ns(page, slot) + spent_ns);
    slot->attention = true;
}

static bool has_timeout(const struct wt_call *call)
{
    switch (call->number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return true;
    case SYS_poll:
        return (int)call->arguments[2] > 0;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)call->arguments[3] > 0;
    case SYS_futex:
    case SYS_epoll_pwait2:
        return call->arguments[3];
    default:
        return false;
    }
}

/* A connection that takes time to make, a poll that libc times by itself (as for DNS), or any timeout in a
 * process that does its waiting without libc (as Go does). One thread that ticks so must not slow an engine.
 */
static bool is_on_real_clock(struct wt_clock_page *page, pid_t pid, const struct wt_call *call)
{
    if (!has_timeout(call))
        return call->number == SYS_connect;
    WT_EACH_SLOT(slot, page) {
        if (slot->pid == pid && (slot->state == WT_WAITING || slot->state == WT_READY))
            return call->number == SYS_poll;
    }
    return true;
}

/* As stdio reads and writes. */
static void note_wait_for_link(struct wt_clock_page *page, const struct wt_slot *slot,
                               const struct wt_call *call)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", slot->tid, (int)call->arguments[0]);
    if ((call->number != SYS_read && call->number != SYS_write) || stat(path, &file))
        return;
    struct wt_link *link = wt_link_find(page, wt_link_id(&file));
    if (link)
        wt_link_note_wait(page, link, slot, call->number == SYS_read ? POLLIN : POLLOUT, WT_NEVER);
}

static void send_away(struct wt_board *board, struct wt_slot *slot, const struct wt_task *task)
{
    struct wt_call call =
        task->state == WT_TASK_STOPPED ? (struct wt_call){-1, {0}} : wt_inspect_call(slot->tid);
    bool is_foreign = is_on_real_clock(board->page, slot->pid, &call) ||
                      (task->stack && labs((long)(task->stack - slot->stack)) > STACK_START_TOLERANCE);
    note_wait_for_link(board->page, slot, &call);
    slot->attention = true;
    wt_spin_stir(board, slot, WT_STIR_TELLING, wt_slot_time_ns(board->page, slot));
    if (task->state == WT_TASK_STOPPED) /* Its parent may be waiting for that. */
        wt_scheduler_upset(board, wt_slot_time_ns(board->page, slot));
    wt_scheduler_suspend(board, slot, WT_AWAY, WT_NEVER);
    wt_board_set_key(board, slot, slot->holding ? WT_KEY_HOLDING : is_foreign ? WT_KEY_FOREIGN : WT_KEY_AWAY);
}

/* For a thread that has made no call for a whole tick. */
static void examine_runner(struct wt_watchdog *watchdog, struct wt_slot *slot, struct sighting *seen)
{
    struct wt_task task = inspect(slot);
    int64_t cpu_ns = cpu_time_ns(slot, &task);
    bool asleep =
        task.state == WT_TASK_STOPPED || (task.state == WT_TASK_ASLEEP && slot->phase == WT_IN_PROGRAM);
    bool leaving = asleep && seen->asleep;
    seen->asleep = asleep;
    if (asleep)
        watchdog->needed_wall_ns = wt_wall_ns();
    if (leaving && !slot->holding)
        wt_adopt_children(watchdog->page, slot->tid);

    struct wt_board board = wt_board_lock(watchdog->page, watchdog->tid);
    if (is_unchanged(watchdog->page, slot, seen)) {
        count_cpu_time(&board, slot, seen, cpu_ns);
        if (leaving && (slot->phase == WT_IN_PROGRAM || task.state == WT_TASK_STOPPED))
            send_away(&board, slot, &task);
        else if (slot->phase == WT_PARKED)
            wt_board_wake(&board, slot); /* Whoever released it may have been killed before ringing. */
    }
    wt_board_unlock(&board);
    if (task.state == WT_TASK_DEAD)
        bury(watchdog, slot, seen->birth);
}

static void watch_runners(struct wt_watchdog *watchdog)
{
    struct wt_clock_page *page = watchdog->page;
    WT_EACH_SLOT(slot, page) {
        int index = wt_slot_index(page, slot);
        if (page->time_ns[index] == WT_NEVER || slot->state != WT_RUNNING)
            continue;
        struct sighting *seen = &watchdog->sightings[index];
        if (is_unchanged(page, slot, seen))
            examine_runner(watchdog, slot, seen);
        else
            *seen = (struct sighting){
                .birth = slot->birth, .pace_changes = page->pace_changes, .readings = slot->meter.readings};
    }
}

static void recall(struct wt_watchdog *watchdog, struct wt_slot *slot)
{
    struct wt_board board = wt_board_lock(watchdog->page, watchdog->tid);
    if (slot->state == WT_AWAY)
        wt_scheduler_recall(&board, slot);
    wt_board_unlock(&board);
}

/* Returns whether a thread that should be parked is, and so has reacted to any signal that it was sent. */
static bool look_at(struct wt_watchdog *watchdog, struct wt_slot *slot)
{
    uint64_t birth = slot->birth;
    enum wt_state state = slot->state;
    enum wt_task_state found = inspect(slot).state;
    if (found == WT_TASK_DEAD)
        bury(watchdog, slot, birth);
    else if (found == WT_TASK_STOPPED || state == WT_RUNNING)
        return true;
    else if (state != WT_AWAY)
        return found == WT_TASK_ASLEEP && slot->phase == WT_PARKED;
    else if (found == WT_TASK_BUSY || slot->phase != WT_IN_PROGRAM)
        recall(watchdog, slot);
    return true;
}

/* Returns whether every thread has been seen calm since upset number `upsets`. */
static bool sweep(struct wt_watchdog *watchdog, uint64_t upsets, bool afresh)
{
    bool all_calm = true;
    WT_EACH_SLOT(slot, watchdog->page) {
        uint64_t *calm_after = &watchdog->calm_after[wt_slot_index(watchdog->page, slot)];
        if (slot->state == WT_FREE || (*calm_after == upsets && !afresh))
            continue;
        if (look_at(watchdog, slot))
            *calm_after = upsets;
        all_calm &= *calm_after == upsets;
    }
    return all_calm;
}

static void look_at_those_away(struct wt_watchdog *watchdog)
{
    WT_EACH_SLOT(slot, watchdog->page) {
        if (slot->state == WT_AWAY)
            look_at(watchdog, slot);
    }
}

static void settle(struct wt_watchdog *watchdog, struct wt_board *board)
{
    int64_t time_ns = wt_scheduler_present(board) + wt_scheduler_latency_ns(watchdog->page);
    wt_scheduler_wake(board, WT_KEY_PROCESS, INT_MAX, time_ns);
    wt_scheduler_wake(board, WT_KEY_ANY_IO, INT_MAX, time_ns);
    watchdog->page->unsettled_ns = WT_NEVER;
    watchdog->needed_wall_ns = wt_wall_ns();
}

/* Returns how long to sleep. */
static int64_t advance(struct wt_watchdog *watchdog, struct wt_board *board, int64_t wall_ns)
{
    struct wt_clock_page *page = watchdog->page;
    bool was_idle = watchdog->idle_since_wall_ns && page->tickets == watchdog->idle_tickets;
    wt_scheduler_idle(board, was_idle ? wall_ns - watchdog->idle_since_wall_ns : 0);
    wt_scheduler_harvest(board, watchdog->events);
    wt_scheduler_dispatch(board);
    int64_t distance_ns = wt_scheduler_idle(board, 0);
    watchdog->idle_since_wall_ns = distance_ns < 0 ? 0 : wall_ns;
    watchdog->idle_tickets = page->tickets;
    if (page->unsettled_ns != WT_NEVER)
        return UNSETTLED_TICK_NS;
    if (distance_ns < 0)
        return wall_ns < watchdog->needed_wall_ns + VIGILANCE_NS ? TICK_NS : QUIET_TICK_NS;
    watchdog->needed_wall_ns = wall_ns;
    return WT_MIN(distance_ns, IDLE_TICK_NS);
}

static int64_t tick(struct wt_watchdog *watchdog, bool runners_are_due)
{
    struct wt_clock_page *page = watchdog->page;
    int64_t wall_ns = wt_wall_ns();
    if (page->warping && runners_are_due)
        watch_runners(watchdog);
    uint64_t upsets = page->upsets;
    bool unsettled = page->unsettled_ns != WT_NEVER, calm = false;
    int64_t period_ns = WT_MAX(page->slot_count * SWEEP_PERIOD_PER_THREAD_NS, SHORTEST_SWEEP_PERIOD_NS);
    bool sweep_is_due = wall_ns > watchdog->swept_wall_ns + WT_MIN(period_ns, LONGEST_SWEEP_PERIOD_NS);
    if (sweep_is_due)
        watchdog->swept_wall_ns = wall_ns;
    if (sweep_is_due || (unsettled && page->warping))
        calm = sweep(watchdog, upsets, sweep_is_due);
    else if (watchdog->idle_since_wall_ns)
        look_at_those_away(watchdog);

    struct wt_board board = wt_board_lock(page, watchdog->tid);
    if (unsettled && upsets == page->upsets && (calm || !page->warping)) {
        wt_scheduler_harvest(&board, watchdog->events);
        settle(watchdog, &board);
    }
    if (sweep_is_due)
        wt_stamps_keep_up(&board, wt_scheduler_present(&board));
    int64_t sleep_ns = IDLE_TICK_NS;
    if (page->warping) {
        sleep_ns = advance(watchdog, &board, wall_ns);
    } else {
        wt_scheduler_harvest(&board, watchdog->events);
        watchdog->idle_since_wall_ns = 0;
    }
    wt_board_unlock(&board);
    return sleep_ns;
}

static void *watch(void *argument)
{
    struct wt_watchdog *watchdog = argument;
    watchdog->tid = gettid();
    for (int64_t watched_wall_ns = 0; !watchdog->stopping;) {
        bool runners_are_due = wt_wall_ns() >= watched_wall_ns + TICK_NS / 2;
        if (runners_are_due)
            watched_wall_ns = wt_wall_ns();
        struct timespec sleep = wt_timespec(tick(watchdog, runners_are_due));
        /* While threads run in order they collect their own events, and should not wake us with each. */
        bool listen_for_events = !watchdog->page->warping || watchdog->idle_since_wall_ns;
        struct pollfd fds[] = {{watchdog->listener, POLLIN, 0}, {watchdog->events, POLLIN, 0}};
        if (ppoll(fds, listen_for_events ? 2 : 1, &sleep, NULL) > 0 && fds[0].revents)
            hand_out_events(watchdog);
    }
    return NULL;
}

struct wt_watchdog *wt_watchdog_start(struct wt_clock_page *page, int events, int listener)
{
    struct wt_watchdog *watchdog = wt_alloc(1, sizeof *watchdog);
    watchdog->page = page;
    watchdog->events = events;
    watchdog->listener = listener;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(&watchdog->thread, NULL, watch, watchdog);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (!error)
        return watchdog;
    free(watchdog);
    errno = error;
    return NULL;
}

void wt_watchdog_stop(struct wt_watchdog *watchdog)
{
    if (!watchdog)
        return;
    watchdog->stopping = true;
    pthread_join(watchdog->thread, NULL);
    free(watchdog);
}
