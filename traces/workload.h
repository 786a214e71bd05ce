/* Workloads: the requests of a run, from a trace, a preset or plain lengths. */
#ifndef WT_TRACES_WORKLOAD_H
#define WT_TRACES_WORKLOAD_H

#include "base/error.h"
#include "base/memory.h"
#include "base/number.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WT_USUAL_BLOCK_TOKENS = 512, /* What one of Mooncake's `hash_ids` stands for. */
    WT_MAX_REQUESTS = 10000000,
    WT_MAX_REQUEST_TOKENS = 16 << 20, /* A longer prompt or output is taken for a mistake. */
    WT_MAX_USERS = 1000000,
    WT_MAX_THINK_S = 30 * 86400,
    WT_DEFAULT_NUM_PROMPTS = 1000, /* As in `vllm bench serve`. A trace defaults to all of its requests. */
};

/* Drawn uniformly, both ends included. */
struct wt_length_range {
    int32_t low, high;
};

/* Zero means "not given" throughout. Exactly one of `trace`, `preset` and the two lengths is needed. */
struct wt_workload_options {
    const char *trace;
    const char *preset;
    struct wt_length_range input_len, output_len;
    int32_t prefix_len;  /* Tokens that all prompts start with, on top of their own length. */
    int32_t adapters;    /* LoRA adapters that the requests are spread over. */
    int64_t num_prompts; /* The first so many of a trace. */
    double request_rate; /* Per second, or INFINITY. Not given: a trace's own times, or else all at once. */
    double burstiness; /* The shape of the gamma distribution of gaps, or INFINITY. Not given: 1, Poisson. */
    uint64_t seed;
    int64_t users;            /* Sessions that are under way at once. */
    struct wt_amount think_s; /* In place of every pause before a turn. */
    /* For a trace that does not say. */
    const char *time_unit;     /* "s", "ms", "us" or "ns". */
    const char *trace_columns; /* "TIME,INPUT,OUTPUT", where TIME may be empty. */
    int32_t block_tokens;
    double chars_per_token;
};

/* How a trace was read. All zeros for any other workload. */
struct wt_trace_reading {
    bool timed;            /* The arrivals follow the file's. */
    const char *time_unit; /* Such as "ms" or "date". NULL if it is unknown and makes no difference. */
    char columns[256];     /* As --trace-columns takes them. */
    size_t left_out;       /* Failed requests. */
    bool has_blocks;
    bool some_untimed;      /* Later turns have no times of their own, though the first ones may. */
    const char *delay_unit; /* Of the pauses before turns, or NULL. */
    double chars_per_token; /* That text was counted with, or 0. */
};

/* A part of the prompts of sessions. Those that start alike share a chain of passages. */
struct wt_passage {
    int32_t parent;     /* 0 at the start of a prompt. */
    int32_t end_tokens; /* From there, after the shared prefix. A prompt may end within its last passage. */
    bool common;        /* To all copies of the sessions, as a system prompt is. */
};

struct wt_request {
    int64_t arrival_ns; /* From the start of the load, in ascending order. A turn may have to wait longer. */
    int32_t prompt_tokens; /* The shared prefix included. */
    int32_t output_tokens;
    /* The prompt's leading blocks, after the shared prefix: equal ids mean equal tokens. */
    size_t first_block; /* A stretch of the workload's `block_ids`. */
    uint32_t block_count;

    /* The rest is 0 outside a session. */
    int32_t session;
    int64_t think_ns; /* The pause before it. */
    int32_t after; /* It waits for the answer to the request so many places earlier, which may be below 0. */
    int32_t passage;          /* The last of its prompt, in place of blocks. */
    uint32_t copy;            /* Different copies of a passage have different tokens. */
    bool thinks_from_sending; /* The pause starts when that request is sent, and not when it ends. */
};

struct wt_workload {
    struct wt_request *requests;
    size_t count; /* At least 1. */
    int64_t *block_ids;
    int32_t prefix_tokens;
    uint64_t seed;
    const char *source; /* "synthetic", a preset's name, or a trace's format such as "azure". */
    int32_t adapters;
    int32_t block_tokens; /* What one of `block_ids` stands for. 0 means WT_USUAL_BLOCK_TOKENS. */
    double burstiness;    /* That the arrivals were drawn with, or 0. */
    struct wt_trace_reading reading;
    WT_ARRAY(struct wt_passage) passages; /* The first stands for none. */
    int32_t sessions;
    bool turns_wait; /* Some request has a pause, or another to wait for. */
    int64_t users;   /* If not 0, sessions start when users are free, and every arrival is 0. */
};

/* Whether prompts share more than the prefix. */
static inline bool wt_workload_shares(const struct wt_workload *workload)
{
    return workload->block_ids || workload->passages.items;
}

/* Whether answers decide when requests come, so that it has no rate of its own. */
static inline bool wt_workload_is_closed(const struct wt_workload *workload)
{
    return workload->users ||
           (workload->turns_wait && (!workload->reading.timed || workload->reading.some_untimed));
}

static inline int32_t wt_workload_block_tokens(const struct wt_workload *workload)
{
    return workload->block_tokens ? workload->block_tokens : WT_USUAL_BLOCK_TOKENS;
}

/* Checks the options too. Warnings go to standard error. */
int wt_workload_make(struct wt_workload *workload, const struct wt_workload_options *options,
                     struct wt_error *err);
void wt_workload_free(struct wt_workload *workload);

/* Returns its index. */
int32_t wt_workload_add_passage(struct wt_workload *workload, struct wt_passage passage);
/* A request's passages from the first, and then 0. Release them with free(). */
int32_t *wt_workload_passages(const struct wt_workload *workload, const struct wt_request *request);
/* Equal for passages of equal tokens. */
static inline uint64_t wt_passage_key(const struct wt_workload *workload, const struct wt_request *request,
                                      int32_t passage)
{
    return (uint64_t)(workload->passages.items[passage].common ? 0 : request->copy) << 32 | (uint32_t)passage;
}

/* For a result: `format`, `columns`, `time_unit`, `delay_unit`, `chars_per_token`, `block_tokens`,
 * `left_out`, `step_s` and `request_rates`. JSON's null without a trace. */
json_t *wt_workload_reading(const struct wt_workload *workload);

/* Adds `users`, `sessions` and `turns_wait`. */
void wt_workload_report_sessions(const struct wt_workload *workload, json_t *result);

/* Fills ids[0 .. prompt_tokens) of request `index` with ids in [first_id, first_id + id_count). Requests
 * share the prefix, blocks of equal ids and passages, and nothing else. Workloads of different seeds share
 * nothing. */
void wt_workload_prompt(const struct wt_workload *workload, size_t index, int32_t first_id, int32_t id_count,
                        int32_t *ids);

/* The adapter of request `index`: an independent, uniform draw for it or its session. 0 if there are none. */
int32_t wt_workload_adapter(const struct wt_workload *workload, size_t index);

/* Parses "N" or "LO:HI". `option` names it in the message, as in "--input-len". */
int wt_length_range_parse(struct wt_length_range *range, const char *option, const char *text,
                          struct wt_error *err);

/* The presets' names in turn, then NULL. */
const char *wt_workload_preset_name(size_t index);

#endif
