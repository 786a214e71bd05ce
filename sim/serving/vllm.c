#include "sim/serving/vllm.h"

#include "sim/run/places.h"

#include <ctype.h>
#include <glob.h>
#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum scope { ANY_RUN, BENCH_ONLY };
/* Values that are known only at a launch. */
static const char PORT[] = "PORT", SERVED_NAME[] = "NAME", SCRATCH[] = "FOLDER";

/* All that warptime changes. A name with dashes is a flag, and NULL is the value of a flag that takes none.
 * The user's own flag or variable of the same name wins. The model runner, the scheduler, compilation and
 * CUDA graphs stay at their defaults. */
static const struct setting {
    enum scope scope;
    const char *name, *value, *reason;
} SETTINGS[] = {
    {BENCH_ONLY, "--load-format", "dummy", "kernels are priced and not run, so no weights are needed"},
    {BENCH_ONLY, "--host", "127.0.0.1", "only the load generator is to reach the server"},
    {BENCH_ONLY, "--port", PORT, "a free port, so that runs can go side by side"},
    {BENCH_ONLY, "--served-model-name", SERVED_NAME,
     "the model's own name in place of the generated folder's"},
    {BENCH_ONLY, "--jit-monitor-verbose", NULL,
     "every late kernel compile is logged, so that one in the load is seen"},
    {BENCH_ONLY, "HF_HUB_OFFLINE", "1", "the model's folder is generated, so nothing is to be downloaded"},
    {BENCH_ONLY, "PYTHONUNBUFFERED", "1", "progress is read from the log as it is written"},
    {BENCH_ONLY, "VLLM_RPC_BASE_PATH", SCRATCH, "the engine's sockets are removed with the run"},
    {BENCH_ONLY, "TMPDIR", SCRATCH, "the engine's temporary files are removed with the run"},
    {BENCH_ONLY, "VLLM_LOGGING_COLOR", "0", "the log is read by warptime"},
    {ANY_RUN, "VLLM_NO_USAGE_STATS", "1", "a virtual GPU is not to be reported as a real deployment"},
    {ANY_RUN, "VLLM_HOST_IP", "127.0.0.1", "the engine's processes talk over loopback"},
    {ANY_RUN, "GLOO_SOCKET_IFNAME", "lo", "the engine's processes talk over loopback"},
    {ANY_RUN, "VLLM_ENGINE_READY_TIMEOUT_S", "3600", "a first start compiles for long on a small machine"},
    {ANY_RUN, "VLLM_USE_FLASHINFER_SAMPLER", "0",
     "FlashInfer's sampler is built with nvcc; vLLM's own is used"},
    {ANY_RUN, "VLLM_USE_DEEP_GEMM", "0", "DeepGEMM is built with nvcc; fp8 GEMMs use vLLM's other kernels"},
    {ANY_RUN, "OMP_NUM_THREADS", "1", "OpenMP's threads wait in ways that the virtual clock cannot see"},
    {ANY_RUN, "TOKENIZERS_PARALLELISM", "false",
     "its threads wait in ways that the virtual clock cannot see"},
};

char *wt_vllm_find(struct wt_error *err)
{
    char *program = wt_find_program("vllm", getenv("PATH"));
    if (!program)
        wt_error_set(err, WT_BAD_INPUT,
                     "vllm is not on PATH. Install it in one of these ways:\n"
                     "  export PATH=\"$(./dev engine vllm | tail -n 1):$PATH\"    (in a clone of warptime)\n"
                     "  pip install vllm==" WT_VLLM_VERSION);
    return program;
}

char *wt_vllm_installed_version(const char *program)
{
    char *real = realpath(program, NULL), *version = NULL;
    if (!real)
        return NULL;
    char *pattern = wt_format("%s/../lib/python3*/*-packages/vllm-*.dist-info", dirname(real));
    glob_t found;
    if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1) {
        const char *start = strrchr(found.gl_pathv[0], '/') + strlen("/vllm-");
        version = wt_format("%.*s", (int)(strlen(start) - strlen(".dist-info")), start);
    }
    globfree(&found);
    free(pattern);
    free(real);
    return version;
}

/* The value of the last such flag, "" if it has none, or NULL. vLLM takes '_' for '-'. */
static const char *flag_value(char *const *flags, const char *name)
{
    const char *value = NULL;
    for (; *flags; flags++) {
        const char *at = *flags, *wanted = name;
        while (*wanted && (*at == *wanted || (*at == '_' && *wanted == '-')))
            at++, wanted++;
        if (!*wanted && (!*at || *at == '='))
            value = *at ? at + 1 : flags[1] && strncmp(flags[1], "--", 2) != 0 ? flags[1] : "";
    }
    return value;
}

