#include "sim/emulator/device/fold.h"

#include "base/memory.h"
#include "sim/emulator/clock/clock.h"
#include "sim/emulator/clock/counts.h"
#include "sim/emulator/device/ledger.h"

#include <stdatomic.h>
#include <string.h>

static struct note {
    struct note *next;
    size_t bytes;
    char id[];
} * _Atomic notes;

int wt_fold(void)
{
    return wt_ledger_setup(wt_ledger_attached())->fold;
}

void wt_fold_note_id(const void *id, size_t bytes)
{
    struct note *note = wt_alloc(1, sizeof *note + bytes);
    note->bytes = bytes;
    memcpy(note->id, id, bytes);
    while (!atomic_compare_exchange_weak(&notes, &note->next, note))
        continue;
}

int wt_fold_of_id(const void *id, size_t bytes)
{
    for (const struct note *note = notes; note; note = note->next)
        if (note->bytes == bytes && memcmp(note->id, id, bytes) == 0)
            return wt_fold();
    return 1;
}

void wt_fold_charge_sends(int count)
{
    wt_clock_charge_ns(count * wt_count_price_ps(WT_COUNT_SENDS) / 1000);
}
