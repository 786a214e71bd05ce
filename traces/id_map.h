/* From a digest to a number above 0. All zeros is an empty one. */
#ifndef WT_TRACES_ID_MAP_H
#define WT_TRACES_ID_MAP_H

#include <stdint.h>

struct wt_id_map {
    void *table;
};

/* 0 if it is not there. */
int32_t wt_id_map_get(const struct wt_id_map *map, uint64_t digest);
void wt_id_map_set(struct wt_id_map *map, uint64_t digest, int32_t number);
void wt_id_map_release(struct wt_id_map *map);

#endif
