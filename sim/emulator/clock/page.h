/* The memory that the launcher and all processes of a run share.
 *
 * Any process may be killed between two instructions, with the lock held. So there are no lists or heaps to
 * corrupt, only arrays that are scanned, and every count errs on the high side. Fields are written under the
 * lock unless they say otherwise. */
#ifndef WT_SIM_EMULATOR_CLOCK_PAGE_H
#define WT_SIM_EMULATOR_CLOCK_PAGE_H

#include "sim/emulator/clock/calibrate.h"
#include "sim/emulator/clock/counts.h"
#include "sim/emulator/clock/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#define WT_PAGE_LAYOUT UINT64_C(0x77746b6c6f636b06)

enum { WT_SLOTS = 16384, WT_BUCKETS = 4096, WT_CLOCK_IDS = 12, WT_NOTED_FDS = 8 };
enum { WT_LINKS = 256, WT_NAMES = 65536, WT_HEIRLOOMS = 256, WT_MOMENTS = 1 << 19, WT_GIVEN_TIMES = 1 << 18 };

/* A waiting thread has a key, which names what it waits for. Keys not listed here are hashed addresses. */
enum {
    WT_KEY_NONE,
    WT_KEY_AWAY,
    WT_KEY_FOREIGN, /* Away, in a program that has not loaded the library, or on the real clock. */
    WT_KEY_HOLDING, /* Away, between wt_clock_hold_begin and _end. */
    WT_KEY_SPIN,
    WT_KEY_ARMED,   /* Descriptors that are in the run's epoll set. */
    WT_KEY_ANY_IO,  /* Descriptors that are not: their thread looks again after all I/O. */
    WT_KEY_PROCESS, /* A child's end, or a blocked signal. */
    WT_FIXED_KEYS,
};

enum wt_state {
    WT_FREE,
    WT_RUNNING,
    WT_READY,   /* Could run, once it is the earliest. */
    WT_WAITING, /* For its key or its deadline. */
    WT_AWAY,    /* Asleep in a call that we do not wrap. */
};

/* See lineup.h. The front is the processes that the launcher started itself. */
enum wt_side { WT_SIDE_BACK, WT_SIDE_FRONT, WT_SIDES };

/* Tells a thread that sleeps in our own code from one that is away. */
enum wt_thread_phase { WT_IN_PROGRAM, WT_IN_SCHEDULER, WT_PARKED };

/* X(id, what the thread waits for) */
#define WT_WAIT_KINDS(X)                                                                                     \
    X(SLEEP, "the end of a sleep")                                                                           \
    X(DEVICE, "the GPU")                                                                                     \
    X(SPIN, "a change in memory")                                                                            \
    X(DESCRIPTORS, "a descriptor")                                                                           \
    X(MUTEX, "a mutex")                                                                                      \
    X(RWLOCK, "a read-write lock")                                                                           \
    X(CONDITION, "a condition variable")                                                                     \
    X(SEMAPHORE, "a semaphore")                                                                              \
    X(FUTEX, "a futex")                                                                                      \
    X(THREAD, "a thread to end")                                                                             \
    X(CHILD, "a child process")                                                                              \
    X(SIGNAL, "a signal")
#define WT_AS_WAIT_KIND(id, name) WT_WAIT_##id,
enum wt_wait_kind { WT_WAIT_KINDS(WT_AS_WAIT_KIND) };

/* A thread's time at its last reading. It alone writes this, without the lock; others read single fields. */
struct wt_meter {
    volatile int64_t time_ns;
    volatile int64_t cpu_ns; /* Its CPU clock. */
    volatile uint64_t ticks; /* The time-stamp counter. */
    volatile uint64_t readings;
    volatile int paused; /* Depth of sections that are warptime's own. */
    volatile int64_t host_ns, program_ns, own_ns;
    /* Where host time is counted: the totals, and the CPU time that they took, on the reference CPU. */
    int64_t counts[WT_COUNTS], measured_ns;
};

