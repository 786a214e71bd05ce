#include "sim/emulator/clock/thread.h"

#include "base/memory.h"

/* Reading the CPU clock is a system call. A short stretch of wall time is taken to be all CPU time, and the
 * next real reading takes back whatever of it was not. */
#define TRUSTED_STRETCH_NS (30 * WT_MICROSECOND)
#define TRUSTED_TOTAL_NS WT_MILLISECOND
#define NAP_NS (50 * WT_MICROSECOND)
#define CALIBRATION_PERIOD_NS (2 * WT_MILLISECOND)
/* Where host time is counted, the measured is only a check. */
#define CHECK_CALIBRATION_PERIOD_NS (16 * WT_MILLISECOND)
/* A thread that looks on and on without waiting is waiting for time to pass, which a fast host does not
 * shorten. Real work reads the clock too, so it takes very many looks, or fewer and very long. */
enum { LOOKS_OF_A_TIGHT_LOOP = 1000000, LOOKS_OF_A_LONG_LOOP = 1000 };
#define LONG_LOOP_NS (10 * WT_SECOND)
/* A turn that takes this many times the mean is not the loop's, and that many in a row show that it is over.
 */
enum { ODD_TURN_RATIO = 16, ODD_TURNS_OF_AN_END = 4 };

_Thread_local struct wt_thread wt_self;
_Thread_local struct wt_pending_work wt_clock_pending;
struct wt_clock_page *wt_page;
pid_t wt_pid;

static int64_t take_cpu_time(struct wt_meter *meter, bool exactly)
{
    uint64_t ticks = wt_ticks();
    double stretch_ns = (double)(int64_t)(ticks - meter->ticks) * wt_page->calibration.ns_per_tick;
    if (!exactly && stretch_ns >= 0 && stretch_ns < TRUSTED_STRETCH_NS &&
        meter->cpu_ns - wt_self.checked_cpu_ns < TRUSTED_TOTAL_NS) {
        meter->ticks = ticks;
        meter->cpu_ns += (int64_t)stretch_ns;
        return (int64_t)stretch_ns;
    }
    int64_t cpu_ns = wt_system_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t spent_ns = cpu_ns - meter->cpu_ns - wt_page->calibration.cpu_read_ns / 2;
    meter->ticks = wt_ticks();
    if (spent_ns > 0 || exactly)
        meter->cpu_ns = cpu_ns + wt_page->calibration.cpu_read_ns / 2;
    wt_self.checked_cpu_ns = meter->cpu_ns;
    return WT_MAX(spent_ns, 0);
}

void wt_thread_charge(double host_ns)
{
    struct wt_meter *meter = &wt_self.slot->meter;
    wt_self.fraction_ns += host_ns * wt_page->host_scale;
    int64_t whole_ns = (int64_t)wt_self.fraction_ns;
    wt_self.fraction_ns -= (double)whole_ns;
    meter->time_ns += whole_ns;
    meter->host_ns += whole_ns;
}

void wt_thread_count_look(void)
{
    struct wt_loop *loop = &wt_self.loop;
    int64_t turn_ns = wt_self.work_ns - loop->last_work_ns,
            loop_ns = loop->last_work_ns - loop->first_work_ns;
    bool only_waits = loop->looks > (loop_ns > LONG_LOOP_NS ? LOOKS_OF_A_LONG_LOOP : LOOKS_OF_A_TIGHT_LOOP);
    loop->odd_turns =
        only_waits && turn_ns > ODD_TURN_RATIO * loop_ns / loop->looks ? loop->odd_turns + 1 : 0;
    if (loop->odd_turns == ODD_TURNS_OF_AN_END)
        loop->looks = 0;
    else if (only_waits && !loop->odd_turns) /* The rest of what it would have cost at speed 1. */
        wt_thread_charge((double)turn_ns * wt_page->calibration.cpu_scale * (1 / wt_page->host_scale - 1));
    if (loop->looks++ == 0)
        loop->first_work_ns = wt_self.work_ns;
    loop->last_work_ns = wt_self.work_ns;
}

static void recalibrate(struct wt_meter *meter)
{
    wt_self.calibrated_program_ns = meter->program_ns;
    wt_recalibrate(&wt_page->calibration);
    meter->own_ns += take_cpu_time(meter, true);
}

static void charge_counted_work(struct wt_meter *meter)
{
    int64_t host_ns = wt_clock_pending.price_ps / 1000;
    wt_clock_pending.price_ps = 0;
    wt_self.work_ns += host_ns;
    wt_thread_charge((double)host_ns);
    meter->readings++;
}

