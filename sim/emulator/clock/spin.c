#include "sim/emulator/clock/spin.h"

#include "base/memory.h"

/* A spinner looks again after a sixteenth of the time that it has spun, within these bounds. */
#define SHORTEST_PAUSE_NS (5 * WT_MICROSECOND)
#define LONGEST_PAUSE_NS (5 * WT_MILLISECOND)
/* One that trusts its informants looks this long after its last look if anyone has worked, or if none has. */
#define TRUSTING_STIRRED_NS (2 * WT_MILLISECOND)
#define TRUSTING_PAUSE_NS (20 * WT_MILLISECOND)
/* Trust rises by one with each spin that an informant ends. */
enum { ENOUGH_TRUST = 4, MOST_TRUST = 12, TRUST_LOST = 6 };

static bool is_trusting(const struct wt_spin *spin)
{
    return spin->trust >= ENOUGH_TRUST;
}

static bool is_informant(const struct wt_spin *spin, uint64_t birth)
{
    return spin->informants[0] == birth || spin->informants[1] == birth;
}

static bool stir_one(struct wt_board *board, struct wt_slot *slot, const struct wt_slot *by,
                     enum wt_stir stir, int64_t time_ns)
{
    struct wt_spin *spin = &slot->spin;
    bool tells = stir == WT_STIR_TELLING;
    bool is_prompt = !is_trusting(spin) || (tells && (is_informant(spin, by->birth) || by->pid == slot->pid));
    int64_t looked_ns = slot->meter.time_ns, was_ns = board->page->time_ns[wt_slot_index(board->page, slot)];
    int64_t due_ns = is_prompt ? time_ns : WT_MAX(time_ns, looked_ns + TRUSTING_STIRRED_NS);
    due_ns = WT_MAX(looked_ns, WT_MIN(due_ns, spin->limit_ns));
    /* A look that is due earlier would see stores that were made after its time, so it is put off. But only
     * once, or threads that work side by side would put it off until they had all finished. */
    bool moves = due_ns < was_ns || (!spin->stirrer && was_ns < time_ns);
    if (moves)
        wt_board_set(board, slot, WT_WAITING, due_ns);
    if (moves || (is_prompt && tells && !spin->was_told && is_informant(spin, by->birth))) {
        spin->stirrer = by->birth;
        spin->was_told = is_prompt && tells;
        spin->was_prompt = is_prompt;
    }
    return (moves ? due_ns : was_ns) <= time_ns;
}

bool wt_spin_stir(struct wt_board *board, const struct wt_slot *by, enum wt_stir stir, int64_t time_ns)
{
    struct wt_clock_page *page = board->page;
    bool any_is_due = false;
    if (!page->warping || !wt_has_waiters(page, WT_KEY_SPIN))
        return false;
    for (int i = 0, count = page->slot_count; i < count; i++)
        if (page->key[i] == WT_KEY_SPIN && page->slots[i].state == WT_WAITING &&
            page->slots[i].side == by->side)
            any_is_due |= stir_one(board, &page->slots[i], by, stir, time_ns);
    return any_is_due;
}

int64_t wt_spin_begin_pause(struct wt_slot *slot, int64_t now_ns, int64_t spun_ns, int64_t ready_ns)
{
    struct wt_spin *spin = &slot->spin;
    int64_t pause_ns = is_trusting(spin) ? TRUSTING_PAUSE_NS
                                         : WT_MIN(WT_MAX(spun_ns / 16, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    spin->limit_ns = ready_ns > now_ns ? ready_ns : WT_NEVER;
    spin->stirrer = 0;
    spin->was_told = spin->was_prompt = false;
    return WT_MIN(now_ns + pause_ns, spin->limit_ns);
}

void wt_spin_learn(struct wt_slot *slot)
{
    struct wt_spin *spin = &slot->spin;
    if (!spin->was_prompt) {
        spin->trust = WT_MAX(spin->trust - TRUST_LOST, 0);
    } else if (spin->was_told) {
        if (is_informant(spin, spin->stirrer))
            spin->trust = WT_MIN(spin->trust + 1, MOST_TRUST);
        if (spin->informants[0] != spin->stirrer && !is_trusting(spin)) {
            spin->informants[1] = spin->informants[0];
            spin->informants[0] = spin->stirrer;
        }
    }
}
