#include "sim/emulator/run/gather.h"

#include "sim/emulator/run/session.h"
#include "sim/emulator/run/tree.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int64_t PERIOD_NS = 500000000;

/* The lines of /proc/stat are "cpuN USER NICE SYSTEM ...". */
static void read_busy_ticks(int64_t ticks[CPU_SETSIZE])
{
    FILE *file = fopen("/proc/stat", "re");
    char line[256];
    while (file && fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0) {
        char *at;
        unsigned long core = strtoul(line + 3, &at, 10);
        if (!isdigit((unsigned char)line[3]) || core >= CPU_SETSIZE)
            continue;
        ticks[core] = 0;
        for (int field = 0; field < 3; field++)
            ticks[core] += strtoll(at, &at, 10);
    }
    if (file)
        fclose(file);
}

/* Of the cores that the launcher may use, but for `except`. -1 if there is none. */
static int idlest_core(const int64_t *ticks, int except)
{
    cpu_set_t allowed;
    int best = -1;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return -1;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (core != except && CPU_ISSET(core, &allowed) && (best < 0 || ticks[core] < ticks[best]))
            best = core;
    return best;
}

/* Since the last look, for each core. Returns the run's own. */
static int64_t take_ticks_of_others(struct wt_gathering *gathering, int64_t ticks[CPU_SETSIZE])
{
    int64_t front = wt_tree_cpu_ticks(true) - gathering->front_ticks;
    int64_t back = wt_tree_cpu_ticks(false) - gathering->back_ticks;
    gathering->front_ticks += front;
    gathering->back_ticks += back;
    read_busy_ticks(ticks);
    for (int core = 0; core < CPU_SETSIZE; core++) {
        ticks[core] -= gathering->busy_ticks[core];
        gathering->busy_ticks[core] += ticks[core];
    }
    ticks[gathering->front_core] -= front;
    ticks[gathering->back_core] -= back;
    return front + back;
}

void wt_gather(struct wt_gathering *gathering)
{
    int64_t now_ns = wt_monotonic_ns();
    if (now_ns < gathering->next_ns)
        return;
    int64_t others[CPU_SETSIZE] = {0}, ours = take_ticks_of_others(gathering, others);
    bool is_first = !gathering->looked_ns;

    /* At first, the kernel has just found the launcher a core that was free. */
    int back = is_first ? sched_getcpu() : gathering->back_core, idlest = idlest_core(others, back);
    if (back < 0 || back >= CPU_SETSIZE)
        return;
    if (!is_first && idlest >= 0 && others[back] > ours / 4 && others[idlest] < others[back] / 2)
        back = idlest;

    int64_t busy = (now_ns - gathering->looked_ns) * sysconf(_SC_CLK_TCK) / 1000000000 / 2;
    int front = gathering->front_core;
    if (is_first || front == back || others[front] > busy)
        front = idlest_core(others, back);
    if (!gathering->has_sides || front < 0 || (!is_first && others[front] > busy))
        front = back;

    wt_tree_pin(front, back); /* Again each time, for processes that have started since. */
    gathering->front_core = front;
    gathering->back_core = back;
    gathering->looked_ns = now_ns;
    /* Uneven, so that two runs on one core do not keep leaving it together. */
    gathering->next_ns = now_ns + PERIOD_NS + now_ns % 1000 * (PERIOD_NS / 1000);
}
