#include "sim/clock/calibrate.h"

#include "base/memory.h"
#include "sim/clock/system.h"

#include <stdlib.h>
#include <string.h>

/* A typical round on the reference CPU: an AMD EPYC (Zen 5) at a nominal 2.6 GHz. */
#define REFERENCE_ROUND_NS 112000.0
enum { STEPS = 40000, CELLS = 2048 };

/* An interpreter's inner loop in miniature: fetch through a table, decode, branch, compute, store. Each step
 * depends on the last, so that a busy sibling thread changes its speed little, and it is in assembly so that
 * compilers and their options do not change it at all. */
static void interpret(uint32_t *cells)
{
    uint64_t value = 1, cell = 0, steps = STEPS;
    __asm__ volatile(".p2align 6\n"
                     "1: movl (%[cells],%[cell],4), %k[cell]\n"
                     "   addq %[value], %[cell]\n"
                     "   testb $3, %b[steps]\n"
                     "   jnz 2f\n"
                     "   imulq $69069, %[cell], %[value]\n"
                     "   movl %k[value], %c[spare](%[cells])\n"
                     "2: rorq $7, %[cell]\n"
                     "   xorq %[steps], %[cell]\n"
                     "   andl %[mask], %k[cell]\n"
                     "   decq %[steps]\n"
                     "   jnz 1b\n"
                     : [value] "+r"(value), [cell] "+r"(cell), [steps] "+r"(steps)
                     : [cells] "r"(cells), [mask] "i"(CELLS - 1), [spare] "i"(CELLS * sizeof *cells)
                     : "cc", "memory");
}

struct instant {
    int64_t wall_ns;
    uint64_t ticks;
};

/* Both clocks at one moment: the tightest of a few tries, in case the thread is preempted in one. */
static struct instant read_instant(void)
{
    struct instant best = {0};
    uint64_t best_spread = UINT64_MAX;
    for (int i = 0; i < 5; i++) {
        uint64_t before = wt_ticks();
        int64_t wall_ns = wt_wall_ns();
        uint64_t spread = wt_ticks() - before;
        if (spread < best_spread) {
            best_spread = spread;
            best = (struct instant){wall_ns, before + spread / 2};
        }
    }
    return best;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* The lower quartile: interruptions only add time, and a hypervisor's stolen time can be taken off the wrong
 * round. */
static int64_t typical_ns(const int64_t times_ns[WT_CALIBRATION_ROUNDS])
{
    int64_t sorted_ns[WT_CALIBRATION_ROUNDS];
    memcpy(sorted_ns, times_ns, sizeof sorted_ns);
    qsort(sorted_ns, WT_COUNT(sorted_ns), sizeof *sorted_ns, compare_times);
    return sorted_ns[WT_COUNT(sorted_ns) / 4];
}

static void run_round(struct wt_calibration *calibration)
{
    uint32_t cells[CELLS + 1];
    for (uint32_t i = 0; i < CELLS; i++)
        cells[i] = i * 2654435761U;
    int64_t start_ns = wt_system_ns(CLOCK_THREAD_CPUTIME_ID);
    interpret(cells);
    calibration->rounds_ns[calibration->round_count++ % WT_CALIBRATION_ROUNDS] =
        wt_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns - calibration->cpu_read_ns;
}

void wt_recalibrate(struct wt_calibration *calibration)
{
    run_round(calibration);
    int64_t round_ns = typical_ns(calibration->rounds_ns);
    if (round_ns > 0)
        calibration->cpu_scale = REFERENCE_ROUND_NS / round_ns;
}

void wt_calibrate(struct wt_calibration *calibration)
{
    struct instant first = read_instant();
    int64_t reads_ns[WT_CALIBRATION_ROUNDS];
    for (size_t i = 0; i < WT_COUNT(reads_ns); i++) {
        int64_t before_ns = wt_system_ns(CLOCK_THREAD_CPUTIME_ID);
        reads_ns[i] = wt_system_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
    *calibration = (struct wt_calibration){.cpu_read_ns = typical_ns(reads_ns)};
    for (int i = 1; i < WT_CALIBRATION_ROUNDS; i++)
        run_round(calibration);
    wt_recalibrate(calibration);
    struct instant last = read_instant();
    calibration->ns_per_tick = (double)(last.wall_ns - first.wall_ns) / (double)(last.ticks - first.ticks);
}
