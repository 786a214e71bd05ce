#include "sim/clock/clock.h"

#include "sim/clock/wait.h"

#include <errno.h>

int64_t wt_clock_now_ns(void)
{
    return wt_page ? wt_now_ns() : wt_wall_ns();
}

void wt_clock_own_begin(void)
{
    if (!wt_on_clock())
        return;
    wt_enter();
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

void wt_clock_gate(void)
{
    if (wt_on_clock())
        wt_gate(WT_GATE_SEND);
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
