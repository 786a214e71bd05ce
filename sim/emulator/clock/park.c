#include "sim/emulator/clock/park.h"

#include "base/memory.h"
#include "sim/emulator/clock/events.h"
#include "sim/emulator/clock/lineup.h"
#include "sim/emulator/clock/spin.h"

#include <errno.h>

/* A thread that has computed this long on its own, as in an import or a compiler, runs beside the others. */
#define LONG_WORK_NS (50 * WT_MILLISECOND)
#define LONG_SLACK_NS (20 * WT_MILLISECOND)
/* Failed polls with more work than this between them are not a spin. After a pause, caches are cold. */
#define SPIN_GAP_NS (50 * WT_MICROSECOND)
#define COLD_SPIN_GAP_NS (100 * WT_MICROSECOND)
#define LAUNCHER_CHECK_NS WT_SECOND

int64_t wt_retry_interval_ns(int64_t waited_ns)
{
    return WT_MIN(WT_MAX(waited_ns / 32, 500 * WT_MICROSECOND), 20 * WT_MILLISECOND);
}

static void rouse(void)
{
    struct wt_board board = wt_thread_lock();
    if (wt_self.slot->state == WT_WAITING) {
        wt_scheduler_wake_slot(&board, wt_self.slot, wt_scheduler_present(&board));
        wt_scheduler_dispatch(&board);
    }
    wt_board_unlock(&board);
}

static void check_launcher(void)
{
    if (wt_page->orphaned || wt_inspect_task(wt_page->launcher).state != WT_TASK_DEAD)
        return;
    struct wt_board board = wt_thread_lock();
    wt_scheduler_orphan(&board);
    wt_board_unlock(&board);
}

/* Not above 0 if the deadline has passed. */
static int64_t nap_length_ns(const struct wt_wait *wait, int64_t waited_ns)
{
    uint64_t key = wt_page->key[wt_slot_index(wt_page, wt_self.slot)];
    int64_t nap_ns =
        key == WT_KEY_PROCESS || key == WT_KEY_ANY_IO ? wt_retry_interval_ns(waited_ns) : WT_SECOND;
    if (wt_page->warping || wait->deadline_ns == WT_NEVER)
        return nap_ns;
    int64_t left_ns = wait->deadline_ns - wt_wall_ns() - wt_page->real_shift_ns;
    return WT_MIN(nap_ns, left_ns);
}

static bool stay_parked(const struct wt_wait *wait)
{
    struct wt_slot *slot = wt_self.slot;
    bool done = false, slept = false;
    for (int64_t waited_ns = 0, checked_ns = 0;;) {
        uint32_t wakeups = slot->wakeups;
        enum wt_state state = slot->state;
        if (state != WT_READY && state != WT_WAITING)
            break;
        bool waiting = wait && state == WT_WAITING;
        int64_t nap_ns = waiting ? nap_length_ns(wait, waited_ns) : LAUNCHER_CHECK_NS;
        if (waiting && (done || wt_self.deferred || nap_ns <= 0)) {
            rouse();
            continue;
        }
        slot->phase = WT_PARKED;
        atomic_thread_fence(memory_order_seq_cst); /* Pairs with wt_board_wake. */
        long result = wt_futex_wait(&slot->wakeups, wakeups, nap_ns);
        slot->phase = WT_IN_SCHEDULER;
        slept = true;
        if (result != -ETIMEDOUT)
            continue;
        waited_ns += nap_ns;
        if (waiting && slot->state == WT_WAITING && wait->attempt)
            done = wait->attempt(wait->context);
        if (waited_ns >= checked_ns + LAUNCHER_CHECK_NS) {
            checked_ns = waited_ns;
            check_launcher();
        }
    }
    wt_thread_catch_up(slept);
    slot->phase = WT_IN_PROGRAM;
    return done;
}

bool wt_park(const struct wt_wait *wait)
{
    bool done = stay_parked(wait);
    wt_self.reported_ns = wt_self.slot->meter.time_ns;
    return done;
}

void wt_note_progress(void)
{
    if (wt_self.spinning && wt_self.slot)
        wt_spin_learn(wt_self.slot);
    wt_self.misses = 0;
    wt_self.spinning = false;
}

bool wt_has_worked_since_miss(void)
{
    return wt_self.work_ns - wt_self.miss_work_ns > (wt_self.spinning ? COLD_SPIN_GAP_NS : SPIN_GAP_NS);
}

/* With sides, a read has no slack: the thread that it passed might send what the other side has looked for.
 */
static bool is_ahead(const struct wt_slot *slot, enum wt_gate gate, int64_t now_ns)
{
    if (gate == WT_GATE_PRIVATE)
        return now_ns - WT_SLACK_NS > slot->private_horizon_ns;
    return now_ns - (gate == WT_GATE_SEND || wt_page->has_sides ? 0 : WT_SLACK_NS) > slot->horizon_ns;
}

