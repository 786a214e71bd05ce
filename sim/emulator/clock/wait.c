#include "sim/emulator/clock/wait.h"

#include "base/memory.h"
#include "sim/emulator/clock/events.h"
#include "sim/emulator/clock/outside.h"
#include "sim/emulator/clock/park.h"
#include "sim/emulator/clock/spin.h"

#include <errno.h>
#include <limits.h>

/* A signal that was handled at a gate this shortly before a wait came too late for the program to notice, and
 * ends the wait. Python, for one, passes a gate between its last check for signals and a sleep. */
#define SIGNAL_WINDOW_NS (20 * WT_MICROSECOND)

enum step { STEP_AGAIN, STEP_WOKEN, STEP_DONE, STEP_TIMED_OUT };

static uint64_t key_of(const struct wt_wait *wait)
{
    switch (wait->kind) {
    case WT_WAIT_SPIN:
        return WT_KEY_SPIN;
    case WT_WAIT_DESCRIPTORS:
        return wait->fd_count > WT_MOST_ARMED ? WT_KEY_ANY_IO : WT_KEY_ARMED;
    case WT_WAIT_CHILD:
    case WT_WAIT_SIGNAL:
        return WT_KEY_PROCESS;
    default:
        return wait->object ? wt_key(wait->object, wait->shared) : WT_KEY_NONE;
    }
}

/* Drivers spin for the GPU. A lock is mostly contended only because its owner is parked at a gate. */
static int64_t latency_ns(enum wt_wait_kind kind)
{
    bool is_prompt =
        kind == WT_WAIT_DEVICE || kind == WT_WAIT_SPIN || kind == WT_WAIT_MUTEX || kind == WT_WAIT_RWLOCK;
    return is_prompt ? 0 : wt_scheduler_latency_ns(wt_page);
}

static void enlist(const struct wt_wait *wait, uint64_t key)
{
    struct wt_slot *slot = wt_self.slot;
    struct wt_board board = wt_thread_lock();
    slot->woken = slot->nudged;
    slot->nudged = false;
    slot->ticket = ++wt_page->tickets;
    slot->wait_kind = wait->kind;
    slot->wait_object = (uintptr_t)wait->object;
    slot->deadline_ns = wait->deadline_ns;
    slot->fd_count = 0;
    for (nfds_t i = 0; i < wait->fd_count && slot->fd_count <= WT_NOTED_FDS; i++) {
        if (wait->fd_count > WT_NOTED_FDS)
            slot->fd_count = WT_NOTED_FDS + 1;
        else if (wait->fds[i].fd >= 0)
            slot->fds[slot->fd_count++] = wait->fds[i].fd;
    }
    wt_board_set_key(&board, slot, slot->woken ? WT_KEY_NONE : key);
    wt_thread_unlock(&board);
}

static void suspend(struct wt_board *board, const struct wt_wait *wait, int events)
{
    struct wt_slot *slot = wt_self.slot;
    if (wt_page->warping)
        wt_scheduler_harvest(board, events);
    /* A spin that gives way to a wait has ended, or at least paused. */
    if (!wt_self.spinning || wait->kind != WT_WAIT_SPIN)
        wt_spin_stir(board, slot, WT_STIR_TELLING, slot->meter.time_ns);
    if (slot->woken && wt_page->warping)
        wt_scheduler_suspend(board, slot, WT_READY, wt_slot_time_ns(wt_page, slot));
    else if (!slot->woken)
        wt_scheduler_suspend(board, slot, WT_WAITING,
                             wait->deadline_ns == WT_NEVER ? WT_NEVER
                                                           : wait->deadline_ns + latency_ns(wait->kind));
    wt_scheduler_dispatch(board);
}

/* The key is published before the last attempt, so a wake-up either finds the key or is seen by the attempt.
 */
static enum step wait_in_order(const struct wt_wait *wait, bool after_work)
{
    struct wt_slot *slot = wt_self.slot;
    uint64_t key = key_of(wait);
    int events = wt_events_fd();
    wt_outside_examine(wait->fds, wait->fd_count);
    enlist(wait, key);
    if (key == WT_KEY_ARMED &&
        !wt_events_arm(wait->fds, wait->fd_count, wt_scheduler_event_tag(wt_page, slot)))
        enlist(wait, key = WT_KEY_ANY_IO);
    wt_outside_note_wait(wait->fds, wait->fd_count,
                         wait->deadline_ns == WT_NEVER ? WT_NEVER : wait->deadline_ns - wt_self.latest_ns);
    if (wait->enlisted)
        wait->enlisted(wait->context);
    bool done = key != WT_KEY_ARMED && wait->attempt && wait->attempt(wait->context);

