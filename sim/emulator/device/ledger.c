#include "sim/emulator/device/ledger.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/random.h"
#include "sim/emulator/device/timetable.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LAYOUT = 6, MAX_HOLDINGS = 1024, INDEX_SLOTS = 2 * WT_MAX_ENTRIES, FATAL_BYTES = 2048 };

/* Ops may not fill the table: warnings must always find room. */
enum { MAX_OP_ENTRIES = WT_MAX_ENTRIES - 1024 };

struct holding {
    pid_t pid; /* 0 for a free row. */
    int gpu;
    int64_t bytes;
};

struct page {
    uint32_t layout;                     /* Set once by the launcher; checked on attach. */
    struct wt_ledger_setup setup;        /* Likewise constant. */
    struct wt_ledger_setup second_setup; /* Set before a process of that pool starts. */
    _Atomic pid_t lock;                  /* The holder. Guards all below, but for entries' sums (atomic). */
    _Atomic bool has_fatal;              /* Stored after `fatal` is complete. */
    char fatal[FATAL_BYTES];
    _Atomic bool refusals_are_fatal; /* Set by the launcher. */
    size_t holding_count;
    struct holding holdings[MAX_HOLDINGS];
    uint32_t index[INDEX_SLOTS]; /* Open addressing over entries, each plus one. */
    struct wt_account account;
    struct wt_timetable timetable; /* Has its own lock. */
};

struct wt_ledger {
    bool in_second_pool;
    struct page *page;
    int fd;
    char address[64];
};

bool wt_process_is_dead(pid_t pid)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    /* Not close(), which would give way to other threads while the caller holds its locks. */
    FILE *file = fopen(text, "re");
    if (!file)
        return errno == ENOENT || errno == ESRCH;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')');
    return !name_end || name_end[2] == 'Z' || name_end[2] == 'X';
}

/* Not a pthread mutex, since the launcher takes it too and is not on the virtual clock. */
static void lock(struct page *page)
{
    pid_t self = getpid();
    for (unsigned tries = 1;; tries++) {
        pid_t holder = 0;
        if (atomic_compare_exchange_strong(&page->lock, &holder, self))
            return;
        if (tries % 256 == 0 && wt_process_is_dead(holder) &&
            atomic_compare_exchange_strong(&page->lock, &holder, self))
            return;
        sched_yield();
    }
}

static void unlock(struct page *page)
{
    atomic_store(&page->lock, 0);
}

