#include "sim/planner/plan/store.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It is in the file's name too, so that releases that share a cache leave each other's files alone. */
enum { STORE_VERSION = 1 };

int wt_digest_file(uint64_t *digest, const char *path, struct wt_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return wt_fail(err, "cannot read %s: %s", path, strerror(errno));
    char bytes[1 << 16];
    while (!feof(file) && !ferror(file))
        *digest = wt_digest(*digest, bytes, fread(bytes, 1, sizeof bytes, file));
    int status = ferror(file) ? wt_fail(err, "cannot read %s: %s", path, strerror(errno)) : 0;
    fclose(file);
    return status;
}

json_t *wt_digest_json(uint64_t digest)
{
    return json_sprintf("%016" PRIx64, digest);
}

uint64_t wt_digest_key(const json_t *key)
{
    char *text = json_dumps(key, JSON_COMPACT | JSON_SORT_KEYS);
    uint64_t digest = text ? wt_digest(WT_DIGEST_START, text, strlen(text)) : 0;
    free(text);
    return digest;
}

static char *path_of(const char *folder, const json_t *key)
{
    return wt_format("%s/v%d-%016" PRIx64 ".json", folder, STORE_VERSION, wt_digest_key(key));
}

json_t *wt_store_find(const char *folder, const json_t *key)
{
    char *path = path_of(folder, key);
    json_t *outcome = NULL;
    if (access(path, F_OK) == 0) {
        json_error_t error;
        json_t *file = json_load_file(path, 0, &error);
        if (json_integer_value(json_object_get(file, "version")) == STORE_VERSION &&
            json_equal(json_object_get(file, "key"), key) && json_is_object(json_object_get(file, "outcome")))
            outcome = json_incref(json_object_get(file, "outcome"));
        else
            wt_say("warning: %s cannot be used (%s), so that confirmation is run again", path,
                   file ? "it holds something else" : error.text);
        json_decref(file);
    }
    free(path);
    return outcome;
}

int wt_store_keep(const char *folder, json_t *key, json_t *outcome, struct wt_error *err)
{
    char *path = path_of(folder, key);
    struct wt_output output;
    int status = wt_output_begin(&output, path, err);
    if (status == 0) {
        json_t *file = json_pack("{si sO sO}", "version", STORE_VERSION, "key", key, "outcome", outcome);
        json_dumpf(file, output.stream, JSON_COMPACT);
        fputc('\n', output.stream);
        json_decref(file);
        status = wt_output_commit(&output, err);
    }
    free(path);
    return status;
}

void wt_store_remove(const char *folder, const json_t *key)
{
    char *path = path_of(folder, key);
    unlink(path);
    free(path);
}
