#include "intercept/libc/zmq.h"

#include "intercept/libc/real.h"

#include <link.h>
#include <string.h>

/* libzmq reuses its last reading of the clock until the time-stamp counter has moved on by this much. */
enum { CLOCK_CACHE_TICKS = 500000 };

/* The code of the libzmq that polled last. */
static _Atomic uintptr_t code_start, code_bytes;

static bool is_zmq(const void *caller)
{
    return (uintptr_t)caller - code_start < code_bytes;
}

static int find_code(struct dl_phdr_info *library, size_t size, void *caller)
{
    (void)size;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (uintptr_t)caller - start >= segment->p_memsz)
            continue;
        if (strstr(library->dlpi_name, "libzmq")) {
            code_start = start;
            code_bytes = segment->p_memsz;
        }
        return 1;
    }
    return 0;
}

void wt_zmq_recognise(const void *caller)
{
    static _Thread_local const void *last __attribute__((tls_model("initial-exec")));
    if (caller == last || is_zmq(caller))
        return;
    last = caller;
    wt_enter_uncharged();
    dl_iterate_phdr(find_code, (void *)caller);
    wt_leave_uncharged();
}

void wt_zmq_outlast_clock_cache(const void *caller, uint64_t start_ticks)
{
    wt_zmq_recognise(caller);
    if (!is_zmq(caller))
        return;
    wt_enter_uncharged();
    while (wt_ticks() - start_ticks <= CLOCK_CACHE_TICKS)
        __builtin_ia32_pause();
    wt_leave_uncharged();
}

bool wt_zmq_begin_uncounted(const void *caller)
{
    if (!is_zmq(caller) || !wt_page->counts_host_time || !wt_on_clock())
        return false;
    wt_enter_uncharged();
    wt_leave();
    return true;
}

void wt_zmq_end_uncounted(void)
{
    wt_enter();
    wt_leave_uncharged();
}