static struct page *map_page(int fd)
{
    void *page = mmap(NULL, sizeof(struct page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    madvise(page, sizeof(struct page), MADV_DONTDUMP); /* A core dump would commit all of it. */
    return page;
}

struct wt_ledger *wt_ledger_new(const struct wt_ledger_setup *setup, struct wt_error *err)
{
    if (setup->gpus < 1 || setup->gpus > WT_MAX_GPUS) {
        wt_error_set(err, WT_BAD_INPUT, "a run has 1 to %d GPUs, not %d", WT_MAX_GPUS, setup->gpus);
        return NULL;
    }
    struct wt_ledger *ledger = wt_alloc(1, sizeof *ledger);
    ledger->fd = memfd_create("warptime-device", MFD_CLOEXEC);
    if (ledger->fd >= 0 && !fchmod(ledger->fd, 0600) && !ftruncate(ledger->fd, sizeof(struct page)))
        ledger->page = map_page(ledger->fd);
    if (!ledger->page) {
        wt_error_set(err, WT_FAILED, "cannot make the run's shared memory: %s", strerror(errno));
        wt_ledger_free(ledger);
        return NULL;
    }
    ledger->page->layout = LAYOUT;
    ledger->page->setup = *setup;
    ledger->page->setup.fold = WT_MAX(setup->fold, 1);
    snprintf(ledger->address, sizeof ledger->address, "/proc/%d/fd/%d", getpid(), ledger->fd);
    return ledger;
}

void wt_ledger_free(struct wt_ledger *ledger)
{
    if (!ledger)
        return;
    if (ledger->page)
        munmap(ledger->page, sizeof *ledger->page);
    if (ledger->fd >= 0)
        close(ledger->fd);
    free(ledger);
}

const char *wt_ledger_address(const struct wt_ledger *ledger)
{
    return ledger->address;
}

static void add_mirrors(struct wt_account *account, const struct wt_ledger_setup *setup)
{
    for (struct wt_entry *entry = account->entries; entry < account->entries + account->count; entry++) {
        entry->count *= setup->fold;
        entry->energy_uj *= setup->fold;
        for (int p = 0; p < WT_PROVENANCE_COUNT; p++)
            entry->time_ns[p] *= setup->fold;
    }
    for (int gpu = 0; gpu < setup->gpus; gpu++)
        account->peak_memory_bytes[gpu] = account->peak_memory_bytes[gpu - gpu % setup->fold];
    for (int limit = 0; limit < WT_LIMIT_COUNT; limit++)
        account->limit_ns[limit] *= setup->fold;
    account->usage.busy_ns *= setup->fold;
    account->usage.queued_ns *= setup->fold;
}

struct wt_account *wt_ledger_snapshot(struct wt_ledger *ledger, const struct wt_account *since)
{
    const struct wt_account *live = &ledger->page->account;
    struct wt_account *copy = wt_alloc(1, sizeof *copy);
    lock(ledger->page);
    copy->count = live->count;
    memcpy(copy->entries, live->entries, copy->count * sizeof *copy->entries);
    memcpy(copy->peak_memory_bytes, live->peak_memory_bytes, sizeof copy->peak_memory_bytes);
    unlock(ledger->page);
    memcpy(copy->limit_ns, live->limit_ns, sizeof copy->limit_ns);
    copy->usage = ledger->page->timetable.usage;
    add_mirrors(copy, &ledger->page->setup);
    copy->usage.busy_ns -= since ? since->usage.busy_ns : 0;
    copy->usage.queued_ns -= since ? since->usage.queued_ns : 0;
    for (int limit = 0; limit < WT_LIMIT_COUNT; limit++)
        copy->limit_ns[limit] -= since ? since->limit_ns[limit] : 0;
    for (size_t i = 0; since && i < since->count; i++) {
        copy->entries[i].count -= since->entries[i].count;
        copy->entries[i].energy_uj -= since->entries[i].energy_uj;
        for (int p = 0; p < WT_PROVENANCE_COUNT; p++)
            copy->entries[i].time_ns[p] -= since->entries[i].time_ns[p];
    }
    return copy;
}

const char *wt_ledger_fatal(const struct wt_ledger *ledger)
{
    return atomic_load(&ledger->page->has_fatal) ? ledger->page->fatal : NULL;
}

void wt_ledger_forbid_refusals(struct wt_ledger *ledger)
{
    atomic_store(&ledger->page->refusals_are_fatal, true);
}

static struct wt_ledger attached = {.fd = -1};

static void attach(void)
{
    const char *address = getenv(WT_LEDGER_VARIABLE);
    int fd = address ? open(address, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    struct stat file;
    struct page *page = !fstat(fd, &file) && file.st_size == sizeof *page ? map_page(fd) : NULL;
    close(fd);
    attached.in_second_pool = getenv(WT_SECOND_POOL_VARIABLE) && page && page->second_setup.gpus;
    if (page && page->layout == LAYOUT)
        attached.page = page;
    else
        wt_say("%s does not name a run of this version of warptime", WT_LEDGER_VARIABLE);
}

struct wt_ledger *wt_ledger_attached(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!__atomic_load_n(&attached.page, __ATOMIC_ACQUIRE))
        pthread_once(&once, attach);
    return attached.page ? &attached : NULL;
}

const struct wt_ledger_setup *wt_ledger_setup(const struct wt_ledger *ledger)
{
    return ledger->in_second_pool ? &ledger->page->second_setup : &ledger->page->setup;
}

void wt_ledger_add_pool(struct wt_ledger *ledger, const struct wt_ledger_setup *setup)
{
    ledger->page->second_setup = *setup;
}

struct wt_timetable *wt_ledger_timetable(struct wt_ledger *ledger)
{
    return &ledger->page->timetable;
}

static uint32_t *index_slot(struct page *page, const struct wt_entry *key)
{
    for (uint64_t hash = wt_digest(WT_DIGEST_START, key->name, strlen(key->name));; hash++) {
        uint32_t *slot = &page->index[hash % INDEX_SLOTS];
        if (!*slot)
            return slot;
        const struct wt_entry *entry = &page->account.entries[*slot - 1];
        if (entry->kind == key->kind && entry->op_kind == key->op_kind && !strcmp(entry->name, key->name))
            return slot;
    }
}

static uint32_t find_or_add(struct page *page, enum wt_entry_kind kind, enum wt_op_kind op_kind,
                            const char *name)
{
    struct wt_entry key = {.kind = kind, .op_kind = op_kind};
    if (snprintf(key.name, sizeof key.name, "%s", name) >= (int)sizeof key.name)
        strcpy(key.name + sizeof key.name - sizeof "...", "...");

    lock(page);
    uint32_t *slot = index_slot(page, &key);
    size_t limit = kind == WT_ENTRY_OP ? MAX_OP_ENTRIES : WT_MAX_ENTRIES - 64;
    if (!*slot && page->account.count >= limit) {
        strcpy(key.name, "(others)");
        slot = index_slot(page, &key);
    }
    if (!*slot) {
        page->account.entries[page->account.count] = key;
        *slot = ++page->account.count;
    }
    if (kind == WT_ENTRY_FATAL && !page->has_fatal) {
        snprintf(page->fatal, sizeof page->fatal, "%s", name);
        atomic_store(&page->has_fatal, true);
    }
    uint32_t entry = *slot - 1;
    unlock(page);
    return entry;
}

static bool has_name(const struct wt_entry *entry, const char *name)
{
    enum { KEPT_BYTES = WT_ENTRY_NAME_BYTES - sizeof "..." };
    if (strnlen(name, WT_ENTRY_NAME_BYTES) < WT_ENTRY_NAME_BYTES)
        return strcmp(entry->name, name) == 0;
    return strncmp(entry->name, name, KEPT_BYTES) == 0 && strcmp(entry->name + KEPT_BYTES, "...") == 0;
}

/* Every launch comes here, mostly with a name at the same address as before. An entry never changes, so the
 * one that the address gave last time can be checked without the lock. */
uint32_t wt_ledger_entry(struct wt_ledger *ledger, enum wt_entry_kind kind, enum wt_op_kind op_kind,
                         const char *name)
{
    static _Atomic uint32_t hints[1024];
    _Atomic uint32_t *hint = &hints[((uintptr_t)name + op_kind) * 0x9e3779b97f4a7c15U >> 54];
    uint32_t index = *hint;
    const struct wt_entry *entry = &ledger->page->account.entries[index];
    if (kind != WT_ENTRY_OP || index >= ledger->page->account.count || entry->kind != kind ||
        entry->op_kind != op_kind || !has_name(entry, name))
        *hint = index = find_or_add(ledger->page, kind, op_kind, name);
    return index;
}

void wt_ledger_add_prices(struct wt_ledger *ledger, const struct wt_price_sum *sum)
{
    struct wt_entry *row = &ledger->page->account.entries[sum->entry];
    __atomic_fetch_add(&row->count, sum->count, __ATOMIC_RELAXED);
    __atomic_fetch_add(&row->time_ns[sum->provenance], sum->time_ns, __ATOMIC_RELAXED);
    __atomic_fetch_add(&ledger->page->account.limit_ns[sum->limit], sum->time_ns, __ATOMIC_RELAXED);
    __atomic_fetch_add(&row->energy_uj, (int64_t)(sum->energy_j * 1e6), __ATOMIC_RELAXED);
}

bool wt_ledger_note(enum wt_entry_kind kind, const char *name)
{
    struct wt_ledger *ledger = wt_ledger_attached();
    if (!ledger)
        return false;
    if (kind == WT_ENTRY_UNSUPPORTED && atomic_load(&ledger->page->refusals_are_fatal)) {
        char sentence[FATAL_BYTES];
        snprintf(sentence, sizeof sentence,
                 "the virtual GPU does not support %s, and refused it while requests were served. That work "
                 "was not done, so there is no result. Turn off the feature that uses it",
                 name);
        wt_ledger_entry(ledger, WT_ENTRY_FATAL, WT_OP_UNKNOWN, sentence);
    }
    uint32_t entry = wt_ledger_entry(ledger, kind, WT_OP_UNKNOWN, name);
    return __atomic_fetch_add(&ledger->page->account.entries[entry].count, 1, __ATOMIC_RELAXED) == 0;
}

/* Reads /proc outside the lock. A row that changes hands meanwhile is noticed by its pid. */
static void forget_the_dead(struct page *page)
{
    pid_t self = getpid();
    for (size_t i = 0; i < page->holding_count; i++) {
        pid_t pid = page->holdings[i].pid;
        if (!pid || pid == self || !wt_process_is_dead(pid))
            continue;
        lock(page);
        if (page->holdings[i].pid == pid)
            page->holdings[i] = (struct holding){0};
        unlock(page);
    }
}

static int64_t used_bytes(const struct page *page, int gpu)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < page->holding_count; i++)
        bytes += page->holdings[i].gpu == gpu ? page->holdings[i].bytes : 0;
    return bytes;
}

