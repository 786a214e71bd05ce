#include "sim/bench/model_folder.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "sim/bench/tokenizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct model_file {
    const char *name;
    char *text; /* NULL if the model has no such file. */
};

/* Releases `json`, which may be NULL. */
static char *dump(json_t *json, size_t flags)
{
    char *text = json_dumps(json, flags);
    json_decref(json);
    return text;
}

/* "auto_map" names Python files beside the original config, which --trust-remote-code would look for. */
static json_t *config_without_code(const struct wt_llm *llm)
{
    json_t *config = json_deep_copy(llm->config);
    json_object_del(config, "auto_map");
    json_object_del(json_object_get(config, "text_config"), "auto_map");
    return config;
}

/* An engine builds an image processor even for text alone. Qwen's has a default for every key, and Kimi's for
 * all but these. */
static json_t *image_processor(const struct wt_llm *llm)
{
    if (json_object_get(llm->config, "vision_start_token_id"))
        return json_object();
    if (!json_object_get(llm->config, "media_placeholder_token_id"))
        return NULL;
    return json_pack("{s{si si s[fff] s[fff]}}", "media_proc_cfg", "merge_kernel_size", 2,
                     "temporal_merge_kernel_size", 4, "image_mean", 0.5, 0.5, 0.5, "image_std", 0.5, 0.5,
                     0.5);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return wt_digest(hash, text, strlen(text));
}

/* Runs that race write the same bytes, each file by a rename, and none returns before all files are there. A
 * folder that an interrupted run or a cleaner left incomplete is mended the same way. */
static int provide(const char *folder, const struct model_file *file, struct wt_error *err)
{
    char *path = wt_format("%s/%s", folder, file->name);
    char *present = wt_file_read(path, NULL, NULL);
    bool intact = present && strcmp(present, file->text) == 0;
    int result = intact ? 0 : wt_file_write(path, file->text, strlen(file->text), err);
    free(present);
    free(path);
    return result;
}

char *wt_model_folder(const struct wt_llm *llm, struct wt_error *err)
{
    const size_t readable = JSON_INDENT(2) | JSON_SORT_KEYS;
    struct model_file files[] = {
        {"config.json", dump(config_without_code(llm), readable)},
        {"hf_quant_config.json", dump(json_incref(llm->quant_config), readable)},
        {"generation_config.json", dump(json_incref(llm->generation_config), readable)},
        {"tokenizer_config.json", dump(wt_tokenizer_config_json(llm), readable)},
        {"tokenizer.json", dump(wt_tokenizer_json(llm), JSON_COMPACT)},
        {"preprocessor_config.json", dump(image_processor(llm), readable)},
    };
    uint64_t hash = WT_DIGEST_START;
    /* The last follows from the first. */
    for (size_t i = 0; i + 1 < WT_COUNT(files); i++)
        hash = hash_text(hash_text(hash, files[i].name), files[i].text ? files[i].text : "");
    char *below = wt_format("models/%016" PRIx64, hash);
    char *folder = wt_cache_folder(below, err);
    free(below);
    for (size_t i = 0; i < WT_COUNT(files); i++) {
        if (folder && files[i].text && provide(folder, &files[i], err)) {
            free(folder);
            folder = NULL;
        }
        free(files[i].text);
    }
    return folder;
}
