/* Who is earliest among a run's threads, and how far each running one may therefore go.
 *
 * A run may be split into two *sides*, whose threads share no memory and meet only through descriptors. Each
 * side then has one running thread at most, and the two run at once. A side takes its decisions only when the
 * other has come so far that nothing it still does could change them. So the order of all acts is that of
 * their virtual times, however fast each side really is. Any other run is all on the first side. */
#ifndef WT_SIM_EMULATOR_CLOCK_LINEUP_H
#define WT_SIM_EMULATOR_CLOCK_LINEUP_H

#include "sim/emulator/clock/board.h"

/* How far a thread may be ahead of another before it gives way. Less costs more hand-offs. */
#define WT_SLACK_NS (100 * WT_MICROSECOND)
/* The same in what is private to its process: for a loose thread, ahead of other processes, */
#define WT_LOOSE_SLACK_NS (2 * WT_MILLISECOND)
/* and for any, ahead of the other side and of the threads that that has woken. */
static inline int64_t wt_side_slack_ns(const struct wt_slot *slot)
{
    return slot->loose ? WT_LOOSE_SLACK_NS : WT_MILLISECOND;
}

struct wt_side_lineup {
    struct wt_slot *next; /* The earliest thread that is ready or has a deadline. */
    int64_t next_ns;
    struct wt_slot *runner; /* The earliest that runs. An upset counts as one, and has no slot. */
    int64_t runner_ns, second_runner_ns;
    struct wt_slot *held; /* One that keeps its turn while it waits for the other side. */
    bool any_woken_across;
};

struct wt_lineup {
    struct wt_side_lineup sides[WT_SIDES];
    int64_t next_ns, runner_ns; /* Of both. */
};

/* Raises the floor too. */
struct wt_lineup wt_lineup_take(struct wt_clock_page *page);
/* The latest time at which `side` is sure that the other will not act before it. */
int64_t wt_lineup_reach_ns(const struct wt_lineup *lineup, enum wt_side side);
void wt_lineup_set_horizons(struct wt_clock_page *page, const struct wt_lineup *lineup);

#endif
