#include "cli/hub.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "sim/bench/http.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BYTES = 32 << 20, CONNECT_S = 10, WHOLE_S = 60, MOST_REDIRECTS = 5 };
enum { OK = 200, UNAUTHORISED = 401, FORBIDDEN = 403, NOT_FOUND = 404 };

/* The model's own comes first. */
static const char *const FILES[] = {"config.json", "hf_quant_config.json", "generation_config.json"};

struct body {
    char *bytes;
    size_t size, capacity;
};

static size_t keep(char *bytes, size_t size, size_t count, void *context)
{
    struct body *body = context;
    size *= count;
    if (size > MOST_BYTES - body->size)
        return 0;
    body->bytes = wt_reserve(body->bytes, &body->capacity, body->size + size + 1, 1);
    memcpy(body->bytes + body->size, bytes, size);
    body->size += size;
    return size;
}

/* Returns the status, or -1. libcurl keeps the token from any other host that it is sent on to. */
static long download(const struct wt_endpoint *hub, const char *name, const char *file, struct body *body,
                     struct wt_error *err)
{
    char *path = wt_format("/%s/resolve/main/%s", name, file), reason[CURL_ERROR_SIZE] = "";
    CURL *handle = wt_http_handle(hub, path);
    free(path);
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_S);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, (long)WHOLE_S);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, reason);
    CURLcode code = curl_easy_perform(handle);
    long status = -1;
    if (code == CURLE_OK)
        curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    else if (code == CURLE_WRITE_ERROR)
        wt_error_set(err, WT_FAILED, "its %s is over %d MiB", file, MOST_BYTES >> 20);
    else
        wt_error_set(err, WT_FAILED, "no answer from the hub: %s",
                     *reason ? reason : curl_easy_strerror(code));
    curl_easy_cleanup(handle);
    return status;
}

/* A proxy's page of errors must not stay in the cache. */
static bool is_object(const struct body *body)
{
    size_t start = 0;
    while (start < body->size && strchr(" \t\r\n", body->bytes[start]))
        start++;
    return start < body->size && body->bytes[start] == '{';
}

/* A file that the model need not have is left with no bytes. */
static int fetch_file(const struct wt_endpoint *hub, const char *name, size_t index, struct body *body,
                      struct wt_error *err)
{
    long status = download(hub, name, FILES[index], body, err);
    if (status == OK)
        return is_object(body) ? 0 : wt_fail(err, "the hub's %s is not a JSON object", FILES[index]);
    body->size = 0;
    if (status == NOT_FOUND)
        return index ? 0 : wt_bad_input(err, "the hub has no such model with a config.json");
    if (status == UNAUTHORISED || status == FORBIDDEN)
        return wt_bad_input(err, "the hub has none such, or it is private or gated and %s",
                            *hub->api_key ? "HF_TOKEN gives no access to it" : "needs HF_TOKEN");
    return status < 0 ? -1 : wt_fail(err, "the hub answered HTTP %ld for %s", status, FILES[index]);
}

/* config.json is written last, so that a folder which has it is complete. */
static int fetch_files(const struct wt_endpoint *hub, const char *name, const char *folder,
                       struct wt_error *err)
{
    struct body bodies[WT_COUNT(FILES)] = {0};
    int status = 0;
    for (size_t i = 0; i < WT_COUNT(FILES) && status == 0; i++)
        status = fetch_file(hub, name, i, &bodies[i], err);
    status = status ? status : wt_folder_make(folder, err);
    for (size_t i = WT_COUNT(FILES); i-- > 0;) {
        char *path = wt_format("%s/%s", folder, FILES[i]);
        if (status == 0 && bodies[i].size)
            status = wt_file_write(path, bodies[i].bytes, bodies[i].size, err);
        free(path);
        free(bodies[i].bytes);
    }
    if (status == 0)
        wt_say("fetched the configs of %s into %s", name, folder);
    return status;
}

/* With the words that huggingface_hub takes for true. */
static bool is_offline(void)
{
    static const char *const WORDS[] = {"1", "on", "yes", "true"};
    const char *value = getenv("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < WT_COUNT(WORDS); i++)
        if (strcasecmp(value, WORDS[i]) == 0)
            return true;
    return false;
}

static int find_hub(struct wt_endpoint *hub, struct wt_error *err)
{
    const char *url = getenv("HF_ENDPOINT");
    struct wt_error cause;
    return wt_endpoint_init(hub, url && *url ? url : "https://huggingface.co", getenv("HF_TOKEN"), &cause)
               ? wt_bad_input(err, "HF_ENDPOINT or HF_TOKEN is wrong: %s", cause.message)
               : 0;
}

char *wt_hub_fetch(const char *name, struct wt_error *err)
{
    struct wt_endpoint hub;
    char *cache = find_hub(&hub, err) ? NULL : wt_cache_folder(NULL, err);
    if (!cache)
        return NULL;
    /* Two hubs may have different models of one name. */
    char *folder = wt_format("%s/configs/%08x/%s", cache,
                             (unsigned)wt_digest(WT_DIGEST_START, hub.url, strlen(hub.url)), name);
    char *path = wt_format("%s/%s", folder, FILES[0]);
    if (access(path, F_OK) && (is_offline() ? wt_bad_input(err, "HF_HUB_OFFLINE is set, so it is not fetched")
                                            : fetch_files(&hub, name, folder, err))) {
        free(path);
        path = NULL;
    }
    free(folder);
    free(cache);
    return path;
}