static void give_way(enum wt_gate gate, bool is_long, bool stirs)
{
    struct wt_slot *slot = wt_self.slot;
    wt_thread_pause();
    int events = wt_events_fd();
    struct wt_board board = wt_thread_lock();
    int64_t now_ns = wt_self.reported_ns = slot->meter.time_ns;
    bool has_stirred =
        stirs &&
        wt_spin_stir(&board, slot, gate == WT_GATE_SEND ? WT_STIR_TELLING : WT_STIR_PASSING, now_ns - 1);
    bool yields = false;
    if (wt_page->warping) {
        int64_t earliest_ns = wt_scheduler_set_horizons(&board);
        yields = is_long ? earliest_ns < now_ns - LONG_SLACK_NS : has_stirred || is_ahead(slot, gate, now_ns);
    }
    if (yields) {
        wt_scheduler_harvest(&board, events);
        wt_scheduler_suspend(&board, slot, WT_READY, wt_slot_time_ns(wt_page, slot));
    }
    if (yields || is_long)
        wt_scheduler_dispatch(&board);
    wt_thread_unlock(&board);
    if (yields)
        wt_park(NULL);
    wt_thread_resume();
    if (wt_self.no_restart)
        wt_self.signal_work_ns = wt_self.work_ns;
}

/* Lets the other side go on, and waits until that has reached `needed_ns` or has woken a thread before it. */
static void meet_other_side(int64_t needed_ns)
{
    struct wt_slot *slot = wt_self.slot;
    wt_thread_pause();
    struct wt_board board = wt_thread_lock();
    wt_scheduler_dispatch(&board);
    if (wt_page->warping && slot->reach_ns < needed_ns && slot->horizon_ns >= needed_ns) {
        slot->held_ns = needed_ns;
        wt_board_set(&board, slot, WT_READY, wt_slot_time_ns(wt_page, slot));
        wt_scheduler_dispatch(&board);
        wt_thread_unlock(&board);
        stay_parked(NULL);
        board = wt_thread_lock(); /* Whoever released it may still be setting its horizons. */
    }
    wt_thread_unlock(&board);
    wt_thread_resume();
}

static void keep_up_with_other_side(enum wt_gate gate, int64_t now_ns)
{
    struct wt_slot *slot = wt_self.slot;
    int64_t needed_ns = now_ns - (gate == WT_GATE_PRIVATE ? wt_side_slack_ns(slot) : 0);
    if (needed_ns > slot->reach_ns || now_ns > slot->wake_other_ns)
        meet_other_side(needed_ns);
    if (is_ahead(slot, gate, now_ns))
        give_way(gate, false, false);
}

void wt_pass_gate(enum wt_gate gate)
{
    if (!wt_is_ordered())
        return;
    wt_count(gate == WT_GATE_PRIVATE ? WT_COUNT_LOOKS
             : gate == WT_GATE_SEND  ? WT_COUNT_SENDS
                                     : WT_COUNT_READS,
             1);
    int64_t now_ns = wt_thread_now_ns(), quiet_ns = now_ns - wt_self.reported_ns;
    if (gate != WT_GATE_PRIVATE)
        wt_self.contact_work_ns = wt_self.work_ns;
    if (wt_self.spinning && (gate == WT_GATE_SEND || wt_has_worked_since_miss()))
        wt_note_progress();
    bool is_long = !wt_page->has_sides && wt_self.work_ns - wt_self.contact_work_ns > LONG_WORK_NS;
    bool stirs =
        (gate == WT_GATE_SEND || quiet_ns > (wt_self.slot->loose ? WT_LOOSE_SLACK_NS : WT_SLACK_NS)) &&
        !wt_self.spinning && wt_has_waiters(wt_page, WT_KEY_SPIN);
    if (stirs || (is_ahead(wt_self.slot, gate, now_ns) && (quiet_ns > WT_SLACK_NS || !is_long)))
        give_way(gate, is_long, stirs);
    if (wt_page->has_sides)
        keep_up_with_other_side(gate, now_ns);
}

void wt_gate(enum wt_gate gate)
{
    wt_enter();
    wt_pass_gate(gate);
    wt_leave();
}

int64_t wt_now_ns(void)
{
    wt_enter();
    int64_t now_ns = wt_thread_now_ns();
    wt_leave();
    return now_ns;
}

int64_t wt_read_clock_ns(void)
{
    static _Atomic int64_t process_latest_ns;
    wt_enter();
    int64_t now_ns;
    if (wt_is_ordered() && wt_self.inside == 1) {
        wt_count(WT_COUNT_CLOCK_READS, 1);
        wt_pass_gate(WT_GATE_PRIVATE);
        wt_thread_has_looked();
        now_ns = WT_MAX(wt_self.slot->meter.time_ns, wt_self.latest_ns);
        if (!wt_page->warping)
            wt_scheduler_reach(wt_page, now_ns);
    } else {
        now_ns = wt_thread_now_ns();
    }
    int64_t latest_ns = process_latest_ns;
    while (now_ns > latest_ns && !atomic_compare_exchange_weak(&process_latest_ns, &latest_ns, now_ns))
        continue;
    now_ns = wt_self.latest_ns = WT_MAX(now_ns, latest_ns);
    wt_leave();
    return now_ns;
}
