/* The lock on a run's page, and the upkeep of its slots. Used by the launcher and by the run's threads. */
#ifndef WT_SIM_EMULATOR_CLOCK_BOARD_H
#define WT_SIM_EMULATOR_CLOCK_BOARD_H

#include "sim/emulator/clock/page.h"

/* A page while its lock is held. */
struct wt_board {
    struct wt_clock_page *page;
    int sleeper_count; /* Threads are woken after unlocking, or they would at once block on the lock. */
    struct wt_slot *sleepers[8];
};

struct wt_board wt_board_lock(struct wt_clock_page *page, pid_t tid);
void wt_board_unlock(struct wt_board *board);

#define WT_EACH_SLOT(slot, page)                                                                             \
    for (struct wt_slot *slot = (page)->slots, *end = slot + (page)->slot_count; slot < end; slot++)

static inline int wt_slot_index(const struct wt_clock_page *page, const struct wt_slot *slot)
{
    return (int)(slot - page->slots);
}

/* A running thread's time, as far as others can tell. */
static inline int64_t wt_slot_time_ns(const struct wt_clock_page *page, const struct wt_slot *slot)
{
    int64_t bound_ns = page->time_ns[wt_slot_index(page, slot)], read_ns = slot->meter.time_ns;
    return bound_ns > read_ns ? bound_ns : read_ns;
}

/* A running slot. NULL if there is no room. */
struct wt_slot *wt_board_add(struct wt_board *board, pid_t pid, pid_t tid, int64_t time_ns);
/* The slot of a process's main thread, which its parent and itself both ask for, in either order. NULL if
 * that thread has ended and others go on. */
struct wt_slot *wt_board_add_process(struct wt_board *board, pid_t pid, int64_t time_ns);
/* Needs no lock. */
bool wt_board_has_process(struct wt_clock_page *page, pid_t pid);
void wt_board_remove(struct wt_board *board, struct wt_slot *slot);

void wt_board_set(struct wt_board *board, struct wt_slot *slot, enum wt_state state, int64_t time_ns);
void wt_board_set_key(struct wt_board *board, struct wt_slot *slot, uint64_t key);
/* Makes a parked thread look at its slot. */
void wt_board_wake(struct wt_board *board, struct wt_slot *slot);

#endif