/* See spin.h. Threads are named by their `birth`. */
struct wt_spin {
    int64_t limit_ns; /* The latest time at which it looks again. */
    uint64_t stirrer; /* Who set the time of its next look; 0 for nobody. */
    bool was_prompt, was_told;
    uint64_t informants[2];
    int trust;
};

struct wt_slot {
    _Alignas(64) _Atomic enum wt_state state;
    volatile enum wt_thread_phase phase; /* Written by the thread, without the lock. */
    _Atomic uint32_t wakeups;            /* Counts them. It parks on this futex. */
    volatile bool attention;             /* Its state or time was changed while it ran. */
    volatile bool stale;                 /* Its meter has not run since the pace was real. */
    volatile bool holding;               /* Between wt_clock_hold_begin and _end. Written without the lock. */
    bool woken;                          /* Its last wait was ended by its key. */
    bool nudged;                         /* Its next wait is to end at once. */
    volatile bool loose;                 /* See wt_clock_run_loosely. */
    bool is_ours;                        /* The program does not know of this thread. */
    bool woken_across;                   /* By the other side, and it has not run since. */
    enum wt_side side;
    int64_t held_ns; /* If it is ready and keeps its turn: the reach that it waits for. Otherwise 0. */

    /* While it runs. */
    volatile int64_t horizon_ns;         /* The earliest time of any other thread of its side. */
    volatile int64_t private_horizon_ns; /* The same, with those that are allowed more slack put later. */
    volatile int64_t reach_ns;           /* As wt_lineup_reach_ns, when last taken. */
    volatile int64_t wake_other_ns;      /* From here on, it should let the other side go on. */
    struct wt_meter meter;

    pid_t pid, tid; /* `tid` is 0 until a new thread has started. */
    pthread_t thread;
    uintptr_t stack; /* As in struct wt_task; 0 until the process has loaded the library. */
    uint64_t birth;  /* Tells apart the threads that have had this slot. */

    uint64_t ticket; /* Orders waits, and tells them apart. */
    struct wt_spin spin;
    enum wt_wait_kind wait_kind;
    uintptr_t wait_object;
    int64_t deadline_ns;      /* Of its latest wait. */
    volatile uint64_t misses; /* Polls that found nothing. Written without the lock. */
    int fd_count, fds[WT_NOTED_FDS];
};

/* The far end of a socket. */
struct wt_peer {
    enum wt_space { WT_SPACE_ELSEWHERE, WT_SPACE_TCP, WT_SPACE_UDP, WT_SPACE_UNIX, WT_SPACES } space;
    uint16_t name, own_name; /* Ports, or hashes of paths. */
};

/* See links.h. */
struct wt_link {
    volatile uint32_t id;
    struct wt_peer peer;
    bool is_inherited, is_stream, is_named_pipe;
    volatile bool was_read, was_written;
    volatile bool is_unanswered, reader_is_patient;
    volatile pid_t poller;            /* The process that has it in an epoll set, */
    volatile int poller_set;          /* and that set's descriptor. */
    volatile uint64_t reader, writer; /* The latest waits for it: their event tags, plus 1. */
    volatile int64_t traffic_wall_ns, missed_wall_ns;
};

/* See stamps.h. A lead is the run's CLOCK_REALTIME less the real one. */
struct wt_history {
    int64_t skipped_ns, grain_ns;
    int count, spent, recent; /* Moments: in all, since the grain doubled, and since the watchdog looked. */
    bool has_exact_stamps;
    char scratch[64];
    _Atomic int64_t given_ns[WT_GIVEN_TIMES]; /* A hash set. Written without the lock. */
    struct wt_moment {
        int64_t real_ns, lead_before_ns, lead_after_ns;
    } moments[WT_MOMENTS];
};

