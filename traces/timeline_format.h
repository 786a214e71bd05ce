/* What timeline.c asks of a file format. */
#ifndef WT_TRACES_TIMELINE_FORMAT_H
#define WT_TRACES_TIMELINE_FORMAT_H

#include "traces/timeline.h"

#include <stdio.h>

/* One stream of one process on one GPU. Tracks, and pairs of a GPU and a process, are numbered from 0 in
 * order of appearance. */
struct wt_timeline_track {
    uint32_t id, group;
    int32_t pid;
    uint32_t stream;
    uint16_t gpu;
    bool starts_group;
};

struct wt_timeline_file {
    FILE *stream;
    const char *gpu_id;
    char **names; /* Valid UTF-8. A format may replace them with its own spelling. */
    size_t name_count;
    uint64_t op_count; /* Written so far. */
};

/* A track is announced before its first op. A record's indexes are checked, and its times are from the
 * origin.
 */
struct wt_timeline_format {
    void (*begin)(struct wt_timeline_file *file);
    void (*track)(struct wt_timeline_file *file, const struct wt_timeline_track *track);
    void (*op)(struct wt_timeline_file *file, const struct wt_timeline_track *track,
               const struct wt_timeline_record *record);
    void (*end)(struct wt_timeline_file *file);
};

extern const struct wt_timeline_format wt_timeline_msgpack, wt_timeline_perfetto;

#endif
