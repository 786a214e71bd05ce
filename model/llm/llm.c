/* Finds the configs that a --model value stands for. */
#include "model/llm/llm.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "model/llm/config.h"
#include "model/llm/presets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *(*wt_llm_fetcher)(const char *name, struct wt_error *err);

/* Python writes this word, which JSON lacks, into the configs of Mamba 2 and its kin. */
static void spell_out_infinities(char *text)
{
    static const char word[] = "Infinity", number[] = "1.00e308";
    bool quoted = false;
    for (char *c = text; *c; c++) {
        if (*c == '\\' && c[1])
            c++;
        else if (*c == '"')
            quoted = !quoted;
        else if (!quoted && strncmp(c, word, sizeof word - 1) == 0)
            memcpy(c, number, sizeof number - 1);
    }
}

static json_t *read_object(const char *path, struct wt_error *err)
{
    char *text = wt_file_read(path, NULL, err);
    if (!text)
        return NULL;
    spell_out_infinities(text);
    json_error_t error;
    json_t *json = json_loads(text, 0, &error);
    free(text);
    if (json_is_object(json))
        return json;
    if (json)
        wt_error_set(err, WT_BAD_INPUT, "%s: a config must be a JSON object, not a list", path);
    else
        wt_error_set(err, WT_BAD_INPUT, "%s:%d: not valid JSON: %s", path, error.line, error.text);
    json_decref(json);
    return NULL;
}

/* Reads the file `name` if it lies beside `config_path`. */
static int read_companion(json_t **json, const char *config_path, const char *name, struct wt_error *err)
{
    const char *slash = strrchr(config_path, '/');
    char *path = wt_format("%.*s%s", slash ? (int)(slash + 1 - config_path) : 0, config_path, name);
    bool failed = access(path, F_OK) == 0 && !(*json = read_object(path, err));
    free(path);
    return failed ? -1 : 0;
}

static int load_files(struct wt_llm *llm, const char *config_path, struct wt_error *err)
{
    if (!(llm->config = read_object(config_path, err)) ||
        read_companion(&llm->quant_config, config_path, "hf_quant_config.json", err) ||
        read_companion(&llm->generation_config, config_path, "generation_config.json", err))
        return -1;
    struct wt_error cause;
    return wt_llm_read_config(llm, &cause) ? wt_bad_input(err, "%s: %s", config_path, cause.message) : 0;
}

static char *hub_cache_folder(void)
{
    char *hub = wt_path_from_environment("HF_HUB_CACHE", "");
    hub = hub ? hub : wt_path_from_environment("HF_HOME", "/hub");
    hub = hub ? hub : wt_path_from_environment("XDG_CACHE_HOME", "/huggingface/hub");
    return hub ? hub : wt_path_from_environment("HOME", "/.cache/huggingface/hub");
}

/* The config.json of the main revision of OWNER/NAME in the local Hugging Face cache, or NULL. */
static char *cached_config_path(const char *model)
{
    const char *slash = strchr(model, '/');
    char *hub = slash ? hub_cache_folder() : NULL;
    if (!hub)
        return NULL;
    char *home = wt_format("%s/models--%.*s--%s", hub, (int)(slash - model), model, slash + 1);
    char *reference = wt_format("%s/refs/main", home);
    char *revision = wt_file_read(reference, NULL, NULL);
    char *path = NULL;
    if (revision)
        path = wt_format("%s/snapshots/%.*s/config.json", home, (int)strcspn(revision, "\r\n"), revision);
    if (path && access(path, F_OK)) {
        free(path);
        path = NULL;
    }
    free(revision);
    free(reference);
    free(home);
    free(hub);
    return path;
}

static char *find_config_path(const char *model)
{
    struct stat status;
    if (stat(model, &status))
        return cached_config_path(model);
    return wt_format("%s%s", model, S_ISDIR(status.st_mode) ? "/config.json" : "");
}

/* The first count of parameters in a name, such as "14" of "Qwen-14B" or "8x7" of "8x7b". Returns its length,
 * which is 0 if there is none. */
static size_t find_size(const char *name, const char **size)
{
    for (size_t length; *(*size = name + strcspn(name, "0123456789")); name = *size + length) {
        length = strspn(*size, "0123456789.xX");
        if (tolower((unsigned char)(*size)[length]) == 'b' && !isalpha((unsigned char)(*size)[length + 1]))
            return length;
    }
    return 0;
}

