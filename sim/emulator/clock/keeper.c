#include "sim/emulator/clock/keeper.h"

#include "base/memory.h"
#include "sim/emulator/clock/links.h"
#include "sim/emulator/clock/outlook.h"
#include "sim/emulator/clock/scheduler.h"
#include "sim/emulator/clock/stall.h"
#include "sim/emulator/clock/stamps.h"
#include "sim/emulator/clock/watchdog.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Computing must take some time, or a loop that waits for a store without making any call would never end. */
#define FASTEST_HOST 1000.0

/* Nothing here has a name in the file system, so nothing outlives the processes that use it. */
struct wt_keeper {
    struct wt_clock_page *page;
    int memory, events, listener;
    struct wt_watchdog *watchdog;
    struct wt_stall stall;
    struct wt_survey survey;
    char address[64];
};

static bool map_page(struct wt_keeper *keeper)
{
    keeper->memory = memfd_create("warptime-clock", MFD_CLOEXEC);
    if (keeper->memory < 0 || fchmod(keeper->memory, 0600) || ftruncate(keeper->memory, sizeof *keeper->page))
        return false;
    void *page = mmap(NULL, sizeof *keeper->page, PROT_READ | PROT_WRITE, MAP_SHARED, keeper->memory, 0);
    keeper->page = page == MAP_FAILED ? NULL : page;
    snprintf(keeper->address, sizeof keeper->address, "/proc/%d/fd/%d", getpid(), keeper->memory);
    return keeper->page;
}

/* An epoll descriptor cannot be opened through /proc, so it is passed over a socket. Binding to no name makes
 * the kernel choose an abstract one. */
static bool open_events(struct wt_keeper *keeper)
{
    struct wt_clock_page *page = keeper->page;
    keeper->events = epoll_create1(EPOLL_CLOEXEC);
    keeper->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    page->events_address.sun_family = AF_UNIX;
    page->events_address_size = sizeof page->events_address;
    return keeper->events >= 0 && keeper->listener >= 0 &&
           bind(keeper->listener, (struct sockaddr *)&page->events_address,
                sizeof page->events_address.sun_family) == 0 &&
           getsockname(keeper->listener, (struct sockaddr *)&page->events_address,
                       &page->events_address_size) == 0 &&
           listen(keeper->listener, SOMAXCONN) == 0;
}

static void fill_page(struct wt_clock_page *page, const struct wt_calibration *calibration, double host_speed)
{
    page->launcher = getpid();
    page->calibration = *calibration;
    page->host_scale = 1 / WT_MIN(host_speed, FASTEST_HOST);
    page->unsettled_ns = WT_NEVER;
    const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI};
    int64_t *offsets_ns = page->clock_offset_ns;
    for (size_t i = 0; i < WT_COUNT(clocks); i++)
        offsets_ns[clocks[i]] = wt_system_ns(clocks[i]) - wt_wall_ns();
    offsets_ns[CLOCK_REALTIME_COARSE] = offsets_ns[CLOCK_REALTIME_ALARM] = offsets_ns[CLOCK_REALTIME];
    offsets_ns[CLOCK_BOOTTIME_ALARM] = offsets_ns[CLOCK_BOOTTIME];
    page->layout = WT_PAGE_LAYOUT;
}

static int set_up(struct wt_keeper *keeper, double host_speed, struct wt_error *err)
{
    if (!(host_speed > 0))
        return wt_bad_input(err, "the host speed must be above 0, not %g", host_speed);
    if (wt_inspect_task(gettid()).stack == 0)
        return wt_fail(err, "cannot create the run's clock: it needs /proc");
    struct wt_calibration calibration;
    wt_calibrate(&calibration);
    if (calibration.cpu_scale == 0)
        return wt_fail(err, "cannot create the run's clock: this system's thread CPU clock is too coarse");
    if (map_page(keeper) && open_events(keeper)) {
        fill_page(keeper->page, &calibration, host_speed);
        wt_links_add_inherited(keeper->page);
        wt_stamps_start(keeper->page, keeper->address);
        keeper->watchdog = wt_watchdog_start(keeper->page, keeper->events, keeper->listener);
    }
    return keeper->watchdog ? 0 : wt_fail(err, "cannot create the run's clock: %s", strerror(errno));
}

struct wt_keeper *wt_keeper_new(enum wt_pace pace, double host_speed, struct wt_error *err)
{
    struct wt_keeper *keeper = wt_alloc(1, sizeof *keeper);
    keeper->memory = keeper->events = keeper->listener = -1;
    if (set_up(keeper, host_speed, err)) {
        wt_keeper_free(keeper);
        return NULL;
    }
    wt_keeper_set_pace(keeper, pace);
    return keeper;
}

