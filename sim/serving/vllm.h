/* All that warptime knows about vLLM: how to start it, and how to read what it says. */
#ifndef WT_SIM_SERVING_VLLM_H
#define WT_SIM_SERVING_VLLM_H

#include "model/step.h"
#include "sim/run/environment.h"
#include "sim/serving/http.h"

#include <stdint.h>
#include <sys/types.h>

/* The version that warptime is tested with, and that `./dev engine vllm` installs. */
#define WT_VLLM_VERSION "0.35.0"
/* Has a request served by the data-parallel rank of that number. */
#define WT_VLLM_RANK_HEADER "X-data-parallel-rank"
/* Where Python puts the queues between its processes. */
#define WT_VLLM_SHARED_FILES "/dev/shm/psm_"

/* The path of `vllm`, or NULL with an error that says how to install it. */
char *wt_vllm_find(struct wt_error *err);
/* From the package's metadata, as importing vLLM takes seconds. NULL if that is not found. */
char *wt_vllm_installed_version(const char *program);

/* What decides which settings vLLM needs. */
struct wt_vllm_situation {
    const struct wt_gpu *gpu;
    int gpus; /* That the engine sees. */
    /* The rest is known to bench, and NULL in `run`. */
    const struct wt_llm *llm;
    const struct wt_layout *layout;
    char *const *flags; /* The user's. */
};

/* For `run`: sets the variables that vLLM needs, unless the user has, and lists them in `listed`. */
void wt_vllm_set_variables(const struct wt_vllm_situation *situation, struct wt_environment *environment,
                           json_t *listed);

/* The value of the last such flag, "" if it has none, or NULL. vLLM takes '_' for '-'. */
const char *wt_vllm_flag(char *const *flags, const char *name);

/* The user's flags, and what they mean for a client. Strings point into the flags or the environment. */
struct wt_vllm_flags {
    char *const *all;
    const char *host, *served_name, *api_key; /* NULL where not given. */
    int port;                                 /* Likewise 0. */
    bool other_tokenizer;
    int64_t max_model_len; /* 0: the model's own. -1: known only once the engine is up. */
};
/* Refuses flags with which bench cannot work. */
int wt_vllm_read_flags(struct wt_vllm_flags *flags, char *const *all, struct wt_error *err);

/* If the flags name a quantisation that the engine cannot make as it loads, and the model has none, gives the
 * model the usual config of such a checkpoint, and warns of that in `result`. */
void wt_vllm_assume_checkpoint(struct wt_llm *llm, char *const *flags, json_t *result);
/* Adds to the result's assumptions if the products of the model's format have no measurements. */
void wt_vllm_assume_prices(const struct wt_vllm_situation *situation, json_t *result);

struct wt_vllm_launch {
    const char *program, *model_folder, *served_name, *scratch_folder;
    int port, first_gpu;
    struct wt_vllm_situation situation;
};
/* The command line of the server, ending in NULL; free() the array and each string. All of warptime's
 * variables are set, and listed with its flags. */
char **wt_vllm_command(const struct wt_vllm_launch *launch, struct wt_environment *environment,
                       json_t *listed);

/* What vLLM has chosen for each job. All zeros at the start. */
enum { WT_VLLM_MOST_BACKENDS = 32, WT_VLLM_NAME_BYTES = 64 };
struct wt_vllm_backends {
    struct {
        const char *job;
        char name[WT_VLLM_NAME_BYTES];
    } items[WT_VLLM_MOST_BACKENDS];
    size_t count;
};
/* `message` is a line of the log without its prefixes. */
void wt_vllm_read_backends(struct wt_vllm_backends *backends, const char *message);
/* Adds `backends` and `attention_backend`. */
void wt_vllm_report_backends(const struct wt_vllm_backends *backends, json_t *result);

/* A process that has put its name before a line of the log. */
struct wt_vllm_worker {
    pid_t pid; /* 0 for none. */
    char name[WT_VLLM_NAME_BYTES];
    int signal_number; /* What ended it, where that is known. */
    bool raised;       /* It has reported an exception. */
};
struct wt_vllm_worker wt_vllm_speaker(const char *line);
/* The signal that ended a worker, if the line reports that, and otherwise 0. */
int wt_vllm_worker_signal(const char *line);

/* What the log has said so far. Zero at the start. */
struct wt_vllm_log {
    size_t phase;
    int64_t kv_cache_tokens; /* Of one data-parallel rank. */
    int64_t weight_bytes;    /* Of the fullest GPU. */
    struct wt_vllm_backends backends;
    int64_t late_compiles; /* Of kernels, while serving. */
    char last_compiled[96];
    bool out_of_memory;
};
/* Returns where a Python exception's name starts in the line, if the line reports one that was not handled.
 */
const char *wt_vllm_read_line(struct wt_vllm_log *log, const char *line);
const char *wt_vllm_phase(const struct wt_vllm_log *log);
bool wt_vllm_has_compiled(const struct wt_vllm_log *log);

/* Running totals from /metrics; NAN where the server has none. */
struct wt_vllm_counters {
    double prefix_queried_tokens, prefix_hit_tokens, preemptions;
    double drafts, accepted_tokens; /* Of speculative decoding. */
};
struct wt_vllm_counters wt_vllm_parse_counters(const char *metrics);

#endif
