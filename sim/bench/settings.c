#include "sim/bench/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char WT_THE_PORT[] = "PORT", WT_THE_SERVED_NAME[] = "NAME", WT_THE_SCRATCH[] = "FOLDER";

bool wt_always(const struct wt_situation *situation)
{
    (void)situation;
    return true;
}

bool wt_in_bench(const struct wt_situation *situation)
{
    return situation->llm;
}

bool wt_on_several_gpus(const struct wt_situation *situation)
{
    return situation->gpus > 1;
}

bool wt_may_have_experts(const struct wt_llm *llm)
{
    struct wt_llm_shape shape;
    return wt_llm_shape_read(&shape, llm, NULL) || shape.experts;
}

const struct wt_engine_setting wt_pytorch_settings[] = {
    {wt_in_bench, "--load-format", "dummy", "kernels are priced and not run, so no weights are needed"},
    {wt_in_bench, "--host", "127.0.0.1", "only the load generator is to reach the server"},
    {wt_in_bench, "--port", WT_THE_PORT, "a free port, so that runs can go side by side"},
    {wt_in_bench, "--served-model-name", WT_THE_SERVED_NAME,
     "the model's own name in place of the generated folder's"},
    {wt_in_bench, "WARPTIME_UNTIMED_COMPILES", "1",
     "a server compiles each variant of a Triton kernel once in its life, so that takes no virtual time"},
    {wt_in_bench, "WARPTIME_QUICK_START", "1", "Python collects less garbage until the load begins"},
    {wt_in_bench, "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", "huge pages make the start quicker"},
    {wt_in_bench, "PYTHONHASHSEED", "0", "each run does the same work"},
    {wt_in_bench, "HF_HUB_OFFLINE", "1", "the model's folder is generated, so nothing is to be downloaded"},
    {wt_in_bench, "PYTHONUNBUFFERED", "1", "progress is read from the log as it is written"},
    {wt_in_bench, "TMPDIR", WT_THE_SCRATCH, "the engine's temporary files are removed with the run"},
    {wt_always, "GLOO_SOCKET_IFNAME", "lo", "the engine's processes talk over loopback"},
    {wt_always, "FLASHINFER_CUBINS_REPOSITORY", "file:///nonexistent/", "no kernels are to be downloaded"},
    {wt_always, "OMP_NUM_THREADS", "1", "OpenMP's threads wait in ways that the virtual clock cannot see"},
    {wt_always, "TOKENIZERS_PARALLELISM", "false",
     "its threads wait in ways that the virtual clock cannot see"},
    {0},
};

static void set_variable(const struct wt_engine_setting *setting, const char *value,
                         struct wt_environment *environment, json_t *listed)
{
    /* The scratch folder is inside the user's TMPDIR, so that choice is already honoured. A CUDA_HOME is set
     * for the host's sake, and is no choice of kernels. */
    bool replaces = !strcmp(setting->name, "TMPDIR") || !strcmp(setting->name, "CUDA_HOME");
    if (wt_environment_get(environment, setting->name) && !replaces)
        return;
    wt_environment_set(environment, setting->name, value);
    wt_list_setting(listed, setting->name, value, setting->reason);
}

void wt_set_variables(const struct wt_engine_setting *table, const struct wt_situation *situation,
                      struct wt_environment *environment, json_t *listed)
{
    for (const struct wt_engine_setting *setting = table; setting->name; setting++)
        if (setting->name[0] != '-' && setting->applies(situation))
            set_variable(setting, setting->value, environment, listed);
}

/* While it is put together. */
struct command {
    const struct wt_server_launch *launch;
    struct wt_environment *environment;
    json_t *listed;
    struct wt_words words;
};

static void add_flag(struct command *command, const char *name, const char *value, const char *reason)
{
    /* Joined, so that a flag that takes a list cannot swallow the user's first word. */
    WT_PUSH(command->words.list, value ? wt_format("%s=%s", name, value) : wt_format("%s", name));
    wt_list_setting(command->listed, name, value, reason);
}

static void add_layout(struct command *command, const struct wt_situation *situation)
{
    struct wt_words spelt = {0};
    wt_layout_spell(situation->layout, wt_may_have_experts(situation->llm), situation->flags, &spelt);
    char **words = wt_words_end(&spelt);
    for (char **word = words; *word; word++)
        if (wt_is_flag(*word))
            add_flag(command, *word, word[1] && !wt_is_flag(word[1]) ? word[1] : NULL,
                     "as --tp, --pp, --dp and --ep ask");
    wt_words_free(words);
}

static void add_table(struct command *command, const struct wt_engine_setting *table)
{
    const struct wt_server_launch *launch = command->launch;
    char port[16];
    snprintf(port, sizeof port, "%d", launch->port);
    for (const struct wt_engine_setting *setting = table; setting->name; setting++) {
        if (!setting->applies(&launch->situation))
            continue;
        const char *value = setting->value == WT_THE_PORT          ? port
                            : setting->value == WT_THE_SERVED_NAME ? launch->served_name
                            : setting->value == WT_THE_SCRATCH     ? launch->scratch_folder
                                                                   : setting->value;
        if (setting->name[0] != '-')
            set_variable(setting, value, command->environment, command->listed);
        else if (!wt_flag_value(launch->situation.flags, setting->name))
            add_flag(command, setting->name, value, setting->reason);
    }
}

char **wt_serve_command(const struct wt_server_launch *launch, struct wt_environment *environment,
                        json_t *listed)
{
    const struct wt_flags *flags = launch->situation.flags;
    struct command command = {launch, environment, .listed = listed};
    wt_words_add(&command.words, launch->program);
    wt_words_add(&command.words, "serve");
    wt_words_add(&command.words, launch->model_path);
    add_layout(&command, &launch->situation);
    wt_show_gpus(launch, environment, listed);
    add_table(&command, wt_pytorch_settings);
    add_table(&command, flags->engine->launcher->settings);
    wt_flags_spell(flags, &command.words);
    return wt_words_end(&command.words);
}
