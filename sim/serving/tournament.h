/* The least of a fixed number of keys that keep changing. Ties go to the lowest index. */
#ifndef WT_SIM_SERVING_TOURNAMENT_H
#define WT_SIM_SERVING_TOURNAMENT_H

#include <stdint.h>

struct wt_entrant {
    int64_t key;
    int32_t index;
};

/* Release it with free(tree). */
struct wt_tournament {
    struct wt_entrant *tree; /* The winner is at 1, and the entrants start at `count`. */
    int32_t count;
};

void wt_tournament_init(struct wt_tournament *tournament, int32_t count, int64_t key);
void wt_tournament_set(struct wt_tournament *tournament, int32_t index, int64_t key);
/* The least key but the winner's, or INT64_MAX. */
int64_t wt_tournament_runner_up(const struct wt_tournament *tournament);

#endif
