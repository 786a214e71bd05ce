#include "sim/emulator/clock/board.h"

#include "sim/emulator/clock/lock.h"

struct wt_board wt_board_lock(struct wt_clock_page *page, pid_t tid)
{
    wt_lock(&page->lock, tid);
    return (struct wt_board){.page = page};
}

static void wake_sleepers(struct wt_board *board)
{
    for (int i = 0; i < board->sleeper_count; i++)
        wt_futex_wake(&board->sleepers[i]->wakeups);
    board->sleeper_count = 0;
}

void wt_board_unlock(struct wt_board *board)
{
    wt_unlock(&board->page->lock);
    wake_sleepers(board);
}

void wt_board_wake(struct wt_board *board, struct wt_slot *slot)
{
    /* A thread that is not yet parked will see the new value in its futex call. */
    slot->wakeups++;
    if (slot->phase != WT_PARKED)
        return;
    if (board->sleeper_count == sizeof board->sleepers / sizeof board->sleepers[0])
        wake_sleepers(board);
    board->sleepers[board->sleeper_count++] = slot;
}

void wt_board_set(struct wt_board *board, struct wt_slot *slot, enum wt_state state, int64_t time_ns)
{
    board->page->time_ns[wt_slot_index(board->page, slot)] = time_ns;
    atomic_store_explicit(&slot->state, state, memory_order_release);
}

void wt_board_set_key(struct wt_board *board, struct wt_slot *slot, uint64_t key)
{
    struct wt_clock_page *page = board->page;
    volatile uint64_t *place = &page->key[wt_slot_index(page, slot)];
    uint64_t old = *place;
    if (key != WT_KEY_NONE)
        page->waiters[wt_bucket(key)]++;
    *place = key;
    if (old != WT_KEY_NONE)
        page->waiters[wt_bucket(old)]--;
}

static const struct wt_slot *find_process(struct wt_clock_page *page, pid_t pid)
{
    WT_EACH_SLOT(slot, page) {
        if (slot->state != WT_FREE && slot->pid == pid)
            return slot;
    }
    return NULL;
}

struct wt_slot *wt_board_add(struct wt_board *board, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct wt_clock_page *page = board->page;
    int index = 0;
    while (index < page->slot_count && page->slots[index].state != WT_FREE)
        index++;
    if (index == WT_SLOTS) {
        page->overflowed = true;
        return NULL;
    }
    const struct wt_slot *sibling = find_process(page, pid);
    struct wt_slot *slot = &page->slots[index];
    *slot = (struct wt_slot){
        .side = sibling ? sibling->side : WT_SIDE_BACK,
        .pid = pid,
        .tid = tid,
        .birth = ++page->tickets,
        .stale = !page->warping,
        .attention = true,
        .meter.time_ns = time_ns,
    };
    page->time_ns[index] = WT_NEVER;
    if (index == page->slot_count)
        page->slot_count++;
    wt_board_set(board, slot, WT_RUNNING, time_ns);
    return slot;
}

bool wt_board_has_process(struct wt_clock_page *page, pid_t pid)
{
    return find_process(page, pid);
}

struct wt_slot *wt_board_add_process(struct wt_board *board, pid_t pid, int64_t time_ns)
{
    board->page->idleness = 0;
    WT_EACH_SLOT(slot, board->page) {
        if (slot->state != WT_FREE && slot->pid == pid && slot->tid == pid)
            return slot;
    }
    return wt_board_has_process(board->page, pid) ? NULL : wt_board_add(board, pid, pid, time_ns);
}

void wt_board_remove(struct wt_board *board, struct wt_slot *slot)
{
    struct wt_clock_page *page = board->page;
    page->retired_host_ns += slot->meter.host_ns;
    page->retired_program_ns += slot->meter.program_ns;
    page->retired_own_ns += slot->meter.own_ns;
    wt_board_set_key(board, slot, WT_KEY_NONE);
    wt_board_set(board, slot, WT_FREE, WT_NEVER);
    while (page->slot_count > 0 && page->slots[page->slot_count - 1].state == WT_FREE)
        page->slot_count--;
}
