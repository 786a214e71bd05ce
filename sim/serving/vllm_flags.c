/* The flags that the user gives vLLM. */
#include "sim/serving/vllm.h"

#include <stdlib.h>
#include <string.h>

const char *wt_vllm_flag(char *const *flags, const char *name)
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
    static const char PLAIN_HTTP[] = "whose load comes over plain HTTP",
                      WHOLE_SERVER[] = "which starts all ranks of a server itself: use --dp, --replicas and "
                                       "--gpus-per-node",
                      NO_SUCH_LAYOUT[] = "which lays GPUs out by --tp, --pp and --dp alone";
    static const struct {
        const char *name, *short_name, *harmless_value, *reason;
    } REFUSED[] = {
        {"--uds", NULL, NULL, PLAIN_HTTP},
        {"--ssl-certfile", NULL, NULL, PLAIN_HTTP},
        {"--headless", NULL, NULL, PLAIN_HTTP},
        {"--grpc", NULL, NULL, PLAIN_HTTP},
        {"--nnodes", "-n", "1", WHOLE_SERVER},
        {"--data-parallel-rank", "-dpn", NULL, WHOLE_SERVER},
        {"--data-parallel-start-rank", "-dpr", NULL, WHOLE_SERVER},
        {"--data-parallel-hybrid-lb", "-dph", NULL, WHOLE_SERVER},
        {"--data-parallel-external-lb", "-dpe", NULL, WHOLE_SERVER},
        {"--data-parallel-multi-port-external-lb", "-dpm", NULL, WHOLE_SERVER},
        {"--prefill-context-parallel-size", "-pcp", "1", NO_SUCH_LAYOUT},
    };
    for (size_t i = 0; i < WT_COUNT(REFUSED); i++) {
        const char *value = wt_vllm_flag(all, REFUSED[i].name), *harmless = REFUSED[i].harmless_value;
        if (!value && REFUSED[i].short_name)
            value = wt_vllm_flag(all, REFUSED[i].short_name);
        if (value && !(harmless && strcmp(value, harmless) == 0))
            return wt_bad_input(err, "the engine flag %s cannot go with bench, %s", REFUSED[i].name,
                                REFUSED[i].reason);
    }
    if (wt_vllm_flag(all, "--model"))
        return wt_bad_input(err, "give --model to warptime, before the `--`, and not to the engine");
    return 0;
}

static int64_t max_model_len(char *const *all)
{
    const char *text = wt_vllm_flag(all, "--max-model-len");
    if (!text)
        return wt_vllm_flag(all, "--hf-overrides") || wt_vllm_flag(all, "--config") ? -1 : 0;
    char *unit;
    double number = strtod(text, &unit);
    double tokens = number * (!*unit ? 1 : strcmp(unit, "k") == 0 ? 1000 : strcmp(unit, "K") == 0 ? 1024 : 0);
    return tokens >= 1 && tokens <= INT32_MAX ? (int64_t)tokens : -1;
}

int wt_vllm_read_flags(struct wt_vllm_flags *flags, char *const *all, struct wt_error *err)
{
    const char *port = wt_vllm_flag(all, "--port"), *api_key = wt_vllm_flag(all, "--api-key");
    *flags = (struct wt_vllm_flags){.all = all,
                                    .host = wt_vllm_flag(all, "--host"),
                                    .served_name = wt_vllm_flag(all, "--served-model-name"),
                                    .api_key = api_key ? api_key : getenv("VLLM_API_KEY"),
                                    .other_tokenizer = wt_vllm_flag(all, "--tokenizer") ||
                                                       wt_vllm_flag(all, "--skip-tokenizer-init"),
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
