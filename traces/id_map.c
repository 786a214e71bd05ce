#include "traces/id_map.h"

#include <glib.h>

/* NOLINTBEGIN(performance-no-int-to-ptr): GLib holds integers as pointers. */
int32_t wt_id_map_get(const struct wt_id_map *map, uint64_t digest)
{
    return map->table ? GPOINTER_TO_INT(g_hash_table_lookup(map->table, GSIZE_TO_POINTER(digest))) : 0;
}

void wt_id_map_set(struct wt_id_map *map, uint64_t digest, int32_t number)
{
    if (!map->table)
        map->table = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(map->table, GSIZE_TO_POINTER(digest), GINT_TO_POINTER(number));
}
/* NOLINTEND(performance-no-int-to-ptr) */

void wt_id_map_release(struct wt_id_map *map)
{
    if (map->table)
        g_hash_table_destroy(map->table);
}