static int refuse_flags(char *const *all, struct wt_error *err)
{
    static const char *const UNREACHABLE[] = {"--uds", "--ssl-certfile", "--headless", "--grpc"};
    static const char *const PARALLEL[] = {
        "--tensor-parallel-size", "-tp", "--pipeline-parallel-size",        "-pp",
        "--data-parallel-size",   "-dp", "--prefill-context-parallel-size", "-pcp"};
    for (size_t i = 0; i < WT_COUNT(UNREACHABLE); i++)
        if (flag_value(all, UNREACHABLE[i]))
            return wt_bad_input(err,
                                "the engine flag %s cannot go with bench, whose load comes over plain HTTP",
                                UNREACHABLE[i]);
    for (size_t i = 0; i < WT_COUNT(PARALLEL); i++) {
        const char *degree = flag_value(all, PARALLEL[i]);
        if (degree && strcmp(degree, "1") != 0)
            return wt_bad_input(err, "the engine flag %s %s is not supported yet: bench runs on one GPU",
                                PARALLEL[i], degree);
    }
    if (flag_value(all, "--model"))
        return wt_bad_input(err, "give --model to warptime, before the `--`, and not to the engine");
    return 0;
}

static int64_t max_model_len(char *const *all)
{
    const char *text = flag_value(all, "--max-model-len");
    if (!text)
        return flag_value(all, "--hf-overrides") || flag_value(all, "--config") ? -1 : 0;
    char *unit;
    double number = strtod(text, &unit);
    double tokens = number * (!*unit ? 1 : strcmp(unit, "k") == 0 ? 1000 : strcmp(unit, "K") == 0 ? 1024 : 0);
    return tokens >= 1 && tokens <= INT32_MAX ? (int64_t)tokens : -1;
}

int wt_vllm_read_flags(struct wt_vllm_flags *flags, char *const *all, struct wt_error *err)
{
    const char *port = flag_value(all, "--port"), *api_key = flag_value(all, "--api-key");
    *flags = (struct wt_vllm_flags){.all = all,
                                    .host = flag_value(all, "--host"),
                                    .served_name = flag_value(all, "--served-model-name"),
                                    .api_key = api_key ? api_key : getenv("VLLM_API_KEY"),
                                    .other_tokenizer = flag_value(all, "--tokenizer") ||
                                                       flag_value(all, "--skip-tokenizer-init"),
                                    .max_model_len = max_model_len(all)};
    if (port) {
        char *end;
        long number = strtol(port, &end, 10);
        if (*end || number < 1 || number > UINT16_MAX)
            return wt_bad_input(err, "the engine flag --port '%s': expected a number from 1 to %d", port,
                                UINT16_MAX);
        flags->port = (int)number;
    }
    return refuse_flags(all, err);
}

static void set_variable(const struct setting *setting, const char *value, struct wt_environment *environment,
                         json_t *listed)
{
    /* The scratch folder is inside the user's TMPDIR, so that choice is already honoured. */
    if (wt_environment_get(environment, setting->name) && strcmp(setting->name, "TMPDIR") != 0)
        return;
    wt_environment_set(environment, setting->name, value);
    wt_list_setting(listed, setting->name, value, setting->reason);
}

void wt_vllm_set_variables(struct wt_environment *environment, json_t *listed)
{
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + WT_COUNT(SETTINGS); setting++)
        if (setting->scope == ANY_RUN && setting->name[0] != '-')
            set_variable(setting, setting->value, environment, listed);
}

char **wt_vllm_command(const struct wt_vllm_launch *launch, struct wt_environment *environment,
                       json_t *listed)
{
    WT_ARRAY(char *) words = {0};
    char port[16];
    snprintf(port, sizeof port, "%d", launch->port);
    WT_PUSH(words, wt_format("%s", launch->program));
    WT_PUSH(words, wt_format("serve"));
    WT_PUSH(words, wt_format("%s", launch->model_folder));
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + WT_COUNT(SETTINGS); setting++) {
        const char *value = setting->value == PORT          ? port
                            : setting->value == SERVED_NAME ? launch->served_name
                            : setting->value == SCRATCH     ? launch->scratch_folder
                                                            : setting->value;
        if (setting->name[0] != '-') {
            set_variable(setting, value, environment, listed);
        } else if (!flag_value(launch->flags->all, setting->name)) {
            /* Joined, so that a flag that takes a list cannot swallow the user's first word. */
            WT_PUSH(words, value ? wt_format("%s=%s", setting->name, value) : wt_format("%s", setting->name));
            wt_list_setting(listed, setting->name, value, setting->reason);
        }
    }
    for (char *const *flag = launch->flags->all; *flag; flag++)
        WT_PUSH(words, wt_format("%s", *flag));
    WT_PUSH(words, NULL);
    return words.items;
}

