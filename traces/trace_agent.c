/* A coding agent's session, as kv-cache-tester records it: one object, with `requests` in order. One of those
 * may be a subagent, which has requests of its own and works beside the rest. */
#include "base/hash.h"
#include "traces/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_SUBAGENT = 16 };

struct session {
    struct wt_trace *trace;
    uint64_t salt; /* Of the ids that mean nothing outside it. */
};

/* The agent or a subagent, while its requests are read. */
struct thread {
    const json_t *agent;
    int32_t latest_turn;
    double answered_s;             /* When that turn's answer had come, by the times of these requests. */
    WT_ARRAY(int64_t) opening_ids; /* Those of its first prompt that are tools and the system prompt. */
    bool has_begun;
};

static int read_number(const json_t *object, const char *key, double most, double *number,
                       struct wt_error *err)
{
    const json_t *value = json_object_get(object, key);
    *number = json_number_value(value);
    if (value && !json_is_null(value) && !(json_is_number(value) && *number >= 0 && *number <= most))
        return wt_bad_input(err, "\"%s\" must be a number from 0 to %.0f", key, most);
    return 0;
}

static int read_tokens(const json_t *object, const char *key, bool needed, int32_t *tokens,
                       struct wt_error *err)
{
    double number;
    if (read_number(object, key, WT_MAX_REQUEST_TOKENS, &number, err))
        return -1;
    *tokens = (int32_t)number;
    if (*tokens != number || (needed && !json_is_number(json_object_get(object, key))))
        return wt_bad_input(err, "\"%s\" must be a whole number of tokens", key);
    return 0;
}

/* Ids are local, so the text of tools and system prompts is known only by its length. */
static int make_common(const struct session *session, struct thread *thread, int64_t *ids, size_t count,
                       struct wt_error *err)
{
    int32_t tokens[2], block_tokens = session->trace->block_tokens;
    if (read_tokens(thread->agent, "tool_tokens", false, &tokens[0], err) ||
        read_tokens(thread->agent, "system_tokens", false, &tokens[1], err))
        return -1;
    size_t blocks = WT_MIN(count, (size_t)((tokens[0] + tokens[1]) / block_tokens)), common = 0;
    for (size_t i = 0; !thread->has_begun && i < blocks; i++)
        WT_PUSH(thread->opening_ids, ids[i]);
    for (; common < WT_MIN(count, thread->opening_ids.count) &&
           ids[common] == thread->opening_ids.items[common];
         common++) {
        bool is_tools = common < (size_t)(tokens[0] / block_tokens);
        ids[common] = (int64_t)wt_digest(WT_DIGEST_START, tokens, is_tools ? sizeof *tokens : sizeof tokens);
    }
    for (size_t i = common; i < count; i++)
        ids[i] ^= (int64_t)session->salt;
    struct wt_passage_tree *passages = &session->trace->sessions.passages;
    wt_passage_tree_make_common(passages, wt_passage_tree_add(passages, ids, common));
    return 0;
}

static int read_blocks(const struct session *session, struct thread *thread, const json_t *request,
                       struct wt_trace_row *row, struct wt_error *err)
{
    struct wt_trace *trace = session->trace;
    json_t *ids = json_object_get(request, "hash_ids");
    row->first_block = trace->block_ids.count;
    if (ids && wt_trace_take_ids(trace, ids, row, err))
        return -1;
    if (!row->block_count)
        return 0;
    if ((int64_t)(row->block_count - 1) * trace->block_tokens >= row->prompt_tokens)
        return wt_bad_input(err, "there are %u hash_ids, which is too many for %d tokens in blocks of %d",
                            row->block_count, row->prompt_tokens, trace->block_tokens);
    return session->salt ? make_common(session, thread, trace->block_ids.items + row->first_block,
                                       row->block_count, err)
                         : 0;
}

static int read_request(const struct session *session, struct thread *thread, const json_t *request,
                        double sent_s, struct wt_error *err)
{
    struct wt_trace *trace = session->trace;
    struct wt_trace_row row = {0};
    double think_s, answer_s;
    if (read_tokens(request, "in", true, &row.prompt_tokens, err) ||
        read_tokens(request, "out", true, &row.output_tokens, err) ||
        read_number(request, "think_time", WT_MAX_THINK_S, &think_s, err) ||
        read_number(request, "api_time", WT_MAX_THINK_S, &answer_s, err))
        return -1;
    /* A subagent's first request has no think time of its own. */
    if (!thread->has_begun || !json_is_number(json_object_get(request, "think_time")))
        think_s = thread->latest_turn ? fmin(fmax(sent_s - thread->answered_s, 0), WT_MAX_THINK_S) : 0;
    row.turn = thread->latest_turn =
        wt_trace_sessions_add(&trace->sessions, (struct wt_trace_turn){.think_ns = llround(think_s * 1e9),
                                                                       .parent = thread->latest_turn,
                                                                       .waits = true});
    thread->answered_s = sent_s + answer_s;
    if (!row.prompt_tokens || !row.output_tokens) {
        wt_trace_leave_out(trace);
        return 0;
    }
    if (read_blocks(session, thread, request, &row, err))
        return -1;
    thread->has_begun = true;
    return wt_trace_add(trace, row, err);
}

/* NOLINTNEXTLINE(misc-no-recursion): its depth is bounded. */
static int read_thread(const struct session *session, struct thread thread, int depth, struct wt_error *err)
{
    const json_t *requests = json_object_get(thread.agent, "requests");
    int status = depth > DEEPEST_SUBAGENT ? wt_bad_input(err, "subagents are nested too deeply") : 0;
    for (size_t i = 0; status == 0 && i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        double at_s;
        status = read_number(request, "t", INT64_MAX / 1e9, &at_s, err);
        if (status == 0 && json_is_array(json_object_get(request, "requests")))
            status = read_thread(
                session, (struct thread){request, thread.latest_turn, .answered_s = thread.answered_s - at_s},
                depth + 1, err);
        else if (status == 0)
            status = read_request(session, &thread, request, at_s, err);
        if (status)
            wt_error_set(err, WT_BAD_INPUT, "request %zu: %s", i + 1, err->message);
    }
    free(thread.opening_ids.items);
    return status;
}

int wt_trace_read_agent(struct wt_trace *trace, const json_t *agent, struct wt_error *err)
{
    const char *scope = json_string_value(json_object_get(agent, "hash_id_scope"));
    int32_t block_tokens;
    if (wt_trace_begin_format(trace, "agent", ",in,out", err) ||
        read_tokens(agent, "block_size", true, &block_tokens, err))
        return -1;
    if (!block_tokens)
        return wt_bad_input(err, "\"block_size\" must be above 0");
    if (scope && strcmp(scope, "local") != 0 && strcmp(scope, "global") != 0)
        return wt_bad_input(err, "\"hash_id_scope\" is '%.40s', but must be local or global", scope);
    if (wt_trace_take_block_size(trace, block_tokens, err))
        return -1;
    size_t turns = trace->sessions.turns.count;
    struct session session = {
        trace, scope && strcmp(scope, "global") == 0 ? 0 : wt_digest(WT_DIGEST_START, &turns, sizeof turns)};
    return read_thread(&session, (struct thread){.agent = agent}, 0, err);
}