static struct holding *own_holding(struct page *page, int gpu)
{
    pid_t self = getpid();
    struct holding *vacant = NULL;
    for (struct holding *row = page->holdings; row < page->holdings + page->holding_count; row++) {
        if (row->pid == self && row->gpu == gpu)
            return row;
        if (!row->pid)
            vacant = row;
    }
    if (!vacant && page->holding_count < MAX_HOLDINGS)
        vacant = &page->holdings[page->holding_count++];
    if (vacant)
        *vacant = (struct holding){.pid = self, .gpu = gpu};
    return vacant;
}

bool wt_ledger_take_memory(struct wt_ledger *ledger, int gpu, int64_t bytes)
{
    struct page *page = ledger->page;
    forget_the_dead(page);
    lock(page);
    int64_t used = used_bytes(page, gpu);
    struct holding *row =
        bytes <= wt_ledger_setup(&attached)->gpu.cuda_memory_bytes - used ? own_holding(page, gpu) : NULL;
    if (row) {
        row->bytes += bytes;
        page->account.peak_memory_bytes[gpu] = WT_MAX(page->account.peak_memory_bytes[gpu], used + bytes);
    }
    unlock(page);
    return row;
}

int64_t wt_ledger_used_memory(struct wt_ledger *ledger, int gpu)
{
    forget_the_dead(ledger->page);
    lock(ledger->page);
    int64_t bytes = used_bytes(ledger->page, gpu);
    unlock(ledger->page);
    return bytes;
}

size_t wt_ledger_holders(struct wt_ledger *ledger, int gpu, struct wt_holder *holders, size_t room)
{
    struct page *page = ledger->page;
    size_t count = 0;
    forget_the_dead(page);
    lock(page);
    for (const struct holding *row = page->holdings; row < page->holdings + page->holding_count; row++) {
        if (row->gpu != gpu || row->bytes <= 0)
            continue;
        if (count < room)
            holders[count] = (struct wt_holder){row->pid, row->bytes};
        count++;
    }
    unlock(page);
    return count;
}

void wt_gpu_uuid(int gpu, unsigned char uuid[16])
{
    struct wt_random random = {0x7761727074696d65U + (uint64_t)gpu};
    for (int i = 0; i < 16; i++)
        uuid[i] = (unsigned char)wt_random_next(&random);
}

int wt_gpu_pci_bus(int gpu)
{
    return 0x10 + gpu;
}
