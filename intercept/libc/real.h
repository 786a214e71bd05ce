/* libc's own versions of the functions that we replace, and what all the wrappers share. */
#ifndef WT_INTERCEPT_LIBC_REAL_H
#define WT_INTERCEPT_LIBC_REAL_H

/* Fortified headers define inline functions with the names that we export. */
#undef _FORTIFY_SOURCE

#include "sim/emulator/clock/wait.h"

#include <errno.h>
#include <mqueue.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* glibc exports these without declaring them. */
_Noreturn void __chk_fail(void);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);

/* Locks come first, since an allocator that dlsym calls may use them. */
// clang-format off
#define WT_REAL_FUNCTIONS(X) \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_clocklock) X(pthread_mutex_unlock) \
    X(syscall) X(clock_gettime) X(close) X(read) X(write) X(readv) X(writev) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_clockrdlock) X(pthread_rwlock_unlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_clockwrlock) X(pthread_spin_lock) \
    X(pthread_cond_wait) X(pthread_cond_clockwait) X(pthread_cond_signal) X(pthread_cond_broadcast) \
    X(sem_wait) X(sem_trywait) X(sem_clockwait) X(sem_post) \
    X(pthread_create) X(pthread_join) X(pthread_clockjoin_np) X(pthread_tryjoin_np) X(pthread_cancel) \
    X(sched_yield) X(gettimeofday) X(time) X(clock_nanosleep) \
    X(poll) X(ppoll) X(select) X(pselect) X(epoll_wait) X(epoll_pwait) X(epoll_ctl) \
    X(recvfrom) X(recvmsg) X(sendto) X(sendmsg) X(accept4) X(connect) X(bind) X(listen) X(shutdown) \
    X(dup2) X(dup3) X(close_range) X(closefrom) X(fstat) X(fstatat) X(statx) X(utimensat) X(futimens) \
    X(execve) X(execvpe) X(fexecve) X(execveat) X(times) X(sysinfo) X(madvise) X(statvfs) \
    X(fork) X(_Fork) X(_exit) X(__register_atfork) X(posix_spawn) X(posix_spawnp) X(wait4) X(waitid) \
    X(sigaction) X(signal) X(kill) X(sigqueue) X(pthread_kill) X(sigsuspend) X(sigtimedwait) X(pause) \
    X(pthread_sigqueue) X(signalfd) X(mq_receive) X(mq_timedreceive) X(mq_send) X(mq_timedsend) \
    X(setitimer) X(getitimer) X(timer_create) X(timer_settime) X(timer_gettime) X(timer_delete) \
    X(timer_getoverrun) X(timerfd_create) X(timerfd_settime) X(timerfd_gettime)
// clang-format on

#define WT_AS_POINTER(name) __typeof__(name) *name;
extern struct wt_real {
    WT_REAL_FUNCTIONS(WT_AS_POINTER)
} wt_real;

extern bool wt_started;
void wt_start(void);

/* Every wrapper asks this first: other libraries' constructors call them before ours has run. */
static inline bool wt_intercepts(void)
{
    if (__builtin_expect(!wt_started, false))
        wt_start();
    return wt_on_clock();
}

#define WT_CALLER __builtin_return_address(0)

/* A system call's result as libc gives it. */
static inline long wt_result(long result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

/* A wait's result: its last attempt's, or the negative number of an error. */
static inline long wt_outcome_result(enum wt_wait_outcome outcome, long done, long timed_out)
{
    return outcome == WT_DONE ? done : outcome == WT_TIMED_OUT ? timed_out : -EINTR;
}

/* All but the CPU clocks. */
bool wt_is_virtual_clock(clockid_t clock);
bool wt_is_valid_span(const struct timespec *span);
/* Decades are for ever. So is NULL. */
int64_t wt_span_ns(const struct timespec *span);
int64_t wt_deadline_after(const struct timespec *span);
int64_t wt_deadline_at(clockid_t clock, const struct timespec *time);
/* False where pthread functions fail with EINVAL. `time` may be NULL. */
bool wt_is_valid_deadline(clockid_t clock, const struct timespec *time);
struct timespec wt_time_left(int64_t deadline_ns);

/* Waits for a mutex, or releases it, as the replaced functions do. */
int wt_lock_mutex(pthread_mutex_t *mutex, int64_t deadline_ns);
int wt_unlock_mutex(pthread_mutex_t *mutex);

/* recvmsg or sendmsg on a socket. Fails with a negative error number. */
long wt_socket_transfer(int fd, struct msghdr *message, int flags, bool sends);
/* Waits until a call on a descriptor would not block. Returns 0, -EINTR, or -EAGAIN at the deadline. */
long wt_await_descriptor(int fd, short events, int64_t deadline_ns);
bool wt_is_nonblocking(int fd);
/* Called before a descriptor is closed. */
void wt_timerfd_closing(int fd);

/* Before an exec, and after it or its failure. */
void wt_timers_bequeath(void);
void wt_timers_inherit(void);

/* After a call that has read a file's times, or may have set them. The second returns `result`. */
void wt_translate_statx(struct statx *file);
int wt_times_given(int result, const struct timespec times[2]);

#endif
