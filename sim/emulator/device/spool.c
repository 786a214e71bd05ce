#include "sim/emulator/device/spool.h"

#include "sim/emulator/clock/clock.h"
#include "sim/emulator/device/fold.h"
#include "traces/op_record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char buffer[1 << 16];
static size_t buffered;
static int spool_fd = -1;
static pid_t owner;
static bool closed;

void wt_spool_flush(void)
{
    if (!buffered)
        return;
    size_t bytes = buffered;
    buffered = 0;
    errno = ENOSPC;
    /* Not write(), which would give way to other threads in the middle of the simulation. */
    if (syscall(SYS_write, spool_fd, buffer, bytes) != (long)bytes) {
        char *sentence = wt_format("cannot write the timeline: %s", strerror(errno));
        wt_ledger_note(WT_ENTRY_FATAL, sentence);
        free(sentence);
    }
}

void wt_spool_close(void)
{
    wt_spool_flush();
    closed = true;
}

static void append(const void *record, size_t bytes)
{
    if (buffered + bytes > sizeof buffer)
        wt_spool_flush();
    memcpy(buffer + buffered, record, bytes);
    buffered += bytes;
}

static bool spools_whole_ops(void)
{
    return wt_ledger_setup(wt_ledger_attached())->spools_whole_ops;
}

static void sum_lengths_up(struct wt_op_record *record)
{
    struct wt_attention *attention = &record->op.attention;
    for (int32_t i = 0; i < attention->sequences; i++) {
        int32_t query = attention->query_tokens[i];
        int64_t repeats = query <= 0 ? 0 : attention->repeats ? attention->repeats[i] : 1;
        struct wt_length_sums *sums = query == 1 ? &record->decodes : &record->prefills;
        sums->sequences += repeats;
        sums->query_tokens += repeats * query;
        sums->context_tokens += repeats * attention->context_tokens[i];
        record->longest_query_tokens = WT_MAX(record->longest_query_tokens, query);
    }
    attention->sequences = 0;
    attention->query_tokens = attention->context_tokens = attention->repeats = NULL;
}

void wt_spool_note(struct wt_item *item)
{
    static uint64_t serial;
    const struct wt_work *work = item->work;
    if (!spools_whole_ops()) {
        wt_op_shape(&work->op, item->shape);
        return;
    }
    struct wt_op_record record = {.serial = serial++,
                                  .launch_ns = item->ready_ns,
                                  .host_ns = wt_clock_work_ns(),
                                  .price_ns = work->price.time_ns,
                                  .op = work->op};
    if (record.op.kind == WT_OP_ATTENTION)
        sum_lengths_up(&record);
    item->record = wt_duplicate(&record, sizeof record);
}

void wt_spool_add(CUstream stream, const struct wt_item *item, int64_t start_ns, int64_t end_ns)
{
    if (closed)
        return;
    if (!owner) {
        const char *path = wt_ledger_setup(wt_ledger_attached())->spool_path;
        if ((closed = !path[0]))
            return;
        owner = getpid();
        spool_fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    }
    struct wt_timeline_record record = {.start_ns = start_ns,
                                        .end_ns = end_ns,
                                        .name = item->work->entry,
                                        .pid = owner,
                                        .stream = stream->id,
                                        .gpu = stream->context->gpu,
                                        .kind = item->work->op.kind,
                                        .provenance = item->provenance};
    if (spools_whole_ops()) {
        item->record->timed = record;
        append(item->record, sizeof *item->record);
        free(item->record);
        return;
    }
    memcpy(record.shape, item->shape, sizeof record.shape);
    for (int ranks = wt_fold(); ranks > 0; ranks--, record.gpu++)
        append(&record, sizeof record);
}