    struct wt_board board = wt_thread_lock();
    wt_page->io_unseen |= after_work;
    if (done)
        wt_board_set_key(&board, slot, WT_KEY_NONE);
    else
        suspend(&board, wait, events);
    wt_thread_unlock(&board);
    done |= wt_park(wait);
    if (key == WT_KEY_ARMED)
        wt_events_disarm(wait->fds, wait->fd_count);
    return done ? STEP_DONE : slot->woken ? STEP_WOKEN : STEP_AGAIN;
}

static bool waits_for_real(const struct wt_wait *wait)
{
    if (!wt_self.slot)
        return true;
    /* A holding thread still takes its turn for locks, whose owners could not otherwise run. */
    if (wt_self.holds)
        return !wait->object;
    return wt_page->orphaned && wait->kind == WT_WAIT_DESCRIPTORS;
}

struct real_wait {
    int64_t start_wall_ns, timeout_ns;
};

static enum step wait_for_real(const struct wt_wait *wait, struct real_wait *real, int64_t now_ns)
{
    if (!real->start_wall_ns)
        *real = (struct real_wait){wt_wall_ns(), wait->deadline_ns - now_ns};
    if (wait->enlisted)
        wait->enlisted(wait->context);
    int64_t waited_ns = wt_wall_ns() - real->start_wall_ns;
    if (waited_ns >= real->timeout_ns)
        return STEP_TIMED_OUT;
    struct timespec nap = wt_timespec(WT_MIN(real->timeout_ns - waited_ns, wt_retry_interval_ns(waited_ns)));
    struct pollfd fds[WT_MOST_ARMED];
    nfds_t count = WT_MIN(wait->fd_count, WT_COUNT(fds));
    for (nfds_t i = 0; i < count; i++)
        fds[i] = wait->fds[i];
    WT_SYS(ppoll, fds, count, &nap);
    return wait->enlisted ? STEP_WOKEN : STEP_AGAIN;
}

/* Runs the handlers of signals that do not end the wait, and cancels the thread if that was asked. */
static void step_outside(const struct wt_wait *wait)
{
    wt_leave();
    if (wait->kind == WT_WAIT_SLEEP || wait->kind == WT_WAIT_DESCRIPTORS || wait->kind == WT_WAIT_SEMAPHORE ||
        wait->kind == WT_WAIT_THREAD || wait->kind == WT_WAIT_CHILD || wait->kind == WT_WAIT_SIGNAL)
        pthread_testcancel();
    wt_enter();
}

static bool is_interrupted(const struct wt_wait *wait)
{
    bool just_signalled =
        wt_self.signal_work_ns && wt_self.work_ns - wt_self.signal_work_ns < SIGNAL_WINDOW_NS;
    if (wait->on_signal == WT_SIGNAL_RESUMES)
        return false;
    wt_self.signal_work_ns = 0;
    return (just_signalled && !wait->mask) || wt_self.no_restart ||
           (wait->on_signal == WT_SIGNAL_ENDS && wt_self.deferred);
}

static enum wt_wait_outcome keep_trying(const struct wt_wait *wait, bool *blocked)
{
    struct real_wait real = {0};
    for (enum step step = STEP_AGAIN;;) {
        if (step == STEP_WOKEN && (wait->kind == WT_WAIT_FUTEX || wait->kind == WT_WAIT_CONDITION))
            return WT_DONE;
        if (step == STEP_DONE || (wait->attempt && wait->attempt(wait->context)))
            return WT_DONE;
        int64_t now_ns = wt_thread_now_ns();
        if (step == STEP_TIMED_OUT || (now_ns >= wait->deadline_ns && (*blocked || !wait->enlisted)))
            return WT_TIMED_OUT;
        if (*blocked && wait->enlisted) /* Its mutex is released: a signal ends it as a spurious wake-up. */
            return WT_DONE;
        if (is_interrupted(wait))
            return WT_INTERRUPTED;
        if (!wait->mask && (wt_self.deferred || step == STEP_WOKEN))
            step_outside(wait);
        wt_thread_pause();
        if (waits_for_real(wait))
            step = wait_for_real(wait, &real, now_ns);
        else
            step = wait_in_order(wait, !*blocked);
        wt_thread_resume();
        *blocked = true;
    }
}

static void set_mask(const uint64_t *mask, uint64_t *old)
{
    WT_SYS(rt_sigprocmask, SIG_SETMASK, mask, old, sizeof *mask);
}