static void charge_work(struct wt_meter *meter, int64_t spent_ns)
{
    double host_ns = (double)spent_ns * wt_page->calibration.cpu_scale;
    meter->program_ns += spent_ns;
    if (wt_page->counts_host_time) {
        meter->measured_ns += (int64_t)host_ns;
        for (int i = 0; i < WT_COUNTS; i++)
            meter->counts[i] += wt_clock_pending.counts[i];
        charge_counted_work(meter);
    } else {
        wt_self.work_ns += spent_ns;
        wt_thread_charge(host_ns);
    }
    if (meter->program_ns - wt_self.calibrated_program_ns >
        (wt_page->counts_host_time ? CHECK_CALIBRATION_PERIOD_NS : CALIBRATION_PERIOD_NS))
        recalibrate(meter);
}

static void read_meter(bool exactly)
{
    struct wt_slot *slot = wt_self.slot;
    int64_t spent_ns = take_cpu_time(&slot->meter, exactly || slot->stale);
    if (slot->stale)
        slot->stale = false;
    else if (slot->meter.paused)
        slot->meter.own_ns += spent_ns;
    else
        charge_work(&slot->meter, spent_ns);
    slot->meter.readings++;
    wt_clock_pending = (struct wt_pending_work){0};
}

int64_t wt_thread_now_ns(void)
{
    int64_t now_ns;
    if (!wt_page->warping) {
        now_ns = wt_wall_ns() + wt_page->real_shift_ns;
    } else if (!wt_self.slot || wt_self.inside > 1) {
        now_ns = wt_page->floor_ns;
    } else {
        struct wt_meter *meter = &wt_self.slot->meter;
        if (wt_self.slot->attention) /* The pace may have changed since wt_enter. */
            wt_thread_attend();
        if (!meter->paused && wt_page->counts_host_time && !wt_self.slot->stale)
            charge_counted_work(meter);
        else if (!meter->paused)
            read_meter(false);
        now_ns = meter->time_ns = WT_MAX(meter->time_ns, wt_self.latest_ns);
    }
    return wt_self.latest_ns = WT_MAX(now_ns, wt_self.latest_ns);
}

void wt_thread_pause(void)
{
    if (!wt_self.slot)
        return;
    if (wt_self.slot->meter.paused == 0 && wt_page->warping)
        read_meter(false);
    wt_self.slot->meter.paused++;
}

void wt_thread_resume(void)
{
    if (!wt_self.slot || wt_self.slot->meter.paused == 0)
        return;
    if (wt_self.slot->meter.paused == 1 && wt_page->warping)
        read_meter(false);
    wt_self.slot->meter.paused--;
}

void wt_thread_catch_up(bool slept)
{
    if (!wt_page->warping)
        return;
    struct wt_slot *slot = wt_self.slot;
    read_meter(slept);
    slot->meter.time_ns = wt_slot_time_ns(wt_page, slot);
}

void wt_thread_nap(void)
{
    wt_self.slot->phase = WT_IN_SCHEDULER;
    WT_SYS(nanosleep, &(struct timespec){.tv_nsec = NAP_NS});
    wt_self.slot->phase = WT_IN_PROGRAM;
}

struct wt_board wt_thread_lock(void)
{
    struct wt_slot *slot = wt_self.slot;
    if (!slot)
        return wt_board_lock(wt_page, (pid_t)WT_SYS(gettid, 0));
    slot->phase = WT_IN_SCHEDULER;
    struct wt_board board = wt_board_lock(wt_page, slot->tid);
    if (slot->state == WT_AWAY)
        wt_scheduler_recall(&board, slot);
    if (slot->attention && slot->state == WT_RUNNING) {
        slot->attention = false;
        wt_thread_catch_up(false);
        if (wt_page->warping)
            wt_scheduler_set_horizons(&board);
    }
    return board;
}

void wt_thread_unlock(struct wt_board *board)
{
    wt_board_unlock(board);
    if (wt_self.slot && wt_self.slot->state == WT_RUNNING)
        wt_self.slot->phase = WT_IN_PROGRAM;
}

bool wt_thread_defer_signal(int number, siginfo_t *info, ucontext_t *context, bool restarts)
{
    if ((!wt_self.inside && !wt_self.deferred) || wt_self.in_vfork)
        return false;
    /* Sent again, and blocked both now and once this handler has returned. */
    uint64_t bit = UINT64_C(1) << (number - 1);
    WT_SYS(rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    sigaddset(&context->uc_sigmask, number);
    WT_SYS(rt_tgsigqueueinfo, WT_SYS(getpid, 0), WT_SYS(gettid, 0), number, info);
    wt_self.deferred |= bit;
    if (!restarts)
        wt_self.no_restart = true;
    if (wt_self.slot)
        wt_self.slot->wakeups++; /* In case the thread is just about to park. */
    return true;
}

void wt_thread_deliver_signals(void)
{
    wt_self.no_restart = false;
    uint64_t signals = atomic_exchange(&wt_self.deferred, 0);
    WT_SYS(rt_sigprocmask, SIG_UNBLOCK, &signals, NULL, sizeof signals);
}
