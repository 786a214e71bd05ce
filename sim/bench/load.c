#include "sim/bench/load.h"

#include "base/json.h"
#include "base/memory.h"
#include "sim/bench/tokenizer.h"
#include "sim/emulator/run/places.h"
#include "sim/serving/features.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int file_failure(struct wt_error *err)
{
    return wt_fail(err, "cannot keep the requests in a file in warptime's cache: %s", strerror(errno));
}

static int map_file(struct wt_load *load, struct wt_error *err)
{
    struct stat info;
    if (load->fd < 0 || fstat(load->fd, &info) != 0)
        return file_failure(err);
    void *map = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, load->fd, 0);
    if (map == MAP_FAILED)
        return file_failure(err);
    load->mapped_bytes = (size_t)info.st_size;
    const struct wt_load_header *header = load->header = map;
    struct wt_workload *workload = &load->workload;
    *workload = header->workload;
    workload->source = workload->reading.time_unit = workload->reading.delay_unit = NULL;
    load->bodies = (struct wt_load_body *)(header + 1);
    load->outcomes = (struct wt_outcome *)(load->bodies + header->count);
    workload->requests = (struct wt_request *)(load->outcomes + header->count);
    workload->block_ids = (int64_t *)(workload->requests + header->count);
    load->servers = (struct wt_endpoint *)(workload->block_ids + header->block_count);
    workload->passages.items =
        (struct wt_passage *)(load->servers + header->spread.replicas + header->spread.prefill_replicas);
    return 0;
}

/* The fields are those that the engines' own benchmarks send: with no temperature, the server's default
 * applies. */
static void write_body(FILE *file, const struct wt_load_setup *setup, const char *quoted_model,
                       const struct wt_request *request, const int32_t *ids)
{
    fprintf(file, "{\"model\":%s,\"prompt\":", quoted_model);
    if (setup->tokenizer) {
        char *text = wt_tokens_text(setup->tokenizer, ids, (size_t)request->prompt_tokens);
        fprintf(file, "\"%s\"", text);
        free(text);
    } else {
        for (int32_t i = 0; i < request->prompt_tokens; i++)
            fprintf(file, "%c%d", i ? ',' : '[', ids[i]);
        fputc(']', file);
    }
    fprintf(file,
            ",\"repetition_penalty\":1.0,\"max_tokens\":%d,\"ignore_eos\":true,\"stream\":true,"
            "\"stream_options\":{\"include_usage\":true}}",
            request->output_tokens);
}

static void write_bodies(FILE *file, const struct wt_workload *workload, const struct wt_load_setup *setup,
                         struct wt_load_body *bodies)
{
    json_t *model = wt_json_text(setup->model);
    char *quoted_model = json_dumps(model, JSON_ENCODE_ANY);
    for (size_t i = 0; i < workload->count && !ferror(file); i++) {
        const struct wt_request *request = &workload->requests[i];
        int32_t *ids = wt_alloc((size_t)request->prompt_tokens, sizeof *ids);
        wt_workload_prompt(workload, i, setup->first_id, setup->id_count, ids);
        long offset = ftell(file);
        char quoted_adapter[32];
        snprintf(quoted_adapter, sizeof quoted_adapter, "\"" WT_ADAPTER_NAME "\"",
                 wt_workload_adapter(workload, i));
        write_body(file, setup, workload->adapters ? quoted_adapter : quoted_model, request, ids);
        bodies[i] = (struct wt_load_body){(size_t)offset, (size_t)(ftell(file) - offset)};
        free(ids);
    }
    free(quoted_model);
    json_decref(model);
}

static size_t count_blocks(const struct wt_workload *workload)
{
    size_t count = 0;
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count; one++)
        if (one->block_count)
            count = WT_MAX(count, one->first_block + one->block_count);
    return count;
}

static int write_file(int fd, const struct wt_workload *workload, const struct wt_load_setup *setup,
                      struct wt_error *err)
{
    FILE *file = fdopen(dup(fd), "w");
    if (!file)
        return file_failure(err);
    struct wt_load_header header = {setup->spread, setup->max_concurrency, workload->count,
                                    count_blocks(workload), .workload = *workload};
    struct wt_load_body *bodies = wt_alloc(workload->count, sizeof *bodies);
    fwrite(&header, sizeof header, 1, file);
    fwrite(bodies, sizeof *bodies, workload->count, file);
    for (size_t i = 0; i < workload->count; i++) {
        struct wt_outcome outcome = {.prompt_tokens = workload->requests[i].prompt_tokens,
                                     .output_tokens = workload->requests[i].output_tokens,
                                     .replica = -1};
        fwrite(&outcome, sizeof outcome, 1, file);
    }
    fwrite(workload->requests, sizeof *workload->requests, workload->count, file);
    if (header.block_count)
        fwrite(workload->block_ids, sizeof *workload->block_ids, header.block_count, file);
    fwrite(setup->servers, sizeof *setup->servers,
           (size_t)setup->spread.replicas + setup->spread.prefill_replicas, file);
    if (workload->passages.count)
        fwrite(workload->passages.items, sizeof *workload->passages.items, workload->passages.count, file);
    write_bodies(file, workload, setup, bodies);
    bool failed = fseek(file, sizeof header, SEEK_SET) != 0 ||
                  fwrite(bodies, sizeof *bodies, workload->count, file) != workload->count || ferror(file);
    free(bodies);
    return fclose(file) != 0 || failed ? file_failure(err) : 0;
}