/* Each phase begins at a line with its mark. */
static const struct {
    const char *mark, *name;
} PHASES[] = {
    {"", "starting vLLM"},
    {"Using max model len", "starting vLLM's engine process"},
    {"Initializing a V1 LLM engine", "loading the model"},
    {"Model loading took", "compiling the model (slow the first time)"},
    {"torch.compile took", "sizing the KV cache and warming kernels up"},
    {"Capturing CUDA graphs", "capturing CUDA graphs"},
    {"init engine (profile", "starting the API server"},
};

const char *wt_vllm_phase(const struct wt_vllm_log *log)
{
    return PHASES[log->phase].name;
}

static const char *after(const char *line, const char *mark)
{
    const char *found = strstr(line, mark);
    return found ? found + strlen(mark) : NULL;
}

static void read_figures(struct wt_vllm_log *log, const char *line)
{
    const char *at;
    if ((at = after(line, "GPU KV cache size: ")))
        for (log->kv_cache_tokens = 0;
             (isdigit((unsigned char)*at) || *at == ',') && log->kv_cache_tokens < INT64_MAX / 16; at++)
            log->kv_cache_tokens =
                *at == ',' ? log->kv_cache_tokens : 10 * log->kv_cache_tokens + (*at - '0');
    if ((at = after(line, "Model loading took ")))
        log->weight_bytes = llround(strtod(at, NULL) * (1 << 30));
    if ((at = after(line, "Using FlashAttention version ")))
        snprintf(log->attention_backend, sizeof log->attention_backend, "FLASH_ATTN version %.1s", at);
    else if (!log->attention_backend[0] && strstr(line, " attention backend out of") &&
             (at = after(line, "Using ")))
        sscanf(at, "%63s", log->attention_backend);
    if ((at = after(line, "JIT compilation during inference: "))) {
        log->late_compiles++;
        sscanf(at, "%95[^ ]", log->last_compiled);
    }
}

/* Past "(EngineCore pid=7) " and "ERROR 12-25 10:00:00 [core.py:12] ". NULL for a record of a lower level. */
static const char *past_prefixes(const char *line)
{
    static const char *const LOWER_LEVELS[] = {"DEBUG ", "INFO ", "WARNING "};
    for (const char *rest; *line == '(' && (rest = after(line, ") "));)
        line = rest;
    for (size_t i = 0; i < WT_COUNT(LOWER_LEVELS); i++)
        if (strncmp(line, LOWER_LEVELS[i], strlen(LOWER_LEVELS[i])) == 0)
            return NULL;
    return strncmp(line, "ERROR ", 6) == 0 || strncmp(line, "CRITICAL ", 9) == 0 ? after(line, "] ") : line;
}

/* A traceback's last line: a dotted name that ends in Error or Exception, then a colon or nothing. */
static bool names_exception(const char *text)
{
    static const char *const ENDINGS[] = {"Error", "Exception"};
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    for (size_t i = 0; i < WT_COUNT(ENDINGS) && (text[length] == ':' || !text[length]); i++) {
        size_t ending = strlen(ENDINGS[i]);
        if (length >= ending && strncmp(text + length - ending, ENDINGS[i], ending) == 0)
            return true;
    }
    return false;
}

const char *wt_vllm_read_line(struct wt_vllm_log *log, const char *line)
{
    static const char *const NO_ROOM[] = {"OutOfMemoryError",
                                          "CUDA out of memory",
                                          "CUDA error: out of memory",
                                          "No available memory for the cache blocks",
                                          "larger than the available KV cache",
                                          "less than desired GPU memory utilization",
                                          "not enough GPU memory"};
    for (size_t phase = log->phase + 1; phase < WT_COUNT(PHASES); phase++)
        if (strstr(line, PHASES[phase].mark))
            log->phase = phase;
    read_figures(log, line);
    const char *text = past_prefixes(line);
    if (!text || !names_exception(text))
        return NULL;
    for (size_t i = 0; i < WT_COUNT(NO_ROOM); i++)
        log->out_of_memory |= strstr(text, NO_ROOM[i]) != NULL;
    return text;
}

/* Prometheus's text format: a line is NAME{LABELS} VALUE. */
static double sum_of_series(const char *metrics, const char *name)
{
    double sum = NAN;
    char *mark = wt_format("\n%s{", name);
    for (const char *at = metrics; at && (at = after(at, mark));) {
        const char *labels_end = memrchr(at, '}', strcspn(at, "\n"));
        if (labels_end)
            sum = (isnan(sum) ? 0 : sum) + strtod(labels_end + 1, NULL);
    }
    free(mark);
    return sum;
}

struct wt_vllm_counters wt_vllm_parse_counters(const char *metrics)
{
    return (struct wt_vllm_counters){sum_of_series(metrics, "vllm:prefix_cache_queries_total"),
                                     sum_of_series(metrics, "vllm:prefix_cache_hits_total"),
                                     sum_of_series(metrics, "vllm:num_preemptions_total")};
}
