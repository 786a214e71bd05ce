/* Work that can be counted on any machine, and that stands for a thread's CPU time. */
#ifndef WT_SIM_EMULATOR_CLOCK_COUNTS_H
#define WT_SIM_EMULATOR_CLOCK_COUNTS_H

#include <stdint.h>

/* X(id, name in results, nanoseconds on the reference CPU). validation/tools/count_fit.py fits the last. */
// clang-format off
#define WT_COUNTED_WORK(X) \
    X(PYTHON_OBJECTS, "python_objects", 429) \
    X(PYTHON_REPEATS, "python_repeats", 287) \
    X(ALLOCATIONS, "allocations", 88) \
    X(DEVICE_CALLS, "device_calls", 2270) \
    X(LOOKS, "looks", 32) \
    X(CLOCK_READS, "clock_reads", 738) \
    X(READS, "reads", 32) \
    X(SENDS, "sends", 23300) \
    X(WAKE_UPS, "wake_ups", 5620)
// clang-format on

#define WT_AS_COUNT(id, name, ns) WT_COUNT_##id,
enum wt_count { WT_COUNTED_WORK(WT_AS_COUNT) WT_COUNTS };

/* What the calling thread has done that is not in its meter yet. */
struct wt_pending_work {
    int64_t price_ps;
    int64_t counts[WT_COUNTS];
};
extern _Thread_local struct wt_pending_work wt_clock_pending __attribute__((tls_model("initial-exec")));

static inline int64_t wt_count_price_ps(enum wt_count kind)
{
#define WT_AS_PRICE(id, name, ns) (int64_t)((ns)*1000.0),
    static const int64_t PRICES_PS[] = {WT_COUNTED_WORK(WT_AS_PRICE)};
    return PRICES_PS[kind];
}

static inline void wt_count(enum wt_count kind, int64_t count)
{
    wt_clock_pending.counts[kind] += count;
    wt_clock_pending.price_ps += count * wt_count_price_ps(kind);
}

#endif
