#include "sim/emulator/clock/lineup.h"

#include "base/memory.h"

/* A thread wakes the other side once that can run for this long, and not for each step of its own. */
#define HEAD_START_NS (200 * WT_MICROSECOND)

static void add_runner(struct wt_side_lineup *side, struct wt_slot *slot, int64_t time_ns)
{
    side->second_runner_ns = WT_MIN(side->second_runner_ns, WT_MAX(time_ns, side->runner_ns));
    if (time_ns < side->runner_ns) {
        side->runner = slot;
        side->runner_ns = time_ns;
    }
}

static void add_parked(struct wt_side_lineup *side, struct wt_slot *slot, int64_t time_ns)
{
    if (time_ns < side->next_ns) {
        side->next = slot;
        side->next_ns = time_ns;
    }
    if (slot->held_ns && (!side->held || slot->held_ns < side->held->held_ns))
        side->held = slot;
    side->any_woken_across |= slot->woken_across;
}

struct wt_lineup wt_lineup_take(struct wt_clock_page *page)
{
    const struct wt_side_lineup empty = {
        .next_ns = WT_NEVER, .runner_ns = page->unsettled_ns, .second_runner_ns = WT_NEVER};
    struct wt_lineup lineup = {.sides = {empty, empty}};
    for (int i = 0, count = page->slot_count; i < count; i++) {
        int64_t time_ns = page->time_ns[i];
        if (time_ns == WT_NEVER)
            continue;
        struct wt_slot *slot = &page->slots[i];
        enum wt_state state = slot->state;
        if (state == WT_RUNNING)
            add_runner(&lineup.sides[slot->side], slot, wt_slot_time_ns(page, slot));
        else if (state != WT_FREE)
            add_parked(&lineup.sides[slot->side], slot, time_ns);
    }
    lineup.next_ns = WT_MIN(lineup.sides[0].next_ns, lineup.sides[1].next_ns);
    lineup.runner_ns = WT_MIN(lineup.sides[0].runner_ns, lineup.sides[1].runner_ns);
    int64_t earliest_ns = WT_MIN(lineup.runner_ns, lineup.next_ns);
    if (page->warping && lineup.runner_ns != WT_NEVER && earliest_ns > page->floor_ns)
        page->floor_ns = earliest_ns;
    return lineup;
}

/* A tie goes to the first side. */
int64_t wt_lineup_reach_ns(const struct wt_lineup *lineup, enum wt_side side)
{
    const struct wt_side_lineup *other = &lineup->sides[!side];
    return WT_MIN(other->next_ns, other->runner_ns) - (side != 0);
}

static int64_t private_horizon_ns(const struct wt_clock_page *page, const struct wt_slot *slot,
                                  int64_t horizon_ns)
{
    int64_t earliest_ns = page->unsettled_ns;
    for (int i = 0, count = page->slot_count; i < count; i++) {
        const struct wt_slot *other = &page->slots[i];
        int64_t time_ns = page->time_ns[i];
        if (time_ns >= earliest_ns || other == slot || other->side != slot->side)
            continue;
        int64_t slack_ns = slot->loose && other->pid != slot->pid ? WT_LOOSE_SLACK_NS
                           : other->woken_across                  ? wt_side_slack_ns(slot)
                                                                  : WT_SLACK_NS;
        time_ns = WT_MAX(time_ns, horizon_ns);
        if (time_ns < earliest_ns - (slack_ns - WT_SLACK_NS))
            earliest_ns = time_ns + (slack_ns - WT_SLACK_NS);
    }
    return earliest_ns;
}

static int64_t time_to_wake_other_ns(const struct wt_lineup *lineup, enum wt_side side)
{
    const struct wt_side_lineup *other = &lineup->sides[!side];
    int64_t needed_ns = other->held ? other->held->held_ns : other->next_ns;
    bool can_help = other->runner_ns == WT_NEVER && needed_ns < lineup->sides[side].next_ns &&
                    needed_ns < WT_NEVER - HEAD_START_NS;
    return can_help ? needed_ns + HEAD_START_NS : WT_NEVER;
}

/* The thread reads these without the lock. Its reach is written last: if that has passed a send of the other
 * side, the horizons have the thread that the send woke. */
static void set_horizon(const struct wt_clock_page *page, const struct wt_lineup *lineup,
                        struct wt_slot *slot, int64_t horizon_ns)
{
    slot->horizon_ns = horizon_ns;
    slot->private_horizon_ns = slot->loose || lineup->sides[slot->side].any_woken_across
                                   ? private_horizon_ns(page, slot, horizon_ns)
                                   : horizon_ns;
    slot->wake_other_ns = time_to_wake_other_ns(lineup, slot->side);
    slot->reach_ns = wt_lineup_reach_ns(lineup, slot->side);
}

void wt_lineup_set_horizons(struct wt_clock_page *page, const struct wt_lineup *lineup)
{
    for (enum wt_side which = 0; which < WT_SIDES; which++) {
        const struct wt_side_lineup *side = &lineup->sides[which];
        if (side->runner)
            set_horizon(page, lineup, side->runner, WT_MIN(side->next_ns, side->second_runner_ns));
        if (side->second_runner_ns == WT_NEVER)
            continue;
        WT_EACH_SLOT(slot, page) {
            if (slot != side->runner && slot->state == WT_RUNNING && slot->side == which)
                set_horizon(page, lineup, slot, WT_MIN(side->next_ns, side->runner_ns));
        }
    }
}
