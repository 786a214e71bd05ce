#include "sim/clock/clock.h"
#include <errno.h>
#include <time.h>
int64_t wt_clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
void wt_clock_own_begin(void)
{
}
void wt_clock_own_end(void)
{
}
void wt_clock_charge_ns(int64_t host_ns)
{
    (void)host_ns;
}
void wt_clock_sleep_until(int64_t deadline_ns)
{
    struct timespec until = {deadline_ns / 1000000000, deadline_ns % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}
void wt_clock_gate(void)
{
}
void wt_clock_poll_missed(int64_t ready_ns)
{
    (void)ready_ns;
}
void wt_clock_hold_begin(void)
{
}
void wt_clock_hold_end(void)
{
}
