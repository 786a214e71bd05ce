#include "sim/clock/keeper.h"
#include "base/memory.h"
#include <stdlib.h>
#include <time.h>
struct wt_keeper {
    enum wt_pace pace;
};
struct wt_keeper *wt_keeper_new(enum wt_pace pace, double host_speed, struct wt_error *err)
{
    (void)host_speed, (void)err;
    struct wt_keeper *keeper = wt_alloc(1, sizeof *keeper);
    keeper->pace = pace;
    return keeper;
}
void wt_keeper_free(struct wt_keeper *keeper)
{
    free(keeper);
}
const char *wt_keeper_address(const struct wt_keeper *keeper)
{
    (void)keeper;
    return "";
}
void wt_keeper_adopt(struct wt_keeper *keeper, pid_t child)
{
    (void)keeper, (void)child;
}
void wt_keeper_set_pace(struct wt_keeper *keeper, enum wt_pace pace)
{
    keeper->pace = pace;
}
struct wt_keeper_totals wt_keeper_totals(const struct wt_keeper *keeper)
{
    (void)keeper;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (struct wt_keeper_totals){.now_ns = now.tv_sec * 1000000000LL + now.tv_nsec, .cpu_scale = 1};
}
int wt_keeper_check(struct wt_keeper *keeper, struct wt_error *err)
{
    (void)keeper, (void)err;
    return 0;
}
