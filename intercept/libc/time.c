/* Clocks and sleeps. */
#include "intercept/libc/real.h"

#include "base/memory.h"
#include "intercept/libc/zmq.h"

#include <threads.h>

#define FOR_EVER_S (INT64_C(30) * 365 * 24 * 3600)
enum { UNUSED_CLOCK_ID = 10 };

bool wt_is_virtual_clock(clockid_t clock)
{
    return clock >= 0 && clock < WT_CLOCK_IDS && clock != CLOCK_PROCESS_CPUTIME_ID &&
           clock != CLOCK_THREAD_CPUTIME_ID && clock != UNUSED_CLOCK_ID;
}

static bool has_valid_fraction(const struct timespec *time)
{
    return time->tv_nsec >= 0 && time->tv_nsec < WT_SECOND;
}

bool wt_is_valid_span(const struct timespec *span)
{
    return !span || (span->tv_sec >= 0 && has_valid_fraction(span));
}

bool wt_is_valid_deadline(clockid_t clock, const struct timespec *time)
{
    return !time || ((clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && has_valid_fraction(time));
}

int64_t wt_span_ns(const struct timespec *span)
{
    return !span || span->tv_sec > FOR_EVER_S ? WT_NEVER : span->tv_sec * WT_SECOND + span->tv_nsec;
}

int64_t wt_deadline_after(const struct timespec *span)
{
    int64_t span_ns = wt_span_ns(span);
    return span_ns == WT_NEVER || span_ns == 0 ? span_ns : wt_now_ns() + span_ns;
}

int64_t wt_deadline_at(clockid_t clock, const struct timespec *time)
{
    int64_t offset_ns = time ? wt_page->clock_offset_ns[clock] : 0;
    if (!time || time->tv_sec > (wt_page->floor_ns + offset_ns) / WT_SECOND + FOR_EVER_S)
        return WT_NEVER;
    return time->tv_sec < 0 ? 0 : time->tv_sec * WT_SECOND + time->tv_nsec - offset_ns;
}

struct timespec wt_time_left(int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - wt_now_ns();
    return wt_timespec(WT_MAX(left_ns, 0));
}

/* Unlike waits, these stay virtual even when called from within the clock. */
static bool has_virtual_time(void)
{
    return wt_intercepts() || wt_page;
}

static struct timespec read_clock(clockid_t clock)
{
    return wt_timespec(wt_read_clock_ns() + wt_page->clock_offset_ns[clock]);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!has_virtual_time() || !wt_is_virtual_clock(clock))
        return wt_real.clock_gettime(clock, time);
    bool is_uncounted = wt_zmq_begin_uncounted(WT_CALLER);
    *time = read_clock(clock);
    if (is_uncounted)
        wt_zmq_end_uncounted();
    return 0;
}

/* Under another name, since libc declares that `time` is not NULL and yet accepts it. */
int read_time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");
int read_time_of_day(struct timeval *time, void *zone)
{
    if (!has_virtual_time())
        return wt_real.gettimeofday(time, zone);
    struct timeval unused;
    if (zone && wt_real.gettimeofday(&unused, zone))
        return -1;
    struct timespec now = read_clock(CLOCK_REALTIME);
    if (time)
        TIMESPEC_TO_TIMEVAL(time, &now);
    return 0;
}

time_t time(time_t *copy)
{
    if (!has_virtual_time())
        return wt_real.time(copy);
    time_t now = read_clock(CLOCK_REALTIME).tv_sec;
    if (copy)
        *copy = now;
    return now;
}

int timespec_get(struct timespec *time, int base)
{
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

/* It counts from any moment in the past. */
clock_t times(struct tms *cpu_times)
{
    bool is_virtual = has_virtual_time();
    clock_t ticks = wt_real.times(cpu_times);
    return is_virtual && ticks != -1 ? wt_read_clock_ns() / (WT_SECOND / sysconf(_SC_CLK_TCK)) : ticks;
}

int sysinfo(struct sysinfo *machine)
{
    bool is_virtual = has_virtual_time();
    int result = wt_real.sysinfo(machine);
    if (is_virtual && result == 0) /* Rounded up, as by the kernel. */
        machine->uptime = read_clock(CLOCK_BOOTTIME).tv_sec + 1;
    return result;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    bool can_sleep =
        clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME || clock == CLOCK_TAI;
    if (!wt_intercepts() || !can_sleep || !time || !wt_is_valid_span(time))
        return wt_real.clock_nanosleep(clock, flags, time, left);
    int64_t deadline_ns = flags & TIMER_ABSTIME ? wt_deadline_at(clock, time) : wt_deadline_after(time);
    struct wt_wait wait = {.kind = WT_WAIT_SLEEP, .deadline_ns = deadline_ns, .on_signal = WT_SIGNAL_ENDS};
    if (wt_wait(&wait) != WT_INTERRUPTED)
        return 0;
    if (left && !(flags & TIMER_ABSTIME))
        *left = deadline_ns == WT_NEVER ? *time : wt_time_left(deadline_ns);
    return EINTR;
}

int nanosleep(const struct timespec *span, struct timespec *left)
{
    return (int)wt_result(-clock_nanosleep(CLOCK_REALTIME, 0, span, left));
}

int usleep(useconds_t microseconds)
{
    struct timespec span = wt_timespec(microseconds * WT_MICROSECOND);
    return nanosleep(&span, NULL);
}

unsigned sleep(unsigned seconds)
{
    struct timespec span = {.tv_sec = seconds};
    return nanosleep(&span, &span) ? (unsigned)span.tv_sec : 0;
}

int thrd_sleep(const struct timespec *span, struct timespec *left)
{
    int error = clock_nanosleep(CLOCK_REALTIME, 0, span, left);
    return error == 0 ? 0 : error == EINTR ? -1 : -2;
}

int sched_yield(void)
{
    if (!wt_intercepts())
        return wt_real.sched_yield();
    wt_missed(WT_PATIENCE_YIELD, WT_NEVER);
    return wt_is_ordered() && !wt_self.holds ? 0 : wt_real.sched_yield();
}