static bool could_be_meant(const char *preset, const char *typed)
{
    const char *wanted, *own;
    size_t length = find_size(typed, &wanted);
    return !length || (find_size(preset, &own) == length && strncasecmp(own, wanted, length) == 0);
}

/* `cause` may be empty. */
static int unknown_model(const char *model, const char *cause, struct wt_error *err)
{
    if (*model == '/' || *model == '.' || strstr(model, ".json"))
        return wt_bad_input(err, "unknown model '%s': there is no such file or folder", model);
    const char **names = wt_alloc(wt_llm_preset_count(), sizeof *names), *slash = strrchr(model, '/');
    const char *typed = slash ? slash + 1 : model;
    size_t count = 0;
    for (size_t i = 0; i < wt_llm_preset_count(); i++)
        count += could_be_meant(names[count] = wt_llm_preset_summary(i).name, typed);
    char near[256];
    wt_suggest(near, sizeof near, typed, names, count);
    free(names);
    return wt_bad_input(
        err,
        "unknown model '%s'%s%s%s%s%s `warptime models` lists the presets; for any other model, "
        "give its config.json, or its Hugging Face name as OWNER/NAME",
        model, *cause ? ": " : "", cause, *near ? "; did you mean " : "", near, *near ? "?" : ".");
}

/* As Hugging Face allows them, which also keeps them safe in an address and in a path. */
static bool is_hub_name(const char *model)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    enum { LONGEST_PART = 96 };
    size_t owner = strspn(model, allowed),
           name = model[owner] == '/' ? strspn(model + owner + 1, allowed) : 0;
    return name && owner <= LONGEST_PART && name <= LONGEST_PART && !model[owner + 1 + name] &&
           isalnum((unsigned char)model[0]) && isalnum((unsigned char)model[owner + 1]) &&
           !strstr(model, "..") && !strstr(model, "--") && !strstr(model, ".json");
}

/* A path that was mistyped is not sent anywhere, as long as its first folder is there. */
static bool may_fetch(const char *model)
{
    char *owner = wt_format("%.*s", (int)strcspn(model, "/"), model);
    bool local = access(owner, F_OK) == 0;
    free(owner);
    return wt_llm_fetcher && is_hub_name(model) && !local;
}

static int load_fetched(struct wt_llm *llm, const char *model, struct wt_error *err)
{
    struct wt_error cause = {.status = WT_BAD_INPUT};
    char *path = may_fetch(model) ? wt_llm_fetcher(model, &cause) : NULL;
    int result = path ? load_files(llm, path, err)
                 : cause.status == WT_BAD_INPUT
                     ? unknown_model(model, cause.message, err)
                     : wt_fail(err, "cannot fetch the config of '%s': %s. Give its config.json instead",
                               model, cause.message);
    free(path);
    return result;
}

static int name_or_free(struct wt_llm *llm, const char *name, int result)
{
    if (result)
        wt_llm_free(llm);
    else
        llm->name = wt_format("%s", name);
    return result;
}

int wt_llm_load_preset(struct wt_llm *llm, const char *name, struct wt_error *err)
{
    *llm = (struct wt_llm){0};
    llm->config = wt_llm_preset_config(name, &name, &llm->hub_name);
    return name_or_free(llm, name, llm->config ? wt_llm_read_config(llm, err) : unknown_model(name, "", err));
}

int wt_llm_load(struct wt_llm *llm, const char *model, struct wt_error *err)
{
    *llm = (struct wt_llm){0};
    const char *name = model;
    char *config_path = find_config_path(model);
    int result;
    if (config_path)
        result = load_files(llm, config_path, err);
    else if ((llm->config = wt_llm_preset_config(model, &name, &llm->hub_name)))
        result = wt_llm_read_config(llm, err);
    else
        result = load_fetched(llm, model, err);
    free(config_path);
    return name_or_free(llm, name, result);
}

void wt_llm_free(struct wt_llm *llm)
{
    free(llm->name);
    free(llm->hub_name);
    json_decref(llm->config);
    json_decref(llm->quant_config);
    json_decref(llm->generation_config);
    *llm = (struct wt_llm){0};
}
