/* Which kernels vLLM has chosen. It logs most of that only at the level DEBUG, which would slow each step. */
#include "sim/serving/vllm.h"

#include "sim/run/text.h"

#include <stdlib.h>
#include <string.h>

static const char ATTENTION[] = "attention", MOE[] = "moe", LINEAR[] = "linear", ALL_REDUCE[] = "all_reduce",
                  ALL_TO_ALL[] = "all_to_all";
static const char *const JOBS[] = {ATTENTION, MOE, LINEAR, ALL_REDUCE, ALL_TO_ALL};

/* These speak only at start-up. */
static const char *const CHOOSERS[] = {"vllm.platforms.cuda", "vllm.model_executor.kernels.linear",
                                       "vllm.model_executor.layers.fused_moe.oracle"};

/* The form of a line is vLLM's own. */
static json_t *log_config(void)
{
    json_t *loggers =
        json_pack("{s{s[s] ss sb}}", "vllm", "handlers", "all", "level", "INFO", "propagate", false);
    for (size_t i = 0; i < WT_COUNT(CHOOSERS); i++)
        json_object_set_new(loggers, CHOOSERS[i], json_pack("{ss}", "level", "DEBUG"));
    json_t *formatter = json_pack("{ss ss ss}", "class", "vllm.logging_utils.NewLineFormatter", "datefmt",
                                  "%m-%d %H:%M:%S", "format",
                                  "(%(vllm_process_name)s pid=%(process)d) %(levelname)s %(asctime)s "
                                  "[%(fileinfo)s:%(lineno)d] %(message)s");
    json_t *handler = json_pack("{ss ss ss}", "class", "logging.StreamHandler", "formatter", "text", "stream",
                                "ext://sys.stdout");
    return json_pack("{si sb s{so} s{so} so}", "version", 1, "disable_existing_loggers", false, "formatters",
                     "text", formatter, "handlers", "all", handler, "loggers", loggers);
}

int wt_vllm_write_log_config(const char *scratch_folder, struct wt_error *err)
{
    char *path = wt_format("%s/" WT_VLLM_LOG_CONFIG, scratch_folder);
    json_t *config = log_config();
    int status = json_dump_file(config, path, 0) ? wt_fail(err, "cannot write %s", path) : 0;
    json_decref(config);
    free(path);
    return status;
}

static void add(struct wt_vllm_backends *backends, const char *job, const char *name, size_t length)
{
    char cut[WT_VLLM_NAME_BYTES];
    snprintf(cut, sizeof cut, "%.*s", (int)length, name);
    for (size_t i = 0; i < backends->count; i++)
        if (backends->items[i].job == job && strcmp(backends->items[i].name, cut) == 0)
            return;
    if (length == 0 || backends->count == WT_VLLM_MOST_BACKENDS)
        return;
    backends->items[backends->count].job = job;
    memcpy(backends->items[backends->count++].name, cut, sizeof cut);
}

/* From "['CUSTOM', 'PYNCCL']". */
static void add_quoted(struct wt_vllm_backends *backends, const char *job, const char *list)
{
    while (*(list += strspn(list, "[', ")) && *list != ']') {
        size_t length = strcspn(list, "']");
        add(backends, job, list, length);
        list += length;
    }
}

static const char *past(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

void wt_vllm_read_backends(struct wt_vllm_backends *backends, const char *message)
{
    /* With one of these, the first word is the name. */
    static const struct {
        const char *mark, *job;
    } MARKS[] = {{" attention backend out of", ATTENTION},
                 {" MoE backend", MOE},
                 {" MoE LoRA backend", MOE},
                 {"Kernel for ", LINEAR},
                 {" all2all manager", ALL_TO_ALL}};
    const char *at;
    char name[WT_VLLM_NAME_BYTES];
    if ((at = past(message, "FlashAttention version "))) {
        snprintf(name, sizeof name, "FLASH_ATTN version %.1s", at);
        add(backends, ATTENTION, name, strlen(name));
    } else if ((at = past(message, "AttentionBackendEnum."))) {
        add(backends, ATTENTION, at, strcspn(at, " "));
    } else if ((at = strstr(message, " MLA prefill backend"))) {
        add(backends, ATTENTION, message, (size_t)(at - message) + strlen(" MLA prefill"));
    } else if (strstr(message, " all-reduce backends") && strstr(message, "for group 'tp")) {
        add_quoted(backends, ALL_REDUCE, message);
    }
    for (size_t i = 0; i < WT_COUNT(MARKS); i++)
        if (strstr(message, MARKS[i].mark))
            add(backends, MARKS[i].job, message, strcspn(message, " "));
}

/* "FLASH_ATTN" is, once there is "FLASH_ATTN version 3". */
static bool is_refined(const struct wt_vllm_backends *backends, size_t index)
{
    for (size_t i = 0; i < backends->count; i++) {
        const char *rest = past(backends->items[i].name, backends->items[index].name);
        if (rest && past(rest, " version "))
            return true;
    }
    return false;
}

void wt_vllm_report_backends(const struct wt_vllm_backends *backends, json_t *result)
{
    json_t *jobs = json_object();
    for (size_t i = 0; i < WT_COUNT(JOBS); i++)
        json_object_set_new(jobs, JOBS[i], json_array());
    for (size_t i = 0; i < backends->count; i++)
        if (!is_refined(backends, i))
            json_array_append_new(json_object_get(jobs, backends->items[i].job),
                                  wt_json_text(backends->items[i].name));
    json_t *attention = json_array_get(json_object_get(jobs, ATTENTION), 0);
    json_object_update_new(result, json_pack("{sO? so}", "attention_backend", attention, "backends", jobs));
}
