/* Graphs, built by stream capture (capture.c) and replayed (graph.c). A node keeps its work and not a price,
 * so work that depends on lengths in memory is priced afresh at each replay. */
#ifndef WT_SIM_EMULATOR_DEVICE_GRAPH_H
#define WT_SIM_EMULATOR_DEVICE_GRAPH_H

#include "sim/emulator/device/stream.h"

/* Work, or else a record of or a wait for an event outside the graph. */
struct wt_action {
    struct wt_work *work;
    CUevent event;
    bool records;
};

struct CUgraphNode_st {
    struct wt_action action;
    size_t index; /* Nodes are in an order in which they could run. */
    wt_node_list dependencies;
};

/* What a replay needs of most nodes. These lie side by side, since nodes are out of the cache by each step.
 */
struct wt_replayed {
    struct wt_work *work;
    uint32_t lane;      /* Which of the capture's streams it came from; 0 for the origin. */
    bool crosses_lanes; /* It depends on a node of another lane. */
};

struct CUgraph_st {
    int refs; /* The program's, plus executables'. */
    wt_node_list nodes;
    WT_ARRAY(struct wt_replayed) replayed; /* One for each node. */
    WT_ARRAY(struct wt_work *) user_objects;
    wt_stream_list lanes; /* The streams that took part. */
    CUcontext context;    /* The first one's. */
    uint64_t capture_id;
    CUstreamCaptureMode capture_mode;
    pthread_t capturer;
    bool invalidated;
};

struct CUgraphExec_st {
    CUgraph graph;
    wt_stream_list side_lanes;
    struct wt_mark last_launch;
};

void wt_graph_drop(CUgraph graph);
CUresult wt_graph_instantiate(CUgraph graph, CUgraphExec *exec);
/* False, changing nothing, if the two graphs differ in shape. */
bool wt_graph_update(CUgraphExec exec, CUgraph graph);
void wt_graph_exec_free(CUgraphExec exec);
CUresult wt_graph_launch(CUgraphExec exec, CUstream stream);

CUresult wt_capture_begin(CUstream stream, CUstreamCaptureMode mode);
CUresult wt_capture_end(CUstream stream, CUgraph *graph);
/* Takes over the reference to the action's work. */
CUresult wt_capture_add(CUstream stream, struct wt_action action);
CUresult wt_capture_record(CUevent event, CUstream stream);
CUresult wt_capture_join(CUstream stream, CUevent event);
/* For a call that a capture does not allow. Returns the error for that call. */
CUresult wt_capture_invalidate(CUgraph graph);
/* Invalidates the context's captures, if it has any, and then returns the error for waiting on all its
 * streams. */
CUresult wt_capture_forbid(CUcontext context);
/* The same for a call that a replay would not repeat, such as an allocation. The modes of the captures and of
 * the calling thread say which captures object. */
CUresult wt_capture_forbid_unsafe_call(void);
/* The same for asking after an event that was last recorded in a capture. */
CUresult wt_capture_forbid_event(CUevent event);
/* Sets the calling thread's mode, and returns the one before. Needs no lock. */
CUstreamCaptureMode wt_capture_exchange_mode(CUstreamCaptureMode mode);
/* The legacy stream would have to wait for a blocking stream that is capturing, so it is unusable meanwhile.
 * Returns such a capture, or NULL. */
CUgraph wt_capture_blocking(CUstream stream);

#endif
