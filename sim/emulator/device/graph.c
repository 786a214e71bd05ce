#include "sim/emulator/device/graph.h"

#include "model/gpu/libraries.h"
#include "sim/emulator/device/memory.h"

#include <stdlib.h>

void wt_graph_drop(CUgraph graph)
{
    if (--graph->refs)
        return;
    WT_EACH(node, graph->nodes) {
        wt_work_drop((*node)->action.work);
        wt_event_drop((*node)->action.event);
        free((*node)->dependencies.items);
        free(*node);
    }
    WT_EACH(object, graph->user_objects)
        wt_work_drop(*object);
    free(graph->user_objects.items);
    free(graph->nodes.items);
    free(graph->replayed.items);
    free(graph->lanes.items);
    free(graph);
}

/* The driver takes whole pages for executables, and keeps those of a destroyed one for the next. */
static CUresult take_memory(CUcontext context, int64_t bytes)
{
    int64_t lacking_bytes = WT_MAX(context->graph_bytes + bytes - context->graph_pool_bytes, 0);
    int64_t more_bytes = (lacking_bytes + WT_PAGE_BYTES - 1) / WT_PAGE_BYTES * WT_PAGE_BYTES;
    if (more_bytes && !wt_ledger_take_memory(wt_ledger_attached(), context->gpu, more_bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->graph_pool_bytes += more_bytes;
    context->graph_bytes += bytes;
    return CUDA_SUCCESS;
}

/* A graph cannot change once it is captured, so an executable shares it. */
CUresult wt_graph_instantiate(CUgraph graph, CUgraphExec *exec)
{
    WT_TRY(take_memory(graph->context, wt_graph_bytes((int64_t)graph->nodes.count)));
    graph->refs++;
    *exec = wt_duplicate(&(struct CUgraphExec_st){.graph = graph}, sizeof **exec);
    return CUDA_SUCCESS;
}

bool wt_graph_update(CUgraphExec exec, CUgraph graph)
{
    CUgraph old = exec->graph;
    if (old->nodes.count != graph->nodes.count)
        return false;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const wt_node_list *before = &old->nodes.items[i]->dependencies;
        const wt_node_list *after = &graph->nodes.items[i]->dependencies;
        if (before->count != after->count)
            return false;
        for (size_t j = 0; j < after->count; j++)
            if (before->items[j]->index != after->items[j]->index)
                return false;
    }
    graph->refs++;
    exec->graph = graph;
    wt_graph_drop(old);
    return true;
}

void wt_graph_exec_free(CUgraphExec exec)
{
    WT_EACH(lane, exec->side_lanes)
        (*lane)->destroyed = true;
    free(exec->side_lanes.items);
    /* A reset of the context may have given it back already. */
    int64_t bytes = wt_graph_bytes((int64_t)exec->graph->nodes.count);
    CUcontext context = exec->graph->context;
    context->graph_bytes = WT_MAX(context->graph_bytes - bytes, 0);
    wt_graph_drop(exec->graph);
    free(exec);
}

static void replay_event(const struct wt_action *action, CUstream stream, int64_t ready_ns)
{
    if (action->records)
        wt_event_stamp(action->event, stream, ready_ns);
    else
        wt_queue_add_wait(stream, action->event->mark);
}

static void replay_nodes(CUgraphExec exec, CUstream stream, int64_t ready_ns)
{
    enum { AHEAD = 16 };
    CUgraph graph = exec->graph;
    size_t count = graph->nodes.count;
    struct wt_mark *ends = exec->side_lanes.count ? wt_alloc(count, sizeof *ends) : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct wt_replayed *next = &graph->replayed.items[i];
        if (i + AHEAD < count && next[AHEAD].work)
            wt_work_prefetch(next[AHEAD].work);
        CUstream lane = next->lane ? exec->side_lanes.items[next->lane - 1] : stream;
        if (ends && next->crosses_lanes)
            WT_EACH(dependency, graph->nodes.items[i]->dependencies)
                wt_queue_add_wait(lane, ends[(*dependency)->index]);
        if (next->work)
            wt_queue_add(lane, wt_work_hold(next->work), ready_ns);
        else
            replay_event(&graph->nodes.items[i]->action, lane, ready_ns);
        if (ends)
            ends[i] = wt_queue_end(lane);
    }
    free(ends);
}

CUresult wt_graph_launch(CUgraphExec exec, CUstream stream)
{
    int64_t ready_ns;
    WT_TRY(wt_stream_begin_launch(stream, &ready_ns));
    CUgraph graph = exec->graph;
    while (exec->side_lanes.count + 1 < graph->lanes.count)
        WT_PUSH(exec->side_lanes, wt_stream_new(stream->context, CU_STREAM_NON_BLOCKING, 0));

    /* Launches of one executable never overlap. */
    wt_queue_add_wait(stream, exec->last_launch);
    WT_EACH(lane, exec->side_lanes)
        wt_queue_add_wait(*lane, wt_queue_end(stream));
    replay_nodes(exec, stream, ready_ns);
    WT_EACH(lane, exec->side_lanes)
        wt_queue_add_wait(stream, wt_queue_end(*lane));
    /* The program's objects outlive every launch that is in flight. */
    WT_EACH(object, graph->user_objects)
        wt_queue_add(stream, wt_work_hold(*object), 0);
    exec->last_launch = wt_queue_end(stream);
    wt_stream_end_launch(stream);
    return CUDA_SUCCESS;
}
