/* From the rows of a trace that has been read to a workload's requests. */
#include "traces/sessions.h"
#include "traces/trace.h"

#include <math.h>
#include <stdlib.h>

/* With turns, every request's blocks are in the tree. */
static void move_blocks(struct wt_trace *trace, struct wt_workload *workload)
{
    for (size_t i = 0; i < workload->count; i++) {
        struct wt_request *request = &workload->requests[i];
        int32_t turn = trace->rows.items[i].turn;
        if (turn)
            request->passage = wt_trace_turn(&trace->sessions, turn)->passage;
        else if (request->block_count)
            request->passage =
                wt_passage_tree_add(&trace->sessions.passages, trace->block_ids.items + request->first_block,
                                    request->block_count);
        request->first_block = request->block_count = 0;
    }
    wt_passage_tree_give(&trace->sessions.passages, workload);
}

/* A turn whose parent failed, or was not kept, follows the nearest before that. */
static void link_turns(const struct wt_trace *trace, struct wt_workload *workload)
{
    const struct wt_trace_sessions *sessions = &trace->sessions;
    /* By the numbers of turns: each one's index plus 1, and the session that it opens. */
    int32_t *places = wt_alloc(sessions->turns.count + 1, sizeof *places);
    int32_t *opened = wt_alloc(sessions->turns.count + 1, sizeof *opened);
    for (size_t i = 0; i < workload->count; i++)
        places[trace->rows.items[i].turn] = (int32_t)i + 1;
    for (size_t i = 0; i < workload->count; i++) {
        if (!trace->rows.items[i].turn)
            continue;
        struct wt_request *request = &workload->requests[i];
        const struct wt_trace_turn *turn = wt_trace_turn(sessions, trace->rows.items[i].turn);
        int32_t parent = turn->parent;
        while (parent && !places[parent])
            parent = wt_trace_turn(sessions, parent)->parent;
        if (!opened[turn->opener])
            opened[turn->opener] = ++workload->sessions;
        request->session = opened[turn->opener];
        if (turn->waits || trace->options->users) {
            request->after = parent ? (int32_t)i + 1 - places[parent] : 0;
            request->think_ns = turn->think_ns;
        }
        workload->turns_wait |= request->after || request->think_ns;
    }
    free(places);
    free(opened);
}

void wt_trace_give(struct wt_trace *trace, struct wt_workload *workload)
{
    workload->source = trace->format;
    workload->reading = trace->reading;
    workload->block_tokens = trace->block_tokens;
    workload->count = trace->rows.count;
    workload->requests = wt_alloc(workload->count, sizeof *workload->requests);
    int64_t start_ns = llroundl(trace->rows.items[0].time * trace->unit_ns);
    for (size_t i = 0; i < workload->count; i++) {
        const struct wt_trace_row *row = &trace->rows.items[i];
        workload->requests[i] =
            (struct wt_request){llroundl(row->time * trace->unit_ns) - start_ns, row->prompt_tokens,
                                row->output_tokens, row->first_block, .block_count = row->block_count};
    }
    if (!trace->sessions.turns.count && !trace->options->users) {
        workload->block_ids = trace->block_ids.items;
        trace->block_ids.items = NULL;
        return;
    }
    move_blocks(trace, workload);
    link_turns(trace, workload);
    if (wt_sessions_share_history(workload))
        wt_say("warning: %s: the prompts of a session do not grow from turn to turn, and have no hash_ids. "
               "Each length is taken for a whole prompt, which shares nothing with the one before",
               trace->options->trace);
}
