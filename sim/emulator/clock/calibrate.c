#include "sim/emulator/clock/calibrate.h"

#include "base/memory.h"
#include "sim/emulator/clock/system.h"

/* This defines the reference CPU, a core of a usual GPU server: docs/internals/clock.md says how it was
 * found. In a cloud machine with an AMD EPYC (Zen 5), a round takes 14 us with the core to itself, and 20 to
 * 24 us with its usual neighbours. */
#define REFERENCE_ROUND_NS 12500.0
#define SLOWEST_CLOCK_READ_NS 20000.0
enum { STEPS = 20000, FIRST_ROUNDS = 400, CLOCK_READS = 32 };
/* The estimate is a moving average over about this many rounds. */
#define SMOOTHING_ROUNDS 32.0

/* An interpreter's mix of loads, stores and taken branches. Like an interpreter it is limited by how many
 * instructions the core can issue; a chain of dependent steps would hardly notice a busy sibling thread. It
 * is in assembly so that compilers and their options do not change it. */
static void run_round(void)
{
    static _Alignas(64) uint32_t cells[4 * 256];
    uint64_t steps = STEPS, cell = 0, value = 0, sum = 0, mix = 0;
    __asm__ volatile(
        ".p2align 6\n"
        "1: movzbl %b[steps], %k[cell]\n"
        "   movl (%[cells],%[cell],4), %k[value]\n"
        "   addq %[value], %[sum]\n"
        "   testb $1, %b[steps]\n"
        "   jnz 2f\n"
        "   incl 1024(%[cells],%[cell],4)\n"
        "2: movl 2048(%[cells],%[cell],4), %k[value]\n"
        "   shrl $3, %k[value]\n"
        "   xorq %[value], %[mix]\n"
        "   testb $2, %b[steps]\n"
        "   jz 3f\n"
        "   movl %k[mix], 3072(%[cells],%[cell],4)\n"
        "3: decq %[steps]\n"
        "   jnz 1b\n"
        : [steps] "+D"(steps), [cell] "+a"(cell), [value] "+d"(value), [sum] "+c"(sum), [mix] "+b"(mix)
        : [cells] "S"(cells)
        : "cc", "memory");
}

static double time_round_ns(const struct wt_calibration *calibration)
{
    int64_t start_ns = wt_system_ns(CLOCK_THREAD_CPUTIME_ID);
    run_round();
    return (double)(wt_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns - calibration->cpu_read_ns);
}

/* A round that an interrupt has stretched, or that stolen time has been taken off, counts only so far. */
void wt_recalibrate(struct wt_calibration *calibration)
{
    double round_ns = time_round_ns(calibration), usual_ns = REFERENCE_ROUND_NS / calibration->cpu_scale;
    round_ns = WT_MIN(WT_MAX(round_ns, usual_ns / 2), usual_ns * 2);
    calibration->cpu_scale = REFERENCE_ROUND_NS / (usual_ns + (round_ns - usual_ns) / SMOOTHING_ROUNDS);
    calibration->total_round_ns += round_ns;
    calibration->round_count++;
}

double wt_mean_cpu_scale(const struct wt_calibration *calibration)
{
    return REFERENCE_ROUND_NS * calibration->round_count / calibration->total_round_ns;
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

void wt_calibrate(struct wt_calibration *calibration)
{
    struct instant first = read_instant();
    *calibration = (struct wt_calibration){.cpu_read_ns = WT_NEVER, .cpu_scale = 1};
    for (int i = 0; i < CLOCK_READS; i++) {
        int64_t before_ns = wt_system_ns(CLOCK_THREAD_CPUTIME_ID);
        int64_t read_ns = wt_system_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
        if (read_ns > 0)
            calibration->cpu_read_ns = WT_MIN(calibration->cpu_read_ns, read_ns);
    }
    if (calibration->cpu_read_ns > SLOWEST_CLOCK_READ_NS) {
        calibration->cpu_scale = 0;
        return;
    }
    for (int i = 0; i < FIRST_ROUNDS; i++)
        wt_recalibrate(calibration);
    struct instant last = read_instant();
    calibration->ns_per_tick = (double)(last.wall_ns - first.wall_ns) / (double)(last.ticks - first.ticks);
}
