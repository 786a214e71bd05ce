#include "sim/emulator/device/graph.h"

#include <stdlib.h>

static WT_ARRAY(CUgraph) open_captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static void add_once(wt_node_list *list, CUgraphNode node)
{
    WT_EACH(known, *list)
        if (*known == node)
            return;
    WT_PUSH(*list, node);
}

static void enlist(CUstream stream, CUgraph graph)
{
    stream->capture = graph;
    stream->frontier.count = 0;
    WT_PUSH(graph->lanes, stream);
}

CUresult wt_capture_begin(CUstream stream, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    if (stream == stream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph graph = wt_alloc(1, sizeof *graph);
    graph->refs = 1;
    graph->context = stream->context;
    graph->capture_id = ++last_id;
    graph->capture_mode = mode;
    graph->capturer = pthread_self();
    WT_PUSH(open_captures, graph);
    enlist(stream, graph);
    return CUDA_SUCCESS;
}

/* Whether the origin stream has waited for all that was captured on the others. */
static bool is_joined(CUgraph graph)
{
    bool *awaited = wt_alloc(graph->nodes.count, sizeof *awaited), joined = true;
    WT_EACH(node, graph->lanes.items[0]->frontier)
        awaited[(*node)->index] = true;
    for (size_t i = graph->nodes.count; i-- > 0;) {
        joined &= awaited[i];
        WT_EACH(dependency, graph->nodes.items[i]->dependencies)
            awaited[(*dependency)->index] = true;
    }
    free(awaited);
    return joined;
}

CUresult wt_capture_end(CUstream stream, CUgraph *out)
{
    CUgraph graph = stream->capture;
    if (!graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (stream != graph->lanes.items[0])
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    CUresult result = graph->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                      : is_joined(graph) ? CUDA_SUCCESS
                                         : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    WT_EACH(lane, graph->lanes)
        (*lane)->capture = NULL;
    WT_EACH(open, open_captures)
        if (*open == graph)
            *open = open_captures.items[--open_captures.count];
    if (out)
        *out = result ? NULL : graph;
    if (result || !out)
        wt_graph_drop(graph);
    return result;
}

CUresult wt_capture_add(CUstream stream, struct wt_action action)
{
    CUgraph graph = stream->capture;
    if (graph->invalidated) {
        wt_work_drop(action.work);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    CUgraphNode node = wt_alloc(1, sizeof *node);
    node->action = action;
    if (action.event)
        action.event->refs++;
    node->index = graph->nodes.count;
    node->dependencies = stream->frontier;
    struct wt_replayed replayed = {.work = action.work};
    while (graph->lanes.items[replayed.lane] != stream)
        replayed.lane++;
    WT_EACH(dependency, node->dependencies)
        replayed.crosses_lanes |= graph->replayed.items[(*dependency)->index].lane != replayed.lane;
    WT_PUSH(graph->replayed, replayed);
    stream->frontier = (wt_node_list){0};
    WT_PUSH(stream->frontier, node);
    WT_PUSH(graph->nodes, node);
    return CUDA_SUCCESS;
}

CUresult wt_capture_record(CUevent event, CUstream stream)
{
    event->capture_id = stream->capture->capture_id;
    event->frontier.count = 0;
    WT_EACH(node, stream->frontier)
        WT_PUSH(event->frontier, *node);
    return CUDA_SUCCESS;
}

/* NULL once that capture has ended. */
static CUgraph capture_of(CUevent event)
{
    WT_EACH(open, open_captures)
        if ((*open)->capture_id == event->capture_id)
            return *open;
    return NULL;
}

CUresult wt_capture_forbid_event(CUevent event)
{
    if (!event->capture_id)
        return CUDA_SUCCESS;
    CUgraph graph = capture_of(event);
    if (graph)
        graph->invalidated = true;
    return CUDA_ERROR_CAPTURED_EVENT;
}

CUresult wt_capture_join(CUstream stream, CUevent event)
{
    CUgraph graph = capture_of(event);
    WT_REQUIRE(graph);
    if (stream == stream->context->legacy_stream || (stream->capture && stream->capture != graph)) {
        graph->invalidated = true;
        return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_MERGE : CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    if (!stream->capture)
        enlist(stream, graph);
    WT_EACH(node, event->frontier)
        add_once(&stream->frontier, *node);
    return CUDA_SUCCESS;
}

CUresult wt_capture_invalidate(CUgraph graph)
{
    graph->invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult wt_capture_forbid(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    WT_EACH(open, open_captures)
        if ((*open)->context == context)
            result = wt_capture_invalidate(*open);
    return result;
}

static bool objects_to_unsafe_calls(CUgraph graph)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (pthread_equal(graph->capturer, pthread_self()))
        return graph->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           graph->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult wt_capture_forbid_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    WT_EACH(open, open_captures)
        if (objects_to_unsafe_calls(*open))
            result = wt_capture_invalidate(*open);
    return result;
}

CUstreamCaptureMode wt_capture_exchange_mode(CUstreamCaptureMode mode)
{
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = mode;
    return previous;
}

CUgraph wt_capture_blocking(CUstream stream)
{
    if (stream != stream->context->legacy_stream)
        return NULL;
    WT_EACH(open, open_captures)
        WT_EACH(lane, (*open)->lanes)
            if ((*lane)->context == stream->context && !((*lane)->flags & CU_STREAM_NON_BLOCKING))
                return *open;
    return NULL;
}
