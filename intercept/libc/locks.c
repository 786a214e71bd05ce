/* Mutexes, read-write locks and spin locks. libc still keeps their state; only the waiting is ours. */
#include "intercept/libc/real.h"

#include <limits.h>

/* glibc's flag in `__kind` for a process-shared mutex. */
enum { MUTEX_IS_SHARED = 128 };

/* A timed call with this deadline is a try that also reports a thread which would wait for itself. */
static const struct timespec long_ago;

struct lock_call {
    void *lock;
    bool writes;
    int result;
};

static bool mutex_is_shared(const pthread_mutex_t *mutex)
{
    return mutex->__data.__kind & MUTEX_IS_SHARED;
}

static bool try_mutex(void *context)
{
    struct lock_call *call = context;
    call->result = wt_real.pthread_mutex_clocklock(call->lock, CLOCK_REALTIME, &long_ago);
    return call->result != ETIMEDOUT;
}

/* A thread that is behind must not park for one of warptime's own locks, or it would lose time there. So the
 * holder passes no gate before it lets go, and is waited for in real time while it runs. */
static bool is_own(const pthread_mutex_t *mutex)
{
    return wt_is_ordered() && wt_self.slot->meter.paused && !mutex_is_shared(mutex);
}

int wt_lock_mutex(pthread_mutex_t *mutex, int64_t deadline_ns)
{
    wt_gate(WT_GATE_PRIVATE);
    struct lock_call call = {.lock = mutex, .result = wt_real.pthread_mutex_trylock(mutex)};
    while (call.result == EBUSY && is_own(mutex) && wt_nap_while_running(mutex->__data.__owner))
        call.result = wt_real.pthread_mutex_trylock(mutex);
    if (call.result == EBUSY)
        wt_wait(&(struct wt_wait){.kind = WT_WAIT_MUTEX,
                                  .deadline_ns = deadline_ns,
                                  .object = mutex,
                                  .shared = mutex_is_shared(mutex),
                                  .attempt = try_mutex,
                                  .context = &call});
    return call.result;
}

int wt_unlock_mutex(pthread_mutex_t *mutex)
{
    bool shared = mutex_is_shared(mutex); /* Once unlocked, it may be freed. */
    int error = wt_real.pthread_mutex_unlock(mutex);
    wt_wake(WT_WAIT_MUTEX, mutex, shared, 1);
    return error;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return wt_intercepts() ? wt_lock_mutex(mutex, WT_NEVER) : wt_real.pthread_mutex_lock(mutex);
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until)
{
    if (!wt_intercepts() || !wt_is_valid_deadline(clock, until))
        return wt_real.pthread_mutex_clocklock(mutex, clock, until);
    return wt_lock_mutex(mutex, wt_deadline_at(clock, until));
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until)
{
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, until);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    if (!wt_intercepts())
        return wt_real.pthread_mutex_trylock(mutex);
    wt_gate(WT_GATE_PRIVATE);
    int error = wt_real.pthread_mutex_trylock(mutex);
    if (error == EBUSY)
        wt_missed(WT_PATIENCE_POLL, WT_NEVER);
    return error;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (!wt_intercepts())
        return wt_real.pthread_mutex_unlock(mutex);
    if (!is_own(mutex))
        wt_gate(mutex_is_shared(mutex) ? WT_GATE_SEND : WT_GATE_PRIVATE);
    return wt_unlock_mutex(mutex);
}

static bool try_rwlock(void *context)
{
    struct lock_call *call = context;
    call->result = call->writes ? wt_real.pthread_rwlock_clockwrlock(call->lock, CLOCK_REALTIME, &long_ago)
                                : wt_real.pthread_rwlock_clockrdlock(call->lock, CLOCK_REALTIME, &long_ago);
    return call->result != ETIMEDOUT;
}

static int lock_rwlock(pthread_rwlock_t *lock, bool writes, int64_t deadline_ns)
{
    wt_gate(WT_GATE_PRIVATE);
    struct lock_call call = {lock, writes,
                             writes ? wt_real.pthread_rwlock_trywrlock(lock)
                                    : wt_real.pthread_rwlock_tryrdlock(lock)};
    if (call.result == EBUSY)
        wt_wait(&(struct wt_wait){.kind = WT_WAIT_RWLOCK,
                                  .deadline_ns = deadline_ns,
                                  .object = lock,
                                  .shared = lock->__data.__shared,
                                  .attempt = try_rwlock,
                                  .context = &call});
    return call.result;
}

#define DEFINE_RWLOCK_CALLS(mode, writes)                                                                    \
    int pthread_rwlock_##mode(pthread_rwlock_t *lock)                                                        \
    {                                                                                                        \
        return wt_intercepts() ? lock_rwlock(lock, writes, WT_NEVER) : wt_real.pthread_rwlock_##mode(lock);  \
    }                                                                                                        \
    int pthread_rwlock_clock##mode(pthread_rwlock_t *lock, clockid_t clock, const struct timespec *until)    \
    {                                                                                                        \
        if (!wt_intercepts() || !wt_is_valid_deadline(clock, until))                                         \
            return wt_real.pthread_rwlock_clock##mode(lock, clock, until);                                   \
        return lock_rwlock(lock, writes, wt_deadline_at(clock, until));                                      \
    }                                                                                                        \
    int pthread_rwlock_timed##mode(pthread_rwlock_t *lock, const struct timespec *until)                     \
    {                                                                                                        \
        return pthread_rwlock_clock##mode(lock, CLOCK_REALTIME, until);                                      \
    }
DEFINE_RWLOCK_CALLS(rdlock, false)
DEFINE_RWLOCK_CALLS(wrlock, true)

int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (!wt_intercepts())
        return wt_real.pthread_rwlock_unlock(lock);
    bool shared = lock->__data.__shared;
    wt_gate(shared ? WT_GATE_SEND : WT_GATE_PRIVATE);
    int error = wt_real.pthread_rwlock_unlock(lock);
    wt_wake(WT_WAIT_RWLOCK, lock, shared, INT_MAX);
    return error;
}

int pthread_spin_lock(pthread_spinlock_t *lock)
{
    if (!wt_intercepts())
        return wt_real.pthread_spin_lock(lock);
    while (pthread_spin_trylock(lock) == EBUSY)
        sched_yield();
    return 0;
}
