#include "model/schedule.h"

#include "base/memory.h"
#include "model/peaks.h"

/* Starting and finishing a tile takes about as long as this many blocks. It only ranks loads here. */
static const double tile_overhead_blocks = 1.5;

static int class_of(double blocks)
{
    uint64_t quarters = (uint64_t)(4 * WT_MIN(WT_MAX(blocks, 1), 0x1p16 - 1));
    int doublings = 61 - __builtin_clzll(quarters);
    return 4 * doublings + (int)(quarters >> doublings & 3);
}

void wt_schedule_add(struct wt_schedule *schedule, double tiles, double blocks_each)
{
    struct wt_tile_class *class = &schedule->classes[class_of(blocks_each)];
    class->tiles += tiles;
    class->blocks += tiles * blocks_each;
    schedule->tiles += tiles;
    schedule->blocks += tiles * blocks_each;
}

static double work(struct wt_sm_load load)
{
    return load.blocks + tile_overhead_blocks * load.tiles;
}

/* The larger of two bounds, which a longest-first scheduler comes close to. Some SM has at least the average
 * load. And of the n longest tiles, some SM has ceil(n / sms), none shorter than the nth: this gives the
 * longest single tile, and whole waves when the tiles are equal. */
struct wt_sm_load wt_schedule_busiest(const struct wt_schedule *schedule, int sms)
{
    struct wt_sm_load average = {schedule->tiles / sms, schedule->blocks / sms, 1}, busiest = average;
    double longer_tiles = 0;
    for (int i = WT_SCHEDULE_CLASSES - 1; i >= 0; i--) {
        const struct wt_tile_class *class = &schedule->classes[i];
        if (class->tiles == 0)
            continue;
        longer_tiles += class->tiles;
        double waves = wt_divide_up(longer_tiles, sms);
        struct wt_sm_load load = {waves, waves * class->blocks / class->tiles, 1};
        if (work(load) > work(busiest))
            busiest = load;
    }
    busiest.balance = schedule->tiles > 0 ? work(average) / work(busiest) : 0;
    return busiest;
}
