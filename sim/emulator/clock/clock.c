#include "sim/emulator/clock/clock.h"

#include "base/memory.h"
#include "sim/emulator/clock/lineup.h"
#include "sim/emulator/clock/lock.h"
#include "sim/emulator/clock/wait.h"

#include <errno.h>

int64_t wt_clock_now_ns(void)
{
    return wt_page ? wt_now_ns() : wt_wall_ns();
}

int64_t wt_clock_work_ns(void)
{
    return wt_self.slot ? wt_self.slot->meter.host_ns : 0;
}

int wt_clock_warps(void)
{
    return wt_page && wt_page->warping ? (int)wt_page->pace_changes + 1 : 0;
}

void wt_clock_report(void)
{
    if (!wt_on_clock() || !wt_is_ordered() || !wt_page->has_sides)
        return;
    wt_enter();
    if (wt_thread_now_ns() > wt_self.slot->wake_other_ns) {
        struct wt_board board = wt_thread_lock();
        wt_scheduler_dispatch(&board);
        wt_thread_unlock(&board);
    }
    wt_leave();
}

int64_t wt_clock_floor_ns(void)
{
    int64_t now_ns = wt_clock_now_ns();
    if (!wt_page || !wt_is_ordered())
        return now_ns;
    int64_t others_ns = wt_self.slot->horizon_ns;
    /* The other side may yet wake another rank. */
    bool may_be_woken = wt_page->has_sides && wt_page->has_several_ranks;
    return WT_MIN(now_ns - (may_be_woken ? wt_side_slack_ns(wt_self.slot) : 0), others_ns);
}

void wt_clock_own_begin(void)
{
    if (!wt_on_clock())
        return;
    wt_enter();
    wt_count(WT_COUNT_DEVICE_CALLS, 1);
    wt_thread_pause();
    wt_leave();
}

void wt_clock_own_end(void)
{
    if (!wt_on_clock())
        return;
    wt_enter();
    wt_thread_resume();
    wt_leave();
}

void wt_clock_charge_ns(int64_t host_ns)
{
    if (!wt_on_clock())
        return;
    wt_enter();
    if (wt_is_ordered() && !wt_self.holds && host_ns > 0)
        wt_thread_charge((double)host_ns);
    wt_leave();
}

void wt_clock_sleep_until(int64_t deadline_ns)
{
    if (wt_on_clock()) {
        wt_wait(&(struct wt_wait){.kind = WT_WAIT_DEVICE, .deadline_ns = deadline_ns});
        return;
    }
    struct timespec until = wt_timespec(deadline_ns);
    while (WT_SYS(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until) == -EINTR)
        continue;
}

struct listening {
    const uint32_t *bell;
    uint32_t seen;
};

static bool has_rung(void *context)
{
    const struct listening *listening = context;
    return __atomic_load_n(listening->bell, __ATOMIC_SEQ_CST) != listening->seen;
}

void wt_clock_await_bell(const uint32_t *bell, uint32_t seen, int64_t deadline_ns)
{
    struct listening listening = {bell, seen};
    if (wt_on_clock()) {
        wt_wait(&(struct wt_wait){.kind = WT_WAIT_DEVICE,
                                  .deadline_ns = deadline_ns,
                                  .object = bell,
                                  .shared = true,
                                  .attempt = has_rung,
                                  .context = &listening});
        return;
    }
    while (!has_rung(&listening) && wt_clock_now_ns() < deadline_ns)
        WT_SYS(nanosleep, &(struct timespec){.tv_nsec = WT_MILLISECOND});
}

void wt_clock_ring_bell(uint32_t *bell)
{
    __atomic_fetch_add(bell, 1, __ATOMIC_SEQ_CST);
    if (wt_on_clock())
        wt_wake_early(bell);
}

void wt_clock_lock(void *lock)
{
    struct wt_slot *slot = wt_self.slot;
    if (!slot) {
        wt_lock(lock, (pid_t)WT_SYS(gettid, 0));
    } else if (!wt_try_lock(lock, slot->tid)) {
        wt_enter();
        slot->phase = WT_IN_SCHEDULER;
        wt_lock(lock, slot->tid);
        slot->phase = WT_IN_PROGRAM;
        wt_leave();
    }
}

void wt_clock_unlock(void *lock)
{
    wt_unlock(lock);
}

void wt_clock_gate(void)
{
    if (wt_on_clock())
        wt_gate(WT_GATE_SEND);
}

void wt_clock_run_loosely(void)
{
    pid_t first = 0;
    if (wt_page && wt_page->first_rank != wt_pid &&
        !atomic_compare_exchange_strong(&wt_page->first_rank, &first, wt_pid) && first != wt_pid)
        wt_page->has_several_ranks = true;
    if (wt_self.slot)
        wt_self.slot->loose = true;
}

void wt_clock_poll_missed(int64_t ready_ns)
{
    if (wt_on_clock())
        wt_missed(WT_PATIENCE_DEVICE, ready_ns);
}

static void change_holds(int change)
{
    wt_self.holds += change;
    if (wt_self.slot)
        wt_self.slot->holding = wt_self.holds > 0;
}

void wt_clock_hold_begin(void)
{
    wt_clock_own_begin();
    change_holds(1);
}

void wt_clock_hold_end(void)
{
    change_holds(-1);
    wt_clock_own_end();
}