/* A timer on its way through an exec. */
struct wt_heirloom {
    _Atomic pid_t pid; /* 0 if this is free. Whoever sets it owns the rest, without the lock. */
    int fd;            /* Of a timerfd, or -1 for the alarm. */
    clockid_t clock;
    int64_t deadline_ns, period_ns;
};

/* Padded so that what is written often does not share a cache line with what every call reads. */
struct wt_clock_page { // NOLINT(clang-analyzer-optin.performance.Padding)
    /* Set once, by the launcher. */
    uint64_t layout;
    pid_t launcher;
    struct sockaddr_un events_address; /* Where the launcher hands out the run's epoll descriptor. */
    socklen_t events_address_size;
    double host_scale; /* Virtual time per unit of reference-CPU time. */
    bool counts_host_time, has_sides;
    int64_t clock_offset_ns[WT_CLOCK_IDS]; /* Each clock less CLOCK_MONOTONIC. */

    /* Written without the lock, but for the pace. */
    _Atomic pid_t first_rank; /* The first process with a loose thread. */
    volatile bool has_several_ranks;
    struct wt_calibration calibration;
    _Atomic bool warping;
    _Atomic bool orphaned;         /* The launcher has gone. */
    _Atomic bool overflowed;       /* A thread found no free slot. */
    _Atomic bool listening;        /* Something in the run has listened on a network socket. */
    _Atomic int64_t real_shift_ns; /* At the real pace: the run's time less the wall's. */

    _Alignas(64) _Atomic uint32_t lock;
    _Atomic int slot_count;   /* No slot from here on is in use. */
    _Atomic int64_t floor_ns; /* Nothing will happen earlier than this. Only rises. */
    int64_t unsettled_ns;     /* The time of an upset (see scheduler.h), until its effects are known. */
    volatile uint64_t upsets; /* How many there have been. */
    uint64_t tickets;
    uint64_t pace_changes;
    int64_t away_checked_ns;
    bool io_unseen;           /* A thread has run since those with WT_KEY_ANY_IO last looked. */
    int64_t idleness;         /* Grows with each timeout, and shrinks with each sign of work. */
    int64_t idle_wall_ns;     /* For how long nothing has run. */
    int64_t outside_shift_ns; /* While a link is awaited: the time that is due, less the wall's. */
    int64_t retired_host_ns, retired_program_ns, retired_own_ns;

    _Alignas(64) _Atomic uint32_t waiters[WT_BUCKETS]; /* By wt_bucket(key). Read without the lock. */
    /* By slot, and apart from the slots so that scans are quick. The time is a running thread's lower bound,
     * a ready one's time or a waiting one's deadline. */
    volatile int64_t time_ns[WT_SLOTS];
    volatile uint64_t key[WT_SLOTS];
    struct wt_slot slots[WT_SLOTS];

    /* Written without the lock. */
    struct {
        _Atomic int count;
        struct wt_link items[WT_LINKS];
    } links;
    volatile bool served[WT_SPACES][WT_NAMES]; /* The names at which the run has listened. */
    volatile uint16_t connected_to[WT_NAMES];  /* By a TCP client's port in the run: its server's. */
    struct wt_heirloom heirlooms[WT_HEIRLOOMS];

    struct wt_history history;
};

static inline size_t wt_bucket(uint64_t key)
{
    return key < WT_FIXED_KEYS ? key : WT_FIXED_KEYS + (key >> 32) % (WT_BUCKETS - WT_FIXED_KEYS);
}

/* Exactly, since counted time must not depend on which addresses share a bucket. */
static inline bool wt_has_waiters(struct wt_clock_page *page, uint64_t key)
{
    bool may_have = page->waiters[wt_bucket(key)] != 0;
    if (!may_have || key < WT_FIXED_KEYS)
        return may_have;
    for (int i = 0, count = page->slot_count; i < count; i++)
        if (page->key[i] == key)
            return true;
    return false;
}

#endif
