/* What a run spools in place of a timeline's records, for a reader that needs each op in full. */
#ifndef WT_TRACES_OP_RECORD_H
#define WT_TRACES_OP_RECORD_H

#include "traces/timeline.h"

struct wt_length_sums {
    int64_t sequences, query_tokens, context_tokens;
};

struct wt_op_record {
    struct wt_timeline_record timed; /* Without a shape. */
    uint64_t serial;                 /* The process launched its ops in this order. */
    int64_t launch_ns;               /* The same for all ops of one graph. */
    int64_t host_ns;                 /* The launching thread's work so far, without its waits. */
    int64_t price_ns;
    struct wt_op op; /* Attention has no sequences. These sum them up: */
    struct wt_length_sums decodes, prefills;
    int32_t longest_query_tokens;
};

/* It is given the spool once the run's processes have ended. */
struct wt_op_reader {
    int (*read)(void *context, const struct wt_timeline_source *source, struct wt_error *err);
    void *context;
};

#endif