void wt_keeper_free(struct wt_keeper *keeper)
{
    if (!keeper)
        return;
    wt_watchdog_stop(keeper->watchdog);
    if (keeper->page) {
        struct wt_board board = wt_board_lock(keeper->page, gettid());
        wt_scheduler_orphan(&board);
        wt_board_unlock(&board);
        munmap(keeper->page, sizeof *keeper->page);
    }
    const int fds[] = {keeper->memory, keeper->events, keeper->listener};
    for (size_t i = 0; i < WT_COUNT(fds); i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    free(keeper);
}

void wt_keeper_count_host_time(struct wt_keeper *keeper)
{
    keeper->page->counts_host_time = true;
}

void wt_keeper_split(struct wt_keeper *keeper)
{
    keeper->page->has_sides = true;
}

const char *wt_keeper_address(const struct wt_keeper *keeper)
{
    return keeper->address;
}

void wt_keeper_adopt(struct wt_keeper *keeper, pid_t child)
{
    struct wt_board board = wt_board_lock(keeper->page, gettid());
    struct wt_slot *slot = wt_board_add_process(&board, child, wt_scheduler_present(&board));
    if (slot && keeper->page->has_sides)
        slot->side = WT_SIDE_FRONT;
    wt_scheduler_set_horizons(&board);
    wt_board_unlock(&board);
}

void wt_keeper_set_pace(struct wt_keeper *keeper, enum wt_pace pace)
{
    struct wt_board board = wt_board_lock(keeper->page, gettid());
    wt_scheduler_set_pace(&board, pace == WT_PACE_WARP);
    wt_board_unlock(&board);
}

void wt_keeper_warp_from(struct wt_keeper *keeper, int64_t time_ns)
{
    struct wt_board board = wt_board_lock(keeper->page, gettid());
    wt_scheduler_warp_from(&board, time_ns);
    wt_board_unlock(&board);
}

struct wt_keeper_totals wt_keeper_totals(const struct wt_keeper *keeper)
{
    struct wt_clock_page *page = keeper->page;
    struct wt_board board = wt_board_lock(page, gettid());
    wt_scheduler_set_horizons(&board); /* Raises the floor. */
    struct wt_keeper_totals totals = {
        .now_ns = page->warping ? page->floor_ns : wt_scheduler_present(&board),
        .host_cpu_ns = page->retired_host_ns,
        .program_cpu_ns = page->retired_program_ns,
        .own_cpu_ns = page->retired_own_ns,
        .cpu_scale = wt_mean_cpu_scale(&page->calibration),
    };
    WT_EACH_SLOT(slot, page) {
        if (slot->state != WT_FREE) {
            totals.host_cpu_ns += slot->meter.host_ns;
            totals.program_cpu_ns += slot->meter.program_ns;
            totals.own_cpu_ns += slot->meter.own_ns;
        }
    }
    wt_board_unlock(&board);
    return totals;
}

wt_processes_work wt_keeper_work(const struct wt_keeper *keeper)
{
    wt_processes_work processes = {0};
    WT_EACH_SLOT(slot, keeper->page) {
        if (slot->state == WT_FREE)
            continue;
        size_t place = 0;
        while (place < processes.count && processes.items[place].pid != slot->pid)
            place++;
        if (place == processes.count)
            WT_PUSH(processes, (struct wt_process_work){.pid = slot->pid});
        processes.items[place].measured_ns += slot->meter.measured_ns;
        for (int i = 0; i < WT_COUNTS; i++)
            processes.items[place].counts[i] += slot->meter.counts[i];
    }
    return processes;
}

int wt_keeper_check(struct wt_keeper *keeper, struct wt_error *err)
{
    return wt_stall_check(&keeper->stall, keeper->page, err);
}

enum wt_outlook wt_keeper_survey(struct wt_keeper *keeper)
{
    return wt_survey_take(&keeper->survey, keeper->page, wt_keeper_totals(keeper).now_ns);
}

enum wt_outlook wt_keeper_outlook(const struct wt_keeper *keeper, pid_t tid)
{
    for (int i = 0; i < keeper->survey.count; i++)
        if (keeper->survey.threads[i].tid == tid)
            return keeper->survey.threads[i].outlook;
    return WT_OUTLOOK_BLOCKED;
}