struct wt_load *wt_load_new(const struct wt_workload *workload, const struct wt_load_setup *setup,
                            struct wt_error *err)
{
    struct wt_load *load = wt_alloc(1, sizeof *load);
    load->fd = wt_nameless_file(err);
    if (load->fd >= 0 && write_file(load->fd, workload, setup, err) == 0 && map_file(load, err) == 0)
        return load;
    wt_load_free(load);
    return NULL;
}

struct wt_load *wt_load_open(const char *path, struct wt_error *err)
{
    struct wt_load *load = wt_alloc(1, sizeof *load);
    load->fd = open(path, O_RDWR | O_CLOEXEC);
    if (map_file(load, err) == 0)
        return load;
    wt_load_free(load);
    return NULL;
}

void wt_load_free(struct wt_load *load)
{
    if (!load)
        return;
    if (load->header)
        munmap(load->header, load->mapped_bytes);
    if (load->fd >= 0)
        close(load->fd);
    free(load->chunks);
    free(load);
}

/* Reads or writes the chunks, which may be more than one call moves. */
static int move_chunks(const struct wt_load *load, char *bytes, bool writing, struct wt_error *err)
{
    size_t size = load->header->chunk_count * sizeof(struct wt_chunk);
    for (size_t done = 0; done < size;) {
        off_t offset = (off_t)(load->mapped_bytes + done);
        ssize_t moved = writing ? pwrite(load->fd, bytes + done, size - done, offset)
                                : pread(load->fd, bytes + done, size - done, offset);
        if (moved <= 0)
            return file_failure(err);
        done += (size_t)moved;
    }
    return 0;
}

int wt_load_store_chunks(struct wt_load *load, const struct wt_chunk *chunks, size_t count,
                         struct wt_error *err)
{
    load->header->chunk_count = count;
    return move_chunks(load, (char *)chunks, true, err);
}

int wt_load_observations(struct wt_load *load, struct wt_observations *seen, struct wt_error *err)
{
    const struct wt_load_header *header = load->header;
    free(load->chunks);
    load->chunks = wt_alloc(header->chunk_count, sizeof *load->chunks);
    *seen = (struct wt_observations){load->outcomes, header->count, load->chunks, header->chunk_count,
                                     header->duration_ns};
    return move_chunks(load, (char *)load->chunks, false, err);
}

static int by_sending(const void *left, const void *right)
{
    const struct wt_outcome *const *a = left, *const *b = right;
    return ((*a)->sent_ns > (*b)->sent_ns) - ((*a)->sent_ns < (*b)->sent_ns);
}

int64_t wt_load_unloaded_ns(const struct wt_load *load)
{
    const struct wt_load_header *header = load->header;
    int64_t *ends_ns = wt_alloc(header->count, sizeof *ends_ns);
    int64_t *loaded_until_ns = wt_alloc(header->spread.replicas, sizeof *loaded_until_ns);
    int64_t unloaded_ns = header->spread.replicas * header->duration_ns;
    for (const struct wt_chunk *chunk = load->chunks; chunk < load->chunks + header->chunk_count; chunk++)
        ends_ns[chunk->request] = chunk->at_ns;
    const struct wt_outcome **sent = wt_alloc(header->count, sizeof *sent);
    for (size_t i = 0; i < header->count; i++)
        sent[i] = &load->outcomes[i];
    qsort(sent, header->count, sizeof *sent, by_sending);
    for (size_t turn = 0; turn < header->count; turn++) {
        const struct wt_outcome *outcome = sent[turn];
        ptrdiff_t i = outcome - load->outcomes;
        if (outcome->replica < 0 || ends_ns[i] <= WT_MAX(loaded_until_ns[outcome->replica], outcome->sent_ns))
            continue;
        unloaded_ns -= ends_ns[i] - WT_MAX(loaded_until_ns[outcome->replica], outcome->sent_ns);
        loaded_until_ns[outcome->replica] = ends_ns[i];
    }
    free(sent);
    free(ends_ns);
    free(loaded_until_ns);
    return unloaded_ns;
}