enum wt_wait_outcome wt_wait(const struct wt_wait *wait)
{
    const uint64_t all_signals = UINT64_MAX;
    uint64_t old_mask = 0;
    if (wait->mask) {
        pthread_testcancel();
        set_mask(&all_signals, &old_mask);
    }
    wt_enter();
    if (wait->mask)
        set_mask((const uint64_t *)wait->mask, NULL);
    else
        step_outside(wait);
    int saved_errno = errno;
    if (wait->attempt)
        wt_pass_gate(wait->gate);
    bool blocked = false;
    enum wt_wait_outcome outcome = keep_trying(wait, &blocked);
    if (outcome == WT_TIMED_OUT)
        wt_outside_note_miss(wait->fds, wait->fd_count);
    if (blocked) {
        wt_count(WT_COUNT_WAKE_UPS, 1);
        wt_self.loop.looks = 0;
        wt_self.contact_work_ns = wt_self.work_ns;
    }
    if (blocked || outcome == WT_DONE)
        wt_note_progress();
    if (wait->mask && outcome != WT_INTERRUPTED) { /* Signals that only `mask` let in stay pending. */
        set_mask(&all_signals, NULL);
        wt_self.deferred = 0;
        wt_self.no_restart = false;
    }
    wt_leave();
    if (wait->mask)
        set_mask(&old_mask, NULL);
    errno = saved_errno;
    if (outcome == WT_TIMED_OUT && !blocked && wait->kind != WT_WAIT_DEVICE)
        wt_missed(WT_PATIENCE_POLL, WT_NEVER);
    return outcome;
}

bool wt_nap_while_running(pid_t tid)
{
    bool is_running = false;
    WT_EACH_SLOT(slot, wt_page)
        is_running |= slot != wt_self.slot && slot->state == WT_RUNNING && !slot->holding &&
                      (tid ? slot->tid == tid : slot->pid == wt_pid);
    if (!is_running)
        return false;
    wt_enter();
    wt_thread_nap();
    wt_leave();
    return true;
}

/* A thread with a slot dispatches when it next gives way. One without has to do it now. */
static void finish_waking(struct wt_board *board)
{
    if (!wt_self.slot)
        wt_scheduler_dispatch(board);
    else if (wt_page->warping)
        wt_scheduler_set_horizons(board);
    wt_thread_unlock(board);
}

static int64_t waking_time_ns(struct wt_board *board)
{
    return wt_is_ordered() ? wt_self.slot->meter.time_ns : wt_scheduler_present(board);
}

int wt_wake(enum wt_wait_kind kind, const void *object, bool shared, int most)
{
    uint64_t key = wt_key(object, shared);
    if (!wt_has_waiters(wt_page, key))
        return 0;
    wt_enter_uncharged();
    struct wt_board board = wt_thread_lock();
    int woken =
        wt_scheduler_wake(&board, key, shared ? INT_MAX : most, waking_time_ns(&board) + latency_ns(kind));
    finish_waking(&board);
    if (woken) {
        wt_self.contact_work_ns = wt_self.work_ns;
        wt_note_progress();
    }
    wt_leave_uncharged();
    return WT_MIN(woken, most);
}

void wt_wake_early(const void *object)
{
    uint64_t key = wt_key(object, true);
    if (!wt_has_waiters(wt_page, key))
        return;
    wt_enter_uncharged();
    struct wt_board board = wt_thread_lock();
    int64_t earliest_ns = wt_page->warping ? wt_scheduler_set_horizons(&board) : WT_NEVER;
    int64_t own_ns = waking_time_ns(&board);
    wt_scheduler_wake(&board, key, INT_MAX, WT_MIN(earliest_ns, own_ns));
    finish_waking(&board);
    wt_leave_uncharged();
}

void wt_io_done(void)
{
    wt_note_progress();
    if (!wt_has_waiters(wt_page, WT_KEY_ARMED) && !wt_has_waiters(wt_page, WT_KEY_ANY_IO))
        return;
    wt_enter_uncharged();
    int events = wt_events_fd();
    struct wt_board board = wt_thread_lock();
    wt_scheduler_harvest(&board, events);
    wt_scheduler_wake(&board, WT_KEY_ANY_IO, INT_MAX,
                      waking_time_ns(&board) + latency_ns(WT_WAIT_DESCRIPTORS));
    finish_waking(&board);
    wt_leave_uncharged();
}

static void spin(int64_t now_ns, int64_t ready_ns)
{
    int64_t look_ns = wt_spin_begin_pause(wt_self.slot, now_ns, now_ns - wt_self.first_miss_ns, ready_ns);
    wt_thread_pause();
    wait_in_order(&(struct wt_wait){.kind = WT_WAIT_SPIN, .deadline_ns = look_ns}, !wt_self.spinning);
    wt_thread_resume();
    wt_self.spinning = true;
    wt_self.loop.looks = 0;
}

void wt_missed(enum wt_patience patience, int64_t ready_ns)
{
    wt_enter();
    if (wt_self.slot)
        wt_self.slot->misses++;
    if (wt_is_ordered() && !wt_self.holds) {
        int64_t now_ns = wt_thread_now_ns();
        if (wt_has_worked_since_miss())
            wt_note_progress();
        if (wt_self.misses == 0)
            wt_self.first_miss_ns = now_ns;
        if (wt_self.misses < (int)patience) {
            wt_self.misses++;
            wt_thread_has_looked();
            wt_pass_gate(WT_GATE_PRIVATE);
        } else {
            spin(now_ns, ready_ns);
        }
        wt_self.miss_work_ns = wt_self.work_ns;
    }
    wt_leave();
}
